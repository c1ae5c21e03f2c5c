//! Applies rules until nothing new follows or the budget is spent.
//!
//! The budget counts nodes and rounds, never time, and rules meet nodes in a fixed order, so a plan
//! is the same in every process.

use egg::{Id, Language};
use rustc_hash::FxHashSet;

use crate::term::Node;
use crate::terms::Terms;

/// A named way of building terms that equal a node.
pub(crate) struct Rule<Context> {
    pub name: &'static str,
    pub apply: fn(&mut Terms, &Node, &Context) -> Vec<Id>,
}

/// One use of a rule.
pub(crate) struct Rewrite {
    pub rule: &'static str,
    /// The node that it matched.
    pub matched: Node,
    /// The nodes below that one that it matched too.
    pub premises: Vec<Node>,
    /// The ways of computing its result, when that was made.
    pub results: Vec<Node>,
}

/// When to stop.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    /// After this many rounds over all nodes, or at this many nodes.
    Rounds { rounds: usize, nodes: usize },
    /// When each node has met each rule once. For rules that look at one node and always descend.
    EachNodeOnce,
    /// After one round, producers first, in which each node sees what was found for those before.
    /// For a rule that must run down a chain, and gives few results however long that is.
    Sweep,
}

/// Restores the e-graph's invariants. egg times this for a log line, and its clock calibrates itself
/// on first use, by spinning for up to 200 ms. So it gets one that stands still.
fn rebuild(terms: &mut Terms) {
    quanta::with_clock(&quanta::Clock::mock().0, || terms.egraph.rebuild());
}

/// Adds what the rules give to the e-graph, and lists their uses.
pub(crate) fn saturate<Context>(
    terms: &mut Terms,
    rules: &[Rule<Context>],
    context: &Context,
    budget: Budget,
) -> Vec<Rewrite> {
    let (rounds, most_nodes) = match budget {
        Budget::Rounds { rounds, nodes } => (rounds, nodes),
        Budget::EachNodeOnce => (usize::MAX, usize::MAX),
        Budget::Sweep => (1, usize::MAX),
    };
    let mut rewrites = Vec::new();
    let mut seen = FxHashSet::default();
    rebuild(terms);
    for _ in 0..rounds {
        let classes = terms.egraph.classes();
        let mut work: Vec<(Id, Node)> =
            classes.flat_map(|class| class.iter().map(|node| (class.id, node.clone()))).collect();
        work.sort_by_key(|(class, _)| *class);
        if matches!(budget, Budget::EachNodeOnce) {
            work.retain(|(_, node)| seen.insert(node.clone()));
        }
        let (mut equal, before) = (Vec::new(), rewrites.len());
        let mut unite = |terms: &mut Terms, equal: &mut Vec<(Id, Id, Rewrite)>| {
            let new =
                equal.drain(..).filter(|(class, result, _)| terms.egraph.union(*class, *result));
            rewrites.extend(new.map(|(.., rewrite)| rewrite));
        };
        for (class, node) in work {
            if terms.egraph.total_size() >= most_nodes {
                break;
            }
            terms.egraph.analysis.origin = terms.egraph[class].data.origin;
            for rule in rules {
                for result in (rule.apply)(terms, &node, context) {
                    let (matched, results) = (node.clone(), terms.nodes(result));
                    let premises = terms.premises.iter().filter(|premise| premise.0 == result);
                    let premises = premises.map(|premise| premise.1.clone()).collect();
                    let rewrite = Rewrite { rule: rule.name, matched, premises, results };
                    equal.push((class, result, rewrite));
                }
                terms.premises.clear();
            }
            if matches!(budget, Budget::Sweep) {
                unite(terms, &mut equal);
            }
        }
        unite(terms, &mut equal);
        rebuild(terms);
        if rewrites.len() == before {
            break;
        }
    }
    for rewrite in &mut rewrites {
        let Rewrite { matched, premises, results, .. } = rewrite;
        for node in results.iter_mut().chain(premises).chain([matched]) {
            node.update_children(|arg| terms.egraph.find(arg));
        }
    }
    rewrites
}
