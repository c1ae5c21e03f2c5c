//! HSA code objects for AMD GPUs. Internal to `fftsmith`: it has no stable API.
//!
//! LLVM makes a relocatable object and this crate links it, all inside the process.

mod injection;
mod linker;
mod metadata;
mod processors;
#[cfg(test)]
mod tests;
mod vendor;

pub use fftsmith_backend_llvm::{Error, Fault, Listing, Refusal, version};
use fftsmith_backend_llvm::{Vendor, machine_code};
use fftsmith_ir::{Binary, Kernel, Target};

pub use crate::injection::inject;
use crate::processors::Gpu;

/// The target with an ID such as `gfx1100` or `gfx942:sramecc+:xnack-`. Code for it runs under
/// either setting of a feature that the ID leaves out.
pub fn target(name: &str) -> Result<Target, Error> {
    Ok(Gpu::parse(name)?.target())
}

/// Compiles a kernel to a code object. Threads may call this at the same time.
pub fn compile(kernel: &Kernel, target: &Target) -> Result<Binary, Error> {
    let object = machine_code(kernel, &Gpu::parse(&target.name)?)?;
    Ok(Binary {
        name: kernel.name.clone(),
        code: linker::link(&object)?.into(),
        workgroup_size: kernel.workgroup_size,
        shared_bytes: kernel.shared_bytes,
        launch_bytes: 0,
        resources: Some(metadata::resources(&object)?),
    })
}

/// The text of what [`compile`] makes.
pub fn listing(kernel: &Kernel, target: &Target, form: Listing) -> Result<String, Error> {
    fftsmith_backend_llvm::listing(kernel, &Gpu::parse(&target.name)?, form)
}

/// The error for an object file that is not as LLVM has always written it.
fn unusable(cause: impl ToString) -> Error {
    Error::Output(cause.to_string())
}
