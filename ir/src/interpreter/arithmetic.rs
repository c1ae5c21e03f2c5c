//! The operations that work element by element, on zero-extended bits.
//!
//! None of them panics, whatever its operands: they also run for threads that are masked off.

use half::f16;

use crate::{BinaryOp, Comparison, Conversion, Scalar, UnaryOp};

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// The number that the bits of a float stand for.
pub(super) fn number(scalar: Scalar, bits: u64) -> f64 {
    if scalar == Scalar::F32 { single(bits).into() } else { f64::from_bits(bits) }
}

pub(super) fn mask(scalar: Scalar) -> u64 {
    if scalar == Scalar::Bool { 1 } else { u64::MAX >> (64 - 8 * scalar.size()) }
}

fn signed(scalar: Scalar, bits: u64) -> i64 {
    let unused = 64 - 8 * scalar.size();
    (bits << unused) as i64 >> unused
}

fn map(out: &mut Vec<u64>, a: &[u64], op: impl Fn(u64) -> u64) {
    out.extend(a.iter().map(|&a| op(a)));
}

fn zip(out: &mut Vec<u64>, a: &[u64], b: &[u64], op: impl Fn(u64, u64) -> u64) {
    out.extend(a.iter().zip(b).map(|(&a, &b)| op(a, b)));
}

/// Applies an expression to floats of either precision, with a loop of its own for each.
macro_rules! floats {
    ($scalar:expr, $each:ident($($argument:expr),*), |$($x:ident),*| $body:expr) => {
        if $scalar == Scalar::F32 {
            $each($($argument,)* |$($x),*| { $(let $x = single($x);)* $body.to_bits().into() })
        } else {
            $each($($argument,)* |$($x),*| { $(let $x = f64::from_bits($x);)* $body.to_bits() })
        }
    };
}

pub(super) fn unary(out: &mut Vec<u64>, op: UnaryOp, scalar: Scalar, a: &[u64]) {
    let (mask, width) = (mask(scalar), 8 * scalar.size());
    match op {
        UnaryOp::FNeg => map(out, a, |a| a ^ 1 << (width - 1)),
        UnaryOp::FAbs => map(out, a, |a| a & mask >> 1),
        UnaryOp::Sqrt => floats!(scalar, map(out, a), |a| a.sqrt()),
        UnaryOp::Round => floats!(scalar, map(out, a), |a| a.round_ties_even()),
        UnaryOp::LeadingZeros => {
            map(out, a, |a| (a & mask).leading_zeros() as u64 + width as u64 - 64)
        }
        UnaryOp::Not => map(out, a, |a| a ^ mask),
    }
}

pub(super) fn binary(out: &mut Vec<u64>, op: BinaryOp, scalar: Scalar, a: &[u64], b: &[u64]) {
    let (mask, width) = (mask(scalar), 8 * scalar.size());
    let signed = |bits| signed(scalar, bits);
    match op {
        BinaryOp::FAdd => floats!(scalar, zip(out, a, b), |a, b| (a + b)),
        BinaryOp::FSub => floats!(scalar, zip(out, a, b), |a, b| (a - b)),
        BinaryOp::FMul => floats!(scalar, zip(out, a, b), |a, b| (a * b)),
        BinaryOp::FDiv => floats!(scalar, zip(out, a, b), |a, b| (a / b)),
        BinaryOp::Add => zip(out, a, b, |a, b| a.wrapping_add(b) & mask),
        BinaryOp::Sub => zip(out, a, b, |a, b| a.wrapping_sub(b) & mask),
        BinaryOp::Mul => zip(out, a, b, |a, b| a.wrapping_mul(b) & mask),
        BinaryOp::MulHigh => zip(out, a, b, |a, b| ((a as u128 * b as u128) >> width) as u64),
        BinaryOp::Div => zip(out, a, b, |a, b| a.checked_div(b).unwrap_or(0)),
        BinaryOp::Rem => zip(out, a, b, |a, b| a.checked_rem(b).unwrap_or(0)),
        BinaryOp::Min => zip(out, a, b, |a, b| if signed(a) < signed(b) { a } else { b }),
        BinaryOp::Max => zip(out, a, b, |a, b| if signed(a) < signed(b) { b } else { a }),
        BinaryOp::And => zip(out, a, b, |a, b| a & b),
        BinaryOp::Or => zip(out, a, b, |a, b| a | b),
        BinaryOp::Xor => zip(out, a, b, |a, b| a ^ b),
        BinaryOp::ShiftLeft => zip(out, a, b, |a, b| a.wrapping_shl(b as u32) & mask),
        BinaryOp::ShiftRight => zip(out, a, b, |a, b| a.wrapping_shr(b as u32)),
        BinaryOp::ShiftRightSigned => {
            zip(out, a, b, |a, b| signed(a).wrapping_shr(b as u32) as u64 & mask);
        }
    }
}

pub(super) fn fma(out: &mut Vec<u64>, scalar: Scalar, operands: [&[u64]; 3]) {
    fn each(out: &mut Vec<u64>, [a, b, c]: [&[u64]; 3], op: impl Fn(u64, u64, u64) -> u64) {
        out.extend(a.iter().zip(b).zip(c).map(|((&a, &b), &c)| op(a, b, c)));
    }
    floats!(scalar, each(out, operands), |a, b, c| a.mul_add(b, c));
}

pub(super) fn compare(out: &mut Vec<u64>, op: Comparison, scalar: Scalar, a: &[u64], b: &[u64]) {
    let (number, signed) = (|bits| number(scalar, bits), |bits| signed(scalar, bits));
    match op {
        Comparison::FLess => zip(out, a, b, |a, b| (number(a) < number(b)).into()),
        Comparison::FLessEqual => zip(out, a, b, |a, b| (number(a) <= number(b)).into()),
        Comparison::FEqual => zip(out, a, b, |a, b| (number(a) == number(b)).into()),
        Comparison::Less => zip(out, a, b, |a, b| (signed(a) < signed(b)).into()),
        Comparison::Below => zip(out, a, b, |a, b| (a < b).into()),
        Comparison::Equal => zip(out, a, b, |a, b| (a == b).into()),
    }
}

pub(super) fn convert(out: &mut Vec<u64>, op: Conversion, from: Scalar, to: Scalar, a: &[u64]) {
    let (mask, narrow) = (mask(to), to == Scalar::F32);
    match op {
        Conversion::ZeroExtend | Conversion::Truncate | Conversion::Bitcast => {
            map(out, a, |a| a & mask);
        }
        Conversion::SignExtend => map(out, a, |a| signed(from, a) as u64 & mask),
        Conversion::IntToFloat if narrow => {
            map(out, a, |a| (signed(from, a) as f32).to_bits().into());
        }
        Conversion::IntToFloat => map(out, a, |a| (signed(from, a) as f64).to_bits()),
        Conversion::FloatToInt => map(out, a, |a| number(from, a) as i32 as u64 & mask),
        Conversion::FloatResize if narrow => {
            map(out, a, |a| (number(from, a) as f32).to_bits().into());
        }
        Conversion::FloatResize => map(out, a, |a| number(from, a).to_bits()),
        Conversion::HalfToFloat => {
            map(out, a, |a| f16::from_bits(a as u16).to_f32().to_bits().into());
        }
        Conversion::FloatToHalf => map(out, a, |a| f16::from_f32(single(a)).to_bits().into()),
    }
}
