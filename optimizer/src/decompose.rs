//! The ways of writing each operation in primitives.
//!
//! A rule only offers terms. Placement weighs them, and fuses them as it does the user's own.

mod bluestein;
mod contraction;
mod cooley_tukey;
mod cosine;
mod halved_axis;
mod line;
mod middle_axis;
mod movement;
mod rader;
mod real;
mod reduction;

use egg::Id;

pub(crate) use self::bluestein::padded_lengths;
use crate::machine::Machine;
use crate::saturate::{Budget, Rewrite, Rule, saturate};
use crate::term::{Node, Op};
use crate::terms::Terms;

pub(crate) const SPLIT_MIDDLE: &str = "splitting the middle axis";

const RULES: &[Rule<Machine>] = &[
    Rule { name: "order of axes", apply: order_axes },
    Rule { name: "Cooley-Tukey", apply: cooley_tukey::apply },
    Rule { name: SPLIT_MIDDLE, apply: middle_axis::apply },
    Rule { name: "Rader", apply: rader::apply },
    Rule { name: "Bluestein", apply: bluestein::apply },
    Rule { name: "real as half-length complex", apply: real::halve },
    Rule { name: "real as complex", apply: real::widen },
    Rule { name: "real Cooley-Tukey", apply: real::split },
    Rule { name: "halving the first axis", apply: halved_axis::apply },
    Rule { name: "cosine as Fourier", apply: cosine::cosine },
    Rule { name: "sine as cosine", apply: cosine::sine },
    Rule { name: "contraction in chains", apply: contraction::apply },
    Rule { name: "reduction by a loop", apply: reduction::serial },
    Rule { name: "reduction by a formula", apply: reduction::formula },
    Rule { name: "reduction by a tree", apply: reduction::tree },
    Rule { name: "reduction in parts", apply: reduction::in_parts },
    Rule { name: "reduction in parts", apply: reduction::in_named_parts },
    Rule { name: "reduction in parts", apply: reduction::in_stretches },
    Rule { name: "index map", apply: movement::apply },
];

pub(crate) fn apply(terms: &mut Terms, machine: &Machine) -> Vec<Rewrite> {
    saturate(terms, RULES, machine, Budget::EachNodeOnce)
}

/// Several axes are one after another, last to first or first to last. With both orders, a forward
/// and an inverse transform can meet on the same axis.
fn order_axes(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let Op::Dft { ref axes, inverse } = node.op else { return Vec::new() };
    if axes.len() < 2 {
        return Vec::new();
    }
    let mut one = |x: Id, &axis: &usize| terms.dft(x, &[axis], inverse);
    vec![axes.iter().rev().fold(node.args[0], &mut one), axes.iter().fold(node.args[0], &mut one)]
}
