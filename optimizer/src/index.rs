//! Symbolic integers: extents, positions and addresses.
//!
//! An [`Index`] is a polynomial over atoms, kept in a normal form and with known bounds. That lets
//! index maps cancel when they are composed, and lets the code generator see that two threads'
//! positions are the same or differ by a constant. Simplifying is never needed for correctness.

mod division;
mod text;

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use fftsmith_dsl::model::SizeExpr;
use fftsmith_ir::{Expr, Operand};
use rustc_hash::FxBuildHasher;

use crate::table::Permutation;

/// Stands for infinity in bounds. No size or address reaches it.
const UNBOUNDED: i64 = 1 << 62;

/// A bound past this comes from a named extent, however that was divided.
const FAR: i64 = 1 << 38;

/// A sum of multiples of atoms, plus a constant.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

/// A part of an [`Index`] that is no sum.
#[derive(Clone)]
pub struct Atom(Arc<Facts>);

struct Facts {
    kind: Kind,
    hash: u64,
    bounds: (i64, i64),
    variables: u64,
    weight: u32,
}

/// What an [`Atom`] is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A variable, numbered below 64, that runs from 0 to just below this extent.
    Variable(usize, Index),
    /// A named extent of the graph.
    Extent(usize),
    /// The stride of an operand's axis.
    Stride(Operand, usize),
    /// A product of two or more other atoms.
    Product(Vec<Atom>),
    /// A quotient. A dividend that has variables is never negative.
    Div(Index, Index),
    /// The remainder of the same.
    Mod(Index, Index),
    /// The smaller of two.
    Min(Index, Index),
    /// The larger of two.
    Max(Index, Index),
    /// An entry of a table.
    Lookup(Permutation, Index),
}

fn saturate(value: i128) -> i64 {
    value.clamp((-UNBOUNDED).into(), UNBOUNDED.into()) as i64
}

fn product_bounds(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)];
    let products = corners.map(|(x, y)| saturate(i128::from(x) * i128::from(y)));
    products.iter().fold((UNBOUNDED, -UNBOUNDED), |(low, high), &p| (low.min(p), high.max(p)))
}

impl Atom {
    fn new(kind: Kind) -> Self {
        let of_two = |a: &Index, b: &Index| {
            (a.variables() | b.variables(), a.weight().saturating_add(b.weight()).saturating_add(1))
        };
        let (variables, weight) = match &kind {
            Kind::Variable(number, _) => (1 << number, 1),
            Kind::Extent(_) | Kind::Stride(..) => (0, 1),
            Kind::Product(factors) => {
                factors.iter().fold((0, 0u32), |(variables, weight), atom| {
                    (variables | atom.0.variables, weight.saturating_add(atom.0.weight))
                })
            }
            Kind::Div(a, b) | Kind::Mod(a, b) | Kind::Min(a, b) | Kind::Max(a, b) => of_two(a, b),
            Kind::Lookup(_, at) => of_two(at, &Index::default()),
        };
        let (hash, bounds) = (FxBuildHasher.hash_one(&kind), kind.bounds());
        Self(Arc::new(Facts { kind, hash, bounds, variables, weight }))
    }

    /// What it is.
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The least and the greatest value that it can have.
    pub fn bounds(&self) -> (i64, i64) {
        self.0.bounds
    }

    /// A bit for each variable in it.
    pub fn variables(&self) -> u64 {
        self.0.variables
    }

    fn factors(&self) -> &[Self] {
        match self.kind() {
            Kind::Product(factors) => factors,
            _ => std::slice::from_ref(self),
        }
    }

    fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Index {
        match self.kind() {
            Kind::Variable(number, _) => value(*number),
            _ if self.variables() == 0 => self.clone().into(),
            Kind::Product(factors) => factors.iter().map(|it| it.substitute(value)).product(),
            Kind::Div(a, b) => a.substitute(value).quotient(b),
            Kind::Mod(a, b) => a.substitute(value).remainder(b),
            Kind::Min(a, b) => a.substitute(value).lesser(b.substitute(value)),
            Kind::Max(a, b) => a.substitute(value).greater(b.substitute(value)),
            Kind::Lookup(table, at) => Index::lookup(*table, at.substitute(value)),
            Kind::Extent(_) | Kind::Stride(..) => self.clone().into(),
        }
    }

    fn estimate(&self, leaf: &dyn Fn(&Kind) -> i64) -> i64 {
        match self.kind() {
            Kind::Variable(..) | Kind::Extent(_) | Kind::Stride(..) => leaf(self.kind()),
            Kind::Product(factors) => {
                factors.iter().fold(1, |product, it| it.estimate(leaf).saturating_mul(product))
            }
            Kind::Div(a, b) => a.estimate(leaf).div_euclid(b.estimate(leaf).max(1)),
            Kind::Mod(a, b) => a.estimate(leaf).rem_euclid(b.estimate(leaf).max(1)),
            Kind::Min(a, b) => a.estimate(leaf).min(b.estimate(leaf)),
            Kind::Max(a, b) => a.estimate(leaf).max(b.estimate(leaf)),
            Kind::Lookup(table, at) => {
                let scattered = FxBuildHasher.hash_one(at.estimate(leaf));
                (scattered % table.limit()) as i64
            }
        }
    }

    fn to_expr(&self) -> Option<Expr> {
        let both = |a: &Index, b: &Index| Some((Box::new(a.to_expr()?), Box::new(b.to_expr()?)));
        match self.kind() {
            Kind::Variable(..) | Kind::Lookup(..) => None,
            Kind::Extent(number) => Some(Expr::Extent(*number)),
            Kind::Stride(operand, axis) => Some(Expr::Stride(*operand, *axis)),
            Kind::Product(factors) => factors
                .iter()
                .map(Self::to_expr)
                .reduce(|a, b| Some(Expr::Mul(Box::new(a?), Box::new(b?))))?,
            Kind::Div(a, b) => both(a, b).map(|(a, b)| Expr::Div(a, b)),
            Kind::Mod(a, b) => (a - b * Index::from(Kind::Div(a.clone(), b.clone()))).to_expr(),
            Kind::Min(a, b) => both(a, b).map(|(a, b)| Expr::Min(a, b)),
            Kind::Max(a, b) => both(a, b).map(|(a, b)| Expr::Max(a, b)),
        }
    }
}

impl Kind {
    fn bounds(&self) -> (i64, i64) {
        match self {
            Self::Variable(_, extent) => (0, (extent.bounds().1 - 1).max(0)),
            Self::Extent(_) => (0, UNBOUNDED),
            Self::Stride(..) => (-UNBOUNDED, UNBOUNDED),
            Self::Product(factors) => factors.iter().map(Atom::bounds).fold((1, 1), product_bounds),
            Self::Div(a, b) => {
                let ((low, high), (least, most)) = (a.bounds(), b.bounds());
                let low = if a.variables() == 0 { low } else { low.max(0) };
                let (least, most) = (least.max(1), most.max(1));
                let by_either = |x: i64| [x.div_euclid(least), x.div_euclid(most)];
                let ([l0, l1], [h0, h1]) = (by_either(low), by_either(high));
                (l0.min(l1), h0.max(h1))
            }
            Self::Mod(_, b) => (0, (b.bounds().1 - 1).max(0)),
            Self::Min(a, b) => (a.bounds().0.min(b.bounds().0), a.bounds().1.min(b.bounds().1)),
            Self::Max(a, b) => (a.bounds().0.max(b.bounds().0), a.bounds().1.max(b.bounds().1)),
            Self::Lookup(table, _) => (0, table.limit() as i64 - 1),
        }
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Atom {}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.0.hash.cmp(&other.0.hash).then_with(|| self.kind().cmp(other.kind()))
    }
}

impl Hash for Atom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Index {
    /// The variable `number`, which runs over `0..extent`.
    pub fn variable(number: usize, extent: impl Into<Self>) -> Self {
        let extent = extent.into();
        if extent.bounds().1 <= 1 { Self::default() } else { Kind::Variable(number, extent).into() }
    }

    pub(crate) fn lookup(table: Permutation, at: Self) -> Self {
        Kind::Lookup(table, at).into()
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
        self.terms.iter().fold(0, |sum, (atom, _)| sum.saturating_add(atom.0.weight))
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
            Kind::Extent(_) | Kind::Stride(..) | Kind::Product(_) => 0,
        };
        factors.map(mentions).sum()
    }

    /// The sum of the terms that `keep` accepts, without the constant.
    pub fn filter(&self, keep: impl Fn(&Atom, i64) -> bool) -> Self {
        let terms = self.terms.iter().filter(|(atom, coefficient)| keep(atom, *coefficient));
        Self { terms: terms.cloned().collect(), constant: 0 }
    }

    /// The constant `p` if it is `p·part + r`, where `0 ≤ r < p` and `r` has no variable of `part`.
    pub(crate) fn pitch_of(&self, part: &Self) -> Option<usize> {
        let start = self.filter(|atom, _| atom.variables() & part.variables() != 0);
        let pitch = start.terms.first()?.1 / part.terms.first()?.1;
        let (low, high) = (self - &start).bounds();
        (start == part * pitch && low >= 0 && high < pitch).then_some(pitch as usize)
    }

    /// Replaces every variable by the value for its number, which must lie in its range.
    pub fn substitute(&self, value: &dyn Fn(usize) -> Self) -> Self {
        let terms = self.terms.iter().map(|(atom, factor)| atom.substitute(value) * *factor);
        (terms.sum::<Self>() + self.constant).recombined()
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
            Kind::Variable(_, extent) | Kind::Mod(_, extent) if *coefficient > 0 => {
                (extent - 1) * *coefficient
            }
            _ => Self::from(atom.clone()) * *coefficient,
        };
        let (low, high) = excess.bounds();
        high <= 0
            || (low < -FAR
                && (excess.terms.iter().map(ceiling).sum::<Self>() + excess.constant).bounds().1
                    <= 0)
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

    fn normalized(mut terms: Vec<(Atom, i64)>, constant: i64) -> Self {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            same
        });
        terms.retain(|term| term.1 != 0);
        Self { terms, constant }
    }

    fn plus(mut self, other: Self) -> Self {
        self.constant = self.constant.wrapping_add(other.constant);
        if other.terms.is_empty() {
            return self;
        }
        self.terms.extend(other.terms);
        Self::normalized(self.terms, self.constant)
    }

    fn scaled(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(factor));
        self.terms.retain(|term| term.1 != 0);
        self.constant = self.constant.wrapping_mul(factor);
        self
    }

    fn times(self, other: Self) -> Self {
        if let Some(factor) = other.as_const() {
            return self.scaled(factor);
        }
        let mut terms = other.clone().scaled(self.constant).terms;
        for (a, p) in &self.terms {
            terms.push((a.clone(), p.wrapping_mul(other.constant)));
            for (b, q) in &other.terms {
                let mut factors = [a.factors(), b.factors()].concat();
                factors.sort();
                terms.push((Atom::new(Kind::Product(factors)), p.wrapping_mul(*q)));
            }
        }
        Self::normalized(terms, self.constant.wrapping_mul(other.constant))
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self { terms: vec![(atom, 1)], constant: 0 }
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

impl From<&SizeExpr> for Index {
    fn from(size: &SizeExpr) -> Self {
        match size {
            SizeExpr::Const(value) => (*value).into(),
            SizeExpr::Extent(number) => Kind::Extent(*number).into(),
            SizeExpr::Add(a, b) => Self::from(&**a) + &**b,
            SizeExpr::Mul(a, b) => Self::from(&**a) * &**b,
            SizeExpr::FloorDiv(a, b) => Self::from(&**a).quotient(&**b),
            SizeExpr::Min(a, b) => Self::from(&**a).lesser(&**b),
            SizeExpr::Max(a, b) => Self::from(&**a).greater(&**b),
        }
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Index {
            fn from(value: $integer) -> Self {
                Self { terms: Vec::new(), constant: value as i64 }
            }
        }
    )*};
}

from_integers!(i32, i64, usize);

macro_rules! operators {
    ($($trait:ident $method:ident $body:expr;)*) => {$(
        impl<T: Into<Index>> $trait<T> for Index {
            type Output = Index;
            fn $method(self, other: T) -> Index {
                $body(self, other.into())
            }
        }

        impl<T: Into<Index>> $trait<T> for &Index {
            type Output = Index;
            fn $method(self, other: T) -> Index {
                $body(self.clone(), other.into())
            }
        }
    )*};
}

operators! {
    Add add Index::plus;
    Sub sub |a: Index, b: Index| a.plus(b.scaled(-1));
    Mul mul Index::times;
}

impl Neg for &Index {
    type Output = Index;
    fn neg(self) -> Index {
        self.clone().scaled(-1)
    }
}

impl<T: Into<Self>> std::iter::Sum<T> for Index {
    fn sum<I: Iterator<Item = T>>(items: I) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

impl<T: Into<Self>> std::iter::Product<T> for Index {
    fn product<I: Iterator<Item = T>>(items: I) -> Self {
        items.fold(1.into(), Mul::mul)
    }
}

#[cfg(test)]
mod tests;
