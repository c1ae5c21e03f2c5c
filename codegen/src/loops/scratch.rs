//! The arrays in a workgroup's scratch.

use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_optimizer::Index;

use super::sites::Frame;
use crate::writer::{parts, scalar};

pub(super) const LINE_BYTES: usize = 64;
/// A first-level cache has few places for lines that are a multiple of this apart.
const CROWDED_PITCH: usize = 1024;

/// The lanes that a mask leaves out reach no farther than this past an array, and stay in the scratch.
const MARGIN: usize = 4 * LINE_BYTES;

/// The bytes that are in use.
#[derive(Default)]
pub(super) struct Scratch {
    taken: Vec<Range<usize>>,
    pub peak: usize,
}

impl Scratch {
    /// The start of so many free bytes.
    pub fn take(&mut self, bytes: usize) -> usize {
        let bytes = bytes.next_multiple_of(LINE_BYTES);
        let start =
            |place: usize| place.checked_sub(1).map_or(MARGIN, |before| self.taken[before].end);
        let fits = |&place: &usize| start(place) + bytes <= self.taken[place].start;
        let place = (0..self.taken.len()).find(fits).unwrap_or(self.taken.len());
        let start = start(place);
        self.taken.insert(place, start..start + bytes);
        self.peak = self.peak.max(start + bytes + MARGIN);
        start
    }

    pub fn release(&mut self, start: usize) {
        self.taken.retain(|it| it.start != start);
    }
}

/// Numbers with their real and imaginary parts apart. Distances count those parts.
#[derive(Clone)]
pub(super) struct Array {
    pub dtype: DType,
    /// Its first byte.
    pub start: usize,
    pub pitches: Vec<usize>,
    pub part_pitch: usize,
}

impl Array {
    /// An array in which `axis` is the fastest, and is padded to whole vectors of these `lanes`.
    pub fn new(
        scratch: &mut Scratch,
        dtype: DType,
        extents: &[usize],
        axis: usize,
        lanes: usize,
    ) -> Self {
        let size = scalar(dtype).size() as usize;
        let padded = |pitch: usize| {
            pitch + if (pitch * size).is_multiple_of(CROWDED_PITCH) { LINE_BYTES / size } else { 0 }
        };
        let part_pitch = padded(extents[axis].next_multiple_of(lanes));
        let (mut pitches, mut all) = (vec![1; extents.len()], part_pitch * parts(dtype));
        for other in (0..extents.len()).rev().filter(|&it| it != axis) {
            pitches[other] = if extents[other] > 1 { padded(all) } else { all };
            all = pitches[other] * extents[other];
        }
        Self { dtype, start: scratch.take(all * size), pitches, part_pitch }
    }

    /// An array for all points of a frame.
    pub fn of_frame(scratch: &mut Scratch, dtype: DType, frame: &Frame) -> Self {
        let extents = Vec::from_iter(frame.extents.iter().map(|it| it.bounds().1 as usize));
        Self::new(scratch, dtype, &extents, frame.axis, frame.lanes)
    }

    /// The offset of a real part from the start of the scratch.
    pub fn offset(&self, at: &[Index]) -> Index {
        let own: Index = at.iter().zip(&self.pitches).map(|(at, &pitch)| at * pitch).sum();
        own.recombined() + self.start / scalar(self.dtype).size() as usize
    }
}
