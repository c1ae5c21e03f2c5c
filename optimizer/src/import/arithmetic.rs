//! The user's `+`, `-`, `*` and `/`, with NumPy's results for NaN, infinity and the sign of zero.
//!
//! NumPy gives a real operand an imaginary part of 0 before it meets a complex one, which shows:
//! `(∞ + i)·2` is `∞ + NaN·i`. That takes two more instructions, and is left out for the factors of
//! a transform and the phase of an exponential, where it cannot make a finite result differ.

use egg::Id;
use fftsmith_dsl::model::{Binary, Dag, Node, Op as Graph, Unary};
use num_complex::Complex64;

use crate::term::{Op, Pointwise};
use crate::terms::Terms;

pub(super) struct Arithmetic<'a> {
    dag: &'a Dag,
    /// For each node, whether it only goes into transforms, perhaps scaled or moved on the way.
    enters: Vec<bool>,
    /// Whether it is a sum of transforms' results, perhaps times numbers or moved, and has one user.
    leaves: Vec<bool>,
    /// The imaginary part of each node whose real part is known to be 0.
    phases: Vec<Option<Id>>,
}

/// Whether a node only moves the elements of its argument, or changes their signs.
fn is_exact(node: &Node) -> bool {
    use Graph::{FftShift, Frames, Pad, Reshape, Roll, Slice, Transpose};
    matches!(node.op, Graph::Unary(Unary::Neg | Unary::Conj) | Transpose(_) | Reshape)
        || matches!(
            node.op,
            Pad { .. } | Slice { .. } | Roll { .. } | FftShift { .. } | Frames { .. }
        )
}

/// The value of a literal, unless it is 0 or infinite in single precision.
fn factor(node: &Node) -> Option<Complex64> {
    let Graph::Literal(value) = node.op else { return None };
    (value.l1_norm() as f32).is_normal().then_some(value)
}

impl<'a> Arithmetic<'a> {
    pub fn new(dag: &'a Dag) -> Self {
        let count = dag.nodes.len();
        let (mut enters, mut users) = (vec![true; count], vec![0; count]);
        for &output in &dag.outputs {
            (enters[output], users[output]) = (false, users[output] + 1);
        }
        for (number, node) in dag.nodes.iter().enumerate().rev() {
            for (place, &arg) in node.args.iter().enumerate() {
                let is_linear = is_exact(node)
                    || matches!(
                        (&node.op, place),
                        (Graph::Binary(Binary::Mul), _) | (Graph::Binary(Binary::Div), 0)
                    );
                enters[arg] &=
                    matches!(node.op, Graph::Transform { .. }) || is_linear && enters[number];
                users[arg] += 1;
            }
        }
        let mut this =
            Self { dag, enters, leaves: Vec::with_capacity(count), phases: vec![None; count] };
        for (node, users) in dag.nodes.iter().zip(users) {
            let leaves =
                matches!(node.op, Graph::Transform { .. }) || this.follows_a_transform(node);
            this.leaves.push(leaves && users == 1);
        }
        this
    }

    /// The place of the argument that a node multiplies or divides by a number.
    fn scaled(&self, node: &Node) -> Option<usize> {
        let places: &[usize] = match node.op {
            Graph::Binary(Binary::Mul) => &[0, 1],
            Graph::Binary(Binary::Div) => &[0],
            _ => &[],
        };
        places.iter().copied().find(|place| factor(&self.dag.nodes[node.args[1 - place]]).is_some())
    }

    fn follows_a_transform(&self, node: &Node) -> bool {
        if matches!(node.op, Graph::Binary(Binary::Add | Binary::Sub)) {
            return node.args.iter().all(|&arg| self.leaves[arg]);
        }
        let place = if is_exact(node) { Some(0) } else { self.scaled(node) };
        place.is_some_and(|place| self.leaves[node.args[place]])
    }

    /// Whether identities may merge a node with the factors and the transforms around it.
    pub fn joins_a_transform(&self, number: usize) -> bool {
        self.enters[number] || self.leaves[number]
    }

    /// The term of a node, if it is arithmetic that needs care.
    pub fn import(&mut self, terms: &mut Terms, number: usize, args: &[Id]) -> Option<Id> {
        let node = &self.dag.nodes[number];
        self.phases[number] = self.phase(terms, node, args);
        match node.op {
            Graph::Unary(Unary::Exp) => {
                let phase = self.phases[node.args[0]]?;
                let zero = terms.literal(0.0, phase);
                let exponent = terms.binary(Binary::Complex, zero, phase);
                Some(terms.unary(Unary::Exp, exponent))
            }
            Graph::Binary(op) if self.enters[number] || self.follows_a_transform(node) => {
                let scales = op == Binary::Mul && self.scaled(node).is_some();
                scales.then(|| terms.fusable(op, args[0], args[1]))
            }
            Graph::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div))
                if node.dtype.is_complex() =>
            {
                Some(self.promoted(terms, node, op, args))
            }
            _ => None,
        }
    }

    fn promoted(&self, terms: &mut Terms, node: &Node, op: Binary, args: &[Id]) -> Id {
        let complex = |terms: &mut Terms, value: Complex64| {
            terms.add(Op::Literal(value.into(), node.dtype), &[])
        };
        let divisor = factor(&self.dag.nodes[node.args[1]]).filter(|_| op == Binary::Div);
        if let Some(divisor) = divisor.filter(|_| !terms.dtype(args[1]).is_complex()) {
            // Smith's division, which NumPy uses, is a product and two real quotients here.
            let turn = complex(terms, Complex64::new(1.0, -(0.0 / divisor.re)));
            let turned = terms.binary(Binary::Mul, args[0], turn);
            terms.egraph[turned].data.rounded = true;
            return terms.binary(op, turned, args[1]);
        } else if op == Binary::Div
            && !terms.dtype(args[1]).is_complex()
            && terms.dtype(args[0]).is_complex()
        {
            return terms.add(Op::Pointwise(Pointwise::OverReal), args);
        }
        let [a, b] = [0, 1].map(|place| match self.dag.nodes[node.args[place]].op {
            Graph::Literal(value) => complex(terms, value),
            _ => terms.complex(args[place]),
        });
        for operand in [a, b].into_iter().filter(|it| !args.contains(it)) {
            terms.egraph[operand].data.rounded = true;
        }
        terms.binary(op, a, b)
    }

    /// The imaginary part of an imaginary number times or over real values.
    fn phase(&self, terms: &mut Terms, node: &Node, args: &[Id]) -> Option<Id> {
        let is_real = |place: usize| !self.dag.nodes[node.args[place]].dtype.is_complex();
        let own = |terms: &mut Terms, place: usize| {
            let imaginary = factor(&self.dag.nodes[node.args[place]]).filter(|it| it.re == 0.0);
            imaginary.map(|it| terms.literal(it.im, args[place])).or(self.phases[node.args[place]])
        };
        let phase = match node.op {
            Graph::Unary(Unary::Neg) => {
                let phase = own(terms, 0)?;
                terms.unary(Unary::Neg, phase)
            }
            Graph::Binary(op @ (Binary::Mul | Binary::Div)) if is_real(1) => {
                let phase = own(terms, 0)?;
                terms.binary(op, phase, args[1])
            }
            Graph::Binary(Binary::Mul) if is_real(0) => {
                let phase = own(terms, 1)?;
                terms.binary(Binary::Mul, args[0], phase)
            }
            _ => return None,
        };
        terms.egraph[phase].data.rounded = true;
        Some(phase)
    }
}
