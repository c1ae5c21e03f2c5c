//! Tests of the simulator on code that clang compiled and lld linked.

mod arithmetic;
mod checks;
mod fft;
mod hip_api;
mod toolchain;
