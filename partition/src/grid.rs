//! The grid of ranks, and the ways to split a value over it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use fftsmith_dsl::model::MAX_RANK;

use crate::boxes::{GivenBoxes, Region, volume, whole};

/// The most runs of parts of one size in a user's cuts. Each is an input of a local graph.
const MOST_RUNS: usize = 6;

/// The axis that each dimension of the grid splits. Along one that splits none, ranks hold copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Split(pub(crate) [Option<usize>; 2]);

impl Split {
    pub(crate) const WHOLE: Self = Self([None; 2]);
    pub(crate) const COUNT: usize = (MAX_RANK + 1) * (MAX_RANK + 1);

    pub(crate) fn index(self) -> usize {
        let [a, b] = self.0.map(|it| it.map_or(0, |axis| axis + 1));
        a * (MAX_RANK + 1) + b
    }

    pub(crate) fn dimension_of(self, axis: usize) -> Option<usize> {
        self.0.iter().position(|&it| it == Some(axis))
    }

    /// Each dimension that splits an axis, with that axis.
    pub(crate) fn axes(self) -> impl Iterator<Item = (usize, usize)> {
        (0..2).filter_map(move |dimension| Some((dimension, self.0[dimension]?)))
    }
}

/// Rank `r` is at `[r / extents[1], r % extents[1]]`.
pub(crate) struct Grid {
    pub(crate) extents: [usize; 2],
    /// Where the user's boxes cut an extent along a dimension. Any other is cut evenly, with the
    /// longer parts first.
    cuts: HashMap<(usize, usize), Vec<usize>>,
}

impl Grid {
    /// One row, the squarest grids, and those that the user's boxes suggest.
    pub(crate) fn candidates(ranks: usize, given: &GivenBoxes) -> impl Iterator<Item = Self> {
        let divides = |it: &usize| 1 < *it && *it < ranks && ranks.is_multiple_of(*it);
        let mut columns = BTreeSet::from([1]);
        columns.extend((1..=ranks.isqrt()).rev().filter(divides).take(2));
        for boxes in given.all() {
            let parts = |axis| HashSet::<_>::from_iter(boxes.iter().map(|it| &it[axis])).len();
            columns.extend((0..boxes[0].len()).map(|axis: usize| parts(axis)).filter(divides));
        }
        columns.into_iter().map(move |columns| Self::new([ranks / columns, columns], given))
    }

    fn new(extents: [usize; 2], given: &GivenBoxes) -> Self {
        let mut grid = Self { extents, cuts: HashMap::new() };
        for (boxes, dimension) in given.all().flat_map(|it| [(it, 0), (it, 1)]) {
            for (axis, _) in boxes[0].iter().enumerate() {
                let ranges =
                    Vec::from_iter(grid.line(0, dimension).map(|rank| boxes[rank][axis].clone()));
                let runs = ranges.chunk_by(|a, b| a.len() == b.len()).count();
                let is_tiling =
                    ranges[0].start == 0 && ranges.windows(2).all(|it| it[0].end == it[1].start);
                if is_tiling && runs <= MOST_RUNS && ranges.len() > 1 {
                    let cuts =
                        Vec::from_iter([0].into_iter().chain(ranges.iter().map(|it| it.end)));
                    grid.cuts.entry((dimension, cuts[ranges.len()])).or_insert(cuts);
                }
            }
        }
        grid
    }

    pub(crate) fn ranks(&self) -> usize {
        self.extents[0] * self.extents[1]
    }

    pub(crate) fn coordinates(&self, rank: usize) -> [usize; 2] {
        [rank / self.extents[1], rank % self.extents[1]]
    }

    /// The ranks that differ from one only along a dimension, in order.
    pub(crate) fn line(
        &self,
        rank: usize,
        dimension: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let step = if dimension == 0 { self.extents[1] } else { 1 };
        let first = rank - self.coordinates(rank)[dimension] * step;
        (0..self.extents[dimension]).map(move |it| first + it * step)
    }

    /// The part of an extent at a coordinate along a dimension.
    pub(crate) fn part(&self, dimension: usize, extent: usize, coordinate: usize) -> Range<usize> {
        let (parts, given) = (self.extents[dimension], self.cuts.get(&(dimension, extent)));
        let cut = |at: usize| {
            given.map_or_else(|| at * (extent / parts) + at.min(extent % parts), |it| it[at])
        };
        cut(coordinate)..cut(coordinate + 1)
    }

    pub(crate) fn parts(
        &self,
        dimension: usize,
        extent: usize,
    ) -> impl Iterator<Item = Range<usize>> + Clone {
        (0..self.extents[dimension]).map(move |it| self.part(dimension, extent, it))
    }

    pub(crate) fn region(&self, shape: &[usize], split: Split, rank: usize) -> Region {
        let mut region = whole(shape);
        for (dimension, axis) in split.axes() {
            region[axis] = self.part(dimension, shape[axis], self.coordinates(rank)[dimension]);
        }
        region
    }

    /// The elements of the largest box.
    pub(crate) fn most_elements(&self, shape: &[usize], split: Split) -> f64 {
        let longest = |(axis, &extent): (usize, &usize)| match split.dimension_of(axis) {
            None => extent,
            Some(dimension) => match self.cuts.get(&(dimension, extent)) {
                Some(cuts) => cuts.windows(2).map(|it| it[1] - it[0]).max().unwrap_or(0),
                None => extent.div_ceil(self.extents[dimension]),
            },
        };
        shape.iter().enumerate().map(|it| longest(it) as f64).product()
    }

    /// Whether no two ranks hold the same elements.
    pub(crate) fn is_full(&self, split: Split) -> bool {
        (0..2).all(|it| self.extents[it] == 1 || split.0[it].is_some())
    }

    /// The splits of a shape, with those of slower axes first.
    pub(crate) fn splits(&self, shape: &[usize]) -> Vec<Split> {
        let choices = |dimension: usize| {
            let axes =
                (0..shape.len()).filter(move |&it| self.extents[dimension] > 1 && shape[it] > 1);
            axes.map(Some).chain([None])
        };
        let all = choices(0).flat_map(|a| choices(1).map(move |b| Split([a, b])));
        all.filter(|it| it.0[0].is_none() || it.0[0] != it.0[1]).collect()
    }

    /// The split that has these boxes, if any has.
    pub(crate) fn split_of(&self, shape: &[usize], boxes: &[Region]) -> Option<Split> {
        let agrees = |split, (rank, given): (usize, &Region)| {
            let own = self.region(shape, split, rank);
            own == *given || volume(&own) == 0 && volume(given) == 0
        };
        self.splits(shape)
            .into_iter()
            .find(|&split| boxes.iter().enumerate().all(|it| agrees(split, it)))
    }
}
