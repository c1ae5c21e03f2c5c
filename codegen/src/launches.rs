//! Writes each kernel of a schedule in the way that its plan says, and gives it a launch.

use fftsmith_ir::{Kernel, Launch, Target};
use fftsmith_optimizer::{Index, Schedule};

use crate::emitter::{self, abreast, relay};
use crate::error::CodegenError;
use crate::loops;
use crate::plan::{KernelPlan, ProgramPlan};
use crate::tables::Tables;

/// The kernels and tables of a program so far.
pub(crate) struct Parts<'a> {
    pub target: &'a Target,
    pub kernels: Vec<Kernel>,
    pub tables: Tables,
}

impl Parts<'_> {
    /// A launch for each kernel of a schedule, and the bytes of their workspace.
    pub fn launches(
        &mut self,
        schedule: &Schedule,
        plan: &ProgramPlan,
    ) -> Result<(Vec<Launch>, Index), CodegenError> {
        let (mut launches, mut workspace) = (Vec::new(), schedule.workspace.clone());
        while let Some(scheduled) = schedule.kernels.get(launches.len()) {
            let starts_here =
                |number: usize| schedule.relays[number].kernels.start == launches.len();
            if let Some(relay) = plan.relays.iter().find(|it| starts_here(it.relay)) {
                let joined = relay::join(relay, schedule, plan, self.target, &mut self.tables)?;
                let kernel = self.number(joined.kernel);
                launches.extend(joined.launches.into_iter().map(|it| Launch { kernel, ..it }));
                workspace = workspace.greater(joined.workspace);
                continue;
            }
            if let Some(run) = plan.abreast.iter().find(|it| it.start == launches.len()) {
                let (kernels, plans) = (&schedule.kernels[run.clone()], &plan.threads(run.clone()));
                let (kernel, own) = abreast::join(kernels, plans, self.target, &mut self.tables)?;
                let kernel = self.number(kernel);
                launches.extend(own.into_iter().map(|it| Launch { kernel, ..it }));
                continue;
            }
            let (kernel, launch) = match &plan.kernels[launches.len()] {
                KernelPlan::Threads(own) => {
                    emitter::emit(scheduled, own, self.target, &mut self.tables)?
                }
                KernelPlan::Loops(own) => {
                    loops::emit(scheduled, own, self.target, &mut self.tables)?
                }
            };
            launches.push(Launch { kernel: self.number(kernel), ..launch });
        }
        Ok((launches, workspace))
    }

    /// A kernel's position in the program.
    fn number(&mut self, kernel: Kernel) -> usize {
        self.kernels.iter().position(|known| *known == kernel).unwrap_or_else(|| {
            self.kernels.push(kernel);
            self.kernels.len() - 1
        })
    }
}
