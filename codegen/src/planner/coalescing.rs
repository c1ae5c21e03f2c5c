//! How well neighbouring threads fill cache lines, and what is done where they do not.
//!
//! A pass reads runs of `n/r` points. Where those are short, its points can take a detour: all
//! threads load them in the order of memory, and an exchange brings each to its butterfly. A sweep
//! is a detour that also starts at the boundary of a transaction.

use fftsmith_dsl::DType;
use fftsmith_ir::Feature;
use fftsmith_optimizer::number::gcd;
use fftsmith_optimizer::{Action, Fastest, FormulaStep, Index, Stage, Tally};

use super::problem::{Candidate, Problem, Use, dtype, point_registers};
use crate::dense::Dense;
use crate::plan::Sweep;

/// A detour is taken where accesses would use less than this share of the lines that they touch.
const LEAST_FILL: f64 = 0.5;

/// The share by which transactions may exceed the data before a sweep is taken.
const TOLERATED_WASTE: f64 = 0.1;

/// Memory moves in sectors, of which a cache line has this many.
const SECTORS: f64 = 4.0;

/// How many of a bundle's `threads` hold adjacent points in direction `fastest`, in the first or last
/// pass of a stage.
pub(super) fn adjacent(
    stage: &Stage,
    radix: usize,
    fastest: Option<Fastest>,
    threads: usize,
) -> usize {
    match stage.action {
        Action::Transform { axis, .. } if fastest == Some(Fastest::Axis(axis)) => {
            threads.min(stage.shape[axis] / radix)
        }
        _ => threads,
    }
}

/// The cache lines that `adjacent` threads fill with one point each of a stage.
fn lines(problem: &Problem, stage: &Stage, adjacent: usize) -> f64 {
    if !matches!(stage.fastest, Some(Fastest::Axis(_))) {
        return 1.0;
    }
    (4 * point_registers(stage) * adjacent) as f64 / f64::from(problem.target.line_bytes)
}

/// Whether a stage takes a detour, if `adjacent` threads in a row hold adjacent points.
pub(super) fn needs_detour(problem: &Problem, stage: &Stage, adjacent: usize) -> bool {
    let along = matches!(stage.fastest, Some(Fastest::Axis(_)));
    if problem.strategies.detours != Use::WhereItPays || !along {
        return along && problem.strategies.detours == Use::Always;
    }
    let (line, point) = (u64::from(problem.target.line_bytes), 4 * point_registers(stage) as u64);
    let run = point * adjacent as u64;
    // A run that can start anywhere straddles two lines. That matters where the kernel waits for
    // memory, and so has time for the detour, unless sweeps see to it.
    let straddles = problem.kernel.memory_bound && problem.strategies.sweeps == Use::Never;
    let alignment = gcd(gcd(run, point * stage.points() as u64), line);
    let touched = if straddles { run + line - alignment } else { line };
    (run as f64) < LEAST_FILL * touched as f64
}

/// The widest sweep over a stage's densest array, if it has one and the kernel may sweep.
pub(super) fn possible_sweep(problem: &Problem, stage: &Stage) -> Option<Sweep> {
    let (kernel, target) = (problem.kernel, problem.target);
    // A further exchange is cheap where a second workgroup can work meanwhile.
    let small = target.budget.is_none_or(|it| problem.tile_bytes <= 2 * it.shared_bytes as usize);
    let may_sweep = problem.strategies.sweeps != Use::Never && problem.frame.is_none() && small;
    (may_sweep && matches!(stage.fastest, Some(Fastest::Axis(_)))).then_some(())?;
    let accesses: Vec<(&Index, DType)> = match &stage.action {
        Action::Store(stores) => {
            stores.iter().map(|store| (&store.offset, stage.steps[store.value].1)).collect()
        }
        Action::Transform { .. } if !stage.recalls() => {
            Vec::from_iter(stage.steps.iter().filter_map(|(step, dtype)| match step {
                FormulaStep::Load(_, offset) => Some((offset, *dtype)),
                _ => None,
            }))
        }
        _ => return None,
    };
    let transaction = target.budget.map_or(target.line_bytes, |it| it.transaction_bytes) as usize;
    let even = stage.shape.last()? % 2 == 0;
    let sweep = |(offset, dtype): (&Index, DType)| {
        let Dense { step, start } = Dense::of(offset, kernel, stage)?;
        let bytes = Some(step * dtype.size()).filter(|it| (4..transaction).contains(it))?;
        let pairs = dtype == DType::Complex64 && step == 1 && even && start % 2 == 0;
        Some(Sweep { full: transaction / bytes, width: 1 + usize::from(pairs) })
    };
    accesses.into_iter().filter_map(sweep).min_by_key(|sweep| sweep.full)
}

/// Whether runs of `run` points, which start at sums of multiples of `steps`, waste transactions.
fn is_wasteful(sweep: Sweep, run: f64, steps: &[usize]) -> bool {
    let aligned = steps.iter().fold(sweep.full as u64, |all, &step| gcd(all, step as u64));
    (sweep.full as f64 - aligned as f64) / run > TOLERATED_WASTE
}

/// Decides whether stage `number` takes its `possible` sweep, and counts a thread's share of what
/// its accesses cost beyond whole lines.
pub(super) fn count(
    problem: &Problem,
    candidate: &mut Candidate,
    number: usize,
    possible: Option<Sweep>,
) {
    let (stages, target) = (&problem.kernel.stages, problem.target);
    let (stage, threads, bundles) = (&stages[number], candidate.threads, candidate.bundles);
    // A stage that transforms nothing works in the last pass of the one before.
    let own = candidate.radices[number].first().map(|radix| (number, radix));
    let inherited = || Some((number.checked_sub(1)?, candidate.radices[number - 1].last()?));
    let (near, all) = own.or_else(inherited).map_or((threads, threads), |(pass, &radix)| {
        let of = |threads| adjacent(&stages[pass], radix, stage.fastest, threads);
        (of(threads), of(stages[pass].points() / radix))
    });
    let sweep = possible.filter(|&sweep| {
        // A wave's edge cuts a run in two.
        let wave = target.wave_size as usize;
        let pieces = match bundles {
            1 => near.div_ceil(wave) as f64,
            _ => 1.0 + (near - 1) as f64 / wave as f64,
        };
        problem.strategies.sweeps == Use::Always
            || is_wasteful(sweep, near as f64 / pieces, &[near, all, threads, stage.points()])
    });
    // Aligned pairs cross shared memory whole, between even pitches, which takes a quarter more room.
    let room = target.budget.map_or(target.shared_bytes, |it| it.shared_bytes) as usize;
    let pairs = 5 * bundles * problem.tile_bytes <= 4 * room
        && (bundles == 1 || threads == 1 || threads % 2 == 0);
    candidate.sweeps.push(sweep.map(|it| if pairs { it } else { Sweep { width: 1, ..it } }));

    // Stores that end inside a sector are slow unless the next store completes it.
    let ends_inside = |count: usize| (SECTORS * lines(problem, stage, count)).fract() != 0.0;
    let is_torn = own.is_none() && all > near && (ends_inside(near) || ends_inside(all));
    let filled = lines(problem, stage, near);
    let (feature, count) = match sweep {
        Some(_) => (Feature::Sweep, 1.0),
        None if needs_detour(problem, stage, near) => (Feature::Detour, 1.0),
        None if is_torn => (Feature::TornStore, 1.0 / filled),
        None => (Feature::PartialLine, (1.0 - filled).max(0.0)),
    };
    let mut tally =
        Tally::new(&mut candidate.features, dtype(stage), candidate.points[number] as f64);
    tally.moves(feature, count);
    if matches!(feature, Feature::Sweep | Feature::Detour) {
        tally.exchange();
    }
}
