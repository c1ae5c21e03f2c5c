//! The evaluator, against values from SciPy and against exact results.

use fftsmith_dsl::model::{Array, apply_cast, evaluate};
use fftsmith_dsl::{Builder, DType};
use num_complex::Complex;
use serde_json::{Value, json};

use crate::chain;

fn real(shape: &[usize], data: &[f64]) -> Array {
    Array { shape: shape.to_vec(), data: data.iter().map(Complex::from).collect() }
}

fn distance(a: &[Complex<f64>], b: &[Complex<f64>]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
}

fn norm(a: &[Complex<f64>]) -> f64 {
    distance(a, &vec![Complex::ZERO; a.len()])
}

/// The values are those of NumPy 2 and SciPy 1.17 in extended precision.
#[test]
fn every_operation_agrees_with_scipy() {
    let x = [real(&[2, 3], &[1.0, -2.0, 3.5, 0.25, 4.0, -1.5])];
    for case in serde_json::from_str::<Vec<Value>>(include_str!("scipy_values.json")).unwrap() {
        let graph = chain("float64", json!([2, 3]), case["nodes"].as_array().unwrap()).unwrap();
        let y = evaluate(&graph, &x).unwrap().remove(0);
        let part = |key: &str, i: usize| case[key][i].as_f64().unwrap_or(0.0);
        let count = case["re"].as_array().unwrap().len();
        let exact: Vec<_> =
            (0..count).map(|i| Complex::new(part("re", i), part("im", i))).collect();
        assert_eq!(json!(y.shape), case["shape"], "{case}");
        assert_eq!(graph.outputs()[0].dtype().is_complex(), case.get("im").is_some(), "{case}");
        assert!(distance(&y.data, &exact) <= f64::EPSILON * norm(&exact), "{case}: {y:?}");
    }
}

/// Σ j·ω^(jk) = n/(ω^k − 1), whose real part is −n/2: any error in a twiddle would show in it.
#[test]
fn the_spectrum_of_a_ramp_has_its_exact_real_part() {
    let graph = chain("float64", json!(["n"]), &[json!({"op": "fft"})]).unwrap();
    for n in (1..=130).chain([37 * 41, 4093, 4096, 6 * 1009, 30_030]) {
        let ramp: Vec<_> = (0..n).map(|j| j as f64).collect();
        let y = evaluate(&graph, &[real(&[n], &ramp)]).unwrap().remove(0).data;
        assert_eq!(y[0].re, (n * (n - 1) / 2) as f64, "{n}");
        for (k, z) in y.iter().enumerate().skip(1).take(n / 2) {
            assert_eq!((z.re, y[n - k].re), (n as f64 / -2.0, n as f64 / -2.0), "{n}, {k}");
            let cotangent = 1.0 / (std::f64::consts::PI * k as f64 / n as f64).tan();
            let error = z.im / (n as f64 / 2.0) - cotangent;
            assert!(error.abs() < 4.0 * f64::EPSILON * (1.0 + cotangent), "{n}, {k}");
        }
    }
}

#[test]
fn irfft_ignores_imaginary_parts_at_the_ends() {
    let graph = chain("complex128", json!([3]), &[json!({"op": "irfft"})]).unwrap();
    let data = vec![Complex::new(4.0, f64::NAN), Complex::new(0.0, 2.0), Complex::new(0.0, 7.0)];
    let y = evaluate(&graph, &[Array { shape: vec![3], data }]).unwrap();
    assert_eq!(y, [real(&[4], &[1.0, 0.0, 1.0, 2.0])]);
}

#[test]
fn sums_lose_nothing_and_keep_infinities() {
    let graph = chain("float64", json!([2, 3]), &[json!({"op": "sum", "axes": [1]})]).unwrap();
    let x = real(&[2, 3], &[1e20, 1.0, -1e20, 1.0, f64::INFINITY, 1.0]);
    assert_eq!(evaluate(&graph, &[x]).unwrap(), [real(&[2], &[1.0, f64::INFINITY])]);
}

#[test]
fn casts_round_once_and_saturate() {
    for (dtype, from, to) in [
        (DType::Int8, 0.5, 0.0),
        (DType::Int8, -2.5, -2.0),
        (DType::Int8, 127.6, 127.0),
        (DType::Uint8, -3.0, 0.0),
        (DType::Int16, f64::NAN, 0.0),
        (DType::Float16, 2049.0, 2048.0),
        (DType::Float16, 2049.0 + 1e-9, 2050.0),
        (DType::Float16, 65520.0, f64::INFINITY),
        (DType::Float16, 3e-8, 1.0 / 16_777_216.0),
        (DType::Bfloat16, 259.0, 260.0),
        (DType::Float32, 0.1, 0.1),
    ] {
        assert_eq!(apply_cast(dtype, from.into()).re, to, "{from} as {dtype}");
    }
}

#[test]
fn an_empty_batch_gives_empty_outputs() {
    let nodes = [json!({"op": "reshape", "shape": ["batch", -1, 3]}), json!({"op": "rfft"})];
    let graph = chain("float32", json!(["batch", 6]), &nodes).unwrap();
    assert_eq!(evaluate(&graph, &[real(&[0, 6], &[])]).unwrap(), [real(&[0, 2, 2], &[])]);
}

/// Nothing may recurse on the depth of a graph.
#[test]
fn a_long_chain_is_built_written_read_and_evaluated() {
    let b = Builder::new("chain");
    let y = (0..30_000).fold(b.input("x", DType::Float64, ()), |x, _| x + 1.0);
    let mut plan: Value = serde_json::from_str(&b.build([("y", y)]).unwrap().to_json()).unwrap();
    plan["nodes"].as_array_mut().unwrap().reverse();
    let graph = fftsmith_dsl::Graph::from_json(&plan.to_string()).unwrap();
    assert_eq!(evaluate(&graph, &[real(&[], &[2.0])]).unwrap(), [real(&[], &[30_002.0])]);
}
