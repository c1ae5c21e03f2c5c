//! Every length up to 4096, complex and real, in both precisions: a seeded sample, or all of them
//! with `FFTSMITH_SWEEP=all`.

use fftsmith_dsl::{Builder, DType, TransformOptions, Value};
use fftsmith_optimizer::arithmetic;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::harness::{Case, transform_bound};
use crate::targets;

fn lengths() -> Vec<usize> {
    if std::env::var_os("FFTSMITH_SWEEP").is_some_and(|value| value == "all") {
        return (1..=4096).collect();
    }
    let mut random = StdRng::seed_from_u64(4096);
    (1..=40).chain((0..24).map(|_| random.random_range(41..=4096))).chain([4096]).collect()
}

fn check(n: usize, dtype: DType, extent: usize, transform: impl Fn(Value) -> Value) {
    let builder = Builder::new("sweep");
    let y = transform(builder.input("x", dtype, ("batch", extent)));
    // Enough points for the error to be a fair average, and a last workgroup that is not full.
    let batch = if n < 256 { 2 * (256 / n) + 1 } else { 1 + n % 2 };
    let case = Case::new(builder.build([("y", y)]).unwrap(), &[batch as u64], n as u64);
    for target in targets::all() {
        case.check(&target, transform_bound(n, dtype));
    }
}

#[test]
fn sweep_of_lengths() {
    lengths().into_par_iter().with_max_len(1).for_each(|n| {
        for real in [DType::Float32, DType::Float64] {
            let complex = arithmetic(real, true);
            check(n, complex, n, |x| x.fft());
            check(n, complex, n, |x| x.ifft());
            check(n, real, n, |x| x.rfft());
            check(n, complex, n / 2 + 1, |x| x.irfft_with(TransformOptions::new().n(n)));
        }
    });
}
