//! Foresees the bank conflicts of a transform's exchanges from its radices.

use fftsmith_ir::Feature;
use fftsmith_optimizer::{Action, Fastest, Stage};

use super::problem::{Candidate, Problem, point_registers};

/// The share of shared memory's cycles that conflicts may take.
const TOLERATED: f64 = 0.07;

/// The banks of one point, if the threads of a transform lie along its axis. Only a thorough search
/// of layouts leaves so few conflicts that the radices decide them.
pub(super) fn contested_banks(problem: &Problem, stage: &Stage) -> Option<usize> {
    let Action::Transform { axis, .. } = stage.action else { return None };
    let along = stage.fastest.map_or(axis + 1 == stage.shape.len(), |it| it == Fastest::Axis(axis));
    let banks = problem.target.shared_banks as usize / point_registers(stage);
    (problem.strategies.thorough && along && banks > 0).then_some(banks)
}

/// Counts the share of shared memory's cycles that conflicts are likely to take.
pub(super) fn count(problem: &Problem, candidate: &mut Candidate) {
    let shared_row = (candidate.bundles > 1).then_some(candidate.threads);
    let (mut lost, mut exchanges) = (0.0, candidate.sweeps.iter().flatten().count());
    for (stage, radices) in problem.kernel.stages.iter().zip(&candidate.radices) {
        exchanges += radices.len().saturating_sub(1);
        if let Some(banks) = contested_banks(problem, stage) {
            lost += likely_conflicts(radices, banks, shared_row);
        }
    }
    let share = lost / (lost + 2.0 * exchanges.max(1) as f64);
    candidate.features[Feature::Conflicts] = share / (1.0 - share);
    candidate.features[Feature::ManyConflicts] = f64::from(share > TOLERATED);
}

/// Whether a first pass of this radix leaves a layout without conflicts to a middle one. A pitch
/// must turn `radix` steps along one axis into one step along the other.
pub(super) fn suits_first_pass(radix: usize, banks: usize) -> bool {
    radix % 2 == 1 || banks.is_multiple_of(radix) || radix.is_multiple_of(banks)
}

/// About how many times over the best layouts lose one access of a tile to conflicts, in a
/// transform whose threads lie along its axis. Rows of `shared_row` threads lie side by side.
fn likely_conflicts(radices: &[usize], banks: usize, shared_row: Option<usize>) -> f64 {
    // The share of phases that hold the end of one run of threads and the start of the next.
    let straddling = |run: usize| match banks.is_multiple_of(run) {
        true => 0.0,
        false => {
            let aligned = fftsmith_optimizer::number::gcd(banks as u64, run as u64);
            ((banks as f64 - aligned as f64) / run as f64).min(1.0)
        }
    };
    if radices.len() < 3 {
        // The rows can interleave, if that leaves no gaps for a thread's second butterfly.
        let gaps = |threads: &usize| {
            radices.iter().all(|&radix| radix > *threads && !suits_first_pass(radix, banks))
        };
        return shared_row.filter(|it| radices.len() == 2 && gaps(it)).map_or(0.0, straddling);
    }
    let first = if suits_first_pass(radices[0], banks) { 0.0 } else { 1.0 };
    let middle = (2..radices.len() - 1).map(|done| straddling(radices[..done].iter().product()));
    first + middle.sum::<f64>() + (radices.len() - 1) as f64 * shared_row.map_or(0.0, straddling)
}
