//! How a kernel is spelled for LLVM's AMDGPU target.

use fftsmith_backend_llvm::{Emitter, Error, Machine, ScalarBase, Setup, Vendor};
use fftsmith_ir::{Kernel, Target};
use inkwell::GlobalVisibility;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMCallConv};
use inkwell::module::{FlagBehavior, Linkage};
use inkwell::targets::FileType;
use inkwell::values::PointerValue;

use crate::processors::{Gpu, SIMDS};

/// What a kernel is given, in registers or hidden arguments, unless it says that it has no use
/// for it.
const UNUSED_INPUTS: [&str; 18] = [
    "cluster-id-x",
    "cluster-id-y",
    "cluster-id-z",
    "completion-action",
    "default-queue",
    "dispatch-id",
    "dispatch-ptr",
    "flat-scratch-init",
    "heap-ptr",
    "hostcall-ptr",
    "implicitarg-ptr",
    "lds-kernel-id",
    "multigrid-sync-arg",
    "queue-ptr",
    "workgroup-id-y",
    "workgroup-id-z",
    "workitem-id-y",
    "workitem-id-z",
];

static SETUP: Setup = Setup::new(
    inkwell::targets::Target::initialize_amd_gpu,
    &[
        // In the IR this takes quadratic time, to restate `noalias` on loads that are invariant anyway.
        c"-amdgpu-ir-lower-kernel-arguments=0",
        // The addresses of a scatter differ from lane to lane, so there is nothing to combine.
        c"-amdgpu-atomic-optimizer-strategy=None",
    ],
);

impl Vendor for Gpu {
    const OUTPUT: FileType = FileType::Object;
    const IDS: Option<[&str; 2]> =
        Some(["llvm.amdgcn.workitem.id.x", "llvm.amdgcn.workgroup.id.x"]);
    const DEVICE_SCOPE: &str = "agent";
    const MIXED_PRECISION: Option<&str> = Some("v");

    fn setup() -> &'static Setup {
        &SETUP
    }

    fn target(&self) -> Target {
        self.limits()
    }

    fn machine(&self) -> Machine<'_> {
        let settings = self.settings.iter().map(|(feature, sign)| format!(",{sign}{feature}"));
        let features = format!("+wavefrontsize{}", self.family.wave_size);
        let packing = if self.may_pack { "" } else { ",-packed-fp32-ops" };
        let features = features + &settings.collect::<String>() + packing;
        Machine { triple: "amdgcn-amd-amdhsa", processor: self.processor, features }
    }

    fn scalar_base(&self) -> Option<ScalarBase> {
        Some(ScalarBase { constant_bits: self.family.offset_bits, constraint: "s" })
    }

    fn declare(&self, emitter: &Emitter, kernel: &Kernel) -> Result<(), Error> {
        let (key, version) = self.version_flag();
        let version = emitter.context.i32_type().const_int(version, false);
        emitter.module.add_basic_value_flag(key, FlagBehavior::Error, version);
        emitter.function.set_call_conventions(LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32);
        emitter.function.as_global_value().set_visibility(GlobalVisibility::Protected);

        let size = kernel.workgroup_size;
        emitter.attribute("amdgpu-flat-work-group-size", format!("{size},{size}"));
        emitter.attribute("uniform-work-group-size", true);
        let waves = size.div_ceil(self.family.wave_size).saturating_mul(kernel.resident_workgroups);
        let simd_waves = waves.div_ceil(SIMDS).clamp(self.fewest_waves(), self.family.simd_waves);
        emitter.attribute("amdgpu-waves-per-eu", simd_waves);
        if let Some(registers) = self.register_limit(size) {
            emitter.attribute("amdgpu-num-vgpr", registers);
        }
        // Otherwise half of the registers are set aside for matrix instructions.
        emitter.attribute("amdgpu-agpr-alloc", 0);
        for input in UNUSED_INPUTS {
            emitter.attribute(&format!("amdgpu-no-{input}"), "");
        }
        Ok(())
    }

    fn shared_memory<'c>(&self, emitter: &Emitter<'c>, bytes: u32) -> PointerValue<'c> {
        let array = emitter.shared_array(bytes);
        array.set_linkage(Linkage::Internal);
        array.set_initializer(&emitter.context.i8_type().array_type(bytes).get_undef());
        array.as_pointer_value()
    }

    fn barrier(&self, emitter: &Emitter) -> Result<(), Error> {
        emitter.fence(LLVMAtomicOrdering::LLVMAtomicOrderingRelease, "workgroup");
        emitter.call("llvm.amdgcn.s.barrier", &[], &[])?;
        emitter.fence(LLVMAtomicOrdering::LLVMAtomicOrderingAcquire, "workgroup");
        Ok(())
    }
}
