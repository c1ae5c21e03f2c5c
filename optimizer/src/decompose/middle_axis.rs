//! A transform of three axes in two passes, when no plane fits on the chip.
//!
//! The middle axis is split as by Cooley and Tukey, into `n = n1·n2`:
//!
//! ```text
//! F(first) · F(middle) · F(last) = [F(first) · F(n2)] · twiddles · [F(n1) · F(last)]
//! ```
//!
//! One pass holds `n1` whole rows. The other holds a few columns of `n2` rows of every plane. In the
//! opposite order, an inverse starts with the very tiles with which its forward transform ends.

use egg::Id;

use super::cooley_tukey::twiddled;
use crate::choices::Knob;
use crate::machine::{Machine, is_smooth};
use crate::number::divisors;
use crate::term::{Node, Op, Real, arithmetic};
use crate::terms::Terms;

/// A transform of three axes.
struct Volume {
    x: Id,
    axes: [usize; 3],
    inverse: bool,
    /// What the last axis has, if it is a real transform.
    real: Option<Real>,
}

impl Volume {
    fn of(terms: &Terms, node: &Node) -> Option<Self> {
        let below = || {
            let argument = node.args.first().filter(|&&it| !terms.is_shared(it));
            argument.into_iter().flat_map(|&it| terms.ways(it))
        };
        let with_real = |complex: &Node, real: &Node, x: Id| match (&complex.op, &real.op) {
            (&Op::Dft { ref axes, inverse }, &Op::Real(kind, last)) => {
                let &[first, middle] = &axes[..] else { return None };
                let suits = middle < last
                    && matches!((kind, inverse), (Real::Forward, false) | (Real::Inverse(_), true));
                suits.then_some(Self { x, axes: [first, middle, last], inverse, real: Some(kind) })
            }
            _ => None,
        };
        match node.op {
            Op::Dft { ref axes, inverse } if let Ok(axes) = axes[..].try_into() => {
                Some(Self { x: node.args[0], axes, inverse, real: None })
            }
            Op::Dft { inverse: false, .. } => {
                below().find_map(|it| with_real(node, it, *it.args.first()?))
            }
            Op::Real(Real::Inverse(_), _) => {
                below().find_map(|it| with_real(it, node, *it.args.first()?))
            }
            _ => None,
        }
    }

    /// The points of the middle axis that share a pass with the last axis.
    fn with_rows(&self, terms: &Terms, machine: &Machine) -> Option<usize> {
        let [first, n, last] = self.axes.map(|axis| terms.length(self.x, axis));
        // Where rows fill the lanes of vectors, so many tiles at once would overflow a core's cache.
        let is_wanted = machine.choices.get(Knob::SplitMiddle).unwrap_or(!machine.target.is_cpu());
        let halves = 1 + usize::from(self.real == Some(Real::Forward));
        let row = last.saturating_mul(arithmetic(terms.dtype(self.x), true).size()) / halves;
        let column = first.saturating_mul(machine.run_bytes);
        let larger = |n1: &usize| row.saturating_mul(*n1).max(column.saturating_mul(n / n1));
        // A tile of more than half of the capacity leaves no second workgroup to hide its waits.
        let fits = |bytes: usize| bytes <= machine.capacity / 2;
        (is_wanted && is_smooth(n) && !fits(row.saturating_mul(n))).then_some(())?;
        divisors(n)
            .into_iter()
            .min_by_key(larger)
            .filter(|it| 1 < *it && *it < n && fits(larger(it)))
    }

    fn along_rows(&self, terms: &mut Terms, x: Id) -> Id {
        match self.real {
            Some(kind) => terms.real_transform(x, kind, self.axes[2] + 1),
            None => terms.dft(x, &[self.axes[2] + 1], self.inverse),
        }
    }

    /// The whole transform, in which `n1` points of the middle axis go with the last axis.
    fn split(&self, terms: &mut Terms, n1: usize, rows_first: bool) -> Id {
        let Self { x, axes: [first, middle, _], inverse, .. } = *self;
        let n = terms.length(x, middle);
        let steps = if rows_first { [n1, n / n1] } else { [n / n1, n1] };
        let outer = |terms: &mut Terms, x: Id, is_last: bool| match is_last {
            true => self.along_rows(terms, x),
            false => terms.dft(x, &[first], inverse),
        };
        let x = terms.reshape(x, middle..middle + 1, &steps.map(Into::into));
        let x = outer(terms, x, rows_first);
        let x = terms.dft(x, &[middle], inverse);
        let x = twiddled(terms, x, middle, n, inverse);
        let x = terms.swap(x, middle);
        let x = terms.dft(x, &[middle], inverse);
        let x = outer(terms, x, !rows_first);
        terms.reshape(x, middle..middle + 2, &[n.into()])
    }
}

pub(super) fn apply(terms: &mut Terms, node: &Node, machine: &Machine) -> Vec<Id> {
    let Some(volume) = Volume::of(terms, node) else { return Vec::new() };
    let Some(n1) = volume.with_rows(terms, machine) else { return Vec::new() };
    let orders: &[bool] = match volume.real {
        Some(_) => &[!volume.inverse],
        None => &[true, false],
    };
    orders.iter().map(|&rows_first| volume.split(terms, n1, rows_first)).collect()
}
