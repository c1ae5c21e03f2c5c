//! Cooley and Tukey's split. With `n = n1·n2` and `w(n) = exp(-2πi/n)`:
//!
//! ```text
//! y[k1 + n1·k2] = Σ(j2) w(n2)^(j2·k2) · w(n)^(j2·k1) · Σ(j1) w(n1)^(j1·k1) · x[n2·j1 + j2]
//! ```
//!
//! It is offered only for a length that has no codelets or may not fit on the chip, and only in its
//! most balanced forms: all splits of all splits are too many. The code generator picks the radices
//! of what fits. Each split comes in both orders, so that the reordering at the end of a transform
//! cancels against the one at the start of its inverse.
//!
//! With the reordering between the two steps instead, the second works in place. That is offered
//! where the steps can be relayed, since the cache then never writes their temporary to memory. It is
//! the only form after an opposite transform, whose last step leaves its rows in just that order.

use egg::Id;

use super::line::Line;
use crate::index::Index;
use crate::machine::{Machine, is_smooth};
use crate::number::{divisors, prime_factors};
use crate::term::{Generator, Node, Op};
use crate::terms::Terms;
use crate::work::LARGEST_PRIME_RADIX;

/// The most values through which the transform before another is looked for.
const NEARBY: usize = 16;

/// Whether `n` elements along `axis` of `x` may be better off in several passes.
pub(super) fn is_long(terms: &Terms, x: Id, axis: usize, n: usize, machine: &Machine) -> bool {
    let tensor = terms.tensor(x);
    let strided = tensor.shape[axis + 1..].iter().any(|extent| extent.as_const() != Some(1));
    let row = if strided { machine.run_bytes / 2 } else { tensor.dtype.size() };
    let row = row.max(tensor.dtype.size());
    n.saturating_mul(row) > machine.capacity / 2
}

/// The values of `n1` worth trying.
pub(super) fn first_factors(n: usize, long: bool, machine: &Machine) -> Vec<usize> {
    if let Some(first) = machine.split(n).or(machine.padding(n).map(|_| 1)) {
        return Vec::from_iter((first > 1).then_some(first));
    }
    let divisors = divisors(n);
    let below_root = |power: u32| {
        let fits = |&d: &usize| d.checked_pow(power).is_some_and(|it| it <= n);
        divisors.iter().copied().rfind(fits).unwrap_or(1)
    };
    let smooth = prime_factors(n).into_iter().filter(|&p| p <= LARGEST_PRIME_RADIX).product();
    let mut factors = vec![smooth];
    if long || smooth == 1 {
        factors.push(below_root(2));
        if (n / below_root(2)).saturating_mul(machine.run_bytes) > machine.capacity {
            factors.push(below_root(3));
        }
    }
    factors.retain(|&factor| 1 < factor && factor < n);
    factors = factors.into_iter().flat_map(|factor| [factor, n / factor]).collect();
    factors.sort_unstable();
    factors.dedup();
    factors
}

/// `x`, whose `axis` and the next are `k1` and `j2`, times `w(n)^(j2·k1)`.
pub(super) fn twiddled(terms: &mut Terms, x: Id, axis: usize, n: usize, inverse: bool) -> Id {
    terms.modulate(x, Generator::Root(n), inverse, |i| &i[axis] * &i[axis + 1])
}

/// Whether some transform of `n` points goes in this direction.
fn has_transform(terms: &Terms, n: usize, inverse: bool) -> bool {
    let nodes = terms.egraph.classes().flat_map(|class| &class.nodes);
    nodes.filter_map(|node| Line::of(terms, node)).any(|it| it.n == n && it.inverse == inverse)
}

/// Whether `x` is a formula of a transform that this one would undo.
fn follows_its_opposite(terms: &Terms, Line { x, axis, n, inverse }: Line) -> bool {
    let mut pending = vec![x];
    for _ in 0..NEARBY {
        let Some(next) = pending.pop() else { break };
        let lines = terms.ways(next).iter().filter_map(|node| Line::of(terms, node));
        if lines.into_iter().any(|it| (it.axis, it.n, it.inverse) == (axis, n, !inverse)) {
            return true;
        }
        let formula = terms.ways(next).iter().find(|node| matches!(node.op, Op::Pointwise(_)));
        pending.extend(formula.iter().flat_map(|node| &node.args));
    }
    false
}

pub(super) fn apply(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some(line @ Line { x, axis, n, inverse }) = Line::of(terms, node) else {
        return Vec::new();
    };
    let long = is_long(terms, x, axis, n, machine);
    if !long && is_smooth(n) && !machine.must_split(n) {
        return Vec::new();
    }
    let tensor = terms.tensor(x);
    let slab = tensor.shape[axis..].iter().product::<Index>() * tensor.dtype.size();
    let relayed = machine.expects_relays()
        && slab.at_most(&machine.relay_bytes.into())
        && is_smooth(n)
        && !has_transform(terms, n, !inverse);
    let is_second = is_smooth(n) && follows_its_opposite(terms, line);
    let mut results = Vec::new();
    for n1 in first_factors(n, long, machine) {
        let x = terms.reshape(x, axis..axis + 1, &[n1.into(), (n / n1).into()]);
        let x = terms.dft(x, &[axis], inverse);
        let x = twiddled(terms, x, axis, n, inverse);
        let late = (!is_second).then(|| {
            let y = terms.dft(x, &[axis + 1], inverse);
            terms.swap(y, axis)
        });
        let early = (relayed || is_second).then(|| {
            let x = terms.swap(x, axis);
            terms.dft(x, &[axis], inverse)
        });
        results.extend(
            early.into_iter().chain(late).map(|y| terms.reshape(y, axis..axis + 2, &[n.into()])),
        );
    }
    results
}
