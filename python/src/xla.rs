//! The handlers through which XLA runs a graph on its own buffers and stream.
//!
//! A call brings its graph as text, so a compiled function also works in another process.

mod frame;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use fftsmith::__private::with_stack;
use fftsmith::{DType, Graph, Layout, Port};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use self::frame::{Frame, Status};
use crate::cache::Cache;
use crate::dlpack::Tensor;
use crate::errors::{exception, graph_error};
use crate::place::Place;
use crate::ready::{CallKey, Overlap, Ready};
use crate::trace::{Trace, Traced};

/// The handler for one of JAX's platforms.
#[pyfunction]
pub fn xla_handler<'py>(py: Python<'py>, platform: &str) -> PyResult<Bound<'py, PyAny>> {
    extern "C" fn cpu(frame: &Frame) -> Status {
        handle(frame, |_| Ok(Place::Cpu))
    }
    extern "C" fn cuda(frame: &Frame) -> Status {
        handle(frame, |frame| frame.ordinal().map(Place::Cuda))
    }
    extern "C" fn rocm(frame: &Frame) -> Status {
        handle(frame, |frame| frame.ordinal().map(Place::Hip))
    }
    let handler = match platform {
        "cpu" => cpu,
        "cuda" => cuda,
        "rocm" => rocm,
        _ => return Err(PyValueError::new_err(format!("there is no platform `{platform}`"))),
    };
    // SAFETY: a function lives for ever, so the capsule needs no destructor.
    unsafe {
        let capsule = pyo3::ffi::PyCapsule_New(handler as *mut c_void, std::ptr::null(), None);
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

fn handle(frame: &Frame, place: fn(&Frame) -> Result<Place, Status>) -> Status {
    if !frame.is_execution() {
        return null_mut();
    }
    match catch_unwind(AssertUnwindSafe(|| execute(frame, place(frame)?))) {
        Ok(outcome) => outcome.err().unwrap_or(null_mut()),
        Err(_) => frame.error("fftsmith has failed through a fault of its own"),
    }
}

fn execute(frame: &Frame, place: Place) -> Result<(), Status> {
    let failure = |error: PyErr| frame.error(&error.to_string());
    let [arguments, results] = frame.buffers();
    let ready = prepared(frame.text().unwrap_or_default(), place, &arguments).map_err(failure)?;
    if !results.iter().map(|it| &it.1[..]).eq(ready.results.iter().map(Layout::shape)) {
        return Err(frame.error("the results do not have the shapes that the graph gives"));
    }
    let tensors = |buffers: &[(usize, _)], ports: &[Port], layouts: &[Layout]| {
        let all = buffers.iter().zip(ports).zip(layouts);
        Vec::from_iter(
            all.map(|((it, port), layout)| Tensor::at(it.0, place, port.dtype(), layout.clone())),
        )
    };
    let graph = &ready.specimen.graph;
    let inputs = tensors(&arguments, graph.inputs(), &ready.specimen.layouts);
    let outputs = tensors(&results, graph.outputs(), &ready.results);
    let [inputs, outputs] = [&inputs, &outputs].map(Vec::from_iter);
    let stream = place.ordinal().map(|_| frame.stream()).transpose()?;
    let run = |start: usize| {
        let room = ready.workspace.clone().map(|it| Tensor::at(start, place, DType::Uint8, it));
        // SAFETY: XLA keeps its buffers for the work on its stream, and gives results their own.
        let queued = unsafe { ready.enqueue(stream, &inputs, &outputs, room.as_ref()) };
        queued.map_err(|error| frame.error(&error.to_string()))
    };
    match ready.workspace.as_ref().map(Layout::buffer_len) {
        Some(bytes) if place == Place::Cpu => {
            let mut room = Vec::<u8>::new();
            room.try_reserve_exact(bytes).map_err(|error| frame.error(&error.to_string()))?;
            run(room.as_mut_ptr().expose_provenance())
        }
        Some(bytes) => frame.with_memory(bytes, run),
        None => run(0),
    }
}

/// `text` is the graph's hash, a space and its plan file.
fn prepared(text: &[u8], place: Place, arguments: &[(usize, Vec<usize>)]) -> PyResult<Arc<Ready>> {
    static CACHE: LazyLock<Cache<Vec<u8>>> = LazyLock::new(|| Cache::new(false));
    let (hash, plan) = text.split_at(text.iter().position(|&it| it == b' ').unwrap_or(0));
    // The hash stands for the types.
    let array = |it: &(usize, Vec<usize>)| {
        Ok((DType::Uint8, Layout::contiguous(&it.1).map_err(exception)?))
    };
    let call = CallKey {
        options: hash.to_vec(),
        place,
        arrays: arguments.iter().map(array).collect::<PyResult<_>>()?,
        inputs: arguments.len(),
        overlap: Overlap::None,
        updates: Vec::new(),
    };
    CACHE.ready(call, |call| {
        let graph = with_stack(|| Graph::from_json_bytes(plan)).map_err(graph_error)?;
        let shapes = Vec::from_iter(arguments.iter().map(|it| &it.1[..]));
        let shapes = graph.output_shapes(&shapes).map_err(graph_error)?;
        let trace = Arc::new(Trace::new(Traced { graph, constants: Vec::new() }, false));
        Python::attach(|py| Ready::new(py, call, trace, shapes))
    })
}
