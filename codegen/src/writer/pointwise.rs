//! The operations on single elements.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Unary};
use fftsmith_ir::{BinaryOp, Builder, Comparison, Conversion, UnaryOp, Value};
use fftsmith_optimizer::{FormulaStep, Pointwise, Stage, is_wide_integer};

use super::{Writer, is_storage, scalar};
use crate::arithmetic::{Arithmetic, Pair, Real, ZERO};
use crate::elementary;

impl Writer<'_> {
    /// `types` are those of the arguments, and `result` is that of the result.
    pub fn pointwise(
        &mut self,
        op: Pointwise,
        args: &[Pair],
        types: &[DType],
        result: DType,
    ) -> Pair {
        let (last, complex) = (types[types.len() - 1], types[types.len() - 1].is_complex());
        match op {
            Pointwise::Select => [0, 1]
                .map(|part| self.math(result).select(args[0][0], args[1][part], args[2][part])),
            Pointwise::Expect(_) => args[0],
            Pointwise::Bits(_) => [Real::Plus(self.math(last).value(args[0][0])), ZERO],
            Pointwise::MultiplyAdd if is_wide_integer(last) => {
                let product = [
                    self.on_integers(Pointwise::Binary(Binary::Mul), &args[..2], last, last),
                    ZERO,
                ];
                [
                    self.on_integers(
                        Pointwise::Binary(Binary::Add),
                        &[product, args[2]],
                        last,
                        last,
                    ),
                    ZERO,
                ]
            }
            _ if is_wide_integer(last) || is_wide_integer(result) => {
                [self.on_integers(op, args, last, result), ZERO]
            }
            Pointwise::MultiplyAdd => self.math(last).multiply_add(args[0], args[1], args[2]),
            Pointwise::OverReal => {
                let mut math = self.math(last);
                let [a, b, c] = [args[0][0], args[0][1], args[1][0]].map(|part| math.value(part));
                elementary::divide_by_real(math.builder, [a, b, c]).map(Real::Plus)
            }
            Pointwise::Leader => {
                let mut math = self.math(last);
                let [a, b] = [0, 1].map(|arg| args[arg].map(|part| math.value(part)));
                elementary::leader(math.builder, a, b).map(Real::Plus)
            }
            Pointwise::Unary(op) => unary(&mut self.math(last), op, args[0], complex),
            Pointwise::Binary(op) => {
                let complex = [types[0].is_complex(), complex];
                binary(&mut self.math(last), op, args[0], args[1], complex)
            }
            Pointwise::Fusable(Binary::Mul) => self.math(last).product(args[0], args[1]),
            Pointwise::Fusable(op) => {
                let sign = if op == Binary::Sub { -1.0 } else { 1.0 };
                self.math(last).add_scaled(args[0], sign, args[1])
            }
            Pointwise::Cast(_) if is_storage(result) => {
                let stored = self.stored_form(args[0][0], last, result);
                [self.widened(stored, result), ZERO]
            }
            Pointwise::Cast(_) => args[0].map(|part| self.resized_float(part, last, result)),
        }
    }

    fn resized_float(&mut self, x: Real, from: DType, to: DType) -> Real {
        if scalar(from) == scalar(to) || x == ZERO {
            return x;
        }
        let value = self.math(from).value(x);
        Real::Plus(self.builder.convert(Conversion::FloatResize, value, scalar(to)))
    }
}

/// Whether any of a stage's functions has a slow path for some arguments, or it gathers.
pub(crate) fn may_branch(stage: &Stage) -> bool {
    stage.steps.iter().any(|(step, dtype)| match step {
        FormulaStep::Pointwise(
            Pointwise::Unary(Unary::Sin | Unary::Cos)
            | Pointwise::Binary(Binary::FloorDiv | Binary::Mod),
            _,
        )
        | FormulaStep::Gather(..) => true,
        FormulaStep::Pointwise(
            Pointwise::Unary(Unary::Exp) | Pointwise::Binary(Binary::Div),
            _,
        ) => dtype.is_complex(),
        _ => false,
    })
}

fn of_one(math: &mut Arithmetic, x: Real, function: impl Fn(&mut Builder, Value) -> Value) -> Real {
    let x = math.value(x);
    Real::Plus(function(math.builder, x))
}

fn of_two(
    math: &mut Arithmetic,
    a: Real,
    b: Real,
    function: impl Fn(&mut Builder, Value, Value) -> Value,
) -> Real {
    let (a, b) = (math.value(a), math.value(b));
    Real::Plus(function(math.builder, a, b))
}

fn unary(math: &mut Arithmetic, op: Unary, [re, im]: Pair, complex: bool) -> Pair {
    let real = match op {
        Unary::Neg if complex => return [re.flipped(), im.flipped()],
        Unary::Conj if complex => return [re, im.flipped()],
        Unary::Exp if im != ZERO => return complex_exp(math, [re, im]),
        Unary::Exp => return [of_one(math, re, elementary::exp), im],
        Unary::Log if complex => {
            return [
                of_two(math, re, im, elementary::log_hypot),
                of_two(math, im, re, elementary::atan2),
            ];
        }
        Unary::Sqrt if complex => {
            let [re, im] = [re, im].map(|part| math.value(part));
            return elementary::complex_sqrt(math.builder, re, im).map(Real::Plus);
        }
        Unary::Neg => re.flipped(),
        Unary::Conj => re,
        Unary::Real => re,
        Unary::Imag => im,
        Unary::Abs if complex => of_two(math, re, im, elementary::hypot),
        Unary::Abs => of_one(math, re, |builder, x| builder.unary(UnaryOp::FAbs, x)),
        Unary::Abs2 => {
            let square = math.ieee_mul(im, im);
            if square == ZERO { math.ieee_mul(re, re) } else { math.ieee_fma(re, re, square) }
        }
        Unary::Arg => of_two(math, im, re, elementary::atan2),
        Unary::Log => of_one(math, re, elementary::log),
        Unary::Log10 => of_one(math, re, elementary::log10),
        Unary::Log2 => of_one(math, re, elementary::log2),
        Unary::Log1p => of_one(math, re, elementary::log1p),
        Unary::Expm1 => of_one(math, re, elementary::expm1),
        Unary::Tanh => of_one(math, re, elementary::tanh),
        Unary::Erf => of_one(math, re, elementary::erf),
        Unary::Floor => of_one(math, re, elementary::floor),
        Unary::Ceil => of_one(math, re, elementary::ceil),
        Unary::Trunc => of_one(math, re, elementary::trunc),
        Unary::Sign => of_one(math, re, elementary::sign),
        Unary::Round => of_one(math, re, |builder, x| builder.unary(UnaryOp::Round, x)),
        Unary::Sqrt => of_one(math, re, |builder, x| builder.unary(UnaryOp::Sqrt, x)),
        Unary::Sin => of_one(math, re, |builder, x| elementary::sin_cos(builder, x).0),
        Unary::Cos => of_one(math, re, |builder, x| elementary::sin_cos(builder, x).1),
    };
    [real, ZERO]
}

fn complex_exp(math: &mut Arithmetic, [re, im]: Pair) -> Pair {
    let phase = math.value(im);
    let (sin, cos) = elementary::sin_cos(math.builder, phase);
    if re == ZERO {
        return [cos, sin].map(Real::Plus);
    }
    let re = math.value(re);
    elementary::complex_exp(math.builder, [re, phase], [cos, sin]).map(Real::Plus)
}

/// `complex` says which of the operands are.
fn binary(math: &mut Arithmetic, op: Binary, a: Pair, b: Pair, complex: [bool; 2]) -> Pair {
    let compare = |comparison| move |builder: &mut Builder, a, b| builder.compare(comparison, a, b);
    let real = match op {
        Binary::Add => return math.ieee_sum(a, b, complex),
        Binary::Sub => return math.ieee_sum(a, b.map(Real::flipped), complex),
        Binary::Mul => return math.ieee_product(a, b, complex),
        Binary::Div => return divide(math, a, b, complex),
        Binary::Complex => return [a[0], b[0]],
        Binary::Min => of_two(math, a[0], b[0], elementary::min),
        Binary::Max => of_two(math, a[0], b[0], elementary::max),
        Binary::Lt => of_two(math, a[0], b[0], compare(Comparison::FLess)),
        Binary::Le => of_two(math, a[0], b[0], compare(Comparison::FLessEqual)),
        Binary::Pow => of_two(math, a[0], b[0], elementary::pow),
        Binary::FloorDiv => of_two(math, a[0], b[0], elementary::floor_divide),
        Binary::Mod => of_two(math, a[0], b[0], elementary::remainder),
        Binary::Eq if complex.contains(&true) => {
            let [re, im] =
                [0, 1].map(|part| of_two(math, a[part], b[part], compare(Comparison::FEqual)));
            of_two(math, re, im, |builder, re, im| builder.binary(BinaryOp::And, re, im))
        }
        Binary::Eq => of_two(math, a[0], b[0], compare(Comparison::FEqual)),
    };
    [real, ZERO]
}

fn divide(math: &mut Arithmetic, a: Pair, b: Pair, complex: [bool; 2]) -> Pair {
    if complex[1] {
        let [a, b] = [a, b].map(|pair| (math.value(pair[0]), math.value(pair[1])));
        let (re, im) = elementary::divide(math.builder, a, b);
        return [Real::Plus(re), Real::Plus(im)];
    }
    // The reciprocal of a moderate power of two is exact.
    if let Real::Const(divisor) = b[0]
        && divisor.to_bits() << 12 == 0
        && (1e-30..1e30).contains(&divisor.abs())
    {
        return math.ieee_product(a, [Real::Const(1.0 / divisor), ZERO], complex);
    }
    let quotient = |math: &mut Arithmetic, part: Real| {
        of_two(math, part, b[0], |builder, a, b| builder.binary(BinaryOp::FDiv, a, b))
    };
    [quotient(math, a[0]), if complex[0] { quotient(math, a[1]) } else { ZERO }]
}
