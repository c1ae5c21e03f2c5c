//! Picks the independent kernels that share a launch.
//!
//! They must want the same of a compute unit, so that none is slower than it would be alone.

use std::ops::Range;

use fftsmith_optimizer::Schedule;

use super::relay::{MOST_ARGUMENTS, Solved, arguments};
use crate::plan::ThreadPlan;

/// The code of more would not stay in the instruction cache.
const MOST_KERNELS: usize = 8;

/// `plans` are those of the `solved` kernels.
pub(super) fn runs(
    schedule: &Schedule,
    solved: &[Solved],
    plans: &[ThreadPlan],
) -> Vec<Range<usize>> {
    let needs = |number: usize| {
        let (plan, problem) = (&plans[number], &solved[number].0);
        let can_share = problem.frame.is_none();
        can_share.then_some((plan.threads, plan.resident, plan.ordering.map(|it| it.wanted)))
    };
    let words = |number: usize| arguments(solved[number].0.kernel, &solved[number].1);
    let mut runs: Vec<Range<usize>> = Vec::new();
    for independent in &schedule.independent {
        for number in independent.clone() {
            let joins = |run: &&mut Range<usize>| {
                run.start >= independent.start
                    && run.len() < MOST_KERNELS
                    && needs(number).is_some_and(|own| needs(run.start) == Some(own))
                    && (run.start..=number).map(words).sum::<usize>() <= MOST_ARGUMENTS
            };
            match runs.last_mut().filter(joins) {
                Some(run) => run.end += 1,
                None => runs.push(number..number + 1),
            }
        }
    }
    runs.retain(|run| run.len() > 1);
    runs
}
