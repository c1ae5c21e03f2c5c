//! Orders statements for few registers. No back end of a CPU changes the order.
//!
//! A loop's body is written as all its loads, its arithmetic and all its stores, which would pass each
//! number through the stack twice. So arithmetic keeps its order, while loads and addresses wait for
//! their first use, and stores go as soon as they can.

use std::ops::Range;

use fftsmith_ir::{Block, Kernel, Op, Param, Place, Statement, Type, Value};
use rustc_hash::FxHashMap;

/// The most stores that may pass one another, which bounds the edges of the graph.
const GROUP_LIMIT: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// At its place in the block.
    InOrder,
    /// When something needs it.
    Load,
    /// The same, but nothing waits for it.
    Index,
    /// When its operands are there, or else when something needs it.
    Lanes,
    /// When its operands are there, or else at its place.
    Store,
}

/// For each value, its type and whether it points to memory that nothing writes.
struct Facts<'k> {
    types: &'k [Type],
    read_only: Vec<bool>,
}

struct Node {
    timing: Timing,
    needs: Vec<usize>,
    /// The nodes that wait for this one.
    wakes: Vec<usize>,
    /// How many nodes this one still waits for.
    waiting: usize,
    done: bool,
}

/// The latest accesses to global or to shared memory.
#[derive(Default)]
struct Space {
    /// What the latest stores follow.
    before: Vec<usize>,
    stores: Vec<usize>,
    /// The base that those stores share, if they do, and their bytes from it, which are disjoint.
    base: Option<Value>,
    bytes: Vec<Range<i128>>,
    /// The loads since those stores.
    loads: Vec<usize>,
}

impl Space {
    /// Adds a load, and gives what it must follow.
    fn load(&mut self, node: usize) -> &[usize] {
        self.loads.push(node);
        &self.stores
    }

    /// Adds a store to these bytes, or to any, and gives what it must follow.
    fn store(&mut self, node: usize, extent: Option<(Value, Range<i128>)>) -> &[usize] {
        let independent = extent.as_ref().is_some_and(|(base, bytes)| {
            let apart = |other: &Range<i128>| other.end <= bytes.start || bytes.end <= other.start;
            self.base == Some(*base) && self.bytes.iter().all(apart)
        });
        if !independent || !self.loads.is_empty() || self.stores.len() == GROUP_LIMIT {
            self.before = self.stores.drain(..).chain(self.loads.drain(..)).collect();
            self.bytes.clear();
        }
        let (base, bytes) = extent.unzip();
        self.base = base;
        self.bytes.extend(bytes);
        self.stores.push(node);
        &self.before
    }
}

fn space_of(place: Place) -> usize {
    usize::from(matches!(place, Place::Shared(..)))
}

/// Which spaces a statement loads from, apart from read-only memory, and which it stores to.
fn effects(statement: &Statement, facts: &Facts) -> ([bool; 2], [bool; 2]) {
    let (mut loads, mut stores) = ([false; 2], [false; 2]);
    statement.walk(&mut |inner| match *inner {
        Statement::Let(_, Op::Load(place) | Op::LoadIf(place, _)) => {
            loads[space_of(place)] |= !facts.read_only[place.base().index()]
        }
        Statement::Store(place, _)
        | Statement::StoreIf(place, ..)
        | Statement::Atomic(_, place, _) => stores[space_of(place)] = true,

        _ => {}
    });
    (loads, stores)
}

fn extent(statement: &Statement, facts: &Facts) -> Option<(Value, Range<i128>)> {
    let (Statement::Store(place, value) | Statement::StoreIf(place, value, _)) = *statement else {
        return None;
    };
    let (base, start) = match place {
        Place::Global(base, bytes) => (base, i128::from(bytes)),
        Place::Shared(base, bytes) => (base, i128::from(bytes)),
    };
    Some((base, start..start + i128::from(facts.types[value.index()].size())))
}

fn timing(statement: &Statement, stores: bool, facts: &Facts) -> Timing {
    match statement {
        Statement::Let(_, Op::Load(_) | Op::LoadIf(..)) => Timing::Load,
        Statement::Let(_, Op::Const(_) | Op::Compare(fftsmith_ir::Comparison::Less, ..)) => {
            Timing::Index
        }
        Statement::Let(_, Op::Pack(_) | Op::Extract(..) | Op::Shuffle(..)) => Timing::Lanes,
        Statement::Let(value, _) => match facts.types[value.index()] {
            ty if ty.scalar.is_float() || ty.lanes > 1 => Timing::InOrder,
            _ => Timing::Index,
        },
        Statement::If { .. } if !stores => Timing::Load,
        Statement::If { .. }
        | Statement::Store(..)
        | Statement::StoreIf(..)
        | Statement::Atomic(..) => Timing::Store,
        Statement::Barrier
        | Statement::Loop { .. }
        | Statement::Advise(..)
        | Statement::Role(_) => Timing::InOrder,
    }
}

fn graph(block: &[Statement], facts: &Facts) -> Vec<Node> {
    let mut nodes: Vec<Node> = Vec::with_capacity(block.len());
    let mut definers = FxHashMap::default();
    let mut spaces = [Space::default(), Space::default()];
    for (node, statement) in block.iter().enumerate() {
        let mut needs: Vec<usize> = Vec::new();
        statement.walk(&mut |inner| inner.for_each_use(|value| needs.extend(definers.get(&value))));
        statement.for_each_definition(|value| _ = definers.insert(value, node));
        let (loads, stores) = effects(statement, facts);
        for (number, space) in spaces.iter_mut().enumerate() {
            if stores[number] {
                needs.extend(space.store(node, extent(statement, facts)));
            } else if loads[number] {
                needs.extend(space.load(node));
            }
        }
        let timing = timing(statement, stores.contains(&true), facts);
        let mut waiting = 0;
        if matches!(timing, Timing::Lanes | Timing::Store) {
            for &need in &needs {
                if nodes[need].timing != Timing::Index {
                    nodes[need].wakes.push(node);
                    waiting += 1;
                }
            }
        }
        nodes.push(Node { timing, needs, wakes: Vec::new(), waiting, done: false });
    }
    nodes
}

/// The positions of a block's statements, in an order with the same meaning.
fn order(block: &[Statement], facts: &Facts) -> Vec<usize> {
    let mut nodes = graph(block, facts);
    let placed = |&node: &usize| matches!(nodes[node].timing, Timing::InOrder | Timing::Store);
    let roots: Vec<usize> = (0..block.len()).filter(placed).chain(0..block.len()).collect();
    let mut stack: Vec<usize> = roots.into_iter().rev().collect();
    let mut ordered = Vec::with_capacity(block.len());
    while let Some(node) = stack.pop() {
        let needs = std::mem::take(&mut nodes[node].needs);
        if !needs.is_empty() {
            // Come back when they are done. Whatever wakes up meanwhile has all it waits for, but
            // may need this node through an `Index`; so keep the needs that are still open.
            let open: Vec<usize> = needs.into_iter().filter(|&need| !nodes[need].done).collect();
            stack.push(node);
            stack.extend(open.iter().rev());
            nodes[node].needs = open;
        } else if !std::mem::replace(&mut nodes[node].done, true) {
            ordered.push(node);
            for waiter in std::mem::take(&mut nodes[node].wakes).into_iter().rev() {
                nodes[waiter].waiting -= 1;
                if nodes[waiter].waiting == 0 {
                    stack.push(waiter);
                }
            }
        }
    }
    ordered
}

/// The same order with the prefetches at even distances, where they can wait. A burst of them would
/// take all the core's places for misses, and hold up its loads.
fn with_prefetches_spread(order: Vec<usize>, block: &[Statement]) -> Vec<usize> {
    let is_prefetch = |node: usize| matches!(block[node], Statement::Advise(..));
    let (count, mut seen) = (order.iter().filter(|&&it| is_prefetch(it)).count(), 0);
    let place = |(place, &node): (usize, &usize)| {
        seen += usize::from(is_prefetch(node));
        (
            if is_prefetch(node) {
                place.max((2 * seen - 1) * order.len() / (2 * count))
            } else {
                place
            },
            node,
        )
    };
    let mut placed = Vec::from_iter(order.iter().enumerate().map(place));
    placed.sort_by_key(|it| it.0);
    placed.into_iter().map(|it| it.1).collect()
}

fn reorder_block(block: &mut Block, facts: &Facts) {
    let order = with_prefetches_spread(order(block, facts), block);
    let mut old = Vec::from_iter(block.drain(..).map(Some));
    block.extend(order.into_iter().filter_map(|it| old[it].take()));
    for statement in block {
        if let Statement::If { body, .. } | Statement::Loop { body, .. } = statement {
            reorder_block(body, facts);
        }
    }
}

pub(super) fn reorder(kernel: &mut Kernel) {
    let mut read_only = vec![false; kernel.types.len()];
    for statement in &kernel.body {
        statement.walk(&mut |inner| match *inner {
            Statement::Let(value, Op::Param(number)) => {
                read_only[value.index()] = kernel.params[number as usize] == Param::ReadOnly
            }
            Statement::Let(value, Op::Offset(base, _)) => {
                read_only[value.index()] = read_only[base.index()]
            }
            _ => {}
        });
    }
    reorder_block(&mut kernel.body, &Facts { types: &kernel.types, read_only });
}
