//! A transform of one long axis, which has no other axis to split.
//!
//! With `n = r·c`, `w = exp(-2πi/n)` and the points as `r` rows of `c`:
//!
//! ```text
//! y[k + r·l] = Σ(j) w^(r·j·l) · w^(j·k) · Σ(i) w^(c·i·k) · x[c·i + j]
//! ```
//!
//! So it is transforms down the columns, a product, transforms along the rows and a transposition.
//! A real transform is the complex one of the same length.

use std::f64::consts::TAU;

use fftsmith_dsl::model::{Binary, MAX_RANK, Op, TransformKind, Unary};
use fftsmith_dsl::{DType, Norm, PadMode};
use num_complex::Complex;

use crate::values::{Values, elements, transformed};

/// The most even number of rows, among those that let the ranks divide both factors if there are any.
fn rows_of(n: usize, ranks: usize) -> Option<usize> {
    let divisors = (2..=n.isqrt()).filter(|&it| n.is_multiple_of(it));
    divisors
        .max_by_key(|&rows| (rows.is_multiple_of(ranks) && (n / rows).is_multiple_of(ranks), rows))
}

/// Adds values under one name.
struct Adding<'a> {
    values: &'a mut Values,
    name: &'a str,
}

impl Adding<'_> {
    /// An operation that keeps the type and the shape of its first argument, but for a change.
    fn like(
        &mut self,
        op: Op,
        args: &[usize],
        change: impl FnOnce(&mut DType, &mut Vec<usize>),
    ) -> usize {
        let first = &self.values.list[args[0]];
        let (mut dtype, mut shape) = (first.dtype, first.shape.clone());
        change(&mut dtype, &mut shape);
        self.values.push(self.name, op, args.into(), dtype, shape)
    }

    fn along(
        &mut self,
        x: usize,
        (kind, norm): (TransformKind, Norm),
        axis: usize,
        extent: usize,
    ) -> usize {
        self.like(Op::Transform { kind, axes: vec![axis], norm }, &[x], |dtype, shape| {
            (*dtype, shape[axis]) = (transformed(kind, *dtype), extent);
        })
    }

    fn reshaped(&mut self, x: usize, to: Vec<usize>) -> usize {
        self.like(Op::Reshape, &[x], |_, shape| *shape = to)
    }

    /// 0, 1, 2 and so on, before so many axes of one element.
    fn counting(&mut self, count: usize, inner: usize) -> usize {
        let list = self.values.push(self.name, Op::Arange, Vec::new(), DType::Float64, vec![count]);
        self.reshaped(list, [vec![count], vec![1; inner]].concat())
    }

    fn with_number(&mut self, op: Binary, x: usize, number: Complex<f64>) -> usize {
        let dtype = if number.im == 0.0 { DType::Float64 } else { DType::Complex128 };
        let number =
            self.values.push(self.name, Op::Literal(number), Vec::new(), dtype, Vec::new());
        self.like(Op::Binary(op), &[x, number], |own, _| *own = dtype)
    }

    /// `x` times a factor in double precision.
    fn times(&mut self, x: usize, factor: usize) -> usize {
        let kind = if self.values.list[factor].dtype.is_complex() {
            TransformKind::Fft
        } else {
            TransformKind::Irfft
        };
        let wanted = transformed(kind, self.values.list[x].dtype);
        let factor = self.like(Op::Cast, &[factor], |dtype, _| *dtype = wanted);
        self.like(Op::Binary(Binary::Mul), &[x, factor], |_, _| {})
    }

    fn in_four_steps(
        &mut self,
        x: usize,
        how: (TransformKind, Norm),
        axis: usize,
        rows: usize,
    ) -> usize {
        let shape = self.values.list[x].shape.clone();
        let (columns, inner) = (shape[axis] / rows, shape.len() - axis - 1);
        let square = [&shape[..axis], &[rows, columns], &shape[axis + 1..]].concat();
        let x = self.reshaped(x, square.clone());
        let x = self.along(x, how, axis, rows);

        let factors = [self.counting(rows, inner + 1), self.counting(columns, inner)];
        let turns = self.like(Op::Binary(Binary::Mul), &factors, |_, shape| shape[1] = columns);
        let step = if how.0 == TransformKind::Fft { -TAU } else { TAU } / shape[axis] as f64;
        let angles = self.with_number(Binary::Mul, turns, Complex::new(0.0, step));
        let twiddles = self.like(Op::Unary(Unary::Exp), &[angles], |_, _| {});
        let x = self.times(x, twiddles);

        let x = self.along(x, how, axis + 1, columns);
        let mut order = Vec::from_iter(0..square.len());
        order.swap(axis, axis + 1);
        let x = self.like(Op::Transpose(order), &[x], |_, shape| shape.swap(axis, axis + 1));
        self.reshaped(x, shape)
    }

    /// Half a spectrum with each point as often as it counts in the whole, and then zeros.
    fn counted(&mut self, x: usize, axis: usize, n: usize) -> usize {
        let shape = self.values.list[x].shape.clone();
        // `min(2k, n - 2k, 1) + 1` is 1 at both ends of an even length, and 2 between.
        let k = self.counting(shape[axis], shape.len() - axis - 1);
        let [up, down] = [2.0, -2.0].map(|it| self.with_number(Binary::Mul, k, it.into()));
        let down = self.with_number(Binary::Add, down, (n as f64).into());
        let nearest = self.like(Op::Binary(Binary::Min), &[up, down], |_, _| {});
        let nearest = self.with_number(Binary::Min, nearest, 1.0.into());
        let counts = self.with_number(Binary::Add, nearest, 1.0.into());
        let x = self.times(x, counts);
        self.like(Op::Pad { axis, before: 0.into(), mode: PadMode::Zero }, &[x], |_, shape| {
            shape[axis] = n
        })
    }
}

impl Values {
    /// Adds a transform along one axis, whose result has this extent there.
    pub(crate) fn transform(
        &mut self,
        name: &str,
        x: usize,
        (kind, norm): (TransformKind, Norm),
        axis: usize,
        extent: usize,
        ranks: usize,
    ) -> usize {
        use TransformKind::{Fft, Ifft, Irfft, Rfft};
        let (shape, dtype) = (&self.list[x].shape, self.list[x].dtype);
        let (n, lines) = (shape[axis].max(extent), elements(shape) / shape[axis].max(1));
        let is_long =
            ranks > 1 && (1..=(ranks / 4).max(1)).contains(&lines) && self.is_large(shape, dtype);
        let rows = (is_long && shape.len() + 1 < MAX_RANK).then(|| rows_of(n, ranks)).flatten();
        let mut adding = Adding { values: self, name };
        match (kind, rows) {
            (Fft | Ifft, Some(rows)) => adding.in_four_steps(x, (kind, norm), axis, rows),
            (Rfft, Some(rows)) => {
                let y = adding.in_four_steps(x, (Fft, norm), axis, rows);
                adding.like(Op::Slice { axis, start: 0.into(), step: 1 }, &[y], |_, shape| {
                    shape[axis] = extent
                })
            }
            (Irfft, Some(rows)) => {
                let whole = adding.counted(x, axis, n);
                let y = adding.in_four_steps(whole, (Ifft, norm), axis, rows);
                adding.like(Op::Unary(Unary::Real), &[y], |dtype, _| {
                    *dtype = transformed(Irfft, *dtype)
                })
            }
            _ => adding.along(x, (kind, norm), axis, extent),
        }
    }
}
