//! Indices as instructions: in 32 bits wherever their bounds allow, and with the part that a whole
//! workgroup shares apart from the part that differs by thread.

use fftsmith_ir::{
    Advice, Argument, BinaryOp, Comparison, Conversion, Expr, Op, Param, Place, Scalar, Type, Value,
};
use fftsmith_optimizer::{Atom, Index, Kind};

use super::{DEALT, FIRST_COUNTER, GROUP, THREAD, Writer};
use crate::tables::Recipe;

/// An open block of statements, with its condition if it has one.
pub(crate) struct Guarded(Option<Value>);

/// The narrowest type that holds every value within these bounds.
pub(crate) fn narrowest((low, high): (i64, i64)) -> Type {
    if low > i32::MIN.into() && high < i32::MAX.into() { Type::I32 } else { Type::I64 }
}

fn wider(a: Type, b: Type) -> Type {
    if a == Type::I64 { a } else { b }
}

fn by_thread(atom: &Atom) -> bool {
    atom.variables() >> THREAD & 1 == 1
}

/// `(m, s)` with `x·m >> s = x / divisor` and `x·m < 2³¹` for all `x` up to `most`.
fn reciprocal(divisor: i64, most: i64) -> Option<(i64, i64)> {
    (0..31).find_map(|shift| {
        let multiplier = ((1 << shift) + divisor - 1) / divisor;
        let exact = (multiplier * divisor - (1 << shift)).checked_mul(most)? < 1 << shift;
        (exact && multiplier.checked_mul(most)? < 1 << 31).then_some((multiplier, shift))
    })
}

impl Writer<'_> {
    /// The value of an index in the narrowest type that holds it.
    pub fn natural(&mut self, index: &Index) -> Value {
        self.integer(index, narrowest(index.bounds()))
    }

    /// The value of an index, wrapped to `ty`.
    pub fn integer(&mut self, index: &Index, ty: Type) -> Value {
        // The constant comes last, so that a thread's positions share the rest.
        let shared = self.sum(&index.filter(|atom, _| !by_thread(atom)), ty);
        let own = self.sum(&index.filter(|atom, _| by_thread(atom)), ty);
        let constant = (index.offset() != 0).then(|| self.builder.integer(ty, index.offset()));
        let parts = [shared, own, constant].into_iter().flatten();
        let sum = parts.reduce(|sum, part| self.builder.binary(BinaryOp::Add, sum, part));
        sum.unwrap_or_else(|| self.builder.integer(ty, 0))
    }

    fn sum(&mut self, terms: &Index, wanted: Type) -> Option<Value> {
        let ty = if wanted == Type::I32 { wanted } else { narrowest(terms.bounds()) };
        let mut sum = None;
        let (added, subtracted): (Vec<_>, Vec<_>) =
            terms.terms().iter().partition(|term| term.1 > 0);
        let mut ordered = [added, subtracted].concat();
        if self.target.is_cpu() {
            // The part that outer loops decide is then computed outside the inner ones.
            ordered.sort_by_key(|term| term.0.variables().checked_ilog2());
        }
        for (atom, coefficient) in ordered {
            let value = self.atom(atom);
            let value = self.resized(value, atom.bounds(), ty);
            let term = self.times(
                value,
                if sum.is_some() { coefficient.wrapping_abs() } else { *coefficient },
            );
            let op = if *coefficient > 0 { BinaryOp::Add } else { BinaryOp::Sub };
            sum = Some(sum.map_or(term, |sum| self.builder.binary(op, sum, term)));
        }
        Some(self.resized(sum?, terms.bounds(), wanted))
    }

    pub(super) fn with(&mut self, op: BinaryOp, value: Value, constant: i64) -> Value {
        let constant = self.builder.integer(self.builder.type_of(value), constant);
        self.builder.binary(op, value, constant)
    }

    pub(super) fn times(&mut self, value: Value, factor: i64) -> Value {
        match factor {
            1 => value,
            2.. if factor.count_ones() == 1 => {
                self.with(BinaryOp::ShiftLeft, value, factor.ilog2().into())
            }
            _ => self.with(BinaryOp::Mul, value, factor),
        }
    }

    fn resized(&mut self, value: Value, (low, _): (i64, i64), ty: Type) -> Value {
        let conversion = match ty.scalar {
            _ if self.builder.type_of(value) == ty => return value,
            Scalar::I32 => Conversion::Truncate,
            _ if low >= 0 => Conversion::ZeroExtend,
            _ => Conversion::SignExtend,
        };
        self.builder.convert(conversion, value, ty.scalar)
    }

    fn atom(&mut self, atom: &Atom) -> Value {
        let ty = narrowest(atom.bounds());
        let value = match atom.kind() {
            Kind::Variable(THREAD, _) => self.builder.emit(Op::ThreadId, Type::I32),
            Kind::Variable(GROUP, _) if let Some(own) = self.renumbered.clone() => {
                self.integer(&own, ty)
            }
            Kind::Variable(GROUP | DEALT, _) => match self.group {
                Some(group) => group,
                None => self.builder.emit(Op::GroupId, Type::I64),
            },
            Kind::Variable(number, _)
                if let Some(&counter) = self.counters.get(number - FIRST_COUNTER) =>
            {
                counter
            }
            Kind::Variable(..) => self.iteration.unwrap_or_else(|| self.builder.integer(ty, 0)),
            Kind::Lookup(table, at) => {
                let table = self.table(Recipe::Positions(table.clone()));
                let place = self.global(table, &(at * 4));
                self.builder.load(place, Type::I32)
            }
            Kind::Data(_) => self.data.unwrap_or_else(|| self.builder.integer(ty, 0)),
            Kind::Skew => self.builder.integer(ty, 0),
            _ if let Some(on_host) = Index::from(atom.clone()).to_expr() => {
                self.launch_integer(on_host)
            }
            Kind::Product(factors) => {
                let factors: Vec<Value> =
                    factors.iter().map(|it| self.integer(&it.clone().into(), ty)).collect();
                factors[1..]
                    .iter()
                    .fold(factors[0], |all, &it| self.builder.binary(BinaryOp::Mul, all, it))
            }
            Kind::Div(a, b) => self.division(a, b, false),
            Kind::Mod(a, b) => self.division(a, b, true),
            Kind::Min(a, b) | Kind::Max(a, b) => {
                let op = if matches!(atom.kind(), Kind::Min(..)) {
                    BinaryOp::Min
                } else {
                    BinaryOp::Max
                };
                let (a, b) = self.operands(a, b);
                self.builder.binary(op, a, b)
            }
            Kind::Extent(..) | Kind::Stride(..) => unreachable!("the host computes these"),
        };
        self.resized(value, atom.bounds(), ty)
    }

    fn launch_integer(&mut self, expr: Expr) -> Value {
        self.argument(Argument::Integer(expr), Param::Integer)
    }

    fn operands(&mut self, a: &Index, b: &Index) -> (Value, Value) {
        let ty = wider(narrowest(a.bounds()), narrowest(b.bounds()));
        (self.integer(a, ty), self.integer(b, ty))
    }

    fn division(&mut self, dividend: &Index, divisor: &Index, remainder: bool) -> Value {
        let (a, b) = self.operands(dividend, &divisor.clone().greater(1));
        let most = dividend.bounds().1;
        match divisor.as_const().filter(|&d| d > 0) {
            Some(d) if d.count_ones() == 1 && remainder => self.with(BinaryOp::And, a, d - 1),
            Some(d) if d.count_ones() == 1 => self.with(BinaryOp::ShiftRight, a, d.ilog2().into()),
            _ if remainder && dividend.at_most(&(divisor * 2 - 1)) => {
                let below = self.builder.compare(Comparison::Less, a, b);
                let wrapped = self.builder.binary(BinaryOp::Sub, a, b);
                self.builder.select(below, a, wrapped)
            }
            Some(d) => {
                let quotient = match reciprocal(d, most) {
                    Some((multiplier, shift)) => {
                        let scaled = self.times(a, multiplier);
                        self.with(BinaryOp::ShiftRight, scaled, shift)
                    }
                    None => self.builder.binary(BinaryOp::Div, a, b),
                };
                let excess = self.times(quotient, -d);
                if remainder { self.builder.binary(BinaryOp::Add, a, excess) } else { quotient }
            }
            None => {
                let (quotient, rest) = self.by_reciprocal(a, b, divisor);
                if remainder { rest } else { quotient }
            }
        }
    }

    /// The quotient and the remainder of `a` and `b`, which is a `divisor` that the host knows.
    ///
    /// A product with its reciprocal, rounded down, gives the quotient or one less.
    fn by_reciprocal(&mut self, a: Value, b: Value, divisor: &Index) -> (Value, Value) {
        let ty = self.builder.type_of(a);
        let (one, scaled) = match ty {
            Type::I32 => (u32::MAX.into(), a),
            _ => (i64::MAX, self.with(BinaryOp::ShiftLeft, a, 1)),
        };
        let Some(divisor) = divisor.to_expr() else {
            return [BinaryOp::Div, BinaryOp::Rem].map(|op| self.builder.binary(op, a, b)).into();
        };
        let reciprocal = self.launch_integer(Expr::Div(Expr::Const(one).into(), divisor.into()));
        let reciprocal = self.resized(reciprocal, (0, one), ty);
        let low = self.builder.binary(BinaryOp::MulHigh, scaled, reciprocal);
        let taken = self.builder.binary(BinaryOp::Mul, low, b);
        let rest = self.builder.binary(BinaryOp::Sub, a, taken);
        let is_exact = self.builder.compare(Comparison::Below, rest, b);
        let (high, less) =
            (self.with(BinaryOp::Add, low, 1), self.builder.binary(BinaryOp::Sub, rest, b));
        (self.builder.select(is_exact, low, high), self.builder.select(is_exact, rest, less))
    }

    /// A `Bool`: whether the index is 0 or more.
    pub fn is_natural(&mut self, index: &Index) -> Value {
        let rest = index - index.offset();
        let (a, b) = match rest.terms().iter().all(|term| term.1 < 0) {
            true => self.operands(&-&rest, &(index.offset() + 1).into()),
            false => self.operands(&(-index.offset() - 1).into(), &rest),
        };
        self.builder.compare(Comparison::Less, a, b)
    }

    /// Runs `body` in the threads where every guard is 0 or more.
    pub fn guarded(&mut self, guards: &[Index], body: impl FnOnce(&mut Self)) {
        if let Some(open) = self.open(guards) {
            body(self);
            self.close(open);
        }
    }

    /// Starts what runs where every guard is 0 or more, unless that is nowhere.
    pub fn open(&mut self, guards: &[Index]) -> Option<Guarded> {
        guards.iter().all(|guard| guard.bounds().1 >= 0).then_some(())?;
        let condition = self.all_natural(guards);
        condition.inspect(|_| self.builder.begin());
        Some(Guarded(condition))
    }

    pub fn close(&mut self, Guarded(condition): Guarded) {
        condition.inspect(|&it| drop(self.builder.end_if(it, &[])));
    }

    /// A `Bool` for whether every guard is 0 or more, unless that is certain.
    pub fn all_natural(&mut self, guards: &[Index]) -> Option<Value> {
        let open = guards.iter().filter(|guard| guard.bounds().0 < 0);
        let conditions: Vec<Value> = open.map(|guard| self.is_natural(guard)).collect();
        conditions.into_iter().reduce(|all, it| self.builder.binary(BinaryOp::And, all, it))
    }

    /// The place `bytes` after `pointer`: a base for the workgroup, an offset for the thread that is
    /// unsigned and narrow if it can be, and a constant.
    pub fn global(&mut self, mut pointer: Value, bytes: &Index) -> Place {
        let (mut constant, bytes) =
            (bytes.offset(), bytes.filter(|it, _| *it.kind() != Kind::Skew));
        let own = bytes.filter(|atom, _| by_thread(atom));
        let is_near = |offset: &Index| {
            let (low, high) = offset.bounds();
            narrowest((low, high)) == Type::I32 && narrowest((0, high - low.min(0))) == Type::I32
        };
        let near = match is_near(&own) {
            true => own.clone(),
            false => {
                Some(own.filter(|atom, factor| is_near(&(Index::from(atom.clone()) * factor))))
                    .filter(is_near)
                    .unwrap_or_default()
            }
        };
        // What differs between a thread's points comes last, so that they share the rest. Beside a
        // wide offset, that is the multiples of strides.
        let (far, shared) = (&own - &near, &bytes - &own);
        let steps = shared.filter(|atom, _| atom.variables() == 0 && far.as_const().is_none());
        for wide in [&shared - &steps, far] {
            pointer = self.advanced(pointer, &wide);
        }
        if near.as_const().is_none() {
            let low = near.bounds().0.min(0);
            constant += low;
            let near = self.integer(&(near - low), Type::I32);
            pointer = self.builder.offset(pointer, near);
        }
        Place::Global(self.advanced(pointer, &steps), constant)
    }

    /// Gives the cache advice on the line `bytes` after `pointer`.
    pub fn advise(&mut self, advice: Advice, pointer: Value, bytes: &Index) {
        if let Place::Global(base, constant) = self.global(pointer, bytes) {
            let constant = self.builder.integer(Type::I64, constant);
            let line = self.builder.offset(base, constant);
            self.builder.advise(advice, line);
        }
    }

    fn advanced(&mut self, pointer: Value, bytes: &Index) -> Value {
        self.sum(bytes, Type::I64).map_or(pointer, |bytes| self.builder.offset(pointer, bytes))
    }

    /// The place `bytes` into shared memory.
    pub fn in_shared(&mut self, bytes: &Index) -> Place {
        // Positions that run backwards share a base too: the lowest that is never negative.
        let constant = bytes.offset().min(bytes.bounds().0).max(0);
        Place::Shared(self.integer(&(bytes - constant), Type::I32), constant as u32)
    }
}
