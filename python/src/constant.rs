//! The large arrays that a function captures. Each is an input of its graph that the kernel supplies.

use std::hash::BuildHasher;
use std::ptr::with_exposed_provenance;
use std::sync::{Arc, LazyLock, Mutex};

use fftsmith::__private::{WeakMap, Weight, weigh_buffer};
use fftsmith::{Buffer, DType, Device, Error, Layout};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use rustc_hash::FxBuildHasher;

use crate::arrays::Library;
use crate::errors::exception;
use crate::lock::lock;
use crate::place::Place;

type Key = (blake3::Hash, Place);

/// The copies that are alive, by the hash of their bytes. So all traces share one on each device.
static COPIES: LazyLock<Mutex<WeakMap<Key, Buffer<u8>>>> = LazyLock::new(Mutex::default);

/// A row-major array on a device.
#[pyclass(frozen, skip_from_py_object, module = "fftsmith._native")]
#[derive(Clone)]
pub struct Constant {
    pub dtype: DType,
    pub layout: Layout,
    pub bytes: Arc<Buffer<u8>>,
    hash: blake3::Hash,
}

fn shared(
    key: Key,
    make: impl FnOnce() -> Result<Buffer<u8>, Error>,
) -> Result<Arc<Buffer<u8>>, Error> {
    if let Some(known) = lock(&COPIES).get(&key) {
        return Ok(known);
    }
    let made = Arc::new(make()?);
    Ok(lock(&COPIES).get_or_insert(key, &made))
}

#[pymethods]
impl Constant {
    #[getter]
    fn dtype(&self) -> &'static str {
        self.dtype.name()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.equals(other)
    }

    fn __hash__(&self) -> u64 {
        FxBuildHasher.hash_one(self.hash)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        Ok(PyByteArray::new(py, &self.bytes.to_vec().map_err(exception)?))
    }
}

impl Constant {
    /// A copy on the CPU of one of NumPy's arrays.
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let array = Library::numpy(object.py())?.input(object)?;
        let (dtype, layout) = (array.tensor.dtype, array.tensor.layout.clone());
        if layout != Layout::contiguous(layout.shape()).map_err(exception)?
            || layout.shape().contains(&0)
        {
            return Err(PyValueError::new_err("a constant must be row-major, and have elements"));
        }
        // SAFETY: the array lives, and has these bytes on the host.
        let bytes = unsafe {
            std::slice::from_raw_parts(
                with_exposed_provenance(array.tensor.start),
                array.tensor.bytes(),
            )
        };
        let (hash, cpu) = (blake3::hash(bytes), Place::Cpu.device(object.py())?);
        let bytes =
            shared((hash, Place::Cpu), || Buffer::from_slice(&cpu, bytes)).map_err(exception)?;
        Ok(Self { dtype, layout, bytes, hash })
    }

    /// The same on a device, which gets a copy unless it has one.
    pub fn on(&self, place: Place, device: &Device) -> Result<Self, Error> {
        let bytes =
            shared((self.hash, place), || Buffer::from_slice(device, &self.bytes.to_vec()?))?;
        Ok(Self { bytes, ..self.clone() })
    }

    pub fn equals(&self, other: &Self) -> bool {
        (self.hash, self.dtype, &self.layout) == (other.hash, other.dtype, &other.layout)
    }

    pub fn weigh(&self, weight: &mut Weight) {
        weigh_buffer(&self.bytes, weight);
    }
}
