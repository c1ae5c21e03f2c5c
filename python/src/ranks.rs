//! A plan over the ranks of an MPI program. A rank that has failed in Python says so with a message,
//! and takes part, so that the others fail too.

use std::ops::Range;
use std::sync::Mutex;

use fftsmith::__private::Untracked;
use fftsmith::Layout;
use fftsmith_mpi::{Boxes, Error, Mpi, Plan};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::arrays::{Array, Library};
use crate::errors::exception;
use crate::graph::Graph;
use crate::lock::lock;

/// The first and the last position along each axis.
type Ends = Vec<(usize, usize)>;
/// A graph, the shapes of its inputs, and this rank's boxes of its inputs and of its outputs.
type Request<'py> = (Bound<'py, Graph>, Vec<Vec<usize>>, Vec<Option<Ends>>, Vec<Option<Ends>>);

#[pyclass(frozen, module = "fftsmith._native")]
pub struct RankPlan(Mutex<Plan>);

fn raised(error: Error) -> PyErr {
    match error {
        Error::Local(error) => exception(error),
        error if error.is_bad_input() => PyValueError::new_err(error.to_string()),
        error => PyRuntimeError::new_err(error.to_string()),
    }
}

fn resolved(
    (graph, shapes, inputs, outputs): Request<'_>,
) -> Result<(fftsmith::Graph, Boxes), Error> {
    let (graph, mut boxes) = (graph.get().0.clone(), Boxes::new());
    let values =
        fftsmith_dsl::model::bind(&graph, &Vec::from_iter(shapes.iter().map(Vec::as_slice)))
            .map_err(fftsmith::Error::from)?;
    for (name, value) in fftsmith_dsl::model::dag(&graph).extents.iter().zip(values) {
        boxes = boxes.extent(name, value as usize);
    }
    let ranges = |ends: Ends| Vec::from_iter(ends.into_iter().map(|(start, stop)| start..stop));
    for (port, ends) in graph.inputs().iter().zip(inputs) {
        boxes = ends.into_iter().fold(boxes, |so_far, it| so_far.input(port.name(), ranges(it)));
    }
    for (port, ends) in graph.outputs().iter().zip(outputs) {
        boxes = ends.into_iter().fold(boxes, |so_far, it| so_far.output(port.name(), ranges(it)));
    }
    Ok((graph, boxes))
}

fn untracked(array: &Array<'_>) -> Untracked {
    Untracked::at(array.tensor.dtype, array.tensor.start, &array.tensor.layout)
}

impl RankPlan {
    /// The inputs, and then the outputs, which unless given are new and like the first input that has axes. No work on them is left.
    fn arrays<'py>(
        &self,
        py: Python<'py>,
        inputs: &[Bound<'py, PyAny>],
        out: Option<Vec<Bound<'py, PyAny>>>,
    ) -> PyResult<(Vec<Array<'py>>, fftsmith::Device)> {
        let mut arrays =
            inputs.iter().map(|it| Library::of(it)?.input(it)).collect::<PyResult<Vec<_>>>()?;
        let like = arrays.iter().find(|it| !it.tensor.is_scalar());
        let library = like.map_or_else(|| Library::numpy(py), |it| Ok(it.library.clone()))?;
        let forms = {
            let plan = lock(&self.0);
            let shapes =
                plan.output_boxes().iter().map(|it| Vec::from_iter(it.iter().map(Range::len)));
            Vec::from_iter(plan.graph().outputs().iter().map(|it| it.dtype()).zip(shapes))
        };
        let empty = |(dtype, shape): (_, Vec<usize>)| {
            library.empty(like, dtype, &Layout::contiguous(&shape).map_err(exception)?)
        };
        let outputs: PyResult<Vec<_>> = match out {
            Some(given) => given.iter().map(|it| Library::of(it)?.output(it.clone())).collect(),
            None => forms.into_iter().map(empty).collect(),
        };
        let device = like.map_or(Ok(fftsmith::Device::cpu()), |it| it.tensor.place.device(py))?;
        if let Some(like) = like.filter(|it| it.tensor.place.ordinal().is_some()) {
            let handle = std::ptr::with_exposed_provenance_mut(
                library.stream(like.tensor.place)?.unwrap_or(0),
            );
            // SAFETY: the library's current stream is live.
            let stream = unsafe { device.borrow_stream(handle) }.map_err(exception)?;
            py.detach(|| stream.synchronize()).map_err(exception)?;
        }
        arrays.extend(outputs?);
        Ok((arrays, device))
    }
}

#[pymethods]
impl RankPlan {
    /// Without a request, `failure` says why.
    #[new]
    fn new(
        py: Python<'_>,
        communicator: i32,
        request: Option<Request<'_>>,
        failure: String,
        device: Option<String>,
    ) -> PyResult<Self> {
        let (request, is_valid) = match request.map(resolved) {
            Some(Ok(request)) => (Some(request), Ok(())),
            other => (None, Err(other.and_then(Result::err).unwrap_or(Error::Argument(failure)))),
        };
        let plan = py.detach(|| {
            // SAFETY: the integer comes from a live communicator of mpi4py.
            let exchange = Box::new(unsafe { Mpi::from_fortran(communicator) }?);
            let request =
                is_valid.map(|()| request.as_ref().map(|it| (&it.0, &it.1)).expect("it is valid"));
            let mut plan = Plan::split(request, exchange)?;
            device
                .map_or(Ok(()), |name| {
                    plan.load(fftsmith::Device::open(&name).map_err(Error::from))
                })
                .map(|()| plan)
        });
        Ok(Self(Mutex::new(plan.map_err(raised)?)))
    }

    /// This rank's boxes of the inputs and of the outputs, the exchanges, and the bytes that it sends.
    #[getter]
    fn facts(&self) -> (Vec<Ends>, Vec<Ends>, usize, usize) {
        let plan = lock(&self.0);
        let ends = |boxes: &[Vec<Range<usize>>]| {
            boxes.iter().map(|it| it.iter().map(|it| (it.start, it.end)).collect()).collect()
        };
        (ends(plan.input_boxes()), ends(plan.output_boxes()), plan.exchanges(), plan.bytes_sent())
    }

    fn to_json(&self) -> String {
        lock(&self.0).graph().to_json()
    }

    /// Without inputs, `failure` says why.
    fn call<'py>(
        &self,
        py: Python<'py>,
        inputs: Option<Vec<Bound<'py, PyAny>>>,
        out: Option<Vec<Bound<'py, PyAny>>>,
        failure: String,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let count = inputs.as_ref().map_or(0, Vec::len);
        let found = inputs
            .ok_or_else(|| PyValueError::new_err(failure))
            .and_then(|it| self.arrays(py, &it, out));
        let plain = found
            .as_ref()
            .map(|(arrays, device)| (Vec::from_iter(arrays.iter().map(untracked)), device.clone()))
            .map_err(PyErr::to_string);
        let outcome = py.detach(|| {
            let plan = &mut *lock(&self.0);
            if plan.device().is_none() {
                plan.load(
                    plain.as_ref().map(|it| it.1.clone()).map_err(|it| Error::Argument(it.clone())),
                )?;
            }
            let addresses = plain.map_err(Error::Argument).and_then(|(arrays, device)| {
                let own = plan.device().map_or("", |it| it.name());
                if ![own, "cpu"].contains(&device.name()) {
                    return Err(Error::Argument(format!(
                        "the plan runs on {own}, and the arrays are on {}",
                        device.name()
                    )));
                }
                plan.check([count, arrays.len() - count], &arrays)
            });
            // SAFETY: the plan is loaded, and the arrays fit and are alive.
            unsafe { plan.run_at(addresses) }
        });
        let (arrays, _) = found?;
        outcome
            .map_err(raised)
            .map(|()| arrays.into_iter().skip(count).map(|it| it.object).collect())
    }
}
