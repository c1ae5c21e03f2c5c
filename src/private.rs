//! What `fft_kernel!`, the command, the Python package and the tests need beyond the API.
//!
//! They are released together with this crate. Anything here may change or go in any release.

pub use fftsmith_dsl::macro_support::*;

pub use crate::compiler::{kernels_compiled, parsed_variable};
use crate::{Buffer, Compilation, CompileError, Compiler, Device, Element, Graph, Pack};
use crate::{PackBuilder, universal};

/// The bytes of a program's tables and workspace, if every extent was given a value.
pub fn memory_bytes(compilation: &Compilation) -> Option<usize> {
    compilation.memory_bytes
}

/// [`Buffer::borrow`] without its check, for arrays that state their device.
///
/// # Safety
///
/// As for that, and the device can reach the memory.
pub unsafe fn borrow_unchecked<T: Element>(
    device: &Device,
    start: *mut T,
    len: usize,
) -> Buffer<T> {
    // SAFETY: the caller vouches for the same.
    unsafe { Buffer::borrow_unchecked(device, start, len) }
}

/// A pack of only those universal kernels that one graph needs.
pub fn universal_pack_for(compiler: &Compiler, graph: &Graph) -> Result<Pack, CompileError> {
    let entries = universal::entries_for(&compiler.request(graph)?.graph);
    PackBuilder::new().add_entries(&entries, compiler)?.build()
}
