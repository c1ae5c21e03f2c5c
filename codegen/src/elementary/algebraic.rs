//! The magnitude, its logarithm, the square root and the quotient of complex numbers.
//!
//! Each first divides a number by a power of two near its larger part. That is exact, and keeps the
//! squares and products that matter from overflow and underflow.

use fftsmith_ir::UnaryOp;

use super::exponential::{log, log1p};
use super::number::{Number, power_of_two};

/// The magnitudes of two parts, the larger first. A NaN is one of them.
fn sorted<'b>(x: Number<'b>, y: Number<'b>) -> [Number<'b>; 2] {
    let (x, y) = (x.abs(), y.abs());
    [x.less(y).select(y, x), x.less(y).select(x, y)]
}

/// A normal power of two near a magnitude, and its reciprocal, which is normal too.
fn unit(magnitude: Number) -> [Number; 2] {
    let limit = magnitude.max_exponent() - 1;
    let power = (magnitude.bits() & magnitude.like(f64::INFINITY).bits()).float();
    let power = power.clamp(power_of_two(-limit), power_of_two(limit));
    let twice_one = power.bits().like(magnitude.max_exponent() << (magnitude.fraction_bits() + 1));
    [power, (twice_one - power.bits()).float()]
}

pub(super) fn hypot<'b>(x: Number<'b>, y: Number<'b>) -> Number<'b> {
    let parts = sorted(x, y);
    let [unit, reciprocal] = unit(parts[0]);
    let [large, small] = parts.map(|part| part * reciprocal);
    let finite = large.fma(large, small * small).unary(UnaryOp::Sqrt) * unit;
    // An infinity outweighs a NaN.
    let infinite = parts[0].equals(f64::INFINITY) | parts[1].equals(f64::INFINITY);
    infinite.select(x.like(f64::INFINITY), finite)
}

/// Near the unit circle it is `log1p((x - 1)(x + 1) + y²) / 2`, which keeps its digits.
pub(super) fn log_hypot<'b>(x: Number<'b>, y: Number<'b>) -> Number<'b> {
    let [large, small] = sorted(x, y);
    let [unit, reciprocal] = unit(large);
    let is_extreme = unit.less(power_of_two(-20)) | unit.greater(power_of_two(20));
    let [unit, reciprocal] = [unit, reciprocal].map(|it| is_extreme.select(it, 1.0));
    let magnitude = hypot(x * reciprocal, y * reciprocal);
    let near = log1p(small.fma(small, (large - 1.0) * (large + 1.0))) * 0.5;
    let is_near = magnitude.greater(0.75) & magnitude.less(1.5) & !is_extreme;
    is_near.select(near, log(magnitude) + log(unit))
}

/// The larger part is `√((|z| + |x|) / 2)`, and the other is `|y|` over twice that.
pub(super) fn sqrt<'b>(x: Number<'b>, y: Number<'b>) -> [Number<'b>; 2] {
    let is_large = (x.abs() + y.abs()).greater(1.0);
    let [scale, back] = [(-2, 54), (1, -27)]
        .map(|(large, small)| is_large.select(x.like(power_of_two(large)), power_of_two(small)));
    let root = ((hypot(x * scale, y * scale) + x.abs() * scale) * 0.5).unary(UnaryOp::Sqrt) * back;
    let other = root.equals(0.0).select(root, y.abs() / (root + root));
    let [re, im] =
        [(other, root), (root, other)].map(|(left, right)| x.less(0.0).select(left, right));
    let is_infinite = y.abs().equals(f64::INFINITY);
    [is_infinite.select(y.abs(), re), is_infinite.select(y, im.with_sign_of(y))]
}

/// `(a + ib) / (c + id) = ((ac + bd) + i(bc - ad)) / (c² + d²)`, with the rounding errors of the
/// products carried into one correction of the quotient.
pub(super) fn divide(parts: [Number; 4]) -> [Number; 2] {
    let [a, b, c, d] = parts;
    let divisor = sorted(c, d);
    let ([top_unit, top_scale], [unit, scale]) = (unit(sorted(a, b)[0]), unit(divisor[0]));
    let [a, b, c, d] = [a * top_scale, b * top_scale, c * scale, d * scale];

    let [large, small] = divisor.map(|part| part * scale);
    let (first, second) = (large * large, small * small);
    let norm = first + second;
    let norm_error = large.fma(large, -first) + small.fma(small, first - norm);
    let reciprocal = a.like(1.0) / norm;

    let finite = [(a, b), (b, -a)].map(|(with_c, with_d)| {
        let product = with_d * d;
        let sum = with_c.fma(c, product);
        let guess = sum * reciprocal;
        let rest = (-guess).fma(norm, sum) + (-guess).fma(norm_error, with_d.fma(d, -product));
        rest.fma(reciprocal, guess).scale(top_unit.bits() - unit.bits())
    });
    // That is NaN just if a part is not finite, or the divisor is 0. A zero may have the wrong sign.
    let is_plain = finite[0].abs().greater(0.0) & finite[1].abs().greater(0.0);
    let others = is_plain.select(a.like(0.0), 1.0).lane_sum();
    others.greater(0.0).then(finite, || {
        let special = divide_special(parts);
        [0, 1].map(|n| {
            let is_zero = finite[n].equals(0.0) & special[n].equals(0.0);
            (finite[0].equals(finite[0]) & !is_zero).select(finite[n], special[n])
        })
    })
}

/// Smith's method, from which NumPy's results for zeros and infinities follow.
fn divide_special([a, b, c, d]: [Number; 4]) -> [Number; 2] {
    let turn = c.abs().less(d.abs());
    let (large, small) = (turn.select(d, c), turn.select(c, d));
    let ratio = small / large;
    let reciprocal = a.like(1.0) / small.fma(ratio, large);
    let zero = c.equals(0.0) & d.equals(0.0);
    let re = turn.select(a.fma(ratio, b), b.fma(ratio, a));
    let im = turn.select(b.fma(ratio, -a), (-a).fma(ratio, b));
    [(a, re), (b, im)].map(|(part, sum)| zero.select(part * f64::INFINITY, sum * reciprocal))
}

/// What Smith's method gives for `d = 0`. The products with 0 matter for zeros and infinities.
pub(super) fn divide_by_real([a, b, c]: [Number; 3]) -> [Number; 2] {
    let (ratio, is_zero) = (c.like(0.0).with_sign_of(c), c.equals(0.0));
    let divisor = is_zero.select(c.like(0.0), c);
    [(a, b.fma(ratio, a)), (b, (-a).fma(ratio, b))]
        .map(|(part, sum)| is_zero.select(part, sum) / divisor)
}
