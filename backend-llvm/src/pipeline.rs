//! Runs LLVM on one kernel.
//!
//! No IR pass runs before the code generator: the kernel arrives with equal values shared and
//! unused ones dropped, and its addresses have the shape that instruction selection looks for.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};

use fftsmith_ir::{Kernel, verify};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, core};
use inkwell::module::Module;
use inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetMachine, TargetTriple};

use crate::lowering::lower;
use crate::{Emitter, Error, Machine, Vendor};

/// A kernel's code as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Listing {
    /// The vendor's assembly language.
    Assembly,
    /// The LLVM IR that the code generator is given.
    Llvm,
}

/// The kernel in the form [`Vendor::OUTPUT`].
pub fn machine_code<V: Vendor>(kernel: &Kernel, vendor: &V) -> Result<Vec<u8>, Error> {
    with_module(kernel, vendor, |module, machine| generate(module, machine, V::OUTPUT))
}

/// The kernel as text.
pub fn listing(kernel: &Kernel, vendor: &impl Vendor, form: Listing) -> Result<String, Error> {
    with_module(kernel, vendor, |module, machine| match form {
        Listing::Llvm => Ok(module.print_to_string().to_string()),
        Listing::Assembly => {
            machine.set_asm_verbosity(true);
            String::from_utf8(generate(module, machine, FileType::Assembly)?).map_err(Error::llvm)
        }
    })
}

pub(crate) fn generate(
    module: &Module,
    machine: &TargetMachine,
    form: FileType,
) -> Result<Vec<u8>, Error> {
    Ok(machine.write_to_memory_buffer(module, form)?.as_slice().to_vec())
}

/// Lowers the kernel in a context of its own, so that threads share nothing.
fn with_module<V: Vendor, T>(
    kernel: &Kernel,
    vendor: &V,
    finish: impl FnOnce(&Module, &TargetMachine) -> Result<T, Error>,
) -> Result<T, Error> {
    // LLVM ends the process on some of what this refuses, such as too much shared memory.
    verify(kernel, &vendor.target())?;
    let _state = V::setup().enter();
    let machine = target_machine(&vendor.machine())?;
    with_context(|context| {
        let emitter = Emitter::new(context, &machine, kernel, V::IDS.is_some());
        lower(kernel, vendor, &emitter)?;
        // The code generator assumes valid IR, and may crash on anything else.
        emitter.module.verify()?;
        finish(&emitter.module, &machine)
    })
}

pub(crate) fn target_machine(machine: &Machine) -> Result<TargetMachine, Error> {
    let Machine { triple, processor, features } = machine;
    let triple = TargetTriple::create(triple);
    let (level, model) = (OptimizationLevel::Less, CodeModel::Default);
    Target::from_triple(&triple)?
        .create_target_machine(&triple, processor, features, level, RelocMode::PIC, model)
        .ok_or_else(|| Error::Llvm(format!("there is no code generator for {processor}")))
}

/// Gives `work` a context whose errors come back as a result. By default they end the process.
pub(crate) fn with_context<T>(work: impl FnOnce(&Context) -> Result<T, Error>) -> Result<T, Error> {
    let errors = RefCell::new(Vec::<String>::new());
    let context = Context::create();
    // SAFETY: `errors` outlives the context, and has the type that `record` expects.
    unsafe {
        let errors = (&raw const errors).cast_mut().cast();
        core::LLVMContextSetDiagnosticHandler(context.raw(), Some(record), errors);
    }
    let result = work(&context);
    let errors = errors.take();
    if errors.is_empty() { result } else { Err(Error::Llvm(errors.join("; "))) }
}

extern "C" fn record(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic and the pointer from `with_context`, on the thread
    // that owns it. The description is ours to free.
    unsafe {
        if core::LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let text = core::LLVMGetDiagInfoDescription(diagnostic);
            let errors = &*errors.cast::<RefCell<Vec<String>>>();
            errors.borrow_mut().push(CStr::from_ptr(text).to_string_lossy().trim().to_owned());
            core::LLVMDisposeMessage(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use inkwell::memory_buffer::MemoryBuffer;

    use super::*;

    #[test]
    fn an_error_inside_llvm_is_returned() {
        let result = with_context(|context| {
            let bitcode = MemoryBuffer::create_from_memory_range_copy(b"no bitcode here\0", "bad");
            let mut module = std::ptr::null_mut();
            // SAFETY: the context and the buffer are live, and this call takes neither.
            unsafe {
                use inkwell::llvm_sys::bit_reader::LLVMParseBitcodeInContext2;
                Ok(LLVMParseBitcodeInContext2(context.raw(), bitcode.as_mut_ptr(), &mut module))
            }
        });
        assert!(
            matches!(&result, Err(Error::Llvm(text)) if text.contains("bitcode")),
            "{result:?}"
        );
    }
}
