//! Which points the lanes of a vector stand for.
//!
//! A stage runs over the rows of a workgroup and the axes of its tile. Here the rows count as axis 0,
//! and the tile's axes follow. The lanes lie along one of all these.

use std::rc::Rc;

use fftsmith_optimizer::{FIRST_INNER, Fastest, ITERATION, Index, ScheduledKernel};
use rustc_hash::FxHashMap;

use crate::writer::{GROUP, LANE};

/// The points of one vector.
#[derive(Clone)]
pub(super) struct Site {
    /// The position on each axis, in terms of the lane's number.
    pub at: Vec<Index>,
    /// The last lane that stands for a point. The first always does.
    pub last: Index,
    /// The indices of the schedule that have a simpler form here.
    pub known: Rc<FxHashMap<(Role, Index), Index>>,
}

/// What matters of an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Value,
    /// Only whether it is 0 or more.
    Sign,
}

impl Site {
    pub fn new(at: Vec<Index>, last: Index) -> Self {
        Self { at, last, known: Rc::default() }
    }

    /// An index of the schedule here, where its variables have this `position`.
    pub fn resolve(&self, role: Role, index: &Index, position: &[Index]) -> Index {
        let known =
            (!self.known.is_empty()).then(|| self.known.get(&(role, index.clone()))).flatten();
        known.cloned().unwrap_or_else(|| index.at(position))
    }
}

/// The vectors along an axis.
#[derive(Clone)]
pub(super) struct Vectors {
    pub extent: Index,
    pub lanes: usize,
}

impl Vectors {
    pub fn count(&self) -> Index {
        self.extent.ceiling(self.lanes)
    }

    /// The positions of a vector's lanes, and the last of them that is inside.
    pub fn at(&self, number: &Index) -> (Index, Index) {
        let lane = Index::variable(LANE, self.extent.bounds().1.min(self.lanes as i64));
        let last = match self.count() * self.lanes == self.extent {
            true => (self.lanes - 1).into(),
            false => (&self.extent - 1 - number * self.lanes).lesser(self.lanes - 1).greater(0),
        };
        (number * self.lanes + lane, last)
    }

    /// The same for a constant extent, where points may be computed twice. The last vector then overlaps
    /// the one before, and needs no mask.
    pub fn overlapping(&self, number: &Index) -> (Index, Index) {
        match self.extent.as_usize().and_then(|it| it.checked_sub(self.lanes)) {
            Some(latest) => (
                (number * self.lanes).lesser(latest) + Index::variable(LANE, self.lanes),
                (self.lanes - 1).into(),
            ),
            None => self.at(number),
        }
    }
}

/// A kernel's rows, dealt out to workgroups.
pub(super) struct Rows<'a> {
    kernel: &'a ScheduledKernel,
    pub groups: Index,
    /// The workgroup's position on the first axes of the grid.
    outer: Vec<Index>,
    /// Its first row among those of the other axes, and how many it has.
    first: Index,
    pub count: Index,
}

impl<'a> Rows<'a> {
    /// For workgroups of `rows` rows, which run over the last `axes` of the grid.
    pub fn new(kernel: &'a ScheduledKernel, rows: usize, axes: usize) -> Self {
        let extents = Vec::from_iter(kernel.grid.iter().map(|axis| axis.1.clone()));
        let (outer, inner) = extents.split_at(extents.len() - axes);
        let all: Index = inner.iter().product();
        let parts = all.ceiling(rows);
        let groups = outer.iter().product::<Index>() * &parts;
        let group = Index::variable(GROUP, &groups);
        let (slab, part) = match outer.is_empty() {
            true => (Index::default(), group),
            false => (group.quotient(&parts), group.remainder(&parts)),
        };
        let first = part * rows;
        let count =
            if parts * rows == all { rows.into() } else { (all - &first).lesser(rows).greater(1) };
        Self { kernel, groups, outer: slab.unflatten(outer), first, count }
    }

    /// The value of each variable of the schedule at a site.
    pub fn position(&self, site: &Site, iteration: &Index) -> Vec<Index> {
        let inner =
            Vec::from_iter(self.kernel.grid[self.outer.len()..].iter().map(|axis| axis.1.clone()));
        let row = self.outer.iter().cloned().chain((&self.first + &site.at[0]).unflatten(&inner));
        let mut position = vec![Index::default(); FIRST_INNER];
        self.kernel.grid.iter().zip(row).for_each(|(axis, index)| position[axis.0] = index);
        position[ITERATION] = iteration.clone();
        position.extend_from_slice(&site.at[1..]);
        position
    }
}

/// The axis of a direction.
pub(super) fn axis_of(direction: Fastest) -> usize {
    if let Fastest::Axis(axis) = direction { axis + 1 } else { 0 }
}

/// The points of a stage in a workgroup, as vectors.
#[derive(Clone)]
pub(super) struct Frame {
    pub extents: Vec<Index>,
    /// The axis along which the lanes lie.
    pub axis: usize,
    pub lanes: usize,
}

impl Frame {
    pub fn new(rows: &Rows, shape: &[usize], along: Fastest, lanes: usize) -> Self {
        let extents = [rows.count.clone()].into_iter().chain(shape.iter().map(|&it| it.into()));
        Self { extents: extents.collect(), axis: axis_of(along), lanes }
    }

    /// The steps along an axis: vectors where the lanes lie, and points elsewhere.
    pub fn steps(&self, axis: usize) -> Index {
        self.extents[axis].ceiling(if axis == self.axis { self.lanes } else { 1 })
    }

    /// The site at these steps.
    pub fn site(&self, steps: &[Index]) -> Site {
        let vectors = Vectors { extent: self.extents[self.axis].clone(), lanes: self.lanes };
        let ((own, last), mut at) = (vectors.at(&steps[self.axis]), steps.to_vec());
        at[self.axis] = own;
        Site::new(at, last)
    }

    /// The blocks along each axis.
    pub fn blocks(&self, block: &[usize]) -> Vec<Index> {
        block.iter().enumerate().map(|(axis, &size)| self.steps(axis).ceiling(size)).collect()
    }

    /// The first block and the number of blocks of each loop along the lanes, if so many are `peeled`.
    pub fn stretches(&self, block: &[usize], [head, tail]: [usize; 2]) -> Vec<(Index, Index)> {
        let all = self.steps(self.axis).ceiling(block[self.axis]);
        let stretches = [
            (Index::default(), head.into()),
            (head.into(), &all - head - tail),
            (&all - tail, tail.into()),
        ];
        stretches.into_iter().filter(|it: &(Index, Index)| it.1.as_const() != Some(0)).collect()
    }

    /// The sites of the block with these numbers. A last block that would be short repeats some.
    pub fn block(&self, block: &[usize], numbers: &[Index]) -> Vec<Site> {
        let mut all = vec![Vec::new()];
        for (axis, (&size, number)) in block.iter().zip(numbers).enumerate() {
            let step = |within: usize| match self.steps(axis).as_usize() {
                _ if size == 1 => number.clone(),
                Some(steps) if steps >= size => (number * size).lesser(steps - size) + within,
                _ => (number * size + within).lesser(self.steps(axis) - 1),
            };
            let own = Vec::from_iter((0..size).map(step));
            let extended = |steps: Vec<Index>| {
                own.iter().map(move |it| [&steps[..], std::slice::from_ref(it)].concat())
            };
            all = all.into_iter().flat_map(extended).collect();
        }
        all.iter().map(|steps| self.site(steps)).collect()
    }

    /// The site of a butterfly's point on an `axis` along which the lanes do not lie.
    pub fn point(&self, steps: &[Index], axis: usize, position: &Index) -> Site {
        let mut steps = steps.to_vec();
        steps[axis] = position.clone();
        self.site(&steps)
    }

    /// The same where they do. The axis is a matrix, of whose row `position` the site is a `vector`.
    pub fn in_matrix(
        &self,
        steps: &[Index],
        columns: usize,
        position: &Index,
        vector: &Index,
    ) -> Site {
        let ((own, last), mut at) = (
            Vectors { extent: columns.into(), lanes: self.lanes }.overlapping(vector),
            steps.to_vec(),
        );
        at[self.axis] = position * columns + own;
        Site::new(at, last)
    }
}
