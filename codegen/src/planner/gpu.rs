//! The planner for a processor whose threads run in waves, with several workgroups on a unit. It goes by what can be counted, and plans the kernels without transforms.

use fftsmith_ir::{Feature, Features, Target};
use fftsmith_optimizer::{Action, FormulaStep};

use super::conflicts;
use super::family::Planner;
use super::occupancy::{allocated, occupy};
use super::problem::{Candidate, Problem, Strategies, Use, point_registers};
use crate::plan::Twiddles;

/// The threads that a workgroup aims for. It has at most twice as many, unless its rows need them.
const THREADS: usize = 128;

/// Past this factor from that aim, the size of a workgroup matters no more.
const FARTHEST_SIZE: f64 = 4.0;

/// The bytes of tiles up to which a workgroup takes more rows than placement asks for.
const FILLED_BYTES: usize = 32 << 10;

/// The points of a thread up to which its code compiles quickly.
const SHORT_THREAD: usize = 16;

/// The share of a budget's registers past which an allocator is likely to exceed it.
const NEAR_BUDGET: f64 = 0.9;

/// Large tiles have few plans to choose from. Bank conflicts cost them only what they take, and
/// registers past the budget this share of what they cost others.
const LARGE_TILE_LENIENCE: f64 = 0.1;

/// A formula of more steps than this needs registers that the model does not count, unless its
/// statements are ordered.
const LONG_FORMULA: usize = 24;

/// In a kernel that is only a short formula, a thread takes several points to keep enough loads in
/// flight, if there are enough for all threads of a large device.
const STREAMED_POINTS: usize = 4;
const STREAMED_STEPS: usize = 32;
const STREAMED_BUNDLES: usize = 1 << 16;

pub(super) struct Gpu;

/// The features that follow from the shape of a workgroup alone.
fn shape(problem: &Problem, threads: usize, bundles: usize, features: &mut Features) {
    let (wave, size) = (problem.target.wave_size as usize, threads * bundles);
    let relative = size as f64 / THREADS as f64;
    features[Feature::WorkgroupSize] = (0.5 / relative).max(relative).min(FARTHEST_SIZE);
    features[Feature::UnevenRows] = f64::from(!bundles.is_power_of_two());
    features[Feature::Barrier] = f64::from(threads == 1 || size > wave);
    features[Feature::IdleLanes] = size.next_multiple_of(wave) as f64 / size as f64 - 1.0;
}

/// The most registers that hold a thread's points at once.
pub(super) fn held_registers(problem: &Problem, candidate: &Candidate) -> usize {
    let stages = &problem.kernel.stages;
    let own = |stage: usize| candidate.points[stage] * point_registers(&stages[stage]);
    // An earlier stage waits if a later one reads more than single elements of it.
    let waits = |earlier: usize, now: usize| {
        stages[now + 1..].iter().flat_map(|stage| &stage.steps).any(|(step, _)| {
            matches!(step, FormulaStep::Recall(stage, at) if *stage == earlier && at.iter().any(|it| it.as_const().is_none()))
        })
    };
    // The totals of a loop wait through all its stages.
    let totals = |now: usize| {
        let accumulates = |&it: &usize| matches!(stages[it].action, Action::Accumulate { .. });
        (now + 1..stages.len()).find(accumulates).filter(|_| stages[now].repeated)
    };
    let during = |now: usize| {
        (0..now).filter(|&it| waits(it, now)).chain([now]).chain(totals(now)).map(own).sum()
    };
    (0..stages.len()).map(during).max().unwrap_or(0)
}

/// Counts how far a candidate strays from the target's budget.
pub(super) fn count_policies(problem: &Problem, candidate: &mut Candidate) {
    let Some(budget) = problem.target.budget else { return };
    conflicts::count(problem, candidate);
    let is_one_wave = candidate.workgroup_size() <= problem.target.wave_size as usize;
    candidate.features[Feature::Barrier] = f64::from(!is_one_wave);
    let points = candidate.points.iter().copied().max().unwrap_or(0);
    let taken = allocated(held_registers(problem, candidate))[1] as f64
        / f64::from(budget.thread_registers);
    candidate.features[Feature::LongThread] = points.saturating_sub(SHORT_THREAD) as f64;
    candidate.features[Feature::OverBudget] = if taken > NEAR_BUDGET { taken } else { 0.0 };
    if 2 * problem.least_bundles() * problem.tile_bytes > budget.shared_bytes as usize {
        candidate.features[Feature::ManyConflicts] = 0.0;
        candidate.features[Feature::OverBudget] *= LARGE_TILE_LENIENCE;
    }
}

impl Planner for Gpu {
    /// Where no timings guide the weights, kernels keep to the budget of what can be counted.
    fn strategies(&self, target: &Target) -> Strategies {
        let has_budget = target.budget.is_some();
        Strategies {
            detours: Use::WhereItPays,
            sweeps: if has_budget { Use::WhereItPays } else { Use::Never },

            ordering: has_budget,
            thorough: has_budget,

            // A wave has more arithmetic to spare than cache bandwidth.
            twiddles: Twiddles { products: true, early: true, anew: false },
        }
    }

    fn bundles(&self, problem: &Problem, threads: usize) -> Vec<usize> {
        let (target, least, all) = (problem.target, problem.least_bundles(), problem.all_bundles);
        let counts = |most: usize| (least..=most.max(least)).step_by(least);
        // That leaves room for four workgroups on a unit.
        let room = target.budget.map_or(target.unit_shared_bytes / 4, |it| it.shared_bytes / 2);
        let room = (room as usize).min(FILLED_BYTES) / problem.tile_bytes;
        let mut features = Features::default();
        let judged = counts((2 * THREADS / threads).min(room).min(all.next_multiple_of(least)))
            .map(|bundles| {
                shape(problem, threads, bundles, &mut features);
                (features.slowdown(&target.costs), bundles)
            });
        vec![judged.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map_or(least, |it| it.1)]
    }

    fn judge(&self, problem: &Problem, candidate: &mut Candidate) -> bool {
        let (threads, bundles, held) =
            (candidate.threads, candidate.bundles, held_registers(problem, candidate));
        count_policies(problem, candidate);
        let features = &mut candidate.features;
        shape(problem, threads, bundles, features);
        candidate.resident =
            occupy(problem, threads * bundles, held, bundles * problem.tile_bytes, features);
        candidate.effort = features.effort(&problem.target.costs);
        true
    }

    fn finish(&self, problem: &Problem, candidate: &mut Candidate) {
        let stages = &problem.kernel.stages;
        let longest = stages.iter().map(|stage| stage.steps.len()).max().unwrap_or(0);
        let streams = matches!(&stages[..], [only] if only.points() == 1);
        if streams && longest <= STREAMED_STEPS && problem.all_bundles >= STREAMED_BUNDLES {
            candidate.thread_bundles = STREAMED_POINTS;
            candidate.bundles *= STREAMED_POINTS;
        }
        if longest > LONG_FORMULA && !problem.strategies.ordering {
            candidate.resident = candidate.resident.div_ceil(2);
        }
    }

    /// It leaves room for a second workgroup, if the registers do.
    fn exchange_room(&self, target: &Target, resident: usize) -> usize {
        let bytes = match target.budget {
            _ if resident <= 1 => target.unit_shared_bytes,
            Some(budget) => budget.shared_bytes,
            None => target.unit_shared_bytes / 2,
        };
        bytes.min(target.shared_bytes) as usize
    }
}
