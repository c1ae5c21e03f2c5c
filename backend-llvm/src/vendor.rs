//! What differs between the makers of processors.

use fftsmith_ir::{Advice, Kernel, Target};
use inkwell::targets::FileType;
use inkwell::values::PointerValue;

use crate::{Emitter, Error, Setup};

/// The processor, as LLVM names it.
pub struct Machine<'a> {
    /// The target triple.
    pub triple: &'a str,
    /// The processor.
    pub processor: &'a str,
    /// The features, such as `+a,-b`.
    pub features: String,
}

/// A global access that adds a base which the wave shares, a thread's 32-bit offset and a constant.
#[derive(Clone, Copy)]
pub struct ScalarBase {
    /// The width of the signed constant.
    pub constant_bits: u32,
    /// The inline assembly constraint for the registers that a wave shares.
    pub constraint: &'static str,
}

/// A global access to data that is not wanted again soon.
#[derive(Clone, Copy)]
pub struct Streamed {
    /// Whether it is a store.
    pub stores: bool,
    /// Whether nothing writes there during the launch.
    pub read_only: bool,
    /// The width of each word that moves: 32 or 64.
    pub bits: u32,
    /// The number of those words: 1 or 2.
    pub words: u32,
}

/// One processor of one vendor.
pub trait Vendor {
    /// The form in which the vendor's tools take machine code.
    const OUTPUT: FileType;
    /// On a GPU, the intrinsics that give the numbers of the thread and of the workgroup. A CPU's
    /// kernel is a function, as [`Binary`](fftsmith_ir::Binary) describes.
    const IDS: Option<[&str; 2]>;
    /// The synchronization scope of a launch's threads.
    const DEVICE_SCOPE: &str;
    /// The constraint for a lane's `f32` in inline assembly, if the target has instructions of mixed
    /// precision. They would merge a rounding to half precision with the one before it.
    const MIXED_PRECISION: Option<&str> = None;

    /// What must happen once in a process before LLVM can compile for this vendor.
    fn setup() -> &'static Setup;

    /// The processor's limits.
    fn target(&self) -> Target;

    /// The processor, as LLVM names it.
    fn machine(&self) -> Machine<'_>;

    /// The processor's scalar-base accesses, if it has them.
    fn scalar_base(&self) -> Option<ScalarBase>;

    /// Makes the emitter's function a kernel: its calling convention and attributes.
    fn declare(&self, emitter: &Emitter, kernel: &Kernel) -> Result<(), Error>;

    /// The address of the workgroup's shared memory.
    fn shared_memory<'c>(&self, emitter: &Emitter<'c>, bytes: u32) -> PointerValue<'c>;

    /// The text and the constraints of inline assembly for an access that tells the caches so. Its
    /// operands are the words and then the address.
    fn streamed(&self, _access: Streamed) -> Option<(String, String)> {
        None
    }

    /// Inline assembly that gives the cache this advice on the line at its operand.
    fn advice(&self, _advice: Advice) -> Option<&'static str> {
        None
    }

    /// Inline assembly that waits for the kernel before, where a kernel may start while that one
    /// runs. From a number that is not negative it makes a 0, which no compiler can have any earlier.
    fn start(&self) -> Option<&'static str> {
        None
    }

    /// Emits a barrier that also orders the workgroup's loads and stores.
    fn barrier(&self, emitter: &Emitter) -> Result<(), Error>;
}
