//! AMD's kernels keep to their budget, as the simulator counts it. `benches/amd` has many more.

#[path = "../../benches/amd/simulation.rs"]
mod simulation;

use fftsmith::DType::{Complex64, Complex128};
use fftsmith::{Builder, SliceOptions};

use simulation::{compile, count};

#[test]
fn transforms_keep_to_the_budget() {
    // Rows of twins, odd rows, a permuted layout, the same in two rounds, and an odd first radix.
    let cases = [
        (100, Complex64),
        (243, Complex64),
        (4096, Complex64),
        (4096, Complex128),
        (1000, Complex128),
    ];
    for arch in ["gfx942", "gfx1100"] {
        for (length, dtype) in cases {
            let it = count(length, dtype, arch).unwrap();
            let room = it.registers <= 128 && it.scratch_bytes == 0 && it.share <= 0.5;
            assert!(room && it.conflicts <= 0.1 && it.traffic <= 1.1, "{length} {arch}: {it:?}");
        }
    }
}

#[test]
fn a_transform_that_fits_a_wave_has_no_barrier() {
    for (arch, wave) in [("gfx942", 64), ("gfx1100", 32)] {
        let it = count(256, Complex64, arch).unwrap();
        assert_eq!((it.threads, it.rows, it.barriers), (wave, wave as usize / 16, 0), "{it:?}");
        assert!(it.lds_bytes > 0, "{it:?}");
    }
}

#[test]
fn a_sweep_moves_two_points_with_each_instruction() {
    // A load and a store for each two points, and no table.
    assert_eq!(count(16, Complex64, "gfx942").unwrap().instructions[2], 16.0);
}

#[test]
fn gfx950_holds_a_longer_transform_than_gfx942() {
    let b = Builder::new("long");
    let graph = b.build([("y", b.input("x", Complex128, ("batch", 10_000)).fft())]).unwrap();
    let launches = ["gfx942", "gfx950"].map(|arch| {
        compile(&graph, &fftsmith_backend_amdgpu::target(arch).unwrap()).unwrap().launches.len()
    });
    assert_eq!(launches, [2, 1]);
}

#[test]
fn a_real_correlation_needs_no_scratch() {
    let b = Builder::new("correlate");
    let blocks = b.input("x", fftsmith::DType::Float32, ["samples"]).frames(-1, 4096, 3072);
    let reference = b.input("h", fftsmith::DType::Float32, [4096]).rfft();
    let y = (blocks.rfft() * reference.conj()).irfft().slice(SliceOptions::new().stop(3072));
    let target = fftsmith_backend_amdgpu::target("gfx942").unwrap();
    for kernel in compile(&b.build([("y", y)]).unwrap(), &target).unwrap().kernels {
        assert_eq!(kernel.resources.unwrap().scratch_bytes, 0, "{}", kernel.name);
    }
}
