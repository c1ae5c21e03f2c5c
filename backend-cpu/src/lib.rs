//! Machine code for the CPU, through Cranelift. Internal to `fftsmith`: it has no stable API.
//! It serves builds without LLVM, and processors other than x86-64, with vectors of 128 bits.
//! Cranelift's optimizer is off, because its placement of code spills.

mod arithmetic;
mod costs;
mod division;
mod host;
mod level;
mod lowering;
mod memory;
#[cfg(test)]
mod tests;
mod vectors;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::{CodegenError, CompiledCode, Context};
use fftsmith_ir::{Binary, Kernel, Target, VerifyError, verify};

pub use host::{target, target_of};
pub use level::Level;

/// Why a kernel did not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The kernel is not valid.
    #[error(transparent)]
    Verify(#[from] VerifyError),
    /// Cranelift has no code generator for this machine.
    #[error("there is no code generator for this processor: {0}")]
    Architecture(&'static str),
    /// The target was not made by [`target`] on a machine of this architecture.
    #[error("the CPU back end cannot compile for a target with {0:?} on this machine")]
    Feature(String),
    /// The processor lacks an instruction that the kernel needs for its exact results.
    #[error(
        "kernel {kernel} needs fused multiply-add and rounding instructions (on x86-64: FMA, AVX \
         and SSE4.1), but the processor has only: {features}"
    )]
    Instructions {
        /// The kernel's name.
        kernel: String,
        /// The target's instruction sets.
        features: String,
    },
    /// Cranelift refused the code: it is too large, or this crate has a bug.
    #[error("Cranelift cannot compile kernel {kernel}: {reason}")]
    Cranelift {
        /// The kernel's name.
        kernel: String,
        /// Cranelift's message.
        reason: String,
    },
}

/// The code generator and its version, for cache keys.
pub fn version() -> String {
    format!("cranelift {}", cranelift_codegen::VERSION)
}

/// Verifies and compiles a kernel.
pub fn compile(kernel: &Kernel, target: &Target) -> Result<Binary, Error> {
    generate(kernel, target, false, |code| Binary {
        name: kernel.name.clone(),
        code: code.code_buffer().into(),
        workgroup_size: kernel.workgroup_size,
        shared_bytes: kernel.shared_bytes,
        launch_bytes: kernel.shared_bytes,
        work: kernel.work(),
        resources: None,
    })
}

/// The assembly of the code that [`compile`] gives, for people to read.
pub fn listing(kernel: &Kernel, target: &Target) -> Result<String, Error> {
    generate(kernel, target, true, |code| {
        format!("{}:\n{}", kernel.name, code.vcode.as_deref().unwrap_or_default())
    })
}

fn generate<T>(
    kernel: &Kernel,
    target: &Target,
    with_listing: bool,
    finish: impl FnOnce(&CompiledCode) -> T,
) -> Result<T, Error> {
    let isa = host::isa(target)?;
    verify(kernel, target)?;
    let mut context = Context::for_function(lowering::lower(kernel, &*isa));
    context.set_disasm(with_listing);
    let code = context.compile(&*isa, &mut ControlPlane::default()).map_err(|error| {
        let reason = match error.inner {
            CodegenError::Verifier(errors) => errors.to_string(),
            other => other.to_string(),
        };
        Error::Cranelift { kernel: kernel.name.clone(), reason }
    })?;
    // Cranelift calls the C library in place of an instruction that is missing.
    if !code.buffer.relocs().is_empty() {
        let (kernel, features) = (kernel.name.clone(), target.features.clone());
        return Err(Error::Instructions { kernel, features });
    }
    Ok(finish(code))
}
