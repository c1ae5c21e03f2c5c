//! The loads of a stage's formula: two elements at once where they are aligned, and without clamping
//! in the rows that need none.

use fftsmith_dsl::DType;
use fftsmith_ir::{UnaryOp, Value};
use fftsmith_optimizer::{Buffer, FormulaStep, Index};
use rustc_hash::FxHashMap;

use super::formula::is_pair;
use super::mapping::{Point, Row};
use super::state::Emitter;
use crate::arithmetic::{Pair, Real, ZERO};
use crate::error::CodegenError;

type Steps = [(FormulaStep, DType)];

/// A stage's loads so far.
pub(super) struct Loads<'a> {
    stage: usize,
    steps: &'a Steps,
    rows: &'a FxHashMap<&'a Index, Row>,
    /// By whether it is a pair of reals, and by its place.
    known: FxHashMap<(bool, &'a Buffer, DType, Index), Pair>,
}

impl<'a> Loads<'a> {
    pub fn new(stage: usize, steps: &'a Steps, rows: &'a FxHashMap<&'a Index, Row>) -> Self {
        Self { stage, steps, rows, known: FxHashMap::default() }
    }

    /// The offset of the first of two loads that make a pair, if the one at `offset` is either.
    fn first_of_pair(&self, buffer: &Buffer, offset: &'a Index, dtype: DType) -> Option<&'a Index> {
        self.steps.iter().find_map(|step| match step {
            (FormulaStep::Load(same, other), _) if same == buffer && step.1 == dtype => {
                is_pair(offset, other, dtype)
                    .then_some(offset)
                    .or(is_pair(other, offset, dtype).then_some(other))
            }
            _ => None,
        })
    }
}

impl Emitter<'_> {
    /// The value of a step at each point of a group, if it is a load.
    pub(super) fn load_step(
        &mut self,
        loads: &mut Loads<'_>,
        step: usize,
        group: &[Point],
    ) -> Result<Vec<Pair>, CodegenError> {
        let (FormulaStep::Load(ref buffer, ref offset), dtype) = loads.steps[step] else {
            return Ok(Vec::new());
        };
        let (pointer, first) =
            (self.buffer(buffer, false)?, loads.first_of_pair(buffer, offset, dtype));
        let start = first.unwrap_or(offset);
        let offsets: Vec<Index> = match self.spots(loads.stage, start, group) {
            Some(spots) => spots.into_iter().map(|spot| spot.clamped).collect(),
            None => {
                group.iter().map(|it| self.resolve(start, &loads.rows[&it.bundle], it)).collect()
            }
        };
        let is_wide = self.plan.stages[loads.stage].sweep().is_some() && dtype == DType::Complex64;
        if is_wide && let Some(twins) = self.load_twins(pointer, &offsets) {
            return Ok(twins);
        }
        let load = |at| {
            let entry = loads.known.entry((first.is_some(), buffer, dtype, at));
            let value = *entry.or_insert_with_key(|(is_pair, _, _, at)| match is_pair {
                true => self.load_pair(pointer, at, dtype),
                false => self.load(pointer, at, dtype.size(), dtype),
            });
            first.map_or(value, |first| [value[usize::from(first != offset)], ZERO])
        };
        Ok(offsets.into_iter().map(load).collect())
    }

    /// The values at all points of each load that is simpler in the stage's interior. A thread makes
    /// those loads in one way or in the other, if all its points lie in one row.
    pub(super) fn load_by_region(
        &mut self,
        loads: &Loads<'_>,
        points: &[Point],
    ) -> Result<FxHashMap<usize, Vec<Pair>>, CodegenError> {
        let in_one_row = loads.rows.len() == 1;
        let interior = self.kernel.stages[loads.stage].interior.as_ref();
        let Some(interior) = interior.filter(|_| in_one_row) else {
            return Ok(FxHashMap::default());
        };
        let differs = |&step: &usize| interior.steps[step] != loads.steps[step];
        let changed = Vec::from_iter((0..loads.steps.len()).filter(differs));
        let parts = |step: usize| 1 + usize::from(loads.steps[step].1.is_complex());
        let guard = &self.resolve(&interior.guard, &loads.rows[&points[0].bundle], &points[0]);
        let inside = self.is_natural(guard);
        let outside = self.builder.unary(UnaryOp::Not, inside);

        let mut values: Vec<Value> = Vec::new();
        for &step in &changed {
            let zero = self.math(loads.steps[step].1).value(ZERO);
            values.extend(std::iter::repeat_n(zero, parts(step) * points.len()));
        }
        for (condition, steps) in [(outside, loads.steps), (inside, &interior.steps[..])] {
            self.builder.begin();
            let (mut own, mut taken) = (Loads::new(loads.stage, steps, loads.rows), Vec::new());
            for &step in &changed {
                for value in self.load_step(&mut own, step, points)? {
                    let mut math = self.math(steps[step].1);
                    taken.extend(value[..parts(step)].iter().map(|&part| math.value(part)));
                }
            }
            values = self.builder.end_if(condition, &Vec::from_iter(taken.into_iter().zip(values)));
        }
        let mut values = values.into_iter().map(Real::Plus);
        let of_step = |step: usize| {
            let mut part =
                |part| (part < parts(step)).then(|| values.next()).flatten().unwrap_or(ZERO);
            (step, points.iter().map(|_| [0, 1].map(&mut part)).collect())
        };
        Ok(changed.into_iter().map(of_step).collect())
    }
}
