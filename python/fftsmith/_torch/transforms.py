"""The rules for `torch.fft`, `torch.stft` and `torch.istft`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import fft
from .._conversion import as_value, broadcast, converted
from .._operations import frames, overlap_add, pad
from .._value import Value, is_complex
from .rules import RULES, Rule, padded, rule


def _numbers(x: Value, dtype: str) -> Value:
    return converted(x, np.finfo(dtype).dtype.name) if x.dtype == "bool" else x


def _of_one_axis(function: Any) -> Rule:
    def transform(dtype: str, input: Value, n: Any = None, dim: int = -1, norm: Any = None) -> Any:
        return function(_numbers(input, dtype), n, dim, norm)

    return transform


def _of_several(function: Any, default: tuple[int, ...] | None) -> Rule:
    def transform(
        dtype: str, input: Value, s: Any = None, dim: Any = default, norm: Any = None
    ) -> Any:
        return function(_numbers(input, dtype), s, dim, norm)

    return transform


_FOURIER: dict[str, Rule] = {}
for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _FOURIER[f"fft_{_name}"] = _of_one_axis(getattr(fft, _name))
    _FOURIER[f"fft_{_name}2"] = _of_several(getattr(fft, f"{_name}n"), (-2, -1))
    _FOURIER[f"fft_{_name}n"] = _of_several(getattr(fft, f"{_name}n"), None)
RULES.update(_FOURIER)

# The names of the operations around which the backend fuses.
TRANSFORMS = frozenset({*_FOURIER, "stft", "istft"})


def _whole_window(dtype: str, window: Value | None, length: int | None, n_fft: int) -> Value:
    """A shorter window lies in the middle of the frame, and none is a rectangle."""
    if window is None:
        window = broadcast(as_value(1, np.finfo(dtype).dtype.name), [length or n_fft])
    spare = n_fft - int(window.shape[0])
    return pad(window, spare // 2, spare - spare // 2) if spare else window


@rule("stft")
def _stft(
    dtype: str,
    input: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    if align_to_window:
        raise TypeError("it has `align_to_window`")
    n_fft = int(n_fft)
    if center:
        input = padded(dtype, input, [n_fft // 2] * 2, pad_mode)
    segments = frames(input, n_fft, int(hop_length or n_fft // 4))
    segments = segments * _whole_window(dtype, window, win_length, n_fft)
    is_halved = not is_complex(segments) if onesided is None else onesided
    spectra = (fft.rfft if is_halved else fft.fft)(
        segments, norm="ortho" if normalized else None
    ).mT
    return spectra if "complex" in dtype else np.stack([spectra.real, spectra.imag], -1)


@rule("istft")
def _istft(
    dtype: str,
    input: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Any:
    n_fft, norm = int(n_fft), "ortho" if normalized else None
    hop, weights = int(hop_length or n_fft // 4), _whole_window(dtype, window, win_length, n_fft)
    inverse: Any = fft.ifft if return_complex else fft.irfft
    segments = inverse(input.mT, n_fft, norm=norm) * weights
    envelope = overlap_add(broadcast(weights * weights, segments.shape[-2:]), hop)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    signal = overlap_add(segments, hop)[..., kept] / envelope[kept]
    return signal if length is None else pad(signal, 0, length - signal.shape[-1])
