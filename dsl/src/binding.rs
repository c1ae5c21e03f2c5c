//! From the shapes of buffers to extents, and from extents to the shapes of outputs.

use std::collections::{BTreeSet, HashSet};

use crate::condition::{Condition, conditions};
use crate::dag::{Dag, Op, TransformKind};
use crate::error::{GraphError, Kind, exactly};
use crate::graph::{Graph, dag};
use crate::size::{Size, shape_text};

/// What a graph asks of its extents, worked out once so that each call has little to do.
pub(crate) struct Requirements {
    /// The conditions that depend on extents, each with the first node that needs it.
    open: Vec<(usize, Condition)>,
    specialising: Vec<usize>,
    /// The distinct extents of all nodes, but for the positive numbers.
    may_be_zero: Vec<Size>,
}

impl Requirements {
    pub(crate) fn of(dag: &Dag) -> Result<Self, GraphError> {
        let (mut open, mut seen) = (Vec::new(), HashSet::new());
        let mut specialising = BTreeSet::new();
        for (index, node) in dag.nodes.iter().enumerate() {
            let from = node.args.first().map_or(&[][..], |&arg| &dag.nodes[arg].shape);
            for condition in conditions(node, from) {
                if seen.insert(condition.clone()) && !condition.is_settled(&dag.extents)? {
                    open.push((index, condition));
                }
            }
            let lengths = match &node.op {
                Op::Transform { kind, axes, .. } => {
                    let result = (*kind == TransformKind::Irfft).then_some(&node.shape[..]);
                    let shapes = result.into_iter().chain([from]);
                    shapes.flat_map(|shape| axes.iter().map(|&axis| &shape[axis])).collect()
                }
                Op::Arange | Op::FftFreq { .. } | Op::Window { .. } => vec![&node.shape[0]],
                Op::RfftFreq { n, .. } => vec![n],
                _ => Vec::new(),
            };
            lengths.iter().for_each(|length| length.collect_extents(&mut specialising));
        }
        let sizes = dag.nodes.iter().flat_map(|node| &node.shape);
        let may_be_zero: BTreeSet<_> =
            sizes.filter(|size| size.as_const().is_none_or(|number| number == 0)).collect();
        let may_be_zero = may_be_zero.into_iter().cloned().collect();
        Ok(Self { open, specialising: specialising.into_iter().collect(), may_be_zero })
    }
}

/// The extents that decide the length of a transform or a generator, in ascending order.
pub fn specialising(graph: &Graph) -> &[usize] {
    &graph.0.requirements.specialising
}

/// Whether any input or node has no elements, for extents that have been checked.
pub fn has_empty_value(graph: &Graph, extents: &[u64]) -> bool {
    graph.0.requirements.may_be_zero.iter().any(|size| size.value(extents) == Some(0))
}

/// The values of the graph's extents, from the shapes of its inputs.
pub fn bind(graph: &Graph, input_shapes: &[&[usize]]) -> Result<Vec<u64>, GraphError> {
    let dag = dag(graph);
    exactly("inputs", dag.inputs.len(), input_shapes.len())?;
    let mut extents = Vec::with_capacity(dag.extents.len());
    for (&input, &shape) in dag.inputs.iter().zip(input_shapes) {
        let node = &dag.nodes[input];
        let fault = |kind: Kind| kind.at("input", &node.name);
        if node.shape.len() != shape.len() {
            let expected = format!("the shape {}", shape_text(&node.shape, &dag.extents));
            return Err(fault(Kind::Mismatch { expected, found: format!("{shape:?}") }));
        }
        for (axis, (size, &found)) in node.shape.iter().zip(shape).enumerate() {
            let found = found as u64;
            // Extents are numbered in the order in which this loop meets them.
            if size.as_extent() == Some(extents.len()) {
                extents.push(found);
                continue;
            }
            let expected = size.eval(&extents)? as u64;
            if expected != found {
                let first = dag.nodes.iter().find(|node| node.shape.contains(size));
                let source_of = match (size.as_extent(), first) {
                    (Some(extent), Some(first)) => {
                        let input = first.name.escape_debug();
                        format!("input `{input}` makes `{}`", dag.extents[extent])
                    }
                    _ => "the graph needs".to_owned(),
                };
                return Err(fault(Kind::Extent { axis, expected, found, source_of }));
            }
        }
    }
    Ok(extents)
}

/// The shapes of the outputs, after checking all that could not be checked without the extents.
pub fn output_shapes(graph: &Graph, extents: &[u64]) -> Result<Vec<Vec<usize>>, GraphError> {
    let dag = dag(graph);
    exactly("extents", dag.extents.len(), extents.len())?;
    for (index, condition) in &graph.0.requirements.open {
        let node = &dag.nodes[*index];
        let role = if matches!(node.op, Op::Input(_)) { "input" } else { "node" };
        condition.check(extents).map_err(|kind| kind.at(role, &node.name))?;
    }
    dag.outputs.iter().map(|&output| bound_shape(&dag.nodes[output].shape, extents)).collect()
}

/// A shape in numbers, for extents that have been checked.
pub(crate) fn bound_shape(shape: &[Size], extents: &[u64]) -> Result<Vec<usize>, GraphError> {
    let number = |extent: i64| Ok(usize::try_from(extent).map_err(|_| Kind::Arithmetic)?);
    shape.iter().map(|size| size.eval(extents).and_then(number)).collect()
}
