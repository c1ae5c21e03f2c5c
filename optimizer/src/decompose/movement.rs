//! Index operations as index maps.
//!
//! A map never points outside its argument. Padding repeats the nearest element and then selects
//! zero, so that loads need no guard.

use std::sync::Arc;

use egg::Id;
use fftsmith_dsl::model::Unary;
use num_complex::Complex64;

use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Destination, Movement, Node, Op, View, identity};
use crate::terms::Terms;

/// 0 or more exactly if `i` is in `0..extent`.
fn within(i: &Index, extent: &Index) -> Index {
    (extent - 1 - i).lesser(i)
}

pub(super) fn apply(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let (Op::Move(movement), x) = (&node.op, node.args.first()) else { return Vec::new() };
    let Some(&x) = x else { return Vec::new() };
    vec![match *movement {
        Movement::Pad { axis, ref before, ref extent } => {
            let n = terms.extent(x, axis);
            let stretched = terms.gather(x, axis, extent, |i| (i - before).clamped(&n));
            if stretched == x {
                return vec![x];
            }
            let zero = terms.add(Op::Literal(Complex64::ZERO.into(), terms.dtype(x)), &[]);
            terms.choose(|i| within(&(&i[axis] - before), &n), stretched, zero)
        }
        Movement::Slice { axis, ref start, step, ref extent } => {
            let scatter = |i: &[Index]| match step {
                1 | -1 => {
                    let kept = (&i[0] - start) * step;
                    vec![Destination {
                        guard: within(&kept, extent),
                        at: vec![kept.clamped(extent)],
                    }]
                }
                _ => Vec::new(),
            };
            let gather = |i: &[Index]| vec![&i[0] * step + start];
            terms.reindex(x, axis..axis + 1, std::slice::from_ref(extent), gather, scatter)
        }
        Movement::Roll { axis, ref shift } => {
            let n = terms.extent(x, axis);
            terms.permute(
                x,
                axis,
                |i| (i + &n - shift).remainder(&n),
                |i| (i + shift).remainder(&n),
            )
        }
        Movement::Reverse { axis } => {
            let n = terms.extent(x, axis);
            terms.permute(x, axis, |i| (&n - i).remainder(&n), |i| (&n - i).remainder(&n))
        }
        Movement::Mirror { axis, n, ref others } => mirror(terms, x, axis, n, others),
    }]
}

/// `y[k] = conj x[-k]` past the middle of `axis`, where `k` is negated on the other axes too.
fn mirror(terms: &mut Terms, x: Id, axis: usize, n: usize, others: &[usize]) -> Id {
    let mut shape = terms.shape(x).to_vec();
    let old = identity(&shape);
    shape[axis] = n.into();
    let new = identity(&shape);
    let negated = |k: &Index, axis: usize| (&shape[axis] - k).remainder(&shape[axis]);

    let (mut gather, mut image) = (new.to_vec(), old.to_vec());
    gather[axis] = (-&new[axis] + n).lesser(&new[axis]);
    image[axis] = (-&old[axis] + n).lesser(n - 1);
    for &other in others {
        let past_middle = new[axis].quotient(n / 2 + 1);
        gather[other] = &new[other] + past_middle * (negated(&new[other], other) - &new[other]);
        image[other] = negated(&old[other], other);
    }
    let guard = within(&(&old[axis] - 1), &((n - 1) / 2).into());
    let scatter = vec![Destination::always(old.to_vec()), Destination { at: image, guard }];
    let view = View { shape: shape.into(), gather: gather.into(), scatter };
    let whole = terms.add(Op::View(Arc::new(view)), &[x]);
    terms.unless(|k| -&k[axis] + n / 2, whole, |terms, x| terms.unary(Unary::Conj, x))
}
