//! Symbolic integers: extents, positions and addresses.
//!
//! An [`Index`] is a polynomial over atoms, kept in a normal form and with known bounds. That lets
//! index maps cancel when they are composed, and lets the code generator see that two threads'
//! positions are the same or differ by a constant. Simplifying is never needed for correctness.

mod arithmetic;
mod atom;
mod division;
mod listed;
mod text;

use fftsmith_dsl::model::{Operator, Size};
use fftsmith_ir::Expr;
use smallvec::{SmallVec, smallvec};

pub use self::atom::{Atom, Kind};
use crate::call_class::CallClass;
use crate::table::Positions;

/// Stands for infinity in bounds. No size or address reaches it.
const UNBOUNDED: i64 = 1 << 62;

/// A bound past this comes from a named extent, however that was divided.
const FAR: i64 = 1 << 38;

/// Atoms with their coefficients. Most indices have so few that they need no allocation.
type Multiples = SmallVec<[(Atom, i64); 2]>;

/// A sum of multiples of atoms, plus a constant.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    terms: Multiples,
    constant: i64,
}

fn saturate(value: i128) -> i64 {
    value.clamp((-UNBOUNDED).into(), UNBOUNDED.into()) as i64
}

fn product_bounds(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)];
    let products = corners.map(|(x, y)| saturate(i128::from(x) * i128::from(y)));
    products.iter().fold((UNBOUNDED, -UNBOUNDED), |(low, high), &p| (low.min(p), high.max(p)))
}

impl Index {
    /// The variable `number`, which runs over `0..extent`.
    pub fn variable(number: usize, extent: impl Into<Self>) -> Self {
        let extent = extent.into();
        if extent.bounds().1 <= 1 { Self::default() } else { Kind::Variable(number, extent).into() }
    }

    /// One of a graph's sizes, in calls of a class.
    pub fn of_size(size: &Size, class: &CallClass) -> Self {
        let join = |operator, a: Self, b: Self| match operator {
            Operator::Add => a + b,
            Operator::Mul => a * b,
            Operator::FloorDiv => a.quotient(b),
            Operator::Min => a.lesser(b),
            Operator::Max => a.greater(b),
        };
        size.fold(&Self::from, &|number| class.extent(number).index(number), &join)
    }

    pub(crate) fn lookup(table: Positions, at: Self) -> Self {
        at.as_usize()
            .and_then(|at| table.entry(at))
            .map_or_else(|| Kind::Lookup(table, at).into(), |it| i64::from(it).into())
    }

    /// The multiples of atoms.
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    /// The constant that is added to the terms.
    pub fn offset(&self) -> i64 {
        self.constant
    }

    /// Its value, if it has no terms.
    pub fn as_const(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The same for an extent or a position.
    pub fn as_usize(&self) -> Option<usize> {
        usize::try_from(self.as_const()?).ok()
    }

    /// The least and the greatest value that it can have.
    pub fn bounds(&self) -> (i64, i64) {
        let (mut low, mut high) = (i128::from(self.constant), i128::from(self.constant));
        for (atom, coefficient) in &self.terms {
            let (least, most) = product_bounds(atom.bounds(), (*coefficient, *coefficient));
            low += if least == -UNBOUNDED { i128::from(least) << 32 } else { least.into() };
            high += if most == UNBOUNDED { i128::from(most) << 32 } else { most.into() };
        }
        (saturate(low), saturate(high))
    }

    /// A bit for each variable in it.
    pub fn variables(&self) -> u64 {
        self.terms.iter().fold(0, |bits, (atom, _)| bits | atom.variables())
    }

    /// The size of its expression tree.
    pub(crate) fn weight(&self) -> u32 {
        self.terms.iter().fold(0, |sum, (atom, _)| sum.saturating_add(atom.weight()))
    }

    /// The size of the part of that tree that is left to threads.
    pub(crate) fn work(&self) -> u32 {
        self.terms.iter().fold(0, |sum, (atom, _)| sum.saturating_add(atom.work()))
    }

    /// How often a variable appears in its expression tree.
    pub(crate) fn mentions(&self, variable: usize) -> usize {
        let factors = self.terms.iter().flat_map(|(atom, _)| atom.factors());
        let mentions = |atom: &Atom| match atom.kind() {
            Kind::Variable(number, _) => usize::from(*number == variable),
            Kind::Div(a, b) | Kind::Mod(a, b) | Kind::Min(a, b) | Kind::Max(a, b) => {
                a.mentions(variable) + b.mentions(variable)
            }
            Kind::Lookup(_, at) => at.mentions(variable),
            Kind::Extent(..) | Kind::Stride(..) | Kind::Skew | Kind::Data(_) | Kind::Product(_) => {
                0
            }
        };
        factors.map(mentions).sum()
    }

    /// The sum of the terms that `keep` accepts, without the constant.
    pub fn filter(&self, keep: impl Fn(&Atom, i64) -> bool) -> Self {
        let terms = self.terms.iter().filter(|(atom, coefficient)| keep(atom, *coefficient));
        Self { terms: terms.cloned().collect(), constant: 0 }
    }

    /// How far it moves with a variable that is a term of its own, and otherwise 0.
    pub fn step_of(&self, variable: usize) -> usize {
        let is_own = |atom: &Atom| matches!(atom.kind(), Kind::Variable(it, _) if *it == variable);
        self.terms
            .iter()
            .find(|term| is_own(&term.0))
            .map_or(0, |term| term.1.unsigned_abs() as usize)
    }

    /// The constant `p` if it is `p·part + r`, where `0 ≤ r < p` and `r` has no variable of `part`.
    pub(crate) fn pitch_of(&self, part: &Self) -> Option<usize> {
        let start = self.filter(|atom, _| atom.variables() & part.variables() != 0);
        let pitch = start.terms.first()?.1 / part.terms.first()?.1;
        let (low, high) = (self - &start).bounds();
        (start == part * pitch && low >= 0 && high < pitch).then_some(pitch as usize)
    }

    /// The number of slabs that the first `axes` of a grid pick, and the one in which a row lies, if
    /// the other axes have fixed extents.
    pub(crate) fn slab(grid: &[(usize, Self)], axes: usize) -> Option<(Self, Self)> {
        let (outer, inner) = grid.split_at(axes);
        inner.iter().all(|axis| axis.1.as_const().is_some()).then_some(())?;
        let (position, extents): (Vec<Self>, Vec<Self>) = outer
            .iter()
            .map(|(number, extent)| (Self::variable(*number, extent), extent.clone()))
            .unzip();
        Some((extents.iter().product(), Self::flatten(&position, &extents)))
    }

    /// Replaces every variable by the value for its number, which must lie in its range.
    pub fn substitute(&self, value: &dyn Fn(usize) -> Self) -> Self {
        self.substitute_among(u64::MAX, value)
    }

    /// Replaces one variable, and keeps the others.
    pub fn replaced(&self, variable: usize, value: &Self) -> Self {
        self.substitute_among(1 << variable, &|_| value.clone())
    }

    /// `variables` has a bit for each that is replaced.
    fn substitute_among(&self, variables: u64, value: &dyn Fn(usize) -> Self) -> Self {
        let (mut terms, mut constant) = (Multiples::new(), self.constant);
        for (atom, factor) in &self.terms {
            let part = atom.substitute(variables, value).scaled(*factor);
            terms.extend(part.terms);
            constant = constant.wrapping_add(part.constant);
        }
        Self::normalized(terms, constant).recombined()
    }

    /// Replaces variable `i` by `position[i]`.
    pub fn at(&self, position: &[Self]) -> Self {
        self.substitute(&|number| position[number].clone())
    }

    /// Its value, given those of variables, extents and strides. Table entries are made up, but
    /// scattered like the real ones: this is for weighing access patterns.
    pub fn estimate(&self, leaf: &dyn Fn(&Kind) -> i64) -> i64 {
        self.terms.iter().fold(self.constant, |sum, (atom, coefficient)| {
            sum.saturating_add(atom.estimate(leaf).saturating_mul(*coefficient))
        })
    }

    /// The form in which the host computes it, if it has no variables.
    pub fn to_expr(&self) -> Option<Expr> {
        let mut sum = Expr::Const(self.constant);
        for (atom, coefficient) in &self.terms {
            let term = match (atom.to_expr()?, *coefficient) {
                (term, 1) => term,
                (term, factor) => Expr::Mul(Box::new(term), Box::new(Expr::Const(factor))),
            };
            sum = if sum == Expr::Const(0) { term } else { Expr::Add(sum.into(), term.into()) };
        }
        Some(sum)
    }

    /// Whether it is certainly not above `other`.
    pub fn at_most(&self, other: &Self) -> bool {
        let excess = self - other;
        let ceiling = |(atom, coefficient): &(Atom, i64)| match atom.kind() {
            Kind::Variable(_, extent) | Kind::Mod(_, extent) | Kind::Data(extent)
                if *coefficient > 0 =>
            {
                (extent - 1) * *coefficient
            }
            _ => Self::from(atom.clone()) * *coefficient,
        };
        let has_named_range = |(atom, _): &(Atom, i64)| matches!(atom.kind(), Kind::Variable(_, it) | Kind::Mod(_, it) | Kind::Data(it) if it.as_const().is_none());
        excess.bounds().1 <= 0
            || excess.terms.iter().any(has_named_range)
                && (excess.terms.iter().map(ceiling).sum::<Self>() + excess.constant).bounds().1
                    <= 0
    }

    /// The smaller of two.
    pub fn lesser(self, other: impl Into<Self>) -> Self {
        match other.into() {
            other if self.at_most(&other) => self,
            other if other.at_most(&self) => other,
            other => Kind::Min(self, other).into(),
        }
    }

    /// The larger of two.
    pub fn greater(self, other: impl Into<Self>) -> Self {
        match other.into() {
            other if self.at_most(&other) => other,
            other if other.at_most(&self) => self,
            other => Kind::Max(self, other).into(),
        }
    }

    /// The nearest position in `0..extent`.
    pub fn clamped(self, extent: &Self) -> Self {
        self.greater(0).lesser(extent - 1)
    }

    /// The row-major offset of a position in a shape.
    pub fn flatten(position: &[Self], shape: &[Self]) -> Self {
        let axes = position.iter().zip(shape);
        axes.fold(Self::default(), |offset, (at, extent)| offset * extent + at).recombined()
    }

    /// The position of a row-major offset in a shape.
    pub fn unflatten(&self, shape: &[Self]) -> Vec<Self> {
        let mut rest = self.clone();
        let mut position = vec![Self::default(); shape.len()];
        let Some(first) = shape.iter().position(|extent| extent.as_const() != Some(1)) else {
            return position;
        };
        for axis in (first + 1..shape.len()).rev() {
            position[axis] = rest.remainder(&shape[axis]);
            rest = rest.quotient(&shape[axis]);
        }
        position[first] = rest;
        position
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self { terms: smallvec![(atom, 1)], constant: 0 }
    }
}

impl From<Kind> for Index {
    fn from(kind: Kind) -> Self {
        Atom::new(kind).into()
    }
}

impl From<&Self> for Index {
    fn from(index: &Self) -> Self {
        index.clone()
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Index {
            fn from(value: $integer) -> Self {
                Self { terms: Multiples::new(), constant: value as i64 }
            }
        }
    )*};
}

from_integers!(i32, i64, usize);

#[cfg(test)]
mod tests;
