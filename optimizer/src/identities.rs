//! Identities that remove work. `F` is a transform without normalisation, of `N` points.
//!
//! Each rule matches a node and the nodes of its arguments' classes. Patterns look through one
//! constant factor, and factors only ever merge: a rule that moved them freely would make new
//! constants without end.

use egg::Id;
use fftsmith_dsl::model::{Binary, Unary};
use num_complex::Complex64;

use crate::saturate::{Budget, Rewrite, Rule, saturate};
use crate::term::{Generator, Movement, Node, Op, Pointwise, Real};
use crate::terms::Terms;

const RULES: &[Rule<()>] = &[
    Rule { name: "scale folding", apply: fold_scales },
    Rule { name: "cancelling inverses", apply: cancel_inverses },
    Rule { name: "double transform", apply: double_transform },
    Rule { name: "linearity", apply: linearity },
    Rule { name: "shift and modulation", apply: modulation },
    Rule { name: "conjugation", apply: conjugation },
    Rule { name: "real input", apply: real_input },
    Rule { name: "merging axes", apply: merge_axes },
    Rule { name: "merging moves", apply: merge_moves },
    Rule { name: "skipping padded zeros", apply: skip_zeros },
    Rule { name: "skipping cropped outputs", apply: skip_cropped },
];

/// Factors outside this range and its reciprocal stay where the user put them, since they may be
/// there to keep values in range.
const LARGEST_MOVABLE_FACTOR: f64 = (1u64 << 40) as f64;

pub(crate) fn apply(terms: &mut Terms) -> Vec<Rewrite> {
    let nodes = 1000 + 8 * terms.egraph.total_size();
    saturate(terms, RULES, &(), Budget::Rounds { rounds: 8, nodes })
}

fn is_movable(factor: Complex64) -> bool {
    (1.0 / LARGEST_MOVABLE_FACTOR..=LARGEST_MOVABLE_FACTOR).contains(&factor.l1_norm())
}

impl Terms {
    fn as_literal(&self, x: Id) -> Option<Complex64> {
        self.egraph[x].iter().find_map(|node| match node.op {
            Op::Literal(value, _) => Some(value.get()),
            _ => None,
        })
    }

    /// `(c, x)` if the node is `c·x`, of the type of `x`.
    fn as_scaled(&self, node: &Node) -> Option<(Complex64, Id)> {
        let Op::Pointwise(op) = node.op else { return None };
        let with = |literal: usize| {
            let (literal, x) = (node.args[literal], node.args[1 - literal]);
            let widens = self.dtype(literal).is_complex() && !self.dtype(x).is_complex();
            Some((self.as_literal(literal).filter(|_| !widens)?, x))
        };
        match op {
            Pointwise::Unary(Unary::Neg) => Some((-Complex64::ONE, node.args[0])),
            Pointwise::Binary(Binary::Mul) => with(1).or_else(|| with(0)),
            Pointwise::Binary(Binary::Div) => with(1).map(|(divisor, x)| (divisor.inv(), x)),
            _ => None,
        }
        .filter(|&(factor, _)| is_movable(factor))
    }

    /// The ways of writing `x` as a factor, perhaps 1, times a node.
    fn forms(&self, x: Id) -> Vec<(Complex64, Node)> {
        let nodes = |factor, x| self.nodes(x).into_iter().map(move |node| (factor, node));
        let scaled = self.egraph[x].iter().filter_map(|node| self.as_scaled(node));
        nodes(Complex64::ONE, x).chain(scaled.flat_map(|(factor, x)| nodes(factor, x))).collect()
    }

    /// For each form `c·node` of `x`, `c` times what `rewrite` makes of the node.
    fn linearly(&mut self, x: Id, rewrite: impl Fn(&mut Self, &Node) -> Option<Id>) -> Vec<Id> {
        let forms = self.forms(x);
        let one = |(factor, node): (Complex64, Node)| {
            let y = rewrite(self, &node)?;
            Some(self.scale(y, factor))
        };
        forms.into_iter().filter_map(one).collect()
    }

    fn points(&self, x: Id, axes: &[usize]) -> f64 {
        axes.iter().map(|&axis| self.length(x, axis) as f64).product()
    }
}

/// The axes in both lists, those only in the first, and those only in the second.
fn partition(first: &[usize], second: &[usize]) -> [Vec<usize>; 3] {
    let (both, only_first) = first.iter().partition(|axis| second.contains(axis));
    [both, only_first, second.iter().copied().filter(|axis| !first.contains(axis)).collect()]
}

/// `a·(b·x) = (ab)·x`, and `a·F(b·x) = (ab)·F(x)` or `F((ab)·x)`, whichever makes no value larger.
fn fold_scales(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Some((outer, x)) = terms.as_scaled(node) else { return Vec::new() };
    let merged = |inner: Complex64| {
        // 1/n times n may miss 1 by a rounding error.
        let product = outer * inner;
        let exact = (product - 1.0).l1_norm() <= 2.0 * f64::EPSILON;
        Some(if exact { Complex64::ONE } else { product }).filter(|&it| is_movable(it))
    };
    let mut results = Vec::from_iter((outer == Complex64::ONE).then_some(x));
    for node in terms.nodes(x) {
        if let Some((inner, y)) = terms.as_scaled(&node) {
            results.extend(merged(inner).map(|factor| terms.scale(y, factor)));
        } else if matches!(node.op, Op::Dft { .. } | Op::Real(..) | Op::Move(_) | Op::View(_)) {
            let scaled = terms.nodes(node.args[0]).iter().find_map(|it| terms.as_scaled(it));
            let Some((inner, y)) = scaled else { continue };
            let conjugates = matches!(node.op, Op::Real(..) | Op::Move(Movement::Mirror { .. }));
            let commutes = !conjugates || (inner.im == 0.0 && outer.im == 0.0);
            let Some(factor) = merged(inner).filter(|_| commutes) else { continue };
            if inner.l1_norm() >= 1.0 {
                let y = terms.add(node.op, &[y]);
                results.push(terms.scale(y, factor));
            } else if outer.l1_norm() <= 1.0 {
                let y = terms.scale(y, factor);
                results.push(terms.add(node.op, &[y]));
            }
        }
    }
    results
}

/// `F⁻¹(F(x)) = N·x`, on the axes that both have. A real inverse drops imaginary parts, so a forward
/// transform does not undo it.
fn cancel_inverses(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let mut results = Vec::new();
    let forms = node.args.first().map(|&x| terms.forms(x)).unwrap_or_default();
    for (factor, inner) in forms {
        match (&node.op, &inner.op) {
            (Op::Dft { axes, inverse }, Op::Dft { axes: first, inverse: other })
                if inverse != other =>
            {
                let [both, after, before] = partition(axes, first);
                if !both.is_empty() {
                    let x = terms.dft(inner.args[0], &before, *other);
                    let x = terms.dft(x, &after, *inverse);
                    results.push(terms.scale(x, factor * terms.points(x, &both)));
                }
            }
            (&Op::Real(kind, axis), &Op::Real(first, other))
                if axis == other && factor.im == 0.0 =>
            {
                let n = terms.length(inner.args[0], axis);
                if kind != Real::Forward && kind == first.inverse(n) {
                    results.push(terms.scale(inner.args[0], factor * first.period(n) as f64));
                }
            }
            _ => {}
        }
    }
    results
}

/// `F(F(x))[i] = N·x[-i]`.
fn double_transform(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Dft { axes, inverse } = &node.op else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| match &inner.op {
        Op::Dft { axes: first, inverse: other } if inverse == other => {
            let [both, after, before] = partition(axes, first);
            both.first()?;
            let x = terms.dft(inner.args[0], &[before, after].concat(), *inverse);
            let x = both.iter().fold(x, |x, &axis| terms.moved(x, Movement::Reverse { axis }));
            Some(terms.scale(x, terms.points(x, &both)))
        }
        _ => None,
    })
}

/// `a·F(x) ± b·F(y) = F(a·x ± b·y)`.
fn linearity(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Pointwise(Pointwise::Binary(op @ (Binary::Add | Binary::Sub))) = node.op else {
        return Vec::new();
    };
    let transforms = |x: Id| {
        let linear = |(factor, node): &(Complex64, Node)| match node.op {
            Op::Real(..) => factor.im == 0.0,
            _ => matches!(node.op, Op::Dft { .. }),
        };
        terms.forms(x).into_iter().filter(linear).collect::<Vec<_>>()
    };
    let (left, right) = (transforms(node.args[0]), transforms(node.args[1]));
    let mut results = Vec::new();
    for ((a, x), (b, y)) in
        left.iter().flat_map(|left| right.iter().map(move |right| (left, right)))
    {
        if x.op == y.op && terms.tensor(x.args[0]) == terms.tensor(y.args[0]) {
            let (outside, a, b) =
                if a == b { (*a, 1.0.into(), 1.0.into()) } else { (1.0.into(), *a, *b) };
            let (first, second) = (terms.scale(x.args[0], a), terms.scale(y.args[0], b));
            let sum = terms.binary(op, first, second);
            let transformed = terms.add(x.op.clone(), &[sum]);
            results.push(terms.scale(transformed, outside));
        }
    }
    results
}

/// `F(roll(y, s))[k] = w^(sk)·F(y)[k]`. A roll is free, so this is only for a `y` that is itself a
/// transform, which the new `F(y)` then cancels or reverses.
fn modulation(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Dft { axes, inverse } = &node.op else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| {
        let Op::Move(Movement::Roll { axis, ref shift }) = inner.op else { return None };
        let leads_on = |(_, node): &(Complex64, Node)| match &node.op {
            Op::Dft { axes, .. } => axes.contains(&axis),
            op => matches!(op, Op::Move(Movement::Roll { .. })),
        };
        (axes.contains(&axis) && terms.forms(inner.args[0]).iter().any(leads_on)).then_some(())?;
        let y = terms.dft(inner.args[0], axes, *inverse);
        // The exponent stays below the square of the length, which must fit in an index.
        let n = Some(terms.length(y, axis)).filter(|&n| n < 1 << 30)?;
        Some(terms.modulate(y, Generator::Root(n), *inverse, |k| &k[axis] * shift))
    })
}

/// `F(conj x) = conj F⁻¹(x)`, `conj(c·x) = conj c · conj x`, `conj conj x = x`, and a real is its own
/// conjugate.
fn conjugation(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    const CONJ: Op = Op::Pointwise(Pointwise::Unary(Unary::Conj));
    match &node.op {
        Op::Dft { axes, inverse } => terms.linearly(node.args[0], |terms, inner| {
            let y = (inner.op == CONJ).then(|| terms.dft(inner.args[0], axes, !inverse))?;
            Some(terms.unary(Unary::Conj, y))
        }),
        op if *op == CONJ && !terms.dtype(node.args[0]).is_complex() => node.args.clone(),
        op if *op == CONJ => {
            let forms = terms.forms(node.args[0]).into_iter().filter(|(_, inner)| inner.op == CONJ);
            forms.map(|(factor, inner)| terms.scale(inner.args[0], factor.conj())).collect()
        }
        _ => Vec::new(),
    }
}

/// The spectrum of real data is half a spectrum and its mirror image.
fn real_input(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Dft { axes, inverse } = &node.op else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| {
        let (&axis, others) = axes.split_last()?;
        let Op::Pointwise(Pointwise::Cast(dtype)) = inner.op else { return None };
        let x =
            Some(inner.args[0]).filter(|&x| terms.dtype(x) == crate::arithmetic(dtype, false))?;
        let half = terms.real_transform(x, Real::Forward, axis);
        let half = terms.dft(half, others, false);
        let mirror = Movement::Mirror { axis, n: terms.length(x, axis), others: others.to_vec() };
        let whole = terms.moved(half, mirror);
        Some(terms.conj_if(*inverse, whole))
    })
}

/// Transforms of different axes are one transform, whose axes may then come in any order.
fn merge_axes(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Dft { axes, inverse } = &node.op else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| match &inner.op {
        Op::Dft { axes: first, inverse: other } if inverse == other => {
            let disjoint = partition(axes, first)[0].is_empty();
            disjoint.then(|| terms.dft(inner.args[0], &[&axes[..], first].concat(), *inverse))
        }
        _ => None,
    })
}

/// Rolls add up, reversals cancel, and a slice takes off a padding.
fn merge_moves(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Op::Move(outer) = &node.op else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| {
        let Op::Move(first) = &inner.op else { return None };
        let x = inner.args[0];
        match (outer, first) {
            (Movement::Roll { axis, shift }, Movement::Roll { axis: other, shift: more }) => {
                (axis == other).then(|| terms.rolled(x, *axis, &(shift + more)))
            }
            (Movement::Reverse { .. }, _) => (outer == first).then_some(x),
            (
                Movement::Slice { axis, start, step: 1, extent },
                Movement::Pad { axis: other, before, .. },
            ) => {
                (axis == other && start == before && *extent == terms.extent(x, *axis)).then_some(x)
            }
            _ => None,
        }
    })
}

/// The part of a transform that commutes with a move along `axis`, and the axes that remain.
fn apart_from(op: &Op, axis: usize) -> Option<(Op, Vec<usize>, bool)> {
    match *op {
        Op::Dft { ref axes, inverse } => {
            let [own, axes, _] = partition(axes, &[axis]);
            (!axes.is_empty()).then_some((Op::Dft { axes, inverse }, own, inverse))
        }
        Op::Real(_, own) if own != axis => Some((op.clone(), Vec::new(), false)),
        _ => None,
    }
}

/// The axis along which a node pads with zeros, or crops.
fn padding(op: &Op) -> Option<usize> {
    if let Op::Move(Movement::Pad { axis, .. }) = op { Some(*axis) } else { None }
}

fn cropping(op: &Op) -> Option<usize> {
    if let Op::Move(Movement::Slice { axis, .. }) = op { Some(*axis) } else { None }
}

/// The transform of zeros is zeros: other axes are transformed before an axis is padded. Paddings
/// of different axes commute, which brings each to the front.
fn skip_zeros(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let pads = node.args.first().map(|&x| terms.nodes(x)).unwrap_or_default();
    let one = |pad: Node| {
        let axis = padding(&pad.op)?;
        let (first, own, inverse) = match padding(&node.op) {
            Some(other) if other != axis => (node.op.clone(), Vec::new(), false),
            _ => apart_from(&node.op, axis)?,
        };
        let x = terms.add(first, &pad.args);
        let x = terms.add(pad.op, &[x]);
        Some(terms.dft(x, &own, inverse))
    };
    pads.into_iter().filter_map(one).collect()
}

/// The same from the other end: an axis is cropped before other axes are transformed.
fn skip_cropped(terms: &mut Terms, node: &Node, _: &()) -> Vec<Id> {
    let Some(axis) = cropping(&node.op) else { return Vec::new() };
    terms.linearly(node.args[0], |terms, inner| {
        let (last, own, inverse) = match cropping(&inner.op) {
            Some(other) if other != axis => (inner.op.clone(), Vec::new(), false),
            _ => apart_from(&inner.op, axis)?,
        };
        let x = terms.dft(inner.args[0], &own, inverse);
        let x = terms.add(node.op.clone(), &[x]);
        Some(terms.add(last, &[x]))
    })
}
