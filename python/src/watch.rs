//! An attribute that TorchDynamo reads anew at each call of a compiled function.
//!
//! Dynamo would trace a property that is written in Python. One of a native class it only reads,
//! and it guards the compiled code with the value.

use pyo3::prelude::*;

#[pyclass(subclass, frozen, module = "fftsmith._native")]
pub struct Watch;

#[pymethods]
impl Watch {
    #[new]
    fn new() -> Self {
        Self
    }

    /// What the subclass's `read` gives.
    #[getter]
    fn value<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.call_method0("read")
    }
}
