//! Solves Poisson's equation for charges in a periodic square, and draws the potential.
//!
//! ```text
//! cargo run --release --example poisson -- out.png
//! ```

mod common;

use std::f64::consts::TAU;
use std::process::ExitCode;

use fftsmith::{Device, fft_kernel};
use ndarray::Array2;

const N: usize = 512;
/// The distance between grid points, in a square of side 1.
const SPACING: f64 = 1.0 / N as f64;
/// Each with its position, x then y. They sum to zero, as a periodic solution needs.
const CHARGES: [(f64, [f64; 2]); 4] =
    [(1.0, [0.3, 0.35]), (-1.0, [0.7, 0.3]), (0.6, [0.65, 0.7]), (-0.6, [0.35, 0.72])];
const RADIUS: f64 = 0.03;

fft_kernel! {
    /// The potential of mean zero for which ∇²φ = −ρ: each mode is divided by |k|².
    fn solve(density: [f64; N, N]) -> [f64; N, N] {
        let ky = TAU * fftfreq(n = N, d = SPACING, dtype = f64);
        let kx = TAU * rfftfreq(n = N, d = SPACING, dtype = f64);
        let k2 = reshape(abs2(ky), shape = [N, 1]) + abs2(kx);
        irfft(rfft(density, axes = [0, 1]) * select(k2 == 0, 0, 1 / k2), axes = [0, 1])
    }
}

fn main() -> ExitCode {
    common::run("poisson OUT.png", |[output]| {
        let density = Array2::from_shape_fn((N, N), |(row, column)| {
            let clouds = CHARGES.map(|(charge, [x, y])| {
                let distance = f64::hypot(column as f64 * SPACING - x, row as f64 * SPACING - y);
                charge * (-0.5 * (distance / RADIUS).powi(2)).exp() / (TAU * RADIUS * RADIUS)
            });
            clouds.iter().sum::<f64>()
        });

        let mut potential = Array2::zeros((N, N));
        solve(&Device::best()?)?.run(&density, &mut potential)?;

        // Rounding to steps shows the lines of equal potential.
        let steps = potential.mapv(|phi: f64| (40.0 * phi).round() as f32);
        common::write_heat_map(&output, &steps, -14.0..14.0)
    })
}
