//! What the kernels of GPUs and of CPUs have in common: their launch arguments, and the instructions
//! of indices, pointwise operations, generators and folds.

mod elements;
mod folds;
mod integers;
mod lanes;
mod pointwise;
mod roots;
mod wide_integers;

use std::hash::BuildHasher;

use fftsmith_dsl::DType;
use fftsmith_ir::{Argument, Builder, Expr, Kernel, Param, Scalar, Target, Type, Value};
use fftsmith_optimizer::{Buffer, Index, Leg, ScheduledKernel, arithmetic};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) use self::elements::{integer_of, is_storage, stored_scalar};
pub(crate) use self::folds::Running;
pub(crate) use self::integers::narrowest;
pub(crate) use self::lanes::{by_lane, is_for_vectors};
pub(crate) use self::pointwise::may_branch;
pub(crate) use self::roots::is_listed;
use crate::arithmetic::Arithmetic;
use crate::error::CodegenError;
use crate::tables::{Recipe, Tables};

/// The variables of indices once they are a thread's. The lanes of a CPU stand for the threads of a GPU.
pub(crate) const THREAD: usize = 0;
pub(crate) const LANE: usize = THREAD;
pub(crate) const GROUP: usize = 1;
/// The device's own number for a workgroup, where that is not `GROUP`.
pub(crate) const DEALT: usize = 2;
/// The counter of a CPU's outermost loop. Those of the loops inside it follow.
pub(crate) const FIRST_COUNTER: usize = 3;

pub(crate) fn on_host(index: &Index) -> Result<Expr, CodegenError> {
    index.to_expr().ok_or_else(|| CodegenError::NotOnHost(index.to_string()))
}

/// The type in which a part of `dtype` is held.
pub(crate) fn scalar(dtype: DType) -> Scalar {
    if arithmetic(dtype, false) == DType::Float64 { Scalar::F64 } else { Scalar::F32 }
}

/// The real numbers in a value.
pub(crate) fn parts(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}

/// A symbol from a kernel's transforms and its content.
pub(crate) fn name(kernel: &Kernel, parts: &[ScheduledKernel]) -> String {
    let lengths = parts.iter().flat_map(ScheduledKernel::lengths).map(|it| format!("{it}_"));
    format!("fftsmith_{}{:08x}", lengths.collect::<String>(), FxBuildHasher.hash_one(kernel) as u32)
}

/// A kernel while it is written.
pub(crate) struct Writer<'a> {
    pub kernel: &'a ScheduledKernel,
    pub target: &'a Target,
    pub builder: Builder,
    /// The lanes of each value, and the last of those that stand for a point.
    pub lanes: usize,
    pub last_lane: Index,
    /// The number of the iteration, inside a GPU's loop.
    pub iteration: Option<Value>,
    /// Those of a CPU's open loops.
    pub counters: Vec<Value>,
    /// The integer that data gives to the access which is being written.
    pub data: Option<Value>,
    /// Whether a twiddle that an earlier stage had is computed again.
    pub recomputes: bool,
    /// The first exponent of each run of roots that has been computed.
    computed: Vec<Index>,
    /// Whether memory that the kernel overwrites or discards has been read since the last barrier.
    pub unfenced_loads: bool,
    /// The kernel's part in a relay.
    pub leg: Option<&'a Leg>,
    /// In a launch that several kernels share, what stands for the number of the workgroup.
    pub group: Option<Value>,
    /// The number of the workgroup, if that is not the device's own.
    pub renumbered: Option<Index>,
    /// This kernel's arguments, with the numbers of their parameters.
    pub arguments: Vec<(Argument, u32)>,
    /// The stored form of a value that has one, so that moving it converts nothing.
    stored_forms: FxHashMap<(Value, DType), Value>,
    tables: &'a mut Tables,
}

impl<'a> Writer<'a> {
    pub fn new(
        kernel: &'a ScheduledKernel,
        target: &'a Target,
        lanes: usize,
        tables: &'a mut Tables,
    ) -> Self {
        Self {
            kernel,
            target,
            builder: Builder::default(),
            lanes,
            last_lane: (lanes - 1).into(),
            iteration: None,
            counters: Vec::new(),
            data: None,
            recomputes: false,
            computed: Vec::new(),
            unfenced_loads: false,
            leg: None,
            group: None,
            renumbered: None,
            arguments: Vec::new(),
            stored_forms: FxHashMap::default(),
            tables,
        }
    }

    /// The type of a part of `dtype` in all lanes.
    pub fn part_type(&self, dtype: DType) -> Type {
        scalar(dtype).by(self.lanes as u8)
    }

    pub fn math(&mut self, dtype: DType) -> Arithmetic<'_> {
        let ty = self.part_type(dtype);
        Arithmetic {
            packed: self.target.packed_f32 && ty == Type::F32,
            keeps_signs: self.target.is_cpu(),
            builder: &mut self.builder,
            ty,
        }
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

    /// The kernel, still without a name, and its arguments.
    pub fn finish(self, threads: usize, shared_bytes: usize) -> (Kernel, Vec<Argument>) {
        let kernel = self.builder.finish(String::new(), threads as u32, shared_bytes as u32);
        (kernel, self.arguments.into_iter().map(|argument| argument.0).collect())
    }
}
