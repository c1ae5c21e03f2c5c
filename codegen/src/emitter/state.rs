//! The state of a GPU's kernel while it is written.

use std::ops::{Deref, DerefMut};

use fftsmith_dsl::DType;
use fftsmith_ir::{Argument, Kernel, Target};
use fftsmith_optimizer::ScheduledKernel;

use super::mapping::{Grid, Point};
use crate::arithmetic::Pair;
use crate::ordering::reorder;
use crate::plan::ThreadPlan;
use crate::tables::Tables;
use crate::writer::{Writer, name};

/// An array that is spread over the registers of a workgroup.
pub(crate) struct Held {
    pub shape: Vec<usize>,
    pub dtype: DType,
    /// Whether each thread holds points of one bundle only.
    pub is_bundled: bool,
    /// A thread's points, in the groups in which it computed them.
    pub groups: Vec<Vec<Point>>,
    /// The value at each of them, group after group.
    pub values: Vec<Pair>,
}

/// The use of shared memory so far.
#[derive(Default)]
pub(crate) struct Shared {
    pub bytes: usize,
    /// Whether threads may still be reading it.
    pub is_being_read: bool,
}

/// A [`Writer`] that knows which thread holds what.
pub(crate) struct Emitter<'a> {
    pub writer: Writer<'a>,
    pub plan: &'a ThreadPlan,
    pub grid: Grid<'a>,
    /// The results of the stages so far.
    pub held: Vec<Held>,
    pub shared: Shared,
    /// Whether it has prefetched outside the loop, and inside.
    pub has_prefetched: [bool; 2],
}

impl<'a> Deref for Emitter<'a> {
    type Target = Writer<'a>;

    fn deref(&self) -> &Writer<'a> {
        &self.writer
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.writer
    }
}

impl<'a> Emitter<'a> {
    pub fn new(
        kernel: &'a ScheduledKernel,
        plan: &'a ThreadPlan,
        target: &'a Target,
        tables: &'a mut Tables,
    ) -> Self {
        let (mut writer, grid) = (Writer::new(kernel, target, 1, tables), Grid::new(kernel, plan));
        writer.renumbered = plan.chiplets.map(|chiplets| grid.renumbered(chiplets));
        writer.recomputes = plan.twiddles.anew;
        Self {
            writer,
            plan,
            grid,
            held: Vec::new(),
            shared: Shared::default(),
            has_prefetched: [false; 2],
        }
    }

    pub fn barrier(&mut self) {
        self.builder.barrier();
        self.unfenced_loads = false;
    }

    /// The kernel and its arguments.
    pub fn finish(self) -> (Kernel, Vec<Argument>) {
        let (scheduled, target) = (self.kernel, self.target);
        let (kernel, arguments) = self.writer.finish(self.plan.threads, self.shared.bytes);
        (labelled(kernel, std::slice::from_ref(scheduled), self.plan, target), arguments)
    }
}

/// A kernel with a name from its transforms and its content, ordered as the plan says.
pub(crate) fn labelled(
    mut kernel: Kernel,
    parts: &[ScheduledKernel],
    plan: &ThreadPlan,
    target: &Target,
) -> Kernel {
    let by_shared = target.unit_shared_bytes / kernel.shared_bytes.max(1);
    kernel.resident_workgroups = (plan.resident as u32).min(by_shared).max(1);
    if let Some(ordering) = plan.ordering {
        reorder(&mut kernel, ordering.wanted, ordering.available);
        // Under a budget the order has bounded the registers, and a bound on the allocator could only
        // spill. Any other assembler makes an order of its own.
        let fitting = target.unit_registers
            / (kernel.workgroup_size.next_multiple_of(target.wave_size) * ordering.least as u32)
                .max(1);
        let most = if target.budget.is_some() { 1 } else { fitting.max(1) };
        kernel.resident_workgroups = kernel.resident_workgroups.min(most);
    }
    kernel.name = name(&kernel, parts);
    kernel
}
