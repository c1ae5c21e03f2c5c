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
mod liveness;
mod mapping;
mod occupancy;
mod one_core;
mod order;
mod pointwise;
mod relay;
mod roots;
mod stages;
mod stores;
mod sweep;
mod tables;
mod transform;

use fftsmith_ir::{Kernel, Launch, Program, Setup, Table, Target};
use fftsmith_optimizer::{Index, Kernel as Scheduled, Schedule, set_up};

use emitter::Emitter;
use geometry::Geometry;
use tables::{Recipe, Tables};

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
    let mut parts = Parts { target, kernels: Vec::new(), tables: Tables::default() };
    let (launches, workspace) = parts.launches(schedule)?;
    let mut tables = Vec::new();
    // The set-up of one table may ask for more.
    while let Some(recipe) = parts.tables.recipe(tables.len()) {
        tables.push(parts.table(&recipe)?);
    }
    let workspace = emitter::on_host(&workspace)?;
    Ok(Program { kernels: parts.kernels, launches, tables, workspace })
}

/// The kernels and tables of a program so far.
struct Parts<'a> {
    target: &'a Target,
    kernels: Vec<Kernel>,
    tables: Tables,
}

impl Parts<'_> {
    /// A launch for each kernel of a schedule, and the bytes of their workspace.
    fn launches(&mut self, schedule: &Schedule) -> Result<(Vec<Launch>, Index), CodegenError> {
        let choose = |kernel| Geometry::choose(kernel, self.target, None);
        let geometries: Vec<Geometry> =
            schedule.kernels.iter().map(choose).collect::<Result<_, _>>()?;
        let (mut launches, mut workspace) = (Vec::new(), schedule.workspace.clone());
        while let Some(scheduled) = schedule.kernels.get(launches.len()) {
            let relay = schedule.relays.iter().find(|it| it.kernels.start == launches.len());
            let joined = relay.and_then(|it| {
                relay::join(it, schedule, &geometries, self.target, &mut self.tables).transpose()
            });
            if let Some(joined) = joined.transpose()? {
                let kernel = self.number(joined.kernel);
                launches.extend(joined.launches.into_iter().map(|it| Launch { kernel, ..it }));
                workspace = workspace.greater(joined.workspace);
            } else {
                launches.push(self.launch(scheduled, &geometries[launches.len()])?);
            }
        }
        Ok((launches, workspace))
    }

    fn launch(
        &mut self,
        scheduled: &Scheduled,
        geometry: &Geometry,
    ) -> Result<Launch, CodegenError> {
        let mut emitter = Emitter::new(scheduled, geometry, self.target, &mut self.tables);
        emitter.stages()?;
        let (kernel, arguments) = emitter.finish();
        Ok(Launch {
            kernel: self.number(kernel),
            groups: emitter::on_host(&geometry.groups)?,
            arguments,
            transforms_per_workgroup: geometry.transforms(scheduled),
        })
    }

    /// A kernel's position in the program.
    fn number(&mut self, kernel: Kernel) -> usize {
        self.kernels.iter().position(|known| *known == kernel).unwrap_or_else(|| {
            self.kernels.push(kernel);
            self.kernels.len() - 1
        })
    }

    fn table(&mut self, recipe: &Recipe) -> Result<Table, CodegenError> {
        if let Recipe::Numbers(table, dtype) = recipe
            && let Some(schedule) = set_up(table, *dtype, self.target)
        {
            let (bytes, (launches, size)) =
                (table.entries() * dtype.size(), self.launches(&schedule)?);
            let workspace =
                size.as_usize().ok_or_else(|| CodegenError::NotOnHost(size.to_string()))?;
            return Ok(Table::Computed(Setup { bytes, workspace, launches }));
        }
        Ok(Table::Given(recipe.bytes()))
    }
}
