//! Quotients and remainders, and the identities that remove them.
//!
//! With `0 ≤ b < g`:
//!
//! ```text
//! (d·q + r) / d = q + r / d          (d·q + r) % d = r % d
//! (g·a + b) / (g·e) = a / e          (g·a + b) % (g·e) = g·(a % e) + b
//! (x / a) / d = x / (a·d)            (x % (a·d)) / d = (x / d) % a
//! d·(x / d) + x % d = x              a·((x / a) % b) + x % a = x % (a·b)
//! ```

use super::{Atom, FAR, Index, Kind};
use crate::number::gcd;

impl Index {
    /// The quotient, rounded down. If `self` has variables it must not be negative.
    pub fn quotient(&self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        let (whole, rest) = self.split(&divisor);
        if rest.is_below(&divisor) {
            return whole;
        }
        let simpler = divisor.as_const().filter(|&d| d > 0).and_then(|d| {
            if let Some((factor, multiple, _)) = rest.common_factor(d) {
                return Some(multiple.quotient(d / factor));
            }
            match (rest.single()?.kind(), rest.constant) {
                (Kind::Div(x, a), c) if c >= 0 && a.as_const()? > 0 => {
                    Some((x + a * c).quotient(a.as_const()?.checked_mul(d)?))
                }
                (Kind::Mod(x, m), 0) if m.as_const()? % d == 0 => {
                    Some(x.quotient(d).remainder(m.as_const()? / d))
                }
                _ => None,
            }
        });
        whole + simpler.unwrap_or_else(|| Kind::Div(rest, divisor).into())
    }

    /// The remainder of [`quotient`](Self::quotient).
    pub fn remainder(&self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        let (_, rest) = self.split(&divisor);
        if rest.is_below(&divisor) {
            return rest;
        }
        let simpler = divisor.as_const().filter(|&d| d > 0).and_then(|d| {
            if let Some((factor, multiple, small)) = rest.common_factor(d) {
                return Some(multiple.remainder(d / factor) * factor + small);
            }
            match rest.single()?.kind() {
                Kind::Mod(x, m) if m.as_const()? % d == 0 && rest.constant >= 0 => {
                    Some((x + rest.constant).remainder(d))
                }
                _ => None,
            }
        });
        simpler.unwrap_or_else(|| Kind::Mod(rest, divisor).into())
    }

    /// The quotient, rounded up.
    pub fn ceiling(&self, divisor: usize) -> Self {
        (self + (divisor - 1)).quotient(divisor)
    }

    fn is_below(&self, divisor: &Self) -> bool {
        self.bounds().0 >= 0 && self.at_most(&(divisor - 1))
    }

    /// The only atom, if its coefficient is 1.
    fn single(&self) -> Option<&Atom> {
        match &self.terms[..] {
            [(atom, 1)] => Some(atom),
            _ => None,
        }
    }

    /// `(q, r)` with `self = divisor·q + r`, where `r` is `self` or is known not to be negative.
    fn split(&self, divisor: &Self) -> (Self, Self) {
        let (scale, factors) = match (&divisor.terms[..], divisor.constant) {
            ([], d) => (d, &[][..]),
            ([(atom, scale)], 0) => (*scale, atom.factors()),
            _ => (0, &[][..]),
        };
        if scale <= 0 {
            return (Self::default(), self.clone());
        }
        let divided = |(atom, coefficient): &(Atom, i64)| {
            let mut others = atom.factors().to_vec();
            for factor in factors {
                others.remove(others.iter().position(|other| other == factor)?);
            }
            let others = || others.into_iter().product::<Self>() * (coefficient / scale);
            (coefficient % scale == 0).then(others)
        };
        let mut whole: Self = self.terms.iter().filter_map(divided).sum();
        let mut rest = self - &whole * divisor;
        let low = rest.bounds().0;
        if factors.is_empty() && low > -FAR {
            whole = whole + low.div_euclid(scale);
            rest = rest - low.div_euclid(scale) * scale;
        } else if low < 0 {
            return (Self::default(), self.clone());
        }
        (whole, rest)
    }

    /// `(g, a, b)` with `self = g·a + b` and `0 ≤ b < g`, for the largest factor `g > 1` of `d`.
    fn common_factor(&self, d: i64) -> Option<(i64, Self, Self)> {
        let mut factors: Vec<i64> = (self.terms.iter())
            .map(|term| gcd(term.1.unsigned_abs(), d.unsigned_abs()) as i64)
            .filter(|&factor| factor > 1 && factor < d)
            .collect();
        factors.sort_unstable();
        factors.into_iter().rev().find_map(|factor| {
            let (multiple, small) = self.split(&factor.into());
            small.is_below(&factor.into()).then_some((factor, multiple, small))
        })
    }

    /// Joins the digits of a number that stand side by side again.
    pub fn recombined(mut self) -> Self {
        while let Some(simpler) = self.terms.iter().find_map(|term| self.join_digit(term)) {
            self = simpler;
        }
        self
    }

    fn join_digit(&self, (digit, coefficient): &(Atom, i64)) -> Option<Self> {
        let Kind::Mod(x, base) = digit.kind() else { return None };
        if self.terms.len() < 2 {
            return None;
        }
        let (above, place) = (x.quotient(base), base * *coefficient);
        let others = self - Self::from(digit.clone()) * *coefficient;
        let replaced = |high: &Self, joined: Self| {
            let rest = &others - high * &place;
            let simpler = rest.terms.len() < others.terms.len();
            Some(rest + joined * *coefficient).filter(|sum| simpler && sum.weight() < self.weight())
        };
        replaced(&above, x.clone()).or_else(|| {
            others.terms.iter().find_map(|(atom, factor)| match atom.kind() {
                Kind::Mod(_, next) if place.as_const() == Some(*factor) => {
                    replaced(&above.remainder(next), x.remainder(base * next))
                }
                _ => None,
            })
        })
    }
}
