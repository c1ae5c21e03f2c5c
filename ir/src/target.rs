//! What the stages above the back ends know of a processor.

use crate::costs::Costs;

/// The numbers and abilities of a processor. The back ends make these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The name that users give, with its features. Only a back end reads it.
    pub name: String,
    /// Whatever else shapes the code, such as the host's instruction sets; part of cache keys.
    pub features: String,
    /// The threads that run in step. It is 1 on a CPU, where a workgroup is a single thread.
    pub wave_size: u32,
    /// The most threads in a workgroup.
    pub max_workgroup_size: u32,
    /// The most shared memory for one workgroup, in bytes.
    pub shared_bytes: u32,
    /// The 4-byte banks of shared memory, or 0 if accesses never conflict.
    pub shared_banks: u32,
    /// The most 32-bit registers that one thread can have.
    pub thread_registers: u32,
    /// The number of compute units, on a large member of the family.
    pub units: u32,
    /// The shared memory of a compute unit, in bytes.
    pub unit_shared_bytes: u32,
    /// The 32-bit registers of a compute unit, over all lanes.
    pub unit_registers: u32,
    /// The most threads on a compute unit at once.
    pub unit_threads: u32,
    /// The bytes of adjacent global memory that move at full speed: a cache line.
    pub line_bytes: u32,
    /// The parts of the device that have a cache each, and to which workgroups are dealt in turn.
    pub chiplets: u32,
    /// How such a cache divides addresses among its channels, if strides can crowd a few of them.
    pub channels: Option<Channels>,
    /// The width in bytes of a CPU's vectors, or 0 if the threads of a wave are the lanes.
    pub vector_bytes: u32,
    /// Whether a vector may also have twice as many, in two registers.
    pub paired_vectors: bool,
    /// Whether arithmetic on two `F32` lanes takes one instruction: always if it is packed, and
    /// often if the processor issues two operations at once.
    pub packed_f32: bool,
    /// Whether there are conversions between `F32` and binary16.
    pub half_floats: bool,
    /// Whether an address must be a multiple of the size of the value that moves.
    pub aligned_access: bool,
    /// The bytes that workgroups of one launch can hand to each other through a cache that they all
    /// share, without those going to memory. It is 0 unless workgroups start in the order of
    /// their numbers, so that each can wait for those before it.
    pub relay_bytes: u32,
    /// What a kernel keeps to where it can, on a processor to whose timings no cost is fitted.
    pub budget: Option<Budget>,
    /// The weights by which placement and planning choose.
    pub costs: Costs,
}

impl Target {
    /// Whether a kernel is loops over vectors in one thread, rather than the code of many threads.
    pub fn is_cpu(&self) -> bool {
        self.vector_bytes > 0
    }
}

/// Bounds on what can be counted of a kernel. Code under them also gets a more thorough search for
/// layouts of shared memory without bank conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Budget {
    /// The 32-bit registers of a thread.
    pub thread_registers: u32,
    /// The shared memory of a workgroup, in bytes.
    pub shared_bytes: u32,
    /// The aligned blocks in which a wave's access reaches global memory. They should be full.
    pub transaction_bytes: u32,
}

/// The channels of a cache, which serve accesses side by side. Blocks of adjacent addresses go to
/// each in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channels {
    /// Their number, a power of two.
    pub count: u32,
    /// The bytes of a block, a power of two.
    pub block_bytes: u32,
}

impl Channels {
    /// The share of the channels that is used by many runs of `run` bytes, `stride` bytes apart.
    pub fn share_used(self, run: usize, stride: usize) -> f64 {
        let (count, block) = (self.count as usize, self.block_bytes as usize);
        let starts = (count * block) >> stride.trailing_zeros().min((count * block).ilog2());
        (starts * run.div_ceil(block)).min(count) as f64 / count as f64
    }
}
