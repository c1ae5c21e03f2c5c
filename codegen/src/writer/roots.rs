//! Powers of a root of unity.
//!
//! Few and neighbouring powers come from a table. The twiddles between two passes over memory are
//! as many as the data, so they are computed: whole quarter turns come off in integers, and what is
//! left goes through Taylor's series to the last place. A thread's exponents usually step evenly,
//! and then about twice the square root of them are computed, and the others are one product each.

use std::f64::consts::FRAC_PI_2;

use fftsmith_dsl::DType;
use fftsmith_ir::{Scalar, Value};
use fftsmith_optimizer::number::root_of_unity;
use fftsmith_optimizer::{Generator, Index, Kind};

use super::Writer;
use crate::arithmetic::{Arithmetic, Pair, Real, ZERO, constant, times_i};
use crate::tables::Recipe;

/// The most entries of a table that is read in order, and of one that is read all over.
const ORDERED_ENTRIES: i64 = 1 << 14;
const SCATTERED_ENTRIES: i64 = 1 << 8;

/// Whether a generator's values at `index` come from a table of the powers of a root.
pub(crate) fn is_listed(generator: &Generator, index: &Index) -> bool {
    let scattered = index.terms().iter().any(|term| matches!(term.0.kind(), Kind::Product(_)));
    match *generator {
        Generator::Root(_) => {
            index.bounds().1 < if scattered { SCATTERED_ENTRIES } else { ORDERED_ENTRIES }
        }
        // The bits of such a power depend on nothing but `n`, the exponent and the last one there is.
        Generator::ReproducibleRoot { last, .. } => last < ORDERED_ENTRIES,
        _ => false,
    }
}

impl Writer<'_> {
    /// `exp(-2πi/n)` to each of `exponents`.
    pub(super) fn computed_roots(
        &mut self,
        n: usize,
        exponents: &[Index],
        dtype: DType,
    ) -> Vec<Pair> {
        let first = &exponents[0];
        let step = &exponents[exponents.len().min(2) - 1] - first;
        let is_even =
            |(at, it): &(usize, &Index)| step.bounds().0 >= 0 && **it == &step * *at + first;
        let even = exponents.iter().enumerate().take_while(is_even).count();
        let near = even.saturating_sub(1).isqrt() + 1;
        // A convolution wants the same roots at both its ends.
        let is_repeat = self.recomputes && self.computed.contains(first);
        self.computed.push(first.clone());
        let mut roots: Vec<Pair> = Vec::with_capacity(exponents.len());
        for (number, exponent) in exponents.iter().enumerate() {
            roots.push(if (near..even).contains(&number) {
                let far = self.root(n, &(&step * (number - number % near)), dtype);
                let (near, mut math) = (roots[number % near], self.math(dtype));
                if is_repeat { math.other_product(near, far) } else { math.product(near, far) }
            } else {
                self.root(n, exponent, dtype)
            });
        }
        roots
    }

    /// Of two neighbours whose exponents add up to half a turn, only the first is loaded.
    pub(super) fn listed_roots(
        &mut self,
        n: usize,
        last: i64,
        exponents: &[Index],
        dtype: DType,
    ) -> Vec<Pair> {
        let mut roots: Vec<Pair> = Vec::with_capacity(exponents.len());
        for (number, exponent) in exponents.iter().enumerate() {
            let is_image = |&before: &usize| {
                (&exponents[before] + exponent).as_usize().is_some_and(|it| 2 * it == n)
            };
            roots.push(match number.checked_sub(1).filter(is_image) {
                Some(before) => [-roots[before][0], roots[before][1]],
                None => self.listed_root(n, last, exponent, dtype),
            });
        }
        roots
    }

    /// The address of the powers up to the `last`.
    pub fn powers(&mut self, n: usize, last: i64, dtype: DType) -> Value {
        self.table(Recipe::Roots { n, blocks: vec![vec![1]], count: last as usize + 1, dtype })
    }

    pub(super) fn listed_root(
        &mut self,
        n: usize,
        last: i64,
        exponent: &Index,
        dtype: DType,
    ) -> Pair {
        let table = self.powers(n, last, dtype);
        known_root(n, exponent).unwrap_or_else(|| self.load(table, exponent, dtype.size(), dtype))
    }

    fn root(&mut self, n: usize, exponent: &Index, dtype: DType) -> Pair {
        known_root(n, exponent).unwrap_or_else(|| self.computed_root(n, exponent, dtype))
    }

    pub(super) fn computed_root(&mut self, n: usize, exponent: &Index, dtype: DType) -> Pair {
        let turn = exponent * 4 + n / 2;
        let rest = self.count(&(turn.remainder(n) - n / 2), dtype);
        let odd = self.mask(&(turn.quotient(n).remainder(2) - 1));
        let behind = self.mask(&(turn.quotient(n).remainder(4) - 2));
        let mut math = self.math(dtype);
        // A known angle would be folded in double precision, and so round in another way.
        let rest = Real::Plus(math.value(rest));
        let fraction = math.mul(rest, Real::Const(1.0 / n as f64));
        let near = within_an_eighth(&mut math, fraction);
        let near = [0, 1].map(|part| math.select(odd, -times_i(near)[part], near[part]));
        near.map(|part| math.select(behind, -part, part))
    }
}

fn known_root(n: usize, exponent: &Index) -> Option<Pair> {
    Some(constant(root_of_unity(exponent.as_usize()? as u64, n as u64)))
}

/// `exp(-iπ/2·fraction)` for a fraction between -1/2 and 1/2.
fn within_an_eighth(math: &mut Arithmetic, fraction: Real) -> Pair {
    /// What `FRAC_PI_2` lacks of π/2.
    const FRAC_PI_2_TAIL: f64 = 6.123_233_995_736_766e-17;
    let (degree, head) = match math.ty.scalar {
        Scalar::F32 => (10, f64::from(FRAC_PI_2 as f32)),
        _ => (17, FRAC_PI_2),
    };
    let mut coefficients = vec![1.0];
    for power in 1..=degree {
        let sign = if power % 2 == 0 { -1.0 } else { 1.0 };
        coefficients.push(coefficients[power - 1] * sign * FRAC_PI_2 / power as f64);
    }
    // The leading term of the sine is added last and with all its digits.
    coefficients[1] = FRAC_PI_2 - head + FRAC_PI_2_TAIL;
    let square = math.mul(fraction, fraction);
    let [cos, tail] = [0, 1].map(|parity| {
        let terms = coefficients[parity..].iter().step_by(2).rev();
        terms.fold(ZERO, |sum, &coefficient| math.fma(sum, square, Real::Const(coefficient)))
    });
    let tail = math.mul(tail, fraction);
    [cos, -math.fma(fraction, Real::Const(head), tail)]
}
