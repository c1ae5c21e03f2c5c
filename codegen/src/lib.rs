//! From a schedule to kernel IR. Internal to `fftsmith`: it has no stable API.
//!
//! [`plan`] decides how each kernel is laid over threads or loops, and [`emit`] writes what it says.

mod arithmetic;
mod codelet;
mod dense;
mod elementary;
mod emitter;
mod error;
mod launches;
mod loops;
mod ordering;
mod plan;
mod planner;
mod radices;
mod search;
mod tables;
mod writer;

use fftsmith_ir::{Kernel, Program, Setup, Table, Target};
use fftsmith_optimizer::{Choices, Schedule, set_up};

use launches::Parts;
use tables::{Recipe, Tables};
use writer::on_host;

pub use error::CodegenError;
pub use plan::{
    Exchanges, KernelPlan, LoopPasses, LoopPlan, LoopStage, Ordering, Passes, Points, ProgramPlan,
    RelayPlan, Spread, StagePlan, Sweep, ThreadPlan, Twiddles,
};
pub use planner::{features, other_plans, plan};
pub use search::schedule;

/// Plans a schedule, and emits it.
pub fn generate(
    schedule: &Schedule,
    target: &Target,
    choices: &Choices,
) -> Result<Program<Kernel>, CodegenError> {
    emit(schedule, &plan(schedule, target, choices)?, target)
}

/// The kernels, tables and launches of a schedule with its plan.
pub fn emit(
    schedule: &Schedule,
    plan: &ProgramPlan,
    target: &Target,
) -> Result<Program<Kernel>, CodegenError> {
    let mut parts = Parts { target, kernels: Vec::new(), tables: Tables::default() };
    let (launches, workspace) = parts.launches(schedule, plan)?;
    let mut tables = Vec::new();
    // The set-up of one table may ask for more.
    while let Some(recipe) = parts.tables.recipe(tables.len()) {
        tables.push(table(&mut parts, &recipe)?);
    }
    Ok(Program { kernels: parts.kernels, launches, tables, workspace: on_host(&workspace)? })
}

/// A table's bytes, or for a large one the launches that compute it.
fn table(parts: &mut Parts, recipe: &Recipe) -> Result<Table, CodegenError> {
    if let Recipe::Numbers(table, dtype) = recipe
        && let Some(schedule) = set_up(table, *dtype, parts.target)
    {
        let (launches, size) =
            parts.launches(&schedule, &plan(&schedule, parts.target, &Choices::NONE)?)?;
        let workspace = size.as_usize().ok_or_else(|| CodegenError::NotOnHost(size.to_string()))?;
        let bytes = table.entries() * dtype.size();
        return Ok(Table::Computed(Setup { bytes, workspace, launches }));
    }
    Ok(Table::Given(recipe.bytes()))
}
