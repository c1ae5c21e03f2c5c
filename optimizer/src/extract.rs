//! Takes the cheapest term out of the e-graph of identities.
//!
//! Classes are settled cheapest first, as in Dijkstra's algorithm, so the term has no cycle even
//! where costs tie. A shared value counts once for each user; placement weighs sharing exactly.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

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

/// Work in units of a pointwise operation on one element. Merged axes are a little cheaper, since
/// they leave the order open.
fn cost(terms: &Terms, class: Id, node: &Node, machine: &Machine) -> f64 {
    let elements = |x: Id| machine.estimate(&terms.tensor(x).elements());
    let passes = |axis: usize| 32.0 + f64::from(terms.length(class, axis).max(1).ilog2());
    match &node.op {
        Op::Input(..) | Op::Literal(..) => 0.0,
        Op::Dft { axes, .. } => {
            elements(class) * (2.0 + axes.iter().copied().map(passes).sum::<f64>())
        }
        Op::Real(Real::Forward, axis) => elements(class) * passes(*axis),
        Op::Real(_, axis) => elements(class) * passes(*axis) / 2.0,
        Op::Reduce(..) => elements(node.args[0]),
        Op::Move(_) | Op::View(_) => elements(class) / 4.0,
        _ => elements(class),
    }
}

/// The cheapest node of each class, each after its arguments.
fn cheapest<'a>(terms: &'a Terms, machine: &Machine) -> Vec<(Id, &'a Node)> {
    let classes = terms.egraph.classes();
    let mut nodes: Vec<(Id, &Node)> =
        classes.flat_map(|class| class.iter().map(|node| (class.id, node))).collect();
    nodes.sort_by_key(|(class, _)| *class);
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
            ready.push(Reverse((costs[number].to_bits(), number)));
        }
    }
    let (mut settled, mut order) = (FxHashSet::default(), Vec::new());
    while let Some(Reverse((_, number))) = ready.pop() {
        if settled.insert(nodes[number].0) {
            order.push(nodes[number]);
            for &user in users.get(&nodes[number].0).into_iter().flatten() {
                costs[user] += costs[number];
                waiting[user] -= 1;
                if waiting[user] == 0 {
                    ready.push(Reverse((costs[user].to_bits(), user)));
                }
            }
        }
    }
    order
}

pub(crate) fn extract(
    terms: &Terms,
    outputs: &[Option<Id>],
    rewrites: &[Rewrite],
    machine: &Machine,
) -> Simplest {
    let outputs: Vec<Option<Id>> =
        outputs.iter().map(|it| Some(terms.egraph.find((*it)?))).collect();
    let mut needed: FxHashSet<Id> = outputs.iter().flatten().copied().collect();
    let mut chosen = cheapest(terms, machine);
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
    let rules = rules_used(terms, &chosen, rewrites);
    let outputs = outputs.iter().map(|output| Some(copies[&(*output)?])).collect();
    Simplest { terms: copy, outputs, nodes, rules }
}

/// The rules on the way from the graph to the chosen nodes. A rule is on the way if its result was
/// chosen, or was matched by a later rule that is on the way, or is an argument of what that matched.
fn rules_used(terms: &Terms, chosen: &[(Id, &Node)], rewrites: &[Rewrite]) -> Vec<&'static str> {
    let chosen: FxHashSet<&Node> = chosen.iter().map(|&(_, node)| node).collect();
    let mut wanted = chosen.clone();
    let mut rules = Vec::new();
    for rewrite in rewrites.iter().rev() {
        let chosen_instead = !chosen.contains(&rewrite.matched);
        if chosen_instead && rewrite.results.iter().any(|result| wanted.contains(result)) {
            wanted.insert(&rewrite.matched);
            for node in below(terms, &rewrite.matched) {
                wanted.extend(below(terms, node).chain([node]));
            }
            rules.push(rewrite.rule);
        }
    }
    rules.sort_unstable();
    rules.dedup();
    rules
}

/// The nodes of the classes of a node's arguments.
fn below<'a>(terms: &'a Terms, node: &'a Node) -> impl Iterator<Item = &'a Node> {
    node.args.iter().flat_map(|&arg| &terms.egraph[arg].nodes)
}
