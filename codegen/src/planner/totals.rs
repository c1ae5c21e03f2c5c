//! Counts what the duration of a candidate depends on, over its whole launch.

use fftsmith_ir::{Feature, Features};
use fftsmith_optimizer::number::gcd;
use fftsmith_optimizer::{Action, Fastest, FormulaStep, Index, Kind, Stage, Tally};

use super::problem::{Candidate, Problem, dtype, point_registers};

/// Memory moves in sectors, of which a cache line has this many.
const SECTORS: usize = 4;

/// The accesses of a stage's largest array: its first load, or its last store.
fn accesses(stage: &Stage) -> Vec<(&Index, usize)> {
    match &stage.action {
        Action::Store(stores) => {
            stores.iter().rev().map(|it| (&it.offset, stage.steps[it.value].1.size())).collect()
        }
        _ => Vec::from_iter(stage.steps.iter().filter_map(|(step, dtype)| match step {
            FormulaStep::Load(_, offset) => Some((offset, dtype.size())),
            _ => None,
        })),
    }
}

/// Whether some stage goes across rows, and all others move whole lines of a single row.
pub(super) fn has_only_plain_runs(problem: &Problem) -> bool {
    let is_plain = |stage: &Stage| match stage.fastest {
        Some(Fastest::Axis(axis)) => {
            4 * point_registers(stage) * stage.shape[axis] >= 2 * problem.target.line_bytes as usize
        }
        _ => true,
    };
    let stages = &problem.kernel.stages;
    stages.iter().all(is_plain) && stages.iter().any(|it| it.fastest == Some(Fastest::Rows))
}

/// Adds a row's bytes in a stage, and what its runs across `rows` rows touch beyond those.
fn count_runs(problem: &Problem, stage: &Stage, rows: usize, features: &mut Features) {
    let (accesses, line) = (accesses(stage), problem.target.line_bytes as usize);
    let Some(&(offset, size)) = accesses.first().filter(|_| stage.fastest.is_some()) else {
        return;
    };
    // Two reals make a point.
    let parts = if size < 4 * point_registers(stage) { accesses.len().min(2) } else { 1 };
    let bytes = (stage.points() * size * parts) as f64;
    features[Feature::LoadWait] += bytes;
    if stage.fastest != Some(Fastest::Rows) {
        return;
    }
    let run = rows * size;
    let pitches = offset.terms().iter().map(|term| term.1.unsigned_abs() * size as u64);
    let alignment = pitches.filter(|&it| it > (line / SECTORS) as u64).fold(run as u64, gcd);
    let beyond =
        |block: usize| bytes * (block as u64 - gcd(alignment, block as u64)) as f64 / run as f64;
    let kinds = match stage.action {
        Action::Store(_) => [Feature::StoredLines, Feature::StoredSectors],
        _ => [Feature::ExtraLines, Feature::LoadedSectors],
    };
    features[kinds[0]] += beyond(line);
    features[kinds[1]] += beyond(line / SECTORS);
}

/// Adds a row's exchanges between stages, and those whose banks conflict. Gives the number of the
/// former.
fn count_exchanges(
    problem: &Problem,
    candidate: &Candidate,
    number: usize,
    features: &mut Features,
) -> usize {
    let (stage, wave) = (&problem.kernel.stages[number], problem.target.wave_size as usize);
    let recalls = stage.steps.iter().filter_map(|(step, dtype)| match step {
        FormulaStep::Recall(_, at) if at.iter().any(|it| it.as_const().is_none()) => {
            Some((at, *dtype))
        }
        _ => None,
    });
    let is_looked_up =
        |index: &Index| index.terms().iter().any(|it| matches!(it.0.kind(), Kind::Lookup(..)));
    let points = stage.points() as f64;
    for (_, dtype) in recalls.clone().filter(|it| it.0.iter().any(is_looked_up)) {
        // Threads of different rows look up the same positions. Those of one row that the banks
        // serve together collide, the first few most.
        let together = (4 * problem.target.shared_banks as usize / dtype.size()).max(2);
        let scattered =
            ((candidate.threads.min(together) - 1) as f64 / (together - 1) as f64).sqrt();
        Tally::new(features, dtype, points).moves(Feature::Gather, scattered);
    }
    let stays = recalls.clone().count() <= 1
        && (0..number).any(|it| problem.kernel.reads_in_place(number, it));
    let crossing = recalls.map(|it| it.1).next().filter(|_| !stays && candidate.threads > 1);
    crossing.inspect(|&dtype| Tally::new(features, dtype, points).exchange());

    let mut done = 1;
    for &radix in &candidate.radices[number] {
        if stage.fastest != Some(Fastest::Rows) && wave % done != 0 && done % (wave / 2) != 0 {
            Tally::new(features, dtype(stage), points).moves(Feature::Ragged, 2.0);
        }
        done *= radix;
    }
    usize::from(crossing.is_some())
}

/// Adds what a thread's registers must hold.
fn count_demands(problem: &Problem, candidate: &Candidate, features: &mut Features) {
    let (stages, held) = (&problem.kernel.stages, candidate.held as f64);
    let codelet = |(stage, radices): (&Stage, &Vec<usize>)| {
        radices.iter().max().map_or(0, |radix| radix * point_registers(stage))
    };
    features[Feature::HeldRegisters] = held;
    features[Feature::OwnRegisters] = 1.0;
    features[Feature::CodeletRegisters] =
        stages.iter().zip(&candidate.radices).map(codelet).fold(0, usize::max) as f64;
    let is_kept =
        |stage: &Stage| matches!(stage.action, Action::Hold(_) | Action::Accumulate { .. });
    let conditions = [
        (Feature::ChainRegisters, problem.kernel.lengths().count() > 1),
        (Feature::KeptRegisters, stages.iter().any(is_kept)),
        (Feature::RelayRegisters, problem.frame.is_some()),
    ];
    conditions.into_iter().filter(|it| it.1).for_each(|it| features[it.0] = held);
}

/// All but the features that depend on how many workgroups share a unit.
pub(super) fn count(problem: &Problem, candidate: &Candidate) -> Features {
    let Problem { kernel, target, frame, .. } = *problem;
    let (mut row, mut once) = (candidate.features.clone(), Features::default());
    let mut exchanges = 0;
    for (number, stage) in kernel.stages.iter().enumerate() {
        let in_loop = stage.repeated || kernel.likely_iterations == 1.0;
        count_runs(problem, stage, candidate.bundles, if in_loop { &mut row } else { &mut once });
        exchanges += count_exchanges(problem, candidate, number, &mut row);
        exchanges += candidate.radices[number].len().saturating_sub(1);
    }
    exchanges +=
        usize::from(row[Feature::Detour] > 0.0) + candidate.sweeps.iter().flatten().count();
    row[Feature::TornTraffic] = row[Feature::TornStore];
    row[Feature::Detoured] = row[Feature::Detour];
    let half = target.wave_size as usize / 2;
    let is_odd = !candidate.threads.is_multiple_of(half) && !half.is_multiple_of(candidate.threads);
    if is_odd && candidate.bundles > 1 && !kernel.has_columns() {
        row[Feature::OddRows] = row[Feature::Exchange];
    }
    let (size, wave) = (candidate.workgroup_size(), target.wave_size as usize);
    let rows = candidate.bundles as f64;
    row[Feature::Life] = 1.0 / rows;
    row[Feature::RelayWait] = f64::from(frame.is_some()) / rows;
    row[Feature::BarrierWait] = if size > wave { exchanges as f64 / rows } else { 0.0 };

    let mut all = Features::default();
    all.add_counts(&row, kernel.likely_rows * kernel.likely_iterations);
    all.add_counts(&once, kernel.likely_rows);
    let handed =
        if frame.is_some_and(|it| it.awaits) { kernel.traffic[Feature::Relayed] } else { 0.0 };
    all[Feature::Handed] = handed;
    all[Feature::Moved] =
        kernel.traffic[Feature::Streamed] + kernel.traffic[Feature::Relayed] - handed;
    all[Feature::Reloaded] = kernel.traffic[Feature::Cached];
    all[Feature::Launch] = target.units.into();

    // The last workgroup of each slab may not be full.
    let slab =
        problem.all_bundles.next_multiple_of(candidate.bundles) as f64 / problem.all_bundles as f64;
    all[Feature::IdleLanes] = slab * size.next_multiple_of(wave) as f64 / size as f64 - 1.0;
    let instructions =
        [Feature::Single, Feature::Double, Feature::Integer, Feature::Access, Feature::Exchange];
    all[Feature::Code] =
        instructions.iter().map(|&it| row[it]).sum::<f64>() / candidate.threads as f64 / 1000.0;
    Feature::POLICIES.into_iter().chain([Feature::Conflicts]).for_each(|it| all[it] = row[it]);
    count_demands(problem, candidate, &mut all);
    all
}
