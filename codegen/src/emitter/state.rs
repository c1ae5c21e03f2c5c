//! The state of a kernel while it is written, and its launch arguments.

use std::hash::BuildHasher;

use fftsmith_dsl::DType;
use fftsmith_ir::{Argument, Builder, Expr, Kernel, Param, Scalar, Target, Type, Value};
use fftsmith_optimizer::{Action, Buffer, Index, Leg, ScheduledKernel, arithmetic};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::mapping::{Grid, Point};
use crate::arithmetic::{Arithmetic, Pair};
use crate::error::CodegenError;
use crate::ordering::reorder;
use crate::plan::KernelPlan;
use crate::tables::{Recipe, Tables};

pub(crate) fn on_host(index: &Index) -> Result<Expr, CodegenError> {
    index.to_expr().ok_or_else(|| CodegenError::NotOnHost(index.to_string()))
}

/// The type in which a part of `dtype` is held.
pub(crate) fn scalar(dtype: DType) -> Scalar {
    if arithmetic(dtype, false) == DType::Float64 { Scalar::F64 } else { Scalar::F32 }
}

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
    /// The bytes that threads may still be reading.
    pub being_read: std::ops::Range<usize>,
}

pub(crate) struct Emitter<'a> {
    pub kernel: &'a ScheduledKernel,
    pub plan: &'a KernelPlan,
    pub grid: Grid<'a>,
    pub target: &'a Target,
    pub builder: Builder,
    /// The results of the stages so far.
    pub held: Vec<Held>,
    pub shared: Shared,
    /// The number of the iteration, inside the loop.
    pub iteration: Option<Value>,
    /// The integer that data gives to the access which is being written.
    pub data: Option<Value>,
    /// Whether memory that the kernel overwrites or discards has been read since the last barrier.
    pub unfenced_loads: bool,
    /// Whether it has prefetched outside the loop, and inside.
    pub has_prefetched: [bool; 2],
    /// The stored form of each lane of a value that has one, so that moving it converts nothing.
    pub stored_forms: FxHashMap<(Value, DType), Vec<Value>>,
    /// The kernel's part in a relay.
    pub leg: Option<&'a Leg>,
    /// In a launch that several kernels share, what stands for the number of the workgroup.
    pub group: Option<Value>,
    tables: &'a mut Tables,
    /// This kernel's arguments, with the numbers of their parameters.
    pub arguments: Vec<(Argument, u32)>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        kernel: &'a ScheduledKernel,
        plan: &'a KernelPlan,
        target: &'a Target,
        tables: &'a mut Tables,
    ) -> Self {
        Self {
            kernel,
            plan,
            grid: Grid::new(kernel, plan),
            target,
            builder: Builder::default(),
            held: Vec::new(),
            shared: Shared::default(),
            iteration: None,
            data: None,
            unfenced_loads: false,
            has_prefetched: [false; 2],
            stored_forms: FxHashMap::default(),
            leg: None,
            group: None,
            tables,
            arguments: Vec::new(),
        }
    }

    /// The type of a part of `dtype` in all lanes.
    pub fn part_type(&self, dtype: DType) -> Type {
        scalar(dtype).by(self.plan.lanes as u8)
    }

    pub fn math(&mut self, dtype: DType) -> Arithmetic<'_> {
        let ty = self.part_type(dtype);
        Arithmetic {
            packed: self.target.packed_f32 && ty == Type::F32,
            builder: &mut self.builder,
            ty,
        }
    }

    pub fn barrier(&mut self) {
        self.builder.barrier();
        self.unfenced_loads = false;
    }

    pub fn argument(&mut self, argument: Argument, param: Param) -> Value {
        let number = self.parameter(argument, param);
        self.builder.param(number)
    }

    fn parameter(&mut self, argument: Argument, param: Param) -> u32 {
        let known = self.arguments.iter().find(|known| known.0 == argument).map(|known| known.1);
        known.unwrap_or_else(|| {
            let number = self.builder.add_param(param);
            self.arguments.push((argument, number));
            number
        })
    }

    pub fn table(&mut self, recipe: Recipe) -> Value {
        let number = self.tables.number(recipe);
        self.argument(Argument::Table(number), Param::ReadOnly)
    }

    /// The address of a buffer that is loaded or written now.
    pub fn buffer(&mut self, buffer: &Buffer, written: bool) -> Result<Value, CodegenError> {
        let is_spent = self.leg.is_some_and(|it| it.spent.iter().any(|it| it.buffer == *buffer));
        self.unfenced_loads |= (self.kernel.overwritten.contains(buffer) || is_spent) && !written;
        self.pointer(buffer, written)
    }

    /// The same for any other use.
    pub fn pointer(&mut self, buffer: &Buffer, written: bool) -> Result<Value, CodegenError> {
        let argument = match buffer {
            Buffer::Operand(operand) => Argument::Array(*operand),
            Buffer::Workspace(offset) => Argument::Workspace(on_host(offset)?),
        };
        let (overwritten, leg) = (self.kernel.overwritten.contains(buffer), self.leg);
        let mutable = written || overwritten || leg.is_some_and(|it| it.mutable.contains(buffer));
        let number =
            self.parameter(argument, if mutable { Param::Mutable } else { Param::ReadOnly });
        if leg.is_some_and(|it| it.streamed.contains(buffer)) {
            self.builder.stream(number);
        }
        Ok(self.builder.param(number))
    }

    /// The kernel and its arguments.
    pub fn finish(self) -> (Kernel, Vec<Argument>) {
        let threads = self.plan.threads as u32;
        let kernel = self.builder.finish(String::new(), threads, self.shared.bytes as u32);
        let kernel = labelled(kernel, std::slice::from_ref(self.kernel), self.plan, self.target);
        (kernel, self.arguments.into_iter().map(|argument| argument.0).collect())
    }
}

/// A kernel with a name from its transforms and its content, ordered as the plan says.
pub(crate) fn labelled(
    mut kernel: Kernel,
    parts: &[ScheduledKernel],
    plan: &KernelPlan,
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
    let lengths = parts.iter().flat_map(|it| &it.stages).filter_map(|stage| match stage.action {
        Action::Transform { axis, .. } => Some(format!("{}_", stage.shape[axis])),
        _ => None,
    });
    let hash = FxBuildHasher.hash_one(&kernel) as u32;
    kernel.name = format!("fftsmith_{}{hash:08x}", lengths.collect::<String>());
    kernel
}
