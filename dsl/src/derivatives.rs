//! The gradients of pointwise operations. Where a function has no derivative, they are PyTorch's.
//!
//! For a holomorphic `f`, the gradient `g` of the result gives `g · conj(f′(x))`.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use num_complex::Complex;

use crate::dtype::DType;
use crate::operation::{Arg, Derived, Operation};
use crate::pointwise::{Binary, Unary};
use crate::step::Step;
use crate::value::{Operand, Value};

/// 1 in place of 0. A quotient that is masked afterwards would still spoil the second derivative.
fn nonzero(x: Value<'_>) -> Value<'_> {
    x.eq(0).select(1, x)
}

impl<'b> Step<'b> {
    /// An argument as a value of the result's precision, even if it is a literal or a mask.
    fn value(&self, place: usize) -> Value<'b> {
        let precision = self.result().dtype.precision().unwrap_or(DType::Float32);
        match self.call.args[place] {
            Arg::Value(mask) if self.dtype(place) == DType::Bool => {
                self.statement(mask).cast(precision)
            }
            Arg::Value(x) => self.statement(x),
            _ => self.number(&1.into(), precision) * self.operand(place),
        }
    }

    fn conjugate(&self, place: usize) -> Operand<'b> {
        match self.call.args[place] {
            Arg::Complex(z) => z.conj().into(),
            _ if self.dtype(place).is_complex() => self.value(place).conj().into(),
            _ => self.operand(place),
        }
    }

    /// The conjugate of a value that is complex exactly if the result is.
    fn conj(&self, x: Value<'b>) -> Value<'b> {
        if self.result().dtype.is_complex() { x.conj() } else { x }
    }

    pub(crate) fn through_unary(&self, op: Unary, g: Value<'b>) -> Option<Value<'b>> {
        let (x, y) = (self.value(0), self.statement(self.index));
        let is_complex = self.dtype(0).is_complex();
        Some(match op {
            Unary::Neg => -g,
            Unary::Conj => self.conj(g),
            Unary::Real => g,
            Unary::Imag if is_complex => {
                self.apply(Operation::Binary(Binary::Complex), &[0.into(), g.into()], Vec::new())
            }
            Unary::Abs if is_complex => x / nonzero(y) * g,
            Unary::Abs => g * x.sign(),
            Unary::Abs2 => x * (g * 2),
            Unary::Arg if is_complex => {
                let size = nonzero(x.abs());
                x / size * Complex::I * (g / size)
            }
            Unary::Exp => g * self.conj(y),
            Unary::Expm1 => g * x.exp(),
            Unary::Log => g / self.conj(x),
            Unary::Log2 => g / (x * LN_2),
            Unary::Log10 => g / (x * LN_10),
            Unary::Log1p => g / (x + 1),
            Unary::Sqrt => g / (self.conj(y) * 2),
            Unary::Sin => g * x.cos(),
            Unary::Cos => -(g * x.sin()),
            Unary::Tanh => g * (1.0 - y * y),
            Unary::Erf => g * ((-(x * x)).exp() * FRAC_2_SQRT_PI),
            Unary::Imag | Unary::Arg | Unary::Sign => return None,
            Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round => return None,
        })
    }

    pub(crate) fn through_binary(
        &self,
        op: Binary,
        place: usize,
        g: Value<'b>,
    ) -> Option<Value<'b>> {
        let y = self.statement(self.index);
        Some(match (op, place) {
            (Binary::Add, _) | (Binary::Sub | Binary::Mod, 0) => g,
            (Binary::Sub, _) => -g,
            (Binary::Mul, _) => g * self.conjugate(1 - place),
            (Binary::Div, 0) => g / self.conjugate(1),
            (Binary::Div, _) => -(g * self.conj(y / self.operand(1))),
            (Binary::Complex, 0) => g.real(),
            (Binary::Complex, _) => g.imag(),
            (Binary::Min | Binary::Max, _) => {
                let (own, other) = (self.value(place), self.operand(1 - place));
                let loses = if op == Binary::Max { own.lt(other) } else { own.gt(other) };
                loses.select(0, own.eq(other).select(g * 0.5, g))
            }
            (Binary::Pow, 0) => self.through_base(g)?,
            (Binary::Pow, _) => {
                let (base, exponent) = (self.value(0), self.value(1));
                let is_flat = base.eq(0) & exponent.real().ge(0);
                let base = is_flat.select(1, base).cast(self.result().dtype);
                g * self.conj(y * base.log())
            }
            (Binary::Mod, _) => -(g * self.value(0).floor_divide(self.operand(1))),
            (Binary::FloorDiv | Binary::Lt | Binary::Le | Binary::Eq, _) => return None,
        })
    }

    fn through_base(&self, g: Value<'b>) -> Option<Value<'b>> {
        let x = self.value(0);
        let slope = match self.call.args[1] {
            Arg::Real(0.0) => return None,
            Arg::Real(1.0) => return Some(g),
            Arg::Real(2.0) => x * 2,
            Arg::Real(n) => x.pow(n - 1.0) * n,
            _ => {
                let n = self.value(1);
                (n.eq(0) & x.eq(0)).select(1, x).pow(n - 1) * n
            }
        };
        Some(g * self.conj(slope))
    }

    pub(crate) fn through_derived(
        &self,
        op: Derived,
        place: usize,
        g: Value<'b>,
    ) -> Option<Value<'b>> {
        match op {
            Derived::Clip => {
                let [x, low, high] = [0, 1, 2].map(|place| self.value(place));
                let is_chosen = match place {
                    0 => x.ge(low) & x.le(high),
                    1 => x.lt(low) & low.le(high),
                    _ => x.gt(high) | high.lt(low),
                };
                Some(is_chosen.select(g, 0))
            }
            Derived::Arctan2 => {
                let parts = [self.operand(1), self.operand(0)];
                let z = self.apply(Operation::Binary(Binary::Complex), &parts, Vec::new());
                let size = nonzero(z.abs());
                let other = if place == 0 { self.value(1) } else { -self.value(0) };
                Some(other / size * (g / size))
            }
            Derived::Gt | Derived::Ge | Derived::Ne => None,
            Derived::And | Derived::Or | Derived::Xor | Derived::Not => None,
        }
    }

    pub(crate) fn through_select(&self, place: usize, g: Value<'b>) -> Value<'b> {
        let mut operands = [self.operand(0), 0.into(), 0.into()];
        operands[place] = g.into();
        self.apply(Operation::Select, &operands, Vec::new())
    }

    /// Frequencies are inversely proportional to the spacing of the samples.
    pub(crate) fn through_spacing(&self, g: Value<'b>, dtype: DType) -> Value<'b> {
        let d = self.apply(Operation::Unary(Unary::Neg), &[self.operand(0)], Vec::new());
        g * self.statement(self.index).cast(dtype) / d.cast(dtype)
    }
}
