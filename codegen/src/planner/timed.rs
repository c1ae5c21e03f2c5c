//! The planner for a GPU's kernels that have transforms. It estimates each candidate's whole
//! [duration](Features::duration), and so also chooses its rows and how many workgroups share a unit.

use fftsmith_ir::{Feature, Features, Target};
use fftsmith_optimizer::{KernelKnob, Knob, capacity};

use super::family::Planner;
use super::gpu::{Gpu, count_policies, held_registers};
use super::occupancy::registers_for;
use super::problem::{Candidate, Problem, Strategies};
use super::totals;

/// The most workgroups on a unit that are worth asking the register allocator for.
const MOST_RESIDENT: usize = 16;

/// The most rows of a workgroup.
const MOST_ROWS: usize = 128;

/// The registers that a thread needs beside its points, at the very least.
const SPARE_REGISTERS: usize = 20;

/// The waves of a unit that can issue an instruction at once.
const SCHEDULERS: f64 = 4.0;

/// The shared memory that NVIDIA's driver takes for each workgroup.
const RESERVED_BYTES: usize = 1024;

pub(super) struct Timed;

/// The workgroups that a candidate shares a launch with, which may be only its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Company {
    pub threads: usize,
    pub resident: usize,
}

/// What exchanges keep within. Under a budget that is more than their share, so that they are
/// neither split nor short of padding just to make room for a third workgroup.
fn room(target: &Target, resident: usize) -> usize {
    let bytes = match target.budget {
        Some(budget) if resident > 1 => budget.shared_bytes as usize,
        Some(_) => usize::MAX,
        None => {
            (target.unit_shared_bytes as usize / resident.max(1)).saturating_sub(RESERVED_BYTES)
        }
    };
    bytes.min(target.shared_bytes as usize)
}

/// The shared memory of a candidate's exchanges, with the padding against bank conflicts.
fn exchange_bytes(problem: &Problem, candidate: &Candidate) -> usize {
    let bytes = candidate.bundles * problem.tile_bytes;
    // A thorough search can permute the elements instead, where padding would not fit.
    let is_full = problem.target.budget.is_some_and(|it| bytes >= it.shared_bytes as usize);
    if is_full && problem.strategies.thorough && bytes.is_power_of_two() {
        bytes
    } else {
        bytes * 21 / 20
    }
}

/// The numbers of workgroups of this size that a unit can hold.
pub(super) fn residents(problem: &Problem, threads: usize) -> std::ops::RangeInclusive<usize> {
    let size = threads.next_multiple_of(problem.target.wave_size as usize);
    let most = (problem.target.unit_threads as usize / size).clamp(1, MOST_RESIDENT);
    problem.chosen(KernelKnob::Resident).map_or(1..=most, |it| it.min(most)..=it.min(most))
}

/// The features of a candidate's whole launch in some company, if it has the room.
pub(super) fn rate(problem: &Problem, candidate: &Candidate, company: Company) -> Option<Features> {
    let (target, Company { threads, resident }) = (problem.target, company);
    let (registers, held) = (registers_for(problem, threads, resident), candidate.held);

    let (bytes, room) = (exchange_bytes(problem, candidate), room(target, resident));
    let is_free = resident == 1 || problem.chosen(KernelKnob::Resident).is_some();
    (bytes <= 2 * room || resident == 1).then_some(())?;
    (held + SPARE_REGISTERS <= registers || is_free).then_some(())?;

    let mut features = candidate.totals.clone();
    let is_split = bytes > room;
    if is_split {
        features[Feature::SplitExchange] = features[Feature::Exchange];
        features[Feature::BarrierWait] *= 2.0;
    }
    let share = (resident * bytes / (1 + usize::from(is_split))) as f64
        / f64::from(target.unit_shared_bytes);
    (share <= 1.0 || resident == 1).then_some(())?;
    features[Feature::FullShared] = share * share * share;
    features.divide_demands(registers as f64);
    features[Feature::Tightness] = (held * held) as f64 / (registers * registers) as f64;
    let for_each_unit =
        problem.kernel.likely_rows / (candidate.bundles * target.units as usize) as f64;
    let at_once = if problem.frame.is_some() { resident as f64 } else { for_each_unit };
    features[Feature::FewWorkgroups] = 1.0 / at_once.clamp(1.0, resident as f64);
    let waves = candidate.workgroup_size().div_ceil(target.wave_size as usize) as f64;
    features[Feature::FewWaves] = features[Feature::FewWorkgroups] / waves;
    let short = (waves / SCHEDULERS).ceil() * SCHEDULERS / waves.max(SCHEDULERS) - 1.0;
    features[Feature::UnevenWaves] = short * features[Feature::FewWorkgroups];
    features[Feature::LoneCode] = features[Feature::Code] / waves;
    features[Feature::IdleUnits] = (1.0 / at_once - 1.0).max(0.0);
    Some(features)
}

impl Planner for Timed {
    fn strategies(&self, target: &Target) -> Strategies {
        Gpu.strategies(target)
    }

    fn bundles(&self, problem: &Problem, threads: usize) -> Vec<usize> {
        let (target, least) = (problem.target, problem.least_bundles());
        // The duration knows what short runs across rows cost, but not what else rows are good for.
        let is_open = problem.choices.get::<usize>(Knob::Runs).is_none();
        let least =
            if is_open && totals::has_only_plain_runs(problem) { least.div_ceil(2) } else { least };

        let suits = |&bundles: &usize| {
            let size = bundles * threads;
            bundles >= least
                && bundles < 2 * problem.all_bundles
                && 4 * size > 3 * target.wave_size as usize
                && problem.has_room_for(bundles)
                && (bundles == least || bundles * problem.tile_bytes <= capacity(target))
        };
        let counts = (0..=MOST_ROWS.ilog2()).flat_map(|power| [1 << power, 3 << power]);
        let mut counts = Vec::from_iter(counts.filter(|&it| it <= MOST_ROWS).filter(suits));
        // Runs that have been chosen are made no longer than they must be.
        if !is_open {
            counts = Vec::from_iter(counts.into_iter().min());
        }
        if counts.is_empty() {
            counts.push(problem.least_bundles());
        }
        counts
    }

    fn judge(&self, problem: &Problem, candidate: &mut Candidate) -> bool {
        candidate.held = held_registers(problem, candidate);
        count_policies(problem, candidate);
        candidate.totals = totals::count(problem, candidate);
        let threads = candidate.workgroup_size();
        let timed = |resident| {
            let features = rate(problem, candidate, Company { threads, resident })?;
            Some((
                Features::duration([&features].into_iter(), &problem.target.costs),
                resident,
                features,
            ))
        };
        let best = residents(problem, threads).filter_map(timed).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some(best) = best.or_else(|| timed(1)) else { return false };
        (candidate.effort, candidate.resident, candidate.features) = best;
        true
    }

    fn finish(&self, _: &Problem, _: &mut Candidate) {}

    fn exchange_room(&self, target: &Target, resident: usize) -> usize {
        room(target, resident)
    }
}
