//! Reduces a phase to `x = q·π/2 + r + tail`, with `|r| < 0.8` and the tail in its last place.
//!
//! No `F32` comes nearer to a multiple of π/2 than about 2⁻³⁰, and no `F64` nearer than 2⁻⁶¹. Three
//! parts of π/2 are therefore enough for a small `q`. Otherwise, with `x = m·2ᵉ` for a whole `m`,
//! the bits of 2/π before the place `e - 1` add only whole turns to `x·2/π`, and three words of
//! those that follow give the rest, by integer multiplication.

use std::{f32, f64};

use fftsmith_ir::{BinaryOp, Conversion};

use super::number::{Constants, Number, power_of_two, repeat};

pub(super) const HALF_PI: Constants = Constants {
    single: &[f32::consts::FRAC_PI_2, -4.371139e-8, -1.7151245e-15],
    double: &[f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33],
};

/// The bits of 2/π after the point, from mpmath.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// `r`, the tail, and an integer that ends in the last two bits of `q`, for an `x` without a sign.
pub(super) fn reduce(x: Number) -> [Number; 3] {
    let half_pi = x.constants(&HALF_PI);
    let rounded = x.fma(f64::consts::FRAC_2_PI, x.rounder());
    let q = rounded - x.rounder();
    // The first step is exact, and the tail collects what the second rounds off.
    let (first, second) = (q.fma(-half_pi[0], x), q * half_pi[1]);
    let r = first - second;
    let tail = q.fma(-half_pi[2], q.fma(-half_pi[1], second) + (first - r - second));
    let near = [r, tail, rounded.bits()];

    let limit = power_of_two(x.by_width(17, 40));
    (!x.lane_sum().less(limit)).then(near, || {
        // One lane at a time, in a loop that keeps the code small.
        let far = repeat(x.ty().lanes.into(), [x, tail, near[2]], |vectors| {
            let reduced = reduce_far(vectors[0].lane(0));
            [0, 1, 2].map(|n| vectors[n].shift_in(reduced[n]))
        });
        [0, 1, 2].map(|n| x.less(limit).select(near[n], far[n]))
    })
}

/// The word of this number, among one of zeros and then those of 2/π, by a tree of selections.
fn word(number: Number) -> Number {
    let halves = TWO_OVER_PI[..4].iter().flat_map(|word| [word >> 32, word & 0xffff_ffff]).take(7);
    let words = number.by_width(halves.collect(), TWO_OVER_PI.to_vec());
    let mut level: Vec<Number> = [0].iter().chain(&words).map(|&w| number.like(w as i64)).collect();
    let mut bit = 1;
    while level.len() > 1 {
        let clear = (number & bit).equals(0);
        level = level.chunks(2).map(|pair| clear.select(pair[0], pair[pair.len() - 1])).collect();
        bit *= 2;
    }
    level[0]
}

/// Reduces one large number. A small one gives a meaningless result.
fn reduce_far(x: Number) -> [Number; 3] {
    let (bits, fraction, width) = (x.bits(), x.fraction_bits(), x.by_width(32, 64));
    let m = (bits & ((1 << fraction) - 1)) | (1 << fraction);
    let place = (bits >> fraction) + (width - 2 - fraction - x.max_exponent());
    let (first, shift, zero) = (place >> x.by_width(5, 6), place & (width - 1), bits.like(0));
    // The window starts inside a word, so each step joins the end of one to the start of the next.
    let [_, _, window @ ..] =
        repeat(4, [first, zero, zero, zero, zero], |[at, last, _, w1, w2]| {
            let next = word(at);
            [at + 1, next, w1, w2, (last << shift) | (next >> 1 >> (shift ^ (width - 1)))]
        });

    // The top two words of the product hold quarter turns, with two bits before the point.
    let high_half = |word| m.binary(BinaryOp::MulHigh, word);
    let (middle, from_below) = (m * window[1], high_half(window[2]));
    let low = middle + from_below;
    let carry = ((middle & from_below) | ((middle | from_below) & !low)) >> (width - 1);
    let high = m * window[0] + high_half(window[1]) + carry;
    let quadrant = (high + (1 << (width - 3))) >> (width - 2);

    // The signed rest, in three pieces that floats hold exactly.
    let (half, spare) = (width / 2, width - fraction - 2);
    let pieces = [
        ((high << 2) & -(4 << spare), -width),
        (((high & ((1 << spare) - 1)) << half) | (low >> half), 2 - width - half),
        (low & ((1 << half) - 1), 2 - 2 * width),
    ];
    let [a, b, c] = pieces
        .map(|(piece, k)| piece.convert(Conversion::IntToFloat, x.ty().scalar) * power_of_two(k));
    let (sum, half_pi) = (a + b, x.constants(&HALF_PI));
    let r = sum * half_pi[0];
    let tail = (a - sum + b + c).fma(half_pi[0], sum.fma(half_pi[1], sum.fma(half_pi[0], -r)));
    // An infinity or a NaN gives a NaN.
    [x.fma(0.0, r), tail, quadrant]
}
