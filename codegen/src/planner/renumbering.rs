//! Decides whether neighbouring workgroups should share a chiplet, and so its cache.

use fftsmith_optimizer::{Action, FIRST_INNER, FormulaStep, ITERATION, Index, Kind, Knob, Stage};

use super::problem::{Candidate, Problem};
use crate::dense::Dense;

/// Whether each workgroup of so many `rows` has whole cache lines of an array to itself.
fn keeps_to_lines(problem: &Problem, rows: usize, offset: &Index, size: usize) -> bool {
    let (grid, line) = (&problem.kernel.grid, i64::from(problem.target.line_bytes) / size as i64);
    let is_broadcast = grid.iter().any(|axis| offset.variables() >> axis.0 & 1 == 0);
    let mut terms = offset.terms().to_vec();
    terms.sort_by_key(|term| term.1);
    // The adjacent elements of a workgroup so far, and the distance over which the terms reach.
    let (mut run, mut span) = (1, 1_i64);
    for (atom, step) in terms {
        let count = atom.bounds().1.saturating_add(1);
        match *atom.kind() {
            _ if step < span || atom.variables() == 0 => return false,
            Kind::Variable(FIRST_INNER.., _) if step == run => run *= count,
            Kind::Variable(number, _)
                if step == run && grid.last().is_some_and(|it| it.0 == number) =>
            {
                run = if count % rows as i64 == 0 { run * rows as i64 } else { run };
            }
            _ if step % line != 0 => return false,
            _ => {}
        }
        span = span.saturating_add(step.saturating_mul(count - 1));
    }
    !is_broadcast && run % line == 0 && offset.offset() % line == 0
}

/// The chiplets for which workgroups are renumbered, if neighbours may want the same cache lines.
/// Those that each run through their own rows of every large array do not.
pub(super) fn chiplets(problem: &Problem, candidate: &Candidate) -> Option<usize> {
    let Problem { kernel, target, .. } = *problem;
    let shares_lines = |stage: &Stage| {
        let loads = stage.steps.iter().filter_map(|(step, dtype)| match step {
            FormulaStep::Load(_, offset) => Some((offset, dtype.size())),
            _ => None,
        });
        let stores = if let Action::Store(stores) = &stage.action { &stores[..] } else { &[] };
        let stores = stores.iter().map(|it| (&it.offset, stage.steps[it.value].1.size()));
        loads.chain(stores).any(|(offset, size)| {
            offset.variables() << (64 - ITERATION) != 0
                && Dense::of(offset, kernel, stage).is_none()
                && !keeps_to_lines(problem, candidate.bundles, offset, size)
        })
    };
    let is_wanted = || {
        let chosen = problem.choices.get(Knob::Renumbering);
        chosen.unwrap_or_else(|| kernel.stages.iter().any(shares_lines))
    };
    (target.chiplets > 1 && problem.frame.is_none() && is_wanted())
        .then_some(target.chiplets as usize)
}
