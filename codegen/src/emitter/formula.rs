//! Evaluates a stage's formula at a thread's points.

use std::collections::BTreeMap;

use fftsmith_dsl::DType;
use fftsmith_ir::{BinaryOp, Conversion, Scalar, Type, Value};
use fftsmith_optimizer::{FIRST_INNER, FormulaStep, Index, Pointwise, arithmetic};
use rustc_hash::FxHashMap;

use super::loads::Loads;
use super::mapping::{Point, Row, are_twins};
use super::state::Emitter;
use crate::arithmetic::Pair;
use crate::error::CodegenError;
use crate::writer::{integer_of, is_storage};

/// Whether reals at these offsets can move together, as an aligned pair.
pub(crate) fn is_pair(first: &Index, second: &Index, dtype: DType) -> bool {
    !dtype.is_complex() && are_twins(first, second)
}

impl Emitter<'_> {
    /// The rows that these points lie in.
    pub fn rows<'p>(&self, groups: &'p [Vec<Point>]) -> FxHashMap<&'p Index, Row> {
        let mut rows = FxHashMap::default();
        for point in groups.iter().flatten() {
            rows.entry(&point.bundle)
                .or_insert_with(|| Row::of(&point.bundle, self.kernel, &self.grid));
        }
        rows
    }

    /// An index of the schedule in a row, at a point.
    pub fn resolve(&self, index: &Index, row: &Row, point: &Point) -> Index {
        row.resolve(index, &point.at, &self.kernel.iteration())
    }

    /// For each point in turn, the values of the `wanted` steps.
    pub fn evaluate(
        &mut self,
        number: usize,
        groups: &[Vec<Point>],
        wanted: &[usize],
    ) -> Result<Vec<Vec<Pair>>, CodegenError> {
        let steps = &self.kernel.stages[number].steps;
        let mut requests = Vec::new();
        for group in groups {
            for (step, _) in steps {
                let FormulaStep::Recall(stage, at) = step else { continue };
                let position = |point: &Point| {
                    let inner = |variable: usize| point.at[variable - FIRST_INNER].clone();
                    (*stage, point.with(at.iter().map(|index| index.substitute(&inner)).collect()))
                };
                requests.extend(group.iter().map(position));
            }
        }
        let held = std::mem::take(&mut self.held);
        let mut recalled = self.fetch(&held, &requests)?.into_iter();
        self.held = held;

        let rows = self.rows(groups);
        let (mut results, mut failures) = (Vec::new(), BTreeMap::new());
        let mut loads = Loads::new(number, steps, &rows);
        let by_region = self.load_by_region(&loads, &groups.concat())?;
        for group in groups {
            let mut values: Vec<Vec<Pair>> = Vec::with_capacity(steps.len());
            for (position, (step, dtype)) in steps.iter().enumerate() {
                let resolve = |emitter: &Self, index: &Index| -> Vec<Index> {
                    group
                        .iter()
                        .map(|point| emitter.resolve(index, &rows[&point.bundle], point))
                        .collect()
                };
                values.push(match step {
                    FormulaStep::Recall(..) => recalled.by_ref().take(group.len()).collect(),
                    FormulaStep::Literal(number) => {
                        vec![self.literal(*number, *dtype); group.len()]
                    }
                    FormulaStep::Scalar(input) => {
                        vec![self.scalar_input(*input, *dtype); group.len()]
                    }
                    FormulaStep::Generate(generator, index) => {
                        let indices = resolve(self, index);
                        self.generate(generator, index, &indices, *dtype)
                    }
                    FormulaStep::Load(..) => match by_region.get(&position) {
                        Some(all) => all[results.len()..][..group.len()].to_vec(),
                        None => self.load_step(&mut loads, position, group)?,
                    },
                    FormulaStep::Pointwise(..) | FormulaStep::Gather(..) => {
                        Vec::with_capacity(group.len())
                    }
                });
            }
            // One point after another, so that few of their steps are in registers at once.
            for (point, place) in group.iter().enumerate() {
                for (number, (step, dtype)) in steps.iter().enumerate() {
                    if let FormulaStep::Gather(data, inner) = step {
                        let position = self.integer_in(values[*data][point][0], steps[*data].1);
                        let iteration = self.kernel.iteration();
                        let resolve = |index: &Index| {
                            rows[&place.bundle].resolve(index, &place.at, &iteration)
                        };
                        values[number].push(self.gather((inner, *dtype), position, resolve)?);
                    }
                    let FormulaStep::Pointwise(op, args) = step else { continue };
                    let (args, types): (Vec<Pair>, Vec<DType>) =
                        args.iter().map(|&arg| (values[arg][point], steps[arg].1)).unzip();
                    if let Pointwise::Expect(flag) = *op {
                        let fails =
                            self.fails(args[0][0], &[&rows[&place.bundle].guard, &place.guard]);
                        let any = failures.entry(flag).and_modify(|any| {
                            *any = self.builder.binary(BinaryOp::Or, *any, fails)
                        });
                        any.or_insert(fails);
                    }
                    values[number].push(self.pointwise(*op, &args, &types, *dtype));
                }
                results.push(wanted.iter().map(|&step| values[step][point]).collect());
            }
        }
        failures.into_iter().try_for_each(|(flag, condition)| self.raise(flag, condition))?;
        Ok(results)
    }

    /// The two reals from an offset on.
    pub(super) fn load_pair(&mut self, pointer: Value, offset: &Index, dtype: DType) -> Pair {
        if !is_storage(dtype) {
            return self.load(pointer, offset, dtype.size(), arithmetic(dtype, true));
        }
        let place = self.global(pointer, &(offset * dtype.size()));
        let mut both = self.builder.load(place, integer_of(2 * dtype.size()).by(1));
        if dtype.size() == 1 {
            both = self.builder.convert(Conversion::ZeroExtend, both, Scalar::I32);
        }
        let width = self.builder.integer(Type::I32, 8 * dtype.size() as i64);
        let high = self.builder.binary(BinaryOp::ShiftRight, both, width);
        let halves = [both, high]
            .map(|bits| self.builder.convert(Conversion::Truncate, bits, integer_of(dtype.size())));
        halves.map(|stored| self.widened(stored, dtype))
    }
}
