//! Integers that the host computes for a launch.

use std::cell::Cell;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

/// How deep an [`Expr`] that is read from a file may nest.
const MAX_DEPTH: usize = 1024;

/// One of the caller's arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Operand {
    /// An input of the graph, by position.
    Input(usize),
    /// An output of the graph, by position.
    Output(usize),
}

/// An integer that depends on the extents and strides of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    /// A number.
    Const(i64),
    /// A named extent of the graph, by number.
    Extent(usize),
    /// The stride of an operand's axis, in elements.
    Stride(Operand, usize),
    /// A sum.
    Add(
        #[serde(deserialize_with = "nested")] Box<Expr>,
        #[serde(deserialize_with = "nested")] Box<Expr>,
    ),
    /// A product.
    Mul(
        #[serde(deserialize_with = "nested")] Box<Expr>,
        #[serde(deserialize_with = "nested")] Box<Expr>,
    ),
    /// A quotient, rounded down. It is 0 unless the divisor is positive, as it is not for an
    /// empty array.
    Div(
        #[serde(deserialize_with = "nested")] Box<Expr>,
        #[serde(deserialize_with = "nested")] Box<Expr>,
    ),
    /// The smaller of two.
    Min(
        #[serde(deserialize_with = "nested")] Box<Expr>,
        #[serde(deserialize_with = "nested")] Box<Expr>,
    ),
    /// The larger of two.
    Max(
        #[serde(deserialize_with = "nested")] Box<Expr>,
        #[serde(deserialize_with = "nested")] Box<Expr>,
    ),
}

/// Reads an operand. Postcard sets no bound of its own, so a file could exhaust the stack.
fn nested<'de, D: Deserializer<'de>>(reader: D) -> Result<Box<Expr>, D::Error> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return Err(Error::custom("an expression nests too deep"));
    }
    DEPTH.set(depth + 1);
    let operand = Box::deserialize(reader);
    DEPTH.set(depth);
    operand
}

/// The extents and strides of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bindings {
    /// The value of each named extent.
    pub extents: Vec<u64>,
    /// The strides of each input, in elements. A contiguous program reads none.
    pub input_strides: Vec<Vec<i64>>,
    /// The same for each output.
    pub output_strides: Vec<Vec<i64>>,
}

/// Why an [`Expr`] has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExprError {
    /// It does not fit in 64 bits.
    #[error("a size does not fit in 64 bits")]
    Overflow,
    /// The bindings lack an extent or a stride.
    #[error("the call gives no value for {0:?}")]
    Unbound(Expr),
}

impl Expr {
    /// The value for one call.
    pub fn eval(&self, bindings: &Bindings) -> Result<i64, ExprError> {
        let both = |a: &Self, b: &Self, op: fn(i64, i64) -> Option<i64>| {
            op(a.eval(bindings)?, b.eval(bindings)?).ok_or(ExprError::Overflow)
        };
        let unbound = || ExprError::Unbound(self.clone());
        match self {
            Self::Const(value) => Ok(*value),
            Self::Extent(number) => {
                let extent = bindings.extents.get(*number).ok_or_else(unbound)?;
                i64::try_from(*extent).map_err(|_| ExprError::Overflow)
            }
            Self::Stride(operand, axis) => {
                let strides = match *operand {
                    Operand::Input(number) => bindings.input_strides.get(number),
                    Operand::Output(number) => bindings.output_strides.get(number),
                };
                strides.and_then(|strides| strides.get(*axis)).copied().ok_or_else(unbound)
            }
            Self::Add(a, b) => both(a, b, i64::checked_add),
            Self::Mul(a, b) => both(a, b, i64::checked_mul),
            Self::Div(a, b) => both(a, b, |a, b| Some(if b > 0 { a.div_euclid(b) } else { 0 })),
            Self::Min(a, b) => both(a, b, |a, b| Some(a.min(b))),
            Self::Max(a, b) => both(a, b, |a, b| Some(a.max(b))),
        }
    }
}
