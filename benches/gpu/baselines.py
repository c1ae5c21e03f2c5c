"""The ten pipelines as a careful user of cuFFT writes them.

All the work between two transforms is one kernel of `baselines.cu`. Plans, windows and the zeros of
paddings are made once, and not timed. Each function takes the output and then the inputs.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import cupy as cp
import numpy as np

import device
from cufft import INVERSE, Plan
from device import Launch

Array = cp.ndarray
THREADS = 256


@dataclass
class Written:
    """A kernel of the user's, and the fewest bytes that it can read and write."""

    name: str
    launch: Launch
    bytes: int

    def __call__(self) -> None:
        self.launch()


@dataclass
class Baseline:
    steps: list[Launch]
    # Untimed copies from the inputs and to the output, where a user would keep another layout.
    prepare: Launch = lambda: None
    collect: Launch = lambda: None

    def __call__(self) -> None:
        for step in self.steps:
            step()

    def run_whole(self) -> None:
        self.prepare()
        self()
        self.collect()


@functools.cache
def _module() -> cp.RawModule:
    return cp.RawModule(code=Path(__file__).with_suffix(".cu").read_text())


def _kernel(name: str, items: int, moved: int, *arguments: Array | int | np.float64) -> Written:
    function = _module().get_function(name)
    typed = tuple(np.uint32(it) if isinstance(it, int) else it for it in (items, *arguments))
    return Written(name, lambda: function((-(-items // THREADS),), (THREADS,), typed), moved)


def _hann(n: int) -> Array:
    return cp.asarray(np.hanning(n + 1)[:n].astype("float32"))


def _correlation(x: Array, h: Array, y: Array) -> list[Launch]:
    plan = Plan("C2C", h.shape, x.size // h.size)
    product = _kernel("correlate", y.size // 2, 2 * y.nbytes, y, h, h.size)
    return [plan.on(x, y), product, plan.on(y, y, INVERSE)]


def matched_filter(y: Array, x: Array, h: Array) -> Baseline:
    return Baseline(_correlation(x, h, y))


def spectrogram(y: Array, audio: Array) -> Baseline:
    count = y.size // 201
    frames, spectra = cp.empty((count, 400), "float32"), cp.empty(y.shape, "complex64")
    moved = audio.nbytes + frames.nbytes
    return Baseline(
        [
            _kernel("spectrogram_frames", frames.size // 4, moved, audio, _hann(400), frames),
            Plan("R2C", [400], count).on(frames, spectra),
            _kernel("log_power", y.size // 2, spectra.nbytes + y.nbytes, spectra, y),
        ]
    )


def welch(y: Array, x: Array) -> Baseline:
    count = len(x) * 4095
    frames, spectra = cp.empty((count, 1024), "float32"), cp.empty((count, 513), "complex64")
    moved = x.nbytes + frames.nbytes
    return Baseline(
        [
            _kernel("welch_frames", frames.size // 4, moved, x, _hann(1024), frames),
            Plan("R2C", [1024], count).on(frames, spectra),
            lambda: device.set_bytes(y, 0),
            _kernel("mean_power", spectra.size // 63, spectra.nbytes, spectra, y),
        ]
    )


def range_doppler(y: Array, x: Array, h: Array) -> Baseline:
    batch, taper = len(x), cp.asarray(np.hamming(128).astype("float32"))
    padded, compressed = (cp.zeros((batch, 128, 8192), "complex64") for _ in range(2))
    columns, spectra = (cp.zeros((256, batch, 7000), "complex64") for _ in range(2))
    return Baseline(
        [
            _kernel("pad_gates", x.size // 2, 2 * x.nbytes, x, padded),
            *_correlation(padded, h, compressed),
            _kernel("taper_pulses", x.size // 2, 2 * x.nbytes, compressed, taper, columns, batch),
            Plan("C2C", [256], batch * 7000, columns=True).on(columns, spectra),
            _kernel("doppler_power", y.size // 2, spectra.nbytes + y.nbytes, spectra, y, batch),
        ]
    )


def poisson(y: Array, density: Array, side: np.float64) -> Baseline:
    modes = cp.empty((256, 256, 129), "complex128")
    return Baseline(
        [
            Plan("D2Z", y.shape, 1).on(density, modes),
            _kernel("green", modes.size, 2 * modes.nbytes, modes, side),
            Plan("Z2D", y.shape, 1).on(modes, y),
        ]
    )


def mri(y: Array, samples: Array, mask: Array) -> Baseline:
    images = cp.empty(samples.shape, samples.dtype)
    return Baseline(
        [
            _kernel("mask_samples", images.size // 2, 2 * images.nbytes, samples, mask, images),
            Plan("C2C", [640, 368], len(y) * 15).on(images, images, INVERSE),
            _kernel("combine_coils", y.size // 2, (2 * 15 + 1) * y.nbytes, images, y),
        ]
    )


def gated_convolution(y: Array, x: Array, before: Array, after: Array, h: Array) -> Baseline:
    rows = x.size // 4096
    padded, convolved = (cp.zeros((rows, 8192), "float32") for _ in range(2))
    spectra = cp.empty((rows, 4097), "complex64")
    moved = 2 * spectra.nbytes + h.nbytes
    return Baseline(
        [
            _kernel("gate_input", x.size // 4, 4 * x.nbytes, x, before, padded),
            Plan("R2C", [8192], rows).on(padded, spectra),
            _kernel("filter_channels", h.size // 2, moved, spectra, h, len(x)),
            Plan("C2R", [8192], rows).on(spectra, convolved),
            _kernel("gate_output", y.size // 4, 4 * y.nbytes, convolved, after, y),
        ]
    )


def channeliser(y: Array, x: Array, weights: Array) -> Baseline:
    count = len(y) * 256
    sums, spectra = cp.empty((count, 8192), "float32"), cp.empty((count, 4097), "complex64")
    return Baseline(
        [
            _kernel("polyphase", sums.size // 32, x.nbytes + sums.nbytes, x, weights, sums),
            Plan("R2C", [8192], count).on(sums, spectra),
        ],
        collect=lambda: device.copy_rows(spectra, y),
    )


def image_blur(y: Array, image: Array) -> Baseline:
    pixels, spectra = cp.empty(y.shape, "float32"), cp.empty((len(y), 1080, 961), "complex64")
    return Baseline(
        [
            _kernel("widen_pixels", y.size // 4, 5 * y.nbytes, image, pixels),
            Plan("R2C", [1080, 1920], len(y)).on(pixels, spectra),
            _kernel("gaussian", spectra.size // 2, 2 * spectra.nbytes, spectra),
            Plan("C2R", [1080, 1920], len(y)).on(spectra, pixels),
            _kernel("round_pixels", y.size // 4, 5 * y.nbytes, pixels, y),
        ]
    )


def split_step(y: Array, u: Array, dt: np.float64) -> Baseline:
    batch, n = u.shape
    plan = Plan("Z2Z", [n], batch)
    return Baseline(
        [
            _kernel("nonlinear_phase", y.size, 2 * y.nbytes, u, y, dt),
            plan.on(y, y),
            _kernel("disperse", n, 2 * y.nbytes, y, dt, batch),
            plan.on(y, y, INVERSE),
        ]
    )
