//! HSA code objects for AMD GPUs. Internal to `fftsmith`: it has no stable API.
//!
//! LLVM makes a relocatable object and this crate links it, all inside the process.

mod costs;
mod erratum;
mod injection;
mod linker;
mod metadata;
mod processors;
#[cfg(test)]
mod tests;
mod vendor;

use std::borrow::Cow;

pub use fftsmith_backend_llvm::{Error, Fault, Listing, Refusal, version};
use fftsmith_backend_llvm::{Vendor, machine_code};
use fftsmith_ir::{Binary, Kernel, Target, verify};

pub use crate::injection::inject;
use crate::processors::Gpu;

/// The target with an ID such as `gfx1100` or `gfx942:sramecc+:xnack-`. Code for it runs under
/// either setting of a feature that the ID leaves out.
pub fn target(name: &str) -> Result<Target, Error> {
    Ok(Gpu::parse(name)?.target())
}

/// Compiles a kernel to a code object. Threads may call this at the same time.
pub fn compile(kernel: &Kernel, target: &Target) -> Result<Binary, Error> {
    let gpu = Gpu::parse(&target.name)?;
    let (_, object) = generate(&*adapt(kernel, &gpu)?, &gpu)?;
    Ok(Binary {
        name: kernel.name.clone(),
        code: linker::link(&object)?.into(),
        workgroup_size: kernel.workgroup_size,
        shared_bytes: kernel.shared_bytes,
        launch_bytes: 0,
        work: 0,
        resources: Some(metadata::resources(&object)?),
    })
}

/// The text of what [`compile`] makes.
pub fn listing(kernel: &Kernel, target: &Target, form: Listing) -> Result<String, Error> {
    let gpu = Gpu::parse(&target.name)?;
    let kernel = &*adapt(kernel, &gpu)?;
    if form == Listing::Llvm || !gpu.may_be_gfx950() {
        return fftsmith_backend_llvm::listing(kernel, &gpu, form);
    }
    let (gpu, _) = generate(kernel, &gpu)?;
    Ok(erratum::mend_listing(&fftsmith_backend_llvm::listing(kernel, &gpu, form)?))
}

/// The kernel as LLVM is to see it.
fn adapt<'k>(kernel: &'k Kernel, gpu: &Gpu) -> Result<Cow<'k, Kernel>, Error> {
    if !gpu.may_be_gfx950() {
        return Ok(Cow::Borrowed(kernel));
    }
    verify(kernel, &gpu.limits())?;
    Ok(Cow::Owned(erratum::split(kernel)))
}

/// A relocatable object, and the variant of the GPU that it was compiled for.
fn generate(kernel: &Kernel, gpu: &Gpu) -> Result<(Gpu, Vec<u8>), Error> {
    let mended = erratum::mended(gpu, |gpu| machine_code(kernel, gpu))?;
    mended.ok_or_else(|| unusable("it has packed instructions, though they were turned off"))
}

/// The error for an object file that is not as LLVM has always written it.
fn unusable(cause: impl ToString) -> Error {
    Error::Output(cause.to_string())
}
