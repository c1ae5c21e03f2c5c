"""The functions that rearrange one spectrum: the analytic signal, resampling and the chirp z."""

from __future__ import annotations

import numbers
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import fft
from .._recording import whole
from .._value import apply
from ._arrays import as_array, as_signal, counting, in_precision, is_complex, precision_of
from ._pipeline import Weights, named_window, run


@whole
def hilbert(x: Any, N: int | None = None, axis: int = -1) -> Any:
    """The analytic signal of real values, which are cropped or padded to `N` points."""
    x = as_signal(x)
    if is_complex(x):
        raise ValueError("x must be real")
    axis = normalize_axis_index(axis, x.ndim)
    n = operator.index(x.shape[axis] if N is None else N)
    if n < 1:
        raise ValueError(f"N must be positive, not {n}")
    return run(_analytic, (n, axis), x)


def _analytic(settings: tuple[int, int], x: Any) -> Any:
    n, axis = settings
    x = in_precision(x, precision_of(x))[(*[slice(None)] * axis, slice(n))]
    x = apply("pad", x, axis=axis, after=n - int(x.shape[axis]))
    # The quarter turn leaves frequency 0 and the highest one imaginary, so `irfft` ignores them.
    spectrum = fft.rfft(x, axis=axis)
    return apply("complex", x, fft.irfft(apply("complex", spectrum.imag, -spectrum.real), n, axis))


@dataclass(frozen=True)
class _Resampling:
    before: int
    after: int
    axis: int
    window: Weights | None
    is_spectrum: bool


@whole
def resample(
    x: Any, num: int, t: Any = None, axis: int = 0, window: Any = None, domain: str = "time"
) -> Any:
    """`num` samples of the periodic signal `x`, by cropping or padding its spectrum.

    `window` weighs the spectrum. If the times `t` are given, the new times are returned too.
    """
    if domain not in ("time", "freq"):
        raise ValueError(f"Parameter {domain=} not in ('time', 'freq')")
    x, num = as_signal(x), operator.index(num)
    axis = normalize_axis_index(axis, x.ndim)
    n = int(x.shape[axis])
    if min(n, num) < 1:
        raise ValueError(f"cannot resample {n} points to {num}")
    y = run(_resampled, _Resampling(n, num, axis, _weights(window, n), domain == "freq"), x)
    if t is None:
        return y
    t = as_array(t)
    return y, t[0] + (t[1] - t[0]) * (n / num) * counting(t, num)


def _weights(window: Any, n: int) -> Weights | None:
    if window is None:
        return None
    if not callable(window) and not hasattr(window, "shape"):
        return Weights.of(np.fft.fftshift(named_window(window, n).array))
    window = window(np.fft.fftfreq(n)) if callable(window) else window
    if tuple(window.shape) != (n,):
        raise ValueError(
            f"window.shape={tuple(window.shape)} is not ({n},), one for each frequency"
        )
    return Weights.of(window)


def _resampled(to: _Resampling, x: Any) -> Any:
    precision, n, kept = precision_of(x), to.before, min(to.before, to.after)
    x = np.moveaxis(in_precision(x, precision), to.axis, -1)
    weights = (np.ones(n) if to.window is None else to.window.array) * (to.after / n)
    # An even number of points has one frequency where a longer spectrum has two.
    middle = kept // 2 if kept % 2 == 0 and to.after != n else None
    if not to.is_spectrum and not is_complex(x):
        weights = ((weights + np.roll(weights[::-1], 1)) / 2)[: kept // 2 + 1]
        if middle:
            weights[middle] *= 2 if to.after < n else 0.5
        spectrum = fft.rfft(x)[..., : len(weights)] * in_precision(weights, precision)
        return np.moveaxis(fft.irfft(spectrum, to.after), -1, to.axis)
    spectrum = (x if to.is_spectrum else fft.fft(x)) * in_precision(weights, precision)
    low, high = spectrum[..., : kept // 2 + 1].copy(), spectrum[..., n - (kept - 1) // 2 :]
    if middle and to.after < n:
        low[..., middle] += spectrum[..., n - middle]
    elif middle:
        low[..., middle] *= 0.5
        high = np.concatenate([low[..., middle:], high], -1)
    low = apply("pad", low, after=to.after - int(low.shape[-1]) - int(high.shape[-1]))
    return np.moveaxis(fft.ifft(np.concatenate([low, high], -1)), -1, to.axis)


@dataclass(frozen=True)
class _Spiral:
    samples: int
    points: int
    ratio: complex | None
    first: complex
    axis: int


@whole
def czt(
    x: Any, m: int | None = None, w: complex | None = None, a: complex = 1 + 0j, *, axis: int = -1
) -> Any:
    """The z-transform at the `m` points `a * w**-k`, in double precision.

    By default these are the points of `fft`.
    """
    x = as_signal(x)
    axis = normalize_axis_index(axis, x.ndim)
    n = int(x.shape[axis])
    m = n if m is None else m
    for count, what in ((n, "data"), (m, "output")):
        if not isinstance(count, numbers.Integral) or count < 1:
            raise ValueError(f"Invalid number of CZT {what} points: {count} is no positive integer")
    return run(_chirp_z, _Spiral(n, int(m), None if w is None else complex(w), complex(a), axis), x)


def _chirp_z(spiral: _Spiral, x: Any) -> Any:
    """Bluestein's algorithm: 2jk = j² + k² - (k - j)² makes the sum a convolution."""
    n, m = spiral.samples, spiral.points
    k = np.arange(max(n, m))
    if spiral.ratio is None:
        chirp = np.exp(-1j * np.pi / m * (k * k % (2 * m)))
    else:
        chirp = spiral.ratio ** (k * k / 2)
    response = np.zeros(fft.next_fast_len(n + m - 1, real=True), complex)
    lags = np.arange(1 - n, m)
    response[lags] = 1 / chirp[abs(lags)]
    weighted = np.moveaxis(x, spiral.axis, -1) * (chirp[:n] * spiral.first ** -k[:n])
    y = fft.ifft(fft.fft(weighted, len(response)) * np.fft.fft(response))
    return np.moveaxis(y[..., :m] * chirp[:m], -1, spiral.axis)
