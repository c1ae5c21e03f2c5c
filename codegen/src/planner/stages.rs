//! Decides for each stage which thread takes which point, so that few values change threads.

use fftsmith_optimizer::{
    Action, FIRST_INNER, Fastest, FormulaStep, Index, Knob, ScheduledKernel, Stage,
};

use super::coalescing::{adjacent, needs_detour};
use super::family::Planner;
use super::gpu::held_registers;
use super::occupancy::{allocated, available_registers};
use super::problem::{Candidate, Problem};
use super::renumbering;

use crate::plan::{Exchanges, Ordering, Passes, Points, Spread, StagePlan, ThreadPlan, Twiddles};

/// How a stage's results lie in the threads.
#[derive(Clone, Copy)]
struct Results {
    spread: Spread,
    /// How many threads in a row hold adjacent points.
    adjacent: usize,
}

struct Walk<'a> {
    kernel: &'a ScheduledKernel,
    problem: &'a Problem<'a>,
    candidate: &'a Candidate,
    /// For each stage so far.
    results: Vec<Results>,
}

/// How far ahead workgroups prefetch, in percent of those that are in flight.
const AHEAD: usize = 75;

/// The workgroups between one that prefetches and the one that loads. A relay has none, since
/// the cache itself is what it waits for. Nor have tiles so large that the cache would lose them first.
fn prefetch(problem: &Problem, candidate: &Candidate) -> Option<usize> {
    let percent = problem.choices.get(Knob::Prefetch).unwrap_or(AHEAD).min(1000);
    let distance = problem.target.units as usize * candidate.resident * percent / 100;
    let waiting = distance * candidate.bundles * problem.tile_bytes;
    let fits = (1..=problem.target.relay_bytes as usize).contains(&waiting);
    (fits && problem.frame.is_none()).then_some(distance)
}

/// The axis along which a point of a stage and its mirror image recall the same two elements, if
/// the `threads` of so many `rows` can take such pairs with few points to spare.
fn mirror_axis(stage: &Stage, rows: usize, threads: usize) -> Option<usize> {
    let recalls = Vec::from_iter(stage.steps.iter().filter_map(|(step, _)| match step {
        FormulaStep::Recall(earlier, at) => Some((earlier, at.clone())),
        _ => None,
    }));
    (0..stage.shape.len()).find(|&axis| {
        let reflected = |variable: usize| {
            let extent = stage.shape[variable - FIRST_INNER];
            let own = Index::variable(variable, extent);
            if variable == FIRST_INNER + axis { -&own + (extent - 1) } else { own }
        };
        let has_image = |(earlier, at): &(&usize, Vec<Index>)| {
            let image = Vec::from_iter(at.iter().map(|it| it.substitute(&reflected)));
            image != *at && recalls.contains(&(earlier, image))
        };
        let (extent, others) = (stage.shape[axis], rows * stage.points() / stage.shape[axis]);
        let points =
            2 * (extent / 2 * others).div_ceil(threads) + extent % 2 * others.div_ceil(threads);
        4 * points <= 5 * (rows * stage.points()).div_ceil(threads) && recalls.iter().any(has_image)
    })
}

/// The whole plan of the candidate that has won.
pub(super) fn complete(
    problem: &Problem,
    candidate: &Candidate,
    planner: &dyn Planner,
) -> ThreadPlan {
    let Problem { kernel, target, strategies, .. } = *problem;
    let mut walk = Walk { kernel, problem, candidate, results: Vec::new() };
    let (threads, room) =
        (candidate.workgroup_size(), planner.exchange_room(target, candidate.resident));
    let ordering = || {
        let available = available_registers(problem, threads);
        let resident = available_registers(problem, threads * candidate.resident);
        let wanted =
            target.budget.map_or(resident, |it| resident.min(it.thread_registers as usize));
        // Between two transforms a thread also holds the factors that it has loaded.
        let held = held_registers(problem, candidate);
        let least = allocated(if kernel.lengths().count() > 1 { held * 3 / 2 } else { held })[1];
        Ordering { wanted: wanted.min(problem.registers), available, least }
    };
    // Twiddles that are kept take about as many registers as the points.
    let kept = allocated(2 * held_registers(problem, candidate))[1];
    let is_tight = kernel.lengths().count() > 1
        && kept > available_registers(problem, threads * candidate.resident);
    ThreadPlan {
        threads,

        bundles: candidate.bundles,
        bundle_threads: candidate.threads,
        thread_bundles: candidate.thread_bundles,
        slab_axes: problem.frame.map_or(0, |frame| frame.slab_axes),
        resident: candidate.resident,
        stages: (0..kernel.stages.len()).map(|number| walk.stage(number)).collect(),
        exchanges: Exchanges { room, thorough: strategies.thorough },
        twiddles: Twiddles { anew: is_tight, ..strategies.twiddles },
        ordering: strategies.ordering.then(ordering),
        prefetch: prefetch(problem, candidate),
        chiplets: renumbering::chiplets(problem, candidate),
    }
}

impl Walk<'_> {
    fn stage(&mut self, number: usize) -> StagePlan {
        let (plan, results) = match self.kernel.stages[number].action {
            Action::Transform { .. } => self.transform(number),
            _ => {
                let (points, spread) = self.own_points(number);
                let adjacent = match spread {
                    Spread::Flat(_) => self.candidate.workgroup_size(),
                    Spread::Bundled(_) => self.candidate.threads,
                };
                (StagePlan { points, passes: None }, Results { spread, adjacent })
            }
        };
        self.results.push(results);
        plan
    }

    /// The direction of a stage's largest access to memory, or else of the threads in the latest
    /// stage that it reads.
    fn direction(&self, number: usize) -> Option<Fastest> {
        let inherited = || {
            let in_place = (0..number).rev().find(|&it| self.kernel.reads_in_place(number, it));
            let (Spread::Bundled(direction) | Spread::Flat(direction)) =
                self.results[in_place.or(number.checked_sub(1))?].spread;
            direction.filter(|&direction| in_place.is_some() || direction == Fastest::Rows)
        };
        self.kernel.stages[number].fastest.or_else(inherited)
    }

    /// The points for a formula apart from any transform. They are those that a thread holds
    /// already, unless memory wants another order.
    fn own_points(&self, number: usize) -> (Points, Spread) {
        let (stage, direction) = (&self.kernel.stages[number], self.direction(number));
        if let Some(sweep) = self.candidate.sweeps[number] {
            return (Points::Sweep(sweep), Spread::Flat(direction));
        }
        let spread = match needs_detour(self.problem, stage, self.candidate.threads) {
            true => Spread::Flat(direction),
            false => Spread::Bundled(direction),
        };
        let suits = |&earlier: &usize| {
            let held = self.results[earlier];
            let coalesced =
                held.spread == spread && !needs_detour(self.problem, stage, held.adjacent);
            self.kernel.reads_in_place(number, earlier) && (stage.fastest.is_none() || coalesced)
        };
        match (0..number).rev().find(suits) {
            Some(earlier) => (Points::Of(earlier), self.results[earlier].spread),
            None => {
                let Candidate { threads, bundles, .. } = *self.candidate;
                let rows = if spread == Spread::Flat(direction) { bundles } else { 1 };
                let axis = mirror_axis(stage, rows, rows * threads);
                (axis.map_or(Points::Spread(spread), |axis| Points::Mirrored(spread, axis)), spread)
            }
        }
    }

    /// The radices of a stage: reversed if it starts where a transform in the usual order ends.
    fn radices(&self, number: usize) -> Vec<usize> {
        let all = &self.candidate.radices;
        let follows = |later: usize| {
            (0..later)
                .rev()
                .find(|&it| all[it] == all[later] && self.kernel.reads_in_place(later, it))
        };
        let chain = std::iter::successors(Some(number), |&stage| follows(stage)).count();
        let mut radices = all[number].clone();
        if chain % 2 == 0 {
            radices.reverse();
        }
        radices
    }

    fn transform(&self, number: usize) -> (StagePlan, Results) {
        let (stages, threads) = (&self.kernel.stages, self.candidate.threads);
        let (stage, first) = (&stages[number], self.direction(number));
        let reader = (number + 1..stages.len()).find(|&it| self.kernel.reads_in_place(it, number));
        let last = reader.and_then(|reader| stages[reader].fastest).or(first);
        let passes = Passes { radices: self.radices(number), first, last };
        let detour =
            needs_detour(self.problem, stage, adjacent(stage, passes.radices[0], first, threads));
        let points = match detour && !stage.recalls() || self.candidate.sweeps[number].is_some() {
            true => self.own_points(number).0,
            false => Points::Butterflies,
        };
        let count = passes.radices.len();
        let direction = if count == 1 { first } else { last };
        let adjacent = adjacent(stage, passes.radices[count - 1], direction, threads);
        (
            StagePlan { points, passes: Some(passes) },
            Results { spread: Spread::Bundled(direction), adjacent },
        )
    }
}
