//! Batches so large that a GPU relays their passes through its cache, which takes a real one.

use std::thread;

use fftsmith::{Buffer, Builder, Complex, DType, Device, Graph, Layouts, Plan, TransformOptions};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::devices::{self, Outcome};

/// The points of a batch: several times what the cache holds.
const POINTS: usize = 24 << 20;

fn transform(shape: &[usize]) -> Graph {
    let b = Builder::new("relayed");
    let lengths = ["batch".into()].into_iter().chain(shape.iter().map(|&n| n.into()));
    let x = b.input("x", DType::Complex64, lengths.collect::<Vec<fftsmith::Length>>());
    b.build([("y", x.fft_with(TransformOptions::new().axes(1..=shape.len() as i64)))]).unwrap()
}

/// Compares a large batch, again and again, with the same rows in calls of two.
fn check(device: &Device, shape: &[usize]) -> Outcome {
    let (plan, row) = (Plan::new(device, &transform(shape))?, shape.iter().product::<usize>());
    let mut random = StdRng::seed_from_u64(row as u64);
    let batch = (POINTS / row).next_multiple_of(2);
    let x = Vec::from_iter(
        (0..batch * row).map(|_| Complex::<f32>::new(random.random(), random.random())),
    );
    let mut expected = vec![Complex::ZERO; x.len()];
    for (x, mut y) in x.chunks(2 * row).zip(expected.chunks_mut(2 * row)) {
        plan.run(&[&x], &mut [&mut y])?;
    }
    let prepared = plan.prepare(&[("batch", batch)], &Layouts::new())?;
    assert!(prepared.workspace_bytes() > 0 || device.target() != "sm_90", "it has no counters");
    let (stream, input) = (device.stream()?, Buffer::from_slice(device, &x)?);
    for _ in 0..3 {
        let mut y = Buffer::<Complex<f32>>::zeros(device, x.len())?;
        (0..10).try_for_each(|_| prepared.enqueue(&stream, &[&input], &mut [&mut y]))?;
        assert!(y.to_vec()? == expected, "{shape:?}");
    }
    let mut data = input;
    plan.run_in_place(&mut data)?;
    let errors = data.to_vec()?.into_iter().zip(&expected).map(|(a, b)| (a - b).norm());
    assert!(errors.into_iter().all(|error| error < 1e-6 * row as f32), "{shape:?} in place");
    Ok(())
}

#[test]
fn relays_beside_each_other_give_the_bits_of_separate_passes_on_cuda() {
    let Some(device) = devices::open("cuda") else { return };
    let shapes: [&[usize]; 6] =
        [&[32768], &[100_000], &[1 << 20], &[65537], &[300, 500], &[50, 64, 70]];
    thread::scope(|scope| {
        for shape in shapes {
            let device = &device;
            scope.spawn(move || check(device, shape).unwrap());
        }
    });
}
