//! Writes kernel IR for the threads of a GPU, as its plan says. It makes no choice that a plan could hold.
//!
//! Values live in registers. A transform is a few passes of generated codelets in Stockham's order.
//! Wherever a thread needs an element that another computed, the workgroup exchanges through shared
//! memory; where the positions are equal as expressions, the value stays where it is.

pub(crate) mod abreast;
mod banks;
mod by_data;
mod discard;
mod exchange;
mod formula;
mod loads;
mod mapping;
mod prefetch;
pub(crate) mod relay;
mod stages;
mod state;
mod stores;
mod sweep;
mod timetable;
mod transform;

use fftsmith_ir::{Kernel, Launch, Target};
use fftsmith_optimizer::ScheduledKernel;

use self::state::Emitter;
use crate::error::CodegenError;
use crate::plan::ThreadPlan;
use crate::tables::Tables;
use crate::writer::on_host;

/// A kernel that has a launch to itself.
pub(crate) fn emit(
    scheduled: &ScheduledKernel,
    plan: &ThreadPlan,
    target: &Target,
    tables: &mut Tables,
) -> Result<(Kernel, Launch), CodegenError> {
    let mut emitter = Emitter::new(scheduled, plan, target, tables);
    emitter.stages()?;
    let (groups, transforms_per_workgroup) =
        (on_host(&emitter.grid.groups)?, emitter.grid.transforms);
    let (kernel, arguments) = emitter.finish();
    Ok((kernel, Launch { kernel: 0, groups, arguments, transforms_per_workgroup }))
}
