//! Straight-line transforms of a few points.
//!
//! Powers of two use the split radix, coprime factors Good and Thomas's map, other powers Cooley
//! and Tukey's split, and primes the symmetric sum. Each value is held as a constant times a
//! computed pair, and `c·a + d·b` is built as `c·(a + (d/c)·b)`, after Linzer and Feig. Every
//! multiplication then joins an addition.
//!
//! A point's twiddle is applied in its first butterfly: `a + w·b` is a multiply-add, and `a - w·b`
//! is twice `a` less that.

use fftsmith_optimizer::Method;
use fftsmith_optimizer::number::root_of_unity;

use crate::arithmetic::{Arithmetic, Pair, ZERO, times_i};

/// A constant times a complex value, and times a twiddle if that has not been applied yet.
#[derive(Clone, Copy)]
struct Scaled(f64, Pair, Option<Pair>);

impl Scaled {
    fn times(self, factor: f64) -> Self {
        Self(self.0 * factor, self.1, self.2)
    }

    fn times_i(self) -> Self {
        Self(self.0, times_i(self.1), self.2)
    }

    /// The value with its twiddle, but without the constant.
    fn twiddled(self, math: &mut Arithmetic) -> Pair {
        self.2.map_or(self.1, |twiddle| math.product(self.1, twiddle))
    }
}

/// The forward transform of these points, each times its twiddle if it has one, or the inverse
/// without normalisation.
pub(crate) fn codelet(
    math: &mut Arithmetic,
    points: &[(Pair, Option<Pair>)],
    inverse: bool,
) -> Vec<Pair> {
    let points = Vec::from_iter(points.iter().map(|&(point, twiddle)| Scaled(1.0, point, twiddle)));
    let mut spectrum = forward(math, &points);
    if inverse {
        spectrum[1..].reverse();
    }
    let plain = |x: Scaled| {
        let z = x.twiddled(math);
        math.add_scaled([ZERO; 2], x.0, z)
    };
    spectrum.into_iter().map(plain).collect()
}

fn add(math: &mut Arithmetic, a: Scaled, b: Scaled) -> Scaled {
    if a.1 == [ZERO; 2] {
        return b;
    }
    let ratio = b.0 / a.0;
    // Equal constants that were rounded on different ways.
    let ratio = if (ratio.abs() - 1.0).abs() < 1e-15 { ratio.signum() } else { ratio };
    let (first, second) = (a.twiddled(math), b.twiddled(math));
    Scaled(a.0, math.add_scaled(first, ratio, second), None)
}

fn butterfly(math: &mut Arithmetic, a: Scaled, b: Scaled) -> (Scaled, Scaled) {
    if let Some(twiddle) =
        b.2.filter(|_| a.0 == b.0 && !a.1.contains(&ZERO) && !b.1.contains(&ZERO))
    {
        let first = a.twiddled(math);
        let sum = math.multiply_add(b.1, twiddle, first);
        let difference = math.add_scaled(sum.map(|part| -part), 2.0, first);
        return (Scaled(a.0, sum, None), Scaled(a.0, difference, None));
    }
    (add(math, a, b), add(math, a, b.times(-1.0)))
}

/// `x·exp(-2πi·k/n)`, with the larger part of the root as the constant.
fn rotated(math: &mut Arithmetic, x: Scaled, k: usize, n: usize) -> Scaled {
    if k == 0 {
        return x;
    }
    let root = root_of_unity(k as u64, n as u64);
    let (along, across) = (x.times(root.re), x.times_i().times(root.im));
    if root.re.abs() >= root.im.abs() { add(math, along, across) } else { add(math, across, along) }
}

fn forward(math: &mut Arithmetic, x: &[Scaled]) -> Vec<Scaled> {
    let n = x.len();
    let mut part = |first: usize, step: usize| {
        forward(math, &(0..n / step).map(|j| x[(first + j * step) % n]).collect::<Vec<_>>())
    };
    let mut y = x.to_vec();
    match Method::of(n) {
        Method::Identity => {}
        Method::Prime if n == 2 => (y[0], y[1]) = butterfly(math, x[0], x[1]),
        Method::Prime => prime(math, &mut y),
        Method::SplitRadix => {
            let (even, first, third) = (part(0, 2), part(1, 4), part(3, 4));
            for k in 0..n / 4 {
                let (u, v) = (rotated(math, first[k], k, n), rotated(math, third[k], 3 * k, n));
                let (sum, difference) = butterfly(math, u, v);
                (y[k], y[k + n / 2]) = butterfly(math, even[k], sum);
                (y[k + 3 * n / 4], y[k + n / 4]) =
                    butterfly(math, even[k + n / 4], difference.times_i());
            }
        }
        Method::Coprime(a) => {
            let parts: Vec<Vec<Scaled>> = (0..a).map(|j| part(j * (n / a), a)).collect();
            for k in 0..n / a {
                let column = forward(math, &parts.iter().map(|part| part[k]).collect::<Vec<_>>());
                (k..n).step_by(n / a).for_each(|frequency| y[frequency] = column[frequency % a]);
            }
        }
        Method::Split(a) => {
            let parts: Vec<Vec<Scaled>> = (0..a).map(|j| part(j, a)).collect();
            for k in 0..n / a {
                let column =
                    parts.iter().zip(0..).map(|(part, j)| rotated(math, part[k], j * k, n));
                let column: Vec<Scaled> = column.collect();
                (k..n)
                    .step_by(n / a)
                    .zip(forward(math, &column))
                    .for_each(|(at, value)| y[at] = value);
            }
        }
    }
    y
}

/// `y[±k] = x[0] + Σ cos·(x[j] + x[-j]) ± i·Σ -sin·(x[j] - x[-j])`.
fn prime(math: &mut Arithmetic, x: &mut [Scaled]) {
    let (n, first) = (x.len(), x[0]);
    let pairs: Vec<(Scaled, Scaled)> =
        (1..=n / 2).map(|j| butterfly(math, x[j], x[n - j])).collect();
    x[0] = pairs.iter().fold(first, |total, pair| add(math, total, pair.0));
    for k in 1..=n / 2 {
        let (mut even, mut odd) = (first, Scaled(1.0, [ZERO; 2], None));
        for (j, (sum, difference)) in (1..).zip(&pairs) {
            let root = root_of_unity((j * k) as u64, n as u64);
            even = add(math, even, sum.times(root.re));
            odd = add(math, odd, difference.times(root.im));
        }
        (x[k], x[n - k]) = butterfly(math, even, odd.times_i());
    }
}

#[cfg(test)]
mod tests {
    use fftsmith_ir::{Builder, Op, Place, Statement, Type, UnaryOp};

    use super::*;
    use crate::arithmetic::Real;

    /// The floating-point operations of a codelet whose inputs past `inputs` are zero.
    fn emitted(n: usize, inputs: usize, packed: bool) -> usize {
        let mut builder = Builder::default();
        let place = Place::Shared(builder.integer(Type::I32, 0), 0);
        let mut points = vec![[ZERO; 2]; n];
        points[..inputs].fill_with(|| [(); 2].map(|()| Real::Plus(builder.load(place, Type::F32))));
        let mut math =
            Arithmetic { builder: &mut builder, ty: Type::F32, packed, keeps_signs: false };
        for part in
            codelet(&mut math, &Vec::from_iter(points.iter().map(|&it| (it, None))), false).concat()
        {
            let value = math.value(part);
            math.builder.store(place, value);
        }
        let counts = |statement: &&Statement| match statement {
            Statement::Let(_, Op::Unary(op, _)) => *op != UnaryOp::FNeg,
            Statement::Let(_, op) => matches!(op, Op::Binary(..) | Op::Fma(..)),
            _ => false,
        };
        builder.finish(String::new(), 1, 4).body.iter().filter(counts).count()
    }

    #[test]
    fn codelets_have_the_operation_counts_of_fftw() {
        let lengths = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 15, 16, 20, 25, 32, 64];
        let fftw = [4, 12, 16, 32, 36, 60, 52, 80, 84, 140, 96, 148, 156, 144, 208, 352, 372, 912];
        assert_eq!(lengths.map(|n| emitted(n, n, false)), fftw);
        assert_eq!(lengths.map(fftsmith_optimizer::operations), fftw);
        assert_eq!(emitted(13, 13, false), 192);
    }

    #[test]
    fn packing_halves_the_count_and_zeros_lower_it() {
        assert_eq!(emitted(16, 16, true), 72);
        assert_eq!(emitted(16, 8, false), 112);
    }
}
