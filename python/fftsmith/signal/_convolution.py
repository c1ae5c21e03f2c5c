"""Convolution and correlation."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from .. import fft
from .._extent import integers
from .._operations import frames, pad
from .._recording import whole
from ._arrays import (
    as_array,
    as_signal,
    combined_type,
    empty,
    in_precision,
    is_complex,
    precision_of,
    type_of,
)
from ._pipeline import run

_MOST_AXES = 8
# A block of up to so many points is transformed, filtered and transformed back by one kernel.
_BLOCK_OF_ONE_KERNEL = 4096
# A filter of up to so many elements is cheaper to apply directly than by transforms, and so is any
# that takes up to so many products in all.
_LONGEST_DIRECT = 16
_MOST_DIRECT_PRODUCTS = 1 << 16
# A transform in double precision gives sums of integers of up to so many bits exactly.
_EXACT_BITS = 44


@dataclass(frozen=True)
class _Convolution:
    """Which part of the full result is wanted."""

    axes: tuple[int, ...]
    # For each axis of the arrays, the first point and the number of points.
    ranges: tuple[tuple[int, int], ...]
    # The extents of the two arrays along `axes`.
    extents: tuple[tuple[int, int], ...]


@whole
def fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    """The convolution of two arrays along some axes, or along all, by transforms.

    Where one array is much longer than the other, it is cut into blocks that overlap.
    """
    a, b = as_signal(in1), as_signal(in2)
    wanted = _convolution(a, b, mode, axes)
    return empty(a, (0,)) if wanted is None else _unboxed(run(_by_transforms, wanted, a, b))


@whole
def oaconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    """The same as `fftconvolve`, which works in blocks wherever that is faster."""
    return fftconvolve(in1, in2, mode, axes)


@whole
def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The cross-correlation of two arrays along all axes, in the type of their product.

    `method` is "direct", "fft" or "auto". For integers, "auto" is exact.
    """
    a, b = as_array(in1), as_array(in2)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct' and 'fft', not {method!r}")
    wanted = _convolution(a, b, mode, None)
    if wanted is None:
        raise ValueError("the arrays of a correlation cannot be empty")
    if mode == "valid":
        _check_valid([(int(n), int(m)) for n, m in zip(a.shape, b.shape, strict=True)])
    if method == "auto":
        terms = math.prod(map(min, wanted.extents))
        bits = sum(8 * combined_type(it).itemsize for it in (a, b)) + terms.bit_length()
        is_exact = combined_type(a, b).kind in "fc" or bits <= _EXACT_BITS
        products = terms * math.prod(count for _, count in wanted.ranges)
        is_long = terms > _LONGEST_DIRECT and products > _MOST_DIRECT_PRODUCTS
        method = "fft" if is_exact and is_long else "direct"
    return _unboxed(run(_correlation, (wanted, method), a, b))


def _unboxed(y: Any) -> Any:
    """The product of two of NumPy's scalars is a scalar."""
    return y[()] if y.ndim == 0 else y


def _convolution(a: Any, b: Any, mode: str, axes: Any) -> _Convolution | None:
    """Checks the arguments. It gives nothing if an array is empty."""
    if a.ndim != b.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full', not {mode!r}")
    try:
        listed = None if axes is None else tuple(integers(axes))
    except TypeError:
        raise ValueError("axes must be a scalar or iterable of integers") from None
    return _for_shapes(tuple(map(int, a.shape)), tuple(map(int, b.shape)), mode, listed)


@functools.lru_cache(maxsize=256)
def _for_shapes(
    first: tuple[int, ...], second: tuple[int, ...], mode: str, axes: tuple[int, ...] | None
) -> _Convolution | None:
    if 0 in first + second:
        return None
    if axes == ():
        raise ValueError("when provided, axes cannot be empty")
    rank, pairs = len(first), list(zip(first, second, strict=True))
    if any(not -rank <= it < rank for it in axes or ()):
        raise np.exceptions.AxisError(f"axes exceeds dimensionality of input: {axes}")
    if len({it % rank for it in axes or ()}) < len(axes or ()):
        raise ValueError(f"all axes must be unique, unlike {axes}")
    # Along an axis where one array has a single point, a convolution is a product.
    listed = normalize_axis_tuple(range(rank) if axes is None else axes, rank)
    own = tuple(it for it in sorted(listed) if 1 not in pairs[it])
    if any(n != m and 1 not in (n, m) for it, (n, m) in enumerate(pairs) if it not in own):
        raise ValueError(f"incompatible shapes for in1 and in2: {first} and {second}")
    if mode == "valid":
        _check_valid([pairs[it] for it in own])
    ranges = []
    for axis, (n, m) in enumerate(pairs):
        full, valid = (n + m - 1, abs(n - m) + 1) if axis in own else (max(n, m),) * 2
        count = {"full": full, "same": n, "valid": valid}[mode]
        ranges.append(((full - count) // 2, count))
    return _Convolution(own, tuple(ranges), tuple(pairs[it] for it in own))


def _check_valid(pairs: list[tuple[int, int]]) -> None:
    if any(n < m for n, m in pairs) and any(n > m for n, m in pairs):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension"
        )


def _part(x: Any, axis: int, start: int, count: int) -> Any:
    """So many points of an axis from `start` on, which are zeros past its ends."""
    before, after = max(-start, 0), max(start + count - int(x.shape[axis]), 0)
    x = pad(x, before, after, axis=axis) if before or after else x
    return x[(*[slice(None)] * axis, slice(start + before, start + before + count))]


def _cropped(y: Any, wanted: _Convolution) -> Any:
    """Picks the wanted part of the axes along which the arrays only multiply."""
    for axis, (start, count) in enumerate(wanted.ranges):
        y = y if axis in wanted.axes or y.shape[axis] == count else _part(y, axis, start, count)
    return y


def _block_length(taps: int, axes: int) -> int:
    """A power of two of which the overlap of blocks is a small part."""
    least = max(4 * taps, min(16 * taps, _BLOCK_OF_ONE_KERNEL), 256) if axes == 1 else 4 * taps
    return 1 << (max(least, 32) - 1).bit_length()


def _by_transforms(wanted: _Convolution, in1: Any, in2: Any) -> Any:
    """Overlap-save. Each axis becomes one of blocks and one of their points, if that pays."""
    if not wanted.axes:
        return _cropped(in1 * in2, wanted)
    pair = [in_precision(it, precision_of(in1, in2)) for it in (in1, in2)]
    # The axes of the transform, each with its length, its first right point, and what is wanted.
    lines: list[tuple[int, int, int, int, bool]] = []
    for own, extents in zip(wanted.axes, wanted.extents, strict=True):
        (start, count), axis = wanted.ranges[own], own + pair[0].ndim - in1.ndim
        longer, overlap = extents.index(max(extents)), min(extents) - 1
        block = _block_length(overlap + 1, len(wanted.axes))
        if 2 * block > count + overlap or pair[0].ndim == _MOST_AXES:
            # What wraps around must fall outside the wanted part.
            least = max(*extents, start + count, sum(extents) - 1 - start)
            lines.append((axis, 2 * fft.next_fast_len(-(-least // 2), True), start, count, False))
            continue
        hop = block - overlap
        covered = _part(pair[longer], axis, start - overlap, -(-count // hop) * hop + overlap)
        pair[longer] = frames(covered, block, hop, axis=axis)
        pair[1 - longer] = np.expand_dims(pair[1 - longer], axis)
        lines.append((axis + 1, block, overlap, count, True))
    axes, lengths = [it[0] for it in lines], [it[1] for it in lines]
    forward, back = (fft.fftn, fft.ifftn) if any(map(is_complex, pair)) else (fft.rfftn, fft.irfftn)
    y = back(forward(pair[0], lengths, axes) * forward(pair[1], lengths, axes), lengths, axes)
    for axis, length, start, count, is_blocked in reversed(lines):
        if is_blocked:
            y = _part(y, axis, start, length - start)
            y = y.reshape(
                *y.shape[: axis - 1], y.shape[axis - 1] * y.shape[axis], *y.shape[axis + 1 :]
            )
            axis, start = axis - 1, 0
        y = _part(y, axis, start, count)
    return _cropped(y, wanted)


def _directly(wanted: _Convolution, a: Any, b: Any) -> Any:
    """The same as sums of products."""
    if not wanted.axes:
        return _cropped(a * b, wanted)
    signal, taps = (a, b) if a.size >= b.size else (b, a)
    lengths = [int(taps.shape[it]) for it in wanted.axes]
    for axis, length in zip(wanted.axes, lengths, strict=True):
        start, count = wanted.ranges[axis]
        signal = _part(signal, axis, start - length + 1, count + length - 1)
    windows = sliding_window_view(signal, lengths, wanted.axes)
    # The taps have axes like those of the windows, with one point where these have their places.
    taps = np.flip(taps, wanted.axes)[(..., *[None] * len(lengths))]
    for place, axis in enumerate(wanted.axes, a.ndim):
        taps = taps.swapaxes(axis, place)
    summed = "ijklmnop"[: len(lengths)]
    return _cropped(np.einsum(f"...{summed},...{summed}->...", windows, taps), wanted)


def _correlation(settings: tuple[_Convolution, str], in1: Any, in2: Any) -> Any:
    wanted, method = settings
    dtype = combined_type(in1, in2)
    a, b = in1, np.flip(in2).conj()
    if method == "direct":
        return _directly(wanted, a.astype(dtype), b.astype(dtype))
    y = _by_transforms(wanted, a, b)
    is_rounded = dtype.kind in "biu" and type_of(y).startswith("float")
    return (np.rint(y).astype("int64") if is_rounded else y).astype(dtype)
