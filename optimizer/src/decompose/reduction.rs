//! Reductions, in an order that depends only on the plan and the extents: there are no atomics.
//!
//! A loop in each thread suits an axis across which the threads lie, and a tree suits one that is on
//! the chip. A short axis of values that cost little is just a formula. A long axis is dealt out to
//! several loops first, whose results are reduced again:
//!
//! ```text
//! Σ(i) x[i] = Σ(p < parts) Σ(r) x[r·parts + p]
//! ```
//!
//! A named axis may turn out to have any length, so the number of its parts is a formula of the
//! extents, which the host computes for each call.

use egg::Id;
use fftsmith_dsl::DType;

use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Fold, Node, Op, Pointwise};
use crate::terms::Terms;

/// The most elements that a thread combines at one level of a tree.
const TREE_RADIX: usize = 8;

/// The most elements that are combined in one formula.
const FORMULA_TERMS: usize = 16;

/// The most terms of a loop whose length is a number. A compensated sum of single precision keeps
/// its accuracy up to about 2²⁴.
const LONGEST_LOOP: i64 = 1 << 20;

/// The most terms of a loop whose length is named, unless other loops fill the device.
const LONGEST_NAMED_LOOP: i64 = 512;

/// Loops over costly terms fill the device so many times, so that it idles for only a small share of
/// the time while the last ones end.
const ROUNDS: usize = 4;

/// The neighbouring results that keep a core of a CPU busy, and the most stretches that it needs.
const RESULTS_OF_A_CORE: usize = 1024;
const MOST_STRETCHES: usize = 256;
/// The steps of a stretch beside which the tree at its end takes little time.
const STEPS_FOR_A_TREE: usize = 1024;
/// The rows that a CPU combines before it folds them into results that are not in registers.
const TERMS_OF_A_STEP: usize = 4;
/// As many parts as fill a wave of any size.
const FEW_PARTS: usize = 64;

/// The fewest terms of a part, so that partial results are few beside the values.
const SHORTEST_PART: usize = 8;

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
        _ => terms.gather(x, axis, extent, |i| i.clone().lesser(&n - 1)),
    }
}

/// How many loops fill the device: as many as it can hold values of the widest type.
fn loops_for_device(machine: &Machine) -> usize {
    machine.units * machine.capacity / DType::Complex128.size()
}

/// About [`ROUNDS`] times as many, for terms that are costly. A row of their kernel is likely to have the
/// results along the later axes. Each unit gets three times a power of two of those rows, which most
/// numbers of resident rows divide, so that its last round is full.
fn loops_in_rounds(terms: &Terms, x: Id, axis: usize, machine: &Machine) -> usize {
    let loops = ROUNDS * loops_for_device(machine);
    let Some(row) = terms.shape(x)[axis + 1..]
        .iter()
        .product::<Index>()
        .as_usize()
        .filter(|it| (1..=loops / machine.units / 3).contains(it))
    else {
        return loops;
    };
    let thirds = (loops / machine.units) as f64 / (3 * row) as f64;
    (3 << thirds.log2().round() as u32) * row * machine.units
}

/// The number of results of reducing `axis` of `x`.
fn results(terms: &Terms, x: Id, axis: usize) -> Index {
    let shape = terms.shape(x);
    shape[..axis].iter().chain(&shape[axis + 1..]).product()
}

/// Whether `x` holds the results of loops.
fn is_partial(terms: &Terms, x: Id) -> bool {
    let accumulates = |x: Id| terms.egraph[x].iter().any(|it| matches!(it.op, Op::Accumulate(..)));
    terms.egraph[x].iter().flat_map(|it| &it.args).copied().any(accumulates)
}

/// Whether one loop for each result is accurate and parallel enough, whatever the extents are.
fn suits_one_loop(terms: &Terms, x: Id, axis: usize, machine: &Machine) -> bool {
    let n = terms.extent(x, axis);
    let fewest_results = results(terms, x, axis).bounds().0;
    let longest = match n.as_const() {
        Some(_) => LONGEST_LOOP,
        None => LONGEST_NAMED_LOOP,
    };
    if machine.target.is_cpu() && n.as_const().is_none() {
        return n.bounds().1 <= FEW_PARTS as i64;
    }
    n.bounds().1 <= longest || fewest_results >= loops_for_device(machine) as i64
}

pub(super) fn serial(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, _)) = parts(terms, node) else { return Vec::new() };
    if !suits_one_loop(terms, x, axis, machine) {
        return Vec::new();
    }
    vec![terms.add(Op::Accumulate(fold, axis), &[x])]
}

/// `x` with `axis` as two, the steps of a loop and `count` parts. Each step combines several
/// elements, so that a lone thread waits for memory less often.
fn in_steps(terms: &mut Terms, x: Id, fold: Fold, axis: usize, count: &Index) -> Id {
    let width = count * TREE_RADIX;
    let steps = (terms.extent(x, axis) + &width - 1).quotient(&width);
    let x = filled(terms, x, fold, axis, &steps * &width);
    let extents = [steps, count.clone()];
    let element = |number: usize| {
        let gather = |i: &[Index]| vec![&i[0] * &width + count * number + &i[1]];
        terms.reindex(x, axis..axis + 1, &extents, gather, |_| Vec::new())
    };
    let elements = (0..TREE_RADIX).map(element).collect();
    terms.in_pairs(fold, elements)
}

/// `x` with `remaining` elements on `axis`, each from `radix` of them. Those are far apart, so that neighbouring threads or lanes load neighbours.
fn combined(
    terms: &mut Terms,
    x: Id,
    (fold, axis): (Fold, usize),
    [radix, remaining]: [usize; 2],
) -> Id {
    let x = filled(terms, x, fold, axis, (radix * remaining).into());

    let level =
        (0..radix).map(|part| terms.gather(x, axis, remaining, |i| i + part * remaining)).collect();
    terms.in_pairs(fold, level)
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
    Vec::from_iter(n.map(|n| combined(terms, x, (fold, axis), [n, 1])))
}

pub(super) fn tree(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    let fits = |&n: &usize| n.saturating_mul(terms.dtype(x).size()) <= machine.capacity;
    let Some(n) = n.as_usize().filter(fits) else { return Vec::new() };
    let remaining = n.div_ceil(TREE_RADIX);
    let radix = n.div_ceil(remaining);
    let level = combined(terms, x, (fold, axis), [radix, remaining]);
    let held = terms.add(Op::Hold, &[level]);
    vec![if remaining == 1 { held } else { terms.add(node.op.clone(), &[held]) }]
}

/// `x` with `axis` as two, the steps of a loop and `count` parts.
fn dealt(terms: &mut Terms, x: Id, fold: Fold, axis: usize, [steps, count]: [Index; 2]) -> Id {
    let x = filled(terms, x, fold, axis, &steps * &count);
    terms.reshape(x, axis..axis + 1, &[steps, count])
}

/// The result of one loop for each part, where `x` has been dealt out.
fn of_parts(terms: &mut Terms, x: Id, fold: Fold, axis: usize) -> Id {
    let count = terms.extent(x, axis + 1);
    let x = terms.add(Op::Accumulate(fold, axis), &[x]);
    terms.reshape(x, axis..axis + 2, &[count])
}

pub(super) fn in_parts(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    let is_held = terms.nodes(x).iter().any(|node| node.op == Op::Hold);
    let Some(n) = n.as_usize().filter(|_| !is_held) else { return Vec::new() };
    // Enough loops to fill a wave, or to fill the device.
    let results = machine.estimate(&results(terms, x, axis));
    let for_device = (loops_for_device(machine) as f64 / results) as usize;
    // Partial results are only loaded, so longer loops over them save launches and cost little.
    let shortest = if is_partial(terms, x) { SHORTEST_PART * SHORTEST_PART } else { SHORTEST_PART };
    let fewest = n.div_ceil(LONGEST_LOOP as usize);
    let for_device = if machine.target.is_cpu() { 0 } else { for_device };
    let counts =
        [FEW_PARTS, for_device.min(n / shortest)].map(|it| it.max(fewest).next_power_of_two());
    let mut counts = Vec::from_iter(counts.into_iter().filter(|&it| it > 1 && 4 * it <= n));
    counts.dedup();
    let deal = |count: usize| {
        let x = dealt(terms, x, fold, axis, [n.div_ceil(count).into(), count.into()]);
        let x = of_parts(terms, x, fold, axis);
        terms.add(Op::Reduce(fold, axis), &[x])
    };
    counts.into_iter().map(deal).collect()
}

/// A named axis in as many parts as fill the device, and those in as many as one loop can take.
pub(super) fn in_named_parts(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    if n.as_const().is_some() || machine.target.is_cpu() || suits_one_loop(terms, x, axis, machine)
    {
        return Vec::new();
    }
    // The parts of the last axis are neighbours in memory, and should fill a cache line.
    let is_last = terms.shape(x)[axis + 1..].iter().all(|it| it.as_const() == Some(1));
    let line = machine.run_bytes / terms.dtype(x).size();
    let loops = if is_cheap(terms, x) {
        loops_for_device(machine)
    } else {
        loops_in_rounds(terms, x, axis, machine)
    };
    let for_device = Index::from(loops).quotient(results(terms, x, axis));
    let most = LONGEST_NAMED_LOOP * LONGEST_NAMED_LOOP;
    let wanted = for_device.lesser(most).greater(if is_last { line } else { 1 });
    // Loops that are known to be short need less care for their rounding errors.
    let is_short = n.bounds().1 <= most * LONGEST_NAMED_LOOP;
    let wanted =
        if is_short { wanted.greater(n.ceiling(LONGEST_NAMED_LOOP as usize)) } else { wanted };
    let count = n.quotient(SHORTEST_PART).lesser(wanted).greater(1);
    let steps = (&n + &count - 1).quotient(&count);
    let steps = if is_short { steps.lesser(LONGEST_NAMED_LOOP) } else { steps };
    let x = dealt(terms, x, fold, axis, [steps, count.clone()]);
    let mut x = of_parts(terms, x, fold, axis);
    if count.bounds().1 > LONGEST_NAMED_LOOP {
        x = fewer(terms, x, fold, axis);
    }
    let x = in_steps(terms, x, fold, axis, &1.into());
    vec![of_parts(terms, x, fold, axis)]
}

/// On a CPU, a long axis as a few stretches for the cores. If it is the last, each has parts for the
/// lanes of a few vectors, which a tree joins.
pub(super) fn in_stretches(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some((x, fold, axis, n)) = parts(terms, node) else { return Vec::new() };
    let is_short = n.bounds().1
        <= if n.as_const().is_some() { (FEW_PARTS * FEW_PARTS) as i64 } else { FEW_PARTS as i64 };
    if !machine.target.is_cpu() || is_short {
        return Vec::new();
    }
    let is_last = terms.shape(x)[axis + 1..].iter().all(|it| it.as_const() == Some(1));
    // A contraction has its results in the lanes, where they share their loads.
    let is_contraction =
        terms.ways(x).iter().any(|it| it.op == Op::Pointwise(Pointwise::MultiplyAdd));
    let is_last = is_last && !is_contraction;
    let (lanes, row) = if is_last { (FEW_PARTS, 1) } else { (1, RESULTS_OF_A_CORE) };
    let for_cores = Index::from(ROUNDS * machine.units * row).quotient(results(terms, x, axis));
    let shortest = match is_cheap(terms, x) {
        true if is_last => STEPS_FOR_A_TREE,
        true => FEW_PARTS,
        false => SHORTEST_PART,
    };
    let count = n.quotient(lanes * shortest).lesser(for_cores).lesser(MOST_STRETCHES);
    let count = count.greater(n.ceiling(lanes * LONGEST_LOOP as usize)).greater(1);
    // Sums down columns stay in memory, so a step takes several terms for each visit.
    let depth = if !is_last && !is_contraction && is_cheap(terms, x) { TERMS_OF_A_STEP } else { 1 };
    let steps = (n.ceiling(lanes * depth) + &count - 1).quotient(&count);
    let x = filled(terms, x, fold, axis, &count * &steps * (lanes * depth));
    let x = terms.reshape(x, axis..axis + 1, &[count.clone(), steps, (lanes * depth).into()]);
    let x = if depth > 1 { combined(terms, x, (fold, axis + 2), [depth, 1]) } else { x };
    let mut x = terms.add(Op::Accumulate(fold, axis + 1), &[x]);
    if is_last {
        terms.in_lanes.push(x);
        x = terms.add(Op::Reduce(fold, axis + 2), &[x]);
    }
    let x = terms.reshape(x, axis..axis + 3, std::slice::from_ref(&count));
    vec![if count.as_const() == Some(1) { x } else { terms.add(Op::Accumulate(fold, axis), &[x]) }]
}

/// The partial results `x`, reduced again to as many as one loop can take, if they are many.
///
/// If they are few they stay as they are, and this level computes a single result that nobody
/// takes. So it never needs more than a fraction of the memory of `x`.
fn fewer(terms: &mut Terms, x: Id, fold: Fold, axis: usize) -> Id {
    let (shape, count) = (terms.shape(x), terms.extent(x, axis));
    let is_needed = count.quotient(FEW_PARTS + 1).lesser(1);
    // `y` with these extents: its first elements, and then its last one again.
    let resized = |terms: &mut Terms, y: Id, extents: &[Index]| {
        let own = terms.shape(y);
        let gather = |i: &[Index]| {
            i.iter().zip(&own[..]).map(|(i, extent)| i.clone().lesser(extent - 1)).collect()
        };
        terms.reindex(y, 0..extents.len(), extents, gather, |_| Vec::new())
    };
    let mut extents = Vec::from_iter(shape.iter().map(|it| (it * &is_needed).greater(1)));
    extents[axis] = count.clone();
    let groups = count.quotient(TREE_RADIX).lesser(LONGEST_NAMED_LOOP).greater(1);
    let taken = resized(terms, x, &extents);
    let taken = in_steps(terms, taken, fold, axis, &groups);
    let reduced = of_parts(terms, taken, fold, axis);

    let mut extents = shape.to_vec();
    let few = count.lesser(FEW_PARTS) * (-&is_needed + 1);
    extents[axis] = groups.greater(few);
    let [reduced, x] = [reduced, x].map(|it| resized(terms, it, &extents));
    terms.choose(|_| &is_needed - 1, reduced, x)
}
