//! Transforms and the shortest pipelines by name, such as `c2c-f32-4096` or `r2c-f64-84x84x72`.

use fftsmith::DType::{Complex64, Complex128, Float32, Float64};
use fftsmith::{Builder, Graph, Length, TransformOptions};

/// The frames whose power is averaged.
const FRAMES: usize = 96;

/// The transforms are `c2c`, `r2c`, `c2r` and `dct`. The pipelines are `filter` and `rfilter`, which
/// multiply a complex or a real signal's spectrum; `log`, the logarithm of a real one's power; and
/// `power`, the mean power of frames. The first axis is the named extent `batch`.
pub fn transform(name: &str) -> Option<Graph> {
    let [kind, precision, shape, ..] = Vec::from_iter(name.split('-'))[..] else { return None };
    let mut shape: Vec<usize> =
        shape.split('x').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let options = TransformOptions::new().axes(1..=shape.len() as i64);
    let [real, complex] = match precision {
        "f32" => [Float32, Complex64],
        "f64" => [Float64, Complex128],
        _ => return None,
    };
    let points = shape.pop()?;
    let half = [&shape[..], &[points / 2 + 1]].concat();
    shape.push(if kind == "c2r" { points / 2 + 1 } else { points });
    let item = shape.clone();
    let shape =
        Vec::from_iter(["batch".into()].into_iter().chain(shape.into_iter().map(Length::from)));
    let b = Builder::new(name);
    let y = match kind {
        "c2c" => b.input("x", complex, shape).fft_with(options),
        "r2c" => b.input("x", real, shape).rfft_with(options),
        "c2r" => b.input("x", complex, shape).irfft_with(options.n(points)),
        "dct" => b.input("x", real, shape).dct_with(options),
        "filter" => (b.input("x", complex, shape).fft_with(options.clone())
            * b.input("h", complex, item))
        .ifft_with(options),
        "rfilter" => (b.input("x", real, shape).rfft_with(options.clone())
            * b.input("h", complex, half))
        .irfft_with(options.n(points)),
        "log" => (b.input("x", real, shape).rfft_with(options).abs2() + 1.0).log(),
        "power" => b
            .input("x", real, ("batch", FRAMES * points))
            .frames(1, points, points / 2)
            .rfft()
            .abs2()
            .mean([1], false),
        _ => return None,
    };
    b.build([("y", y)]).ok()
}
