//! Sizes that need a real GPU with up to 75 GiB. No whole array passes through the host.
//!
//! A few hundred impulses are transformed, and samples of the result are compared with the closed
//! form. The inverse must then give back the impulses and, as a sum on the device shows, nothing
//! else: so every element counts.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::sync::{Mutex, PoisonError};

use fftsmith::{Buffer, Builder, DType, Device, Error, Layout, Plan};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::arrays::{C32, C64, Number, array, assert_close, energy};
use crate::devices::{self, Outcome, on_every_device};
use crate::transform::{Kind, Transform};

on_every_device!(the_method_passes_at_small_sizes);

const IMPULSES: usize = 200;
/// The neighbours that are compared at each sampled place.
const SAMPLE: usize = 16;
/// The elements of each partial sum on the device.
const CHUNK: usize = 4096;

#[test]
fn three_transforms_of_two_to_the_30_on_cuda() {
    on_gpu::<C32>(Kind::Fft, &[3, 1 << 30]);
}

#[test]
fn a_normalised_inverse_of_1292_cubed_on_cuda() {
    on_gpu::<C32>(Kind::Ifft, &[1, 1292, 1292, 1292]);
}

#[test]
fn real_8192_with_a_batch_of_65537_on_cuda() {
    on_gpu::<f32>(Kind::Rfft, &[65_537, 8192]);
}

#[test]
fn more_than_two_to_the_32_elements_on_cuda() {
    on_gpu::<C32>(Kind::Fft, &[(1 << 22) + 3, 1024]);
}

#[test]
fn a_batch_past_two_to_the_31_on_cuda() {
    on_gpu::<C32>(Kind::Fft, &[(1 << 31) + 3, 2]);
}

fn the_method_passes_at_small_sizes(device: &Device) -> Outcome {
    check::<C32>(device, Kind::Ifft, &[1, 19, 17, 20])?;
    check::<f32>(device, Kind::Rfft, &[131, 64])
}

fn on_gpu<T: Number>(kind: Kind, shape: &[usize]) {
    static MEMORY: Mutex<()> = Mutex::new(());
    let _alone = MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(device) = devices::open("cuda") else { return };
    match check::<T>(&device, kind, shape) {
        Err(Error::OutOfMemory(error)) => {
            devices::report_skipped(format!("{kind:?} of {shape:?}: {error}"));
        }
        outcome => outcome.unwrap(),
    }
}

/// Checks a transform of `T` along every axis but the first, and its inverse.
fn check<T: Number>(device: &Device, kind: Kind, shape: &[usize]) -> Outcome {
    let it = Transform::new(kind, shape, &(1..shape.len()).collect::<Vec<_>>());
    let (there, back) =
        (Plan::new(device, &it.graph())?, Plan::new(device, &it.inverse().graph())?);
    let [from, to] = it.contiguous();
    let mut x = Buffer::<T>::zeros(device, from.buffer_len())?;
    let mut y = Buffer::<C32>::zeros(device, to.buffer_len())?;
    let mut rng = StdRng::seed_from_u64(1);
    let mut impulses = BTreeMap::new();
    for place in places(x.len(), &mut rng) {
        let value = C64::from_polar(rng.random_range(0.5..1.0), rng.random_range(0.0..TAU));
        impulses.insert(place, T::narrow(value).widen());
    }
    let row = y.len() / shape[0];
    let mut samples = places(y.len(), &mut rng);
    samples.extend(impulses.keys().map(|at| at / it.points() * row + rng.random_range(0..row)));
    samples.iter_mut().for_each(|start| *start = (*start).min(y.len() - SAMPLE));
    let sampled = samples.iter().flat_map(|&start| start..start + SAMPLE);
    let expected: Vec<_> = sampled.map(|place| closed_form(&it, &impulses, place)).collect();

    for _ in 0..2 {
        fill(device, &mut x, 0.0)?;
        impulses.iter().try_for_each(|(&place, &value)| x.write(place, &[T::narrow(value)]))?;
        fill(device, &mut y, f64::NAN)?;
        there.run(&[&x.view(from.clone())?], &mut [&mut y.view_mut(to.clone())?])?;
        let mut found = vec![C32::ZERO; expected.len()];
        samples.iter().zip(found.chunks_mut(SAMPLE)).try_for_each(|(&at, run)| y.read(at, run))?;
        let shape = [found.len()];
        assert_close(&array(&shape, &found), &array(&shape, &expected), it.bound(), &it);

        fill(device, &mut x, f64::NAN)?;
        back.run(&[&y.view(to.clone())?], &mut [&mut x.view_mut(from.clone())?])?;
        for (&place, value) in &impulses {
            let mut found = [T::zeroed()];
            x.read(place, &mut found)?;
            x.write(place, &[T::narrow(found[0].widen() - value)])?;
        }
        let size = energy(&impulses.values().copied().collect::<Vec<_>>());
        let error = (energy_on_device(device, &x)? / size).sqrt();
        assert!(error <= 2.0 * it.bound(), "{it:?}: the round trip has the error {error:.2e}");
    }
    Ok(())
}

/// Random places, both ends, and those where an index or a count of bytes outgrows 31 or 32 bits.
fn places(len: usize, rng: &mut StdRng) -> Vec<usize> {
    let edges = (28..=32).flat_map(|power| [(1 << power) - 1, 1 << power]);
    let edges = edges.chain([0, len - 1]).filter(|&place| place < len);
    edges.chain((0..IMPULSES).map(|_| rng.random_range(0..len))).collect()
}

/// One element of the transform of the impulses.
fn closed_form(it: &Transform, impulses: &BTreeMap<usize, C64>, place: usize) -> C64 {
    let ([from, to], points) = (it.shapes(), it.points());
    let first = place / to[1..].iter().product::<usize>() * points;
    let (sign, scale) = if it.kind == Kind::Ifft { (1.0, points as f64) } else { (-1.0, 1.0) };
    let term = |(&source, value): (&usize, &C64)| {
        let (mut j, mut k, mut turns) = (source, place, 0.0);
        for (&n, &kept) in from.iter().zip(&to).skip(1).rev() {
            turns += (j % n * (k % kept) % n) as f64 / n as f64;
            (j, k) = (j / n, k / kept);
        }
        value * C64::cis(sign * TAU * turns) / scale
    };
    impulses.range(first..first + points).map(term).sum()
}

/// Sets every element, by copying from a view whose stride is 0.
fn fill<T: Number>(device: &Device, buffer: &mut Buffer<T>, value: f64) -> Outcome {
    let b = Builder::new("copy");
    let copy = Plan::new(device, &b.build([("y", b.input("x", T::DTYPE, ["n"]))])?)?;
    let source = Buffer::from_slice(device, &[T::narrow(value.into())])?;
    copy.run(&[&source.view(Layout::strided(&[buffer.len()], &[0], 0)?)?], &mut [buffer])
}

fn energy_on_device<T: Number>(device: &Device, x: &Buffer<T>) -> Result<f64, Error> {
    let b = Builder::new("energy");
    let sums = b.input("x", T::DTYPE, ("chunks", CHUNK)).abs2().sum([1], false);
    let plan = Plan::new(device, &b.build([("y", sums.cast(DType::Float64))])?)?;
    let (mut sums, mut rest) =
        (vec![f64::NAN; x.len() / CHUNK], vec![T::zeroed(); x.len() % CHUNK]);
    plan.run(&[&x.view(Layout::contiguous(&[sums.len(), CHUNK])?)?], &mut [&mut sums])?;
    x.read(sums.len() * CHUNK, &mut rest)?;
    Ok(sums.iter().sum::<f64>() + energy(&array(&[rest.len()], &rest).data))
}
