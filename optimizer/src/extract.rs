//! Takes the cheapest term out of the e-graph of identities.
//!
//! Classes are settled cheapest first, as in Dijkstra's algorithm, so the term has no cycle even
//! where costs tie. A value that the graph shares is free to each user, since the others need it
//! anyway: a rule that would compute part of it again then loses. For that to hold, no user is
//! settled before the shared value, however little it would cost without it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::Machine;
use crate::saturate::Rewrite;
use crate::term::{Node, Op, Real};
use crate::terms::Terms;

/// One term for each output, alone in a new e-graph.
pub(crate) struct Simplest {
    pub terms: Terms,
    pub outputs: Vec<Option<Id>>,
    /// Its nodes, each after its arguments.
    pub nodes: Vec<(Id, Node)>,
    /// The identities that led to it.
    pub rules: Vec<&'static str>,
}

/// Identities are weighed alike on every target, in units of a pointwise operation on one element.
/// A transform may need a pass over memory, beside its levels of butterflies.
const PASS: f64 = 32.0;

/// Transforms that stay apart cost a little more than merged ones, whose order is left open.
const FIXED_ORDER: f64 = 2.0;

/// Of two orders that cost the same, the one wins that transforms the last axis where the array is
/// smaller. A padded transform then ends with the axis with which its cropped inverse starts.
const LAST_AXIS: f64 = 1.0 / 64.0;

/// An index map only changes addresses.
const MOVE: f64 = 0.25;

fn cost(terms: &Terms, class: Id, node: &Node, machine: &Machine) -> f64 {
    let elements = |x: Id| machine.estimate(&terms.tensor(x).elements());
    let passes = |axis: usize| PASS + f64::from(terms.length(class, axis).max(1).ilog2());
    match &node.op {
        Op::Input(..) | Op::Literal(..) => 0.0,
        Op::Dft { axes, .. } => {
            let is_last = axes.contains(&(terms.tensor(class).shape.len() - 1));
            let order = FIXED_ORDER + if is_last { LAST_AXIS } else { 0.0 };
            elements(class) * (order + axes.iter().copied().map(passes).sum::<f64>())
        }
        Op::Real(Real::Forward, axis) => elements(class) * passes(*axis),
        Op::Real(_, axis) => elements(class) * passes(*axis) / 2.0,
        Op::Reduce(..) => elements(node.args[0]),
        Op::Move(_) | Op::View(_) => elements(class) * MOVE,
        _ => elements(class),
    }
}

/// What the graph shares, as it is written.
pub(crate) struct Shared {
    /// The values that have several users. Outputs count as users.
    values: Vec<Id>,
    /// For each value, the most of those on a path to it.
    depths: FxHashMap<Id, usize>,
}

impl Shared {
    /// No rule must have run on `terms`, so that each class comes after its arguments.
    pub fn of(terms: &Terms, outputs: &[Option<Id>]) -> Self {
        let mut nodes = Vec::from_iter(terms.egraph.classes().map(|it| (it.id, &it.nodes[0])));
        nodes.sort_by_key(|(class, _)| *class);
        let args = nodes.iter().flat_map(|(_, node)| node.args.iter().collect::<BTreeSet<_>>());
        let (mut seen, used) = (FxHashSet::default(), args.chain(outputs.iter().flatten()));
        let values: BTreeSet<Id> = used.copied().filter(|&value| !seen.insert(value)).collect();
        let mut depths: FxHashMap<Id, usize> = FxHashMap::default();
        for (class, node) in nodes {
            let through = |arg: &Id| {
                let is_computed = !terms.egraph[*arg].nodes[0].args.is_empty();
                depths[arg] + usize::from(is_computed && values.contains(arg))
            };
            depths.insert(class, node.args.iter().map(through).max().unwrap_or(0));
        }
        Self { values: Vec::from_iter(values), depths }
    }
}

/// The cheapest node of each class, each after its arguments.
fn cheapest<'a>(terms: &'a Terms, shared: &Shared, machine: &Machine) -> Vec<(Id, &'a Node)> {
    let mut depths: FxHashMap<Id, usize> = FxHashMap::default();
    for (&value, &depth) in &shared.depths {
        let least = depths.entry(terms.egraph.find(value)).or_insert(depth);
        *least = depth.min(*least);
    }
    let shared: FxHashSet<Id> =
        shared.values.iter().map(|&value| terms.egraph.find(value)).collect();
    let classes = terms.egraph.classes();
    let mut nodes: Vec<(Id, &Node)> =
        classes.flat_map(|class| class.iter().map(|node| (class.id, node))).collect();
    nodes.sort_by_key(|(class, _)| *class);
    let depth_of = |number: usize| depths.get(&nodes[number].0).copied().unwrap_or(0);
    let mut users: FxHashMap<Id, Vec<usize>> = FxHashMap::default();
    let mut waiting = vec![0; nodes.len()];
    let mut costs = Vec::with_capacity(nodes.len());
    // The bits of positive floats are ordered as the floats are.
    let mut ready = BinaryHeap::new();
    for (number, (class, node)) in nodes.iter().enumerate() {
        for arg in node.args.iter().collect::<FxHashSet<_>>() {
            users.entry(*arg).or_default().push(number);
            waiting[number] += 1;
        }
        costs.push(cost(terms, *class, node, machine));
        if node.args.is_empty() {
            ready.push(Reverse((depth_of(number), costs[number].to_bits(), number)));
        }
    }
    let (mut settled, mut order) = (FxHashSet::default(), Vec::new());
    while let Some(Reverse((depth, _, number))) = ready.pop() {
        if settled.insert(nodes[number].0) {
            order.push(nodes[number]);
            let cost = if shared.contains(&nodes[number].0) { 0.0 } else { costs[number] };
            for &user in users.get(&nodes[number].0).into_iter().flatten() {
                costs[user] += cost;
                waiting[user] -= 1;
                if waiting[user] == 0 {
                    ready.push(Reverse((depth.max(depth_of(user)), costs[user].to_bits(), user)));
                }
            }
        }
    }
    order
}

pub(crate) fn extract(
    terms: &Terms,
    outputs: &[Option<Id>],
    shared: &Shared,
    rewrites: &[Rewrite],
    machine: &Machine,
) -> Simplest {
    let outputs: Vec<Option<Id>> =
        outputs.iter().map(|it| Some(terms.egraph.find((*it)?))).collect();
    let mut needed: FxHashSet<Id> = outputs.iter().flatten().copied().collect();
    let mut chosen = cheapest(terms, shared, machine);
    for (class, node) in chosen.iter().rev() {
        if needed.contains(class) {
            needed.extend(&node.args);
        }
    }
    chosen.retain(|(class, _)| needed.contains(class));

    let mut copy = Terms::default();
    let mut copies: FxHashMap<Id, Id> = FxHashMap::default();
    let mut nodes = Vec::with_capacity(chosen.len());
    for &(class, node) in &chosen {
        copy.egraph.analysis.origin = terms.egraph[class].data.origin;
        let node =
            Node { op: node.op.clone(), args: node.args.iter().map(|arg| copies[arg]).collect() };
        let id = copy.egraph.add(node.clone());
        copies.insert(class, id);
        nodes.push((id, node));
    }
    let rules = rules_used(&chosen, rewrites);
    let outputs = Vec::from_iter(outputs.iter().map(|output| Some(copies[&(*output)?])));
    for value in Shared::of(&copy, &outputs).values {
        copy.egraph[value].data.shared = true;
    }
    Simplest { terms: copy, outputs, nodes, rules }
}

/// The rules on the way from the graph to the chosen nodes. A rule is on the way if it replaced a
/// node by one that was chosen, or by one that was matched by another rule that is on the way.
fn rules_used(chosen: &[(Id, &Node)], rewrites: &[Rewrite]) -> Vec<&'static str> {
    let mut pending: Vec<&Node> = chosen.iter().map(|&(_, node)| node).collect();
    let chosen: FxHashSet<&Node> = pending.iter().copied().collect();
    let mut makers: FxHashMap<&Node, Vec<&Rewrite>> = FxHashMap::default();
    for rewrite in rewrites.iter().filter(|rewrite| !chosen.contains(&rewrite.matched)) {
        rewrite.results.iter().for_each(|result| makers.entry(result).or_default().push(rewrite));
    }
    let mut rules = BTreeSet::new();
    while let Some(node) = pending.pop() {
        for rewrite in makers.remove(node).into_iter().flatten() {
            pending.extend(rewrite.premises.iter().chain([&rewrite.matched]));
            rules.insert(rewrite.rule);
        }
    }
    rules.into_iter().collect()
}
