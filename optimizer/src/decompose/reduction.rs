//! Reductions, in an order that depends only on the plan and the extents: there are no atomics.
//!
//! A loop in each thread suits an axis across which the threads lie, and a tree suits one that is on
//! the chip. A short axis of values that cost little is just a formula. A long axis is dealt out to several loops first, whose results are reduced again.

use egg::Id;
use fftsmith_dsl::model::Binary;

use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Fold, Node, Op};
use crate::terms::Terms;

/// The most elements that a thread combines at one level of a tree.
const TREE_RADIX: usize = 8;

/// The most elements that are combined in one formula.
const FORMULA_TERMS: usize = 16;

/// The argument, the fold, the axis and its extent.
fn parts(terms: &Terms, node: &Node) -> Option<(Id, Fold, usize, Index)> {
    let Op::Reduce(fold, axis) = node.op else { return None };
    Some((node.args[0], fold, axis, terms.extent(node.args[0], axis)))
}

/// `x` with more elements on `axis` that do not change the result.
fn filled(terms: &mut Terms, x: Id, fold: Fold, axis: usize, extent: Index) -> Id {
    let n = terms.extent(x, axis);
    match fold {
        Fold::Sum => terms.padded(x, axis, extent),
        Fold::Max => terms.gather(x, axis, extent, |i| i.clone().lesser(&n - 1)),
    }
}

pub(super) fn serial(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, _)) = parts(terms, node) else { return Vec::new() };
    vec![terms.add(Op::Accumulate(fold, axis), &[x])]
}

/// `x` with `remaining` elements on `axis`, each from `radix` of them, which are combined in pairs.
fn combined(
    terms: &mut Terms,
    x: Id,
    fold: Fold,
    axis: usize,
    radix: usize,
    remaining: usize,
) -> Id {
    let x = filled(terms, x, fold, axis, (radix * remaining).into());
    let mut level: Vec<Id> =
        (0..radix).map(|part| terms.gather(x, axis, remaining, |i| i + part * remaining)).collect();
    let op = if fold == Fold::Sum { Binary::Add } else { Binary::Max };
    while level.len() > 1 {
        let pair = |pair: &[Id]| if let [a, b] = *pair { terms.binary(op, a, b) } else { pair[0] };
        level = level.chunks(2).map(pair).collect();
    }
    level[0]
}

/// Whether `x` follows from the inputs by a few pointwise operations and index maps.
fn is_cheap(terms: &Terms, x: Id) -> bool {
    let mut pending = vec![x];
    for _ in 0..FORMULA_TERMS {
        let Some(next) = pending.pop() else { return true };
        let node = &terms.ways(next)[0];
        if !node.args.is_empty() && !matches!(node.op, Op::Pointwise(_) | Op::View(_) | Op::Move(_))
        {
            return false;
        }
        pending.extend(&node.args);
    }
    false
}

pub(super) fn formula(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    let n = n.as_usize().filter(|&n| (2..=FORMULA_TERMS).contains(&n) && is_cheap(terms, x));
    Vec::from_iter(n.map(|n| combined(terms, x, fold, axis, n, 1)))
}

pub(super) fn tree(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    let fits = |&n: &usize| n.saturating_mul(terms.dtype(x).size()) <= machine.capacity;
    let Some(n) = n.as_usize().filter(fits) else { return Vec::new() };
    let remaining = n.div_ceil(TREE_RADIX);
    let radix = n.div_ceil(remaining);
    let level = combined(terms, x, fold, axis, radix, remaining);
    let held = terms.add(Op::Hold, &[level]);
    vec![if remaining == 1 { held } else { terms.add(node.op.clone(), &[held]) }]
}

pub(super) fn in_parts(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    if terms.nodes(x).iter().any(|node| node.op == Op::Hold) {
        return Vec::new();
    }
    // Enough loops to fill a wave, or to fill the device.
    let (target, extent) = (&machine.target, machine.estimate(&n));
    let results = machine.estimate(&terms.tensor(x).elements()) / extent;
    let for_device = (f64::from(target.units) * machine.capacity as f64 / 16.0 / results) as usize;
    // Partial results are only loaded, so longer loops over them save launches and cost little.
    let accumulates = |x: Id| terms.egraph[x].iter().any(|it| matches!(it.op, Op::Accumulate(..)));
    let is_partial = terms.egraph[x].iter().flat_map(|it| &it.args).copied().any(accumulates);
    let shortest = if is_partial { 64 } else { 8 };
    let mut counts = vec![64, for_device.min(extent as usize / shortest).next_power_of_two()];
    counts.retain(|&count| count > 1 && (4 * count) as f64 <= extent);
    counts.dedup();
    let costly = !is_partial && !is_cheap(terms, x);
    let deal = |count: usize| {
        let rounds = n.ceiling(count);
        let x = filled(terms, x, fold, axis, &rounds * count);
        let x = terms.reshape(x, axis..axis + 1, &[rounds, count.into()]);
        // A named axis may turn out short, and loops past its end would only repeat costly work.
        let count = if costly { n.clone().lesser(count) } else { count.into() };
        let x = terms.gather(x, axis + 1, &count, Index::clone);
        let x = terms.add(Op::Accumulate(fold, axis), &[x]);
        let x = terms.reshape(x, axis..axis + 2, &[count]);
        terms.add(node.op.clone(), &[x])
    };
    counts.into_iter().map(deal).collect()
}
