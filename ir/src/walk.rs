//! Traversals of statements.

use crate::{Statement, Value};

impl Statement {
    /// The statements inside an `If` or a `Loop`.
    pub fn body(&self) -> &[Statement] {
        match self {
            Self::If { body, .. } | Self::Loop { body, .. } => body,
            Self::Let(..) | Self::Store(..) | Self::Barrier => &[],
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
            Self::Store(place, value) => [place.base(), *value].into_iter().for_each(visit),
            Self::Barrier => {}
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
            Self::Store(..) | Self::Barrier => {}
            Self::If { merges, .. } => merges.iter().map(|merge| merge.result).for_each(visit),
            Self::Loop { index, carried, .. } => {
                visit(*index);
                carried.iter().flat_map(|each| [each.current, each.result]).for_each(visit);
            }
        }
    }
}
