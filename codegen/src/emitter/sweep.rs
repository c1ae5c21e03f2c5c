//! Moves a workgroup's rows through whole transactions of global memory.
//!
//! A pass reads runs of `n/r` points, which seldom start or end where a transaction does. If the
//! rows of a workgroup lie end to end in memory, its threads can sweep over them instead, from the
//! first boundary on and around to the few points before it. An exchange does the rest.
//! A thread takes two neighbouring points where they make one aligned access of the widest kind.

use fftsmith_dsl::DType;
use fftsmith_ir::{Scalar, Value};
use fftsmith_optimizer::Index;

use super::mapping::{Grid, Point, are_twins};
use super::state::Emitter;
use crate::arithmetic::{Pair, Real};
use crate::dense::Dense;
use crate::plan::{Points, Spread, Sweep};
use crate::writer::{GROUP, THREAD};

impl Sweep {
    /// A thread's points.
    pub(super) fn points(self, shape: &[usize], grid: &Grid) -> Vec<Point> {
        let (size, full) = (shape.iter().product::<usize>(), self.full / self.width);
        let (count, threads) = (size * grid.plan.bundles / self.width, grid.plan.threads);
        let lacking = count.next_multiple_of(full) - count;
        let boundary = (Index::variable(GROUP, &grid.groups) * lacking).remainder(full);
        let extents: Vec<Index> = shape.iter().map(|&extent| extent.into()).collect();
        let mut points = Vec::new();
        for start in (0..count).step_by(threads) {
            let number = Index::variable(THREAD, threads) + start;
            let guard = -&number + (count - 1);
            let guard = if guard.bounds().0 >= 0 { Index::default() } else { guard };
            let first = (number.lesser(count - 1) + &boundary).remainder(count) * self.width;
            points.extend((0..self.width).map(|twin| {
                let number = &first + twin;
                let at = number.remainder(size).unflatten(&extents);
                Point { bundle: number.quotient(size), at, guard: guard.clone() }
            }));
        }
        points
    }
}

/// A point of a sweep in a dense array.
pub(crate) struct Spot {
    /// It lies within the grid where this is 0 or more.
    pub guard: Index,
    pub offset: Index,
    /// The same, or one in the last row if it lies past that.
    pub clamped: Index,
}

impl Emitter<'_> {
    /// Where a stage's points lie at an offset, if its threads run over all rows of that array.
    pub fn spots(&self, number: usize, offset: &Index, points: &[Point]) -> Option<Vec<Spot>> {
        let width = match self.plan.stages[number].points {
            Points::Sweep(sweep) => sweep.width,
            Points::Spread(Spread::Flat(_)) => 1,
            _ => return None,
        };
        let stage = &self.kernel.stages[number];
        let Dense { step, start } = Dense::of(offset, self.kernel, stage)?;
        let size: usize = stage.shape.iter().product();
        let extents: Vec<Index> = stage.shape.iter().map(|&extent| extent.into()).collect();
        let (first, last_row) = (self.grid.first_of_all() * size, self.grid.last_row());
        let whole = last_row.as_usize() == Some(self.plan.bundles - 1);
        let last = (last_row + 1) * (size / width) - 1;
        let spot = |point: &Point| {
            let own = (&point.bundle * size + Index::flatten(&point.at, &extents)).recombined();
            let offset = |own: &Index| (&first + own) * step + start;
            if whole {
                return Spot {
                    guard: Index::default(),
                    offset: offset(&own),
                    clamped: offset(&own),
                };
            }
            // Twins are within the grid or past it together.
            let (access, twin) = (own.quotient(width), own.remainder(width));
            let clamped = offset(&(access.clone().lesser(&last) * width + twin));
            Spot { guard: &last - access, offset: offset(&own), clamped }
        };
        Some(points.iter().map(spot).collect())
    }

    /// The elements at these offsets of a sweep, with one load for two where they are twins.
    pub fn load_twins(&mut self, pointer: Value, offsets: &[Index]) -> Option<Vec<Pair>> {
        let twins = |pair: &[Index]| pair.len() == 2 && are_twins(&pair[0], &pair[1]);
        offsets.chunks(2).all(twins).then_some(())?;
        let load = |pair: &[Index]| {
            let place = self.global(pointer, &(&pair[0] * DType::Complex64.size()));
            let both = self.builder.load(place, Scalar::F32.by(4));
            self.halves(both)
        };
        Some(offsets.chunks(2).flat_map(load).collect())
    }

    /// The two complex numbers in a vector of four lanes.
    pub fn halves(&mut self, both: Value) -> [Pair; 2] {
        [[0, 1], [2, 3]].map(|lanes| lanes.map(|lane| Real::Plus(self.builder.extract(both, lane))))
    }
}
