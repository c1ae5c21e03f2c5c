//! The plans of a graph that are timed for a fit of the cost model, and what the model sees of each.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fftsmith::Graph;
use fftsmith_codegen::{KernelPlan, ProgramPlan, other_plans};
use fftsmith_dsl::model::dag;
use fftsmith_ir::{Bindings, Feature, Features, Target};
use fftsmith_optimizer::{
    Choices, Index, KernelKnob, Knob, LayoutClass, Schedule, other_schedules,
};
use rayon::prelude::*;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The plans of a graph that are drawn at random, and the best values of a knob that they draw from.
const DRAWN: usize = 18;
const NEAREST: usize = 5;
const KNOBS: [KernelKnob; 4] =
    [KernelKnob::Radices, KernelKnob::Threads, KernelKnob::Rows, KernelKnob::Resident];

/// A graph as it is timed.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub graph: &'a Graph,
    /// The value of its named extent, if it has one.
    pub batch: usize,
    pub target: &'a Target,
}

/// One way of compiling it.
pub struct Candidate {
    /// A hash of its schedule and its plan.
    pub fingerprint: u32,
    /// Choices that give it. Where kernels are planned by duration, they do so with any weights.
    pub choices: Choices,
    /// What placement counts of each kernel, and what planning counts of each launch's kernels.
    pub placed: Vec<Features>,
    pub planned: Vec<Vec<Features>>,
    /// The rows of the call over those that these counts assume.
    pub scale: f64,
}

/// Whether the target's kernels are planned by their duration.
pub fn has_durations(target: &Target) -> bool {
    target.costs[Feature::ArithmeticTime] > 0.0
}

impl Subject<'_> {
    /// Placement's own schedule. Its neighbours are other candidates.
    fn schedule(self, choices: &Choices) -> Outcome<Schedule> {
        let layout = LayoutClass::default();
        Ok(fftsmith_optimizer::optimize(dag(self.graph), self.target, layout, true, choices)?)
    }

    pub fn candidate(self, choices: &Choices) -> Outcome<Candidate> {
        let (schedule, target) = (self.schedule(choices)?, self.target);
        let (report, plan) =
            (schedule.report(), fftsmith_codegen::plan(&schedule, target, choices)?);
        let holds = Vec::from_iter(report.kernels.iter().map(|it| &it.holds));
        // The slack of a relay follows from the weights, and is left out.
        let relays = Vec::from_iter(plan.relays.iter().map(|it| it.relay));
        let fingerprint = hash((serde_json::to_string(&plan.kernels)?, relays, holds)) as u32;
        let bindings = Bindings { extents: vec![self.batch as u64], ..Bindings::default() };
        let rows: Index = schedule.kernels[0].grid.iter().map(|axis| &axis.1).product();
        let rows = rows.to_expr().ok_or("the rows are unknown")?.eval(&bindings)?;
        Ok(Candidate {
            fingerprint,
            choices: if has_durations(target) { pinned(choices, &plan) } else { choices.clone() },
            placed: report.kernels.into_iter().map(|it| it.features).collect(),
            planned: fftsmith_codegen::features(&schedule, target, choices)?,
            scale: rows as f64 / schedule.kernels[0].likely_rows,
        })
    }

    /// The default plan, then those that differ from it in one choice, and on a GPU some that differ
    /// in several.
    pub fn candidates(self) -> Outcome<Vec<Candidate>> {
        let (none, schedule) = (&Choices::NONE, &self.schedule(&Choices::NONE)?);
        let schedules = other_schedules(schedule, self.target, none);
        let mut all = [vec![Choices::NONE], schedules.clone()].concat();
        for (kernel, knob) in
            (0..schedule.kernels.len()).flat_map(|it| KNOBS.map(|knob| (it, knob)))
        {
            all.extend(other_plans(schedule, self.target, none, kernel, knob)?);
        }
        for seed in (0..DRAWN).filter(|_| self.target.wave_size > 1) {
            let from = schedules.get(seed).filter(|_| seed % 3 == 0).unwrap_or(none);
            all.push(self.drawn(from.clone(), seed)?);
        }
        let all = all.par_iter().map(|it| self.candidate(it)).collect::<Outcome<Vec<_>>>()?;
        let mut seen = HashSet::new();
        Ok(all.into_iter().filter(|it| seen.insert(it.fingerprint)).collect())
    }

    /// Choices that differ from `choices` in about half of the kernels' knobs.
    fn drawn(self, mut choices: Choices, seed: usize) -> Outcome<Choices> {
        let schedule = self.schedule(&choices)?;
        for (number, knob) in KNOBS.into_iter().enumerate() {
            for kernel in 0..schedule.kernels.len() {
                let others = other_plans(&schedule, self.target, &choices, kernel, knob)?;
                let draw = hash((seed, number, kernel)) as usize % (2 * NEAREST);
                choices = others.into_iter().take(NEAREST).nth(draw).unwrap_or(choices);
            }
        }
        Ok(choices)
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The choices with all that a plan has decided.
fn pinned(choices: &Choices, plan: &ProgramPlan) -> Choices {
    let mut all = choices.with(Knob::Relays, !plan.relays.is_empty());
    for (number, kernel) in plan.kernels.iter().enumerate() {
        let knob = |knob| Knob::Kernel(number, knob);
        let text =
            |radices: &[usize]| Vec::from_iter(radices.iter().map(usize::to_string)).join("x");
        match kernel {
            KernelPlan::Threads(kernel) => {
                let passes = kernel.stages.iter().filter_map(|stage| stage.passes.as_ref());
                if let Some(longest) =
                    passes.rev().max_by_key(|it| it.radices.iter().product::<usize>())
                {
                    all = all
                        .with(knob(KernelKnob::Radices), text(&longest.radices))
                        .with(knob(KernelKnob::Threads), kernel.bundle_threads)
                        .with(knob(KernelKnob::Rows), kernel.bundles)
                        .with(knob(KernelKnob::Resident), kernel.resident);
                }
            }
            KernelPlan::Loops(kernel) => {
                if let Some(radices) = kernel.longest_radices() {
                    all = all
                        .with(knob(KernelKnob::Radices), text(radices))
                        .with(knob(KernelKnob::Across), kernel.rows > 1)
                        .with(knob(KernelKnob::Rows), kernel.rows);
                }
            }
        }
    }
    all
}
