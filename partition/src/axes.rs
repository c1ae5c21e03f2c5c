//! Which part of an argument a part of a result needs.

use std::ops::Range;

use fftsmith_dsl::model::Op;

use crate::grid::{Grid, Split};
use crate::values::{Value, elements, number};

/// How a range of an axis of a result gives the range of an argument's axis that it reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Same,
    /// A reshape. An index of the result stands for `own` elements, and one of the argument for `theirs`.
    Flat {
        own: usize,
        theirs: usize,
    },
    Frames {
        hop: usize,
        length: usize,
    },
}

impl Reach {
    pub(crate) fn of(self, range: Range<usize>) -> Range<usize> {
        match self {
            Self::Same => range,
            _ if range.is_empty() => 0..0,
            Self::Flat { own, theirs } => {
                range.start * own / theirs..(range.end * own).div_ceil(theirs)
            }
            Self::Frames { hop, length } => range.start * hop..(range.end - 1) * hop + length,
        }
    }
}

/// What an axis of a result is to one argument.
pub(crate) enum Feed {
    /// Its parts each read a part of this axis.
    Axis(usize, Reach),
    /// The argument is the same all along it.
    Broadcast,
    /// It cannot be split.
    Blocked,
}

/// The axes of a reshape's argument and result that hold the same elements, in the smallest groups.
pub(crate) fn groups(from: &[usize], to: &[usize]) -> Vec<[Range<usize>; 2]> {
    let (shapes, mut ends, mut groups) = ([from, to], [0; 2], Vec::new());
    loop {
        let first_long =
            |side: usize| (ends[side]..shapes[side].len()).find(|&it| shapes[side][it] > 1);
        let (Some(a), Some(b)) = (first_long(0), first_long(1)) else { return groups };
        let mut sizes = [from[a], to[b]];
        ends = [a + 1, b + 1];
        while sizes[0] != sizes[1] {
            let side = usize::from(sizes[1] < sizes[0]);
            sizes[side] *= shapes[side][ends[side]];
            ends[side] += 1;
        }
        groups.push([a..ends[0], b..ends[1]]);
    }
}

/// The axes of a reduction's argument that those of its result are.
pub(crate) fn kept_axes(rank: usize, reduced: &[usize], keepdims: bool) -> Vec<usize> {
    (0..rank).filter(|it| keepdims || !reduced.contains(it)).collect()
}

pub(crate) fn feed(op: &Op, result: &Value, argument: &Value, axis: usize) -> Feed {
    let same = |own: usize| {
        if argument.shape[own] == 1 { Feed::Broadcast } else { Feed::Axis(own, Reach::Same) }
    };
    match *op {
        Op::Transpose(ref order) => same(order[axis]),
        Op::Reduce { ref axes, keepdims, .. } => {
            same(kept_axes(argument.shape.len(), axes, keepdims)[axis])
        }
        Op::Dot => same(axis),
        Op::Reshape if elements(&result.shape) == 0 => Feed::Blocked,
        Op::Reshape => {
            match groups(&argument.shape, &result.shape).into_iter().find(|it| it[1].start == axis)
            {
                None => Feed::Blocked,
                Some([from, to]) => {
                    let [theirs, own] = [&argument.shape[from.clone()], &result.shape[to]]
                        .map(|it| elements(&it[1..]));
                    Feed::Axis(
                        from.start,
                        if own == theirs { Reach::Same } else { Reach::Flat { own, theirs } },
                    )
                }
            }
        }
        Op::Frames { axis: own, ref hop } if axis == own => Feed::Axis(
            own,
            Reach::Frames { hop: number(hop) as usize, length: result.shape[own + 1] },
        ),
        Op::Frames { axis: own, .. } if axis == own + 1 => Feed::Blocked,
        Op::Frames { axis: own, .. } => same(axis - usize::from(axis > own)),
        Op::OverlapAdd { axis: own, .. } if axis != own => same(axis + usize::from(axis > own)),
        Op::Transform { ref axes, .. } if axes.contains(&axis) => Feed::Blocked,
        Op::OverlapAdd { axis: own, .. }
        | Op::Concatenate(own)
        | Op::Cumsum(own)
        | Op::Take(own)
        | Op::Scatter { axis: own, .. }
        | Op::SetSlice { axis: own, .. }
        | Op::Pad { axis: own, .. }
        | Op::Slice { axis: own, .. }
        | Op::Roll { axis: own, .. }
            if axis == own =>
        {
            Feed::Blocked
        }
        // The rest align their arguments at the last axis.
        _ => (axis + argument.shape.len())
            .checked_sub(result.shape.len())
            .map_or(Feed::Broadcast, same),
    }
}

/// The split in which an argument serves a split of a result, and how far each dimension reaches.
pub(crate) fn serving(
    op: &Op,
    result: &Value,
    argument: &Value,
    split: Split,
) -> Option<(Split, [Reach; 2])> {
    let (mut theirs, mut reaches) = (Split::WHOLE, [Reach::Same; 2]);
    for (dimension, axis) in split.axes() {
        match feed(op, result, argument, axis) {
            Feed::Axis(own, reach) => {
                (theirs.0[dimension], reaches[dimension]) = (Some(own), reach)
            }
            Feed::Broadcast => {}
            Feed::Blocked => return None,
        }
    }
    Some((theirs, reaches))
}

/// Whether each rank along a dimension already holds the range that its part of a result reads.
pub(crate) fn stays(
    grid: &Grid,
    dimension: usize,
    [from, to]: [usize; 2],
    reads: impl Fn(Range<usize>) -> Range<usize>,
) -> bool {
    let mut parts = grid.parts(dimension, from).zip(grid.parts(dimension, to).map(reads));
    parts.all(|(held, read)| read.is_empty() || held.start <= read.start && read.end <= held.end)
}
