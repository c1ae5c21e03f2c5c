//! Ten pipelines that users run, at sizes that fill a GPU.

use std::f64::consts::TAU;

use fftsmith::DType::{Complex64, Complex128, Float16, Float32, Float64, Int16, Uint8};
use fftsmith::{
    Builder, Graph, GraphError, Length, Norm, PadMode, PadOptions, SliceOptions, TransformOptions,
    Value, WindowKind,
};

type Pipeline = fn(&Builder) -> Value<'_>;

/// A name, the value of the extent `batch` if the graph has it, and the graph's one output.
const WORKLOADS: [(&str, Option<usize>, Pipeline); 10] = [
    ("matched_filter", Some(16384), matched_filter),
    ("spectrogram", Some(128), spectrogram),
    ("welch", Some(64), welch),
    ("range_doppler", Some(32), range_doppler),
    ("poisson", None, poisson),
    ("mri", Some(16), mri),
    ("gated_convolution", Some(32), gated_convolution),
    ("channeliser", Some(32), channeliser),
    ("image_blur", Some(64), image_blur),
    ("split_step", Some(32), split_step),
];

/// Each graph with its batch.
pub fn all() -> Result<Vec<(Graph, Option<usize>)>, GraphError> {
    let build = |&(name, batch, pipeline): &(&str, _, Pipeline)| {
        let b = Builder::new(name);
        Ok((b.build([("y", pipeline(&b))])?, batch))
    };
    WORKLOADS.iter().map(build).collect()
}

fn over(axes: impl IntoIterator<Item = i64>) -> TransformOptions {
    TransformOptions::new().axes(axes)
}

fn append_zeros(x: Value<'_>, axis: i64, count: usize) -> Value<'_> {
    x.pad(PadOptions::new().axis(axis).after(count))
}

fn crop(x: Value<'_>, axis: i64, start: usize, len: usize) -> Value<'_> {
    x.slice(SliceOptions::new().axis(axis).start(start).stop(start + len))
}

/// The power spectra of frames under a Hann window.
fn frame_powers<'b>(b: &'b Builder, x: Value<'b>, length: usize, hop: usize) -> Value<'b> {
    (x.frames(-1, length, hop) * b.window(WindowKind::Hann, length, Float32)).rfft().abs2()
}

fn matched_filter(b: &Builder) -> Value<'_> {
    let x = b.input("x", Complex64, ("batch", 4096));
    let reference = b.input("reference", Complex64, [4096]);
    (x.fft() * reference.conj()).ifft()
}

/// Half a minute of speech at 16 kHz, in centred frames of 25 ms that are 10 ms apart.
fn spectrogram(b: &Builder) -> Value<'_> {
    let audio = b.input("audio", Float32, ("batch", 30 * 16_000));
    let centred = audio.pad(PadOptions::new().before(200).after(200).mode(PadMode::Reflect));
    frame_powers(b, centred, 400, 160).max(1e-3).log10()
}

/// The mean power spectrum of frames that overlap by half.
fn welch(b: &Builder) -> Value<'_> {
    let samples = b.input("samples", Int16, ("batch", 1 << 21));
    frame_powers(b, samples.cast(Float32), 1024, 512).mean([1], false)
}

/// Pulse compression, then a tapered and padded transform across the pulses.
fn range_doppler(b: &Builder) -> Value<'_> {
    let (pulses, gates, padded) = (128, 7000, 8192);
    let echoes = b.input("echoes", Complex64, ("batch", pulses, gates));
    let reference = b.input("reference", Complex64, [padded]);
    let compressed = (append_zeros(echoes, 2, padded - gates).fft() * reference.conj()).ifft();
    let taper = b.symmetric_window(WindowKind::Hamming, pulses, Float32).reshape([pulses, 1]);
    let tapered = crop(compressed, 2, 0, gates) * taper;
    append_zeros(tapered, 1, pulses).fft_with(over([1])).fftshift([1]).abs2()
}

/// The potential of a density in a periodic box, whose side is given at run time.
fn poisson(b: &Builder) -> Value<'_> {
    let n = 256;
    let density = b.input("density", Float64, [n, n, n]);
    let side = b.input("side", Float64, ());
    let spacing = 1.0 / n as f64;
    let modes = b.fftfreq(n, spacing, Float64);
    let planes = modes.reshape([n, 1, 1]).abs2() + modes.reshape([n, 1]).abs2();
    let squares = planes + b.rfftfreq(n, spacing, Float64).abs2();
    let green = squares.eq(0.0).select(0.0, side.abs2() / (squares * (-TAU * TAU)));
    (density.rfft_with(over(0..3)) * green).irfft_with(over(0..3))
}

/// A centred image from each coil's masked samples, cropped, and combined by magnitude.
fn mri(b: &Builder) -> Value<'_> {
    let (coils, rows, columns, side) = (15, 640, 368, 320);
    let samples = b.input("samples", Complex64, ("batch", coils, rows, columns));
    let masked = samples * b.input("mask", Float32, [columns]);
    let images = masked.ifftshift([2, 3]).ifft_with(over([2, 3]).norm(Norm::Ortho));
    let band = crop(images.fftshift([2, 3]), 2, (rows - side) / 2, side);
    crop(band, 3, (columns - side) / 2, side).abs2().sum([1], false).sqrt()
}

/// A long causal convolution of each channel between two gates, with half-precision storage.
fn gated_convolution(b: &Builder) -> Value<'_> {
    let (channels, steps) = (768, 4096);
    let [x, gate_in, gate_out] = ["x", "gate_in", "gate_out"]
        .map(|name| b.input(name, Float16, ("batch", channels, steps)).cast(Float32));
    let response = b.input("response", Complex64, [channels, steps + 1]);
    let convolved = (append_zeros(x * gate_in, 2, steps).rfft() * response).irfft();
    (crop(convolved, 2, 0, steps) * gate_out).cast(Float16)
}

/// A polyphase filter bank.
fn channeliser(b: &Builder) -> Value<'_> {
    let (spectra, taps, n) = (256, 16, 8192);
    let samples = b.input("samples", Int16, ("batch", (spectra + taps - 1) * n));
    let weights = b.input("weights", Float32, [taps, n]);
    let shape: [Length; 4] = ["batch".into(), spectra.into(), taps.into(), n.into()];
    let branches = samples.cast(Float32).frames(-1, taps * n, n).reshape(shape);
    crop((branches * weights).sum([2], false).rfft(), 2, 0, n / 2)
}

/// A Gaussian blur of 8-bit video frames.
fn image_blur(b: &Builder) -> Value<'_> {
    let (rows, columns) = (1080, 1920);
    let image = b.input("image", Uint8, ("batch", rows, columns));
    let vertical = b.fftfreq(rows, 1.0, Float32).reshape([rows, 1]);
    let gain = ((vertical.abs2() + b.rfftfreq(columns, 1.0, Float32).abs2()) * -80.0).exp();
    (image.cast(Float32).rfft_with(over([1, 2])) * gain).irfft_with(over([1, 2])).cast(Uint8)
}

/// A step of the nonlinear Schrödinger equation: a phase in space, then one in frequency.
fn split_step(b: &Builder) -> Value<'_> {
    let n = 1 << 20;
    let field = b.input("field", Complex128, ("batch", n));
    let dt = b.input("dt", Float64, ());
    let nonlinear = b.complex(0.0, field.abs2() * dt).exp();
    let dispersion = b.complex(0.0, b.fftfreq(n, 1.0, Float64).abs2() * (dt * -20.0)).exp();
    ((field * nonlinear).fft() * dispersion).ifft()
}
