//! The optimizer's private language.
//!
//! It has the graph's transforms and index operations, which the identities rewrite, and the few
//! primitives that they decompose into and that kernels are made of: pointwise operations,
//! generators, index maps, transforms of one axis, and reductions.

use std::sync::Arc;

use egg::{Id, Language};
use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Unary};
use num_complex::Complex64;

use crate::index::Index;
use crate::table::Table;

/// The extents of a value.
pub(crate) type Shape = Arc<[Index]>;

/// A position in a value: an index for each axis.
pub(crate) type Position = Arc<[Index]>;

/// The position whose index on each axis is the variable of that axis.
pub(crate) fn identity(shape: &[Index]) -> Position {
    shape.iter().enumerate().map(|(axis, extent)| Index::variable(axis, extent)).collect()
}

/// A complex number that compares by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(u64, u64);

impl Number {
    /// The number.
    pub fn get(self) -> Complex64 {
        Complex64::new(f64::from_bits(self.0), f64::from_bits(self.1))
    }
}

impl From<Complex64> for Number {
    fn from(z: Complex64) -> Self {
        Self(z.re.to_bits(), z.im.to_bits())
    }
}

/// Whether a type is computed as integers. Narrower ones are held as floats.
pub fn is_wide_integer(dtype: DType) -> bool {
    matches!(dtype, DType::Int32 | DType::Int64)
}

/// The real or complex type of the precision in which `dtype` is computed, or of the width of a wide integer.
pub fn arithmetic(dtype: DType, complex: bool) -> DType {
    match (matches!(dtype, DType::Float64 | DType::Complex128 | DType::Int64), complex) {
        (false, false) => DType::Float32,
        (false, true) => DType::Complex64,
        (true, false) => DType::Float64,
        (true, true) => DType::Complex128,
    }
}

/// A function of an integer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generator {
    /// The integer as a real number, or as a wide integer.
    Count,
    /// A mask: whether it is 0 or more.
    Natural,
    /// The entry of a table.
    Entry(Table),
    /// This power, never a negative one, of `exp(-2πi/n)`.
    Root(usize),
    /// The same, computed in one way whichever thread asks, so that it always has the same bits.
    ReproducibleRoot {
        /// The order of the root.
        n: usize,
        /// The greatest power that any kernel asks for.
        last: i64,
    },
}

/// An operation on the elements at one position. Arguments broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pointwise {
    /// As in the graph.
    Unary(Unary),
    /// As in the graph, rounded as IEEE 754 says. A real beside a complex number has no imaginary
    /// part, rather than one that is 0.
    Binary(Binary),
    /// A sum, a difference or a product within a transform or a reduction. It may join a
    /// multiply-add, and take a product with 0 to be 0.
    Fusable(Binary),
    /// A complex number over a real one, as if that had an imaginary part of 0.
    OverReal,
    /// A mask, the value where it holds, and the value elsewhere.
    Select,
    /// A conversion to this type.
    Cast(DType),
    /// The same bits as this type.
    Bits(DType),
    /// `a·b + c` within a contraction, by multiply-adds.
    MultiplyAdd,
    /// Of two complex numbers that each hold a value and its position, the one whose value is NaN or else larger, and the earlier of equals.
    Leader,
    /// A mask, unchanged. Where it does not hold, this byte of the workspace becomes 1.
    Expect(u8),
}

/// How a reduction combines two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fold {
    /// Adds them.
    Sum,
    /// Takes the larger.
    Max,
    /// Takes the smaller.
    Min,
    /// Takes the [leader](Pointwise::Leader).
    Leader,
}

impl Fold {
    /// The operation on two elements.
    pub fn operation(self) -> Pointwise {
        match self {
            Self::Sum => Pointwise::Fusable(Binary::Add),
            Self::Max => Pointwise::Binary(Binary::Max),
            Self::Min => Pointwise::Binary(Binary::Min),
            Self::Leader => Pointwise::Leader,
        }
    }
}

/// An index map: each element of the result is an element of the argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct View {
    pub shape: Shape,
    /// Where in the argument each element comes from, in the result's variables.
    pub gather: Position,
    /// The same map from the other end, if it is known: where each element of the argument goes.
    /// The guards let each element of the result through exactly once.
    pub scatter: Vec<Destination>,
}

/// A place where an element goes, in the variables of its array.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Destination {
    /// It is inside the result whatever the guard says.
    pub at: Vec<Index>,
    /// The element goes there if this is 0 or more.
    pub guard: Index,
}

/// An index operation that the identities can recognise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Movement {
    /// Zeros before and after, up to `extent`.
    Pad { axis: usize, before: Index, extent: Index },
    /// `y[i] = x[start + step·i]`.
    Slice { axis: usize, start: Index, step: i64, extent: Index },
    /// `y[(i + shift) mod n] = x[i]`, with `0 ≤ shift < n`.
    Roll { axis: usize, shift: Index },
    /// `y[i] = x[-i mod n]`.
    Reverse { axis: usize },
    /// The whole spectrum of real data, from the half of `axis` that a real transform keeps.
    Mirror { axis: usize, n: usize, others: Vec<usize> },
}

/// A transform of one axis with real values on one side or both, without normalisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Real {
    Forward,
    /// To this many points.
    Inverse(usize),
    Cosine(u8),
    Sine(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Op {
    Input(usize, Shape, DType),
    Literal(Number, DType),
    /// A generator's value at an index in the variables of this shape.
    Generate(Generator, Index, Shape, DType),
    Pointwise(Pointwise),
    View(Arc<View>),
    /// A complex transform without normalisation, over these axes in ascending order.
    Dft {
        axes: Vec<usize>,
        inverse: bool,
    },
    /// The argument itself, computed once and kept on the chip for those who read it.
    Hold,
    /// A reduction to extent 1, by a loop in each thread.
    Accumulate(Fold, usize),
    /// An index map of the first argument, which is in memory. The second is its `Kind::Data`.
    Gather(Arc<View>),
    /// Zeros of `int64`, with `extent` points on `axis`. Each argument but the first has a place on a new last axis, and is folded in at the positions that the first gives.
    Scatter {
        fold: Fold,
        axis: usize,
        extent: Index,
    },
    /// A reduction to extent 1. It and the operations below exist only to be decomposed.
    Reduce(Fold, usize),
    /// The sum of products along the last axis, to extent 1.
    Dot,
    Real(Real, usize),
    Move(Movement),
}

/// An operation on classes of equal values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub args: Vec<Id>,
}

impl Language for Node {
    type Discriminant = std::mem::Discriminant<Op>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(&self.op)
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

/// The shape and the type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tensor {
    pub shape: Shape,
    pub dtype: DType,
}

impl Tensor {
    pub fn elements(&self) -> Index {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> Index {
        self.elements() * self.dtype.size()
    }

    fn with_extent(&self, axis: usize, extent: Index) -> Self {
        let mut shape = self.shape.to_vec();
        shape[axis] = extent;
        Self { shape: shape.into(), dtype: self.dtype }
    }
}

impl Op {
    /// What the operation gives for these arguments.
    pub fn result(&self, args: &[&Tensor]) -> Tensor {
        match self {
            Self::Input(_, shape, dtype) | Self::Generate(_, _, shape, dtype) => {
                Tensor { shape: shape.clone(), dtype: *dtype }
            }
            Self::Literal(_, dtype) => Tensor { shape: Shape::default(), dtype: *dtype },
            Self::Pointwise(op) => Tensor { shape: broadcast(args), dtype: op.result(args) },
            Self::View(view) | Self::Gather(view) => {
                Tensor { shape: view.shape.clone(), dtype: args[0].dtype }
            }
            Self::Accumulate(_, axis) | Self::Reduce(_, axis) => {
                args[0].with_extent(*axis, 1.into())
            }
            Self::Scatter { axis, extent, .. } => {
                let mut shape = [&broadcast(args)[..], &[(args.len() - 1).into()]].concat();
                shape[*axis] = extent.clone();
                Tensor { shape: shape.into(), dtype: DType::Int64 }
            }
            Self::Dot => Self::Pointwise(Pointwise::MultiplyAdd)
                .result(args)
                .with_extent(args[0].shape.len() - 1, 1.into()),
            Self::Real(Real::Forward, axis) => Tensor {
                dtype: arithmetic(args[0].dtype, true),
                ..args[0].with_extent(*axis, args[0].shape[*axis].quotient(2) + 1)
            },
            Self::Real(Real::Inverse(n), axis) => Tensor {
                dtype: arithmetic(args[0].dtype, false),
                ..args[0].with_extent(*axis, (*n).into())
            },
            Self::Move(
                Movement::Pad { axis, extent, .. } | Movement::Slice { axis, extent, .. },
            ) => args[0].with_extent(*axis, extent.clone()),
            Self::Move(Movement::Mirror { axis, n, .. }) => args[0].with_extent(*axis, (*n).into()),
            Self::Dft { .. } | Self::Hold | Self::Real(..) | Self::Move(_) => args[0].clone(),
        }
    }
}

impl Pointwise {
    fn result(self, args: &[&Tensor]) -> DType {
        let widest = args.iter().max_by_key(|arg| (arg.dtype != DType::Bool, arg.dtype.size()));
        let widest = widest.map_or(DType::Bool, |arg| arg.dtype);
        match self {
            Self::Cast(dtype) | Self::Bits(dtype) => dtype,
            Self::Unary(op) => op.result(widest),
            Self::Binary(op) | Self::Fusable(op) => op.result(widest),
            Self::Select | Self::OverReal | Self::MultiplyAdd | Self::Leader | Self::Expect(_) => {
                widest
            }
        }
    }
}

pub(crate) fn broadcast(args: &[&Tensor]) -> Shape {
    let rank = args.iter().map(|arg| arg.shape.len()).max().unwrap_or(0);
    let mut shape = vec![Index::from(1); rank];
    for arg in args {
        for (extent, own) in shape.iter_mut().rev().zip(arg.shape.iter().rev()) {
            if own.as_const() != Some(1) {
                *extent = own.clone();
            }
        }
    }
    shape.into()
}

/// The position in an argument of `shape` that broadcasts to `position`.
pub(crate) fn broadcast_position(position: &Position, shape: &[Index]) -> Position {
    let own = &position[position.len() - shape.len()..];
    let stretched = |extent: &Index| extent.as_const() == Some(1);
    if own.len() == position.len() && !shape.iter().any(stretched) {
        return position.clone();
    }
    let index =
        |(at, extent): (&Index, &Index)| if stretched(extent) { 0.into() } else { at.clone() };
    own.iter().zip(shape).map(index).collect()
}

impl Real {
    /// The transform that undoes this one of `n` points, up to the factor [`period`](Self::period).
    pub fn inverse(self, n: usize) -> Self {
        let other = |number| if number == 2 || number == 3 { 5 - number } else { number };
        match self {
            Self::Forward => Self::Inverse(n),
            Self::Inverse(_) => Self::Forward,
            Self::Cosine(number) => Self::Cosine(other(number)),
            Self::Sine(number) => Self::Sine(other(number)),
        }
    }

    /// The length of the complex transform that this one of `n` points stands for.
    pub fn period(self, n: usize) -> usize {
        match self {
            Self::Forward => n,
            Self::Inverse(n) => n,
            Self::Cosine(1) => 2 * (n - 1),
            Self::Sine(1) => 2 * (n + 1),
            Self::Cosine(_) | Self::Sine(_) => 2 * n,
        }
    }
}
