//! The transforms of `scipy.fft`, in the graph's operations.
//!
//! ```text
//! hfft(x)  = irfft(conj(x))         with the norms `backward` and `forward` exchanged
//! ihfft(x) = conj(rfft(x))          likewise
//! dct(z)   = dct(re z) + i·dct(im z)
//! ```
//!
//! The graph's cosine and sine transforms are orthogonalized exactly if their norm is `ortho`. The
//! other combinations weigh the end points by √2 before or after.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::sync::LazyLock;

use fftsmith::{DType, Length, Norm};
use fftsmith_dsl::tracing::{Arg, Named, Setting, Settings};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{self, Array, Library};
use crate::cache::Cache;
use crate::constant::Constant;
use crate::errors::axis_error;
use crate::graph::Graph;
use crate::launch;
use crate::repeated::Repeated;
use crate::tape::Tape;
use crate::trace::Traced;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family {
    Complex,
    /// From real values to a half spectrum.
    Halving,
    /// From a half spectrum to real values.
    Doubling,
    Cosine,
    Sine,
}

/// Each name, with its family and the graph's operation.
const NAMES: [(&str, Family, &str); 12] = [
    ("fft", Family::Complex, "fft"),
    ("ifft", Family::Complex, "ifft"),
    ("rfft", Family::Halving, "rfft"),
    ("ihfft", Family::Halving, "rfft"),
    ("irfft", Family::Doubling, "irfft"),
    ("hfft", Family::Doubling, "irfft"),
    ("irfftn", Family::Doubling, "irfft"),
    ("hfftn", Family::Doubling, "irfft"),
    ("dct", Family::Cosine, "dct"),
    ("idct", Family::Cosine, "idct"),
    ("dst", Family::Sine, "dst"),
    ("idst", Family::Sine, "idst"),
];

static CACHE: LazyLock<Cache<Transform>> = LazyLock::new(|| Cache::new(true));
static REPEATED: Repeated<Transform> = Repeated::new();

/// A transform with its options, for arrays of any shape.
#[pyclass(frozen, skip_from_py_object, module = "fftsmith._native")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Transform {
    name: &'static str,
    family: Family,
    operation: &'static str,
    /// -1 keeps an axis as it is.
    lengths: Option<Vec<i64>>,
    axes: Option<Vec<i64>>,
    norm: Norm,
    number: i64,
    orthogonalize: bool,
}

#[pymethods]
impl Transform {
    #[new]
    fn new(
        name: &str,
        lengths: Option<Vec<i64>>,
        axes: Option<Vec<i64>>,
        norm: &Bound<'_, PyAny>,
        r#type: i64,
        orthogonalize: Option<bool>,
    ) -> PyResult<Self> {
        let unknown = || PyValueError::new_err(format!("there is no transform `{name}`"));
        let (name, family, operation) =
            *NAMES.iter().find(|it| it.0 == name).ok_or_else(unknown)?;
        let word = norm.extract::<Option<&str>>().ok().map(|word| word.unwrap_or("backward"));
        let Some(norm) = word.and_then(|word| Norm::from_word(word).ok()) else {
            return Err(PyValueError::new_err(format!(
                "Invalid norm value {norm:?}: it must be \"backward\", \"ortho\" or \"forward\""
            )));
        };
        if !(1..=4).contains(&r#type) {
            return Err(PyValueError::new_err(format!("type must be 1 to 4, not {}", r#type)));
        }
        let orthogonalize = orthogonalize.unwrap_or(norm == Norm::Ortho);
        Ok(Self { name, family, operation, lengths, axes, norm, number: r#type, orthogonalize })
    }

    /// Transforms an array.
    fn run<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        out: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(result) = REPEATED.run(self, x, out)? {
            return Ok(result);
        }
        let tracer = |inputs: &[Array<'_>]| self.traced(&inputs[0]);
        let (inputs, outputs) = ([Library::of(x)?.promoted(x)?], arrays::outputs(out)?);
        let (result, ready) =
            launch::call(x.py(), &CACHE, self.clone(), &tracer, &inputs, outputs)?;
        REPEATED.remember(self, &ready, (x, &inputs[0]), &result, out.is_none())?;
        Ok(result)
    }

    /// As `Programs.graph`.
    fn graph<'py>(
        &self,
        x: Bound<'py, PyAny>,
    ) -> PyResult<(Graph, [Bound<'py, PyAny>; 1], Vec<Constant>)> {
        let inputs = arrays::inputs(&PyTuple::new(x.py(), [&x])?, None, true)?;
        let (trace, _) = CACHE.trace(self, &|inputs| self.traced(&inputs[0]), &inputs)?;
        Ok((Graph(trace.traced.graph.clone()), [x], Vec::new()))
    }

    /// Records the transform of a value.
    fn trace(&self, tape: &mut Tape, value: usize) -> PyResult<usize> {
        let (dtype, shape) = tape.value(value)?;
        let axes = self.plan_axes(&shape)?;
        let mut x = match dtype {
            DType::Float16 | DType::Bfloat16 => cast(tape, value, DType::Float32)?,
            _ if dtype.is_integer() || dtype == DType::Bool => cast(tape, value, DType::Float64)?,
            _ => value,
        };
        if self.family == Family::Halving && dtype.is_complex() {
            return Err(PyTypeError::new_err(format!(
                "`{}` takes real input, not {dtype}",
                self.name
            )));
        }
        let Some(&(last, n)) = axes.last() else {
            return match self.family {
                Family::Halving | Family::Doubling => {
                    Err(PyValueError::new_err("a real transform needs at least 1 axis"))
                }
                _ => Ok(x),
            };
        };
        for &(axis, length) in &axes {
            tape.fix_extent(value, axis);
            let is_half = self.family == Family::Doubling && axis == last;
            x = resize(tape, x, axis, shape[axis], if is_half { length / 2 + 1 } else { length })?;
        }

        let is_hermitian = self.name.contains("hfft");
        let norm = match self.norm {
            Norm::Backward if is_hermitian => Norm::Forward,
            Norm::Forward if is_hermitian => Norm::Backward,
            norm => norm,
        };
        let listed = Setting::Integers(axes.iter().map(|&(axis, _)| axis as i64).collect());
        let mut settings = vec![("axes", listed), ("norm", Setting::Word(norm.word()))];
        let conj = |tape: &mut Tape, x| if is_hermitian { unary(tape, "conj", x) } else { Ok(x) };
        match self.family {
            Family::Complex | Family::Halving => {
                let y = tape.operate(self.operation, &[Arg::Value(x)], settings)?;
                conj(tape, y)
            }
            Family::Doubling => {
                settings.push(("n", Setting::Length(n.into())));
                let x = conj(tape, x)?;
                tape.operate(self.operation, &[Arg::Value(x)], settings)
            }
            Family::Cosine | Family::Sine if dtype.is_complex() => {
                let mut part = |name| {
                    let part = unary(tape, name, x)?;
                    self.trigonometric(tape, part, &axes, settings.clone()).map(Arg::Value)
                };
                let parts = [part("real")?, part("imag")?];
                tape.operate("complex", &parts, Settings::new())
            }
            Family::Cosine | Family::Sine => self.trigonometric(tape, x, &axes, settings),
        }
    }
}

impl Transform {
    fn traced(&self, input: &Array<'_>) -> PyResult<Traced> {
        let mut tape = Tape::default();
        let x = tape.declare("x", input.tensor.dtype, input.tensor.layout.shape())?;
        let y = self.trace(&mut tape, x)?;
        tape.graph(self.name, &[y])
    }

    /// Each axis with the length of its transform.
    fn plan_axes(&self, shape: &[usize]) -> PyResult<Vec<(usize, usize)>> {
        let rank = shape.len() as i64;
        let count = self.lengths.as_ref().map_or(rank, |lengths| lengths.len() as i64);
        let axes = match (&self.axes, &self.lengths) {
            (Some(axes), Some(lengths)) if axes.len() != lengths.len() => {
                return Err(PyValueError::new_err("`s` and `axes` have different lengths"));
            }
            (Some(axes), _) => axes.clone(),
            (None, _) if count > rank => {
                let message = format!("`s` has {count} lengths, and the array has {rank} axes");
                return Err(PyValueError::new_err(message));
            }
            (None, _) => (rank - count..rank).collect(),
        };
        let mut planned: Vec<(usize, usize)> = Vec::new();
        for (position, &given) in axes.iter().enumerate() {
            if !(-rank..rank).contains(&given) {
                return Err(axis_error(given, shape.len()));
            }
            let axis = given.rem_euclid(rank) as usize;
            if planned.iter().any(|it| it.0 == axis) {
                return Err(PyValueError::new_err(format!("axis {axis} is listed twice")));
            }
            let extent = shape[axis] as i64;
            let length = match self.lengths.as_ref().map(|lengths| lengths[position]) {
                None if self.family == Family::Doubling && position + 1 == axes.len() => {
                    // SciPy takes a single point only in the forms for several axes.
                    if extent == 1 && self.name.ends_with('n') { 1 } else { 2 * (extent - 1) }
                }
                None | Some(-1) => extent,
                Some(length) => length,
            };
            if length < 1 {
                let message = format!("invalid number of data points ({length}) along axis {axis}");
                return Err(PyValueError::new_err(message));
            }
            planned.push((axis, length as usize));
        }
        Ok(planned)
    }

    /// A cosine or sine transform of real values.
    fn trigonometric(
        &self,
        tape: &mut Tape,
        mut x: usize,
        axes: &[(usize, usize)],
        mut settings: Settings,
    ) -> PyResult<usize> {
        let is_inverse = self.name.starts_with('i');
        // Whether the ends are weighed in the input and in the output, and which: 0 first, 1 last.
        let (before, after, ends): (_, _, &[usize]) = match (self.number, self.family) {
            _ if self.orthogonalize == (self.norm == Norm::Ortho) => (false, false, &[]),
            (1, Family::Cosine) => (true, true, &[0, 1]),
            (number @ (2 | 3), family) => {
                let before = (number == 3) != is_inverse;
                (before, !before, if family == Family::Cosine { &[0] } else { &[1] })
            }
            _ => (false, false, &[]),
        };
        let [up, down] =
            if self.orthogonalize { [SQRT_2, FRAC_1_SQRT_2] } else { [FRAC_1_SQRT_2, SQRT_2] };
        let points =
            || axes.iter().flat_map(|&(axis, n)| ends.iter().map(move |it| (axis, it * (n - 1))));

        for (axis, index) in points().filter(|_| before) {
            x = weigh(tape, x, axis, index, up)?;
        }
        settings.push(("type", Setting::Integer(self.number)));
        x = tape.operate(self.operation, &[Arg::Value(x)], settings)?;
        for (axis, index) in points().filter(|_| after) {
            x = weigh(tape, x, axis, index, down)?;
        }
        Ok(x)
    }
}

fn unary(tape: &mut Tape, operation: &str, x: usize) -> PyResult<usize> {
    tape.operate(operation, &[Arg::Value(x)], Settings::new())
}

fn cast(tape: &mut Tape, x: usize, dtype: DType) -> PyResult<usize> {
    tape.operate("cast", &[Arg::Value(x)], vec![("dtype", Setting::DType(dtype))])
}

/// Crops an axis, or pads it with zeros.
fn resize(tape: &mut Tape, x: usize, axis: usize, from: usize, to: usize) -> PyResult<usize> {
    let (operation, key, length) = match to.checked_sub(from) {
        Some(0) => return Ok(x),
        Some(more) => ("pad", "after", more),
        None => ("slice", "stop", to),
    };
    let axis = ("axis", Setting::Integer(axis as i64));
    tape.operate(operation, &[Arg::Value(x)], vec![axis, (key, Setting::Length(length.into()))])
}

/// Multiplies the points at one index of an axis.
fn weigh(tape: &mut Tape, x: usize, axis: usize, index: usize, weight: f64) -> PyResult<usize> {
    let (_, shape) = tape.value(x)?;
    let is_short = shape[axis] <= 1 << f32::MANTISSA_DIGITS;
    let dtype = Setting::DType(if is_short { DType::Float32 } else { DType::Float64 });
    let mut apply =
        |name, args: &[Arg], settings| tape.operate(name, args, settings).map(Arg::Value);
    let n = Setting::Length(shape[axis].into());
    let indices = apply("arange", &[], vec![("n", n), ("dtype", dtype)])?;
    let mut column = vec![Length::from(1); shape.len() - axis];
    column[0] = shape[axis].into();
    let indices = apply("reshape", &[indices], vec![("shape", Setting::Lengths(column))])?;
    let is_end = apply("eq", &[indices, Arg::Real(index as f64)], Settings::new())?;
    let weighed = apply("mul", &[Arg::Value(x), Arg::Real(weight)], Settings::new())?;
    tape.operate("select", &[is_end, weighed, Arg::Value(x)], Settings::new())
}
