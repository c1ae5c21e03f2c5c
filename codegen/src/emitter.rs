//! The state of a kernel while it is written, and its launch arguments.

use std::hash::BuildHasher;

use fftsmith_dsl::DType;
use fftsmith_ir::{Argument, Builder, Expr, Kernel, Param, Scalar, Target, Type, Value};
use fftsmith_optimizer::{Action, Buffer, Index, Kernel as Scheduled, arithmetic};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::CodegenError;
use crate::arithmetic::Arithmetic;
use crate::exchange::{Held, Shared};
use crate::geometry::Geometry;
use crate::occupancy::available_registers;
use crate::order::reorder;
use crate::tables::{Recipe, Tables};

pub(crate) fn on_host(index: &Index) -> Result<Expr, CodegenError> {
    index.to_expr().ok_or_else(|| CodegenError::NotOnHost(index.to_string()))
}

/// The type in which a part of `dtype` is held.
pub(crate) fn scalar(dtype: DType) -> Scalar {
    if arithmetic(dtype, false) == DType::Float64 { Scalar::F64 } else { Scalar::F32 }
}

pub(crate) struct Emitter<'a> {
    pub kernel: &'a Scheduled,
    pub geometry: &'a Geometry,
    pub target: &'a Target,
    pub builder: Builder,
    /// The results of the stages so far.
    pub held: Vec<Held>,
    pub shared: Shared,
    /// The number of the iteration, inside the loop.
    pub iteration: Option<Value>,
    /// Whether memory that the kernel overwrites has been read since the last barrier.
    pub unfenced_loads: bool,
    /// The stored form of each lane of a value that has one, so that moving it converts nothing.
    pub stored_forms: FxHashMap<(Value, DType), Vec<Value>>,
    tables: &'a mut Tables,
    arguments: Vec<Argument>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        kernel: &'a Scheduled,
        geometry: &'a Geometry,
        target: &'a Target,
        tables: &'a mut Tables,
    ) -> Self {
        Self {
            kernel,
            geometry,
            target,
            builder: Builder::default(),
            held: Vec::new(),
            shared: Shared::default(),
            iteration: None,
            unfenced_loads: false,
            stored_forms: FxHashMap::default(),
            tables,
            arguments: Vec::new(),
        }
    }

    /// The type of a part of `dtype` in all lanes.
    pub fn part_type(&self, dtype: DType) -> Type {
        scalar(dtype).by(self.geometry.lanes as u8)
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
        let number = match self.arguments.iter().position(|known| *known == argument) {
            Some(number) => number as u32,
            None => {
                self.arguments.push(argument);
                self.builder.add_param(param)
            }
        };
        self.builder.param(number)
    }

    pub fn table(&mut self, recipe: Recipe) -> Value {
        let number = self.tables.number(recipe);
        self.argument(Argument::Table(number), Param::ReadOnly)
    }

    pub fn buffer(&mut self, buffer: &Buffer, written: bool) -> Result<Value, CodegenError> {
        let argument = match buffer {
            Buffer::Operand(operand) => Argument::Array(*operand),
            Buffer::Workspace(offset) => Argument::Workspace(on_host(offset)?),
        };
        let overwritten = self.kernel.overwritten.contains(buffer);
        self.unfenced_loads |= overwritten && !written;
        Ok(self.argument(
            argument,
            if written || overwritten { Param::Mutable } else { Param::ReadOnly },
        ))
    }

    /// The kernel, named by its transforms and its content, and its arguments.
    pub fn finish(self) -> (Kernel, Vec<Argument>) {
        let threads = self.geometry.threads() as u32;
        let mut kernel = self.builder.finish(String::new(), threads, self.shared.bytes as u32);
        let by_shared = self.target.unit_shared_bytes / kernel.shared_bytes.max(1);
        kernel.resident_workgroups = (self.geometry.resident as u32).min(by_shared).max(1);
        if let Some(budget) = self.target.budget {
            let available = available_registers(self.target, threads as usize);
            reorder(&mut kernel, budget.thread_registers as usize, available);
            // The order has bounded the registers, and a bound on the allocator could only spill.
            kernel.resident_workgroups = 1;
        }
        let lengths = self.kernel.stages.iter().filter_map(|stage| match stage.action {
            Action::Transform { axis, .. } => Some(format!("{}_", stage.shape[axis])),
            _ => None,
        });
        let hash = FxBuildHasher.hash_one(&kernel) as u32;
        kernel.name = format!("fftsmith_{}{hash:08x}", lengths.collect::<String>());
        (kernel, self.arguments)
    }
}
