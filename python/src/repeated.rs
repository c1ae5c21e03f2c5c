//! Small transforms of NumPy's arrays that are just like a recent one.
//!
//! Importing the arrays and checking the call take longer than a transform of 4096 points. A repeated
//! call only compares the headers of its arrays with those of a call that has passed all checks.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use fftsmith::__private as private;
use fftsmith::Stream;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::Array;
use crate::errors::exception;
use crate::lock::lock;
use crate::once::get_or_make;
use crate::place::Place;
use crate::ready::{Ready, Route};

/// The calls that are remembered.
const CAPACITY: usize = 8;
/// A call on larger arrays hardly gains, and must listen for Ctrl-C.
const MOST_BYTES: usize = 1 << 20;
/// `NPY_ARRAY_ALIGNED` and `NPY_ARRAY_WRITEABLE`, and the bit by which NumPy warns of a write.
const FLAGS: c_int = 0x100 | 0x400 | c_int::MIN;

/// The start of `PyArrayObject`, which is part of NumPy's ABI in versions 1 and 2.
#[repr(C)]
struct Header {
    object: PyObject,
    data: *mut u8,
    rank: c_int,
    shape: *const isize,
    strides: *const isize,
    base: *mut PyObject,
    dtype: *mut PyObject,
    flags: c_int,
}

/// All of a header but its address.
struct Form {
    dtype: Py<PyAny>,
    flags: c_int,
    shape: Vec<isize>,
    strides: Vec<isize>,
    /// The bytes that it touches, from its address.
    span: Range<isize>,
}

struct Call<K> {
    options: K,
    input: Form,
    output: Form,
    /// What makes the output, unless the caller brought it: a shape for `numpy.empty`.
    fresh: Option<Py<PyTuple>>,
    ready: Weak<Ready>,
    stream: Stream,
}

/// The latest small calls with options of type `K`.
pub struct Repeated<K>(Mutex<Vec<Arc<Call<K>>>>);

/// The header of an object that is exactly a `numpy.ndarray`, and has an axis.
fn header<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Option<&'a Header>> {
    static CLASS: OnceLock<Py<PyAny>> = OnceLock::new();
    let py = object.py();
    let class = get_or_make(py, &CLASS, || py.import("numpy")?.getattr("ndarray"))?;
    // SAFETY: such an object starts with these fields, and this thread holds the interpreter.
    let header = (object.get_type_ptr().cast() == class.as_ptr())
        .then(|| unsafe { &*object.as_ptr().cast::<Header>() });
    Ok(header.filter(|it| it.rank > 0))
}

impl Header {
    fn axes(&self) -> [&[isize]; 2] {
        // SAFETY: an array has a length and a stride for each axis.
        [self.shape, self.strides]
            .map(|it| unsafe { std::slice::from_raw_parts(it, self.rank as usize) })
    }
}

impl Form {
    /// That of a small array with elements, unless `array` was imported from a copy of `object`.
    fn of(object: &Bound<'_, PyAny>, array: Option<&Array<'_>>) -> PyResult<Option<Self>> {
        let Some(header) = header(object)? else { return Ok(None) };
        let ([shape, strides], dtype) = (header.axes(), object.getattr("dtype")?);
        let reach = |end: fn(isize, isize) -> isize| {
            shape
                .iter()
                .zip(strides)
                .map(|(extent, stride)| end((extent - 1) * stride, 0))
                .sum::<isize>()
        };
        let span =
            reach(isize::min)..reach(isize::max) + dtype.getattr("itemsize")?.extract::<isize>()?;
        let is_itself = array.is_none_or(|it| {
            it.tensor.span.start == header.data.addr().wrapping_add_signed(span.start)
        });
        let suits = is_itself && span.len() <= MOST_BYTES && !shape.contains(&0);
        Ok(suits.then(|| Self {
            dtype: dtype.unbind(),
            flags: header.flags & FLAGS,
            shape: shape.into(),
            strides: strides.into(),
            span,
        }))
    }

    fn fits(&self, header: &Header) -> bool {
        header.dtype == self.dtype.as_ptr()
            && header.flags & FLAGS == self.flags
            && header.axes() == [&self.shape[..], &self.strides]
    }

    fn bytes(&self, header: &Header) -> Range<usize> {
        let [start, end] =
            [self.span.start, self.span.end].map(|it| header.data.addr().wrapping_add_signed(it));
        start..end
    }
}

impl<K: Clone + PartialEq + Send + Sync> Repeated<K> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Remembers a call from `x` to `result` that has just run as `ready` says, if it is simple.
    pub fn remember(
        &self,
        options: &K,
        ready: &Arc<Ready>,
        (x, input): (&Bound<'_, PyAny>, &Array<'_>),
        result: &Bound<'_, PyAny>,
        is_fresh: bool,
    ) -> PyResult<()> {
        let is_simple = input.tensor.place == Place::Cpu
            && ready.workspace.is_none()
            && ready.route == if is_fresh { Route::Fresh } else { Route::Direct };
        if !is_simple
            || input.tensor.bytes() > MOST_BYTES
            || !ready.specimen.graph.updates().is_empty()
        {
            return Ok(());
        }
        let (Some(input), Some(output)) = (Form::of(x, Some(input))?, Form::of(result, None)?)
        else {
            return Ok(());
        };
        let fresh =
            is_fresh.then(|| PyTuple::new(x.py(), &output.shape).map(Bound::unbind)).transpose()?;
        let stream = ready.device.stream().map_err(exception)?;
        let call = Arc::new(Call {
            options: options.clone(),
            input,
            output,
            fresh,
            ready: Arc::downgrade(ready),
            stream,
        });
        let _oldest = {
            let mut calls = lock(&self.0);
            calls.insert(0, call);
            (calls.len() > CAPACITY).then(|| calls.pop())
        };
        Ok(())
    }

    /// Runs a call if it is like one that is remembered, and gives its result.
    pub fn run<'py>(
        &self,
        options: &K,
        x: &Bound<'py, PyAny>,
        out: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        static EMPTY: OnceLock<Py<PyAny>> = OnceLock::new();
        let (py, Some(from), given) = (x.py(), header(x)?, header(out)?) else { return Ok(None) };
        let fits = |call: &&Arc<Call<K>>| {
            let suits_output = if call.fresh.is_some() {
                out.is_none()
            } else {
                given.is_some_and(|it| call.output.fits(it))
            };
            suits_output && call.input.fits(from) && call.options == *options
        };
        let found = lock(&self.0).iter().find(fits).cloned();
        let Some((ready, call)) = found.and_then(|call| Some((call.ready.upgrade()?, call))) else {
            return Ok(None);
        };
        let result = match &call.fresh {
            Some(shape) => get_or_make(py, &EMPTY, || py.import("numpy")?.getattr("empty"))?
                .call1((shape, &call.output.dtype))?,
            None => out.clone(),
        };
        let Some(to) = header(&result)? else { return Ok(None) };
        let (read, written) = (call.input.bytes(from), call.output.bytes(to));
        if read.start < written.end && written.start < read.end {
            return Ok(None);
        }
        private::keep_call(&ready.device, &ready);
        let addresses = [from, to].map(|it| it.data.expose_provenance());
        // SAFETY: the arrays are alive, do not overlap, and are like those for which it was prepared.
        py.detach(|| unsafe {
            private::enqueue_at(&ready.prepared, (&call.stream).into(), &addresses)
        })
        .map_err(exception)?;
        Ok(Some(result))
    }
}
