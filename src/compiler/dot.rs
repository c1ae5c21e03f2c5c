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

        // The kernels, counted from 1, in which each node is drawn; 0 stands for outside them all.
        let mut places = vec![Vec::new(); dag.nodes.len()];
        for (number, step) in (1..).zip(steps) {
            let bytes = format!("{} bytes", step.bytes);
            let title = quoted(&[&format!("{number}: {}", step.name), &bytes]);
            writeln!(f, "  subgraph cluster_{number} {{\n    label={title};")?;
            let mut nodes = step.positions.clone();
            nodes.retain(|&node| node >= dag.inputs.len());
            if nodes.is_empty() {
                writeln!(f, "    k{number} [label=\"copy\"];")?;
            }
            for node in nodes {
                writeln!(f, "    k{number}n{node} [label={}];", label(dag, node))?;
                places[node].push(number);
            }
            writeln!(f, "  }}")?;
        }
        for (node, kernels) in places.iter_mut().enumerate().filter(|(_, it)| it.is_empty()) {
            let style = if node < dag.inputs.len() { "bold" } else { "\"rounded,dashed\"" };
            writeln!(f, "  k0n{node} [label={}, style={style}];", label(dag, node))?;
            kernels.push(0);
        }

        // A user takes the drawing in its own kernel, or else the last.
        let source = |node: usize, user: usize| {
            let kernels = &places[node];
            let kernel = if kernels.contains(&user) { user } else { kernels[kernels.len() - 1] };
            format!("k{kernel}n{node}")
        };
        for (node, kernels) in places.iter().enumerate() {
            for &arg in &dag.nodes[node].args {
                writeln!(f, "  {} -> k{}n{node};", source(arg, kernels[0]), kernels[0])?;
            }
            for [earlier, later] in kernels.array_windows() {
                writeln!(f, "  k{earlier}n{node} -> k{later}n{node} [style=dotted];")?;
            }
        }
        for (number, (port, &node)) in graph.outputs().iter().zip(&dag.outputs).enumerate() {
            let shape: Vec<_> = port.shape().iter().map(ToString::to_string).collect();
            let kind = format!("output {} [{}]", port.dtype(), shape.join(", "));
            writeln!(f, "  out{number} [label={}, style=bold];", quoted(&[port.name(), &kind]))?;
            writeln!(f, "  {} -> out{number};", source(node, 0))?;
        }
        writeln!(f, "}}")
    }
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
