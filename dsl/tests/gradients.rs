//! The gradient of each operation, and of that gradient, against central differences.

use fftsmith_dsl::DType::{Complex128, Float16, Float64, Int32, Int64};
use fftsmith_dsl::model::{Array, Op, dag, evaluate};
use fftsmith_dsl::{
    Builder, DType, Graph, Norm, PadMode, PadOptions, SliceOptions, TransformOptions, Value,
};
use num_complex::Complex64;

/// Numbers from 0.2 to 1.2 in magnitude that do not repeat.
fn data(shape: &[usize], dtype: DType, seed: usize) -> Array {
    let number = |i: usize| {
        let x = (i * i + 977 * seed + 1) as f64 * 0.618_033_988_749 % 2.0 - 1.0;
        x + 0.2 * x.signum()
    };
    let element = |i| Complex64::new(number(i), number(i + 500) * f64::from(dtype.is_complex()));
    Array { shape: shape.into(), data: (0..shape.iter().product()).map(element).collect() }
}

/// Compares every partial derivative, and gives the gradient with its inputs.
fn compare(graph: &Graph, inputs: &[Array]) -> (Graph, Vec<Array>) {
    let gradient = graph.gradient(graph.inputs().iter().map(|it| it.name())).unwrap();
    let outputs = evaluate(graph, inputs).unwrap().into_iter().zip(graph.outputs()).enumerate();
    let seeds = Vec::from_iter(
        outputs.map(|(i, (y, port))| data(&y.shape, port.dtype(), 7 + i + inputs.len())),
    );
    let all = [inputs, &seeds].concat();
    let found = evaluate(&gradient, &all).unwrap();
    for (place, port) in graph.inputs().iter().enumerate() {
        assert_eq!(found[place].shape, inputs[place].shape);
        assert_eq!(gradient.outputs()[place].dtype(), port.dtype());
        for (i, found) in found[place].data.iter().enumerate() {
            let loss = |step: Complex64| {
                let mut moved = inputs.to_vec();
                moved[place].data[i] += step;
                let outputs = evaluate(graph, &moved).unwrap();
                let pairs =
                    outputs.iter().zip(&seeds).flat_map(|(y, w)| y.data.iter().zip(&w.data));
                pairs.map(|(y, w)| (y * w.conj()).re).sum::<f64>()
            };
            let slope = |unit: Complex64| (loss(unit * 1e-6) - loss(unit * -1e-6)) / 2e-6;
            let imaginary = if port.dtype().is_complex() { slope(Complex64::I) } else { 0.0 };
            let expected = Complex64::new(slope(1.0.into()), imaginary);
            let is_close = (found - expected).norm() <= 1e-6 * (1.0 + expected.norm());
            assert!(is_close, "{found} for {expected} at {place}, {i} of {}", graph.to_json());
        }
    }
    (gradient, all)
}

type Rule<'r> = &'r dyn for<'b> Fn(&'b Builder, Value<'b>, Value<'b>) -> Value<'b>;

/// For `x` of this shape and `h` of its last axis, with extents that are numbers and names.
fn check(types: [DType; 2], [rows, n]: [usize; 2], rule: Rule) {
    for is_named in [false, true] {
        let b = Builder::new("case");
        let (x, h) = match is_named {
            true => (b.input("x", types[0], ["rows", "n"]), b.input("h", types[1], ["n"])),
            false => (b.input("x", types[0], [rows, n]), b.input("h", types[1], [n])),
        };
        let graph = b.build([("y", rule(&b, x, h))]).unwrap();
        let inputs = [data(&[rows, n], types[0], 0), data(&[n], types[1], 1)];
        let (gradient, inputs) = compare(&graph, &inputs);
        compare(&gradient, &inputs);
    }
}

macro_rules! check_each {
    ($types:expr, |$b:ident, $x:ident, $h:ident| $($rule:expr),+ $(,)?) => {$(
        check($types, [2, 5], &|$b, $x, $h| {
            let _ = ($b, $x, $h);
            $rule
        });
    )+};
}

const MIXED: [[DType; 2]; 4] =
    [[Float64; 2], [Complex128; 2], [Float64, Complex128], [Complex128, Float64]];

#[test]
fn pointwise() {
    let z = Complex64::new(0.5, -2.0);
    for types in MIXED {
        check_each!(types, |b, x, h| -x, x.conj(), x.exp(), x.real(), x.imag(), x.abs(), x.abs2());
        check_each!(types, |b, x, h| x.arg(), (x + 2).log(), (x + 2).sqrt(), x.cast(Complex128));
        check_each!(types, |b, x, h| x + h, x - h, x * h, x / h, x * z, z / x, x * x.real().gt(0));
        check_each!(types, |b, x, h| (x + 2).pow(h), x.pow(3), x.pow(2), x.pow(1), x.pow(0));
        check_each!(types, |b, x, h| (x + 2).pow(z), x.real().lt(0).select(x, h));
    }
    let types = [Float64; 2];
    check_each!(types, |b, x, h| x.abs().log2(), x.abs().log10(), x.abs().log1p(), x.expm1());
    check_each!(types, |b, x, h| x.sin(), x.cos(), x.tanh(), x.erf(), x.sign() * h, x.floor() * h);
    check_each!(types, |b, x, h| x.ceil(), x.trunc(), x.round(), x.floor_divide(h), x % h);
    check_each!(types, |b, x, h| x.min(h), x.max(h), x.max(0), x.arctan2(h), x.arctan2(2));
    check_each!(types, |b, x, h| b.complex(x, h), b.complex(1, x), x.clip(h, 0.5), x.clip(-0.5, h));
    check_each!(types, |b, x, h| x * b
        .rfftfreq(6, h.abs().sum([0], false), Float64)
        .sum([0], false));
}

#[test]
fn transforms() {
    for norm in [Norm::Backward, Norm::Ortho, Norm::Forward] {
        for (axes, n) in [(&[1][..], 4), (&[1], 5), (&[0, 1], 4), (&[1, 0], 3)] {
            let options = || TransformOptions::new().axes(axes.iter().copied()).norm(norm);
            let (shape, real) = ([3, n], [Float64; 2]);
            for types in [real, [Complex128; 2]] {
                check(types, shape, &|_, x, _| x.fft_with(options()));
                check(types, shape, &|_, x, _| x.ifft_with(options()));
                check(types, shape, &|_, x, _| x.irfft_with(options()));
            }
            check(real, shape, &|_, x, _| x.rfft_with(options()));
            for number in 1..=4 {
                check(real, shape, &|_, x, _| x.dct_with(options().dct_type(number)));
                check(real, shape, &|_, x, _| x.idct_with(options().dct_type(number)));
                check(real, shape, &|_, x, _| x.dst_with(options().dct_type(number)));
                check(real, shape, &|_, x, _| x.idst_with(options().dct_type(number)));
            }
        }
    }
    let odd = || TransformOptions::new().n(9);
    check([Complex128; 2], [1, 5], &|_, x, _| x.irfft_with(odd()));
}

#[test]
fn moves() {
    use PadMode::{Constant, Edge, Reflect, Symmetric, Wrap, Zero};
    let slice = SliceOptions::new;
    for types in [[Float64; 2], [Complex128, Float64]] {
        for mode in [Zero, Constant, Reflect, Edge, Wrap, Symmetric] {
            for (before, after) in [(0, 2), (4, 3), (5, 0), (12, 7)] {
                let options = || PadOptions::new().before(before).after(after).mode(mode);
                check_each!(types, |b, x, h| x.pad(options()));
            }
        }
        check_each!(types, |b, x, h| x
            .pad(PadOptions::new().axis(0).after(1).mode(Constant).value(3.0)));
        for (start, stop, step) in [(1, 4, 1), (-2, 9, 1), (7, 9, 1), (0, 5, 2), (4, 0, -3)] {
            let options = || slice().start(start).stop(stop).step(step);
            check_each!(
                types,
                |b, x, h| x.slice(options()),
                x.set_slice(h.slice(options()), options())
            );
        }
        check_each!(types, |b, x, h| x.roll(1, 2), x.fftshift([0, 1]), x.ifftshift([1]));
        check_each!(types, |b, x, h| x.frames(1, 3, 2).transpose([2, 0, 1]), x.reshape([-1]));
        check_each!(types, |b, x, h| x.frames(1, 2, 2), x.overlap_add(0, 2), x.overlap_add(0, 7));
        check_each!(types, |b, x, h| b.concatenate([x, x * h], 1), b.stack([h, h * h], -1));
        check_each!(types, |b, x, h| x.sum([0, 1], true).broadcast_to([3, 2, 4]));
    }
}

#[test]
fn by_index() {
    fn listed(b: &Builder) -> Value<'_> {
        b.constant([1.0, -1.0, 1.0, 4.0, 0.0], Int32)
    }
    fn own(x: Value<'_>) -> Value<'_> {
        (x.real() * 1.7).floor().cast(Int64)
    }
    for types in [[Float64; 2], [Complex128, Float64]] {
        check_each!(types, |b, x, h| x.take(listed(b), 1), h.take(own(x), 0), x.take(1, 0));
        check_each!(types, |b, x, h| x.scatter(own(h), h, 1), x.scatter(1, h, 0));
        check_each!(types, |b, x, h| x.scatter_add(own(h), h, 1), h.scatter(own(x), x.real(), 0));
        check_each!(types, |b, x, h| x.take_along_axis(own(x), 1), x.put_along_axis(own(x), h, 1));
        check_each!(types, |b, x, h| x.add_along_axis(own(x), x * h, 1));
        check_each!(types, |b, x, h| h.reshape([1, -1]).take_along_axis(own(x), 1));
    }
}

#[test]
fn sums() {
    for types in MIXED {
        check_each!(types, |b, x, h| x.sum([0], false), x.mean([0, 1], true), x.cumsum(1));
        check_each!(types, |b, x, h| x.real().amax([1], false), x.real().amin([0, 1], false));
        check_each!(types, |b, x, h| x.matmul(h), h.matmul(h), x.transpose([1, 0]).matmul(x * h));
        check_each!(types, |b, x, h| b.einsum("ij,k->ki", x, h), b.einsum("...j,j", x, h));
        check_each!(types, |b, x, h| b.einsum("ij,j->i", x.sum([1], true), h));
    }
}

fn gradient_at(dtype: DType, x: &[Complex64], rule: impl Fn(Value) -> Value) -> Vec<Complex64> {
    let b = Builder::new("case");
    let graph = b.build([("y", rule(b.input("x", dtype, [x.len()])))]).unwrap();
    let x = Array { shape: vec![x.len()], data: x.into() };
    let mut seed = evaluate(&graph, std::slice::from_ref(&x)).unwrap().remove(0);
    seed.data.fill(1.0.into());
    evaluate(&graph.gradient(["x"]).unwrap(), &[x, seed]).unwrap().remove(0).data
}

#[test]
fn corners_follow_pytorch() {
    let real = |numbers: &[f64]| Vec::from_iter(numbers.iter().map(Complex64::from));
    let x = real(&[0.0, 2.0, -1.0, 2.0]);
    assert_eq!(gradient_at(Float64, &x, |x| x.amax([0], false)), real(&[0.0, 0.5, 0.0, 0.5]));
    assert_eq!(gradient_at(Float64, &x, |x| x.max(0)), real(&[0.5, 1.0, 0.0, 1.0]));
    assert_eq!(gradient_at(Float64, &x, |x| x.clip(0, 2)), real(&[1.0, 1.0, 0.0, 1.0]));
    for dtype in [Float64, Complex128] {
        assert_eq!(gradient_at(dtype, &x, |x| x.abs()), real(&[0.0, 1.0, -1.0, 1.0]));
        assert_eq!(gradient_at(dtype, &x, |x| x.arg())[0], 0.0.into());
    }
    // `irfft` ignores the imaginary parts of the first point and of the last.
    let ends = gradient_at(Complex128, &[Complex64::new(1.0, 2.0); 3], |x| x.irfft().abs2());
    assert_eq!([ends[0].im, ends[2].im], [0.0; 2]);
    assert!(ends[1].im != 0.0);
}

#[test]
fn only_what_is_wanted_is_computed() {
    let b = Builder::new("filter");
    let (x, h) = (b.input("x", Complex128, [8]), b.input("grad_x", Complex128, [8]));
    let (_, count) = (b.input("unused", Float16, [2]), b.input("count", Int32, ()));
    let graph = b.build([("y", (x.fft() * h).ifft()), ("twice", count * 2)]).unwrap();
    let gradient = graph.gradient(["x", "unused"]).unwrap();
    let transforms = dag(&gradient).nodes.iter().filter(|it| matches!(it.op, Op::Transform { .. }));
    assert_eq!(transforms.count(), 2);
    assert_eq!(gradient.to_json().matches("fft\", \"args").count(), 2);
    let names =
        |ports: &[fftsmith_dsl::Port]| Vec::from_iter(ports.iter().map(|it| it.name().to_owned()));
    assert_eq!(names(gradient.inputs()), ["x", "grad_x", "unused", "count", "grad_y"]);
    assert_eq!(names(gradient.outputs()), ["grad_x_", "grad_unused"]);
    assert_eq!(gradient.outputs()[1].dtype(), Float16);

    let refusal = |names: &[&str]| graph.gradient(names).unwrap_err().to_string();
    assert!(refusal(&["count"]).contains("a floating-point type"));
    assert!(refusal(&["z"]).contains("unknown input"));
    assert!(refusal(&[]).contains("one name or more"));
}
