//! Tries each number of threads for a row, with its best radices and rows.

use fftsmith_ir::{Feature, Features};
use fftsmith_optimizer::{KernelKnob, LARGEST_RADIX, MOST_THREAD_POINTS, Stage};

use super::coalescing::{self, possible_sweep};
use super::family::Planner;
use super::passes::Work;
use super::problem::{Candidate, Problem};
use crate::plan::Sweep;

struct Search<'a> {
    problem: &'a Problem<'a>,
    planner: &'a dyn Planner,
    /// For each stage.
    work: Vec<Work<'a>>,
    sweeps: Vec<Option<Sweep>>,
}

/// The numbers of threads that give some tile's points out evenly, or a power of two to each.
fn thread_counts(problem: &Problem, largest: usize) -> Vec<usize> {
    if problem.kernel.stages.len() == 1 || problem.kernel.has_panels {
        return vec![1];
    }
    let mut counts = Vec::new();
    for tile in problem.kernel.stages.iter().map(Stage::points) {
        let shares =
            (1..=MOST_THREAD_POINTS).filter(|share| tile % share == 0 || share.is_power_of_two());
        counts.extend(shares.map(|share| tile.div_ceil(share)));
    }
    counts.sort_unstable();
    counts.dedup();
    counts.retain(|&threads| largest.div_ceil(threads) <= MOST_THREAD_POINTS);
    counts
}

/// All ways of laying a kernel over threads that keep to what is chosen for it, the best first.
pub(super) fn candidates(problem: &Problem, planner: &dyn Planner) -> Vec<Candidate> {
    let stages = &problem.kernel.stages;
    let work = stages.iter().map(|stage| Work::new(problem, stage)).collect();
    let sweeps = stages.iter().map(|stage| possible_sweep(problem, stage)).collect();
    let (search, largest) = (
        Search { problem, planner, work, sweeps },
        stages.iter().map(Stage::points).fold(1, usize::max),
    );
    let mut counts = thread_counts(problem, largest);
    if let Some(chosen) = problem.chosen(KernelKnob::Threads) {
        counts.retain(|&threads| threads == chosen);
    }
    let candidate = |threads: usize| {
        // A thread may hold more than its share of points where a radix does not divide evenly.
        let share = largest.div_ceil(threads);
        [share + share / 3, share + LARGEST_RADIX]
            .into_iter()
            .map(|most| search.candidates(threads, most))
            .find(|candidates| !candidates.is_empty())
    };
    let mut candidates: Vec<Candidate> =
        counts.into_iter().filter_map(candidate).flatten().collect();
    candidates.sort_by(|a, b| a.effort.total_cmp(&b.effort));
    candidates
}

impl Search<'_> {
    fn candidates(&self, threads: usize, most_points: usize) -> Vec<Candidate> {
        let (problem, most) = (self.problem, self.problem.target.max_workgroup_size as usize);
        let mut counts = match problem.chosen(KernelKnob::Rows) {
            Some(rows) => Vec::from_iter(Some(rows).filter(|&it| problem.has_room_for(it))),
            None => self.planner.bundles(problem, threads),
        };
        counts.retain(|bundles| threads * bundles <= most);
        let cheapest = |shuns_conflicts: bool| -> Option<Vec<Vec<usize>>> {
            counts.first()?;
            self.work.iter().map(|it| it.cheapest(threads, most_points, shuns_conflicts)).collect()
        };
        // Radices that meet bank conflicts may still be better than those of a further pass.
        let ways = [true, false].into_iter().take(1 + usize::from(problem.strategies.thorough));
        let mut ways = Vec::from_iter(ways.filter_map(cheapest));
        ways.dedup();
        ways.into_iter().flat_map(|radices| self.with_radices(threads, radices, &counts)).collect()
    }

    /// A candidate for each of these `counts` of bundles that can be taken.
    fn with_radices(
        &self,
        threads: usize,
        radices: Vec<Vec<usize>>,
        counts: &[usize],
    ) -> Vec<Candidate> {
        let (problem, most) = (self.problem, self.problem.target.max_workgroup_size as usize);
        let mut features = Features::default();
        features[Feature::Thread] = 1.0;
        let passes = self.work.iter().zip(&radices);
        let points =
            passes.map(|(work, radices)| work.count(radices, threads, &mut features)).collect();
        let row = Candidate {
            threads,
            bundles: 1,
            thread_bundles: 1,
            resident: 1,
            radices,
            points,
            sweeps: Vec::new(),
            held: 0,
            totals: Features::default(),
            features,
            effort: 0.0,
        };
        let with_bundles = |bundles: usize| {
            let mut candidate = Candidate { bundles, ..row.clone() };
            for (number, &sweep) in self.sweeps.iter().enumerate() {
                coalescing::count(problem, &mut candidate, number, sweep);
            }
            candidate.features.repeat(threads as f64);
            (candidate.workgroup_size() <= most && self.planner.judge(problem, &mut candidate))
                .then_some(candidate)
        };
        counts.iter().copied().filter_map(with_bundles).collect()
    }
}
