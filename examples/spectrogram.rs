//! Draws the spectrogram of a recording: time to the right, frequency upwards.
//!
//! ```text
//! cargo run --release --example spectrogram -- /usr/share/sounds/alsa/Front_Center.wav out.png
//! ```

mod common;

use std::process::ExitCode;

use fftsmith::{Device, fft_kernel};
use ndarray::Array2;

const FRAME: usize = 1024;
const HOP: usize = 128;
const BINS: usize = FRAME / 2 + 1;

fft_kernel! {
    /// The power at each frequency in each frame, in decibels over a sine of amplitude 1.
    ///
    /// `samples` is a launch argument: one compilation serves recordings of any length.
    fn spectrogram(recording: [f32; samples]) -> [f32; BINS, _] {
        let frames = frames(recording, length = FRAME, hop = HOP);
        let spectra = rfft(frames * window(kind = hann, n = FRAME, dtype = f32)) * (4 / FRAME);
        transpose(10 * log10(max(abs2(spectra), 1e-12)))
    }
}

fn main() -> ExitCode {
    common::run("spectrogram RECORDING.wav OUT.png", |[input, output]| {
        let recording = common::read_wav(&input)?;
        let spare = recording.len().checked_sub(FRAME).ok_or("the recording is too short")?;

        let mut decibels = Array2::zeros((BINS, spare / HOP + 1));
        spectrogram(&Device::best()?)?.run(&recording, &mut decibels)?;
        common::write_heat_map(&output, &decibels, -100.0..-10.0)
    })
}
