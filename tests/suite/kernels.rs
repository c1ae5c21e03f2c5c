//! `fft_kernel!` with the real [`Kernel`](fftsmith::Kernel).

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fftsmith::{Buffer, Builder, Complex, DType, Device, Float, Graph, Options, Plan, fft_kernel};

use crate::arrays::{C32, C64, Number, array, assert_close, bound, elements};
use crate::devices::{self, Outcome, on_every_device};
use crate::runs::{random_inputs, reference, run_plan};

on_every_device!(
    the_matched_filter_takes_host_arrays_and_buffers,
    scalars_and_several_outputs,
    generics_choose_precision_and_length,
    a_kernel_calls_others,
    a_spectrogram_compiles_once,
);

fft_kernel! {
    pub fn matched_filter(x: [Complex<f32>; batch, 1024], h: [Complex<f32>; 1024])
        -> [Complex<f32>; batch, 1024]
    {
        ifft(fft(x) * conj(h))
    }

    fn analyse(x: [f64; batch, n], gain: f64, turn: Complex<f64>)
        -> ([Complex<f64>; batch, n / 2 + 1], [f64; batch], f64)
    {
        let spectrum = rfft(x * gain) * turn;
        let power = abs2(spectrum);
        (spectrum, sum(power, axes = [1]), amax(power, axes = [0, 1]))
    }

    fn convolve<T: Float, const N: usize>(x: [T; batch, N], h: [T; N]) -> [T; batch, 2 * N - 1] {
        let product = rfft(pad(x, after = N)) * rfft(pad(h, after = N));
        slice(irfft(product), stop = -1)
    }

    fn envelope(x: [f32; batch, 512], taps: [f32; 512], h: [Complex<f32>; 1024])
        -> [f32; batch, 1024]
    {
        let smooth = pad(convolve::<f32, 512>(x, taps), before = 1);
        abs(matched_filter(smooth as Complex<f32>, h))
    }

    fn spectrogram(x: [i16; samples]) -> [f32; _, 49] {
        let frames = frames(x as f32 / 32768, length = 96, hop = 40);
        abs(rfft(frames * window(kind = hann, n = 96, dtype = f32)))
    }
}

#[test]
fn macro_builder_and_plan_file_give_one_hash() -> Outcome {
    let plan = Graph::from_json(
        r#"{
            "version": 1,
            "inputs": [
                {"name": "a", "dtype": "complex64", "shape": ["rows", 1024]},
                {"name": "b", "dtype": "complex64", "shape": [1024]}
            ],
            "nodes": [
                {"name": "f", "op": "ifft", "args": ["e"], "axes": [1], "norm": "backward"},
                {"name": "e", "op": "mul", "args": ["d", "c"]},
                {"name": "d", "op": "conj", "args": ["b"]},
                {"name": "c", "op": "fft", "args": ["a"]}
            ],
            "outputs": ["f"]
        }"#,
    )?;
    let b = Builder::new("built");
    let spectrum = b.input("p", DType::Complex64, ("m", 1024)).fft();
    let built =
        b.build([("r", (spectrum * b.input("q", DType::Complex64, [1024]).conj()).ifft())])?;
    let kernel = matched_filter(&Device::cpu())?;
    let written = Graph::from_json(&kernel.graph().to_json())?;
    assert_eq!([plan, built, written].map(|it| it.hash()), [kernel.graph().hash(); 3]);
    Ok(())
}

fn the_matched_filter_takes_host_arrays_and_buffers(device: &Device) -> Outcome {
    let filter = matched_filter(device)?;
    let inputs = random_inputs(filter.graph(), &[&[3, 1024], &[1024]]);
    let (x, h) = (elements::<C32>(&inputs[0]), elements::<C32>(&inputs[1]));
    let mut y = vec![C32::ZERO; x.len()];
    filter.run(&x, &h, &mut y)?;
    let (expected, tolerance) =
        (reference(filter.graph(), &inputs), 2.0 * bound(DType::Float32, 1024));
    assert_close(&array(&[3, 1024], &y), &expected[0], tolerance, "on the host");

    let (mut data, mut out) = (Buffer::from_slice(device, &x)?, Buffer::zeros(device, x.len())?);
    filter.run(&data, &h[..], &mut out)?;
    assert!(out.to_vec()? == y);
    filter.plan().run_in_place_with(&mut data, &[&h], &fftsmith::Layouts::new())?;
    assert_close(&array(&[3, 1024], &data.to_vec()?), &expected[0], tolerance, "in place");
    filter.run(&x[..0], &h, &mut y[..0])
}

fn scalars_and_several_outputs(device: &Device) -> Outcome {
    let kernel = analyse(device)?;
    for (batch, n) in [(4, 30), (1, 21)] {
        let inputs = random_inputs(kernel.graph(), &[&[batch, n], &[], &[]]);
        let x = ndarray::Array::from_shape_vec((batch, n), elements::<f64>(&inputs[0])).unwrap();
        let mut spectrum = vec![C64::ZERO; batch * (n / 2 + 1)];
        let (mut power, mut peak) = (vec![0.0; batch], 0.0);
        let (gain, turn) = (inputs[1].data[0].re, inputs[2].data[0]);
        kernel.run(&x, gain, turn, &mut spectrum, &mut power, &mut peak)?;
        let found =
            [array(&[batch, n / 2 + 1], &spectrum), array(&[batch], &power), array(&[], &[peak])];
        for (found, expected) in found.iter().zip(reference(kernel.graph(), &inputs)) {
            assert_close(found, &expected, 2.0 * bound(DType::Float64, n), (batch, n));
        }
    }
    Ok(())
}

/// Against the sum that defines a convolution.
fn check_convolution<T: Float + Number, const N: usize>(device: &Device) -> Outcome {
    let kernel = convolve::<T, N>(device)?;
    let inputs = random_inputs(kernel.graph(), &[&[2, N], &[N]]);
    let shape = [2, 2 * N - 1];
    let mut y = vec![T::zeroed(); 2 * shape[1]];
    kernel.run(&elements::<T>(&inputs[0]), &elements::<T>(&inputs[1]), &mut y)?;
    let mut expected = vec![C64::ZERO; y.len()];
    for (i, x) in inputs[0].data.iter().enumerate() {
        let sums = &mut expected[i / N * shape[1] + i % N..];
        sums.iter_mut().zip(&inputs[1].data).for_each(|(sum, h)| *sum += x * h);
    }
    assert_close(&array(&shape, &y), &array(&shape, &expected), 3.0 * bound(T::DTYPE, 2 * N), N);
    Ok(())
}

fn generics_choose_precision_and_length(device: &Device) -> Outcome {
    check_convolution::<f32, 100>(device)?;
    check_convolution::<f64, 7>(device)
}

fn a_kernel_calls_others(device: &Device) -> Outcome {
    let graph = envelope::graph()?;
    let inputs = random_inputs(&graph, &[&[3, 512], &[512], &[1024]]);
    for optimize in [true, false] {
        let mut options = Options::default();
        options.optimize = optimize;
        let found = run_plan(device, &Plan::with_options(device, &graph, &options)?, &inputs)?;
        let five_transforms = 5.0 * bound(DType::Float32, 1024);
        assert_close(&found[0], &reference(&graph, &inputs)[0], five_transforms, options);
    }
    Ok(())
}

fn files(directory: &Path) -> BTreeSet<PathBuf> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { [path].into() }).collect()
}

/// Whatever is compiled lands in the cache's directory, which no other test writes to.
fn a_spectrogram_compiles_once(device: &Device) -> Outcome {
    let cache = tempfile::tempdir().unwrap();
    let device = devices::options().name(device.name()).cache_dir(cache.path()).open()?;
    let kernel = spectrogram(&device)?;
    let mut compiled = None;
    for samples in [1000, 96, 135, 136, 20_011] {
        let x = random_inputs(kernel.graph(), &[&[samples]]);
        let expected = reference(kernel.graph(), &x).remove(0);
        let mut y = vec![f32::NAN; expected.data.len()];
        kernel.run(&elements::<i16>(&x[0]), &mut y)?;
        let tolerance = bound(DType::Float32, 96) + 2.0 * f64::from(f32::EPSILON);
        assert_close(&array(&expected.shape, &y), &expected, tolerance, samples);
        let now = files(cache.path());
        assert!(!now.is_empty());
        assert_eq!(compiled.get_or_insert_with(|| now.clone()), &now, "{samples} samples");
    }
    Ok(())
}
