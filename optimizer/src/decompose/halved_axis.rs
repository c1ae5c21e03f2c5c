//! Any axis of a real transform can be the halved one, since the spectrum of real data has
//!
//! ```text
//! y[k, l] = conj y[-k, -l]
//! ```
//!
//! Rows of `n/2 + 1` points start anywhere in a cache line, which slows the passes down their
//! columns. With the first axis halved instead, rows keep their length until the last stores.

use egg::Id;

use crate::choices::Knob;
use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Movement, Node, Op, Real};
use crate::terms::Terms;

pub(super) fn apply(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Op::Dft { ref axes, inverse: false } = node.op else { return Vec::new() };
    // Its mirror images reverse the lanes of a CPU's vectors, which costs more than the half saves.
    if !machine.choices.get(Knob::HalveFirst).unwrap_or(!machine.target.is_cpu()) {
        return Vec::new();
    }
    let (half, first) = (node.args[0], axes[0]);
    let (tensor, last) = (terms.tensor(half), terms.shape(half).len() - 1);
    let real = terms.ways(half).iter().find(|it| it.op == Op::Real(Real::Forward, last));
    let Some(x) = real.map(|it| it.args[0]) else { return Vec::new() };
    let plane = tensor.shape[first..].iter().product::<Index>() * tensor.dtype.size();
    let (n, kept) = (terms.length(x, first), terms.length(half, last));
    if terms.is_shared(half)
        || axes.contains(&last)
        || n % 2 == 1
        || plane.at_most(&(machine.capacity / 2).into())
    {
        return Vec::new();
    }
    let others = [&axes[1..], &[last]].concat();
    let y = terms.real_transform(x, Real::Forward, first);
    let y = terms.dft(y, &others, false);
    let whole = terms.moved(y, Movement::Mirror { axis: first, n, others });
    vec![terms.sliced(whole, last, 0, kept)]
}
