//! A plan's launches, and compiled kernels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Expr, Operand};

/// All that running a plan needs. `K` is a [`Kernel`](crate::Kernel) before the back end, and a
/// [`Binary`] after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program<K> {
    /// The distinct kernels, those that compute tables too.
    pub kernels: Vec<K>,
    /// The launches, in order. Each starts when the one before has ended.
    pub launches: Vec<Launch>,
    /// The constant tables.
    pub tables: Vec<Table>,
    /// The size of the workspace in bytes.
    pub workspace: Expr,
}

/// Constants in the device's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Table {
    /// These bytes.
    Given(Arc<[u8]>),
    /// Bytes that the device computes when it loads the program, since there are too many to store.
    Computed(Setup),
}

/// How a table is computed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    /// The size of the table.
    pub bytes: usize,
    /// The size of a workspace of its own.
    pub workspace: usize,
    /// Their one array, output 0, is the table. They use no extents, and only tables that are given.
    pub launches: Vec<Launch>,
}

impl Table {
    /// Its bytes, if they are given.
    pub fn given(&self) -> Option<&Arc<[u8]>> {
        match self {
            Self::Given(bytes) => Some(bytes),
            Self::Computed(_) => None,
        }
    }

    /// The launches that compute it.
    pub fn launches(&self) -> &[Launch] {
        match self {
            Self::Given(_) => &[],
            Self::Computed(setup) => &setup.launches,
        }
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Given(bytes) => bytes.len(),
            Self::Computed(setup) => setup.bytes,
        }
    }
}

/// One step of a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's position in the program.
    pub kernel: usize,
    /// The number of workgroups, which may be 0 or past any limit of the device.
    pub groups: Expr,
    /// A value for each of the kernel's parameters.
    pub arguments: Vec<Argument>,
    /// How many transforms a workgroup computes side by side, for reports.
    pub transforms_per_workgroup: u32,
}

/// Where the 8 bytes of a launch argument come from.
///
/// Tables and the workspace are aligned to 16 bytes. A kernel may read, and ignore, the first 16
/// bytes at the address of an empty input or workspace, so the runtime passes a readable one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    /// The address of the element whose indices are all 0.
    Array(Operand),
    /// Part of an input without axes, which is passed by value: its bytes, padded with zeros, as
    /// little-endian words.
    Scalar {
        /// The input's position.
        input: usize,
        /// 0, or 1 for the second half of 16 bytes.
        word: usize,
    },
    /// The address of a table.
    Table(usize),
    /// The address of the workspace plus these bytes.
    Workspace(Expr),
    /// An integer.
    Integer(Expr),
}

/// A compiled kernel.
///
/// On a GPU, the entry point `name` takes the kernel's parameters and then one more `I64`, which
/// it adds to the hardware's workgroup number on the first axis; a large launch is split that way.
///
/// On the CPU, `code` is position-independent, has no relocations, and starts with a function
/// `extern "C" fn(arguments: *const u64, first_group: u64, groups: u64, scratch: *mut u8)` that
/// runs whole workgroups. Code and scratch are aligned to 64 bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    /// The kernel's symbol.
    pub name: String,
    /// An HSA code object, PTX without a final NUL, or machine code.
    pub code: Arc<[u8]>,
    /// The number of threads in a workgroup.
    pub workgroup_size: u32,
    /// The kernel's shared memory in bytes.
    pub shared_bytes: u32,
    /// The bytes that a launch must provide: dynamic shared memory on a GPU, scratch on the CPU.
    pub launch_bytes: u32,
    /// On the CPU, about how many instructions a workgroup runs. It is 0 on a GPU.
    pub work: u32,
    /// What the register allocator used, if it has run.
    pub resources: Option<Resources>,
}

/// What a kernel needs for each thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// 32-bit vector registers.
    pub vector_registers: u32,
    /// 32-bit scalar registers, which a wave shares.
    pub scalar_registers: u32,
    /// Bytes of private memory.
    pub scratch_bytes: u32,
}

impl<K> Program<K> {
    /// The same program with other kernels, one for each of these.
    pub fn with_kernels<T>(self, kernels: Vec<T>) -> Program<T> {
        let Self { launches, tables, workspace, .. } = self;
        Program { kernels, launches, tables, workspace }
    }
}
