//! Exists so that Cargo builds `fftsmith-llvm-probe`, whose documentation says why.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
