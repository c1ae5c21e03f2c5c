//! How a kernel is spelled for LLVM's NVPTX target.

use fftsmith_backend_llvm::{Emitter, Error, Machine, ScalarBase, Setup, Streamed, Vendor};
use fftsmith_ir::{Advice, Kernel, Target};
use inkwell::llvm_sys::LLVMCallConv;
use inkwell::targets::FileType;
use inkwell::values::PointerValue;

use crate::processors::{Gpu, capability};

static SETUP: Setup = Setup::new(
    inkwell::targets::Target::initialize_nvptx,
    &[
        // Shared memory is addressed in 32 bits, which saves a register for each address.
        c"-nvptx-short-ptr",
        // No target claims packed arithmetic, so a pair of floats stays in two registers.
        c"-nvptx-no-f32x2",
    ],
);

impl Vendor for Gpu {
    const OUTPUT: FileType = FileType::Assembly;
    const IDS: Option<[&str; 2]> =
        Some(["llvm.nvvm.read.ptx.sreg.tid.x", "llvm.nvvm.read.ptx.sreg.ctaid.x"]);
    const DEVICE_SCOPE: &str = "device";

    fn setup() -> &'static Setup {
        &SETUP
    }

    fn target(&self) -> Target {
        self.limits()
    }

    fn machine(&self) -> Machine<'_> {
        // With no version of PTX among the features, LLVM takes the oldest that has the processor.
        let processor = self.processor.name;
        Machine { triple: "nvptx64-nvidia-cuda", processor, features: String::new() }
    }

    /// Addressing modes are for the driver's assembler to choose.
    fn scalar_base(&self) -> Option<ScalarBase> {
        None
    }

    fn declare(&self, emitter: &Emitter, kernel: &Kernel) -> Result<(), Error> {
        // LLVM would print such a name, and only the driver would refuse it.
        if kernel.name == "_" || kernel.name.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(Error::Symbol(kernel.name.clone()));
        }
        emitter.function.set_call_conventions(LLVMCallConv::LLVMPTXKernelCallConv as u32);
        emitter.attribute("nvvm.reqntid", kernel.workgroup_size);
        // The assembler ignores a request for more workgroups than a unit can hold.
        let most = self.processor.unit_threads / kernel.workgroup_size.next_multiple_of(32);
        let most = most.min(self.processor.unit_workgroups);
        emitter.attribute("nvvm.minctasm", kernel.resident_workgroups.clamp(1, most));
        Ok(())
    }

    /// An external array without a size is dynamic, the only kind that can pass 48 KiB.
    fn shared_memory<'c>(&self, emitter: &Emitter<'c>, _bytes: u32) -> PointerValue<'c> {
        emitter.shared_array(0).as_pointer_value()
    }

    /// `.cs` makes the lines the first to be evicted.
    fn streamed(&self, access: Streamed) -> Option<(String, String)> {
        let Streamed { stores, read_only, bits, words } = access;
        let (vector, data) = if words == 1 { ("", "$0") } else { (".v2", "{$0, $1}") };
        let text = match (stores, if read_only { ".nc" } else { "" }) {
            (true, _) => format!("st.global.cs{vector}.b{bits} [${words}], {data};"),
            (false, path) => format!("ld.global.cs{path}{vector}.b{bits} {data}, [${words}];"),
        };
        let word =
            format!("{}{},", if stores { "" } else { "=" }, if bits == 32 { 'r' } else { 'l' });
        Some((text, word.repeat(words as usize) + "l"))
    }

    fn advice(&self, advice: Advice) -> Option<&'static str> {
        Some(match advice {
            Advice::Prefetch => "prefetch.global.L2 [$0];",
            Advice::Discard => {
                "{ .reg .pred aligned; .reg .b64 rest; and.b64 rest, $0, 127; \
                 setp.eq.b64 aligned, rest, 0; @aligned discard.global.L2 [$0], 128; }"
            }
        })
    }

    /// From sm_90 on. The runtime lets a kernel start early if it finds the first line.
    fn start(&self) -> Option<&'static str> {
        (capability(self.processor.name) >= Some(90)).then_some(
            "griddepcontrol.wait;\n\t{ .reg .b32 now, sign; .reg .b64 high; \
             mov.u32 now, %clock; shr.u64 high, $1, 63; cvt.u32.u64 sign, high; \
             and.b32 now, now, sign; cvt.u64.u32 $0, now; }",
        )
    }

    /// `bar.sync` orders memory by itself.
    fn barrier(&self, emitter: &Emitter) -> Result<(), Error> {
        let number = emitter.context.i32_type().const_zero();
        emitter.call("llvm.nvvm.barrier.cta.sync.aligned.all", &[], &[number.into()])?;
        Ok(())
    }
}
