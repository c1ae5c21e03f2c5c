//! Elementary functions and storage conversions, expanded into kernel IR.
//!
//! They use only operations that round correctly, so all targets give the same bits. The functions
//! take `F32` or `F64` in any number of lanes, and no lane's result depends on another lane. They
//! are within 2 ulp, subnormals included, and have NumPy's results for zeros, infinities and NaNs.
//!
//! Each polynomial is a least-squares fit, in mpmath at 60 digits, of the function's relative error
//! at 100 Chebyshev points of its interval. The coefficients were rounded one at a time from the
//! constant term up, and the rest fitted again after each. That leaves less than 0.1 ulp.

mod algebraic;
mod error_function;
mod exponential;
mod integer;
mod number;
mod power;
mod reduction;
#[cfg(test)]
mod reference;
mod rounding;
mod storage;
#[cfg(test)]
mod tests;
mod trigonometric;

use fftsmith_dsl::DType;
use fftsmith_ir::{Builder, Op, Scalar, Target, Value};

use number::{Number, expand};

/// `eˣ`.
pub(crate) fn exp(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::exp(x).value)
}

/// `e` to the power of the complex number `z`, given the cosine and the sine of its imaginary part.
/// Each part is within 4 ulp, and infinite only if its true value is too large.
pub(crate) fn complex_exp(b: &mut Builder, z: [Value; 2], unit: [Value; 2]) -> [Value; 2] {
    expand(b, [z[0], z[1], unit[0], unit[1]], |[x, y, cos, sin]| {
        exponential::complex_exp([x, y], [cos, sin]).map(|part| part.value)
    })
}

/// The natural logarithm.
pub(crate) fn log(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::log(x).value)
}

/// The logarithm to the base 10.
pub(crate) fn log10(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::log10(x).value)
}

/// The logarithm to the base 2.
pub(crate) fn log2(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::log2(x).value)
}

/// `ln(1 + x)`.
pub(crate) fn log1p(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::log1p(x).value)
}

/// `eˣ - 1`.
pub(crate) fn expm1(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::expm1(x).value)
}

/// The hyperbolic tangent.
pub(crate) fn tanh(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| exponential::tanh(x).value)
}

/// The error function.
pub(crate) fn erf(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| error_function::erf(x).value)
}

/// Rounds down.
pub(crate) fn floor(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| rounding::floor(x).value)
}

/// Rounds up.
pub(crate) fn ceil(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| (-rounding::floor(-x)).value)
}

/// Rounds towards 0.
pub(crate) fn trunc(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| rounding::trunc(x).value)
}

/// -1, 0, 1 or NaN.
pub(crate) fn sign(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| rounding::sign(x).value)
}

/// `xʸ`.
pub(crate) fn pow(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| power::pow(x, y).value)
}

/// The quotient, rounded down.
pub(crate) fn floor_divide(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| rounding::floor_divide(x, y).value)
}

/// What that leaves, with the sign of `y`.
pub(crate) fn remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| rounding::remainder(x, y).value)
}

/// The logarithm of the magnitude of `x + iy`.
pub(crate) fn log_hypot(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| algebraic::log_hypot(x, y).value)
}

/// The principal square root of `x + iy`.
pub(crate) fn complex_sqrt(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    expand(b, [x, y], |[x, y]| algebraic::sqrt(x, y).map(|part| part.value))
}

/// Of two complex numbers that hold a value and its position, the one whose value is NaN or else
/// larger, and the earlier of equals. The value does not wait for the comparisons that pick the position.
pub(crate) fn leader(b: &mut Builder, x: [Value; 2], y: [Value; 2]) -> [Value; 2] {
    let position = expand(b, [x[0], x[1], y[0], y[1]], |[x, i, y, j]| {
        let earlier = i.less(j).select(i, j);
        overtakes(y, x).select(j, overtakes(x, y).select(i, earlier)).value
    });
    [max(b, x[0], y[0]), position]
}

/// The same, where `y` does not lie before `x`.
pub(crate) fn later_leader(b: &mut Builder, x: [Value; 2], y: [Value; 2]) -> [Value; 2] {
    let position =
        expand(b, [x[0], x[1], y[0], y[1]], |[x, i, y, j]| overtakes(y, x).select(j, i).value);
    [max(b, x[0], y[0]), position]
}

/// Whether `y` is larger than `x`, or is the only NaN of the two.
fn overtakes<'b>(y: Number<'b>, x: Number<'b>) -> Number<'b> {
    x.equals(x) & !y.at_most(x)
}

/// The quotient of integers, rounded down, and the remainder. Both are 0 if `y` is.
pub(crate) fn divide_integers(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let most = i64::MAX as u64 >> (64 - 8 * b.type_of(y).scalar.size());
    let known = match b.definition(y) {
        Some(&Op::Const(bits)) if (1..=most).contains(&bits) => Some(bits as i64),
        _ => None,
    };
    expand(b, [x, y], |[x, y]| {
        known
            .map_or_else(|| integer::divide(x, y), |it| integer::divide_by(x, it))
            .map(|it| it.value)
    })
}

/// A number as an `I32` or an `I64`, rounded to nearest even. It saturates, and is 0 for a NaN.
pub(crate) fn to_integer(b: &mut Builder, x: Value, to: Scalar) -> Value {
    expand(b, [x], |[x]| if x.ty().scalar.is_float() { integer::from_float(x, to) } else { integer::resize(x, to) }.value)
}

/// The sum of a vector's lanes.
pub(crate) fn lane_sum(b: &mut Builder, x: Value) -> Value {
    expand(b, [x], |[x]| x.lane_sum().value)
}

/// The sine and the cosine, of a phase of any size.
pub(crate) fn sin_cos(b: &mut Builder, x: Value) -> (Value, Value) {
    expand(b, [x], |[x]| trigonometric::sin_cos(x).map(|part| part.value).into())
}

/// The angle of `x + iy`, from -π to π.
pub(crate) fn atan2(b: &mut Builder, y: Value, x: Value) -> Value {
    expand(b, [y, x], |[y, x]| trigonometric::atan2(y, x).value)
}

/// The magnitude of `x + iy`.
pub(crate) fn hypot(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| algebraic::hypot(x, y).value)
}

/// The smaller of two, or NaN if either is.
pub(crate) fn min(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| x.equals(x).select(x.less(y).select(x, y), x).value)
}

/// The larger of two, or NaN if either is.
pub(crate) fn max(b: &mut Builder, x: Value, y: Value) -> Value {
    expand(b, [x, y], |[x, y]| x.equals(x).select(y.less(x).select(x, y), x).value)
}

/// The quotient of complex numbers `(re, im)`. Its parts are within 2 ulp of the larger one.
pub(crate) fn divide(b: &mut Builder, x: (Value, Value), y: (Value, Value)) -> (Value, Value) {
    expand(b, [x.0, x.1, y.0, y.1], |parts| algebraic::divide(parts).map(|part| part.value).into())
}

/// The same of `a + ib` and a real `c`, each part rounded once.
pub(crate) fn divide_by_real(b: &mut Builder, parts: [Value; 3]) -> [Value; 2] {
    expand(b, parts, |parts| algebraic::divide_by_real(parts).map(|part| part.value))
}

/// The number that the `I8` or `I16` `bits` of a storage type stand for, as `F32` or `F64`.
pub(crate) fn widen(
    b: &mut Builder,
    target: &Target,
    bits: Value,
    from: DType,
    to: Scalar,
) -> Value {
    expand(b, [bits], |[bits]| storage::widen(target, bits, from, to).value)
}

/// An `F32` or an `F64` as the `I8` or `I16` bits of a storage type, rounded to nearest even. An
/// integer saturates, and is 0 for a NaN.
pub(crate) fn narrow(b: &mut Builder, target: &Target, x: Value, to: DType) -> Value {
    expand(b, [x], |[x]| storage::narrow(target, x, to).value)
}
