//! Moves a workgroup's rows through whole transactions of global memory.
//!
//! A pass reads runs of `n/r` points, which seldom start or end where a transaction does. If the
//! rows of a workgroup lie end to end in memory, its threads can sweep over them instead, from the
//! first boundary on and around to the few points before it. An exchange does the rest.
//! A thread takes two neighbouring points where they make one aligned access of the widest kind.

use fftsmith_dsl::DType;
use fftsmith_ir::{Scalar, Target, Value};
use fftsmith_optimizer::number::gcd;
use fftsmith_optimizer::{Action, FIRST_INNER, Fastest, Index, Kernel, Stage, Step};

use crate::arithmetic::{Pair, Real};
use crate::emitter::Emitter;
use crate::geometry::Geometry;
use crate::mapping::{GROUP, Point, THREAD};

/// The share by which transactions may exceed the data before a sweep is taken.
const TOLERATED_WASTE: f64 = 0.1;

/// How a stage moves its points.
#[derive(Clone, Copy)]
pub(crate) struct Sweep {
    /// The points of a transaction.
    pub full: usize,
    /// The neighbouring points that a thread takes at once: 1 or 2.
    pub width: usize,
}

/// Whether two positions are neighbours, of which the first is even.
pub(crate) fn are_twins(first: &Index, second: &Index) -> bool {
    (second - first).as_const() == Some(1) && first.remainder(2).as_const() == Some(0)
}

/// An offset that is `step` times the row-major number of a point in the whole grid, plus `start`.
struct Dense {
    step: usize,
    start: i64,
}

impl Dense {
    fn of(offset: &Index, kernel: &Kernel, stage: &Stage) -> Option<Self> {
        let tile = (FIRST_INNER..).zip(stage.shape.iter().map(|&extent| Index::from(extent)));
        let number = (kernel.grid.iter().cloned().chain(tile))
            .fold(Index::default(), |all, (it, extent)| {
                all * &extent + Index::variable(it, &extent)
            });
        // Pairs of reals move together.
        (1..=2).find_map(|step| Some(Self { step, start: (offset - &number * step).as_const()? }))
    }
}

impl Sweep {
    /// The widest sweep over a stage's densest array, if it has one and the target wants sweeps.
    pub fn of(kernel: &Kernel, stage: &Stage, target: &Target) -> Option<Self> {
        let transaction = target.budget?.transaction_bytes as usize;
        matches!(stage.fastest, Some(Fastest::Axis(_))).then_some(())?;
        let recalls = stage.steps.iter().any(|step| matches!(step.0, Step::Recall(..)));
        let accesses: Vec<(&Index, DType)> = match &stage.action {
            Action::Store(stores) => {
                stores.iter().map(|store| (&store.offset, stage.steps[store.value].1)).collect()
            }
            Action::Transform { .. } if !recalls => {
                Vec::from_iter(stage.steps.iter().filter_map(|(step, dtype)| match step {
                    Step::Load(_, offset) => Some((offset, *dtype)),
                    _ => None,
                }))
            }
            _ => return None,
        };
        let even = stage.shape.last()? % 2 == 0;
        let sweep = |(offset, dtype): (&Index, DType)| {
            let Dense { step, start } = Dense::of(offset, kernel, stage)?;
            let bytes = Some(step * dtype.size()).filter(|it| (4..transaction).contains(it))?;
            let twins = dtype == DType::Complex64 && step == 1 && even && start % 2 == 0;
            Some(Self { full: transaction / bytes, width: 1 + usize::from(twins) })
        };
        accesses.into_iter().filter_map(sweep).min_by_key(|sweep| sweep.full)
    }

    /// Whether it is needed where an instruction would otherwise touch runs of `run` points, which
    /// start at sums of multiples of `steps`.
    pub fn is_needed(self, run: f64, steps: &[usize]) -> bool {
        let aligned = steps.iter().fold(self.full as u64, |all, &step| gcd(all, step as u64));
        (self.full as f64 - aligned as f64) / run > TOLERATED_WASTE
    }

    /// A thread's points.
    pub fn points(self, shape: &[usize], geometry: &Geometry) -> Vec<Point> {
        let (size, full) = (shape.iter().product::<usize>(), self.full / self.width);
        let (count, threads) = (size * geometry.bundles / self.width, geometry.threads());
        let lacking = count.next_multiple_of(full) - count;
        let boundary = (Index::variable(GROUP, &geometry.groups) * lacking).remainder(full);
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
    /// Where a stage's points lie at an offset, if its threads sweep over that array.
    pub fn spots(&self, number: usize, offset: &Index, points: &[Point]) -> Option<Vec<Spot>> {
        let (Sweep { width, .. }, stage) =
            (self.geometry.swept[number]?, &self.kernel.stages[number]);
        let Dense { step, start } = Dense::of(offset, self.kernel, stage)?;
        let size: usize = stage.shape.iter().product();
        let extents: Vec<Index> = stage.shape.iter().map(|&extent| extent.into()).collect();
        let (first, last_row) = (self.geometry.first_row() * size, self.geometry.last_row());
        let whole = last_row.as_usize() == Some(self.geometry.bundles - 1);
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
    pub fn load_twins(&mut self, pointer: Value, offsets: &[Vec<Index>]) -> Option<Vec<Pair>> {
        let twins = |pair: &[Vec<Index>]| pair.len() == 2 && are_twins(&pair[0][0], &pair[1][0]);
        offsets.chunks(2).all(twins).then_some(())?;
        let load = |pair: &[Vec<Index>]| {
            let place = self.global(pointer, &(&pair[0][0] * DType::Complex64.size()));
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
