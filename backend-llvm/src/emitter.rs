//! The function under construction, and the small steps that lowering and vendors share.

use std::ops::Range;

use fftsmith_ir::{Kernel, Param, Scalar, Type};
use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::llvm_sys::{LLVMAtomicOrdering, core};
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::types::{BasicMetadataTypeEnum, BasicTypeEnum, VectorType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, GlobalValue, IntValue,
};

use crate::Error;

/// The numbers of the address spaces, on which LLVM's GPU targets agree. To x86, both are plain memory.
const GLOBAL: u16 = 1;
const SHARED: u16 = 3;

/// A module with one function, and a position in it.
pub struct Emitter<'c> {
    /// The owner of types and constants.
    pub context: &'c Context,
    /// The module.
    pub module: Module<'c>,
    /// The kernel.
    pub function: FunctionValue<'c>,
    pub(crate) builder: Builder<'c>,
}

impl<'c> Emitter<'c> {
    /// Declares the kernel's parameters and then the number of the first workgroup, or else those of
    /// a CPU's function.
    pub(crate) fn new(
        context: &'c Context,
        machine: &TargetMachine,
        kernel: &Kernel,
        is_gpu: bool,
    ) -> Self {
        let own = match is_gpu {
            true => [&kernel.params[..], &[Param::Integer]].concat(),
            false => vec![Param::ReadOnly, Param::Integer, Param::Integer, Param::Mutable],
        };
        let module = context.create_module(&kernel.name);
        module.set_triple(&machine.get_triple());
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        let type_of = |param: &Param| -> BasicMetadataTypeEnum {
            let scalar = if *param == Param::Integer { Scalar::I64 } else { Scalar::Pointer };
            lane_type(context, scalar).into()
        };
        let params: Vec<_> = own.iter().map(type_of).collect();
        let signature = context.void_type().fn_type(&params, false);
        let function = module.add_function(&kernel.name, signature, None);
        let mark = |place, name| function.add_attribute(place, flag(context, name));
        for name in ["convergent", "norecurse", "nounwind"].into_iter().skip(usize::from(!is_gpu)) {
            mark(AttributeLoc::Function, name);
        }
        for (number, _) in (0..).zip(&own).filter(|(_, p)| **p == Param::ReadOnly) {
            mark(AttributeLoc::Param(number), "noalias");
            mark(AttributeLoc::Param(number), "readonly");
        }
        let builder = context.create_builder();
        builder.position_at_end(context.append_basic_block(function, "entry"));
        Self { context, module, function, builder }
    }

    /// Gives the kernel the attribute `"key"="value"`.
    pub fn attribute(&self, key: &str, value: impl ToString) {
        let attribute = self.context.create_string_attribute(key, &value.to_string());
        self.function.add_attribute(AttributeLoc::Function, attribute);
    }

    /// Declares an array of bytes in shared memory, under a name that no kernel can have.
    pub fn shared_array(&self, bytes: u32) -> GlobalValue<'c> {
        let ty = self.context.i8_type().array_type(bytes);
        let array = self.module.add_global(ty, Some(SHARED.into()), "shared$memory");
        array.set_alignment(16);
        array
    }

    /// Calls the intrinsic `name`, in its variant for the types `overloads`.
    pub fn call(
        &self,
        name: &str,
        overloads: &[BasicTypeEnum<'c>],
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<CallSiteValue<'c>, Error> {
        let function = Intrinsic::find(name)
            .and_then(|intrinsic| intrinsic.get_declaration(&self.module, overloads))
            .ok_or_else(|| Error::Llvm(format!("there is no intrinsic {name}")))?;
        Ok(self.builder.build_call(function, arguments, "")?)
    }

    /// Emits a fence for the threads of the synchronization scope `scope`.
    pub fn fence(&self, ordering: LLVMAtomicOrdering, scope: &str) {
        // SAFETY: the context is live, the builder has a position, and the length is the name's.
        unsafe {
            let id =
                core::LLVMGetSyncScopeID(self.context.raw(), scope.as_ptr().cast(), scope.len());
            core::LLVMBuildFenceSyncScope(self.builder.as_mut_ptr(), ordering, id, c"".as_ptr());
        }
    }

    /// Calls an intrinsic that is overloaded on its first argument, and gives its result.
    pub(crate) fn apply(
        &self,
        name: &str,
        arguments: &[BasicValueEnum<'c>],
    ) -> Result<BasicValueEnum<'c>, Error> {
        let passed: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        Ok(self
            .call(name, &[arguments[0].get_type()], &passed)?
            .try_as_basic_value()
            .unwrap_basic())
    }

    /// Reads one of the hardware's 32-bit numbers, which lies in `range`.
    pub(crate) fn id(&self, name: &str, range: Option<Range<u32>>) -> Result<IntValue<'c>, Error> {
        let call = self.call(name, &[], &[])?;
        if let Some(range) = range {
            let (start, end) = (u64::from(range.start), u64::from(range.end));
            let kind = Attribute::get_named_enum_kind_id("range");
            // SAFETY: the context is live, and each bound is the one word that 32 bits need.
            let range = unsafe {
                let context = self.context.raw();
                Attribute::new(core::LLVMCreateConstantRangeAttribute(
                    context, kind, 32, &start, &end,
                ))
            };
            call.add_attribute(AttributeLoc::Return, range);
        }
        Ok(call.try_as_basic_value().unwrap_basic().into_int_value())
    }

    pub(crate) fn type_of(&self, ty: Type) -> BasicTypeEnum<'c> {
        match (lane_type(self.context, ty.scalar), u32::from(ty.lanes)) {
            (BasicTypeEnum::IntType(lane), lanes @ 2..) => lane.vec_type(lanes).into(),
            (BasicTypeEnum::FloatType(lane), lanes @ 2..) => lane.vec_type(lanes).into(),
            (lane, _) => lane,
        }
    }

    /// These bits in every lane.
    pub(crate) fn constant(&self, bits: u64, ty: Type) -> Result<BasicValueEnum<'c>, Error> {
        let integer = match ty.scalar {
            Scalar::F32 => Scalar::I32,
            Scalar::F64 | Scalar::Pointer => Scalar::I64,
            scalar => scalar,
        };
        let lane = lane_type(self.context, integer).into_int_type().const_int(bits, false);
        let lane: BasicValueEnum = match lane_type(self.context, ty.scalar) {
            BasicTypeEnum::PointerType(pointer) => lane.const_to_pointer(pointer).into(),
            ty => self.builder.build_bit_cast(lane, ty, "")?,
        };
        Ok(match ty.lanes {
            1 => lane,
            lanes => VectorType::const_vector(&vec![lane; lanes.into()]).into(),
        })
    }

    pub(crate) fn i32(&self, number: impl Into<u64>) -> IntValue<'c> {
        self.context.i32_type().const_int(number.into(), false)
    }

    pub(crate) fn i64(&self, number: i64) -> IntValue<'c> {
        self.context.i64_type().const_int(number as u64, false)
    }
}

/// An attribute with no value, or with 0: for `memory`, that is no access at all.
pub(crate) fn flag(context: &Context, name: &str) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
}

fn lane_type(context: &Context, scalar: Scalar) -> BasicTypeEnum<'_> {
    match scalar {
        Scalar::Bool => context.bool_type().into(),
        Scalar::I8 => context.i8_type().into(),
        Scalar::I16 => context.i16_type().into(),
        Scalar::I32 => context.i32_type().into(),
        Scalar::I64 => context.i64_type().into(),
        Scalar::F32 => context.f32_type().into(),
        Scalar::F64 => context.f64_type().into(),
        Scalar::Pointer => context.ptr_type(AddressSpace::from(GLOBAL)).into(),
    }
}
