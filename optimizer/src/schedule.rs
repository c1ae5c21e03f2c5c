//! The optimizer's result: what each kernel computes, but not yet which thread computes it.
//!
//! A kernel has a grid of rows that are independent of each other. For each row it runs its stages
//! in order. A stage evaluates a formula over a small array of fixed shape, its tile, and then
//! transforms it, keeps it, adds it up or stores it. Formulas read memory and earlier stages' tiles.

mod text;

use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_ir::{Features, Operand};
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::machine::WORKSPACE_LIMIT;
use crate::report::Report;
use crate::term::{Fold, Generator, Number, Pointwise};

/// The variable that counts the iterations of a kernel's loop. Those of the grid are below it.
pub const ITERATION: usize = 31;

/// The variable of a tile's first axis. The other axes follow.
pub const FIRST_INNER: usize = 32;

/// If a graph has indices that are data, its workspace starts with so many bytes that say which of
/// its gathers and scatters met one out of range. The last stands for all further ones.
pub const INDEX_FLAGS: usize = 256;

/// Kernels in the order in which they run.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The kernels.
    pub kernels: Vec<ScheduledKernel>,
    /// The runs of them that may share a launch, in order.
    pub relays: Vec<Relay>,
    /// The runs of them in which none touches what another writes, in order.
    pub independent: Vec<Range<usize>>,
    /// The bytes of workspace.
    pub workspace: Index,
    pub(crate) report: Report,
    /// The workspace at the extents that costs assume, and what would be fine.
    pub(crate) likely_workspace: [f64; 2],
}

impl Schedule {
    /// Whether its workspace is within the limit, or hardly more than that of another.
    pub fn is_as_lean_as(&self, other: &Self) -> bool {
        let ([bytes, limit], theirs) = (self.likely_workspace, other.likely_workspace[0]);
        bytes <= if theirs <= limit { limit } else { WORKSPACE_LIMIT * theirs }
    }

    /// An account of the schedule for people.
    pub fn report(&self) -> Report {
        self.report.clone()
    }
}

/// One launch.
#[derive(Clone, Debug)]
pub struct ScheduledKernel {
    /// The variable and the extent of each axis of the grid. Neighbouring rows differ on the last.
    pub grid: Vec<(usize, Index)>,
    /// A workgroup should take a multiple of this many rows, to move whole cache lines.
    pub rows: usize,
    /// The stages. The last one stores.
    pub stages: Vec<Stage>,
    /// The buffers that it reads and whose memory it also writes. Each row writes only what no other
    /// row reads.
    pub overwritten: Vec<Buffer>,
    /// Whether its tiles are results that share loads, so that one thread should have a whole tile.
    pub has_panels: bool,
    /// Whether its traffic is expected to take longer than its instructions.
    pub memory_bound: bool,
    /// Its rows, at the extents that costs assume.
    pub likely_rows: f64,
    /// The same for the iterations of its loop, or 1.
    pub likely_iterations: f64,
    /// What placement counts of it at those extents.
    pub traffic: Features,
}

impl ScheduledKernel {
    /// The lengths of its transforms.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().filter_map(|stage| match stage.action {
            Action::Transform { axis, .. } => Some(stage.shape[axis]),
            _ => None,
        })
    }

    /// The variable that counts the iterations of its loop, or 0 if it has none.
    pub fn iteration(&self) -> Index {
        let count = |stage: &Stage| match &stage.action {
            Action::Accumulate { count, .. } => Some(Index::variable(ITERATION, count)),
            _ => None,
        };
        self.stages.iter().find_map(count).unwrap_or_default()
    }

    /// The transforms of a row, in the first stage that has any.
    pub fn lines(&self) -> usize {
        let of_stage = |stage: &Stage| match stage.action {
            Action::Transform { axis, .. } => Some(stage.points() / stage.shape[axis]),
            _ => None,
        };
        self.stages.iter().find_map(of_stage).unwrap_or(0)
    }

    /// Whether its rows are columns of an array in memory that is about as large as its tiles. The
    /// results of a reduction are too few to count.
    pub fn has_columns(&self) -> bool {
        let largest = self.stages.iter().map(Stage::points).fold(1, usize::max);
        self.stages.iter().any(|it| it.fastest == Some(Fastest::Rows) && 8 * it.points() >= largest)
    }

    /// Whether data decides any of its addresses.
    pub(crate) fn goes_by_data(&self) -> bool {
        let mut steps = self.stages.iter().flat_map(|stage| &stage.steps);
        steps.any(|it| matches!(it.0, FormulaStep::Gather(..) | FormulaStep::Pointwise(Pointwise::Expect(_), _)))
|| self.stages.iter().any(|it| matches!(&it.action, Action::Store(stores) if stores.iter().any(|it| it.folded.is_some())))
    }

    /// Whether stage `reader` reads each element of stage `writer` at that same position.
    pub fn reads_in_place(&self, reader: usize, writer: usize) -> bool {
        let shape = &self.stages[reader].shape;
        let own = || {
            shape
                .iter()
                .enumerate()
                .map(|(axis, &extent)| Index::variable(FIRST_INNER + axis, extent))
        };
        let recalls = |step: &FormulaStep| matches!(step, FormulaStep::Recall(stage, at) if *stage == writer && own().eq(at.iter().cloned()));
        *shape == self.stages[writer].shape
            && self.stages[reader].steps.iter().any(|step| recalls(&step.0))
    }
}

/// A formula over a tile, and what is done with its values.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The extents of the tile.
    pub shape: Vec<usize>,
    /// The formula's steps with their types, each after those that it uses.
    pub steps: Vec<(FormulaStep, DType)>,
    /// What is done with it.
    pub action: Action,
    /// The direction in which its largest access to memory is contiguous, if it has one.
    pub fastest: Option<Fastest>,
    /// Whether it runs in every iteration of the loop. Such stages stand together, and the last of
    /// them accumulates.
    pub repeated: bool,
    /// A simpler form of its loads, if most rows can use one.
    pub interior: Option<Interior>,
}

/// The rows of a stage that reach no edge of the arrays that it loads.
#[derive(Clone, Debug)]
pub struct Interior {
    /// A row is one of them where this is 0 or more.
    pub guard: Index,
    /// The stage's steps, with the offsets that its loads have there.
    pub steps: Vec<(FormulaStep, DType)>,
}

impl Stage {
    /// The points of its tile.
    pub fn points(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it reads an earlier stage.
    pub fn recalls(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.0, FormulaStep::Recall(..)))
    }
}

/// The direction in which neighbouring threads should lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fastest {
    /// Across the rows.
    Rows,
    /// Along this axis of the tile.
    Axis(usize),
}

/// What a stage does. Values are positions among its steps.
#[derive(Clone, Debug)]
pub enum Action {
    /// Transforms a complex value along an axis, without normalisation.
    Transform {
        /// The value.
        value: usize,
        /// The tile's axis.
        axis: usize,
        /// Whether the exponent is positive.
        inverse: bool,
    },
    /// Keeps a value for later stages.
    Hold(usize),
    /// Reduces a value over the iterations of the loop.
    Accumulate {
        /// The value.
        value: usize,
        /// The reduction.
        fold: Fold,
        /// The number of iterations.
        count: Index,
    },
    /// Writes values to memory.
    Store(Vec<Store>),
}

/// A write for each element of a tile.
#[derive(Clone, Debug)]
pub struct Store {
    /// Where it goes.
    pub buffer: Buffer,
    /// The offset there, in elements of the value's type.
    pub offset: Index,
    /// It happens where this is 0 or more.
    pub guard: Index,
    /// The step that gives the value.
    pub value: usize,
    /// If it is set, the value is folded into memory atomically, and this step is the offset's [data](crate::Kind::Data).
    pub folded: Option<(Fold, usize)>,
}

/// Memory that a kernel reads or writes. On a target with aligned access it starts at a multiple
/// of 16 bytes, or else its offsets have strides or a [skew](crate::Kind::Skew) in them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// One of the caller's arrays.
    Operand(Operand),
    /// The workspace, from this byte on.
    Workspace(Index),
}

/// One operation of a formula.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FormulaStep {
    /// The element of a buffer at this offset, which is always inside.
    Load(Buffer, Index),
    /// An input without axes.
    Scalar(usize),
    /// A number.
    Literal(Number),
    /// A generator's value at this index.
    Generate(Generator, Index),
    /// The result of an earlier stage, at a position that depends on the tile's variables alone.
    Recall(usize, Vec<Index>),
    /// An operation on earlier steps.
    Pointwise(Pointwise, Vec<usize>),
    /// A load or a generator, for which an earlier step is the [data](crate::Kind::Data).
    Gather(usize, Box<Self>),
}

impl FormulaStep {
    /// The buffer that it loads from.
    pub fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Load(buffer, _) => Some(buffer),
            Self::Gather(_, inner) => inner.buffer(),
            _ => None,
        }
    }

    /// Its offset, or the index of its generator.
    pub(crate) fn index_mut(&mut self) -> Option<&mut Index> {
        match self {
            Self::Load(_, index) | Self::Generate(_, index) => Some(index),
            Self::Gather(_, inner) => inner.index_mut(),
            _ => None,
        }
    }
}

/// Neighbouring kernels that keep to the same slabs of all memory that they hand to each other.
#[derive(Clone, Debug)]
pub struct Relay {
    /// Their positions in the schedule.
    pub kernels: Range<usize>,
    /// One for each of them.
    pub legs: Vec<Leg>,
    /// The number of slabs.
    pub slabs: Index,
    /// With fewer than this many, the cache holds the data between separate launches too.
    pub fewest_slabs: usize,
}

/// A kernel's part in a relay.
#[derive(Clone, Debug)]
pub struct Leg {
    /// How many of the grid's first axes say which slab a row is in. The others have fixed extents.
    pub axes: usize,
    /// Its buffers whose memory some kernel of the relay writes.
    pub mutable: Vec<Buffer>,
    /// The caller's arrays of which it touches each part for the last time.
    pub streamed: Vec<Buffer>,
    /// The temporaries that it reads for the last time.
    pub spent: Vec<Spent>,
}

/// The bytes of a temporary that only one row reads. Those of the next row follow each run.
#[derive(Clone, Debug)]
pub struct Spent {
    /// Where the temporary lives.
    pub buffer: Buffer,
    /// The first of them, in the variables of the grid.
    pub start: Index,
    /// The bytes of a run.
    pub run: usize,
    /// The number of runs.
    pub runs: usize,
    /// The bytes from one to the next.
    pub pitch: usize,
}
