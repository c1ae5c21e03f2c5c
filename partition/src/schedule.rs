//! What one rank does in a call, as plain data.

use fftsmith_dsl::{DType, Graph};

use crate::Region;

/// An array in a rank's memory. Each is row-major and dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The rank's box of this input.
    Input(usize),
    /// The same for an output.
    Output(usize),
    /// One of the schedule's tables.
    Table(usize),
    /// One of its buffers.
    Scratch(usize),
}

/// An address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The array that it lies in.
    pub base: Base,
    /// The bytes from the start of that.
    pub offset: usize,
}

/// Contiguous bytes for a peer or from it. Two ranks list those between them in the same order.
#[derive(Clone, Debug)]
pub struct Message {
    /// The other rank, which may be this one.
    pub peer: usize,
    /// Where the bytes lie here.
    pub place: Place,
    /// How many there are, which is never 0.
    pub bytes: usize,
}

/// A copy of a box into a message or out of one. Only exchanges between irregular boxes have any.
#[derive(Clone, Debug)]
pub struct Packing {
    /// The type of the elements.
    pub dtype: DType,
    /// The extents of the box.
    pub shape: Vec<usize>,
    /// The first element and the strides, in elements, of the source and of the destination.
    pub ends: [(Place, Vec<isize>); 2],
}

/// One exchange, of any number of values.
#[derive(Clone, Debug, Default)]
pub struct Round {
    /// What moves, for people.
    pub notes: Vec<String>,
    /// The copies that come before the messages.
    pub packs: Vec<Packing>,
    /// What this rank sends.
    pub sends: Vec<Message>,
    /// What it receives.
    pub receives: Vec<Message>,
    /// The copies that come after them.
    pub unpacks: Vec<Packing>,
}

/// The work between two exchanges.
#[derive(Clone, Debug)]
pub struct Stage {
    /// It has no named extents, and names nothing of the rank.
    pub graph: Graph,
    /// Its inputs, and then its outputs.
    pub arrays: Vec<Base>,
}

/// What one rank does in a call: the first stage, the first round, the second stage, and so on.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// The rank.
    pub rank: usize,
    /// Its box of each input.
    pub input_boxes: Vec<Region>,
    /// Its box of each output.
    pub output_boxes: Vec<Region>,
    /// One more than there are rounds. A rank may have nothing to do in some.
    pub stages: Vec<Option<Stage>>,
    /// Every rank has the same number.
    pub rounds: Vec<Round>,
    /// The bytes of each table: the rank's part of a constant, such as the frequencies of an axis.
    pub tables: Vec<Vec<u8>>,
    /// The type of the elements of each buffer, and its size in bytes.
    pub buffers: Vec<(DType, usize)>,
    /// The same for each output.
    pub outputs: Vec<(DType, usize)>,
}

impl From<Base> for Place {
    fn from(base: Base) -> Self {
        Self { base, offset: 0 }
    }
}

impl Round {
    /// The messages that leave a rank.
    pub fn leaving(&self, rank: usize) -> impl Iterator<Item = &Message> {
        self.sends.iter().filter(move |it| it.peer != rank)
    }
}

impl Schedule {
    /// The bytes that the rank sends to others in a call.
    pub fn bytes_sent(&self) -> usize {
        self.rounds.iter().flat_map(|it| it.leaving(self.rank)).map(|it| it.bytes).sum()
    }
}
