//! Blurs an image of any size. For another filter, change `gain`.
//!
//! ```text
//! cargo run --release --example blur -- in.png out.png
//! ```

mod common;

use std::f64::consts::PI;
use std::process::ExitCode;

use fftsmith::{Device, fft_kernel};
use ndarray::Array3;

/// The standard deviation of the blur, in pixels.
const SIGMA: f32 = 4.0;

fft_kernel! {
    /// A Gaussian blur of each channel.
    ///
    /// The cosine transform mirrors the image at its edges, where `rfft` would wrap it around.
    fn blur(image: [u8; rows, columns, channels], sigma: f32) -> [u8; rows, columns, channels] {
        // Its frequencies are those of the mirrored image, which is twice as large.
        let fy = slice(rfftfreq(n = 2 * rows, dtype = f32), stop = rows);
        let fx = slice(rfftfreq(n = 2 * columns, dtype = f32), stop = columns);
        let f2 = reshape(abs2(fy), shape = [rows, 1, 1]) + reshape(abs2(fx), shape = [columns, 1]);
        let gain = exp(-2 * abs2(PI * sigma) * f2);
        idct(dct(image as f32, axes = [0, 1]) * gain, axes = [0, 1]) as u8
    }
}

fn main() -> ExitCode {
    common::run("blur IN.png OUT.png", |[input, output]| {
        let image = common::read_png(&input)?;
        let mut blurred = Array3::zeros(image.dim());
        blur(&Device::best()?)?.run(&image, SIGMA, &mut blurred)?;
        common::write_png(&output, &blurred)
    })
}
