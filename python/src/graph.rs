//! A graph for the frameworks that record calls: its ports, and the graphs that follow from it.

use std::collections::HashSet;

use fftsmith::__private::with_stack;
use fftsmith::{Builder, DType, GraphError, Length, Port, Value};
use fftsmith_dsl::model::dag;
use fftsmith_dsl::tracing::{batched, gradient_type};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::errors::graph_error;

#[pyclass(frozen, module = "fftsmith._native")]
pub struct Graph(pub fftsmith::Graph);

/// The type of each port, and the formulas of its extents.
type Ports = Vec<(&'static str, Vec<String>)>;

fn described(ports: &[Port]) -> Ports {
    let shape = |port: &Port| port.shape().iter().map(Length::to_string).collect();
    ports.iter().map(|port| (port.dtype().name(), shape(port))).collect()
}

impl Graph {
    fn derive(
        py: Python<'_>,
        make: impl FnOnce() -> Result<fftsmith::Graph, GraphError> + Send,
    ) -> PyResult<Self> {
        py.detach(|| with_stack(make)).map(Self).map_err(graph_error)
    }

    fn names(&self, places: &[usize]) -> PyResult<Vec<&str>> {
        let name = |&place: &usize| self.0.inputs().get(place).map(Port::name);
        places
            .iter()
            .map(name)
            .collect::<Option<_>>()
            .ok_or_else(|| PyIndexError::new_err("no such input"))
    }
}

#[pymethods]
impl Graph {
    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::derive(py, || fftsmith::Graph::from_json(text))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    #[getter]
    fn hash(&self) -> String {
        self.0.hash().to_string()
    }

    #[getter]
    fn inputs(&self) -> Ports {
        described(self.0.inputs())
    }

    #[getter]
    fn outputs(&self) -> Ports {
        described(self.0.outputs())
    }

    fn output_shapes(&self, shapes: Vec<Vec<usize>>) -> PyResult<Vec<Vec<usize>>> {
        self.0.output_shapes(&Vec::from_iter(shapes.iter().map(Vec::as_slice))).map_err(graph_error)
    }

    /// From the inputs and the gradients of the outputs to those of some inputs.
    fn gradient(&self, py: Python<'_>, places: Vec<usize>) -> PyResult<Self> {
        let names = self.names(&places)?;
        Self::derive(py, || self.0.gradient(names))
    }

    /// From the inputs and the tangents of some of them to those of the floating-point outputs.
    ///
    /// A gradient is linear in those of the outputs, so its gradient by them is the derivative.
    fn tangent(&self, py: Python<'_>, places: Vec<usize>) -> PyResult<Self> {
        let (names, count) = (self.names(&places)?, self.0.inputs().len());
        Self::derive(py, || {
            let backward = self.0.gradient(names)?;
            let seeds = count..backward.inputs().len();
            let forward = backward.gradient(backward.inputs()[count..].iter().map(Port::name))?;
            let b = Builder::new(format!("{}_tangent", self.0.name()));
            let input = |(place, port): (usize, &Port)| match seeds.contains(&place) {
                true => b.extent(0, port.dtype()).broadcast_to(port.shape()),
                false => b.input(port.name(), port.dtype(), port.shape()),
            };
            let results =
                b.call(&forward, Vec::from_iter(forward.inputs().iter().enumerate().map(input)));
            b.build(forward.outputs().iter().map(Port::name).zip(results))
        })
    }

    /// The same with a new first axis on the outputs, and on the inputs that are `mapped`.
    fn batched(&self, py: Python<'_>, mapped: Vec<bool>) -> PyResult<Self> {
        Self::derive(py, || batched(&self.0, &mapped))
    }

    /// The same with arrays of one element for some scalars, which are then read on the device.
    fn with_arrays(&self, py: Python<'_>, places: Vec<usize>) -> PyResult<Self> {
        Self::derive(py, || {
            let b = Builder::new(self.0.name());
            let input = |(place, port): (usize, &Port)| match places.contains(&place) {
                true => b.input(port.name(), port.dtype(), [1]).reshape(()),
                false => b.input(port.name(), port.dtype(), port.shape()),
            };
            let results =
                b.call(&self.0, Vec::from_iter(self.0.inputs().iter().enumerate().map(input)));
            b.build(self.0.outputs().iter().map(Port::name).zip(results))
        })
    }

    /// The same with the outputs conjugated, and the inputs from `first` on.
    fn conjugated(&self, py: Python<'_>, first: usize) -> PyResult<Self> {
        fn conj(x: Value<'_>, dtype: DType) -> Value<'_> {
            if dtype.is_complex() { x.conj() } else { x }
        }
        Self::derive(py, || {
            let b = Builder::new(self.0.name());
            let input = |(place, port): (usize, &Port)| {
                let x = b.input(port.name(), port.dtype(), port.shape());
                if place < first { x } else { conj(x, port.dtype()) }
            };
            let results =
                b.call(&self.0, Vec::from_iter(self.0.inputs().iter().enumerate().map(input)));
            let ports = self.0.outputs().iter().zip(results);
            b.build(ports.map(|(port, y)| (port.name(), conj(y, port.dtype()))))
        })
    }

    /// The positions of the inputs whose elements are never read.
    #[getter]
    fn unused(&self) -> Vec<usize> {
        let dag = dag(&self.0);
        let read =
            HashSet::<_>::from_iter(dag.nodes.iter().flat_map(|it| &it.args).chain(&dag.outputs));
        (0..dag.inputs.len()).filter(|&place| !read.contains(&dag.inputs[place])).collect()
    }

    /// The positions of the outputs that have gradients.
    #[getter]
    fn differentiable(&self) -> Vec<usize> {
        let ports = self.0.outputs().iter().enumerate();
        ports.filter(|it| gradient_type(it.1.dtype()).is_some()).map(|it| it.0).collect()
    }
}
