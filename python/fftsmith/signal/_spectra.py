"""Spectral densities by Welch's method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._operations import frames, pad
from .._recording import whole
from .._value import apply
from ._arrays import as_signal, empty, in_order, in_precision, is_complex
from ._pipeline import run
from ._segments import Segments, sampling_rate, spectral_precision, window_for


@dataclass(frozen=True)
class _Estimate:
    segments: Segments
    precision: str
    axis: int
    # The sampling rate, if a density is wanted.
    rate: float | None
    is_median: bool
    # Whether the kernel gets segments in place of signals.
    is_cut: bool = False
    # The zeros that make each of two signals as long as the other.
    padding: tuple[int, int] = (0, 0)


@whole
def welch(
    x: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Any, Any]:
    """The frequencies and the power spectrum, averaged over segments that overlap."""
    return csd(
        x, x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, average
    )


@whole
def csd(
    x: Any,
    y: Any,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Any, Any]:
    """The frequencies and the cross spectrum `conj(X) * Y`, averaged over segments that overlap."""
    if scaling not in ("density", "spectrum"):
        raise ValueError(f"Parameter {scaling=} not in ('density', 'spectrum')")
    if average not in ("mean", "median"):
        raise ValueError(f"Parameter {average=} must be 'median' or 'mean'")
    signals = [as_signal(it) for it in ((x,) if y is x else (x, y))]
    axis = int(axis)
    shapes = [[int(n) for n in it.shape] for it in signals]
    lengths = [shape.pop(normalize_axis_index(axis, len(shape))) for shape in shapes]
    try:
        batch = list(np.broadcast_shapes(*shapes))
    except ValueError:
        raise ValueError("x and y cannot be broadcast together") from None
    if 0 in (*batch, *lengths):
        batch.insert(axis % (len(batch) + 1), min(lengths))
        return empty(signals[0], tuple(batch)), empty(signals[0], tuple(batch))
    is_onesided = return_onesided and not any(map(is_complex, signals))
    weights = window_for(window, nperseg, max(lengths))
    segments = Segments.checked(weights, noverlap, nfft, detrend, is_onesided)
    fs = sampling_rate(fs)
    rate = fs if scaling == "density" else None
    estimate = _Estimate(segments, spectral_precision(*signals), axis, rate, average == "median")
    estimate = replace(estimate, padding=(max(lengths) - lengths[0], max(lengths) - lengths[-1]))
    if callable(detrend):
        cuts = (run(_cut, (estimate, side), it) for side, it in enumerate(signals))
        signals, estimate = [as_signal(detrend(it)) for it in cuts], replace(estimate, is_cut=True)
    power = run(_auto_spectrum if y is x else _cross_spectrum, estimate, *signals)
    if estimate.is_median:
        power = run(_median, axis, in_order(power))
    return segments.frequencies(power, fs), power


def _cut(settings: tuple[_Estimate, int], x: Any) -> Any:
    estimate, side = settings
    x = np.moveaxis(in_precision(x, estimate.precision), estimate.axis, -1)
    return frames(
        pad(x, 0, estimate.padding[side]), estimate.segments.length, estimate.segments.hop
    )


def _spectra(estimate: _Estimate, side: int, x: Any) -> Any:
    segments = x if estimate.is_cut else _cut((estimate, side), x)
    return estimate.segments.spectra(segments, estimate.precision, estimate.rate)


def _auto_spectrum(estimate: _Estimate, x: Any) -> Any:
    return _averaged(estimate, apply("abs2", _spectra(estimate, 0, x)))


def _cross_spectrum(estimate: _Estimate, x: Any, y: Any) -> Any:
    return _averaged(estimate, _spectra(estimate, 0, x).conj() * _spectra(estimate, 1, y))


def _averaged(estimate: _Estimate, power: Any) -> Any:
    """For a median, the segments are left on the last axis, and the real parts on the first."""
    segments = estimate.segments
    # One side stands for both, except at the frequencies that are their own mirror image.
    mirrored = 2 * np.arange(int(power.shape[-1])) % segments.nfft != 0
    sides = (1 + (mirrored & segments.is_onesided)).astype(estimate.precision)
    if not estimate.is_median:
        return np.moveaxis(power.mean(-2) * sides, -1, estimate.axis)
    power = (power * sides).mT
    return np.stack([power.real, power.imag]) if is_complex(power) else power[None]


def _median(axis: int, ordered: Any) -> Any:
    count = int(ordered.shape[-1])
    middle = (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
    # The mean of the middle one of so many values that are exponentially distributed with mean 1.
    bias = sum((-1) ** k / (k + 1) for k in range((count - 1) | 1))
    parts = np.where(np.isnan(ordered[..., -1]), np.nan, middle / bias)
    median: Any = apply("complex", *parts) if len(parts) == 2 else parts[0]
    return np.moveaxis(median, -1, axis)
