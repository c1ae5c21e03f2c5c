//! Powers of a root of unity.
//!
//! Few and neighbouring powers come from a table. The twiddles between two passes over memory are
//! as many as the data, so they are computed: whole quarter turns come off in integers, and what is
//! left goes through Taylor's series to the last place. A thread's exponents usually step evenly,
//! and then about twice the square root of them are computed, and the others are one product each.

use std::f64::consts::FRAC_PI_2;

use fftsmith_dsl::DType;
use fftsmith_ir::Scalar;
use fftsmith_optimizer::number::root_of_unity;
use fftsmith_optimizer::{Index, Kind};

use super::formula::Lanes;
use super::state::Emitter;
use crate::arithmetic::{Arithmetic, Pair, Real, ZERO, constant, times_i};
use crate::tables::Recipe;

/// The most entries of a table that is read in order, and of one that is read all over.
const ORDERED_ENTRIES: i64 = 1 << 14;
const SCATTERED_ENTRIES: i64 = 1 << 8;

/// The most bytes of a table that replaces the series where each lane is reduced on its own. A
/// larger one would be most of the time of finding the plan on disk.
const LANE_BYTES: usize = 256 << 10;

/// `start + factor·step` in each lane.
fn advanced(start: &[Index], step: &[Index], factor: i64) -> Lanes {
    start.iter().zip(step).map(|(start, step)| step * factor + start).collect()
}

impl Emitter<'_> {
    /// `exp(-2πi/n)` to each of `exponents`, which are what `index` of the schedule resolved to.
    pub fn roots(
        &mut self,
        n: usize,
        index: &Index,
        exponents: &[Lanes],
        dtype: DType,
    ) -> Vec<Pair> {
        let scattered = index.terms().iter().any(|term| matches!(term.0.kind(), Kind::Product(_)));
        let last = index.bounds().1;
        if last < if scattered { SCATTERED_ENTRIES } else { ORDERED_ENTRIES } {
            return self.listed_roots(n, last, exponents, dtype);
        }
        let (first, second) = (&exponents[0], &exponents[exponents.len().min(2) - 1]);
        let step = advanced(second, first, -1);
        let rises = step.iter().all(|step| step.bounds().0 >= 0);
        let even = (0..)
            .zip(exponents)
            .take_while(|(at, it)| rises && **it == advanced(first, &step, *at))
            .count();
        let near = even.saturating_sub(1).isqrt() + 1;
        let mut roots: Vec<Pair> = Vec::with_capacity(exponents.len());
        for (number, lanes) in exponents.iter().enumerate() {
            roots.push(if (near..even).contains(&number) {
                let far: Lanes = step.iter().map(|step| step * (number - number % near)).collect();
                let far = self.root(n, &far, dtype);
                self.math(dtype).product(roots[number % near], far)
            } else {
                self.root(n, lanes, dtype)
            });
        }
        roots
    }

    /// One power, whose bits depend on nothing but `n`, the exponent, and the `last` one there is.
    pub fn reproducible_root(
        &mut self,
        n: usize,
        last: i64,
        exponent: &[Index],
        dtype: DType,
    ) -> Pair {
        match last < ORDERED_ENTRIES {
            true => self.listed_root(n, last, exponent, dtype),
            false => self.computed_root(n, exponent, dtype),
        }
    }

    /// Of two neighbours whose exponents add up to half a turn, only the first is loaded.
    fn listed_roots(
        &mut self,
        n: usize,
        last: i64,
        exponents: &[Lanes],
        dtype: DType,
    ) -> Vec<Pair> {
        let mut roots: Vec<Pair> = Vec::with_capacity(exponents.len());
        for (number, lanes) in exponents.iter().enumerate() {
            let is_half_turn = |sum: &Index| sum.as_usize().is_some_and(|it| 2 * it == n);
            let is_image =
                |&before: &usize| advanced(&exponents[before], lanes, 1).iter().all(is_half_turn);
            roots.push(match number.checked_sub(1).filter(is_image) {
                Some(before) => [-roots[before][0], roots[before][1]],
                None => self.listed_root(n, last, lanes, dtype),
            });
        }
        roots
    }

    fn listed_root(&mut self, n: usize, last: i64, exponent: &[Index], dtype: DType) -> Pair {
        let count = last as usize + 1;
        let table = self.table(Recipe::Roots { n, blocks: vec![vec![1]], count, dtype });
        known_root(n, exponent).unwrap_or_else(|| self.load(table, exponent, dtype.size(), dtype))
    }

    fn root(&mut self, n: usize, exponent: &[Index], dtype: DType) -> Pair {
        known_root(n, exponent).unwrap_or_else(|| self.computed_root(n, exponent, dtype))
    }

    fn computed_root(&mut self, n: usize, exponent: &[Index], dtype: DType) -> Pair {
        if self.plan.lanes > 1 && n <= LANE_BYTES / dtype.size() {
            let table = self.table(Recipe::Roots { n, blocks: vec![vec![1]], count: n, dtype });
            let entries: Lanes = exponent.iter().map(|it| it.remainder(n)).collect();
            return self.load(table, &entries, dtype.size(), dtype);
        }
        let of_lanes = |map: &dyn Fn(Index) -> Index| -> Lanes {
            exponent.iter().map(|e| map(e * 4 + n / 2)).collect()
        };
        let rest = self.count(&of_lanes(&|turn| turn.remainder(n) - n / 2), dtype);
        let odd = self.mask(&of_lanes(&|turn| turn.quotient(n).remainder(2) - 1));
        let behind = self.mask(&of_lanes(&|turn| turn.quotient(n).remainder(4) - 2));
        let mut math = self.math(dtype);
        // A known angle would be folded in double precision, and so round in another way.
        let rest = Real::Plus(math.value(rest));
        let fraction = math.mul(rest, Real::Const(1.0 / n as f64));
        let near = within_an_eighth(&mut math, fraction);
        let near = [0, 1].map(|part| math.select(odd, -times_i(near)[part], near[part]));
        near.map(|part| math.select(behind, -part, part))
    }
}

fn known_root(n: usize, exponent: &[Index]) -> Option<Pair> {
    let [exponent] = exponent else { return None };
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
