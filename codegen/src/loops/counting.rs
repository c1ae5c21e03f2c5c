//! Counts the instructions of a stage's formula at some sites, as the emitter will write them.

use fftsmith_dsl::DType;
use fftsmith_ir::{Feature, Features};
use fftsmith_optimizer::{
    Action, Atom, FormulaStep, Generator, Index, Kind, ScheduledKernel, Tally, arithmetic,
};

use super::access::{longest_run, windows};
use super::sites::{Rows, Site};
use super::spacing::{Run, runs};
use super::twiddles::factors;
use crate::writer::{FIRST_COUNTER, by_lane, is_for_vectors, is_listed, parts, stored_scalar};

/// The instructions of a guard and its branch, and of the code for when it fails.
const GUARD: f64 = 6.0;
const FALLBACK: f64 = 40.0;
/// The instructions that move an offset from a vector to a register of its own.
const EXTRACTION: f64 = 2.0;
/// The arithmetic of a root of unity that is computed by its series.
const SERIES: f64 = 40.0;
/// A lane that uses less of a cache line than this, where the others use other lines, waits for memory.
const SHORT_RUN_BYTES: usize = 32;
/// What such an access costs, over one that does not wait.
const SHORT_RUN: f64 = 3.0;
/// The same in a workgroup of one column, whose lines may leave the cache before the next column comes.
const LONE_COLUMN: f64 = 16.0;

/// What a formula does at some sites.
#[derive(Default)]
pub(super) struct Count {
    pub features: Features,
    /// The instructions that seldom run, but must be compiled.
    pub rare: f64,
}

/// What is fixed about a kernel while its stages are weighed.
pub(super) struct Counter<'a> {
    pub kernel: &'a ScheduledKernel,
    pub rows: &'a Rows<'a>,
    pub lanes: usize,
    /// The type whose width the vectors suit.
    pub widest: DType,
}

/// A counter that stands for that of any loop over so many steps.
pub(super) fn counter(number: usize, steps: &Index) -> Index {
    Index::variable(FIRST_COUNTER + 1 + number, steps)
}

/// The instructions that one lane takes for its own part of an index.
fn index_work(index: &Index) -> f64 {
    let work = |atom: &Atom| match atom.kind() {
        Kind::Product(factors) => {
            1.0 + factors.iter().map(|it| index_work(&it.clone().into())).sum::<f64>()
        }
        Kind::Div(a, divisor) | Kind::Mod(a, divisor) => {
            index_work(a) + if divisor.as_const().is_some() { 3.0 } else { 8.0 }
        }
        Kind::Min(a, b) | Kind::Max(a, b) => 2.0 + index_work(a) + index_work(b),
        Kind::Lookup(_, at) => 2.0 + index_work(at),
        _ => 0.0,
    };
    index.terms().iter().map(|term| &term.0).filter(|it| by_lane(it.variables())).map(work).sum()
}

impl Counter<'_> {
    /// Adds so many instructions on whole vectors.
    pub fn add(&self, features: &mut Features, feature: Feature, count: f64) {
        Tally::new(features, self.widest, 1.0).moves(feature, count);
    }

    /// `axes` has, for each earlier stage, the axis that is the fastest in its array. A stage that
    /// `is_joined` reads no array of the stage before.
    pub fn formula(&self, stage: usize, sites: &[Site], axes: &[usize], is_joined: bool) -> Count {
        let (own, mut count) = (&self.kernel.stages[stage], Count::default());
        let iteration = self
            .kernel
            .iteration()
            .replaced(fftsmith_optimizer::ITERATION, &Index::variable(FIRST_COUNTER, 1 << 10));
        let positions = Vec::from_iter(sites.iter().map(|it| self.rows.position(it, &iteration)));
        let each = |index: &Index, dtype: DType| {
            let parts = |position: &Vec<Index>| {
                let offset = index.at(position) * parts(dtype);
                (0..parts(dtype)).map(move |part| &offset + part)
            };
            Vec::from_iter(positions.iter().flat_map(parts))
        };
        // By buffer, type and whether they are stores.
        let mut accesses: Vec<(_, Vec<Index>)> = Vec::new();
        let mut note = |key, offsets| match accesses.iter_mut().find(|it| it.0 == key) {
            Some(known) => known.1.extend(offsets),
            None => accesses.push((key, offsets)),
        };
        for (number, (step, dtype)) in own.steps.iter().enumerate() {
            let mut tally = Tally::new(
                &mut count.features,
                if dtype.is_complex() { arithmetic(self.widest, true) } else { self.widest },
                sites.len() as f64,
            );
            match step {
                FormulaStep::Load(buffer, offset) => {
                    note((Ok(buffer), *dtype, false), each(offset, *dtype))
                }
                FormulaStep::Generate(generator, index)
                    if matches!(generator, Generator::Entry(_)) || is_listed(generator, index) =>
                {
                    note((Err(number), *dtype, false), each(index, *dtype))
                }
                FormulaStep::Generate(Generator::Root(n), power)
                    if factors(&power.at(&positions[0]), *n, self.lanes, *dtype).is_some() =>
                {
                    tally.step(step)
                }
                FormulaStep::Generate(
                    Generator::Root(_) | Generator::ReproducibleRoot { .. },
                    _,
                ) => tally.arithmetic(SERIES),
                FormulaStep::Recall(earlier, _) if is_joined && earlier + 1 == stage => {}
                FormulaStep::Recall(earlier, at) => {
                    // Any large pitches show which lanes are neighbours.
                    let pitch = |axis: usize| {
                        if axis == axes[*earlier] { 1 } else { 1_usize << (20 + 4 * axis.min(8)) }
                    };
                    let offset = |(site, position): (&Site, &Vec<Index>)| {
                        let own = at
                            .iter()
                            .enumerate()
                            .map(|(axis, it)| it.at(position) * pitch(axis + 1));
                        own.sum::<Index>() + &site.at[0] * pitch(0)
                    };
                    let real = Vec::from_iter(sites.iter().zip(&positions).map(offset));
                    (0..parts(*dtype)).for_each(|part| {
                        note(
                            (
                                Err(own.steps.len() + 2 * earlier + part),
                                arithmetic(*dtype, false),
                                false,
                            ),
                            real.clone(),
                        )
                    });
                }
                FormulaStep::Gather(..) => {
                    tally.moves(Feature::LaneAccess, 2.0 * self.lanes as f64)
                }
                _ => tally.step(step),
            }
        }
        if let Action::Store(stores) = &own.action {
            for store in stores {
                let dtype = own.steps[store.value].1;
                note((Ok(&store.buffer), dtype, true), each(&store.offset, dtype));
                let guarded =
                    positions.iter().filter(|it| store.guard.at(it).bounds().0 < 0).count() as f64;
                self.add(&mut count.features, Feature::Integer, GUARD * guarded);
                count.rare += FALLBACK * guarded;
            }
        }
        for ((buffer, dtype, writes), offsets) in accesses {
            let (scalar, last) = (stored_scalar(dtype), &sites[0].last);
            for run in
                runs(&Vec::from_iter(&offsets), last, longest_run(scalar, self.lanes), writes)
            {
                let is_short = buffer.is_ok()
                    && run.constants.len() * (scalar.size() as usize) < SHORT_RUN_BYTES;
                self.run(&run, last, is_short, &mut count);
            }
        }
        count
    }

    /// Adds the accesses and the shuffles of a run in the lanes up to the `last`.
    fn run(&self, run: &Run, last: &Index, is_short: bool, count: &mut Count) {
        let (lanes, is_masked) = (last.bounds().1 as f64 + 1.0, last.as_const().is_none());
        let (features, width) = (&mut count.features, run.constants.len() as f64);
        let Some(piece) = run.pieces.first() else {
            let index = index_work(&run.base);
            let waits = match is_short {
                true if self.kernel.has_columns() && self.rows.count.as_usize() == Some(1) => {
                    LONE_COLUMN
                }
                true => SHORT_RUN,
                false => 1.0,
            };
            self.add(features, Feature::LaneAccess, lanes * waits);
            let together =
                is_for_vectors(&run.base, self.lanes).then_some(index + EXTRACTION * lanes);
            self.add(features, Feature::Integer, together.unwrap_or(lanes * index));
            return self.add(
                features,
                Feature::Shuffle,
                width * f64::from(run.constants.len().ilog2()) + self.lanes as f64 - width,
            );
        };
        let vectors = windows(piece, &run.constants, self.lanes).0.len() as f64;
        self.add(features, Feature::Access, if is_masked { vectors } else { vectors / 2.0 });
        if !matches!(piece.step, Some(0 | 1)) {
            self.add(features, Feature::Shuffle, width * (vectors - 1.0).max(1.0));
        }
        if !piece.guards.is_empty() {
            self.add(features, Feature::Integer, GUARD);
            self.add(features, Feature::LaneAccess, piece.straddling * 3.0 * lanes * width);
            count.rare += FALLBACK * run.pieces.len() as f64;
        }
    }
}
