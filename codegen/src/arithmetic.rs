//! Real and complex arithmetic that folds what is known.
//!
//! Constants and signs ride beside the values instead of becoming instructions. So conjugation and
//! multiplication by `i` are free, a real is a complex number whose imaginary part is the constant
//! 0, and work on padded zeros never appears. Complex operations are written on pairs of parts,
//! which become one packed instruction on targets that have them.
//!
//! That suits transforms, but changes roundings, NaNs and the sign of zero. The user's own
//! arithmetic is in [`ieee`].

mod ieee;

use std::ops::Neg;

use fftsmith_ir::{BinaryOp, Builder, Op, Type, UnaryOp, Value};
use num_complex::Complex64;

/// A real number in each lane. A mask is one too: a `Bool` value, or the constant 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Real {
    Const(f64),
    Plus(Value),
    Minus(Value),
}

/// The real and the imaginary part.
pub(crate) type Pair = [Real; 2];

pub(crate) const ZERO: Real = Real::Const(0.0);

impl Neg for Real {
    type Output = Self;
    fn neg(self) -> Self {
        match self {
            // The imaginary part of a real stays +0, which decides the phase of a negative one.
            Self::Const(0.0) => ZERO,
            Self::Const(number) => Self::Const(-number),
            Self::Plus(value) => Self::Minus(value),
            Self::Minus(value) => Self::Plus(value),
        }
    }
}

impl Real {
    /// The value, and whether it is negated.
    pub fn signed(self) -> Option<(Value, bool)> {
        match self {
            Self::Const(_) => None,
            Self::Plus(value) => Some((value, false)),
            Self::Minus(value) => Some((value, true)),
        }
    }

    /// Whether the two are known to have the same bits. Unlike `==`, it tells 0 from -0.
    pub fn is_identical(self, other: Self) -> bool {
        match (self, other) {
            (Self::Const(a), Self::Const(b)) => a.to_bits() == b.to_bits(),
            _ => self == other,
        }
    }

    fn negated_if(self, negate: bool) -> Self {
        if negate { -self } else { self }
    }

    fn is_negative(self) -> bool {
        matches!(self, Self::Minus(_))
    }
}

pub(crate) fn constant(z: Complex64) -> Pair {
    [Real::Const(z.re), Real::Const(z.im)]
}

pub(crate) fn conj([re, im]: Pair) -> Pair {
    [re, -im]
}

pub(crate) fn times_i([re, im]: Pair) -> Pair {
    [-im, re]
}

/// Emits arithmetic on one floating-point type.
pub(crate) struct Arithmetic<'a> {
    pub builder: &'a mut Builder,
    pub ty: Type,
    /// Whether two parts go into one vector.
    pub packed: bool,
    /// Whether a multiply-add keeps the sign of its addend. A CPU can subtract that for nothing, but
    /// takes an instruction to negate what it stores.
    pub keeps_signs: bool,
}

impl Arithmetic<'_> {
    /// The value itself, with its sign applied.
    pub fn value(&mut self, x: Real) -> Value {
        match x {
            Real::Const(number) => self.builder.float(self.ty, number),
            Real::Plus(value) => value,
            Real::Minus(value) => self.builder.unary(UnaryOp::FNeg, value),
        }
    }

    /// The factors of `x`, if it is a product that an addition can fuse with.
    fn factors(&self, x: Real) -> Option<(Real, Real)> {
        let (value, negated) = x.signed()?;
        let &Op::Binary(BinaryOp::FMul, a, b) = self.builder.definition(value)? else {
            return None;
        };
        Some((Real::Plus(a).negated_if(negated), Real::Plus(b)))
    }

    pub fn add(&mut self, a: Real, b: Real) -> Real {
        match (a, b) {
            (Real::Const(a), Real::Const(b)) => Real::Const(a + b),
            (ZERO, x) | (x, ZERO) => x,
            _ => match (self.factors(a), self.factors(b)) {
                (_, Some((p, q))) => self.fma(p, q, a),
                (Some((p, q)), _) => self.fma(p, q, b),
                _ => self.plain_add(a, b),
            },
        }
    }

    /// A sum that fuses with nothing, so that its rounding error can be recovered.
    pub fn plain_add(&mut self, a: Real, b: Real) -> Real {
        match (a, b) {
            (Real::Minus(a), Real::Minus(b)) => {
                Real::Minus(self.builder.binary(BinaryOp::FAdd, a, b))
            }
            (Real::Minus(subtrahend), x) | (x, Real::Minus(subtrahend)) => {
                let x = self.value(x);
                Real::Plus(self.builder.binary(BinaryOp::FSub, x, subtrahend))
            }
            _ => {
                let (a, b) = (self.value(a), self.value(b));
                // In one order, so that `b + a` is found to be the same.
                Real::Plus(self.builder.binary(BinaryOp::FAdd, a.min(b), a.max(b)))
            }
        }
    }

    /// The product, if it takes no instruction.
    fn free_product(a: Real, b: Real) -> Option<Real> {
        match (a, b) {
            (Real::Const(a), Real::Const(b)) => Some(Real::Const(a * b)),
            (ZERO, _) | (_, ZERO) => Some(ZERO),
            (Real::Const(one), x) | (x, Real::Const(one)) if one.abs() == 1.0 => {
                Some(x.negated_if(one < 0.0))
            }
            _ => None,
        }
    }

    /// The magnitudes of two factors, and whether their product is negated.
    fn magnitudes(&mut self, a: Real, b: Real) -> (Value, Value, bool) {
        let mut magnitude = |x: Real| match x {
            Real::Const(number) => (self.builder.float(self.ty, number.abs()), number < 0.0),
            Real::Plus(value) => (value, false),
            Real::Minus(value) => (value, true),
        };
        let ((a, first), (b, second)) = (magnitude(a), magnitude(b));
        (a, b, first != second)
    }

    pub fn mul(&mut self, a: Real, b: Real) -> Real {
        Self::free_product(a, b).unwrap_or_else(|| {
            let (a, b, negated) = self.magnitudes(a, b);
            Real::Plus(self.builder.binary(BinaryOp::FMul, a, b)).negated_if(negated)
        })
    }

    /// `a·b + c`.
    pub fn fma(&mut self, a: Real, b: Real, c: Real) -> Real {
        if let Some(product) = Self::free_product(a, b) {
            return self.add(c, product);
        }
        if c == ZERO {
            return self.mul(a, b);
        }
        // The addend's sign moves to the result, and the other to a constant if there is one.
        let negated = c.is_negative() && !self.keeps_signs;
        let (a, b) = if matches!(a, Real::Const(_)) { (b, a) } else { (a, b) };
        let (a, b) = (a.negated_if(a.is_negative()), b.negated_if(a.is_negative() != negated));
        let [a, b, c] = [a, b, c.negated_if(negated)].map(|x| self.value(x));
        Real::Plus(self.builder.fma(a, b, c)).negated_if(negated)
    }

    /// Both parts in one vector.
    pub fn vector(&mut self, pair: Pair) -> Value {
        if let [Real::Minus(re), Real::Minus(im)] = pair {
            let positive = self.builder.pack(&[re, im]);
            return self.builder.unary(UnaryOp::FNeg, positive);
        }
        let parts = pair.map(|part| self.value(part));
        self.builder.pack(&parts)
    }

    /// `a·b + c`, part by part.
    pub fn fma_pairs(&mut self, a: Pair, b: Pair, c: Pair) -> Pair {
        let varies = |pair: Pair| pair.iter().all(|part| part.signed().is_some());
        let (a, b) = if varies(a) { (a, b) } else { (b, a) };
        let has_addend = c != [ZERO; 2];
        let free = [0, 1].map(|part| Self::free_product(a[part], b[part]).is_some());
        if !self.packed
            || !varies(a)
            || b.contains(&ZERO)
            || (!varies(c) && (has_addend || free[0] || free[1]))
        {
            return [0, 1].map(|part| self.fma(a[part], b[part], c[part]));
        }
        // All signs move to `b` and to the result.
        let negated = [0, 1].map(|part| match has_addend {
            true => c[part].is_negative(),
            false => a[part].is_negative() != b[part].is_negative(),
        });
        let b = [0, 1].map(|part| b[part].negated_if(a[part].is_negative() != negated[part]));
        let [a, c] =
            [a, c].map(|pair| self.vector(pair.map(|part| part.negated_if(part.is_negative()))));
        let result = match b {
            [Real::Const(1.0), Real::Const(1.0)] => self.builder.binary(BinaryOp::FAdd, c, a),
            [Real::Const(-1.0), Real::Const(-1.0)] => self.builder.binary(BinaryOp::FSub, c, a),
            _ => {
                let b = self.vector(b);
                if has_addend {
                    self.builder.fma(a, b, c)
                } else {
                    self.builder.binary(BinaryOp::FMul, a, b)
                }
            }
        };
        [0, 1].map(|part| {
            Real::Plus(self.builder.extract(result, part)).negated_if(negated[usize::from(part)])
        })
    }

    /// `a + factor·b`.
    pub fn add_scaled(&mut self, a: Pair, factor: f64, b: Pair) -> Pair {
        self.fma_pairs(b, [Real::Const(factor); 2], a)
    }

    /// The complex product.
    pub fn product(&mut self, a: Pair, b: Pair) -> Pair {
        self.multiply_add(a, b, [ZERO; 2])
    }

    /// The same product with its terms in the other order. It rounds differently, so no compiler takes
    /// it for the first, whose registers it would then keep.
    pub fn other_product(&mut self, a: Pair, b: Pair) -> Pair {
        self.product(times_i(a), times_i(b).map(|it| -it))
    }

    /// `a·b + c` for complex numbers.
    pub fn multiply_add(&mut self, a: Pair, b: Pair, c: Pair) -> Pair {
        let (a, b) = if a[1] == ZERO { (b, a) } else { (a, b) };
        let straight = self.fma_pairs(a, [b[0]; 2], c);
        self.fma_pairs(times_i(a), [b[1]; 2], straight)
    }

    /// `a` where the mask holds, and `b` elsewhere.
    pub fn select(&mut self, mask: Real, a: Real, b: Real) -> Real {
        match mask {
            _ if a.is_identical(b) => a,
            Real::Const(holds) => {
                if holds == 0.0 {
                    b
                } else {
                    a
                }
            }
            Real::Plus(mask) | Real::Minus(mask) => {
                let negated = a.is_negative() && b.is_negative();
                let [a, b] = [a, b].map(|x| self.value(x.negated_if(negated)));
                Real::Plus(self.builder.select(mask, a, b)).negated_if(negated)
            }
        }
    }
}
