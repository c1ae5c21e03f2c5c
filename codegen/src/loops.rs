//! Kernels for a CPU: loops over vectors, in one thread.
//!
//! The lanes of a vector are neighbouring rows, or neighbouring points of one row's tile. Each stage
//! leaves its tile in an array of the scratch, with real and imaginary parts apart, so arithmetic
//! never moves a lane. Lanes move only on the way to and from memory, as the addresses call for.

mod access;
mod counting;
mod folds;
mod formula;
mod order;
mod passes;
mod planner;
mod radices;
mod regimes;
mod scratch;
mod search;
mod shuffles;
mod sites;
mod spacing;
mod stages;
mod state;
mod transform;
mod twiddles;

use fftsmith_ir::{Kernel, Launch, Target};
use fftsmith_optimizer::ScheduledKernel;

pub(crate) use self::planner::{alternatives, plan};
use self::state::Loops;
use crate::error::CodegenError;
use crate::plan::LoopPlan;
use crate::tables::Tables;
use crate::writer::{name, on_host};

/// The kernel that a plan describes, and its launch.
pub(crate) fn emit(
    scheduled: &ScheduledKernel,
    plan: &LoopPlan,
    target: &Target,
    tables: &mut Tables,
) -> Result<(Kernel, Launch), CodegenError> {
    let mut loops = Loops::new(scheduled, plan, target, tables);
    loops.stages(0..scheduled.stages.len())?;
    let (groups, bytes) = (on_host(&loops.rows.groups)?, loops.scratch.peak);
    if bytes > target.shared_bytes as usize {
        return Err(CodegenError::SharedMemory { bytes });
    }
    let (mut kernel, arguments) = loops.writer.finish(1, bytes);
    order::reorder(&mut kernel);
    kernel.name = name(&kernel, std::slice::from_ref(scheduled));
    let transforms_per_workgroup = (plan.rows * scheduled.lines()) as u32;
    Ok((kernel, Launch { kernel: 0, groups, arguments, transforms_per_workgroup }))
}
