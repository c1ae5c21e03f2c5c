//! Runs the functions in the interpreter, against references of higher precision.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, SQRT_2};

use fftsmith_dsl::model::Wide;
use fftsmith_ir::Scalar::{F32, F64, I8, I16};
use fftsmith_ir::{
    Argument, BinaryOp, Bindings, Conversion, Expr, Kernel, Launch, Op, Operand, Param, Place,
    Program, Type, interpret,
};

use super::reference::{self, exponent, scale};
use super::*;

const THREADS: usize = 256;
/// How many inputs each seeded family has.
const COUNT: usize = 2000;

fn target(half_floats: bool) -> Target {
    Target { half_floats, max_workgroup_size: THREADS as u32, ..fftsmith_backend_cpu::target() }
}

/// Maps rows of `N` operands to rows of `M` results, all as bits.
fn run<const N: usize, const M: usize>(
    [from, to]: [Type; 2],
    rows: &[[u64; N]],
    function: impl Fn(&mut Builder, [Value; N]) -> [Value; M],
) -> Vec<[u64; M]> {
    let mut b = Builder::default();
    let (thread, group) = (b.emit(Op::ThreadId, Type::I32), b.emit(Op::GroupId, Type::I64));
    let thread = b.convert(Conversion::ZeroExtend, thread, Scalar::I64);
    let item = expand(&mut b, [group, thread], |[g, t]| (g * THREADS as i64 + t).value);
    let place = |b: &mut Builder, param, ty: Type| {
        let (number, size) = (b.add_param(param), b.integer(Type::I64, ty.size().into()));
        let (base, bytes) = (b.param(number), b.binary(BinaryOp::Mul, item, size));
        Place::Global(b.offset(base, bytes), 0)
    };
    let operands = [(); N].map(|()| place(&mut b, Param::ReadOnly, from)).map(|p| b.load(p, from));
    for result in function(&mut b, operands) {
        let place = place(&mut b, Param::Mutable, to);
        b.store(place, result);
    }
    let kernel: Kernel = b.finish("test".into(), THREADS as u32, 0);

    let per_group = THREADS * usize::from(from.lanes);
    let length = rows.len().next_multiple_of(per_group);
    let [from_size, to_size] = [from, to].map(|ty| ty.scalar.size() as usize);
    let column = |n: usize| {
        let padded = rows.iter().cycle().take(length);
        padded.flat_map(|row| row[n].to_le_bytes().into_iter().take(from_size)).collect()
    };
    let mut memory: Vec<Vec<u8>> = (0..N).map(column).collect();
    memory.resize(N + M, vec![0; length * to_size]);
    let arrays = (0..N).map(Operand::Input).chain((0..M).map(Operand::Output));
    let launch = Launch {
        kernel: 0,
        groups: Expr::Const((length / per_group) as i64),
        arguments: arrays.map(Argument::Array).collect(),
        transforms_per_workgroup: 1,
    };
    let (kernels, launches) = (vec![kernel], vec![launch]);
    let program = Program { kernels, launches, tables: Vec::new(), workspace: Expr::Const(0) };
    let places: Vec<_> = (0..N + M).map(|allocation| (allocation, 0)).collect();
    let (inputs, outputs) = places.split_at(N);
    interpret(&program, &target(true), &Bindings::default(), &mut memory, inputs, outputs)
        .unwrap_or_else(|error| panic!("{error}"));
    let read = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let row = |row| std::array::from_fn(|m| read(&memory[N + m][row * to_size..][..to_size]));
    (0..rows.len()).map(row).collect()
}

fn to_bits(scalar: Scalar, x: f64) -> u64 {
    if scalar == F32 { (x as f32).to_bits().into() } else { x.to_bits() }
}

fn from_bits(scalar: Scalar, bits: u64) -> f64 {
    if scalar == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn rounded(scalar: Scalar, x: f64) -> f64 {
    from_bits(scalar, to_bits(scalar, x))
}

fn identical(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// Each row, rounded to the type, with its results. All numbers of lanes must give the same.
fn evaluate<const N: usize, const M: usize>(
    scalar: Scalar,
    rows: impl IntoIterator<Item = [f64; N]>,
    function: impl Fn(&mut Builder, [Value; N]) -> [Value; M],
) -> Vec<([f64; N], [f64; M])> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|x| to_bits(scalar, x))).collect();
    let number = |bits| from_bits(scalar, bits);
    let results = |ty| run([ty; 2], &rows, &function).into_iter().map(|row| row.map(number));
    let single: Vec<_> = results(scalar.by(1)).collect();
    for ty in [scalar.by(2), scalar.by(4)].into_iter().filter(|ty| ty.size() <= 16) {
        let mut pairs = results(ty).flatten().zip(single.iter().flatten());
        assert!(pairs.all(|(a, &b)| identical(a, b)), "{ty} differs from one lane");
    }
    rows.iter().map(|row| row.map(number)).zip(single).collect()
}

/// The error in units of the last place of `size`.
fn ulps(scalar: Scalar, actual: f64, exact: Wide, size: f64) -> f64 {
    if actual.is_infinite() && actual == rounded(scalar, exact.high) {
        return 0.0;
    }
    let last =
        if scalar == F32 { exponent(size).max(-126) - 23 } else { exponent(size).max(-1022) - 52 };
    scale((actual - exact.high - exact.low).abs(), -last)
}

/// Checks a function against `exact`, or against `standard` where a zero, an infinity or a NaN
/// goes in or comes out.
fn check<const N: usize>(
    scalar: Scalar,
    rows: impl IntoIterator<Item = [f64; N]>,
    function: impl Fn(&mut Builder, [Value; N]) -> Value,
    standard: impl Fn([f64; N]) -> f64,
    exact: impl Fn([f64; N]) -> Wide,
) {
    let mut worst = 0.0_f64;
    for (row, [actual]) in evaluate(scalar, rows, |b, operands| [function(b, operands)]) {
        let usual = standard(row);
        if row.iter().chain([&usual]).any(|&x| x == 0.0 || !x.is_finite()) {
            assert!(identical(actual, rounded(scalar, usual)), "{row:?} gives {actual:e}");
        } else {
            let exact = exact(row);
            let error = ulps(scalar, actual, exact, exact.high);
            assert!(error < 2.0, "{row:?} gives {actual:e}, {error} ulp from {exact:?}");
            worst = worst.max(error);
        }
    }
    println!("{scalar:?}: at most {worst:.3} ulp");
}

fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (0..COUNT as u64).map(move |n| {
        let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mix(mix(mix(seed << 40 | n)))
    })
}

fn between(seed: u64, low: f64, high: f64) -> impl Iterator<Item = f64> {
    noise(seed).map(move |bits| low + (high - low) * scale(bits as f64, -64))
}

/// Any bits, and so any exponent.
fn anything(scalar: Scalar, seed: u64) -> impl Iterator<Item = f64> {
    noise(seed).map(move |bits| from_bits(scalar, bits.rotate_left(32)))
}

fn subnormals(scalar: Scalar, seed: u64) -> impl Iterator<Item = f64> {
    let unused = if scalar == F32 { 40 } else { 11 };
    noise(seed).map(move |bits| from_bits(scalar, bits >> unused >> (bits % 20)))
}

/// Each number with its neighbours.
fn around(scalar: Scalar, numbers: impl IntoIterator<Item = f64>) -> impl Iterator<Item = f64> {
    let step = move |x, by| from_bits(scalar, to_bits(scalar, x).wrapping_add_signed(by));
    numbers.into_iter().flat_map(move |x| [-1, 0, 1].map(|by| step(x, by)))
}

fn edges(scalar: Scalar) -> Vec<f64> {
    let (least, most) = match scalar {
        F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::MIN_POSITIVE, f64::MAX),
    };
    let positive = [0.0, from_bits(scalar, 1), least, 1.0, 3.0, most, f64::INFINITY, f64::NAN];
    positive.into_iter().flat_map(|x| [x, -x]).collect()
}

fn singles(scalar: Scalar, hard: impl Iterator<Item = f64>) -> impl Iterator<Item = [f64; 1]> {
    hard.chain(edges(scalar)).chain(anything(scalar, 1)).chain(subnormals(scalar, 2)).map(|x| [x])
}

fn pairs(scalar: Scalar) -> Vec<[f64; 2]> {
    let all_edges =
        edges(scalar).into_iter().flat_map(|x| edges(scalar).into_iter().map(move |y| (x, y)));
    let alike = anything(scalar, 3).zip(between(4, -2.0, 2.0)).map(|(x, ratio)| (x, x * ratio));
    let pairs = all_edges
        .chain(alike)
        .chain(between(5, -4.0, 4.0).zip(between(6, -4.0, 4.0)))
        .chain(anything(scalar, 7).zip(anything(scalar, 8)))
        .chain(subnormals(scalar, 9).zip(subnormals(scalar, 10)));
    pairs.map(Into::into).collect()
}

#[test]
fn exponentials() {
    for (scalar, low, high) in [(F32, -104.0, 88.7), (F64, -745.2, 709.7)] {
        let hard = between(11, low - 2.0, high + 1.0)
            .chain(between(12, -1.0, 1.0))
            .chain(between(13, low - 1.0, low + 40.0))
            .chain(between(14, high, high + 0.1));
        let (standard, exact) = (|[x]: [f64; 1]| x.exp(), |[x]: [f64; 1]| reference::exp(x));
        check(scalar, singles(scalar, hard), |b, [x]| exp(b, x), standard, exact);
    }
}

#[test]
fn logarithms() {
    for scalar in [F32, F64] {
        let rows = || {
            let near_one = (0..53).flat_map(|k| [1.0 + scale(1.0, -k), 1.0 - scale(1.0, -k)]);
            let seams = around(scalar, near_one.chain([SQRT_2, SQRT_2 / 2.0]));
            singles(scalar, seams.chain(between(15, 0.3, 3.0)).chain(between(16, 0.7, 1.5)))
        };
        check(scalar, rows(), |b, [x]| log(b, x), |[x]| x.ln(), |[x]| reference::log(x));
        let exact = |[x]: [f64; 1]| reference::log(x) / reference::log(10.0);
        check(scalar, rows(), |b, [x]| log10(b, x), |[x]| x.log10(), exact);
        let powers = evaluate(scalar, (0..=10).map(|k| [10f64.powi(k)]), |b, [x]| [log10(b, x)]);
        assert!((0..).zip(powers).all(|(k, (_, [result]))| result == f64::from(k)));
    }
}

#[test]
fn functions_near_zero() {
    for scalar in [F32, F64] {
        let rows = || {
            let small = between(31, -60.0, 0.0).map(f64::exp2).flat_map(|x| [x, -x]);
            singles(scalar, small.chain(between(32, -1.0, 1.0)).chain(between(33, -25.0, 25.0)))
        };
        let short = || rows().filter(|[x]| !(80.0..f64::MAX).contains(&x.abs()));
        check(scalar, short(), |b, [x]| expm1(b, x), |[x]| x.exp_m1(), |[x]| reference::expm1(x));
        check(scalar, rows(), |b, [x]| log1p(b, x), |[x]| x.ln_1p(), |[x]| reference::log1p(x));
        check(scalar, rows(), |b, [x]| tanh(b, x), |[x]| x.tanh(), |[x]| reference::tanh(x));
        let at_edges = |[x]: [f64; 1]| if x == 0.0 { x } else { x.signum() };
        check(scalar, rows(), |b, [x]| erf(b, x), at_edges, |[x]| reference::erf(x));
    }
}

#[test]
fn powers() {
    for (scalar, range) in [(F32, 80.0), (F64, 690.0)] {
        let bases = between(34, -20.0, 20.0).chain(between(35, -0.01, 0.01)).map(f64::exp2);
        let far = bases.zip(between(36, -range, range).chain(between(37, -range, range)));
        let near = between(38, 0.0, 4.0).zip(between(39, -4.0, 4.0)).map(Into::into);
        let whole = between(40, -4.0, 0.0).zip(between(41, -9.0, 9.0)).map(|(x, y)| [x, y.round()]);
        let is_edge = |x: &f64| *x == 0.0 || !x.is_finite();
        let edges = pairs(scalar).into_iter().filter(|row| row.iter().any(is_edge));
        let rows = far.map(|(x, y)| [x, y / x.ln()]).chain(near).chain(whole).chain(edges);
        check(
            scalar,
            rows,
            |b, [x, y]| pow(b, x, y),
            |[x, y]| x.powf(y),
            |[x, y]| reference::pow(x, y),
        );
        let exact = |[x]: [f64; 1]| reference::log(x) / reference::log(2.0);
        check(
            scalar,
            singles(scalar, between(42, 0.3, 3.0)),
            |b, [x]| log2(b, x),
            |[x]| x.log2(),
            exact,
        );
    }
}

#[test]
fn roundings_and_remainders_are_exact() {
    for scalar in [F32, F64] {
        let rows = singles(scalar, around(scalar, (-6..6).map(|k| f64::from(k) / 2.0)));
        for ([x], found) in evaluate(scalar, rows, |b, [x]| [floor(b, x), ceil(b, x), trunc(b, x)])
        {
            let expected = [x.floor(), x.ceil(), x.trunc()];
            assert!(found.into_iter().zip(expected).all(|it| identical(it.0, it.1)), "{x:e}");
        }
        for ([x, y], [found]) in evaluate(scalar, pairs(scalar), |b, [x, y]| [remainder(b, x, y)]) {
            let expected = match x % y {
                0.0 => 0_f64.copysign(y),
                rest if (rest < 0.0) != (y < 0.0) => rounded(scalar, rest + y),
                rest => rest,
            };
            assert!(identical(found, expected), "{x:e} % {y:e} is {found:e}");
        }
    }
}

#[test]
fn sines_and_cosines() {
    // The numbers of each precision that come nearest to a multiple of π/2, in all and in the
    // range of the short reduction.
    let nearest =
        [scale(16367173.0, 72), 252.89821, scale(6381956970095103.0, 797), 45.553093477052];
    for scalar in [F32, F64] {
        let rows = || {
            let multiples = between(17, 0.0, 42.0).map(|k| k.exp2().round() * FRAC_PI_2);
            let seams = nearest.into_iter().chain([FRAC_PI_4, scale(1.0, 17), scale(1.0, 40)]);
            let moderate = between(18, -7.0, 7.0).chain(between(19, 0.0, 42.0).map(f64::exp2));
            singles(scalar, around(scalar, seams.chain(multiples)).chain(moderate))
        };
        let exact = |part: usize| move |[x]: [f64; 1]| reference::sin_cos(x)[part];
        check(scalar, rows(), |b, [x]| sin_cos(b, x).0, |[x]| x.sin(), exact(0));
        check(scalar, rows(), |b, [x]| sin_cos(b, x).1, |[x]| x.cos(), exact(1));
    }
}

#[test]
fn angles_and_magnitudes() {
    for scalar in [F32, F64] {
        let (standard, exact) =
            (|[y, x]: [f64; 2]| y.atan2(x), |[y, x]: [f64; 2]| reference::atan2(y, x));
        check(scalar, pairs(scalar), |b, [y, x]| atan2(b, y, x), standard, exact);
        let standard = |[x, y]: [f64; 2]| match x.is_infinite() || y.is_infinite() {
            // The C library's answer depends on whether a NaN is quiet.
            true => f64::INFINITY,
            false => x.hypot(y),
        };
        let exact = |[x, y]: [f64; 2]| reference::hypot(x, y);
        check(scalar, pairs(scalar), |b, [x, y]| hypot(b, x, y), standard, exact);
    }
}

#[test]
fn extremes_propagate_nans() {
    for scalar in [F32, F64] {
        let both = |b: &mut Builder, [x, y]: [Value; 2]| [min(b, x, y), max(b, x, y)];
        for ([x, y], results) in evaluate(scalar, pairs(scalar), both) {
            match x.is_nan() || y.is_nan() {
                true => assert!(results.iter().all(|result| result.is_nan())),
                false => assert_eq!(results, [x.min(y), x.max(y)]),
            }
        }
    }
}

fn quotients(
    scalar: Scalar,
    rows: impl IntoIterator<Item = [f64; 4]>,
) -> Vec<([f64; 4], [f64; 2])> {
    evaluate(scalar, rows, |b, [p, q, r, s]| divide(b, (p, q), (r, s)).into())
}

#[test]
fn quotients_are_accurate_at_any_scale() {
    for scalar in [F32, F64] {
        let pairs = pairs(scalar);
        let rows = [1, 37, COUNT + 1].into_iter().flat_map(|distance| {
            let divisors = pairs.iter().cycle().skip(distance);
            pairs.iter().zip(divisors).map(|(&[a, b], &[c, d])| [a, b, c, d])
        });
        let mut worst = 0.0_f64;
        for (row, actual) in quotients(scalar, rows) {
            if row.iter().all(|x| x.is_finite()) && row[2..] != [0.0; 2] {
                let exact = reference::divide(row);
                let size = exact[0].high.abs().max(exact[1].high.abs());
                for (actual, exact) in actual.into_iter().zip(exact) {
                    let error = ulps(scalar, actual, exact, size);
                    assert!(error < 2.0, "{row:?} gives {actual:e}, {error} ulp from {exact:?}");
                    worst = worst.max(error);
                }
            }
        }
        println!("{scalar:?}: at most {worst:.3} ulp");
    }
}

#[test]
fn quotients_have_the_special_values_of_numpy() {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let cases = [
        ([1.0, -2.0, 0.0, -0.0], [inf, -inf]),
        ([6.0, 8.0, 0.0, 2.0], [4.0, -3.0]),
        ([1.0, 0.0, 0.0, 0.0], [inf, nan]),
        ([0.0, 0.0, 0.0, 0.0], [nan, nan]),
        ([1.0, 1.0, inf, 0.0], [0.0, 0.0]),
        ([1.0, 2.0, 1.0, -inf], [0.0, 0.0]),
        ([1.0, 1.0, inf, inf], [nan, nan]),
        ([inf, 0.0, 1.0, 0.0], [inf, nan]),
        ([inf, 1.0, 1.0, 2.0], [inf, -inf]),
        ([1.0, inf, 2.0, -1.0], [-inf, inf]),
        ([nan, 1.0, 1.0, 1.0], [nan, nan]),
        ([1.0, 1.0, 0.0, nan], [nan, nan]),
    ];
    for scalar in [F32, F64] {
        for ((row, actual), (_, wanted)) in quotients(scalar, cases.map(|c| c.0)).iter().zip(cases)
        {
            let same = |n: usize| identical(actual[n] + 0.0, wanted[n]);
            assert!(same(0) && same(1), "{row:?} gives {actual:?}");
        }
    }
}

/// The number that the bits of a storage type stand for, by its definition.
fn decode(dtype: DType, bits: u64) -> f64 {
    let (sign, field, fraction) = (bits >> 15, (bits >> 10 & 31) as i32, (bits & 1023) as f64);
    match dtype {
        DType::Uint8 => bits as f64,
        DType::Int8 => (bits as i8).into(),
        DType::Int16 => (bits as i16).into(),
        DType::Bfloat16 => from_bits(F32, bits << 16),
        _ if sign == 1 => -decode(dtype, bits & 0x7fff),
        _ if field == 31 => [f64::INFINITY, f64::NAN][usize::from(fraction > 0.0)],
        _ if field == 0 => scale(fraction, -24),
        _ => scale(1024.0 + fraction, field - 25),
    }
}

/// The nearest number that a storage type holds.
fn nearest(dtype: DType, x: f64) -> f64 {
    let integer = |low: f64, high: f64| match x.is_nan() {
        true => 0.0,
        false => x.round_ties_even().clamp(low, high) + 0.0,
    };
    let float = |x: f64, fraction_bits: i32, max_exponent: i32| {
        let last = exponent(x).clamp(1 - max_exponent, max_exponent) - fraction_bits;
        let near = scale(scale(x, -last).round_ties_even(), last);
        if near.abs() >= scale(2.0, max_exponent) { near * f64::INFINITY } else { near }
    };
    match dtype {
        DType::Uint8 => integer(0.0, 255.0),
        DType::Int8 => integer(-128.0, 127.0),
        DType::Int16 => integer(-32768.0, 32767.0),
        DType::Bfloat16 => float(rounded(F32, x), 7, 127),
        _ => float(x, 10, 15),
    }
}

#[test]
fn storage_conversions_are_exact() {
    use DType::{Bfloat16, Float16, Int8, Int16, Uint8};
    let types = [(Uint8, I8), (Int8, I8), (Int16, I16), (Bfloat16, I16), (Float16, I16)];
    let cases = types.map(|pair| (pair, false)).into_iter().chain([((Float16, I16), true)]);
    for (((dtype, stored), half_floats), scalar) in cases.flat_map(|c| [(c, F32), (c, F64)]) {
        let (target, [short, long]) = (target(half_floats), [stored.by(1), scalar.by(1)]);
        let all: Vec<[u64; 1]> = (0..1 << (8 * stored.size())).map(|bits| [bits]).collect();
        let widened = run([short, long], &all, |b, [x]| [widen(b, &target, x, dtype, scalar)]);
        for ([bits], [result]) in all.iter().zip(widened) {
            assert!(identical(from_bits(scalar, result), decode(dtype, *bits)), "{dtype:?} {bits}");
        }
        // Every tie, with its neighbours.
        let ties = all.iter().map(|&[bits]| (decode(dtype, bits) + decode(dtype, bits + 1)) / 2.0);
        let numbers = singles(scalar, around(scalar, ties.chain([65520.0, -0.5])));
        let rows: Vec<_> = numbers.map(|[x]| [to_bits(scalar, x)]).collect();
        let narrowed = run([long, short], &rows, |b, [x]| [narrow(b, &target, x, dtype)]);
        for ([x], [bits]) in rows.into_iter().zip(narrowed) {
            let x = from_bits(scalar, x);
            assert!(
                identical(decode(dtype, bits), nearest(dtype, x)),
                "{x:e} to {dtype:?}: {bits}"
            );
        }
    }
}
