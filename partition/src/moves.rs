//! The cheapest ways from one split of a value to another. Costs count bytes that the busiest rank
//! sends, or the time of as many.

use std::ops::{Index, IndexMut};

use crate::grid::{Grid, Split};

/// What a round costs for itself. It is small so that the choices do not depend on an array's size.
const ROUND: f64 = 16.0;
/// What writing a byte for an exchange and reading it back costs.
const STORED: f64 = 0.25;
/// Past this many peers, each further message has a cost.
const FREE_PEERS: usize = 64;
const MESSAGE: f64 = 16384.0;
/// What a byte costs in an exchange between any boxes, which may be packed and unpacked apart.
const IRREGULAR: f64 = 1.5;
/// A cost that only breaks ties.
pub(crate) const TRIFLE: f64 = 1e-6;

/// Something for each split.
#[derive(Clone)]
pub(crate) struct Table<T>([T; Split::COUNT]);

impl<T: Copy> Table<T> {
    pub(crate) fn of(value: T) -> Self {
        Self([value; Split::COUNT])
    }
}

impl<T> Index<Split> for Table<T> {
    type Output = T;

    fn index(&self, split: Split) -> &T {
        &self.0[split.index()]
    }
}

impl<T> IndexMut<Split> for Table<T> {
    fn index_mut(&mut self, split: Split) -> &mut T {
        &mut self.0[split.index()]
    }
}

/// The cost of an exchange between any boxes.
pub(crate) fn irregular(bytes: f64) -> f64 {
    ROUND + IRREGULAR * bytes
}

/// The cost of sending each of so many peers these bytes.
pub(crate) fn regular(peers: usize, bytes: f64) -> f64 {
    let messages = peers.saturating_sub(FREE_PEERS) as f64 * MESSAGE;
    ROUND + messages + bytes * ((peers - 1) as f64 + STORED * peers as f64)
}

/// The cost of having a value in each split, and for each the split from which it is moved.
#[derive(Clone)]
pub(crate) struct Routes {
    pub(crate) costs: Table<f64>,
    pub(crate) from: Table<Option<Split>>,
}

impl Routes {
    /// From the costs of making it in each. A move changes what one dimension of the grid splits.
    pub(crate) fn new(grid: &Grid, shape: &[usize], size: usize, made: &Table<f64>) -> Self {
        let (splits, mut routes) =
            (grid.splits(shape), Self { costs: made.clone(), from: Table::of(None) });
        let mut bytes = Table::of(0.0);
        splits.iter().for_each(|&it| bytes[it] = grid.most_elements(shape, it) * size as f64);
        let mut open = Vec::from_iter(splits.iter().copied().filter(|&it| made[it].is_finite()));
        while let Some(from) = open.pop() {
            for &to in splits.iter().filter(|to| (from.0[0] == to.0[0]) != (from.0[1] == to.0[1])) {
                let dimension = usize::from(from.0[0] == to.0[0]);
                let peers = grid.extents[dimension];
                let cost = routes.costs[from]
                    + match (from.0[dimension], to.0[dimension]) {
                        (None, _) => TRIFLE,
                        (Some(_), None) => regular(peers, bytes[from]),
                        (Some(_), Some(_)) => {
                            regular(peers, bytes[from].max(bytes[to]) / peers as f64)
                        }
                    };
                if cost < routes.costs[to] {
                    (routes.costs[to], routes.from[to]) = (cost, Some(from));
                    open.push(to);
                }
            }
        }
        routes
    }

    /// The same for a value that is made in one split.
    pub(crate) fn starting(grid: &Grid, shape: &[usize], size: usize, split: Split) -> Self {
        let mut made = Table::of(f64::INFINITY);
        made[split] = 0.0;
        Self::new(grid, shape, size, &made)
    }

    /// The splits from the one in which the value is made to this one.
    pub(crate) fn path(&self, to: Split) -> Vec<Split> {
        let mut path = Vec::from_iter(std::iter::successors(Some(to), |&it| self.from[it]));
        path.reverse();
        path
    }
}
