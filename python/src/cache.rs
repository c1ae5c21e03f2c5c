//! What a kernel remembers: its traces, and the calls that it has prepared.
//!
//! No lock is held while Python or the compiler runs, or while a plan is dropped.

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use fftsmith::{DType, Device, Graph, Layout, Plan};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::arrays::Array;
use crate::errors::{exception, graph_error};
use crate::launch::Ready;
use crate::lock;
use crate::place::Place;

/// How many traces, and how many prepared calls, one cache keeps.
const CAPACITY: usize = 512;

/// Makes the graph for some inputs.
pub type Tracer<'a> = dyn Fn(&[Array<'_>]) -> PyResult<Graph> + 'a;

/// `K` is whatever shapes the graph apart from the arrays.
pub struct Cache<K> {
    /// The most recently used is last.
    traces: Mutex<Vec<(K, Arc<Trace>)>>,
    calls: Mutex<FxHashMap<Call<K>, Arc<Ready>>>,
    latest: Mutex<Option<Arc<Ready>>>,
}

/// A graph, and its plan on each device.
pub struct Trace {
    pub graph: Graph,
    plans: Mutex<FxHashMap<Place, Plan>>,
}

/// All that decides how a call is launched.
#[derive(PartialEq, Eq, Hash)]
pub struct Call<K> {
    pub options: K,
    pub place: Place,
    /// The inputs, and then the outputs if the caller brings them.
    pub arrays: Vec<(DType, Layout)>,
    pub inputs: usize,
    pub overlap: Overlap,
}

/// How the caller's outputs lie among the other arrays.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Overlap {
    None,
    /// The one output is the first input.
    InPlace,
    Other,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self { traces: Mutex::default(), calls: Mutex::default(), latest: Mutex::default() }
    }
}

impl<K: Clone + Eq + Hash> Cache<K> {
    /// A trace that takes these inputs, with the shapes of its outputs.
    pub fn trace(
        &self,
        options: &K,
        tracer: &Tracer<'_>,
        inputs: &[Array<'_>],
    ) -> PyResult<(Arc<Trace>, Vec<Vec<usize>>)> {
        let shapes: Vec<_> = inputs.iter().map(|array| array.tensor.layout.shape()).collect();
        let mistyped = |graph: &Graph| {
            let mut ports = graph.inputs().iter().zip(inputs);
            ports.position(|(port, array)| port.dtype() != array.tensor.dtype)
        };
        {
            let mut traces = lock(&self.traces);
            let fitting = traces.iter().enumerate().rev().find_map(|(at, (key, trace))| {
                (key == options && mistyped(&trace.graph).is_none()).then_some(())?;
                Some((at, Arc::clone(trace), trace.graph.output_shapes(&shapes).ok()?))
            });
            if let Some((at, trace, outputs)) = fitting {
                traces[at..].rotate_left(1);
                return Ok((trace, outputs));
            }
        }

        let graph = tracer(inputs)?;
        if let Some(at) = mistyped(&graph) {
            let (port, found) = (&graph.inputs()[at], inputs[at].tensor.dtype);
            let (name, expected) = (port.name(), port.dtype());
            return Err(PyTypeError::new_err(format!(
                "input `{name}` must be {expected}, not {found}"
            )));
        }
        let outputs = graph.output_shapes(&shapes).map_err(graph_error)?;
        let trace = Arc::new(Trace { graph, plans: Mutex::default() });
        let _evicted = {
            let mut traces = lock(&self.traces);
            traces.push((options.clone(), Arc::clone(&trace)));
            (traces.len() > CAPACITY).then(|| traces.remove(0))
        };
        Ok((trace, outputs))
    }

    /// The prepared form of a call, from `prepare` if it is new.
    pub fn ready(
        &self,
        call: Call<K>,
        prepare: impl FnOnce(&Call<K>) -> PyResult<Ready>,
    ) -> PyResult<Arc<Ready>> {
        let known = lock(&self.calls).get(&call).cloned();
        let ready = match known {
            Some(ready) => ready,
            None => {
                let ready = Arc::new(prepare(&call)?);
                // Preparing again is cheap while the trace is kept, so a full table starts afresh.
                let _evicted = {
                    let mut calls = lock(&self.calls);
                    let all = (calls.len() >= CAPACITY).then(|| std::mem::take(&mut *calls));
                    (all, calls.insert(call, Arc::clone(&ready)))
                };
                ready
            }
        };
        let _earlier = lock(&self.latest).replace(Arc::clone(&ready));
        Ok(ready)
    }

    /// The latest call.
    pub fn latest(&self) -> Option<Arc<Ready>> {
        lock(&self.latest).clone()
    }
}

impl Trace {
    pub fn plan(&self, place: Place, device: &Device) -> PyResult<Plan> {
        let mut plans = lock(&self.plans);
        if let Some(plan) = plans.get(&place) {
            return Ok(plan.clone());
        }
        let plan = Plan::new(device, &self.graph).map_err(exception)?;
        Ok(plans.entry(place).or_insert(plan).clone())
    }
}
