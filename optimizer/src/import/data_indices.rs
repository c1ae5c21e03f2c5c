//! Gathers and scatters whose indices are data.
//!
//! An index is clamped before it is used, so no access leaves its array. A scatter is atomic
//! operations on integers, whose result does not depend on their order. To set, the greatest
//! position among the indices wins a place, and its value is then gathered.
//!
//! To add floats, a first scatter finds the largest magnitude that goes to each place. Scaled by a
//! power of two near that, each value is cut into a few integer digits, which a second scatter adds
//! exactly. The digits have so many bits that all values together lose less than one rounding.

use std::sync::Arc;

use egg::Id;
use fftsmith_dsl::DType::{self, Float64, Int32, Int64};
use fftsmith_dsl::model::{Binary, MAX_ELEMENTS, Unary, integer_range};
use num_complex::Complex64;

use crate::index::{Index, Kind};
use crate::term::{
    Fold, Generator, Movement, Op, Pointwise, View, arithmetic, broadcast_position, identity,
};
use crate::terms::Terms;

/// The bits that a sum of digits may fill.
const SUM_BITS: u32 = 62;

/// Indices, made safe for one axis.
#[derive(Clone)]
pub(super) struct Places {
    axis: usize,
    extent: Index,
    /// Counted from the start, and clamped.
    position: Id,
    /// A mask of those that were in range.
    inside: Id,
}

impl Terms {
    /// A kernel that finds an index out of range raises `flag`, if there is one.
    pub(super) fn places(
        &mut self,
        indices: Id,
        axis: usize,
        extent: Index,
        flag: Option<u8>,
    ) -> Places {
        let is_narrow = self.dtype(indices) != Int64 && extent.bounds().1 <= i32::MAX.into();
        let dtype = if is_narrow { Int32 } else { Int64 };
        let indices = self.converted(indices, dtype);
        let [zero, last, n] = [0.into(), &extent - 1, extent.clone()]
            .map(|it| self.add(Op::Generate(Generator::Count, it, Arc::default(), dtype), &[]));
        let (is_negative, from_end) =
            (self.binary(Binary::Lt, indices, zero), self.binary(Binary::Add, indices, n));
        let wanted = self.select(is_negative, from_end, indices);
        let position = self.binary(Binary::Min, wanted, last);
        let position = self.binary(Binary::Max, position, zero);
        let inside = self.binary(Binary::Eq, position, wanted);
        let inside =
            flag.map_or(inside, |flag| self.add(Op::Pointwise(Pointwise::Expect(flag)), &[inside]));
        Places { axis, extent, position, inside }
    }

    pub(super) fn take(&mut self, x: Id, places: &Places, shape: &[Index]) -> Id {
        let (taken, dtype) = (self.gathered(x, places.axis, places.position, shape), self.dtype(x));
        let missing = if integer_range(dtype).is_some() { 0.0 } else { f64::NAN };
        let missing = self
            .number(Complex64::new(missing, if dtype.is_complex() { missing } else { 0.0 }), dtype);
        self.select(places.inside, taken, missing)
    }

    /// The source of a gather must be in memory, so the index maps before it become part of it.
    fn gathered(&mut self, mut x: Id, axis: usize, position: Id, shape: &[Index]) -> Id {
        let mut at = broadcast_position(&identity(shape), &self.shape(x)).to_vec();
        at[axis] = Kind::Data(self.extent(x, axis)).into();
        loop {
            let node = &self.ways(x)[0];
            match &node.op {
                Op::View(view) if at.iter().all(|it| it.weight() < 64) => {
                    at = view.gather.iter().map(|it| it.at(&at)).collect();
                }
                Op::Move(Movement::Slice { axis, start, step, .. }) => {
                    at[*axis] = &at[*axis] * *step + start
                }
                _ => break,
            }
            x = node.args[0];
        }
        let view = View { shape: shape.into(), gather: at.into(), scatter: Vec::new() };
        self.add(Op::Gather(view.into()), &[x, position])
    }

    /// For each list of `int64` values, zeros into which those in range are folded at their places.
    fn folded(&mut self, fold: Fold, places: &Places, lists: &[Id]) -> Vec<Id> {
        let zero = self.number(0.0, Int64);
        let mut args = vec![places.position];
        args.extend(lists.iter().map(|&it| self.select(places.inside, it, zero)));
        let all =
            self.add(Op::Scatter { fold, axis: places.axis, extent: places.extent.clone() }, &args);
        let last = self.shape(all).len() - 1;
        let list = |number: usize| {
            self.reindex(all, last..last + 1, &[], |_| vec![number.into()], |_| Vec::new())
        };
        (0..lists.len()).map(list).collect()
    }

    pub(super) fn scatter(&mut self, base: Id, places: &Places, values: Id) -> Id {
        let (axis, shape) = (places.axis, self.shape(base));
        let domain = self.shape(values);
        let turn = self
            .add(Op::Generate(Generator::Count, &identity(&domain)[axis] + 1, domain, Int64), &[]);
        let winner = self.folded(Fold::Max, places, &[turn])[0];
        let position = self.with_integer(Binary::Sub, winner, 1);
        let position = self.with_integer(Binary::Max, position, 0);
        let new = self.gathered(values, axis, position, &shape);
        let is_kept = self.with_integer(Binary::Eq, winner, 0);
        self.select(is_kept, base, new)
    }

    pub(super) fn scatter_add(&mut self, base: Id, places: &Places, values: Id) -> Id {
        let dtype = self.dtype(base);
        if dtype.is_integer() {
            let [base, values] = [base, values].map(|it| self.converted(it, Int64));
            let sums = self.folded(Fold::Sum, places, &[values])[0];
            let sums = self.binary(Binary::Add, base, sums);
            return self.wrapped(sums, dtype);
        }
        let kinds: &[Unary] =
            if dtype.is_complex() { &[Unary::Real, Unary::Imag] } else { &[Unary::Real] };
        let part = |terms: &mut Self, x: Id, kind: Unary| {
            let part = terms.unary(kind, x);
            terms.converted(part, Float64)
        };
        let parts = Vec::from_iter(kinds.iter().map(|&kind| part(self, values, kind)));
        let sums = self.exact_sums(&parts, places, arithmetic(dtype, false));
        let added = |(&kind, sum): (&Unary, Id)| {
            let old = part(self, base, kind);
            let new = self.binary(Binary::Add, old, sum);
            self.converted(new, arithmetic(dtype, false))
        };
        match Vec::from_iter(kinds.iter().zip(sums).map(added))[..] {
            [re, im] => self.binary(Binary::Complex, re, im),
            ref real => real[0],
        }
    }

    pub(super) fn reinterpreted(&mut self, x: Id, dtype: DType) -> Id {
        self.add(Op::Pointwise(Pointwise::Bits(dtype)), &[x])
    }

    /// The normal power of two just below the larger of two magnitudes, which are given by their bits.
    fn unit(&mut self, [a, b]: [Id; 2]) -> Id {
        let (larger, place) = (self.binary(Binary::Max, a, b), 1 << (f64::MANTISSA_DIGITS - 1));
        let exponent = self.with_integer(Binary::FloorDiv, larger, place);
        let exponent = self.with_integer(Binary::Max, exponent, 1);
        let bits = self.with_integer(Binary::Mul, exponent, place);
        self.reinterpreted(bits, Float64)
    }

    fn shifted(&mut self, x: Id, bits: i32) -> Id {
        let factor = self.number(2_f64.powi(bits), Float64);
        self.binary(Binary::Mul, x, factor)
    }

    /// For each list of doubles, the sum at each place, as accurate as `precision` needs.
    fn exact_sums(&mut self, lists: &[Id], places: &Places, precision: DType) -> Vec<Id> {
        let (axis, domain) = (places.axis, self.shape(lists[0]));
        let count =
            (domain[axis].bounds().1 as u64).clamp(2, MAX_ELEMENTS).next_power_of_two().ilog2();
        let kept = if precision == Float64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let (width, digits) =
            ((SUM_BITS - count) as i32, (kept + count + 2).div_ceil(SUM_BITS - count) as usize);

        // The two signs have a peak each, which also tell what infinities add up to.
        let zero = self.number(0.0, Float64);
        let side = |(x, op): (Id, Binary)| {
            let side = self.binary(op, x, zero);
            let magnitude = self.unary(Unary::Abs, side);
            self.reinterpreted(magnitude, Int64)
        };
        let sides = Vec::from_iter(
            lists.iter().flat_map(|&x| [(x, Binary::Max), (x, Binary::Min)]).map(side),
        );
        let peaks = self.folded(Fold::Max, places, &sides);
        let (peaks, _) = peaks.as_chunks::<2>();

        let mut all = Vec::new();
        for (&x, peaks) in lists.iter().zip(peaks) {
            let own = peaks.map(|it| self.gathered(it, axis, places.position, &domain));
            let unit = self.unit(own);
            let mut rest = self.binary(Binary::Div, x, unit);
            for digit in 0..digits {
                let scaled = self.shifted(rest, width - i32::from(digit == 0));
                let whole = self.unary(Unary::Round, scaled);
                rest = self.binary(Binary::Sub, scaled, whole);
                all.push(self.converted(whole, Int64));
            }
        }
        let totals = self.folded(Fold::Sum, places, &all);
        let sum = |(totals, &peaks): (&[Id], &[Id; 2])| {
            let fraction = totals.iter().enumerate().rev().fold(zero, |lower, (digit, &total)| {
                let total = self.converted(total, Float64);
                let sum = self.binary(Binary::Add, total, lower);
                self.shifted(sum, i32::from(digit == 0) - width)
            });
            let (unit, infinity) = (self.unit(peaks), self.number(f64::INFINITY, Float64));
            let (is_finite, sum) =
                (self.binary(Binary::Lt, unit, infinity), self.binary(Binary::Mul, fraction, unit));
            let [above, below] = peaks.map(|it| self.reinterpreted(it, Float64));
            let unbounded = self.binary(Binary::Sub, above, below);
            let sum = self.select(is_finite, sum, unbounded);
            // Adding -0 leaves an element that gets nothing exactly as it is.
            let (is_untouched, nothing) =
                (self.binary(Binary::Max, above, below), self.number(-0.0, Float64));
            let is_untouched = self.binary(Binary::Eq, is_untouched, zero);
            self.select(is_untouched, nothing, sum)
        };
        totals.chunks(digits).zip(peaks).map(sum).collect()
    }
}
