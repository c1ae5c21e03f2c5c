"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import fft
from .._operations import frames, overlap_add, pad
from .._recording import whole
from ._arrays import as_signal, counting, empty, in_precision, is_complex, precision_of
from ._pipeline import run
from ._segments import Segments, sampling_rate, spectral_precision, window_for

_BOUNDARIES = ("even", "odd", "constant", "zeros", None)
# A sample on which the squares of the windows sum to less is lost.
_LEAST_COVER = 1e-10


@dataclass(frozen=True)
class _Analysis:
    segments: Segments
    precision: str
    axis: int
    # The sampling rate, if the scaling is that of a density.
    rate: float | None
    boundary: str | None
    # The zeros at the end, which complete the last segment.
    padding: int
    # Whether the kernel gets segments in place of a signal.
    is_cut: bool = False


@whole
def stft(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> tuple[Any, Any, Any]:
    """The frequencies, the times, and the spectra of segments that overlap.

    The frequencies take the place of `axis`, and the segments are on a new last axis.
    """
    if boundary not in _BOUNDARIES:
        raise ValueError(f"Unknown boundary option {boundary!r}: it is one of {_BOUNDARIES}")
    x, fs = as_signal(x), sampling_rate(fs)
    rate, axis = _rate(scaling, fs), normalize_axis_index(int(axis), x.ndim)
    if 0 in x.shape:
        return empty(x, x.shape), empty(x, x.shape), empty(x, x.shape)
    samples = int(x.shape[axis])
    if return_onesided and is_complex(x):
        warnings.warn("Input data is complex, switching to return_onesided=False", stacklevel=2)
    is_onesided = return_onesided and not is_complex(x)
    weights = window_for(window, nperseg, samples)
    segments = Segments.checked(weights, noverlap, nfft, detrend, is_onesided)
    # A hop less one point completes a segment at any length, so one kernel serves them all.
    padding = segments.hop - 1 if padded else 0
    if padded and segments.hop > segments.length:
        extended = samples + (segments.length // 2 * 2 if boundary else 0)
        padding = (segments.length - extended) % segments.hop % segments.length
    analysis = _Analysis(segments, spectral_precision(x), axis, rate, boundary, padding)
    if callable(detrend):
        x = as_signal(detrend(run(_cut_for_function, analysis, x)))
    spectra = run(_analysed, replace(analysis, is_cut=callable(detrend)), x)
    first = 0 if boundary else segments.length / 2
    times = (counting(spectra, int(spectra.shape[-1])) * segments.hop + first) / fs
    return segments.frequencies(spectra, fs), times, spectra


def _rate(scaling: str, fs: float) -> float | None:
    if scaling not in ("spectrum", "psd"):
        raise ValueError(f"Parameter {scaling=} not in ['spectrum', 'psd']")
    return fs if scaling == "psd" else None


def _cut(analysis: _Analysis, x: Any) -> Any:
    x = np.moveaxis(in_precision(x, analysis.precision), analysis.axis, -1)
    half = analysis.segments.length // 2
    if analysis.boundary == "odd":
        x = 2 * pad(x, half, half, mode="edge") - pad(x, half, half, mode="reflect")
    elif analysis.boundary:
        modes: dict[str, Any] = {"even": "reflect", "constant": "edge", "zeros": "zero"}
        x = pad(x, half, half, mode=modes[analysis.boundary])
    return frames(pad(x, 0, analysis.padding), analysis.segments.length, analysis.segments.hop)


def _cut_for_function(analysis: _Analysis, x: Any) -> Any:
    return np.moveaxis(_cut(analysis, x), -1, _axis_of_points(analysis, x.ndim))


def _axis_of_points(analysis: _Analysis, rank: int) -> int:
    """Where a function that removes trends finds the points of a segment."""
    return -1 if analysis.axis == rank - 1 else analysis.axis


def _analysed(analysis: _Analysis, x: Any) -> Any:
    if analysis.is_cut:
        segments = np.moveaxis(x, _axis_of_points(analysis, x.ndim - 1), -1)
    else:
        segments = _cut(analysis, x)
    spectra = analysis.segments.spectra(segments, analysis.precision, analysis.rate)
    return np.moveaxis(spectra, -1, analysis.axis)


@dataclass(frozen=True)
class _Synthesis:
    segments: Segments
    rate: float | None
    # The points that are cut off each end.
    margin: int
    time_axis: int
    frequency_axis: int


@whole
def istft(
    Zxx: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> tuple[Any, Any]:
    """The times and the signal whose `stft` is nearest to `Zxx`."""
    z, fs = as_signal(Zxx), sampling_rate(fs)
    if z.ndim < 2:
        raise ValueError("a short-time transform has at least two axes")
    time, frequency = (normalize_axis_index(int(it), z.ndim) for it in (time_axis, freq_axis))
    if time == frequency:
        raise ValueError("the axes of time and of frequency must differ")
    points = 2 * (int(z.shape[frequency]) - 1) if input_onesided else int(z.shape[frequency])
    weights = window_for(window, points if nperseg is None else nperseg, None)
    if nfft is None:
        nfft = points + (bool(input_onesided) and len(weights.array) == points + 1)
    segments = Segments.checked(weights, noverlap, nfft, None, input_onesided)
    margin = segments.length // 2 if boundary else 0
    # With more segments, the middle only repeats itself.
    count = min(int(z.shape[time]), 2 * (segments.length // segments.hop + 2))
    if not _covers(segments, count, margin):
        warnings.warn("NOLA condition failed: the windows lose some samples", stacklevel=2)
    x = run(_synthesised, _Synthesis(segments, _rate(scaling, fs), margin, time, frequency), z)
    return counting(x, int(x.shape[time - (frequency < time)])) / fs, x


@functools.lru_cache(maxsize=32)
def _covers(segments: Segments, count: int, margin: int) -> bool:
    cover = np.zeros(segments.length + (count - 1) * segments.hop)
    for start in range(0, count * segments.hop, segments.hop):
        cover[start : start + segments.length] += abs(segments.window.array) ** 2
    return bool((cover[margin : len(cover) - margin] > _LEAST_COVER).all())


def _synthesised(synthesis: _Synthesis, z: Any) -> Any:
    segments, precision = synthesis.segments, precision_of(z)
    time, frequency = synthesis.time_axis, synthesis.frequency_axis
    z = np.moveaxis(in_precision(z, precision), (time, frequency), (-2, -1))
    parts = (fft.irfft if segments.is_onesided else fft.ifft)(z, segments.nfft)
    window = segments.window.array
    gain = in_precision(window * segments.gain(synthesis.rate), precision)
    x = overlap_add(parts[..., : segments.length] * gain, segments.hop)
    squares = np.zeros_like(z, precision, shape=(z.shape[-2], segments.length))
    cover = overlap_add(squares + (abs(window) ** 2).astype(precision), segments.hop)
    x = (x / np.where(cover > _LEAST_COVER, cover, 1))[
        ..., synthesis.margin : -synthesis.margin or None
    ]
    return np.moveaxis(x, -1, time - (frequency < time))
