//! Bluestein's algorithm: a transform of any length is a convolution with a chirp. Since
//! `2jk = j² + k² - (k - j)²`, with `c[j] = exp(-πi·j²/n)`:
//!
//! ```text
//! y[k] = c[k] · Σ(j) (x[j]·c[j]) · conj c[k - j]
//! ```
//!
//! The chirp is even, so a cyclic convolution of any length from `2n - 2` up serves.

use egg::Id;

use super::Line;
use crate::machine::{Machine, is_smooth, transform_work};
use crate::table::Table;
use crate::term::{Generator, Node};
use crate::terms::Terms;

/// The next power of two, and the multiple of 16 with the least work if that is another.
fn padded_lengths(least: usize) -> Vec<usize> {
    let power = least.next_power_of_two();
    let mut lengths = vec![16];
    for prime in [2, 3, 5, 7, 11, 13] {
        let multiples = |&length: &usize| {
            std::iter::successors(Some(length), move |it| {
                Some(it * prime).filter(|&it| it <= power)
            })
        };
        lengths = lengths.iter().flat_map(multiples).collect();
    }
    let work = |&length: &usize| (length as f64 * (12.0 + transform_work(length))) as u128;
    let best = lengths.into_iter().filter(|&length| length >= least).min_by_key(work);
    best.filter(|&best| best != power).into_iter().chain([power]).collect()
}

pub(super) fn apply(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let line = Line::of(terms, node).filter(|line| !is_smooth(line.n));
    let Some(Line { x, axis, n, inverse }) = line else { return Vec::new() };
    let times = |terms: &mut Terms, x: Id, table: Table| {
        terms.modulate(x, Generator::Entry(table), inverse, |i| i[axis].clone())
    };
    let convolve = |padded: usize| {
        let x = times(terms, x, Table::Chirp(n));
        let x = terms.padded(x, axis, padded);
        let x = terms.dft(x, &[axis], false);
        let x = times(terms, x, Table::ChirpSpectrum { n, padded });
        let x = terms.dft(x, &[axis], true);
        let x = terms.sliced(x, axis, 0, n);
        times(terms, x, Table::Chirp(n))
    };
    padded_lengths(2 * n - 2).into_iter().map(convolve).collect()
}
