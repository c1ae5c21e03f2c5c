//! Indices as numbers and masks, which on a CPU may differ from lane to lane.

use fftsmith_dsl::DType;
use fftsmith_ir::{BinaryOp, Builder, Comparison, Conversion, Scalar, Type, Value};
use fftsmith_optimizer::{Atom, Index, Kind, is_wide_integer};

use super::integers::narrowest;
use super::wide_integers::integer_type;
use super::{LANE, Writer, scalar};
use crate::arithmetic::{Real, ZERO};

/// Whether the lane's number is among these variables.
pub(crate) fn by_lane(variables: u64) -> bool {
    variables >> LANE & 1 == 1
}

/// Whether vectors of 32 bits can compute an index, wrapped to that width.
fn suits_vectors(index: &Index) -> bool {
    let is_narrow = |it: &Index| narrowest(it.bounds()) == Type::I32 && suits_vectors(it);
    let mut atoms = index.terms().iter().map(|term| &term.0).filter(|it| by_lane(it.variables()));
    atoms.all(|atom| match atom.kind() {
        Kind::Product(factors) => factors.iter().all(|it| suits_vectors(&it.clone().into())),
        Kind::Div(a, b) | Kind::Mod(a, b) => is_narrow(a) && is_narrow(b) && b.as_const() > Some(0),
        Kind::Min(a, b) | Kind::Max(a, b) => is_narrow(a) && is_narrow(b),
        kind => matches!(kind, Kind::Variable(..)),
    })
}

/// Whether the lanes' own part of an index is more than a multiple of the lane or an entry at one, and
/// vectors of so many `lanes` can compute it faster than each lane by itself.
pub(crate) fn is_for_vectors(index: &Index, lanes: usize) -> bool {
    fn suits(own: &Index) -> bool {
        let suits = |atom: &Atom| match atom.kind() {
            Kind::Lookup(_, at) => suits(at),
            _ => suits_vectors(&atom.clone().into()),
        };
        narrowest(own.bounds()) == Type::I32
            && own.terms().iter().all(|term| !by_lane(term.0.variables()) || suits(&term.0))
    }
    fn is_linear(index: &Index) -> bool {
        index.terms().iter().filter(|term| by_lane(term.0.variables())).all(|term| {
            match term.0.kind() {
                Kind::Lookup(_, at) => is_linear(at),
                Kind::Product(factors) => factors.iter().all(|it| is_linear(&it.clone().into())),
                kind => matches!(kind, Kind::Variable(..)),
            }
        })
    }
    let own = index.filter(|atom, _| by_lane(atom.variables()));
    lanes >= 8 && !is_linear(&own) && suits(&(&own - own.bounds().0))
}

impl Writer<'_> {
    /// One value in all lanes.
    pub fn splat(&mut self, value: Value) -> Value {
        self.builder.pack(&vec![value; self.lanes])
    }

    /// A function of single numbers, applied to each lane.
    pub fn lanewise<const N: usize>(
        &mut self,
        operands: [Value; N],
        function: impl Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Value {
        let lane = |lane: usize| {
            let own = operands.map(|it| self.builder.extract(it, lane as u8));
            function(&mut self.builder, own)
        };
        let results = Vec::from_iter((0..self.lanes).map(lane));
        self.builder.pack(&results)
    }

    /// An index in one lane. Lanes that stand for no point repeat the last that does.
    pub fn in_lane(&self, index: &Index, lane: usize) -> Index {
        index.replaced(LANE, &self.last_lane.clone().lesser(lane))
    }

    /// The `I32` numbers of so many lanes.
    pub fn lane_numbers(&mut self, lanes: usize) -> Value {
        let numbers =
            Vec::from_iter((0..lanes).map(|it| self.builder.integer(Type::I32, it as i64)));
        self.builder.pack(&numbers)
    }

    fn varies(&self, index: &Index) -> bool {
        self.lanes > 1 && by_lane(index.variables())
    }

    /// The `I32` value in each lane of an index that suits vectors.
    fn vector(&mut self, index: &Index) -> Value {
        let own = index.filter(|atom, _| by_lane(atom.variables()));
        // Neighbouring vectors differ in their constants alone, and share the rest.
        let constant = self.builder.integer(Scalar::I32.by(self.lanes as u8), index.offset());
        let lanes = own.terms().iter().fold(constant, |sum, (atom, factor)| {
            let value = self.vector_atom(atom);
            let term = self.times(value, *factor);
            self.builder.binary(BinaryOp::Add, sum, term)
        });
        let shared = self.integer(&(index - &own - index.offset()), Type::I32);
        let shared = self.splat(shared);
        self.builder.binary(BinaryOp::Add, lanes, shared)
    }

    fn vector_atom(&mut self, atom: &Atom) -> Value {
        let (op, operands): (_, Vec<Index>) = match atom.kind() {
            Kind::Product(factors) => {
                (BinaryOp::Mul, factors.iter().map(|it| it.clone().into()).collect())
            }
            Kind::Div(a, b) | Kind::Mod(a, b) => {
                let (a, divisor) = (self.vector(a), b.as_const().unwrap_or(1));
                return match (matches!(atom.kind(), Kind::Div(..)), divisor.count_ones()) {
                    (true, 1) => self.with(BinaryOp::ShiftRight, a, divisor.ilog2().into()),
                    (false, 1) => self.with(BinaryOp::And, a, divisor - 1),
                    (true, _) => self.with(BinaryOp::Div, a, divisor),
                    (false, _) => self.with(BinaryOp::Rem, a, divisor),
                };
            }
            Kind::Min(a, b) => (BinaryOp::Min, vec![a.clone(), b.clone()]),
            Kind::Max(a, b) => (BinaryOp::Max, vec![a.clone(), b.clone()]),
            _ => return self.lane_numbers(self.lanes),
        };
        let values = Vec::from_iter(operands.iter().map(|it| self.vector(it)));
        values[1..].iter().fold(values[0], |all, &it| self.builder.binary(op, all, it))
    }

    /// The `I32` value in each of the first so many `lanes` of an index that [is for vectors](is_for_vectors).
    pub fn each_lane(&mut self, index: &Index, lanes: usize) -> Vec<Value> {
        let entries = index
            .filter(|atom, _| matches!(atom.kind(), Kind::Lookup(..)) && by_lane(atom.variables()));
        let rest = index - &entries;
        let vector = is_for_vectors(&rest, self.lanes).then(|| self.vector(&rest));
        let mut sums = Vec::from_iter((0..lanes).map(|lane| match vector {
            Some(vector) => self.builder.extract(vector, lane as u8),
            None => self.integer(&rest.replaced(LANE, &lane.into()), Type::I32),
        }));
        for (atom, factor) in entries.terms() {
            let Kind::Lookup(table, at) = atom.kind() else { continue };
            let entry = Index::from(Kind::Lookup(
                table.clone(),
                Kind::Data((at.bounds().1 + 1).into()).into(),
            )) * *factor;
            for (sum, at) in sums.iter_mut().zip(self.each_lane(at, lanes)) {
                self.data = Some(at);
                let entry = self.integer(&entry, Type::I32);
                *sum = self.builder.binary(BinaryOp::Add, *sum, entry);
            }
        }
        sums
    }

    /// The `I32` lanes of an index, if vectors can compute them.
    fn narrow_lanes(&mut self, index: &Index) -> Option<Value> {
        let suits =
            self.varies(index) && narrowest(index.bounds()) == Type::I32 && suits_vectors(index);
        suits.then(|| self.vector(index))
    }

    /// A function of an index, which is computed once for each lane, or once for all.
    fn of_each_lane(
        &mut self,
        index: &Index,
        function: impl Fn(&mut Self, &Index) -> Value,
    ) -> Value {
        if !self.varies(index) {
            let value = function(self, index);
            return self.splat(value);
        }
        let lanes =
            Vec::from_iter((0..self.lanes).map(|lane| function(self, &self.in_lane(index, lane))));
        self.builder.pack(&lanes)
    }

    /// An index that is linear in the lane as a sum of floats, if that is exact: of one number for all
    /// lanes, which neighbouring vectors share, and of a constant vector.
    fn exact_count(&mut self, index: &Index, scalar: Scalar) -> Option<Value> {
        let own = index.filter(|atom, _| by_lane(atom.variables()));
        let [(atom, step)] = own.terms() else { return None };
        let (shared, exact) = (
            index - &own - index.offset(),
            1 << if scalar == Scalar::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS },
        );
        let is_exact = [index, &shared, &(index - &shared)]
            .iter()
            .all(|it| -exact <= it.bounds().0 && it.bounds().1 <= exact);
        (self.lanes > 1 && matches!(atom.kind(), Kind::Variable(..)) && is_exact).then_some(())?;
        let integer = self.natural(&shared);
        let shared = self.builder.convert(Conversion::IntToFloat, integer, scalar);
        let own = |lane: usize| {
            self.builder.float(scalar.by(1), (index.offset() + step * lane as i64) as f64)
        };
        let own = Vec::from_iter((0..self.lanes).map(own));
        let [shared, own] = [self.splat(shared), self.builder.pack(&own)];
        Some(self.builder.binary(BinaryOp::FAdd, shared, own))
    }

    /// An index as a number.
    pub fn count(&mut self, index: &Index, dtype: DType) -> Real {
        if is_wide_integer(dtype) {
            let ty = integer_type(dtype);
            let wraps = ty == Type::I32 && self.varies(index) && suits_vectors(index);
            let integers =
                match if wraps { Some(self.vector(index)) } else { self.narrow_lanes(index) } {
                    Some(narrow) if wraps => narrow,
                    Some(narrow) => self.builder.convert(Conversion::SignExtend, narrow, ty.scalar),
                    None => self.of_each_lane(index, |this, index| this.integer(index, ty)),
                };
            return self.holding(integers, dtype);
        } else if let Some(number) = index.as_const() {
            return Real::Const(number as f64);
        } else if let Some(sum) = self.exact_count(index, scalar(dtype)) {
            return Real::Plus(sum);
        }
        Real::Plus(match self.narrow_lanes(index) {
            Some(integers) => self.builder.convert(Conversion::IntToFloat, integers, scalar(dtype)),
            None => self.of_each_lane(index, |this, index| {
                let integer = this.natural(index);
                this.builder.convert(Conversion::IntToFloat, integer, scalar(dtype))
            }),
        })
    }

    /// Whether an index is 0 or more.
    pub fn mask(&mut self, index: &Index) -> Real {
        if index.bounds().0 >= 0 {
            return Real::Const(1.0);
        } else if index.bounds().1 < 0 {
            return ZERO;
        } else if !self.varies(index) {
            return Real::Plus(self.is_natural(index));
        }
        // What the lanes share matters only up to what they can add, and so may fit in 32 bits.
        let own = index.filter(|atom, _| by_lane(atom.variables()));
        let (low, high) = own.bounds();
        let signs = match narrowest(index.bounds()) {
            Type::I32 => self.narrow_lanes(index),
            _ => self.narrow_lanes(&((index - &own).lesser(-low).greater(-high - 1) + own)),
        };
        let signs = signs.unwrap_or_else(|| {
            self.of_each_lane(index, |this, index| {
                this.integer(&index.clone().lesser(0).greater(-1), Type::I32)
            })
        });
        let below = self.builder.integer(Scalar::I32.by(self.lanes as u8), -1);
        Real::Plus(self.builder.compare(Comparison::Less, below, signs))
    }
}
