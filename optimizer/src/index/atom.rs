//! The parts of an index that are no sums. Each keeps its hash, its bounds and its variables.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use fftsmith_ir::{Expr, Operand};
use rustc_hash::FxBuildHasher;

use super::{Index, UNBOUNDED, product_bounds};
use crate::call_class::ExtentClass;
use crate::table::Positions;

/// A part of an [`Index`] that is no sum.
#[derive(Clone)]
pub struct Atom(Arc<Facts>);

struct Facts {
    kind: Kind,
    hash: u64,
    bounds: (i64, i64),
    variables: u64,
    weight: u32,
    work: u32,
}

/// What an [`Atom`] is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A variable, numbered below 64, that runs from 0 to just below this extent.
    Variable(usize, Index),
    /// A named extent of the graph, or half of it if its class is even.
    Extent(usize, ExtentClass),
    /// The stride of an operand's axis.
    Stride(Operand, usize),
    /// 0, in the offsets of an array that may start anywhere. It keeps them from looking aligned.
    Skew,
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
    Lookup(Positions, Index),
    /// The position that data gives to a gather or a scatter, from 0 to just below this extent.
    Data(Index),
}

impl Atom {
    pub(super) fn new(kind: Kind) -> Self {
        let of_two = |a: &Index, b: &Index| {
            (a.variables() | b.variables(), a.weight().saturating_add(b.weight()).saturating_add(1))
        };
        let (variables, weight) = match &kind {
            Kind::Variable(number, _) => (1 << number, 1),
            Kind::Extent(..) | Kind::Stride(..) | Kind::Skew | Kind::Data(_) => (0, 1),
            Kind::Product(factors) => {
                factors.iter().fold((0, 0u32), |(variables, weight), atom| {
                    (variables | atom.0.variables, weight.saturating_add(atom.0.weight))
                })
            }
            Kind::Div(a, b) | Kind::Mod(a, b) | Kind::Min(a, b) | Kind::Max(a, b) => of_two(a, b),
            Kind::Lookup(_, at) => of_two(at, &Index::default()),
        };
        let (hash, bounds) = (FxBuildHasher.hash_one(&kind), kind.bounds());
        let work = match &kind {
            Kind::Product(factors) if variables != 0 => {
                factors.iter().map(Self::work).fold(0, u32::saturating_add)
            }
            Kind::Div(a, b) | Kind::Mod(a, b) | Kind::Min(a, b) | Kind::Max(a, b)
                if variables != 0 =>
            {
                a.work().saturating_add(b.work()).saturating_add(1)
            }
            Kind::Lookup(_, at) => at.work().saturating_add(1),
            _ => 1,
        };
        Self(Arc::new(Facts { kind, hash, bounds, variables, weight, work }))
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

    /// The size of its expression tree.
    pub(super) fn weight(&self) -> u32 {
        self.0.weight
    }

    /// The size of the part of that tree that the host cannot compute.
    pub(super) fn work(&self) -> u32 {
        self.0.work
    }

    pub(super) fn factors(&self) -> &[Self] {
        match self.kind() {
            Kind::Product(factors) => factors,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn substitute(&self, variables: u64, value: &dyn Fn(usize) -> Index) -> Index {
        let within = |index: &Index| index.substitute_among(variables, value);
        match self.kind() {
            _ if self.variables() & variables == 0 => self.clone().into(),
            Kind::Variable(number, _) => value(*number),
            Kind::Product(factors) => {
                factors.iter().map(|it| it.substitute(variables, value)).product()
            }
            Kind::Div(a, b) => within(a).quotient(b),
            Kind::Mod(a, b) => within(a).remainder(b),
            Kind::Min(a, b) => within(a).lesser(within(b)),
            Kind::Max(a, b) => within(a).greater(within(b)),
            Kind::Lookup(table, at) => Index::lookup(table.clone(), within(at)),
            Kind::Extent(..) | Kind::Stride(..) | Kind::Skew | Kind::Data(_) => self.clone().into(),
        }
    }

    pub(super) fn estimate(&self, leaf: &dyn Fn(&Kind) -> i64) -> i64 {
        match self.kind() {
            Kind::Variable(..) | Kind::Extent(..) | Kind::Stride(..) => leaf(self.kind()),
            Kind::Skew | Kind::Data(_) => 0,
            Kind::Product(factors) => {
                factors.iter().fold(1, |product, it| it.estimate(leaf).saturating_mul(product))
            }
            Kind::Div(a, b) => a.estimate(leaf).div_euclid(b.estimate(leaf).max(1)),
            Kind::Mod(a, b) => a.estimate(leaf).rem_euclid(b.estimate(leaf).max(1)),
            Kind::Min(a, b) => a.estimate(leaf).min(b.estimate(leaf)),
            Kind::Max(a, b) => a.estimate(leaf).max(b.estimate(leaf)),
            Kind::Lookup(table, at) => {
                let at = at.estimate(leaf);
                let scattered = || FxBuildHasher.hash_one(at) % table.limit();
                table.entry(at as usize).map_or_else(scattered, u64::from) as i64
            }
        }
    }

    pub(super) fn to_expr(&self) -> Option<Expr> {
        let both = |a: &Index, b: &Index| Some((Box::new(a.to_expr()?), Box::new(b.to_expr()?)));
        match self.kind() {
            Kind::Variable(..) | Kind::Lookup(..) | Kind::Data(_) => None,
            Kind::Extent(number, class) => Some(match class.unit() {
                1 => Expr::Extent(*number),
                unit => Expr::Div(Expr::Extent(*number).into(), Expr::Const(unit).into()),
            }),
            Kind::Skew => Some(Expr::Const(0)),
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
            Self::Variable(_, extent) | Self::Data(extent) => (0, (extent.bounds().1 - 1).max(0)),
            Self::Extent(_, class) => class.bounds().unwrap_or((0, UNBOUNDED)),
            Self::Skew => (0, 0),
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
