//! What is timed.

use fftsmith::{Graph, Port};
use fftsmith_ir::Target;

use crate::candidates::Subject;
use crate::{Outcome, transforms, workloads};

pub struct Case {
    pub graph: Graph,
    /// The value of its named extent, if it has one.
    pub batch: usize,
}

impl Case {
    /// A pipeline; or a transform or a plan file, whose first input has about `bytes`.
    pub fn named(name: &str, bytes: usize) -> Outcome<Self> {
        if let Some((graph, batch)) = workloads::all()?.into_iter().find(|it| it.0.name() == name) {
            return Ok(Self { graph, batch: batch.unwrap_or(1) });
        }
        let graph = match name.ends_with(".json") {
            true => Graph::from_json(&std::fs::read_to_string(name)?)?,
            false => transforms::transform(name).ok_or(format!("there is no case `{name}`"))?,
        };
        let single = Self { graph, batch: 1 };
        let input = &single.graph.inputs()[0];
        Ok(Self { batch: (bytes / (single.len(input) * input.dtype().size())).max(1), ..single })
    }

    /// The elements of an input or an output.
    pub fn len(&self, port: &Port) -> usize {
        port.shape().iter().map(|it| it.as_number().map_or(self.batch, |n| n as usize)).product()
    }

    pub fn on<'a>(&'a self, target: &'a Target) -> Subject<'a> {
        Subject { graph: &self.graph, batch: self.batch, target }
    }
}
