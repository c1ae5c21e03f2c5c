//! What the planners of threads each decide in their own way.

use fftsmith_ir::Target;

use super::problem::{Candidate, Problem, Strategies};

pub(super) trait Planner {
    /// The strategies of a kernel for which nothing is chosen.
    fn strategies(&self, target: &Target) -> Strategies;

    /// The numbers of bundles in a workgroup that are worth trying, with this many threads each.
    fn bundles(&self, problem: &Problem, threads: usize) -> Vec<usize>;

    /// Adds the features that slow a candidate, gives it its effort, and says whether it can be taken.
    fn judge(&self, problem: &Problem, candidate: &mut Candidate) -> bool;

    /// Makes the last decisions about the candidate that has won.
    fn finish(&self, problem: &Problem, candidate: &mut Candidate);

    /// The shared memory that exchanges keep within, where this many workgroups share a unit.
    fn exchange_room(&self, target: &Target, resident: usize) -> usize;
}
