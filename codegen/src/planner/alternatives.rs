//! Other plans of a kernel that tuning may try.

use std::collections::BTreeSet;

use fftsmith_optimizer::{Choices, KernelKnob, Knob, LARGEST_RADIX};

use super::family::Planner;
use super::problem::Problem;
use super::search::candidates;
use crate::plan::ThreadPlan;
use crate::radices::{factorings, text};

/// The most values of one knob that are worth a compile.
const MOST_VALUES: usize = 8;

/// The radices of the longest transform in the opposite order, and the likeliest others.
fn radices(problem: &Problem, planner: &dyn Planner, plan: &ThreadPlan) -> Vec<String> {
    let passes = plan.stages.iter().filter_map(|stage| stage.passes.as_ref());
    let length = |radices: &[usize]| radices.iter().product::<usize>();
    let Some(own) = passes.map(|it| &it.radices).min_by_key(|it| std::cmp::Reverse(length(it)))
    else {
        return Vec::new();
    };
    let judged = |radices: Vec<usize>| {
        let choices =
            problem.choices.with(Knob::Kernel(problem.number, KernelKnob::Radices), text(&radices));
        let effort =
            candidates(&Problem { choices: &choices, ..problem.clone() }, planner).first()?.effort;
        Some((effort, text(&radices)))
    };
    let mut others = Vec::from_iter(
        factorings(length(own), LARGEST_RADIX, own.len() + 1).into_iter().filter_map(judged),
    );
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    let reversed = Vec::from_iter(own.iter().rev().copied());
    [text(&reversed)].into_iter().chain(others.into_iter().map(|it| it.1)).collect()
}

/// Each differs in this knob from the choices that gave `plan`.
pub(super) fn of(
    problem: &Problem,
    planner: &dyn Planner,
    plan: &ThreadPlan,
    knob: KernelKnob,
) -> Vec<Choices> {
    let texts = |counts: Vec<usize>| {
        counts.into_iter().filter(|&it| it > 0).map(|it| it.to_string()).collect()
    };
    let values: Vec<String> = match knob {
        KernelKnob::Radices => radices(problem, planner, plan),
        KernelKnob::Threads => {
            let mut seen = BTreeSet::new();
            let counts = candidates(problem, planner).into_iter().map(|it| it.threads);
            texts(counts.filter(|&threads| seen.insert(threads)).collect())
        }
        KernelKnob::Rows => {
            let rows = plan.bundles / plan.thread_bundles;
            texts([1, 2, 3, 6, 8, 16].map(|quarters| rows * quarters / 4).into())
        }
        KernelKnob::Resident => {
            let most = problem.target.unit_threads as usize / plan.threads;
            let counts =
                [plan.resident / 2, plan.resident - 1, plan.resident + 1, plan.resident + 2];
            texts(counts.into_iter().filter(|&it| it <= most).collect())
        }
        KernelKnob::Across => Vec::new(),
        _ => vec![false.to_string(), true.to_string()],
    };
    let with = |value| problem.choices.with(Knob::Kernel(problem.number, knob), value);
    values.into_iter().take(MOST_VALUES).map(with).collect()
}
