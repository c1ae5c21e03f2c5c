//! The kernel plan: every choice between a schedule and its kernel IR, as plain data.
//!
//! A planner fills it in, and the emitter obeys. A GPU can run any plan of threads that fits its limits, and a CPU any plan of loops.

mod loops;
mod text;

use std::ops::Range;

use fftsmith_optimizer::Fastest;
use serde::{Deserialize, Serialize};

pub use self::loops::{LoopPasses, LoopPlan, LoopStage, Prefetch};

/// How each kernel of a schedule runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramPlan {
    /// One for each kernel of the schedule.
    pub kernels: Vec<KernelPlan>,
    /// The runs of them that hand their results on within a launch.
    pub relays: Vec<RelayPlan>,
    /// The runs of them that share a launch because none needs another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abreast: Vec<Range<usize>>,
}

/// Kernels that become the roles of one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelayPlan {
    /// Its position among the schedule's relays.
    pub relay: usize,
    /// The tickets between the last workgroup of a slab and the first that waits for that slab.
    pub slack: usize,
}

/// How one kernel runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum KernelPlan {
    /// On a GPU.
    Threads(ThreadPlan),
    /// On a CPU.
    Loops(LoopPlan),
}

/// How one kernel is laid over threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadPlan {
    /// The threads of a workgroup.
    pub threads: usize,

    /// The bundles of a workgroup.
    pub bundles: usize,
    /// The threads of a bundle.
    pub bundle_threads: usize,
    /// The bundles that share those threads, which is 1 unless tiles are single points.
    pub thread_bundles: usize,
    /// The first axes of the grid, on which the rows of a workgroup never differ.
    pub slab_axes: usize,
    /// The workgroups that the register allocator should leave room for on a compute unit.
    pub resident: usize,
    /// One for each stage of the kernel.
    pub stages: Vec<StagePlan>,
    /// How values pass between threads.
    pub exchanges: Exchanges,
    /// Where the twiddles between passes come from.
    pub twiddles: Twiddles,
    /// If it is set, statements are reordered to need few registers.
    pub ordering: Option<Ordering>,
    /// If it is set, a workgroup prefetches for the one that comes so many after it.
    pub prefetch: Option<usize>,
    /// If it is set, the device deals workgroups to so many chiplets in turn, and they are
    /// renumbered so that each chiplet takes runs of neighbours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chiplets: Option<usize>,
}

/// How one stage is laid over threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagePlan {
    /// The points of the tile at which each thread evaluates the stage's formula.
    pub points: Points,
    /// The passes of its transform, if it has one.
    pub passes: Option<Passes>,
}

/// Which points of a tile a thread takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Points {
    /// Those of its butterflies in the first pass.
    Butterflies,
    /// Those that it already holds of this earlier stage.
    Of(usize),
    /// Neighbouring threads take neighbouring points.
    Spread(Spread),
    /// The same, but a thread takes each point together with its mirror image along this axis. In a
    /// real transform the two have the same operands.
    Mirrored(Spread, usize),
    /// The threads run over whole transactions of global memory.
    Sweep(Sweep),
}

/// How threads lie over the points of a workgroup. By default neighbours lie along the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spread {
    /// Each keeps to one bundle, and neighbours lie in this direction.
    Bundled(Option<Fastest>),
    /// They run over all tiles in turn, in this direction.
    Flat(Option<Fastest>),
}

/// How a stage moves rows that lie end to end in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    /// The points of a transaction.
    pub full: usize,
    /// The neighbouring points that a thread takes at once: 1 or 2.
    pub width: usize,
}

/// The passes of a transform on the chip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passes {
    /// The radix of each, in the order in which they run.
    pub radices: Vec<usize>,
    /// The direction in which neighbouring threads lie in the first.
    pub first: Option<Fastest>,
    /// The same in the others.
    pub last: Option<Fastest>,
}

/// How values cross shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchanges {
    /// The bytes to keep within, by crossing in several rounds.
    pub room: usize,

    /// Whether the search for a layout without bank conflicts is thorough, and addresses are lean.
    pub thorough: bool,
}

/// Where the twiddles between passes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Twiddles {
    /// Whether only about twice the square root of a butterfly's twiddles are loaded, and each of the
    /// others is a product of two.
    pub products: bool,
    /// Whether they are loaded before the exchange, so that the loads overlap with its barrier.
    pub early: bool,
    /// Whether an inverse transform computes its own, where it could keep those of a forward one.
    pub anew: bool,
}

/// The registers of a thread for which statements are ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ordering {
    /// Those to aim for.
    pub wanted: usize,
    /// Those that it may take where it cannot do with fewer.
    pub available: usize,
    /// Those with which an allocator that makes an order of its own can do.
    pub least: usize,
}

impl ProgramPlan {
    /// The plans of those among some kernels that have threads.
    pub fn threads(&self, kernels: Range<usize>) -> Vec<ThreadPlan> {
        let own = |plan: &KernelPlan| {
            if let KernelPlan::Threads(it) = plan { Some(it.clone()) } else { None }
        };
        self.kernels[kernels].iter().filter_map(own).collect()
    }
}

impl ThreadPlan {
    /// The threads that belong to a bundle. Any others only take part in sweeps.
    pub(crate) fn bundled_threads(&self) -> usize {
        self.bundles / self.thread_bundles * self.bundle_threads
    }
}

impl StagePlan {
    pub(crate) fn sweep(&self) -> Option<Sweep> {
        if let Points::Sweep(sweep) = self.points { Some(sweep) } else { None }
    }
}
