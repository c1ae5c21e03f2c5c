//! An FFT compiler.
