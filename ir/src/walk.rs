//! Traversals of statements.

use crate::{BinaryOp, Kernel, Op, Role, Statement, Value};

impl Role {
    /// The values that it reads, apart from its body.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        [self.condition, self.counts].into_iter().chain(self.counters())
    }

    /// The counter that it awaits and the one that it raises.
    pub fn counters(&self) -> impl Iterator<Item = Value> {
        self.awaits.map(|(counter, _)| counter).into_iter().chain(self.raises)
    }
}

impl Statement {
    /// The statements inside an `If`, a `Loop` or a `Role`.
    pub fn body(&self) -> &[Statement] {
        match self {
            Self::If { body, .. } | Self::Loop { body, .. } | Self::Role(Role { body, .. }) => body,
            Self::Let(..)
            | Self::Store(..)
            | Self::StoreIf(..)
            | Self::Atomic(..)
            | Self::Barrier
            | Self::Advise(..) => &[],
        }
    }

    /// Calls `visit` with this statement and then with all those inside it, in order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        self.body().iter().for_each(|statement| statement.walk(visit));
    }

    /// Calls `visit` with each value that this statement reads, apart from its body.
    pub fn for_each_use(&self, mut visit: impl FnMut(Value)) {
        match self {
            Self::Let(_, op) => op.for_each_operand(visit),
            Self::Store(place, value) | Self::Atomic(_, place, value) => {
                [place.base(), *value].into_iter().for_each(visit)
            }
            Self::StoreIf(place, value, mask) => {
                [place.base(), *value, *mask].into_iter().for_each(visit)
            }
            Self::Barrier => {}
            Self::Advise(_, pointer) => visit(*pointer),
            Self::Role(role) => role.operands().for_each(visit),
            Self::If { condition, merges, .. } => {
                visit(*condition);
                merges.iter().flat_map(|merge| [merge.taken, merge.skipped]).for_each(visit);
            }
            Self::Loop { count, carried, .. } => {
                visit(*count);
                carried.iter().flat_map(|each| [each.initial, each.next]).for_each(visit);
            }
        }
    }

    /// Calls `visit` with each value that this statement defines, apart from its body.
    pub fn for_each_definition(&self, mut visit: impl FnMut(Value)) {
        match self {
            Self::Let(value, _) => visit(*value),
            Self::Store(..)
            | Self::StoreIf(..)
            | Self::Atomic(..)
            | Self::Barrier
            | Self::Advise(..)
            | Self::Role(_) => {}
            Self::If { merges, .. } => merges.iter().map(|merge| merge.result).for_each(visit),
            Self::Loop { index, carried, .. } => {
                visit(*index);
                carried.iter().flat_map(|each| [each.current, each.result]).for_each(visit);
            }
        }
    }
}

/// The iterations that a loop is taken to have if nothing bounds them.
const LIKELY_ITERATIONS: u64 = 256;

impl Kernel {
    /// About how many statements a thread runs. A loop is taken to run as often as it can.
    pub fn work(&self) -> u32 {
        self.work_of(&self.body, &mut vec![None; self.types.len()]).try_into().unwrap_or(u32::MAX)
    }

    /// `bounds` has the most that each integer can be, where that is plain to see.
    fn work_of(&self, block: &[Statement], bounds: &mut [Option<u64>]) -> u64 {
        let mut work = block.len() as u64;
        for statement in block {
            match *statement {
                Statement::Let(value, ref op) => {
                    bounds[value.index()] = match *op {
                        Op::Const(bits) => Some(bits),
                        Op::Convert(_, a) => bounds[a.index()],
                        Op::Binary(BinaryOp::Min, a, b) => {
                            bounds[a.index()].into_iter().chain(bounds[b.index()]).min()
                        }
                        _ => None,
                    }
                }
                Statement::Loop { count, ref body, .. } => {
                    let count = bounds[count.index()].unwrap_or(LIKELY_ITERATIONS);
                    work = work.saturating_add(self.work_of(body, bounds).saturating_mul(count));
                }
                _ => {}
            }
        }
        work
    }
}
