//! Emits a kernel's stages in order, and the loop of a reduction around those that repeat.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::integer_range;
use fftsmith_ir::{BinaryOp, Comparison, Type, UnaryOp, Value};
use fftsmith_optimizer::{Action, Fold, is_wide_integer};

use super::mapping::Point;
use super::state::{Emitter, Held};
use super::transform::Transform;
use crate::arithmetic::{Arithmetic, Real, ZERO};

use crate::error::CodegenError;
use crate::plan::{Points, Spread};

/// A plain sum of up to this many terms has at most one rounding more than a pairwise one.
const SHORT_SUM: i64 = 4;

/// Up to this many terms, the errors of a sum's additions can be added up plainly: what that rounds
/// away is at most a sixteenth of one rounding of the sum.
const MEDIUM_SUM: i64 = 1 << 10;

impl Emitter<'_> {
    pub fn stages(&mut self) -> Result<(), CodegenError> {
        while let Some(stage) = self.kernel.stages.get(self.held.len()) {
            match &stage.action {
                Action::Store(stores) => return self.store(stores),
                Action::Accumulate { .. } => self.repeat()?,
                _ if stage.repeated => self.repeat()?,
                _ => self.next_stage()?,
            }
        }
        Ok(())
    }

    /// Emits the next stage, up to the value that it accumulates if it does.
    fn next_stage(&mut self) -> Result<(), CodegenError> {
        let number = self.held.len();
        let held = match (&self.kernel.stages[number].action, &self.plan.stages[number].passes) {
            (&Action::Transform { value, axis, inverse }, Some(passes)) => {
                self.transform(Transform { number, value, axis, inverse }, passes)?
            }
            (Action::Transform { .. }, None) => {
                return Err(CodegenError::Unplanned { stage: number });
            }
            (&(Action::Hold(value) | Action::Accumulate { value, .. }), _) => {
                self.hold(number, value)?
            }
            (Action::Store(_), _) => return Ok(()),
        };
        self.held.push(held);
        Ok(())
    }

    /// The points at which a thread evaluates a stage apart from any transform, and whether they all
    /// lie in one bundle.
    pub fn own_points(&self, number: usize) -> (bool, Vec<Vec<Point>>) {
        let shape = &self.kernel.stages[number].shape;
        let spread = match self.plan.stages[number].points {
            Points::Of(earlier) => {
                return (self.held[earlier].is_bundled, self.held[earlier].groups.clone());
            }
            Points::Sweep(sweep) => return (false, vec![sweep.points(shape, &self.grid)]),
            Points::Mirrored(spread, axis) => {
                let points = self.grid.mirrored_points(shape, spread, axis);
                return (matches!(spread, Spread::Bundled(_)), vec![points]);
            }
            Points::Spread(spread) => spread,
            Points::Butterflies | Points::Runs => Spread::Bundled(None),
        };
        (matches!(spread, Spread::Bundled(_)), vec![self.grid.points(shape, spread)])
    }

    pub fn hold(&mut self, number: usize, value: usize) -> Result<Held, CodegenError> {
        let (stage, (is_bundled, groups)) = (&self.kernel.stages[number], self.own_points(number));
        let values = self.evaluate(number, &groups, &[value])?.concat();
        let (shape, dtype) = (stage.shape.clone(), stage.steps[value].1);
        Ok(Held { shape, dtype, is_bundled, groups, values })
    }

    /// What a fold starts from.
    fn neutral(&mut self, fold: Fold, dtype: DType) -> [Value; 2] {
        let start = match (fold, integer_range(dtype)) {
            (Fold::Sum, _) => [ZERO; 2],
            (Fold::Max, Some((least, _))) => [self.integer_literal(least, dtype), ZERO],
            (_, Some((_, most))) => [self.integer_literal(most, dtype), ZERO],
            (Fold::Min, None) => [Real::Const(f64::INFINITY), ZERO],
            (_, None) => [f64::NEG_INFINITY, f64::INFINITY].map(Real::Const),
        };
        start.map(|part| self.math(dtype).value(part))
    }

    /// Emits the loop: the stages up to the one that accumulates.
    fn repeat(&mut self) -> Result<(), CodegenError> {
        let accumulation =
            self.kernel.stages.iter().enumerate().find_map(|(number, stage)| match &stage.action {
                Action::Accumulate { value, fold, count } => {
                    Some((number, stage.steps[*value].1, *fold, count))
                }
                _ => None,
            });
        let Some((last, dtype, fold, count)) = accumulation else { return self.next_stage() };
        let compensated =
            fold == Fold::Sum && count.bounds().1 > SHORT_SUM && !is_wide_integer(dtype);
        let (is_long, start) = (count.bounds().1 > MEDIUM_SUM, self.neutral(fold, dtype));
        let count = self.integer(count, Type::I64);
        let index = self.builder.declare(Type::I64);
        self.iteration = Some(index);
        // An iteration starts while the one before may still read any of shared memory.
        let before =
            std::mem::replace(&mut self.shared.being_read, 0..self.target.shared_bytes as usize);
        self.builder.begin();
        while self.held.len() <= last {
            self.next_stage()?;
        }
        let parts = 1 + usize::from(dtype.is_complex());
        let mut variables: Vec<[Value; 3]> = Vec::new();
        for term in self.held[last].values.clone() {
            if compensated {
                variables.extend(
                    term[..parts].iter().flat_map(|&it| {
                        compensated_sum(&mut self.math(dtype), start[0], it, is_long)
                    }),
                );
                continue;
            }
            let ty = self.part_type(dtype);
            let current = [0, 1]
                .map(|part| if part < parts { Real::Plus(self.builder.declare(ty)) } else { ZERO });
            let next = self.pointwise(fold.operation(), &[current, term], &[dtype; 2], dtype);
            let mut math = self.math(dtype);
            variables.extend(
                (0..parts)
                    .map(|part| [start[part], math.value(current[part]), math.value(next[part])]),
            );
        }
        let mut math = self.math(dtype);
        let results = math.builder.end_loop(count, index, &variables);
        let totals: Vec<Real> =
            results.chunks(1 + usize::from(compensated)).map(|it| total(&mut math, it)).collect();
        self.held[last].values =
            totals.chunks(parts).map(|it| [it[0], *it.get(1).unwrap_or(&ZERO)]).collect();
        // The loop may not run at all, and then its barriers do not.
        self.shared.being_read = 0..before.end.max(self.shared.bytes);
        self.unfenced_loads = !self.kernel.overwritten.is_empty() || self.leg.is_some();
        self.iteration = None;
        Ok(())
    }
}

/// The loop's variables for one term of a sum: the result so far, and what its additions rounded
/// away. If the sum `is_long`, that joins the next term as in Kahan's method.
fn compensated_sum(
    math: &mut Arithmetic,
    start: Value,
    term: Real,
    is_long: bool,
) -> [[Value; 3]; 2] {
    let [current, error] = [(); 2].map(|()| math.builder.declare(math.ty));
    let sum = Real::Plus(current);
    let term = if is_long { math.add(Real::Plus(error), term) } else { term };
    let next = math.plain_add(sum, term);
    let taken = math.plain_add(next, -sum);
    let lost = math.plain_add(term, -taken);
    let lost = if is_long { lost } else { math.plain_add(Real::Plus(error), lost) };
    let [next, lost] = [next, lost].map(|it| math.value(it));
    let lost = if is_long { if_finite(math, next, lost) } else { lost };
    [[start, current, next], [start, error, lost]]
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
