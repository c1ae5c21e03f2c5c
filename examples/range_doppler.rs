//! Finds simulated radar targets far below the noise, and draws their range-Doppler map: range to
//! the right, Doppler frequency upwards with zero in the middle.
//!
//! ```text
//! cargo run --release --example range_doppler -- out.png
//! ```

mod common;

use std::f32::consts::{PI, TAU};
use std::process::ExitCode;

use fftsmith::{Complex, Device, fft_kernel};
use ndarray::{Array2, s};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const PULSES: usize = 128;
/// The samples that are received after each pulse, and those of the pulse itself.
const SAMPLES: usize = 1024;
const CHIRP: usize = 256;
/// The delays at which a whole echo is received.
const GATES: usize = SAMPLES - CHIRP + 1;
/// Padding to this many pulses gives a smoother picture.
const DOPPLERS: usize = 4 * PULSES;
/// A delay in samples, a Doppler frequency in cycles per pulse, and an amplitude.
const TARGETS: [(usize, f32, f32); 4] =
    [(120, 0.25, 0.2), (400, -0.125, 0.1), (430, -0.1, 0.06), (650, 0.0, 0.15)];

fft_kernel! {
    /// The power at each Doppler frequency and delay, in decibels over an echo of amplitude 1.
    fn range_doppler(echoes: [Complex<f32>; PULSES, SAMPLES], chirp: [Complex<f32>; CHIRP])
        -> [f32; DOPPLERS, GATES]
    {
        let reference = fft(pad(chirp, after = SAMPLES - CHIRP));
        let ranges = slice(ifft(fft(echoes) * conj(reference)), stop = GATES);
        let taper = reshape(window(kind = hann, n = PULSES, dtype = f32), shape = [PULSES, 1]);
        let map = fft(pad(ranges * taper, axis = 0, after = DOPPLERS - PULSES), axes = [0]);
        10 * log10(abs2(fftshift(map, axes = [0]) * (2 / (PULSES * CHIRP))))
    }
}

fn main() -> ExitCode {
    common::run("range_doppler OUT.png", |[output]| {
        // It sweeps a quarter of the band.
        let phase = |t: f32| 0.25 * PI * t * (t / CHIRP as f32 - 1.0);
        let chirp: Vec<_> = (0..CHIRP).map(|t| Complex::cis(phase(t as f32))).collect();

        let mut map = Array2::zeros((DOPPLERS, GATES));
        range_doppler(&Device::best()?)?.run(&echoes(&chirp), &chirp, &mut map)?;
        common::write_heat_map(&output, &map, -46.0..-16.0)
    })
}

/// Noise, with a weak and delayed chirp from each target, whose phase turns from pulse to pulse.
fn echoes(chirp: &[Complex<f32>]) -> Array2<Complex<f32>> {
    let mut random = StdRng::seed_from_u64(1);
    let mut noise = || random.random_range(-1.0..1.0);
    let mut echoes =
        Array2::from_shape_simple_fn((PULSES, SAMPLES), || Complex::new(noise(), noise()));
    for (delay, doppler, amplitude) in TARGETS {
        for ((pulse, t), sample) in
            echoes.slice_mut(s![.., delay..delay + CHIRP]).indexed_iter_mut()
        {
            *sample += chirp[t] * Complex::from_polar(amplitude, TAU * doppler * pulse as f32);
        }
    }
    echoes
}
