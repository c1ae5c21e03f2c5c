//! From a schedule to kernel IR. Internal to `fftsmith`: it has no stable API.
//!
//! Values live in registers. A transform is a few passes of generated codelets in Stockham's order.
//! Wherever a thread needs an element that another computed, the workgroup exchanges through shared
//! memory; where the positions are equal as expressions, the value stays where it is.

mod arithmetic;
mod banks;
mod codelet;
mod elementary;
mod emitter;
mod exchange;
mod formula;
mod geometry;
mod integers;
mod mapping;
mod occupancy;
mod pointwise;
mod roots;
mod stages;
mod stores;
mod tables;
mod transform;

use fftsmith_ir::{Kernel, Launch, Program, Target};
use fftsmith_optimizer::Schedule;

/// Why a schedule has no code. Each is a fault of the compiler or of the target's table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodegenError {
    /// No division of the tiles among threads fits the target's registers.
    #[error("a tile of {points} points does not fit in a workgroup's registers")]
    Registers {
        /// The points of the largest tile.
        points: usize,
    },
    /// An exchange does not fit in shared memory.
    #[error("an exchange of {bytes} bytes does not fit in shared memory")]
    SharedMemory {
        /// Its size.
        bytes: usize,
    },
    /// A size that the host must compute depends on a thread.
    #[error("the size {0} is not known before a launch")]
    NotOnHost(String),
}

/// The kernels, tables and launches of a schedule.
pub fn generate(schedule: &Schedule, target: &Target) -> Result<Program<Kernel>, CodegenError> {
    let mut tables = tables::Tables::default();
    let (mut kernels, mut launches) = (Vec::new(), Vec::new());
    for scheduled in &schedule.kernels {
        let geometry = geometry::Geometry::choose(scheduled, target)?;
        let mut emitter = emitter::Emitter::new(scheduled, &geometry, target, &mut tables);
        emitter.stages()?;
        let (kernel, arguments) = emitter.finish();
        let number = kernels.iter().position(|known| *known == kernel).unwrap_or_else(|| {
            kernels.push(kernel);
            kernels.len() - 1
        });
        launches.push(Launch {
            kernel: number,
            groups: emitter::on_host(&geometry.groups)?,
            arguments,
            transforms_per_workgroup: geometry.transforms(scheduled),
        });
    }
    let workspace = emitter::on_host(&schedule.workspace)?;
    Ok(Program { kernels, launches, tables: tables.finish(), workspace })
}
