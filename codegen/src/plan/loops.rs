//! The plan of a CPU's kernel, in which each stage is a few loops over vectors.

use fftsmith_optimizer::Fastest;
use serde::{Deserialize, Serialize};

/// How one kernel is laid over loops.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopPlan {
    /// The lanes of its vectors.
    pub lanes: usize,
    /// The rows of a workgroup: 1, or whole vectors if the lanes of all stages lie across rows.
    pub rows: usize,
    /// The last axes of the grid, over which those rows run as if they were one.
    pub row_axes: usize,
    /// What a load of neighbouring lanes also asks the cache for.
    pub prefetch: Option<Prefetch>,
    /// One for each stage of the kernel.
    pub stages: Vec<LoopStage>,
}

/// What a later load will want in place of this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Prefetch {
    /// The elements so many lanes on.
    Lanes(usize),
    /// Those of the next workgroup.
    NextWorkgroup,
}

/// How one stage is laid over loops.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopStage {
    /// The direction in which the lanes of a vector lie.
    pub along: Fastest,
    /// The vectors that a step of the formula's loop takes: across rows, and along each axis of the tile.
    pub block: Vec<usize>,
    /// How many vectors at the start and at the end of that direction have code of their own.
    pub peeled: [usize; 2],
    /// Whether the formula is evaluated in the last pass of the stage before, rather than in a loop.
    pub is_joined: bool,
    /// Whether all its values go to scratch before any is stored, or its sums stay there between terms.
    pub is_buffered: bool,
    /// The passes of its transform, if it has one.
    pub passes: Option<LoopPasses>,
}

/// The passes of a transform in a CPU's scratch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopPasses {
    /// The radix of each, in the order in which they run.
    pub radices: Vec<usize>,
    /// If the lanes lie along the transformed axis, the passes before its transposition. Otherwise 0.
    pub before_turn: usize,
    /// Whether the formula has a loop of its own, rather than being evaluated in the first pass.
    pub is_staged: bool,
}

impl LoopPlan {
    /// The radices of its longest transform.
    pub fn longest_radices(&self) -> Option<&[usize]> {
        let all =
            self.stages.iter().rev().filter_map(|stage| Some(&stage.passes.as_ref()?.radices[..]));
        all.max_by_key(|it| it.iter().product::<usize>())
    }
}
