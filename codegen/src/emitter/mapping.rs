//! Which thread takes which point.
//!
//! A thread past the end of a tile or of the grid repeats the last point there, so loads need no
//! guard. Only its stores are held back.

use fftsmith_ir::Type;
use fftsmith_optimizer::{FIRST_INNER, Fastest, ITERATION, Index, ScheduledKernel};

use crate::plan::{Spread, ThreadPlan};
use crate::writer::{DEALT, GROUP, THREAD, narrowest};

/// The neighbouring workgroups that one chiplet takes. Few lines lie between two runs of this
/// length, and the workgroups in flight still keep to one part of memory.
const CHIPLET_RUN: usize = 32;

/// A position in the tiles of one bundle of rows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Point {
    pub bundle: Index,
    pub at: Vec<Index>,
    /// The thread really has this point where this is 0 or more.
    pub guard: Index,
}

/// Whether two positions are neighbours, of which the first is even.
pub(crate) fn are_twins(first: &Index, second: &Index) -> bool {
    (second - first).as_const() == Some(1) && first.remainder(2).as_const() == Some(0)
}

/// A kernel's rows, dealt out to workgroups. Without slab axes the whole grid is one slab.
pub(crate) struct Grid<'a> {
    pub plan: &'a ThreadPlan,
    slabs: Index,
    /// The rows and the workgroups of a slab.
    rows: Index,
    pub groups: Index,
    /// The transforms that a workgroup computes side by side, in its first stage that has any.
    pub transforms: u32,
}

impl Point {
    pub fn with(&self, at: Vec<Index>) -> Self {
        Self { bundle: self.bundle.clone(), at, guard: self.guard.clone() }
    }
}

impl<'a> Grid<'a> {
    pub fn new(kernel: &ScheduledKernel, plan: &'a ThreadPlan) -> Self {
        let (outer, inner) = kernel.grid.split_at(plan.slab_axes);
        let [slabs, rows] =
            [outer, inner].map(|axes| axes.iter().map(|axis| &axis.1).product::<Index>());
        let transforms = (plan.bundles * kernel.lines()) as u32;
        Self { plan, groups: rows.ceiling(plan.bundles), slabs, rows, transforms }
    }

    /// A thread's points of an array of this shape in each bundle.
    pub fn points(&self, shape: &[usize], order: Spread) -> Vec<Point> {
        let thread = Index::variable(THREAD, self.plan.threads);
        let size: usize = shape.iter().product();
        // The threads that only a sweep needs repeat the last of the others.
        let (thread, spare) = match order {
            Spread::Bundled(_) if self.plan.threads > self.plan.bundled_threads() => {
                let last = self.plan.bundled_threads() - 1;
                (thread.clone().lesser(last), Some(-&thread + last))
            }
            _ => (thread, None),
        };
        let (bundle, first, step, count) = match order {
            Spread::Bundled(Some(Fastest::Rows)) if self.plan.thread_bundles == 1 => (
                Some(thread.remainder(self.plan.bundles)),
                thread.quotient(self.plan.bundles),
                self.plan.bundle_threads,
                size,
            ),
            Spread::Bundled(_) if self.plan.thread_bundles == 1 => (
                Some(thread.quotient(self.plan.bundle_threads)),
                thread.remainder(self.plan.bundle_threads),
                self.plan.bundle_threads,
                size,
            ),
            _ => (None, thread, self.plan.threads, size * self.plan.bundles),
        };
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        if let Spread::Bundled(Some(Fastest::Axis(axis)))
        | Spread::Flat(Some(Fastest::Axis(axis))) = order
        {
            axes[axis..].rotate_left(1);
        }
        let extents: Vec<Index> = axes.iter().map(|&axis| shape[axis].into()).collect();
        let point = |start: usize| {
            let number = &first + start;
            let guard = -&number + (count - 1);
            let open = Some(guard).filter(|guard| guard.bounds().0 < 0);
            let guard = open.into_iter().chain(spare.clone()).reduce(Index::lesser);
            let guard = guard.unwrap_or_default();
            let number = number.lesser(count - 1);
            let (bundle, number) = match &bundle {
                Some(bundle) => (bundle.clone(), number),
                None => (number.quotient(size), number.remainder(size)),
            };
            let mut at = vec![Index::default(); shape.len()];
            axes.iter().zip(number.unflatten(&extents)).for_each(|(&axis, index)| at[axis] = index);
            Point { bundle, at, guard }
        };
        (0..count).step_by(step).map(point).collect()
    }

    /// The same where each point is followed by its mirror image along `axis`. The middle comes last.
    pub fn mirrored_points(&self, shape: &[usize], order: Spread, axis: usize) -> Vec<Point> {
        let last = shape[axis] - 1;
        let up_to = |extent: usize| {
            let mut shape = shape.to_vec();
            shape[axis] = extent;
            self.points(&shape, order)
        };
        let moved = |point: &Point, to: Index| {
            let mut point = point.clone();
            point.at[axis] = to;
            point
        };
        let mut points = Vec::new();
        for point in up_to(shape[axis] / 2) {
            let image = moved(&point, -&point.at[axis] + last);
            points.extend([point, image]);
        }
        if last.is_multiple_of(2) {
            points.extend(up_to(1).iter().map(|it| moved(it, (last / 2).into())));
        }
        points
    }

    /// The workgroup's number, if each of so many `chiplets` is to take runs of neighbours.
    pub fn renumbered(&self, chiplets: usize) -> Index {
        let (dealt, block) = (Index::variable(DEALT, &self.groups), chiplets * CHIPLET_RUN);
        let (start, within) = (dealt.quotient(block) * block, dealt.remainder(block));
        let (chiplet, turn) = (within.remainder(chiplets), within.quotient(chiplets));
        // The last block may be short, and its first few chiplets get one workgroup more.
        let size = (&self.groups - &start).lesser(block).greater(0);
        let extra = chiplet.clone().lesser(size.remainder(chiplets));
        start + chiplet * size.quotient(chiplets) + extra + turn
    }

    /// The workgroup's slab, and its number there.
    fn place(&self) -> (Index, Index) {
        let group = Index::variable(GROUP, &self.slabs * &self.groups);
        match self.plan.slab_axes {
            0 => (Index::default(), group),
            _ => (group.quotient(&self.groups), group.remainder(&self.groups)),
        }
    }

    /// Its first row in that slab.
    pub fn first_row(&self) -> Index {
        self.place().1 * self.plan.bundles
    }

    /// The same among the rows of all slabs.
    pub fn first_of_all(&self) -> Index {
        self.place().0 * &self.rows + self.first_row()
    }

    /// The number of its last row that is within the grid, from the first.
    pub fn last_row(&self) -> Index {
        let size = self.plan.bundles;
        match &self.groups * size == self.rows {
            true => (size - 1).into(),
            false => (&self.rows - 1 - self.first_row()).lesser(size - 1).greater(0),
        }
    }
}

/// The position of the row that comes `number` after a workgroup's `first`.
///
/// Where the sum would need 64 bits, the workgroup divides once, and its threads add in 32.
fn unflattened(first: &Index, number: Index, extents: &[Index]) -> Vec<Index> {
    let row = first + &number;
    let (position, is_narrow) =
        (row.unflatten(extents), |it: &Index| narrowest(it.bounds()) == Type::I32);
    let Some((last, outer)) = extents.split_last() else { return position };
    let carries = position[..outer.len()].iter().any(|it| it.variables() >> THREAD & 1 == 1);
    if !carries || is_narrow(&row) || !is_narrow(last) {
        return position;
    }
    let within = first.remainder(last) + number;
    let mut position = unflattened(&first.quotient(last), within.quotient(last), outer);
    position.push(within.remainder(last));
    position
}

/// A row of the grid.
pub(crate) struct Row {
    /// The index for each variable of the grid.
    position: Vec<Index>,
    /// It exists where this is 0 or more.
    pub guard: Index,
}

impl Row {
    /// The row of this number in the workgroup.
    pub fn of(number: &Index, kernel: &ScheduledKernel, grid: &Grid) -> Self {
        let (first, last) = (grid.first_row(), grid.last_row());
        let extents: Vec<Index> = kernel.grid.iter().map(|axis| axis.1.clone()).collect();
        let (slabs, extents) = extents.split_at(grid.plan.slab_axes);
        let slab = grid.place().0.unflatten(slabs);
        let guard = &last - number;
        let guard = if guard.bounds().0 >= 0 { Index::default() } else { guard };
        let indices =
            slab.iter().cloned().chain(unflattened(&first, number.clone().lesser(&last), extents));
        let mut position = vec![Index::default(); ITERATION];
        kernel.grid.iter().zip(indices).for_each(|(axis, index)| position[axis.0] = index);
        Self { position, guard }
    }

    /// The row that comes `number` after `first` among those of all slabs.
    pub fn among_all(first: &Index, number: &Index, kernel: &ScheduledKernel) -> Self {
        let extents = Vec::from_iter(kernel.grid.iter().map(|axis| axis.1.clone()));
        let mut position = vec![Index::default(); ITERATION];
        let indices = unflattened(first, number.clone(), &extents);
        kernel.grid.iter().zip(indices).for_each(|(axis, index)| position[axis.0] = index);
        Self { position, guard: extents.iter().product::<Index>() - 1 - first - number }
    }

    /// An index of the schedule, in this row and at this position of a tile.
    pub fn resolve(&self, index: &Index, at: &[Index], iteration: &Index) -> Index {
        index.substitute(&|variable| match variable {
            ITERATION => iteration.clone(),
            FIRST_INNER.. => at[variable - FIRST_INNER].clone(),
            _ => self.position[variable].clone(),
        })
    }
}
