//! A call that is prepared for the types and layouts of its arrays, and can be queued many times.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fftsmith::__private::{self as private, Mark, Retained, Weight};
use fftsmith::{
    Buffer, DType, Device, Error, Graph, Input, Layout, Layouts, Output, Prepared, Queue, View,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::constant::Constant;
use crate::dlpack::Tensor;
use crate::errors::{exception, graph_error};
use crate::interrupt::detach;
use crate::place::Place;
use crate::trace::Trace;

/// A cache line. NumPy aligns its arrays to less.
const WORKSPACE_ALIGNMENT: usize = 64;

/// About what a call takes for the layouts of each array, here and in its key.
const ARRAY_BYTES: usize = 512;

/// All that decides how a call is launched.
#[derive(PartialEq, Eq, Hash)]
pub struct CallKey<K> {
    pub options: K,
    pub place: Place,
    /// The inputs, and then the outputs if the caller brings them.
    pub arrays: Vec<(DType, Layout)>,
    pub inputs: usize,
    pub overlap: Overlap,
    /// The position of each input that is also an output, with that of the output.
    pub updates: Vec<(usize, usize)>,
}

/// How the caller's outputs lie among the other arrays.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Overlap {
    None,
    /// The one output has its rows where the first input has.
    InPlace,
    /// Some outputs are the very arrays of inputs, which [`CallKey::updates`] lists.
    Updates,
    Other,
}

/// A graph, and what is known of the arrays that it is to take.
#[derive(Clone)]
pub struct Specimen {
    pub graph: Graph,
    pub place: Option<Place>,
    /// Those of the inputs and then of the outputs, if there has been a call.
    pub layouts: Vec<Layout>,
    pub in_place: bool,
}

/// All that a call needs but addresses and a stream.
pub struct Ready {
    pub specimen: Specimen,
    pub device: Device,
    trace: Arc<Trace>,
    /// Those of the trace, on this device.
    constants: Vec<Constant>,
    pub prepared: Prepared,
    /// The inputs that are passed only as outputs.
    updated: Vec<usize>,
    /// The layouts of new arrays for the results, and of the bytes that hold the workspace.
    pub results: Vec<Layout>,
    pub workspace: Option<Layout>,
    pub route: Route,
    /// Until then the driver is asked about each address, which shows whether the arrays' library
    /// uses the same runtime. Later calls take a capsule's word for its device.
    has_run: AtomicBool,
    mark: Mark,
}

/// Where the kernels put their results.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// In new arrays, which are then copied to the caller's outputs if there are any.
    Fresh,
    Direct,
    InPlace,
}

impl Retained for Ready {
    fn mark(&self) -> &Mark {
        &self.mark
    }

    fn weigh(&self, weight: &mut Weight) {
        private::weigh_prepared(&self.prepared, weight);
        self.trace.weigh(weight);
        self.constants.iter().for_each(|it| it.weigh(weight));
        weight.add(self, (self.specimen.layouts.len() + self.results.len()) * ARRAY_BYTES);
    }
}

impl Ready {
    /// Checks the caller's outputs, and compiles what is missing.
    pub fn new<K>(
        py: Python<'_>,
        call: &CallKey<K>,
        trace: Arc<Trace>,
        shapes: Vec<Vec<usize>>,
    ) -> PyResult<Self> {
        let graph = &trace.traced.graph;
        let (inputs, outputs) = call.arrays.split_at(call.inputs);
        if !outputs.is_empty() && outputs.len() != shapes.len() {
            let (expected, found) = (shapes.len(), outputs.len());
            let message = format!("`out` must have {expected} arrays, not {found}");
            return Err(PyValueError::new_err(message));
        }
        for ((port, shape), (dtype, layout)) in graph.outputs().iter().zip(&shapes).zip(outputs) {
            if *dtype != port.dtype() {
                let message = format!("`out` must be {}, not {dtype}", port.dtype());
                return Err(PyTypeError::new_err(message));
            }
            if layout.shape() != shape {
                let message =
                    format!("`out` must have the shape {shape:?}, not {:?}", layout.shape());
                return Err(PyValueError::new_err(message));
            }
        }
        // Extents that are equal in this call may differ in others, and then the graph cannot update.
        let updating = private::with_updates(graph, &call.updates).ok();
        // An index that is out of range must leave the arguments as they were.
        let may_fail = private::is_indexed_by_data(graph);
        let updating = updating.filter(|_| !may_fail);
        let route = match call.overlap {
            Overlap::Updates if updating.is_some() => Route::Direct,
            Overlap::None if !outputs.is_empty() => Route::Direct,
            Overlap::InPlace if !may_fail => Route::InPlace,
            _ => Route::Fresh,
        };

        let called =
            updating.map_or_else(|| private::with_updates(graph, &[]), Ok).map_err(graph_error)?;
        let mut layouts = private::with_fixed_alignment(Layouts::new());
        let inputs =
            inputs.iter().map(|it| &it.1).chain(trace.traced.constants.iter().map(|it| &it.layout));
        for (port, layout) in graph.inputs().iter().zip(inputs.clone()) {
            layouts = layouts.input(port.name(), layout.clone());
        }
        let outputs = if route == Route::Fresh { &[] } else { outputs };
        for (number, (port, (_, layout))) in graph.outputs().iter().zip(outputs).enumerate() {
            if called.updates().iter().all(|it| it.1 != number) {
                layouts = layouts.output(port.name(), layout.clone());
            }
        }
        if route == Route::InPlace {
            layouts = layouts.in_place();
        }
        let (place, device) = (call.place, call.place.device(py)?);
        let plan = trace.plan(call.place, &device, &called);
        let prepared =
            detach(py, || plan.prepare_without_workspace(&[], &layouts))?.map_err(exception)?;

        let upload = || {
            trace.traced.constants.iter().map(|it| it.on(place, &device)).collect::<Result<_, _>>()
        };
        let constants = py.detach(upload).map_err(exception)?;
        let contiguous = |shape: &[usize]| Layout::contiguous(shape).map_err(exception);
        let results: Vec<_> =
            shapes.iter().map(|shape| contiguous(shape)).collect::<PyResult<_>>()?;
        let workspace = match prepared.workspace_bytes() {
            0 => None,
            bytes => Some(contiguous(&[bytes + WORKSPACE_ALIGNMENT])?),
        };

        let given = inputs.chain(outputs.iter().map(|(_, layout)| layout));
        let layouts = given.chain(results.iter().skip(outputs.len())).cloned().collect();
        let in_place = route == Route::InPlace;
        let specimen = Specimen {
            graph: if called.updates().is_empty() { graph } else { &called }.clone(),
            place: Some(call.place),
            layouts,
            in_place,
        };
        Ok(Self {
            updated: called.updates().iter().map(|it| it.0).collect(),
            specimen,
            device,
            trace,
            constants,
            prepared,
            results,
            workspace,
            route,
            has_run: AtomicBool::new(false),
            mark: Mark::default(),
        })
    }

    /// The one array of a call in place: the output if the input is just like it, and otherwise all
    /// the memory of both, in the smaller of their elements.
    fn shared_memory(&self, input: &Tensor, output: &Tensor) -> Result<Tensor, Error> {
        let graph = &self.trace.traced.graph;
        let same_size = input.dtype.size() == output.dtype.size();
        if same_size && graph.inputs()[0].shape() == graph.outputs()[0].shape() {
            return Ok(output.clone());
        }
        let dtype = std::cmp::min_by_key(input.dtype, output.dtype, |it| it.size());
        let layout = Layout::contiguous(&[input.bytes().max(output.bytes()) / dtype.size()])?;
        Ok(Tensor::at(output.start, output.place, dtype, layout))
    }

    /// Queues the kernels on a stream, or without one on the default stream, and then waits.
    ///
    /// # Safety
    ///
    /// The stream and the memory are this device's, and stay valid for the work. Nothing overlaps
    /// an output or the workspace, but for inputs that are updated or in place.
    pub unsafe fn enqueue(
        &self,
        stream: Option<usize>,
        inputs: &[&Tensor],
        outputs: &[&Tensor],
        workspace: Option<&Tensor>,
    ) -> Result<(), Error> {
        let has_run = self.has_run.load(Ordering::Relaxed);
        // SAFETY: the caller vouches for the memory.
        let borrow = |start: usize, bytes| unsafe {
            let start = with_exposed_provenance_mut::<u8>(start);
            match has_run {
                true => Ok(private::borrow_unchecked(&self.device, start, bytes)),
                false => Buffer::borrow(&self.device, start, bytes),
            }
        };
        let shared =
            (self.route == Route::InPlace).then(|| self.shared_memory(inputs[0], outputs[0]));
        let shared = shared.transpose()?;
        let outputs = shared.as_ref().map_or_else(|| outputs.to_vec(), |it| vec![it]);
        let inputs = &inputs[usize::from(self.route == Route::InPlace)..];
        let sources =
            inputs.iter().map(|it| (!it.is_scalar()).then(|| borrow(it.start, it.bytes())));
        let sources = sources.map(Option::transpose).collect::<Result<Vec<_>, _>>()?;
        let from = inputs.iter().zip(&sources).map(|(it, buffer)| match buffer {
            Some(buffer) => buffer.view_as(it.dtype, it.layout.clone()),
            None => {
                let start = with_exposed_provenance_mut(it.start);
                // SAFETY: a scalar is in the host's memory.
                let bytes = unsafe { std::slice::from_raw_parts(start, it.bytes()) };
                View::from_bytes(bytes, it.dtype, it.layout.clone())
            }
        });
        let constants =
            self.constants.iter().map(|it| it.bytes.view_as(it.dtype, it.layout.clone()));
        let from = from.chain(constants).collect::<Result<Vec<_>, _>>()?;
        let from = from.iter().enumerate().filter(|it| !self.updated.contains(&it.0));
        let from: Vec<_> = from.map(|(_, view)| view as &dyn Input).collect();

        let targets = outputs.iter().map(|it| borrow(it.start, it.bytes()));
        let mut targets = targets.collect::<Result<Vec<_>, _>>()?;
        let to = outputs.iter().zip(&mut targets);
        let to = to.map(|(it, buffer)| buffer.view_mut_as(it.dtype, it.layout.clone()));
        let mut to = to.collect::<Result<Vec<_>, _>>()?;
        let mut to: Vec<_> = to.iter_mut().map(|view| view as &mut dyn Output).collect();

        let aligned = |it: &Tensor| it.span.start.next_multiple_of(WORKSPACE_ALIGNMENT);
        let workspace = workspace.map(|it| borrow(aligned(it), self.prepared.workspace_bytes()));
        let mut workspace = workspace.transpose()?;
        let handle = with_exposed_provenance_mut(stream.unwrap_or(0));
        // SAFETY: the caller vouches for the stream.
        let borrowed = unsafe { self.device.borrow_stream(handle)? };
        let mut enqueue = |queue: Queue<'_>| {
            let queued = match self.route {
                Route::InPlace => self.prepared.enqueue_in_place(queue, to[0], &from),
                _ => self.prepared.enqueue(queue, &from, &mut to),
            };
            if !has_run && queued.is_ok() {
                self.has_run.store(true, Ordering::Relaxed);
            }
            queued
        };
        match (stream, workspace.as_mut()) {
            (None, workspace) => {
                private::run_prepared(&self.prepared, &borrowed, workspace, enqueue)
            }
            (Some(_), Some(workspace)) => enqueue(borrowed.with_workspace(workspace)),
            (Some(_), None) => enqueue(Queue::from(&borrowed)),
        }
    }
}
