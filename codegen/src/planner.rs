//! Makes the plan of each kernel.
//!
//! One search serves every GPU, and [`loops`] plans for CPUs. A planner tells that search which strategies to
//! use, how many rows suit a workgroup, and what slows a candidate.

mod abreast;
mod alternatives;
mod coalescing;
mod conflicts;
mod family;
mod gpu;
mod occupancy;
mod passes;
mod problem;
mod relay;
mod renumbering;
mod search;
mod stages;
mod timed;
mod totals;

use fftsmith_ir::{Features, Target};
use fftsmith_optimizer::{Choices, KernelKnob, Schedule, ScheduledKernel, Stage};

use self::family::Planner;
use self::problem::Problem;
use self::relay::Solved;
use crate::error::CodegenError;
use crate::loops;
use crate::plan::{KernelPlan, ProgramPlan, RelayPlan};

/// What is left of choices that no plan of a kernel can keep to.
static NO_CHOICES: Choices = Choices::NONE;

fn planner(kernel: &ScheduledKernel, target: &Target) -> &'static dyn Planner {
    if problem::is_timed(kernel, target) { &timed::Timed } else { &gpu::Gpu }
}

/// The best way for one kernel by itself.
fn solve<'a>(
    schedule: &'a Schedule,
    number: usize,
    target: &'a Target,
    choices: &'a Choices,
) -> Result<Solved<'a>, CodegenError> {
    let kernel = &schedule.kernels[number];
    let planner = planner(kernel, target);
    let best = [choices, &NO_CHOICES].into_iter().find_map(|choices| {
        let problem = Problem::new(kernel, number, target, choices, planner.strategies(target));
        let mut candidate = search::candidates(&problem, planner).into_iter().next()?;
        planner.finish(&problem, &mut candidate);
        Some((problem, candidate))
    });
    best.ok_or_else(|| CodegenError::Registers {
        points: kernel.stages.iter().map(Stage::points).fold(0, usize::max),
    })
}

/// The best way for each kernel, and the relays that are worth joining.
fn solve_all<'a>(
    schedule: &'a Schedule,
    target: &'a Target,
    choices: &'a Choices,
) -> Result<(Vec<Solved<'a>>, Vec<RelayPlan>), CodegenError> {
    let kernels =
        (0..schedule.kernels.len()).map(|number| solve(schedule, number, target, choices));
    let mut kernels: Vec<Solved> = kernels.collect::<Result<_, _>>()?;
    let mut relays = Vec::new();
    for (number, relay) in schedule.relays.iter().enumerate() {
        let Some(legs) = relay::fit(relay, &kernels[relay.kernels.clone()]) else { continue };
        relays.push(RelayPlan { relay: number, slack: relay::slack(&legs) });
        kernels.splice(relay.kernels.clone(), legs);
    }
    for (problem, candidate) in kernels.iter_mut().filter(|it| !it.0.is_timed()) {
        candidate.resident = problem.chosen(KernelKnob::Resident).unwrap_or(candidate.resident);
    }
    Ok((kernels, relays))
}

/// How each kernel of a schedule is best laid over threads, within what is chosen.
pub fn plan(
    schedule: &Schedule,
    target: &Target,
    choices: &Choices,
) -> Result<ProgramPlan, CodegenError> {
    if target.is_cpu() {
        let own = |number| KernelPlan::Loops(loops::plan(schedule, number, target, choices).0);
        return Ok(ProgramPlan {
            kernels: (0..schedule.kernels.len()).map(own).collect(),
            relays: Vec::new(),
            abreast: Vec::new(),
        });
    }
    let (kernels, relays) = solve_all(schedule, target, choices)?;
    let complete = |(problem, candidate): &Solved| {
        let own = if problem.is_timed() { &timed::Timed } else { planner(problem.kernel, target) };
        stages::complete(problem, candidate, own)
    };
    let plans = Vec::from_iter(kernels.iter().map(complete));
    let abreast = abreast::runs(schedule, &kernels, &plans);
    Ok(ProgramPlan {
        kernels: plans.into_iter().map(KernelPlan::Threads).collect(),
        relays,
        abreast,
    })
}

/// The kernels of each launch.
fn launches<'a, 'b>(kernels: &'b [Solved<'a>]) -> impl Iterator<Item = &'b [Solved<'a>]> {
    kernels.chunk_by(|_, next| next.0.frame.is_some_and(|it| it.awaits))
}

/// The time of a schedule with its best plan, if the target's costs can tell.
pub(crate) fn duration(schedule: &Schedule, target: &Target) -> Option<f64> {
    schedule.kernels.iter().any(|kernel| problem::is_timed(kernel, target)).then_some(())?;
    let (kernels, _) = solve_all(schedule, target, &NO_CHOICES).ok()?;
    let time = |legs: &[Solved]| {
        if let [only] = legs { relay::alone(only) } else { relay::duration(legs) }
    };
    Some(launches(&kernels).map(time).sum())
}

/// What the planner counts of each kernel of each launch in that plan, for fitting the weights.
/// The counts are those of the rows that costs assume.
pub fn features(
    schedule: &Schedule,
    target: &Target,
    choices: &Choices,
) -> Result<Vec<Vec<Features>>, CodegenError> {
    if target.is_cpu() {
        return Ok((0..schedule.kernels.len())
            .map(|number| vec![loops::plan(schedule, number, target, choices).1])
            .collect());
    }
    let of_kernel = |(problem, candidate): &Solved| {
        let mut features = candidate.features.clone();
        if !problem.is_timed() {
            features.repeat(problem.kernel.likely_rows);
        }
        features
    };
    let (kernels, _) = solve_all(schedule, target, choices)?;
    Ok(launches(&kernels).map(|legs| legs.iter().map(of_kernel).collect()).collect())
}

/// Other values of one knob of kernel `number`, each beside the rest of the `choices`.
pub fn other_plans(
    schedule: &Schedule,
    target: &Target,
    choices: &Choices,
    number: usize,
    knob: KernelKnob,
) -> Result<Vec<Choices>, CodegenError> {
    let own = match plan(schedule, target, choices)?.kernels.swap_remove(number) {
        KernelPlan::Loops(own) => return Ok(loops::alternatives(&own, number, choices, knob)),
        KernelPlan::Threads(own) => own,
    };
    let planner = planner(&schedule.kernels[number], target);
    let problem = Problem::new(
        &schedule.kernels[number],
        number,
        target,
        choices,
        planner.strategies(target),
    );
    Ok(alternatives::of(&problem, planner, &own, knob))
}
