//! PTX for NVIDIA GPUs. Internal to `fftsmith`: it has no stable API.
//!
//! The driver turns PTX into machine code when it loads it, so registers are not known here.

mod costs;
mod injection;
mod processors;
#[cfg(test)]
mod tests;
mod vendor;

pub use fftsmith_backend_llvm::{Error, Fault, Listing, Refusal, version};
use fftsmith_backend_llvm::{Vendor, machine_code};
use fftsmith_ir::{Binary, Kernel, Target};

pub use crate::injection::inject;
use crate::processors::Gpu;

/// The target with a name such as `sm_90`. A GPU that is newer than this crate gets the newest
/// PTX that it can run.
pub fn target(name: &str) -> Result<Target, Error> {
    Ok(Gpu::parse(name)?.target())
}

/// Compiles a kernel to the oldest version of PTX that has the target. Threads may call this at
/// the same time.
pub fn compile(kernel: &Kernel, target: &Target) -> Result<Binary, Error> {
    Ok(Binary {
        name: kernel.name.clone(),
        code: machine_code(kernel, &Gpu::parse(&target.name)?)?.into(),
        workgroup_size: kernel.workgroup_size,
        shared_bytes: kernel.shared_bytes,
        launch_bytes: kernel.shared_bytes,
        work: 0,
        resources: None,
    })
}

/// The text of what [`compile`] makes.
pub fn listing(kernel: &Kernel, target: &Target, form: Listing) -> Result<String, Error> {
    fftsmith_backend_llvm::listing(kernel, &Gpu::parse(&target.name)?, form)
}
