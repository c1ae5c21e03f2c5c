//! An FFT from another compiler, against the definition of the DFT.

use std::f64::consts::TAU;

use hip_sim::{Arch, Device, Launch};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::toolchain::{bytes, compile, floats, link, pointers};

const N: usize = 1024;
const BATCH: usize = 3;

fn relative_error(arch: &'static Arch, real: &str) -> f64 {
    let single = real == "float";
    let encode = |values: &[[f64; 2]]| match values.as_flattened() {
        values if single => bytes(&values.iter().map(|&x| x as f32).collect::<Vec<_>>()),
        values => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
    };
    let mut rng = StdRng::seed_from_u64(1);
    let input: Vec<_> =
        (0..BATCH * N).map(|_| [(); 2].map(|()| f64::from(rng.random::<f32>() - 0.5))).collect();
    let angles = (0..N).map(|k| -TAU * k as f64 / N as f64);
    let roots: Vec<_> = angles.map(|angle| [angle.cos(), angle.sin()]).collect();

    let device = Device::new(arch);
    let module = device.load(&link(&compile("fft.c", arch, &[&format!("-DREAL={real}")]), arch));
    let [from, table] = [&input, &roots].map(|values| device.upload(&encode(values)).unwrap());
    let to = device.allocate(encode(&input).len()).unwrap();
    let kernel = module.unwrap().kernel("fft").unwrap();
    kernel.launch(Launch::linear(BATCH as u32, 256), &pointers(&[&from, &to, &table])).unwrap();
    let output: Vec<f64> = match to.read().unwrap() {
        raw if single => floats(&raw).into_iter().map(f64::from).collect(),
        raw => raw.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect(),
    };

    let (mut error, mut norm) = (0.0, 0.0);
    for (index, got) in output.chunks(2).enumerate() {
        let (mut re, mut im) = (0.0, 0.0);
        for (j, [x, y]) in input[index / N * N..][..N].iter().enumerate() {
            let [c, s] = roots[index * j % N];
            (re, im) = (re + x * c - y * s, im + x * s + y * c);
        }
        error += (got[0] - re).powi(2) + (got[1] - im).powi(2);
        norm += re * re + im * im;
    }
    (error / norm).sqrt()
}

#[test]
fn shared_memory_fft_matches_the_dft() {
    for arch in Arch::all() {
        for (real, tolerance) in [("float", 3e-7), ("double", 3e-15)] {
            let error = relative_error(arch, real);
            assert!(error < tolerance, "{} {real}: {error:e}", arch.name);
        }
    }
}
