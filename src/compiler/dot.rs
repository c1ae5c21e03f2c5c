//! An explanation as a drawing, in Graphviz's DOT language.

use std::fmt;

use fftsmith_dsl::model::{Dag, Op, dag};

use super::explanation::{Explanation, printable};

/// Identifiers are numbers, so a user's names appear only inside quoted labels.
pub(super) struct Dot<'a>(pub(super) &'a Explanation);

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Explanation { graph, steps, .. } = self.0;
        let dag = dag(graph);
        writeln!(f, "digraph plan {{\n  label={};\n  labelloc=t;", quoted(&[graph.name()]))?;
        writeln!(f, "  node [shape=box, style=rounded];")?;

        // A node that several kernels compute is drawn in each. Its users take the latest drawing.
        let mut drawn: Vec<Option<String>> = vec![None; dag.nodes.len()];
        let mut in_a_kernel = vec![false; dag.nodes.len()];
        steps.iter().flat_map(|step| &step.positions).for_each(|&node| in_a_kernel[node] = true);
        let outside: Vec<usize> =
            (0..dag.nodes.len()).filter(|&n| !in_a_kernel[n] || n < dag.inputs.len()).collect();
        for &node in &outside {
            let style = if node < dag.inputs.len() { "bold" } else { "\"rounded,dashed\"" };
            writeln!(f, "  n{node} [label={}, style={style}];", label(dag, node))?;
            drawn[node] = Some(format!("n{node}"));
        }

        let mut edges = Vec::new();
        for (number, step) in (1..).zip(steps) {
            let title =
                quoted(&[&format!("{number}: {}", step.name), &format!("{} bytes", step.bytes)]);
            writeln!(f, "  subgraph cluster_{number} {{\n    label={title};")?;
            let mut nodes = step.positions.clone();
            nodes.retain(|&node| node >= dag.inputs.len());
            nodes.sort_unstable();
            if nodes.is_empty() {
                writeln!(f, "    k{number} [label=\"copy\"];")?;
            }
            for node in nodes {
                let id = format!("k{number}n{node}");
                writeln!(f, "    {id} [label={}];", label(dag, node))?;
                match drawn[node].replace(id.clone()) {
                    Some(earlier) => edges.push(format!("{earlier} -> {id} [style=dotted]")),
                    None => edges.extend(arguments(dag, node, &drawn)),
                }
            }
            writeln!(f, "  }}")?;
        }
        edges.extend(outside.iter().flat_map(|&node| arguments(dag, node, &drawn)));

        for (number, (port, &node)) in graph.outputs().iter().zip(&dag.outputs).enumerate() {
            let shape: Vec<_> = port.shape().iter().map(ToString::to_string).collect();
            let kind = format!("output {} [{}]", port.dtype(), shape.join(", "));
            writeln!(f, "  out{number} [label={}, style=bold];", quoted(&[port.name(), &kind]))?;
            edges.extend(drawn[node].iter().map(|id| format!("{id} -> out{number}")));
        }
        edges.iter().try_for_each(|edge| writeln!(f, "  {edge};"))?;
        writeln!(f, "}}")
    }
}

/// The edges into the latest drawing of a node.
fn arguments(dag: &Dag, node: usize, drawn: &[Option<String>]) -> Vec<String> {
    let edge =
        |&arg: &usize| Some(format!("{} -> {}", drawn[arg].as_ref()?, drawn[node].as_ref()?));
    dag.nodes[node].args.iter().filter_map(edge).collect()
}

fn label(dag: &Dag, node: usize) -> String {
    let node = &dag.nodes[node];
    match node.op {
        Op::Literal(z) if z.im == 0.0 => quoted(&[&z.re.to_string()]),
        Op::Literal(z) => quoted(&[&z.to_string()]),
        _ => quoted(&[&node.name, &format!("{} {}", operation(&node.op), node.dtype)]),
    }
}

/// The operation's name, which is that of the innermost variant in lower case.
fn operation(op: &Op) -> String {
    let variant = match op {
        Op::Transform { kind, .. } => format!("{kind:?}"),
        Op::Unary(function) => format!("{function:?}"),
        Op::Binary(function) => format!("{function:?}"),
        Op::Reduce { kind, .. } => format!("{kind:?}"),
        Op::FftShift { inverse: true, .. } => "ifftshift".to_owned(),
        Op::Const(_) => "const".to_owned(),
        other => format!("{other:?}"),
    };
    variant.chars().take_while(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// A label of these lines. Graphviz gives a meaning to backslashes, quotes and HTML entities.
fn quoted(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(quoted(&["../x\"; y\\", "&lt;\n"]), r#""../x\"; y\\\n&amp;lt;\\n""#);
    }
}
