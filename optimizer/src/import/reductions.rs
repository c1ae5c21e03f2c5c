//! Reductions over several axes, and the positions of extremes.

use egg::Id;
use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Reduction, Unary};

use crate::index::Index;
use crate::term::{Fold, Generator, Op, arithmetic, is_wide_integer};
use crate::terms::Terms;

/// A step of a reduction over at least this many elements leaves a temporary that is small.
const SHORTEST_STEP: i64 = 8;

/// The bits of the least `f32` that no processor takes for 0, and how many finite ones follow at least.
const LEAST_NORMAL_BITS: i64 = f32::MIN_POSITIVE.to_bits() as i64;
const MOST_SINGLE_POSITIONS: i64 = 1 << 30;

impl Terms {
    /// `x` with the axes of a reduction side by side, if one of the first steps of reducing them
    /// in turn might shrink nothing, and so leave a temporary as large as `x`.
    fn with_axes_together(&mut self, x: Id, axes: &[usize]) -> (Id, Vec<usize>) {
        let shape = self.shape(x);
        let may_be_short = |&axis: &usize| {
            shape[axis].as_const().is_none() && shape[axis].bounds().0 < SHORTEST_STEP
        };
        let later_runs = axes.chunk_by(|a, b| a + 1 == *b).skip(1);
        let Some(&last) = axes.last().filter(|_| later_runs.flatten().any(may_be_short)) else {
            return (x, axes.to_vec());
        };
        let mut order = Vec::from_iter(0..shape.len());
        order[..=last].sort_by_key(|axis| axes.contains(axis));
        (self.transpose(x, &order), Vec::from_iter(last + 1 - axes.len()..=last))
    }

    pub(super) fn reduce(&mut self, mut x: Id, kind: Reduction, axes: &[usize]) -> Id {
        let dtype = self.dtype(x);
        if dtype.is_integer() && !is_wide_integer(dtype) {
            let x = self.converted(x, DType::Float32);
            let extreme = self.reduce(x, kind, axes);
            return self.converted(extreme, dtype);
        }
        let count: Index = axes.iter().map(|&axis| self.extent(x, axis)).product();
        let fold = match kind {
            Reduction::Amax => Fold::Max,
            Reduction::Amin => Fold::Min,
            _ => Fold::Sum,
        };
        let together;
        (x, together) = self.with_axes_together(x, axes);
        let axes = &together;
        // From the last axis to the first, so that merging neighbours moves no other of them.
        for run in axes.chunk_by(|a, b| a + 1 == *b).rev() {
            let range = run[0]..run[0] + run.len();
            let extent: Index = self.shape(x)[range.clone()].iter().product();
            x = self.reshape(x, range, &[extent]);
            if self.extent(x, run[0]).as_const() != Some(1) {
                x = self.add(Op::Reduce(fold, run[0]), &[x]);
            }
        }
        if kind != Reduction::Mean {
            return x;
        }
        let count =
            self.generate(Generator::Count, arithmetic(self.dtype(x), false), x, |_| count.clone());
        self.binary(Binary::Div, x, count)
    }

    /// The largest or the smallest value along an axis, and its position. One pass finds both.
    pub(super) fn extreme(&mut self, x: Id, axis: usize, is_least: bool) -> [Id; 2] {
        let (dtype, n) = (self.dtype(x), self.extent(x, axis));
        if dtype == DType::Int64 {
            // No float holds these, so a second pass finds the first that equals the extreme.
            let best =
                self.reduce(x, if is_least { Reduction::Amin } else { Reduction::Amax }, &[axis]);
            let is_best = self.binary(Binary::Eq, x, best);
            let (own, none) = (
                self.generate(Generator::Count, dtype, x, |i| i[axis].clone()),
                self.generate(Generator::Count, dtype, x, |_| n.clone()),
            );
            let positions = self.select(is_best, own, none);
            return [best, self.reduce(positions, Reduction::Amin, &[axis])];
        }
        let is_single =
            dtype.size() <= 4 && dtype != DType::Int32 && n.bounds().1 <= MOST_SINGLE_POSITIONS;
        let real = if is_single { DType::Float32 } else { DType::Float64 };
        let signed =
            |terms: &mut Self, x: Id| if is_least { terms.unary(Unary::Neg, x) } else { x };
        let values = self.converted(x, real);
        let values = signed(self, values);
        // A float of 32 bits cannot count far, but positive ones have the order of their bits.
        let positions = if is_single {
            let bits =
                self.generate(Generator::Count, DType::Int32, x, |i| &i[axis] + LEAST_NORMAL_BITS);
            self.reinterpreted(bits, real)
        } else {
            self.generate(Generator::Count, real, x, |i| i[axis].clone())
        };
        let mut leader = self.binary(Binary::Complex, values, positions);
        if n.as_const() != Some(1) {
            leader = self.add(Op::Reduce(Fold::Leader, axis), &[leader]);
        }
        let [best, position] = [Unary::Real, Unary::Imag].map(|part| self.unary(part, leader));
        let best = signed(self, best);
        let position = if is_single {
            let [bits, first] = [
                self.reinterpreted(position, DType::Int32),
                self.generate(Generator::Count, DType::Int32, position, |_| {
                    LEAST_NORMAL_BITS.into()
                }),
            ];
            let bits = self.binary(Binary::Max, bits, first);
            self.binary(Binary::Sub, bits, first)
        } else {
            position
        };
        [self.converted(best, dtype), self.converted(position, DType::Int64)]
    }
}
