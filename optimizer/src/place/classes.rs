//! The decomposed e-graph as placement sees it: primitives only, producers first.

use std::collections::BTreeSet;

use egg::Id;
use fftsmith_dsl::DType;
use fftsmith_ir::Operand;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::extract::Simplest;
use crate::machine::{Machine, is_smooth};
use crate::saturate::Rewrite;
use crate::term::{Node, Op, Pointwise, Tensor};
use crate::terms::Terms;

/// The most operations between two values that may rest in memory, which bounds a kernel's size.
const LONGEST_STRETCH: usize = 48;

/// The most times that the index maps between two such values repeat an index. Each multiplies the
/// size of a position by its own count.
const MOST_REPEATS: usize = 7;

/// The most values that one kernel stores.
pub(super) const MOST_STORES: usize = 8;

/// A way of computing a class.
pub(crate) struct Primitive {
    pub op: Op,
    pub args: Vec<usize>,
    /// The decompositions that gave it.
    pub rules: Vec<&'static str>,
    /// The lengths of the transforms that it is, or came from.
    pub lengths: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum User {
    Class(usize),
    /// An output, by its class and its position.
    Output(usize, usize),
}

/// What follows for a class from the values that the graph shares.
#[derive(Default)]
pub(crate) struct Sharing {
    /// Its users if it is unique, and otherwise none.
    pub(super) users: Vec<User>,
    /// The unique classes that it reads, directly or through its decompositions and transparent values.
    pub(super) reads: BTreeSet<usize>,
    pub reproducible: bool,
}

impl Sharing {
    pub fn is_unique(&self) -> bool {
        !self.users.is_empty()
    }
}

pub(crate) struct Class {
    pub tensor: Tensor,
    pub nodes: Vec<Primitive>,
    pub origin: usize,
    /// Whether a transform or a reduction leads to it. If none does, computing it again is usually
    /// cheaper than a pass over memory.
    pub costly: bool,
    /// Whether it is an exception to that: see [`dear`](super::dear).
    pub is_dear: bool,
    /// Whether it is a level of a tree, or a formula of one.
    pub is_reduced: bool,
    /// Whether it may rest in memory. Trying every class would only slow the search.
    pub storable: bool,
    /// Whether that is only so that a long formula can be broken when a kernel is full.
    pub is_break: bool,
    /// Whether it must.
    pub stored: bool,
    pub sharing: Sharing,
}

impl Class {
    pub fn is_scatter(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Scatter { .. }))
    }

    /// The node that computes it as a level of a tree on the chip, with the fewest other steps.
    pub(super) fn tree(&self) -> Option<usize> {
        let holds = (0..self.nodes.len()).filter(|&node| self.nodes[node].op == Op::Hold);
        holds.min_by_key(|&node| self.nodes[node].rules.len())
    }

    pub fn is_input(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Input(..)))
    }
}

pub(crate) struct Classes {
    pub all: Vec<Class>,
    /// The class of each output that has elements.
    pub outputs: Vec<Option<usize>>,
    pub(super) fuse: bool,
}

impl Op {
    /// Whether it needs a stage of its own.
    pub fn is_stage(&self) -> bool {
        matches!(self, Self::Dft { .. } | Self::Hold | Self::Accumulate(..))
    }

    /// The most times that an index of its result appears in the position of its argument.
    fn repeats(&self) -> usize {
        let Self::View(view) = self else { return 1 };
        let mentions = |axis: usize| view.gather.iter().map(|index| index.mentions(axis)).sum();
        (0..view.shape.len()).map(mentions).fold(1, usize::max)
    }
}

fn primitives<'a>(
    terms: &'a Terms,
    class: Id,
    machine: &Machine,
) -> impl Iterator<Item = &'a Node> {
    terms.egraph[class].iter().filter(move |node| match &node.op {
        Op::Dft { .. } => {
            terms.points_of(node).is_some_and(|n| is_smooth(n) && !machine.must_split(n))
        }
        Op::Reduce(..) | Op::Dot | Op::Real(..) | Op::Move(_) => false,
        _ => true,
    })
}

/// The classes that `roots` depend on, producers first.
fn in_order(terms: &Terms, roots: impl Iterator<Item = Id>, machine: &Machine) -> Vec<Id> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<(Id, bool)> = roots.map(|root| (root, false)).collect();
    while let Some((class, finished)) = stack.pop() {
        if finished {
            order.push(class);
        } else if seen.insert(class) {
            stack.push((class, true));
            stack.extend(
                primitives(terms, class, machine)
                    .flat_map(|node| &node.args)
                    .map(|&arg| (arg, false)),
            );
        }
    }
    order
}

impl Classes {
    /// Without `fuse`, the values of the simplest term rest in memory.
    pub fn new(simplest: &Simplest, rewrites: &[Rewrite], machine: &Machine, fuse: bool) -> Self {
        let terms = &simplest.terms;
        let find = |class: Id| terms.egraph.find(class);
        let order = in_order(terms, simplest.outputs.iter().flatten().copied().map(find), machine);
        let numbers: FxHashMap<Id, usize> = order.iter().copied().zip(0..).collect();
        let mut makers: FxHashMap<&Node, Vec<&Rewrite>> = FxHashMap::default();
        for rewrite in rewrites {
            rewrite
                .results
                .iter()
                .for_each(|result| makers.entry(result).or_default().push(rewrite));
        }
        let mut all: Vec<Class> = Vec::with_capacity(order.len());
        for &class in &order {
            let primitive = |node: &Node| {
                let args: Vec<usize> = node.args.iter().map(|arg| numbers[arg]).collect();
                let (rules, nodes) = lineage(node, &makers);
                let lengths = nodes.into_iter().filter_map(|it| terms.points_of(it)).collect();
                let primitive = Primitive { op: node.op.clone(), args, rules, lengths };
                // A rule may find that a value is its own argument.
                primitive.args.iter().all(|&arg| arg < all.len()).then_some(primitive)
            };
            let nodes: Vec<Primitive> =
                primitives(terms, class, machine).filter_map(primitive).collect();
            let leads = |node: &Primitive| {
                node.op.is_stage()
                    || matches!(node.op, Op::Scatter { .. } | Op::Pointwise(Pointwise::MultiplyAdd))
                    || node.args.iter().any(|&arg| all[arg].costly)
            };
            let (facts, costly) = (&terms.egraph[class].data, nodes.iter().any(leads));
            let (tensor, origin) = (facts.tensor.clone(), facts.origin);
            let follows_tree = |node: &Primitive| {
                node.op == Op::Hold
                    || !node.op.is_stage() && node.args.iter().any(|&arg| all[arg].is_reduced)
            };
            let (is_reduced, sharing) = (nodes.iter().any(follows_tree), Sharing::default());
            all.push(Class {
                tensor,
                nodes,
                origin,
                costly,
                is_dear: false,
                is_reduced,
                storable: false,
                is_break: false,
                stored: false,
                sharing,
            });
        }
        let outputs =
            simplest.outputs.iter().map(|output| Some(numbers[&find((*output)?)])).collect();
        let mut classes = Self { all, outputs, fuse };
        let number = |class| numbers.get(&find(class)).copied();
        classes.mark_sharing(simplest, number);
        classes.mark_dear(simplest, number, machine);
        classes.mark_boundaries(simplest, number);
        classes
    }

    /// For each class, whether it is the parts of a reduction in a CPU's lanes, or is on the way from
    /// those to one result. They may be far more than the terms, so they never go to memory.
    fn partial_results(
        &self,
        simplest: &Simplest,
        number: impl Fn(Id) -> Option<usize>,
    ) -> Vec<bool> {
        let mut partial = vec![false; self.all.len()];
        simplest
            .terms
            .in_lanes
            .iter()
            .filter_map(|&id| number(id))
            .for_each(|it| partial[it] = true);
        for (number, class) in self.all.iter().enumerate() {
            let has_parts = class.tensor.shape.last().and_then(|it| it.as_usize()) > Some(1);
            partial[number] |=
                has_parts && class.nodes.iter().flat_map(|it| &it.args).any(|&arg| partial[arg]);
        }
        partial
    }

    /// A kernel may end at either side of a stage or of an operation that decomposes into stages,
    /// where the data has just shrunk, at a shared value, and after a long stretch.
    fn mark_boundaries(&mut self, simplest: &Simplest, number: impl Fn(Id) -> Option<usize>) {
        let mut users = vec![0; self.all.len()];
        let mut marked = vec![false; self.all.len()];
        for (class, node) in &simplest.nodes {
            let Some(class) = number(*class) else { continue };
            let args: Vec<usize> = node.args.iter().filter_map(|&arg| number(arg)).collect();
            let bytes = |class: usize| self.all[class].tensor.bytes();
            let grows = |&arg: &usize| self.all[arg].costly && !bytes(arg).at_most(&bytes(class));
            let whole = matches!(node.op, Op::Dft { .. } | Op::Real(..) | Op::Reduce(..) | Op::Dot);
            marked[class] |= whole || args.iter().any(grows);
            args.iter().for_each(|&arg| marked[arg] |= whole);
            args.iter().for_each(|&arg| users[arg] += 1);
            // Without fusion a value is stored for the next node of the graph, but the formula with which
            // a node prepares its own operand, such as the pairs of an `argmax`, is not.
            let is_step = |arg: &Class| {
                arg.origin == self.all[class].origin
                    && !arg.costly
                    && arg.nodes.iter().all(|it| matches!(it.op, Op::Pointwise(_)))
            };
            let handed = Vec::from_iter(
                args.iter().copied().filter(|&arg| !self.fuse && !is_step(&self.all[arg])),
            );
            handed.into_iter().for_each(|arg| self.all[arg].stored = true);
            self.all[class].stored |= matches!(node.op, Op::Scatter { .. })
                || !self.fuse && self.outputs.contains(&Some(class));
            if let Op::Gather(_) = node.op {
                self.all[args[0]].stored = true;
            }
        }
        for (number, class) in self.all.iter().enumerate() {
            for node in class.nodes.iter().filter(|node| node.op.is_stage()) {
                // What a loop takes is the terms of its steps, which are never worth storing.
                marked[node.args[0]] |= !matches!(node.op, Op::Accumulate(..));
                marked[number] = true;
            }
        }
        let partial = self.partial_results(simplest, &number);
        let (mut stretch, mut repeats) = (vec![0; self.all.len()], vec![1; self.all.len()]);
        for (number, class) in self.all.iter_mut().enumerate() {
            let length =
                |node: &Primitive| 1 + node.args.iter().map(|&arg| stretch[arg]).sum::<usize>();
            let length = class.nodes.iter().map(length).max().unwrap_or(0);
            let repeated = |node: &Primitive| {
                node.op.repeats() * node.args.iter().map(|&arg| repeats[arg]).max().unwrap_or(1)
            };
            let repeated = class.nodes.iter().map(repeated).max().unwrap_or(1);
            let long = length > LONGEST_STRETCH || repeated > MOST_REPEATS;
            let wanted = class.stored
                || class.is_dear
                || users[number] > 1
                || class.sharing.is_unique()
                || marked[number] && class.costly;
            let is_leaf = class.nodes.iter().any(|node| node.args.is_empty());
            class.storable = (wanted || long)
                && !is_leaf
                && class.tensor.dtype != DType::Bool
                && !partial[number];
            class.is_break = !wanted;
            (stretch[number], repeats[number]) =
                if class.storable { (1, 1) } else { (length, repeated) };
        }
    }

    /// The outputs, with their classes, in groups that could share a kernel.
    pub fn outputs_by_shape(&self) -> Vec<Vec<(usize, usize)>> {
        let mut groups: Vec<Vec<(usize, usize)>> = Vec::new();
        let shape = |class: usize| &self.all[class].tensor.shape;
        for (output, &class) in self.outputs.iter().enumerate() {
            let Some(class) = class else { continue };
            let joins = |group: &&mut Vec<(usize, usize)>| {
                self.fuse && group.len() < MOST_STORES && shape(group[0].1) == shape(class)
            };
            match groups.iter_mut().find(joins) {
                Some(group) => group.push((output, class)),
                None => groups.push(vec![(output, class)]),
            }
        }
        groups
    }

    /// The input that a class is, or else the first output.
    pub fn operand(&self, class: usize) -> Option<Operand> {
        let input = self.all[class].nodes.iter().find_map(|node| match node.op {
            Op::Input(number, ..) => Some(Operand::Input(number)),
            _ => None,
        });
        input.or_else(|| self.outputs.iter().position(|&it| it == Some(class)).map(Operand::Output))
    }

    /// The likely size of a class's value in memory.
    pub fn bytes(&self, class: usize, machine: &Machine) -> f64 {
        machine.estimate(&self.all[class].tensor.bytes())
    }
}

/// The rules that gave `node`, and those that gave what they matched; and all those nodes.
fn lineage<'a>(
    node: &'a Node,
    makers: &FxHashMap<&Node, Vec<&'a Rewrite>>,
) -> (Vec<&'static str>, Vec<&'a Node>) {
    let (mut rules, mut nodes, mut done) = (Vec::new(), vec![node], 0);
    while let Some(&node) = nodes.get(done) {
        for rewrite in makers.get(node).into_iter().flatten() {
            rules.extend(Some(rewrite.rule).filter(|rule| !rules.contains(rule)));
            nodes.extend(Some(&rewrite.matched).filter(|matched| !nodes.contains(matched)));
        }
        done += 1;
    }
    (rules, nodes)
}
