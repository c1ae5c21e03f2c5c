//! Machine code for AVX2 and AVX-512, through LLVM. Internal to `fftsmith`: it has no stable API.

mod linker;
#[cfg(test)]
mod tests;
mod vendor;

use fftsmith_backend_cpu::Level;
use fftsmith_backend_llvm::machine_code;
pub use fftsmith_backend_llvm::{Error, Listing, version};
use fftsmith_ir::{Binary, Kernel, Target};

use crate::vendor::X86;

/// A level of x86-64, with its whole vectors.
pub fn target(level: Level) -> Target {
    fftsmith_backend_cpu::target_of(level, true)
}

/// Verifies and compiles a kernel. Threads may call this at the same time.
pub fn compile(kernel: &Kernel, target: &Target) -> Result<Binary, Error> {
    Ok(Binary {
        name: kernel.name.clone(),
        code: linker::link(&machine_code(kernel, &X86::of(target)?)?)?.into(),
        workgroup_size: kernel.workgroup_size,
        shared_bytes: kernel.shared_bytes,
        launch_bytes: kernel.shared_bytes,
        work: kernel.work(),
        resources: None,
    })
}

/// The text of what [`compile`] makes.
pub fn listing(kernel: &Kernel, target: &Target, form: Listing) -> Result<String, Error> {
    fftsmith_backend_llvm::listing(kernel, &X86::of(target)?, form)
}
