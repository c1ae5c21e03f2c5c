//! Moves a workgroup's rows through whole transactions of global memory.
//!
//! A pass reads runs of `n/r` points, which seldom start or end where a transaction does. If the
//! rows of a workgroup lie end to end in memory, its threads can sweep over them instead, from the
//! first boundary on and around to the few points before it. An exchange does the rest.

use fftsmith_ir::Target;
use fftsmith_optimizer::number::gcd;
use fftsmith_optimizer::{Action, FIRST_INNER, Fastest, Index, Kernel, Stage, Step};

use crate::geometry::Geometry;
use crate::mapping::{GROUP, Point, THREAD};

/// The share by which transactions may exceed the data before a sweep is taken.
pub(crate) const TOLERATED_WASTE: f64 = 0.1;

/// An offset that is `step` times the row-major number of a point in the whole grid, plus `start`.
#[derive(Clone, Copy)]
pub(crate) struct Dense {
    step: usize,
    start: i64,
}

impl Dense {
    pub fn of(offset: &Index, kernel: &Kernel, stage: &Stage) -> Option<Self> {
        let tile = (FIRST_INNER..).zip(stage.shape.iter().map(|&extent| Index::from(extent)));
        let number = (kernel.grid.iter().cloned().chain(tile))
            .fold(Index::default(), |all, (it, extent)| {
                all * &extent + Index::variable(it, &extent)
            });
        // Pairs of reals move together.
        (1..=2).find_map(|step| Some(Self { step, start: (offset - &number * step).as_const()? }))
    }

    /// The offset for a point's number among those of the workgroup.
    pub fn offset(self, number: Index, shape: &[usize], geometry: &Geometry) -> Index {
        let first = geometry.first_row() * shape.iter().product::<usize>();
        (first + number) * self.step + self.start
    }
}

/// The points of a stage that fill a transaction, if a sweep can move them.
pub(crate) fn transaction_points(kernel: &Kernel, stage: &Stage, target: &Target) -> Option<usize> {
    let transaction = target.budget?.transaction_bytes as usize;
    matches!(stage.fastest, Some(Fastest::Axis(_))).then_some(())?;
    let bytes = |offset, step: usize| {
        Some(Dense::of(offset, kernel, stage)?.step * stage.steps[step].1.size())
    };
    let mut steps = stage.steps.iter().map(|step| &step.0);
    let bytes = match &stage.action {
        Action::Store(stores) => stores.iter().filter_map(|it| bytes(&it.offset, it.value)).max(),
        Action::Transform { .. } if !steps.any(|step| matches!(step, Step::Recall(..))) => {
            let loads = stage.steps.iter().enumerate().filter_map(|(number, step)| match &step.0 {
                Step::Load(_, offset) => bytes(offset, number),
                _ => None,
            });
            loads.max()
        }
        _ => None,
    };
    bytes.filter(|bytes| (4..transaction).contains(bytes)).map(|bytes| transaction / bytes)
}

/// The share by which transactions of `full` points exceed the data, if an instruction touches
/// runs of `run` points that start at sums of multiples of `steps`.
pub(crate) fn waste(full: usize, run: f64, steps: &[usize]) -> f64 {
    let aligned = steps.iter().fold(full as u64, |all, &step| gcd(all, step as u64));
    (full as f64 - aligned as f64) / run
}

impl Geometry {
    /// A thread's points in a sweep with `full` points in a transaction.
    pub fn sweep(&self, shape: &[usize], full: usize) -> Vec<Point> {
        let size: usize = shape.iter().product();
        let count = size * self.bundles;
        let lacking = count.next_multiple_of(full) - count;
        let boundary = (Index::variable(GROUP, &self.groups) * lacking).remainder(full);
        let extents: Vec<Index> = shape.iter().map(|&extent| extent.into()).collect();
        let point = |start: usize| {
            let number = Index::variable(THREAD, self.threads()) + start;
            let guard = -&number + (count - 1);
            let guard = if guard.bounds().0 >= 0 { Index::default() } else { guard };
            let number = (number.lesser(count - 1) + &boundary).remainder(count);
            let at = number.remainder(size).unflatten(&extents);
            Point { bundle: number.quotient(size), at, guard }
        };
        (0..count).step_by(self.threads()).map(point).collect()
    }

    /// A point's number among those of the workgroup, and that of the last one within the grid.
    pub fn number(&self, point: &Point, shape: &[usize]) -> (Index, Index) {
        let size: usize = shape.iter().product();
        let extents: Vec<Index> = shape.iter().map(|&extent| extent.into()).collect();
        let number = &point.bundle * size + Index::flatten(&point.at, &extents);
        (number.recombined(), (self.last_row() + 1) * size - 1)
    }
}
