//! One call: from imported arrays to work on a stream.
//!
//! Results and workspace come from the arrays' own library, and all work goes on its current
//! stream. Its caching allocator reuses a freed block only on that stream, so both may be freed
//! while the kernels are still queued.

use std::hash::Hash;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyTuple};

use crate::arrays::{Array, Library, leader};
use crate::cache::{Cache, Tracer};
use crate::errors::exception;
use crate::interrupt::detach;
use crate::place::Place;
use crate::ready::{CallKey, Overlap, Ready, Route};

/// Runs a graph, and gives its result or a tuple of them, and the call as it was prepared.
pub fn call<'py, K: Clone + Eq + Hash>(
    py: Python<'py>,
    cache: &Cache<K>,
    options: K,
    tracer: &Tracer<'_>,
    inputs: &[Array<'py>],
    outputs: Option<Vec<Array<'py>>>,
) -> PyResult<(Bound<'py, PyAny>, Arc<Ready>)> {
    if outputs.as_ref().is_some_and(Vec::is_empty) {
        return Err(PyValueError::new_err("`out` is empty"));
    }
    let outputs = outputs.unwrap_or_default();
    let like = leader(inputs, &outputs)?;
    let (place, library) = match like {
        Some(array) => (array.tensor.place, array.library.clone()),
        None => (Place::Cpu, Library::numpy(py)?),
    };
    let tensors = inputs.iter().chain(&outputs).map(|array| &array.tensor);
    let arrays = tensors.map(|tensor| (tensor.dtype, tensor.layout.clone())).collect();
    let mut overlap = overlap(inputs, &outputs);
    let updates = (overlap == Overlap::Other).then(|| updates(inputs, &outputs)).flatten();
    overlap = if updates.is_some() { Overlap::Updates } else { overlap };
    let call = CallKey {
        options,
        place,
        arrays,
        inputs: inputs.len(),
        overlap,
        updates: updates.unwrap_or_default(),
    };
    let ready = cache.ready(call, |call| {
        let (trace, shapes) = cache.trace(&call.options, tracer, inputs)?;
        Ready::new(py, call, trace, shapes)
    })?;

    let mut fresh = Vec::new();
    if ready.route == Route::Fresh {
        for (port, layout) in ready.specimen.graph.outputs().iter().zip(&ready.results) {
            fresh.push(library.empty(like, port.dtype(), layout)?);
        }
    }
    let workspace = ready.workspace.as_ref().map(|it| library.workspace(like, it)).transpose()?;
    let stream = library.stream(place)?;
    let written = if fresh.is_empty() { &outputs } else { &fresh };
    let [from, to] = [inputs, written].map(|it| Vec::from_iter(it.iter().map(|it| &it.tensor)));
    let room = workspace.as_ref().map(|array| &array.tensor);
    // SAFETY: the arrays hold their capsules until this returns, their library keeps the memory for
    // the work on its stream, and the route sees to it that no output overlaps another array.
    detach(py, || unsafe { ready.enqueue(stream, &from, &to, room) })?.map_err(exception)?;

    for (output, result) in outputs.iter().zip(&fresh) {
        output.object.set_item(PyEllipsis::get(py), &result.object)?;
    }
    match if outputs.is_empty() { &fresh[..] } else { &outputs[..] } {
        [result] => Ok((result.object.clone(), ready)),
        results => Ok((PyTuple::new(py, results.iter().map(|it| &it.object))?.into_any(), ready)),
    }
}

fn overlap(inputs: &[Array<'_>], outputs: &[Array<'_>]) -> Overlap {
    let meets = |array: &Array<'_>, others: &[Array<'_>]| {
        others.iter().any(|other| array.tensor.meets(&other.tensor))
    };
    let is_clear = |(at, output)| !meets(output, inputs) && !meets(output, &outputs[..at]);
    match (inputs, outputs) {
        _ if outputs.iter().enumerate().all(is_clear) => Overlap::None,
        ([first, rest @ ..], [output])
            if first.tensor.shares_rows_with(&output.tensor)
                && !first.tensor.is_scalar()
                && !meets(output, rest) =>
        {
            Overlap::InPlace
        }
        _ => Overlap::Other,
    }
}

/// The inputs that are outputs too, with those, unless the outputs meet anything else.
fn updates(inputs: &[Array<'_>], outputs: &[Array<'_>]) -> Option<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    for (number, Array { tensor: own, .. }) in outputs.iter().enumerate() {
        (!outputs[..number].iter().any(|it| it.tensor.meets(own))).then_some(())?;
        let mut met = inputs.iter().enumerate().filter(|it| it.1.tensor.meets(own));
        let Some((input, Array { tensor: other, .. })) = met.next() else { continue };
        let is_same =
            (own.start, own.dtype, &own.layout) == (other.start, other.dtype, &other.layout);
        (is_same && met.next().is_none()).then_some(())?;
        pairs.push((input, number));
    }
    Some(pairs)
}
