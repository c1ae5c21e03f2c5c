//! Writing a graph of fixed shapes call by call, for passes that make one graph from another.

use crate::draft::Draft;
use crate::dtype::DType;
use crate::error::GraphError;
use crate::graph::Graph;
use crate::length::Length;
use crate::operation::{Arg, Call, Operation, Settings};

/// A graph under construction, whose values are numbers.
#[derive(Default)]
pub struct Writer(Draft);

impl Writer {
    /// Declares the next input.
    pub fn input(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
    ) -> Result<usize, GraphError> {
        self.0.input(name, dtype, &Vec::from_iter(shape.iter().copied().map(Length::from)))
    }

    /// Applies an operation.
    pub fn apply(
        &mut self,
        operation: Operation,
        args: Vec<Arg>,
        settings: Settings,
    ) -> Result<usize, GraphError> {
        self.0.apply(None, Call { operation, args, settings })
    }

    /// Declares the next output.
    pub fn output(&mut self, name: &str, value: usize) -> Result<(), GraphError> {
        self.0.output(name, value)
    }

    /// The graph.
    pub fn finish(self, name: &str) -> Result<Graph, GraphError> {
        self.0.finish(name, Default::default())
    }
}
