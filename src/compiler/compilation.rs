//! Compiled code, as users see it.

use std::sync::Arc;
use std::time::Duration;

use fftsmith_ir::{Binary, Launch};

use super::Family;

/// A graph's code for one target, from [`Compiler::compile`](crate::Compiler::compile).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The kernel of each launch, in order. A kernel may be launched more than once.
    pub kernels: Vec<CodeObject>,
    /// How long it took to get from the graph to the code, whether compiled or found in a cache.
    pub time: Duration,
    /// The bytes of its tables and workspace, if every extent has a value.
    pub(crate) memory_bytes: Option<usize>,
}

/// The code of one kernel, and what it needs of the processor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeObject {
    /// The kernel's symbol: ASCII letters, digits and underscores, none of them the user's.
    pub name: String,
    /// The usual name of a file of this code: the symbol with `.hsaco`, `.ptx` or `.bin`.
    pub file_name: String,
    /// An HSA code object, PTX, or machine code for this CPU.
    pub code: Arc<[u8]>,
    /// The threads of a workgroup.
    pub workgroup_size: u32,
    /// The transforms that a workgroup computes side by side.
    pub transforms_per_workgroup: u32,
    /// The shared memory (LDS) of a workgroup, in bytes.
    pub shared_bytes: u32,
    /// What a thread uses, where that is known. NVIDIA's driver allocates registers when it loads.
    pub resources: Option<Resources>,
}

/// What one thread of a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// 32-bit vector registers.
    pub vector_registers: u32,
    /// 32-bit scalar registers, which a wave shares.
    pub scalar_registers: u32,
    /// Bytes of private memory, which holds spilled registers.
    pub scratch_bytes: u32,
}

impl CodeObject {
    pub(super) fn new(launch: &Launch, binary: &Binary, target: &str) -> Self {
        let extension = Family::of(target).map_or("bin", Family::extension);
        Self {
            name: binary.name.clone(),
            file_name: format!("{}.{extension}", binary.name),
            code: Arc::clone(&binary.code),
            workgroup_size: binary.workgroup_size,
            transforms_per_workgroup: launch.transforms_per_workgroup,
            shared_bytes: binary.shared_bytes,
            resources: binary.resources.map(|used| Resources {
                vector_registers: used.vector_registers,
                scalar_registers: used.scalar_registers,
                scratch_bytes: used.scratch_bytes,
            }),
        }
    }
}
