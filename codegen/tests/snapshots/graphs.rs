//! Varied graphs: transforms of every kind and size, pipelines, reductions, and other layouts.

use fftsmith::DType::{Complex64, Float32, Float64};
use fftsmith::{Builder, Graph, TransformOptions, Value};
use fftsmith_optimizer::{Aliasing, LayoutClass};

use crate::{transforms, workloads};

/// The kind, the bits and the shape of each transform of a batch, and then any layout.
const TRANSFORMS: &str = "
    c2c-f32-8 c2c-f32-17 c2c-f32-37 c2c-f32-100 c2c-f64-168 c2c-f32-256 c2c-f64-323 c2c-f32-1000
    c2c-f64-1009 c2c-f32-1331 c2c-f64-3000 c2c-f32-4096 c2c-f64-8192 c2c-f32-10007 c2c-f32-16384
    c2c-f64-16875 c2c-f32-65536 c2c-f32-65537 c2c-f64-100000 c2c-f32-1048576 c2c-f64-1000003
    c2c-f32-400009 c2c-f32-16777216 c2c-f64-64x64 c2c-f32-256x256 c2c-f32-1080x1920 c2c-f64-4096x4096
    c2c-f32-16x16x16 c2c-f64-100x100x100 c2c-f32-256x256x256
    r2c-f32-400 r2c-f64-1001 r2c-f32-4096 r2c-f32-48000 r2c-f64-765450 r2c-f32-1024x1024
    r2c-f64-84x84x72 c2r-f32-512 c2r-f64-1048576 dct-f32-8x8 dct-f64-1000
    c2c-f32-1024-strided c2c-f64-512x512-strided r2c-f32-65536-strided c2c-f32-65536-inplace
    r2c-f32-128x128-inplace";

fn graph(name: &str, output: impl for<'b> FnOnce(&'b Builder) -> Value<'b>) -> Graph {
    let b = Builder::new(name);
    b.build([("y", output(&b))]).unwrap()
}

fn transform(name: &str) -> (Graph, LayoutClass) {
    let class = match name.rsplit('-').next() {
        Some("strided") => LayoutClass { strided: true, aliasing: Aliasing::Separate },
        Some("inplace") => {
            LayoutClass { strided: name.starts_with("r2c"), aliasing: Aliasing::InPlace }
        }
        _ => LayoutClass::default(),
    };
    (transforms::transform(name).unwrap(), class)
}

pub fn all() -> Vec<(Graph, LayoutClass)> {
    let columns = || TransformOptions::new().axes([0]);
    let others = [
        graph("columns", |b| b.input("x", Complex64, (512, "width")).fft_with(columns())),
        graph("sum_of_named_rows", |b| b.input("x", Float32, ["m", "n"]).sum([1], false)),
        graph("mean_of_columns", |b| b.input("x", Float64, [100_000, 24]).mean([0], false)),
        graph("normalised_spectrum", |b| {
            let power = b.input("x", Float32, ("batch", 2048)).rfft().abs2();
            power / power.amax([1], true)
        }),
        graph("long_convolution", |b| {
            let x = b.input("x", Complex64, ("batch", 1 << 17));
            (x.fft() * b.input("h", Complex64, [1 << 17])).ifft()
        }),
        graph("pointwise", |b| (b.input("x", Complex64, ["n"]).abs() + 1.0).log()),
    ];
    let pipelines = workloads::all().unwrap().into_iter().map(|it| it.0).chain(others);
    let transforms = TRANSFORMS.split_whitespace().map(transform);
    transforms.chain(pipelines.map(|it| (it, LayoutClass::default()))).collect()
}
