//! The sine, the cosine and the arctangent.
//!
//! ```text
//! sin r = r + r³·S(r²),  cos r = 1 + r²·C(r²)        |r| < 0.8
//! atan t = t + t³·A(t²)                              |t| ≤ 1
//! ```

use super::number::{Constants, Number};
use super::reduction::{HALF_PI, reduce};

const S: Constants = Constants {
    single: &[-0.16666654, 0.008332098, -0.00019506023],
    double: &[
        -0.1666666666666662,
        0.008333333333319828,
        -0.00019841269827755223,
        2.755731298036354e-6,
        -2.5050646461131212e-8,
        1.5890302947809716e-10,
    ],
};

const C: Constants = Constants {
    single: &[-0.5, 0.041666646, -0.0013887291, 2.4428646e-5],
    double: &[
        -0.5,
        0.04166666666666658,
        -0.001388888888887089,
        2.4801587287431196e-5,
        -2.7557313751512856e-7,
        2.087564059332233e-9,
        -1.13553210527174e-11,
    ],
};

const A: Constants = Constants {
    single: &[
        -0.33333293,
        0.1999836,
        -0.1426229,
        0.1094222,
        -0.08374951,
        0.057478942,
        -0.030709004,
        0.01066674,
        -0.0017389732,
    ],
    double: &[
        -0.3333333333333302,
        0.19999999999944268,
        -0.14285714282181675,
        0.11111110995908832,
        -0.09090906812665642,
        0.07692277677819165,
        -0.06666386806559987,
        0.058804272191223445,
        -0.052530783065543436,
        0.047208494315127504,
        -0.04215367849911121,
        0.03656514353516968,
        -0.02978335206593911,
        0.021838074673802617,
        -0.013763346705652345,
        0.007099985521128468,
        -0.0028355190990207095,
        0.000813964717957847,
        -0.00014841831625624026,
        1.2851805242397334e-5,
    ],
};

pub(super) fn sin_cos(x: Number) -> [Number; 2] {
    let [r, tail, quadrant] = reduce(x.abs());
    let square = r * r;
    let sin = r + (r * square).fma(square.polynomial(&S), tail);
    let cos = square.fma(square.polynomial(&C), 1.0);
    // Each quarter turn makes (sin, cos) into (cos, -sin).
    let even = (quadrant & 1).equals(0);
    let negative = x.like(-0.0).bits();
    let turns = quadrant << x.by_width(30, 62);
    let sin_sign = (turns ^ x.bits()) & negative;
    let cos_sign = (turns ^ (turns + turns)) & negative;
    [(even.select(sin, cos), sin_sign), (even.select(cos, sin), cos_sign)]
        .map(|(value, sign)| (value.bits() ^ sign).float())
}

pub(super) fn atan2<'b>(y: Number<'b>, x: Number<'b>) -> Number<'b> {
    let (across, up) = (x.abs(), y.abs());
    let steep = across.less(up);
    let ratio = steep.select(across, up) / steep.select(up, across);
    // The angle is a number of quarter turns, to the nearest axis, plus `atan t`. A diagonal needs
    // no `t`, which also settles two infinities; two zeros lie on the axis.
    let (equal, axis) = (across.equals(up), x.bits().less(0).select(x.like(2.0), 0.0));
    let quarters = steep.select(x.like(1.0), axis);
    let quarters = (equal & up.greater(0.0)).select(axis.fma(0.5, 0.5), quarters);
    let ratio = equal.select(x.like(0.0), ratio);
    let t = (steep.select(-ratio, ratio).bits() ^ x.sign()).float();
    let (square, half_pi) = (t * t, x.constants(&HALF_PI));
    let rest = (t * square).fma(square.polynomial(&A), quarters * half_pi[1]);
    (quarters.fma(half_pi[0], t + rest).bits() | y.sign()).float()
}
