//! Right-hand sides of spectral solvers, and whole steps of Runge and Kutta that call them four times.

use fftsmith::DType::{Complex64, Complex128, Float32, Float64};
use fftsmith::{Builder, Graph, GraphError, Length, TransformOptions, Value};

const TIME_STEP: f64 = 1e-3;

/// Gives the rate of change of each field.
type Rate = for<'b> fn(&'b Builder, &[Value<'b>], usize) -> Vec<Value<'b>>;

fn times_i<'b>(b: &'b Builder, z: Value<'b>) -> Value<'b> {
    b.complex(-z.imag(), z.real())
}

/// The vorticity of a flow in a plane.
fn vorticity<'b>(b: &'b Builder, fields: &[Value<'b>], n: usize) -> Vec<Value<'b>> {
    let (w, over) = (fields[0], TransformOptions::new().axes([1, 2]));
    let ky = b.fftfreq(n, 1.0 / n as f64, Float64).reshape([n, 1]);
    let kx = b.rfftfreq(n, 1.0 / n as f64, Float64);
    let squares = kx.abs2() + ky.abs2();
    let stream = w / squares.max(1.0);
    let [u, v, wx, wy] = [ky * stream, -kx * stream, kx * w, ky * w]
        .map(|it| times_i(b, it).irfft_with(over.clone()));
    let advection = (u * wx + v * wy).rfft_with(over);
    vec![squares.lt((n * n / 9) as f64).select(-advection, 0.0) - squares * 1e-4 * w]
}

/// The velocity of an incompressible flow in a box.
fn navier_stokes<'b>(b: &'b Builder, velocity: &[Value<'b>], n: usize) -> Vec<Value<'b>> {
    let (over, spacing) = (TransformOptions::new().axes(1..4), 1.0 / n as f64);
    let line = b.fftfreq(n, spacing, Float32);
    let k = [line.reshape([n, 1, 1]), line.reshape([n, 1]), b.rfftfreq(n, spacing, Float32)];
    let cross = |a: &[Value<'b>], b: &[Value<'b>]| {
        [0, 1, 2].map(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
    };
    let u = [0, 1, 2].map(|i| velocity[i].irfft_with(over.clone()));
    let curl = cross(&k, velocity).map(|it| times_i(b, it).irfft_with(over.clone()));
    let squares = k[0].abs2() + k[1].abs2() + k[2].abs2();
    let is_kept = squares.lt((n * n / 9) as f64);
    let force = cross(&u, &curl).map(|it| is_kept.select(it.rfft_with(over.clone()), 0.0));
    let pressure = (force[0] * k[0] + force[1] * k[1] + force[2] * k[2]) / squares.max(1.0);
    (0..3).map(|i| force[i] - pressure * k[i] - squares * 1e-3 * velocity[i]).collect()
}

fn moved<'b>(from: &[Value<'b>], rates: &[Value<'b>], share: f64) -> Vec<Value<'b>> {
    Vec::from_iter(from.iter().zip(rates).map(|(&x, &rate)| x + rate * (share * TIME_STEP)))
}

fn step<'b>(b: &'b Builder, rate: Rate, fields: &[Value<'b>], n: usize) -> Vec<Value<'b>> {
    let (mut rates, mut next) = (rate(b, fields, n), fields.to_vec());
    for (weight, ahead) in [(1.0, 0.5), (2.0, 0.5), (2.0, 1.0)] {
        next = moved(&next, &rates, weight / 6.0);
        rates = rate(b, &moved(fields, &rates, ahead), n);
    }
    moved(&next, &rates, 1.0 / 6.0)
}

/// The right-hand side of each solver, the update between two of those, and the step that has them all.
/// Their batch has about this many `elements`.
pub fn all(elements: usize) -> Result<Vec<(Graph, Option<usize>)>, GraphError> {
    let solvers: [(_, Rate, _, _, _, usize); 2] = [
        ("vorticity", vorticity, Complex128, 1, 2, 512),
        ("navier_stokes", navier_stokes, Complex64, 3, 3, 64),
    ];
    let mut graphs = Vec::new();
    for (name, rate, dtype, count, rank, n) in solvers {
        for part in ["rate", "update", "step"] {
            let b = &Builder::new(format!("{name}_{part}"));
            let mut shape: Vec<Length> = [vec!["batch".into()], vec![n.into(); rank]].concat();
            shape[rank] = (n / 2 + 1).into();
            let inputs = |name: &str| {
                Vec::from_iter(
                    (0..count).map(|i| b.input(&format!("{name}{i}"), dtype, shape.clone())),
                )
            };
            let fields = inputs("x");
            let results = match part {
                "rate" => rate(b, &fields, n),
                "step" => step(b, rate, &fields, n),
                _ => {
                    let [next, rates] = ["next", "rate"].map(inputs);
                    [moved(&next, &rates, 1.0 / 3.0), moved(&fields, &rates, 0.5)].concat()
                }
            };
            let named = results.into_iter().enumerate().map(|(i, it)| (format!("y{i}"), it));
            graphs.push((b.build(named)?, Some((elements / n.pow(rank as u32)).max(1))));
        }
    }
    Ok(graphs)
}
