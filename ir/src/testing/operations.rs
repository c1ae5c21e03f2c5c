//! Samples of straight code: every operation on every type that has it.

use super::Sample;
use super::bench::Bench;
use crate::BinaryOp::{self, *};
use crate::{Comparison, Conversion, Op, Scalar, Target, Type, UnaryOp, Value};

const NUMBERS: [Scalar; 4] = [Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];

pub(super) fn samples(target: &Target) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut add = |name: &str, ty: Type, cases: &dyn Fn(&mut Bench, Type)| {
        let mut t = Bench::new(64, 8, target);
        cases(&mut t, ty);
        samples.push(t.finish(&format!("{name}_{ty}"), ty.scalar, 0));
    };
    for scalar in NUMBERS {
        for ty in [1, 2, 4].map(|lanes| scalar.by(lanes)).into_iter().filter(|ty| ty.size() <= 16) {
            add("arithmetic", ty, if scalar.is_float() { &floats } else { &integers });
            add("masks", ty, &masks);
            if ty.lanes > 1 {
                add("lanes", ty, &lanes);
            } else if !scalar.is_float() {
                add("division", ty, &division);
            }
        }
    }
    for scalar in [Scalar::I8, Scalar::I16].into_iter().chain(NUMBERS) {
        add("conversions", scalar.by(1), &|t, ty| conversions(t, ty, target));
    }
    samples
}

fn unary(t: &mut Bench, ops: &[UnaryOp], a: Value) {
    for &op in ops {
        let value = t.b.unary(op, a);
        t.result(format!("{op:?}"), value);
    }
}

fn binary(t: &mut Bench, ops: &[BinaryOp], a: Value, b: Value) {
    for &op in ops {
        let value = t.b.binary(op, a, b);
        t.result(format!("{op:?} {a}, {b}"), value);
    }
}

fn with_constants(t: &mut Bench, ops: &[BinaryOp], a: Value, constants: &[i64]) {
    for &op in ops {
        for &constant in constants {
            let value = t.with(op, a, constant);
            t.result(format!("{op:?} by {constant}"), value);
        }
    }
}

/// The scalar of the same size and the other kind.
fn counterpart(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::F32 => Scalar::I32,
        Scalar::F64 => Scalar::I64,
        Scalar::I32 => Scalar::F32,
        _ => Scalar::F64,
    }
}

fn floats(t: &mut Bench, ty: Type) {
    let [a, b, c] = t.operands(ty);
    unary(t, &[UnaryOp::FNeg, UnaryOp::FAbs, UnaryOp::Sqrt, UnaryOp::Round], a);
    binary(t, &[FAdd, FSub, FMul, FDiv], a, b);
    let [minus_a, minus_c] = [a, c].map(|x| t.b.unary(UnaryOp::FNeg, x));
    for (a, c) in [(a, c), (minus_a, c), (a, minus_c), (minus_a, minus_c)] {
        let value = t.b.fma(a, b, c);
        t.result(format!("Fma {a}, {c}"), value);
    }
    // A fused form would give the product's rounding error.
    let product = t.b.binary(FMul, a, b);
    let [rounded, minus_rounded] = [product, t.b.unary(UnaryOp::FNeg, product)];
    binary(t, &[FAdd], rounded, c);
    let error = t.b.fma(a, b, minus_rounded);
    t.result("the error of a product", error);
    for number in [0.0, -0.0, 0.5, -4.0, 0.7, 1e-40, f64::INFINITY] {
        let constant = t.b.float(ty, number);
        t.keep(format!("Const {number}"), constant);
        binary(t, &[FAdd, FMul], a, constant);
        let value = t.b.fma(constant, a, b);
        t.result(format!("Fma by {number}"), value);
    }
    let bits = t.b.convert(Conversion::Bitcast, a, counterpart(ty.scalar));
    with_constants(t, &[Add], bits, &[1]);
}

fn integers(t: &mut Bench, ty: Type) {
    const SHIFTS: [BinaryOp; 3] = [ShiftLeft, ShiftRight, ShiftRightSigned];
    let [a, b, _] = t.operands(ty);
    let last = i64::from(8 * ty.scalar.size() - 1);
    let constants = [0, -1, 64, -17, 0x8000_0000, 0x1234_5678_9abc_def0];
    unary(t, &[UnaryOp::Not], a);
    binary(t, &[Add, Sub, And, Or, Xor], a, b);
    with_constants(t, &[Add, And], a, &constants);
    with_constants(t, &SHIFTS, a, &[0, 1, 23, last / 2 + 1, last]);
    let float = t.b.convert(Conversion::Bitcast, a, counterpart(ty.scalar));
    binary(t, &[FAdd], float, float);
    if ty.lanes == 1 {
        unary(t, &[UnaryOp::LeadingZeros], a);
        binary(t, &[Mul, MulHigh, Min, Max], a, b);
        with_constants(t, &[Mul, MulHigh, Min, Max], a, &constants[1..]);
        let shift = t.with(And, b, last);
        binary(t, &SHIFTS, a, shift);
    }
}

fn division(t: &mut Bench, ty: Type) {
    let [a, b, _] = t.operands(ty);
    let [zero, three] = [0, 3].map(|number| t.b.integer(ty, number));
    let is_zero = t.b.compare(Comparison::Equal, b, zero);
    let divisor = t.b.select(is_zero, three, b);
    binary(t, &[Div, Rem], a, divisor);
    with_constants(t, &[Div, Rem], a, &[1, 3, 7, 14, 64, 1000, 0x7fff_ffff, 0x8000_0001, -2]);
}

fn masks(t: &mut Bench, ty: Type) {
    use Comparison::*;
    let [a, b, c] = t.operands(ty);
    let comparisons: &[_] = match ty.lanes {
        _ if ty.scalar.is_float() => &[FLess, FLessEqual, FEqual],
        1 => &[Less, Equal, Below],
        _ => &[Less, Equal],
    };
    for &comparison in comparisons {
        let mask = t.b.compare(comparison, a, b);
        t.keep(format!("{comparison:?}"), mask);
        let inverse = t.b.unary(UnaryOp::Not, mask);
        let value = t.b.select(inverse, a, c);
        t.keep(format!("Select unless {comparison:?}"), value);
    }
    let [p, q] = [b, c].map(|other| t.b.compare(comparisons[0], a, other));
    binary(t, &[And, Or, Xor], p, q);
    for bit in [0, 1] {
        let constant = t.b.emit(Op::Const(bit), t.b.type_of(p));
        binary(t, &[Xor], p, constant);
    }
    let single = t.one_in(t.thread, 3, 1);
    for (condition, x, y) in [(single, a, b), (single, p, q), (q, p, q)] {
        let value = t.b.select(condition, x, y);
        t.keep(format!("Select {condition}, {x}, {y}"), value);
    }
    // A mask does not depend on the width of the lanes that it came from.
    for other in NUMBERS.map(|scalar| scalar.by(ty.lanes)).into_iter().filter(|o| o.size() <= 16) {
        let [x, y, _] = t.operands(other);
        let value = t.b.select(p, x, y);
        t.keep(format!("Select of {other}"), value);
        let mask = t.b.compare(if other.scalar.is_float() { FLess } else { Less }, x, y);
        binary(t, &[Xor], p, mask);
    }
    for lane in 0..ty.lanes {
        let value = t.b.extract(p, lane);
        t.keep(format!("Extract {lane}"), value);
    }
}

fn lanes(t: &mut Bench, ty: Type) {
    let [a, b, _] = t.operands(ty);
    let [x, y, z] = t.operands(ty.scalar.by(1));
    let width = ty.lanes;
    let mut extracted = Vec::new();
    for lane in 0..width {
        extracted.push(t.b.extract(a, lane));
        t.keep(format!("Extract {lane}"), extracted[usize::from(lane)]);
    }
    let constant = t.b.integer(ty.scalar.by(1), 0x4049_0fdb);
    for parts in [[x, y, z, x], [x; 4], [extracted[1], constant, z, extracted[0]]] {
        let value = t.b.emit(Op::Pack(parts[..usize::from(width)].to_vec()), ty);
        t.keep(format!("Pack {parts:?}"), value);
    }
    let common = [[0, 1, 2, 3], [0, 2, 1, 3], [0, 2, 4, 6], [1, 3, 5, 7], [0, 4, 1, 5]];
    let more = [[2, 6, 3, 7], [0, 1, 4, 5], [2, 3, 6, 7], [4, 5, 0, 1], [0; 4], [1; 4], [5; 4]];
    let odd = [[3, 2, 1, 0], [1, 0, 3, 2], [7, 0, 5, 2], [0, 5, 2, 7], [3, 3, 4, 1], [2, 0, 6, 3]];
    for picks in common.into_iter().chain(more).chain(odd) {
        for result in [2, 4].map(|n| ty.scalar.by(n)).into_iter().filter(|ty| ty.size() <= 16) {
            let picks = picks.iter().take(result.lanes.into()).map(|pick| pick % (2 * width));
            let picks: Vec<u8> = picks.collect();
            let value = t.b.emit(Op::Shuffle(a, b, picks.clone()), result);
            t.keep(format!("Shuffle {picks:?}"), value);
        }
    }
}

fn conversions(t: &mut Bench, ty: Type, target: &Target) {
    use Conversion::*;
    let [a, b, _] = t.operands(ty);
    let convert = |t: &mut Bench, conversion, from, to| {
        let value = t.b.convert(conversion, from, to);
        t.result(format!("{conversion:?} {from} to {to:?}"), value);
        value
    };
    if ty.scalar.is_float() {
        convert(t, FloatResize, a, if ty == Type::F32 { Scalar::F64 } else { Scalar::F32 });
        let [low, high, zero] = [-2147483648.0, 2147483520.0, 0.0].map(|x| t.b.float(ty, x));
        let above = t.b.compare(Comparison::FLessEqual, low, a);
        let below = t.b.compare(Comparison::FLessEqual, a, high);
        let (inside, whole) = (t.b.binary(And, above, below), t.b.unary(UnaryOp::Round, a));
        let whole = t.b.select(inside, whole, zero);
        convert(t, FloatToInt, whole, Scalar::I32);
        if ty == Type::F32 && target.half_floats {
            let ordered = t.b.compare(Comparison::FEqual, a, a);
            let number = t.b.select(ordered, a, zero);
            let half = convert(t, FloatToHalf, number, Scalar::I16);
            convert(t, ZeroExtend, half, Scalar::I32);
        }
        return;
    }
    for to in [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64] {
        if to.size() > ty.size() {
            convert(t, ZeroExtend, a, to);
            convert(t, SignExtend, a, to);
        } else if to.size() < ty.size() {
            let short = convert(t, Truncate, a, to);
            convert(t, ZeroExtend, short, ty.scalar);
            convert(t, SignExtend, short, ty.scalar);
        }
    }
    if ty.size() >= 4 {
        convert(t, IntToFloat, a, Scalar::F32);
        convert(t, IntToFloat, a, Scalar::F64);
    } else {
        let (condition, constant) = (t.one_in(t.thread, 2, 1), t.b.integer(ty, -3));
        let value = t.b.select(condition, b, constant);
        convert(t, SignExtend, value, Scalar::I32);
        t.keep("Const", constant);
    }
    if ty.scalar == Scalar::I16 && target.half_floats {
        convert(t, HalfToFloat, a, Scalar::F32);
    }
}
