//! RustFFT's plans for the CPU benchmark. RustFFT is generic, so its code takes the optimization
//! level of the crate that names a precision. This crate does, and is optimized in every profile.

use std::sync::Arc;

use rustfft::FftPlanner;
pub use rustfft::{Fft, FftNum};

/// The forward transform of `n` points in single precision.
#[inline(never)]
pub fn single(n: usize) -> Arc<dyn Fft<f32>> {
    FftPlanner::new().plan_fft_forward(n)
}

/// The same in double precision.
#[inline(never)]
pub fn double(n: usize) -> Arc<dyn Fft<f64>> {
    FftPlanner::new().plan_fft_forward(n)
}
