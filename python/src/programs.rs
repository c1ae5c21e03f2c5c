//! The native half of a `Kernel`.

use std::collections::BTreeMap;

use fftsmith::__private::{compiler_for, interruptible, with_stack};
use fftsmith::{Compiler, Device, Graph, Layout};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyDict, PyFloat, PyList, PyString, PyTuple};

use crate::arrays::{self, Array};
use crate::cache::Cache;
use crate::constant::Constant;
use crate::errors::exception;
use crate::place::Place;
use crate::ready::Specimen;
use crate::tape::Tape;
use crate::trace::Traced;
use crate::{interrupt, launch};

/// The graphs and plans of one function or one plan file.
///
/// A function comes with each call, as a `tracer` that fills a tape, so that this holds no Python
/// object and is in no cycle.
#[pyclass(frozen, module = "fftsmith._native")]
pub struct Programs {
    #[pyo3(get)]
    name: String,
    loaded: Option<Graph>,
    cache: Cache<String>,
}

#[pymethods]
impl Programs {
    #[new]
    fn new(name: String) -> Self {
        Self { name, loaded: None, cache: Cache::new(false) }
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &[u8]) -> PyResult<Self> {
        // Whatever is wrong, it is wrong with the text.
        let invalid = |error: fftsmith::GraphError| PyValueError::new_err(error.to_string());
        let graph = py.detach(|| with_stack(|| Graph::from_json_bytes(text))).map_err(invalid)?;
        Ok(Self { name: graph.name().into(), loaded: Some(graph), cache: Cache::new(false) })
    }

    #[staticmethod]
    fn of(graph: &crate::graph::Graph) -> Self {
        let graph = graph.0.clone();
        Self { name: graph.name().into(), loaded: Some(graph), cache: Cache::new(false) }
    }

    /// The graph for arguments that may be mere forms. With it come the arguments, in which numbers
    /// have become arrays, and the constants that follow them.
    fn graph<'py>(
        &self,
        tracer: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<(crate::graph::Graph, Vec<Bound<'py, PyAny>>, Vec<Constant>)> {
        let inputs = arrays::inputs(args, self.loaded.as_ref().map(Graph::inputs), true)?;
        let tracer = |inputs: &[Array<'_>]| self.trace(tracer, inputs, options);
        let Traced { graph, constants } =
            self.cache.trace(&key(options)?, &tracer, &inputs)?.0.traced.clone();
        Ok((
            crate::graph::Graph(graph),
            inputs.into_iter().map(|it| it.object).collect(),
            constants,
        ))
    }

    /// The names of a loaded plan's inputs.
    #[getter]
    fn inputs(&self) -> PyResult<Vec<&str>> {
        Ok(self.loaded()?.inputs().iter().map(|port| port.name()).collect())
    }

    /// The types of a loaded plan's inputs.
    #[getter]
    fn input_types(&self) -> PyResult<Vec<&'static str>> {
        Ok(self.loaded()?.inputs().iter().map(|port| port.dtype().name()).collect())
    }

    /// Records a call of a loaded plan on a tape.
    fn inline(&self, tape: &mut Tape, args: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<usize>> {
        tape.call(self.loaded()?, &args)
    }

    fn call<'py>(
        &self,
        tracer: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        options: &Bound<'py, PyDict>,
        out: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (inputs, outputs) = (self.import(args)?, arrays::outputs(out)?);
        let tracer = |inputs: &[Array<'_>]| self.trace(tracer, inputs, options);
        launch::call(args.py(), &self.cache, key(options)?, &tracer, &inputs, outputs)
            .map(|(result, _)| result)
    }

    fn to_json(
        &self,
        tracer: &Bound<'_, PyAny>,
        args: Option<&Bound<'_, PyTuple>>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<String> {
        Ok(self.specimen(tracer, args, options)?.graph.to_json())
    }

    fn hash(
        &self,
        tracer: &Bound<'_, PyAny>,
        args: Option<&Bound<'_, PyTuple>>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<String> {
        Ok(self.specimen(tracer, args, options)?.graph.hash().to_string())
    }

    fn explain(
        &self,
        tracer: &Bound<'_, PyAny>,
        args: Option<&Bound<'_, PyTuple>>,
        options: &Bound<'_, PyDict>,
        target: Option<String>,
    ) -> PyResult<String> {
        let py = tracer.py();
        let Specimen { graph, place, layouts, in_place } = self.specimen(tracer, args, options)?;
        let target = match (target, place) {
            (Some(target), _) => target,
            (None, Some(place)) => place.device(py)?.target().into(),
            (None, None) => py.detach(Device::best).map_err(exception)?.target().into(),
        };
        let mut extents = BTreeMap::new();
        for (port, layout) in graph.inputs().iter().zip(&layouts) {
            for (length, &extent) in port.shape().iter().zip(layout.shape()) {
                if let Some(name) = length.as_name() {
                    extents.insert(name, extent);
                }
            }
        }
        let compiler = match layouts.is_empty() {
            true => Compiler::new(&target),
            false => compiler_for(&target, &graph, &layouts, in_place),
        };
        let compiler =
            extents.into_iter().fold(compiler, |it, (name, value)| it.extent(name, value));
        let explained = graph.clone();
        let explain = || interruptible(&target, move || compiler.explain(&explained))?;
        let explanation = interrupt::detach(py, explain)?.map_err(exception)?;
        Ok(format!(
            "`{}` for {target}\n{}\n\n{explanation}",
            self.name.escape_debug(),
            graph.hash()
        ))
    }
}

impl Programs {
    fn loaded(&self) -> PyResult<&Graph> {
        self.loaded.as_ref().ok_or_else(|| {
            let name = &self.name;
            PyTypeError::new_err(format!("`{name}` has not been called yet, so pass its arguments"))
        })
    }

    fn import<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Vec<Array<'py>>> {
        arrays::inputs(args, self.loaded.as_ref().map(Graph::inputs), false)
    }

    fn trace(
        &self,
        tracer: &Bound<'_, PyAny>,
        inputs: &[Array<'_>],
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Traced> {
        if let Some(graph) = &self.loaded {
            return Ok(Traced { graph: graph.clone(), constants: Vec::new() });
        }
        let tape = Bound::new(tracer.py(), Tape::default())?;
        let tensors = inputs.iter().map(|array| &array.tensor);
        let inputs: Vec<_> = tensors.map(|it| (it.dtype.name(), it.layout.shape())).collect();
        let results: Vec<usize> = tracer.call1((&tape, inputs, options))?.extract()?;
        tape.try_borrow()?.graph(&self.name, &results)
    }

    /// The graph for these arguments, or without them that of the latest call.
    fn specimen(
        &self,
        tracer: &Bound<'_, PyAny>,
        args: Option<&Bound<'_, PyTuple>>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Specimen> {
        let Some(args) = args else {
            return Ok(match self.cache.latest() {
                Some(ready) => ready.specimen.clone(),
                None => Specimen {
                    graph: self.loaded()?.clone(),
                    place: None,
                    layouts: Vec::new(),
                    in_place: false,
                },
            });
        };
        let inputs = self.import(args)?;
        let tracer = |inputs: &[Array<'_>]| self.trace(tracer, inputs, options);
        let (trace, shapes) = self.cache.trace(&key(options)?, &tracer, &inputs)?;
        let place = arrays::leader(&inputs, &[])?.map_or(Place::Cpu, |array| array.tensor.place);
        let outputs = shapes.iter().map(|shape| Layout::contiguous(shape).map_err(exception));
        let constants = trace.traced.constants.iter().map(|it| it.layout.clone());
        let layouts = inputs
            .into_iter()
            .map(|array| array.tensor.layout)
            .chain(constants)
            .map(Ok)
            .chain(outputs);
        let layouts = layouts.collect::<PyResult<_>>()?;
        Ok(Specimen {
            graph: trace.traced.graph.clone(),
            place: Some(place),
            layouts,
            in_place: false,
        })
    }
}

/// Text that differs whenever the options do.
fn key(options: &Bound<'_, PyDict>) -> PyResult<String> {
    fn write(value: &Bound<'_, PyAny>, text: &mut String, depth: usize) -> PyResult<bool> {
        let is_sequence = value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>();
        if is_sequence && depth > 0 {
            *text += &format!("{}(", value.get_type());
            for item in value.try_iter()? {
                if !write(&item?, text, depth - 1)? {
                    return Ok(false);
                }
            }
            text.push(')');
        } else if value.is_none()
            || value.is_instance_of::<PyBool>()
            || value.is_instance_of::<PyFloat>()
            || value.is_instance_of::<PyComplex>()
            || value.is_instance_of::<PyString>()
            || value.extract::<i128>().is_ok()
        {
            *text += &format!("{},", value.repr()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    const DEEPEST: usize = 8;
    let mut text = String::new();
    for (name, value) in options {
        if !write(&value, &mut text, DEEPEST)? {
            return Err(PyTypeError::new_err(format!(
                "the option `{name}` must be None, a number, a string or a tuple of those, not {}",
                value.get_type()
            )));
        }
    }
    Ok(text)
}
