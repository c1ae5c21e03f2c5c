//! A contraction as a sum of short chains of multiply-adds:
//!
//! ```text
//! Σ(k) a[k]·b[k] = Σ(s) Σ(j < chain) a[chain·s + j]·b[chain·s + j]
//! ```
//!
//! The sum over `s` is a reduction like any other.

use egg::Id;
use fftsmith_dsl::model::{Binary, Unary};

use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Fold, Node, Op, Pointwise};
use crate::terms::Terms;

/// The bytes of each operand in a chain, which a thread holds for several results at once.
const CHAIN_BYTES: usize = 32;
/// A contraction of up to this many terms is one chain.
const LONGEST_CHAIN: usize = 16;

fn in_chains(terms: &mut Terms, operands: [Id; 2], axis: usize, chain: usize) -> Id {
    let steps = terms.extent(operands[0], axis).ceiling(chain);
    let filled = operands.map(|x| terms.padded(x, axis, &steps * chain));
    let mut sum = None;
    for link in 0..chain {
        let [a, b] = filled.map(|x| terms.gather(x, axis, &steps, |s: &Index| s * chain + link));
        sum = Some(match sum {
            None => terms.fusable(Binary::Mul, a, b),
            Some(sum) => terms.add(Op::Pointwise(Pointwise::MultiplyAdd), &[a, b, sum]),
        });
    }
    let sum = sum.unwrap_or(operands[0]);
    if steps.as_const() == Some(1) { sum } else { terms.add(Op::Reduce(Fold::Sum, axis), &[sum]) }
}

/// Whether `x` is the elements of a shared value, perhaps rearranged or conjugated.
fn is_exactly_shared(terms: &Terms, x: Id) -> bool {
    let passes_on = |node: &Node| {
        matches!(node.op, Op::View(_) | Op::Move(_) | Op::Pointwise(Pointwise::Unary(Unary::Conj)))
            && is_exactly_shared(terms, node.args[0])
    };
    terms.is_shared(x) || terms.ways(x).first().is_some_and(passes_on)
}

/// An operand that is held for its many uses can be loaded instead, if another kernel stores it.
fn without_hold(terms: &Terms, x: Id) -> Id {
    let held = terms.ways(x).iter().find(|it| it.op == Op::Hold).map(|it| it.args[0]);
    held.filter(|&it| is_exactly_shared(terms, it)).unwrap_or(x)
}

pub(super) fn apply(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let (Op::Dot, &[a, b]) = (&node.op, &node.args[..]) else { return Vec::new() };
    let axis = terms.shape(a).len() - 1;
    let longest = CHAIN_BYTES / terms.dtype(a).size().max(terms.dtype(b).size());
    let chain = match terms.extent(a, axis).as_usize() {
        Some(n @ ..=LONGEST_CHAIN) => n,
        Some(n) => {
            (longest.div_ceil(2).max(2)..=longest).rfind(|it| n % it == 0).unwrap_or(longest)
        }
        None => longest,
    };
    let mut operands = vec![[a, b], [a, b].map(|it| without_hold(terms, it))];
    operands.dedup();
    operands.into_iter().map(|it| in_chains(terms, it, axis, chain)).collect()
}
