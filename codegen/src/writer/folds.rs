//! The variables of a loop that reduces.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, integer_range};
use fftsmith_ir::{BinaryOp, Comparison, UnaryOp, Value};
use fftsmith_optimizer::{Action, Fold, FormulaStep, Generator, Pointwise, Stage, is_wide_integer};

use super::{Writer, parts};
use crate::arithmetic::{Arithmetic, Pair, Real, ZERO};
use crate::elementary;

/// A plain sum of up to this many terms has at most one rounding more than a pairwise one.
const SHORT_SUM: i64 = 4;

/// Up to this many terms, the errors of a sum's additions can be added up plainly: what that rounds
/// away is at most a sixteenth of one rounding of the sum.
const MEDIUM_SUM: i64 = 1 << 10;

/// A result while its terms are folded into it.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    fold: Fold,
    pub dtype: DType,
    /// Whether each part has, beside it, what its additions rounded away.
    is_compensated: bool,
    /// Whether that joins the next term, as in Kahan's method.
    is_long: bool,
    /// Whether it finds a leader among terms that come straight from the axis, so that no position falls.
    is_in_order: bool,
}

/// Whether a step is a position along an axis, or has the bits of one.
fn is_a_count(stage: &Stage, step: usize) -> bool {
    match &stage.steps[step].0 {
        FormulaStep::Pointwise(Pointwise::Bits(_), args) => is_a_count(stage, args[0]),
        other => matches!(other, FormulaStep::Generate(Generator::Count, _)),
    }
}

impl Running {
    /// That of a stage, if it accumulates.
    pub fn of(stage: &Stage) -> Option<Self> {
        let Action::Accumulate { value, fold, ref count } = stage.action else { return None };
        let (ref term, dtype) = stage.steps[value];
        let is_compensated =
            fold == Fold::Sum && count.bounds().1 > SHORT_SUM && !is_wide_integer(dtype);
        let is_in_order = fold == Fold::Leader
            && matches!(term, FormulaStep::Pointwise(Pointwise::Binary(Binary::Complex), parts) if is_a_count(stage, parts[1]));
        Some(Self {
            fold,
            dtype,
            is_compensated,
            is_long: count.bounds().1 > MEDIUM_SUM,
            is_in_order,
        })
    }

    /// The number of its variables.
    pub fn variables(self) -> usize {
        parts(self.dtype) << u32::from(self.is_compensated)
    }

    /// The variables before the first term.
    pub fn start(self, writer: &mut Writer) -> Vec<Value> {
        let start = match (self.fold, integer_range(self.dtype)) {
            (Fold::Sum, _) => [ZERO; 2],
            (Fold::Max, Some((least, _))) => [writer.integer_literal(least, self.dtype), ZERO],
            (_, Some((_, most))) => [writer.integer_literal(most, self.dtype), ZERO],
            (Fold::Min, None) => [Real::Const(f64::INFINITY), ZERO],
            // A leader keeps this position only if all values are as low, and then the first is right.
            (_, None) => [Real::Const(f64::NEG_INFINITY), ZERO],
        };
        let parts = start.into_iter().cycle().take(self.variables());
        parts.map(|part| writer.math(self.dtype).value(part)).collect()
    }

    /// The variables after one more term.
    pub fn next(self, writer: &mut Writer, current: &[Value], term: Pair) -> Vec<Value> {
        if self.is_compensated {
            let mut math = writer.math(self.dtype);
            let parts = current.chunks(2).zip(term);
            return parts
                .flat_map(|(own, term)| compensated_sum(&mut math, own, term, self.is_long))
                .collect();
        }
        if self.is_in_order {
            let term = term.map(|part| writer.math(self.dtype).value(part));
            return elementary::later_leader(&mut writer.builder, [current[0], current[1]], term)
                .into();
        }
        let pair = [0, 1].map(|part| current.get(part).map_or(ZERO, |&it| Real::Plus(it)));
        let next =
            writer.pointwise(self.fold.operation(), &[pair, term], &[self.dtype; 2], self.dtype);
        next[..current.len()].iter().map(|&part| writer.math(self.dtype).value(part)).collect()
    }

    /// The result, from the last variables.
    pub fn total(self, writer: &mut Writer, variables: &[Value]) -> Pair {
        let mut parts = variables.chunks(1 + usize::from(self.is_compensated));
        [(); 2].map(|()| parts.next().map_or(ZERO, |it| total(&mut writer.math(self.dtype), it)))
    }
}

/// A sum and its error after one more term.
fn compensated_sum(
    math: &mut Arithmetic,
    current: &[Value],
    term: Real,
    is_long: bool,
) -> [Value; 2] {
    let (sum, error) = (Real::Plus(current[0]), Real::Plus(current[1]));
    let term = if is_long { math.add(error, term) } else { term };
    let next = math.plain_add(sum, term);
    let taken = math.plain_add(next, -sum);
    let lost = math.plain_add(term, -taken);
    let lost = if is_long { lost } else { math.plain_add(error, lost) };
    let [next, lost] = [next, lost].map(|it| math.value(it));
    [next, if is_long { if_finite(math, next, lost) } else { lost }]
}

/// An infinite sum has no meaningful error.
fn if_finite(math: &mut Arithmetic, sum: Value, error: Value) -> Value {
    let [zero, infinity] = [0.0, f64::INFINITY].map(|it| math.value(Real::Const(it)));
    let size = math.builder.unary(UnaryOp::FAbs, sum);
    let is_finite = math.builder.compare(Comparison::FLess, size, infinity);
    math.builder.select(is_finite, error, zero)
}

/// The result from a term's variables.
fn total(math: &mut Arithmetic, variables: &[Value]) -> Real {
    let &[sum, error] = variables else { return Real::Plus(variables[0]) };
    let error = if_finite(math, sum, error);
    Real::Plus(math.builder.binary(BinaryOp::FAdd, sum, error))
}
