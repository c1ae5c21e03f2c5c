//! Values with operators, so that formulas read as formulas.

use std::cell::RefCell;
use std::ops;

use fftsmith_ir::{BinaryOp, Builder, Comparison, Conversion, Scalar, Type, UnaryOp, Value};

/// A value, with the builder that defines it. Operators pick the floating-point or the integer
/// operation by its type, and `>>` shifts zeros in.
#[derive(Clone, Copy)]
pub(super) struct Number<'b> {
    builder: &'b RefCell<Builder>,
    pub value: Value,
}

/// Runs a formula on these operands.
pub(super) fn expand<const N: usize, T>(
    b: &mut Builder,
    operands: [Value; N],
    formula: impl FnOnce([Number; N]) -> T,
) -> T {
    let builder = RefCell::new(std::mem::take(b));
    let result = formula(operands.map(|value| Number { builder: &builder, value }));
    *b = builder.into_inner();
    result
}

/// A number, or a constant that takes the type of the number beside it.
pub(super) trait Operand<'b>: Copy {
    fn beside(self, other: Number<'b>) -> Number<'b>;
}

impl<'b> Operand<'b> for Number<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Number<'b>) -> Number<'b> {
        other.emit(|b| b.float(b.type_of(other.value), self))
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, other: Number<'b>) -> Number<'b> {
        other.emit(|b| b.integer(b.type_of(other.value), self))
    }
}

/// Constants for each precision: the terms of a polynomial, or the parts of a sum.
pub(super) struct Constants {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

impl<'b> Number<'b> {
    fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    fn emit(self, make: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.with(make(&mut self.builder.borrow_mut()))
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().type_of(self.value)
    }

    /// The first of these if the lanes have 32 bits, or else the second.
    pub fn by_width<T>(self, narrow: T, wide: T) -> T {
        if self.ty().scalar.size() == 4 { narrow } else { wide }
    }

    /// The bits below the exponent, in a float of this width.
    pub fn fraction_bits(self) -> i64 {
        self.by_width(23, 52)
    }

    /// The largest exponent, and the bias, of a float of this width.
    pub fn max_exponent(self) -> i64 {
        self.by_width(127, 1023)
    }

    /// Adding this rounds a small number to a whole one, which then fills the sum's lowest bits.
    pub fn rounder(self) -> f64 {
        1.5 * power_of_two(self.fraction_bits())
    }

    pub fn constants(self, constants: &Constants) -> Vec<f64> {
        let single = constants.single.iter().map(|&term| term.into()).collect();
        self.by_width(single, constants.double.to_vec())
    }

    /// A constant of the same type.
    pub fn like(self, constant: impl Operand<'b>) -> Self {
        constant.beside(self)
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.emit(|b| b.unary(op, self.value))
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'b>) -> Self {
        let other = self.like(other);
        self.emit(|b| b.binary(op, self.value, other.value))
    }

    fn compare(self, float: Comparison, integer: Comparison, other: impl Operand<'b>) -> Self {
        let comparison = if self.ty().scalar.is_float() { float } else { integer };
        let other = self.like(other);
        self.emit(|b| b.compare(comparison, self.value, other.value))
    }

    pub fn less(self, other: impl Operand<'b>) -> Self {
        self.compare(Comparison::FLess, Comparison::Less, other)
    }

    /// Of floats alone.
    pub fn at_most(self, other: Self) -> Self {
        self.emit(|b| b.compare(Comparison::FLessEqual, self.value, other.value))
    }

    pub fn greater(self, other: impl Operand<'b>) -> Self {
        self.like(other).less(self)
    }

    pub fn equals(self, other: impl Operand<'b>) -> Self {
        self.compare(Comparison::FEqual, Comparison::Equal, other)
    }

    /// `if self { a } else { b }`.
    pub fn select(self, a: Self, b: impl Operand<'b>) -> Self {
        let other = a.like(b);
        self.emit(|b| b.select(self.value, a.value, other.value))
    }

    pub fn convert(self, conversion: Conversion, to: Scalar) -> Self {
        self.emit(|b| b.convert(conversion, self.value, to))
    }

    /// A float's bits.
    pub fn bits(self) -> Self {
        self.convert(Conversion::Bitcast, self.by_width(Scalar::I32, Scalar::I64))
    }

    /// The float that has these bits.
    pub fn float(self) -> Self {
        self.convert(Conversion::Bitcast, self.by_width(Scalar::F32, Scalar::F64))
    }

    /// A float's bits, apart from all but the sign.
    pub fn sign(self) -> Self {
        self.bits() & self.like(-0.0).bits()
    }

    /// A float with the sign of another.
    pub fn with_sign_of(self, other: Self) -> Self {
        (self.abs().bits() | other.sign()).float()
    }

    pub fn abs(self) -> Self {
        self.unary(UnaryOp::FAbs)
    }

    /// `self * factor + term`, rounded once.
    pub fn fma(self, factor: impl Operand<'b>, term: impl Operand<'b>) -> Self {
        let (factor, term) = (self.like(factor), self.like(term));
        self.emit(|b| b.fma(self.value, factor.value, term.value))
    }

    /// The nearest number in a range. A NaN stays.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        let above = self.less(low).select(self.like(low), self);
        above.greater(high).select(self.like(high), above)
    }

    /// A polynomial in this number, whose terms start with the constant one.
    pub fn polynomial(self, terms: &Constants) -> Self {
        let terms = self.constants(terms);
        let highest = self.like(terms[terms.len() - 1]);
        terms.iter().rev().skip(1).fold(highest, |sum, &term| sum.fma(self, term))
    }

    /// This times `2ᵏ`, given `k` in the place of an exponent. Two steps reach twice the range of
    /// one, and only the second can round.
    pub fn scale(self, exponent: Self) -> Self {
        let (shift, one) = (self.fraction_bits(), self.like(1.0).bits());
        let half = exponent.binary(BinaryOp::ShiftRightSigned, shift + 1) << shift;
        self * (half + one).float() * (exponent - half + one).float()
    }

    pub fn lane(self, lane: u8) -> Self {
        self.emit(|b| b.extract(self.value, lane))
    }

    /// The lanes from the second on, and then `last`.
    pub fn shift_in(self, last: Self) -> Self {
        let lanes = (1..self.ty().lanes).map(|lane| self.lane(lane).value).chain([last.value]);
        let lanes: Vec<Value> = lanes.collect();
        self.emit(|b| b.pack(&lanes))
    }

    /// The sum of the lanes, by which one comparison finds a large lane or a NaN.
    pub fn lane_sum(self) -> Self {
        let lanes = self.ty().lanes;
        let mut sum = self;
        for distance in [8, 4, 2, 1].into_iter().filter(|&distance| distance < lanes) {
            let others: Vec<Value> =
                (0..lanes).map(|lane| sum.lane(lane ^ distance).value).collect();
            sum = sum + self.emit(|b| b.pack(&others));
        }
        sum.lane(0)
    }

    /// What `body` gives if this one `Bool` holds, and otherwise `skipped`, without running it.
    pub fn then<const N: usize>(
        self,
        skipped: [Self; N],
        body: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.builder.borrow_mut().begin();
        let taken = body();
        let merges: [_; N] = std::array::from_fn(|n| (taken[n].value, skipped[n].value));
        let results = self.builder.borrow_mut().end_if(self.value, &merges);
        std::array::from_fn(|n| self.with(results[n]))
    }
}

/// Applies `body` to the variables `count` times, in a loop unless it is once.
pub(super) fn repeat<'b, const N: usize>(
    count: i64,
    initial: [Number<'b>; N],
    body: impl FnOnce([Number<'b>; N]) -> [Number<'b>; N],
) -> [Number<'b>; N] {
    if count == 1 {
        return body(initial);
    }
    let (any, builder) = (initial[0], initial[0].builder);
    let count = builder.borrow_mut().integer(Type::I64, count);
    let index = builder.borrow_mut().declare(Type::I64);
    let current = initial.map(|variable| any.emit(|b| b.declare(b.type_of(variable.value))));
    builder.borrow_mut().begin();
    let next = body(current);
    let variables: [_; N] = std::array::from_fn(|n| [initial, current, next].map(|v| v[n].value));
    let results = builder.borrow_mut().end_loop(count, index, &variables);
    std::array::from_fn(|n| any.with(results[n]))
}

/// `2ᵏ`, for a `k` in the normal range.
pub(super) fn power_of_two(k: i64) -> f64 {
    f64::from_bits(((k + 1023) as u64) << 52)
}

macro_rules! operators {
    ($($name:ident $method:ident: $float:ident $integer:ident,)*) => {$(
        impl<'b, T: Operand<'b>> ops::$name<T> for Number<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let float = self.ty().scalar.is_float();
                self.binary(if float { BinaryOp::$float } else { BinaryOp::$integer }, other)
            }
        }
    )*};
}

operators! {
    Add add: FAdd Add,
    Sub sub: FSub Sub,
    Mul mul: FMul Mul,
    Div div: FDiv Div,
    BitAnd bitand: And And,
    BitOr bitor: Or Or,
    BitXor bitxor: Xor Xor,
    Shl shl: ShiftLeft ShiftLeft,
    Shr shr: ShiftRight ShiftRight,
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::FNeg)
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}
