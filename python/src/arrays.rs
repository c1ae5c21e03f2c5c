//! Python's objects as arrays. What differs between array libraries is in `_libraries.py`.

use std::sync::OnceLock;

use fftsmith::{DType, Layout, Port};
use fftsmith_dsl::tracing::Named;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString, PyTuple};

use crate::dlpack::{Access, Tensor};
use crate::errors::exception;
use crate::once::{get_or_make, intern};
use crate::place::Place;

/// An instance of `_libraries.Library`.
#[derive(Clone)]
pub struct Library<'py>(Bound<'py, PyAny>);

/// An array whose memory has been looked up.
pub struct Array<'py> {
    pub object: Bound<'py, PyAny>,
    pub library: Library<'py>,
    pub tensor: Tensor,
    _capsule: Bound<'py, PyAny>,
}

/// The type and the shape of an array, which are enough to trace a function.
#[pyclass(frozen, module = "fftsmith._native")]
pub struct Form(DType, Layout);

#[pymethods]
impl Form {
    #[new]
    fn new(dtype: &str, shape: Vec<usize>) -> PyResult<Self> {
        let refusal = |_| PyTypeError::new_err(format!("kernels take no arrays of {dtype}"));
        Ok(Self(
            DType::from_word(dtype).map_err(refusal)?,
            Layout::contiguous(&shape).map_err(exception)?,
        ))
    }
}

/// What kind of argument an object is.
enum Argument<'py> {
    Number { is_complex: bool },
    Array(Library<'py>),
}

fn libraries(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: OnceLock<Py<PyModule>> = OnceLock::new();
    get_or_make(py, &MODULE, || py.import("fftsmith._libraries"))
}

impl<'py> Argument<'py> {
    fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        static BY_TYPE: OnceLock<Py<PyDict>> = OnceLock::new();
        let (py, class) = (object.py(), object.get_type());
        let known = get_or_make(py, &BY_TYPE, || Ok(PyDict::new(py)))?;
        let kind = match known.get_item(&class)? {
            Some(kind) => kind,
            None => {
                let kind = libraries(py)?.call_method1("classify", (&class,))?;
                known.set_item(&class, &kind)?;
                kind
            }
        };
        Ok(match kind.cast::<PyString>() {
            Ok(word) => Self::Number { is_complex: word == "complex" },
            Err(_) => Self::Array(Library(kind)),
        })
    }
}

impl<'py> Library<'py> {
    pub fn numpy(py: Python<'py>) -> PyResult<Self> {
        libraries(py)?.getattr(intern!(py, "NUMPY")).map(Self)
    }

    /// The library of an array. Numbers and nested lists are NumPy's.
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        match Argument::of(object)? {
            Argument::Array(library) => Ok(library),
            Argument::Number { .. } => Self::numpy(object.py()),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.get_type().is(other.0.get_type())
    }

    pub fn input(&self, object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        self.import(object.clone(), intern!(self.0.py(), "read"))
    }

    /// The same, after a conversion to floating point if kernels do not take the array's type.
    pub fn promoted(&self, object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        match self.input(object) {
            Err(error) if error.is_instance_of::<PyTypeError>(object.py()) => {
                let copy = self.0.call_method1("promote", (object,))?;
                Self::of(&copy)?.input(&copy)
            }
            imported => imported,
        }
    }

    /// A new row-major array on the device of `like`, from the allocator of the current stream.
    pub fn empty(
        &self,
        like: Option<&Array<'py>>,
        dtype: DType,
        layout: &Layout,
    ) -> PyResult<Array<'py>> {
        let py = self.0.py();
        let arguments =
            (like.map(|it| &it.object), PyTuple::new(py, layout.shape())?, dtype.name());
        self.allocated(self.0.call_method1(intern!(py, "empty"), arguments)?, like, dtype, layout)
    }

    /// The same for bytes, whose owner need not be an array.
    pub fn workspace(&self, like: Option<&Array<'py>>, layout: &Layout) -> PyResult<Array<'py>> {
        let arguments = (like.map(|it| &it.object), layout.buffer_len());
        let allocation = self.0.call_method1(intern!(self.0.py(), "workspace"), arguments)?;
        self.allocated(allocation, like, DType::Uint8, layout)
    }

    fn allocated(
        &self,
        allocation: Bound<'py, PyAny>,
        like: Option<&Array<'py>>,
        dtype: DType,
        layout: &Layout,
    ) -> PyResult<Array<'py>> {
        let (object, memory): (Bound<'py, PyAny>, Bound<'py, PyAny>) = allocation.extract()?;
        let tensor = match like.filter(|_| memory.is_instance_of::<PyInt>()) {
            Some(like) => Tensor::at(memory.extract()?, like.tensor.place, dtype, layout.clone()),
            None => self.tensor(&memory)?,
        };
        // Nothing else has seen a new array, so even an immutable one may be filled.
        if tensor.access == Access::Copy || tensor.dtype != dtype {
            let message = format!("{} gave no memory for {dtype}", object.get_type());
            return Err(PyBufferError::new_err(message));
        }
        Ok(Array { object, library: self.clone(), tensor, _capsule: memory })
    }

    /// The handle of the current stream on a GPU, if the library has such a thing.
    pub fn stream(&self, place: Place) -> PyResult<Option<usize>> {
        let Some(ordinal) = place.ordinal() else { return Ok(None) };
        self.0.call_method1(intern!(self.0.py(), "stream"), (ordinal,))?.extract()
    }

    pub fn output(&self, object: Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let py = self.0.py();
        let array = self.import(object, intern!(py, "write"))?;
        match array.tensor.access {
            Access::Writable => Ok(array),
            Access::Unstated if self.0.getattr(intern!(py, "is_mutable"))?.is_truthy()? => {
                Ok(array)
            }
            Access::Unstated => Err(PyValueError::new_err(format!(
                "output array may be read-only: {} does not say by DLPack 1 that it is writable",
                array.object.get_type()
            ))),
            Access::ReadOnly | Access::Copy => {
                Err(PyValueError::new_err("output array is read-only"))
            }
        }
    }

    /// NumPy's arrays are the host's, though a view of managed memory names a GPU in its capsule.
    fn tensor(&self, capsule: &Bound<'py, PyAny>) -> PyResult<Tensor> {
        Tensor::of(capsule, self.is(&Self::numpy(capsule.py())?).then_some(Place::Cpu))
    }

    fn import(
        &self,
        object: Bound<'py, PyAny>,
        how: &Bound<'py, PyString>,
    ) -> PyResult<Array<'py>> {
        let capsule = self.0.call_method1(how, (&object,))?;
        Ok(Array {
            tensor: self.tensor(&capsule)?,
            object,
            library: self.clone(),
            _capsule: capsule,
        })
    }
}

/// Imports a kernel's arguments. A number takes its port's type. Without a port, one of NumPy's
/// keeps its precision, and one of Python's takes that of the arrays.
///
/// If the arrays are `only_described`, a [`Form`] may stand for one. It has no memory.
pub fn inputs<'py>(
    arguments: &Bound<'py, PyTuple>,
    ports: Option<&[Port]>,
    only_described: bool,
) -> PyResult<Vec<Array<'py>>> {
    let py = arguments.py();
    // Each is an array, or else a number and whether that is complex.
    let mut imported = Vec::with_capacity(arguments.len());
    for object in arguments {
        if only_described && let Ok(form) = object.cast::<Form>() {
            let Form(dtype, layout) = form.get();
            let (library, tensor) =
                (Library::numpy(py)?, Tensor::at(0, Place::Cpu, *dtype, layout.clone()));
            imported.push(Ok(Array { object: object.clone(), library, tensor, _capsule: object }));
            continue;
        }
        imported.push(match Argument::of(&object)? {
            Argument::Array(library) => Ok(library.input(&object)?),
            Argument::Number { is_complex } => Err((object, is_complex)),
        });
    }
    let dtypes = || imported.iter().flatten().map(|array| array.tensor.dtype);
    let is_double = |dtype| matches!(dtype, DType::Float64 | DType::Complex128);
    let is_single = dtypes().next().is_some() && !dtypes().any(is_double);

    let number = |position: usize, number, is_complex| {
        let port = ports.and_then(|it| it.get(position));
        let dtype = match (port, is_complex, is_single) {
            (Some(port), true, _) if !port.dtype().is_complex() => {
                let (name, dtype) = (port.name(), port.dtype());
                return Err(PyTypeError::new_err(format!(
                    "input `{name}` is {dtype}, not complex"
                )));
            }
            (Some(port), ..) => port.dtype(),
            (None, false, true) => DType::Float32,
            (None, false, false) => DType::Float64,
            (None, true, true) => DType::Complex64,
            (None, true, false) => DType::Complex128,
        };
        let numpy = Library::numpy(py)?;
        let how = if port.is_some() { intern!(py, "scalar_as") } else { intern!(py, "scalar") };
        numpy.input(&numpy.0.call_method1(how, (number, dtype.name()))?)
    };
    let arrays = imported.into_iter().enumerate();
    arrays.map(|(at, it)| it.or_else(|(object, complex)| number(at, object, complex))).collect()
}

/// Imports `out`: nothing, an array, or a tuple of them.
pub fn outputs<'py>(out: &Bound<'py, PyAny>) -> PyResult<Option<Vec<Array<'py>>>> {
    let import = |object: Bound<'py, PyAny>| Library::of(&object)?.output(object);
    if out.is_none() {
        Ok(None)
    } else if out.is_instance_of::<PyTuple>() || out.is_instance_of::<PyList>() {
        out.try_iter()?.map(|object| import(object?)).collect::<PyResult<_>>().map(Some)
    } else {
        Ok(Some(vec![import(out.clone())?]))
    }
}

/// The array that decides a call's device and the kind of its results, after checking the others.
pub fn leader<'a, 'py>(
    inputs: &'a [Array<'py>],
    outputs: &'a [Array<'py>],
) -> PyResult<Option<&'a Array<'py>>> {
    let mut arrays = inputs.iter().filter(|array| !array.tensor.is_scalar()).chain(outputs);
    let Some(first) = arrays.next() else { return Ok(None) };
    for other in arrays {
        let (here, there) = (first.tensor.place, other.tensor.place);
        if here != there {
            let message =
                format!("the arrays must be on one device, but are on {here} and {there}");
            return Err(PyValueError::new_err(message));
        }
        if here != Place::Cpu && !first.library.is(&other.library) {
            let [a, b] = [first, other].map(|array| array.object.get_type());
            return Err(PyTypeError::new_err(format!(
                "on a GPU the arrays must be of one library, since each has its own current \
                 stream, but they are {a} and {b}"
            )));
        }
    }
    Ok(Some(first))
}
