"""Ten pipelines that users run, at sizes that fill a GPU."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import fftsmith as fs
from fftsmith import Value
from fftsmith.fft import fft, ifft, ifftn, irfft, irfftn, rfft, rfftn


def matched_filter(x: Value, h: Value) -> Value:
    return ifft(fft(x) * fs.conj(h))


def _frame_powers(x: Value, length: int, hop: int) -> Value:
    frames = fs.frames(x, length=length, hop=hop)
    return fs.abs2(rfft(frames * fs.window("hann", length, dtype="float32")))


def spectrogram(audio: Value) -> Value:
    """Half a minute of speech at 16 kHz, in centred frames of 25 ms that are 10 ms apart."""
    centred = fs.pad(audio, before=200, after=200, mode="reflect")
    return fs.log10(fs.max(_frame_powers(centred, 400, 160), 1e-3))


def welch(x: Value) -> Value:
    """The mean power spectrum of frames that overlap by half."""
    return fs.mean(_frame_powers(fs.cast(x, "float32"), 1024, 512), axis=1)


def range_doppler(x: Value, h: Value) -> Value:
    """Pulse compression, then a tapered and padded transform across the pulses."""
    compressed = matched_filter(fs.pad(x, after=8192 - 7000), h)[..., :7000]
    taper = fs.reshape(fs.window("hamming", 128, dtype="float32", periodic=False), (128, 1))
    return fs.abs2(fs.fftshift(fft(fs.pad(compressed * taper, axis=1, after=128), axis=1), axes=1))


def poisson(density: Value, side: Value) -> Value:
    """The potential of a density in a periodic box, whose side is given at run time."""
    k = fs.fftfreq(256, 1 / 256, dtype="float64")
    planes = fs.abs2(fs.reshape(k, (256, 1, 1))) + fs.abs2(fs.reshape(k, (256, 1)))
    k2 = planes + fs.abs2(fs.rfftfreq(256, 1 / 256, dtype="float64"))
    green = fs.select(k2 == 0, 0, fs.abs2(side) / (k2 * (-4 * math.pi**2)))
    return irfftn(rfftn(density) * green)


def mri(samples: Value, mask: Value) -> Value:
    """A centred image from each coil's masked samples, cropped, and combined by magnitude."""
    images = ifftn(fs.ifftshift(samples * mask, axes=(2, 3)), axes=(2, 3), norm="ortho")
    return fs.sqrt(fs.sum(fs.abs2(fs.fftshift(images, axes=(2, 3))[..., 160:480, 24:344]), axis=1))


def gated_convolution(x: Value, before: Value, after: Value, h: Value) -> Value:
    """A long causal convolution of each channel between two gates, stored in half precision."""
    x, before, after = (fs.cast(it, "float32") for it in (x, before, after))
    convolved = irfft(rfft(fs.pad(x * before, after=4096)) * h)[..., :4096]
    return fs.cast(convolved * after, "float16")


def channeliser(x: Value, weights: Value) -> Value:
    """A polyphase filter bank."""
    frames = fs.frames(fs.cast(x, "float32"), length=16 * 8192, hop=8192)
    branches = fs.reshape(frames, (x.shape[0], 256, 16, 8192))
    return rfft(fs.sum(branches * weights, axis=2))[..., :-1]


def image_blur(image: Value) -> Value:
    """A Gaussian blur of 8-bit video frames."""
    vertical = fs.reshape(fs.fftfreq(1080, dtype="float32"), (1080, 1))
    gain = fs.exp((fs.abs2(vertical) + fs.abs2(fs.rfftfreq(1920, dtype="float32"))) * -80)
    spectrum = rfftn(fs.cast(image, "float32"), axes=(1, 2))
    return fs.cast(irfftn(spectrum * gain, axes=(1, 2)), "uint8")


def split_step(u: Value, dt: Value) -> Value:
    """A step of the nonlinear Schrödinger equation: a phase in space, then one in frequency."""
    phase = fs.abs2(fs.fftfreq(1 << 20, dtype="float64")) * (dt * -20)
    spectrum = fft(u * fs.exp(fs.complex(0, fs.abs2(u) * dt)))
    return ifft(spectrum * fs.exp(fs.complex(0, phase)))


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Value]
    # The type and the shape of each array, or a scalar's value.
    inputs: list[tuple[str, tuple[int, ...]] | np.float64]

    def kernel(self) -> fs.Kernel:
        """The function, compiled for any batch and for these other extents."""

        @functools.wraps(self.function)
        def specialised(*values: Value) -> Value:
            for value in values:
                # An extent that is read as a number is fixed.
                for extent in value.shape[1:]:
                    operator.index(extent)
            return self.function(*values)

        return fs.kernel(specialised)


WORKLOADS = {
    it.function.__name__: it
    for it in [
        Workload(matched_filter, [("complex64", (16384, 4096)), ("complex64", (4096,))]),
        Workload(spectrogram, [("float32", (128, 480_000))]),
        Workload(welch, [("int16", (64, 1 << 21))]),
        Workload(range_doppler, [("complex64", (32, 128, 7000)), ("complex64", (8192,))]),
        Workload(poisson, [("float64", (256, 256, 256)), np.float64(2.5)]),
        Workload(mri, [("complex64", (16, 15, 640, 368)), ("float32", (368,))]),
        Workload(
            gated_convolution, [*[("float16", (32, 768, 4096))] * 3, ("complex64", (768, 4097))]
        ),
        Workload(channeliser, [("int16", (32, (256 + 15) * 8192)), ("float32", (16, 8192))]),
        Workload(image_blur, [("uint8", (64, 1080, 1920))]),
        Workload(split_step, [("complex128", (32, 1 << 20)), np.float64(0.1)]),
    ]
}
