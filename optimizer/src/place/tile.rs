//! The parts of a kernel's arrays that a row keeps on the chip, and whether they fit there.

use crate::index::Index;
use crate::machine::Machine;
use crate::schedule::ITERATION;
use crate::term::Position;
use crate::work::MOST_THREAD_POINTS;

#[derive(Clone)]
pub(crate) struct Tile {
    /// A bit for each inner axis of the stage.
    pub inner: u64,
    /// The extents of those axes.
    pub shape: Vec<usize>,
    /// The index on each axis of the stage, in the kernel's variables.
    pub position: Position,
}

#[derive(Clone)]
pub(crate) struct Tiling {
    /// One for each stage of the draft.
    pub tiles: Vec<Tile>,
    /// The most bytes that a row holds at once.
    pub live_bytes: usize,
    /// The most bytes of one real part of a tile that crosses shared memory.
    pub(super) part_bytes: usize,
}

impl Tile {
    pub fn points(&self) -> usize {
        self.shape.iter().fold(1, |points, &extent| points.saturating_mul(extent))
    }

    pub fn is_repeated(&self) -> bool {
        self.position.iter().any(|index| index.variables() >> ITERATION & 1 == 1)
    }

    /// The inner indices of a position in the stage.
    pub fn inner_indices<'a>(&'a self, at: &'a [Index]) -> impl Iterator<Item = &'a Index> {
        at.iter()
            .enumerate()
            .filter(|(axis, _)| self.inner >> axis & 1 == 1)
            .map(|(_, index)| index)
    }
}

impl Tiling {
    /// Whether a workgroup can hold this many rows: in its registers, through its shared memory, and
    /// with its threads. The planner has a plan for every kernel of which this is true.
    pub fn fits(&self, machine: &Machine, rows: usize) -> bool {
        let threads =
            self.tiles.iter().map(Tile::points).max().unwrap_or(1).div_ceil(MOST_THREAD_POINTS);

        self.live_bytes.saturating_mul(rows) <= machine.capacity
            && (machine.target.is_cpu()
                || threads.saturating_mul(rows) <= machine.target.max_workgroup_size as usize)
            && self.part_bytes.saturating_mul(rows) <= machine.target.shared_bytes as usize
    }
}
