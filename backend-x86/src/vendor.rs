//! How a kernel is spelled for LLVM's X86 target.

use fftsmith_backend_cpu::Level;
use fftsmith_backend_llvm::{Emitter, Error, Machine, ScalarBase, Setup, Vendor};
use fftsmith_ir::{Kernel, Target};
use inkwell::targets::FileType;
use inkwell::values::PointerValue;

static SETUP: Setup = Setup::new(inkwell::targets::Target::initialize_x86, &[]);

pub(crate) struct X86(Level);

impl X86 {
    pub fn of(target: &Target) -> Result<Self, Error> {
        let unknown = || Error::UnknownTarget {
            name: target.name.clone(),
            known: Level::ALL.map(Level::name).into(),
        };
        Level::named(&target.name).map(Self).ok_or_else(unknown)
    }
}

impl Vendor for X86 {
    const OUTPUT: FileType = FileType::Object;
    const IDS: Option<[&str; 2]> = None;
    const DEVICE_SCOPE: &str = "";

    fn setup() -> &'static Setup {
        &SETUP
    }

    fn target(&self) -> Target {
        crate::target(self.0)
    }

    fn machine(&self) -> Machine<'_> {
        Machine {
            triple: "x86_64-unknown-linux-gnu",
            processor: self.0.name(),
            features: String::new(),
        }
    }

    fn scalar_base(&self) -> Option<ScalarBase> {
        None
    }

    fn declare(&self, emitter: &Emitter, _: &Kernel) -> Result<(), Error> {
        // LLVM would otherwise split a vector of 512 bits in two.
        emitter.attribute("prefer-vector-width", 8 * self.target().vector_bytes);
        // Only with a frame pointer does LLVM align the stack, so that no spill straddles two cache lines.
        emitter.attribute("frame-pointer", "all");
        // Spills can take more than a page, and must not step over the stack's guard.
        emitter.attribute("probe-stack", "inline-asm");
        Ok(())
    }

    /// The scratch, which is the function's last parameter.
    fn shared_memory<'c>(&self, emitter: &Emitter<'c>, _: u32) -> PointerValue<'c> {
        emitter
            .function
            .get_last_param()
            .expect("a CPU's function has four parameters")
            .into_pointer_value()
    }

    /// A workgroup has one thread, which has nobody to wait for.
    fn barrier(&self, _: &Emitter) -> Result<(), Error> {
        Ok(())
    }
}
