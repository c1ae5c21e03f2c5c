"""The transforms of `scipy.fft`, for arrays on any device and for the values of a kernel.

They take NumPy, CuPy and PyTorch arrays, and return the same kind on the same device. The arguments
are SciPy's, with NumPy's `out` besides:

- `n` or `s` crops the axes or pads them with zeros; `axis` or `axes` picks them.
- `norm` is "backward" (the default), "ortho" or "forward".
- `overwrite_x` and `workers` have no effect, and `plan` must be None.

Half precision is computed in single, and integers in double. Long double is not supported.

The module is also a backend: `with scipy.fft.set_backend(fftsmith.fft): ...`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

from . import _scipy
from ._fft_helpers import (
    checked_workers,
    fftfreq,
    fftshift,
    fhtoffset,
    get_workers,
    ifftshift,
    next_fast_len,
    prev_fast_len,
    rfftfreq,
    set_workers,
)
from ._libraries import NeedsStaging, staged
from ._native import Transform
from ._recording import NeedsRecording, whole
from ._tracing import current_tape
from ._value import Value

__all__ = [
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "fhtoffset",
    "get_workers",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "next_fast_len",
    "prev_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "set_workers",
]

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    name = method.__name__
    return _scipy.dispatch(name, globals()[name] if name in __all__ else None, args, kwargs)


def fft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The Fourier transform, along one axis."""
    return _run("fft", x, _line(n), (axis,), norm, workers, plan, out)


def fft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The Fourier transform, along two axes."""
    return _run("fft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def fftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The Fourier transform, along several axes."""
    return _run("fft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def ifft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The inverse Fourier transform, along one axis."""
    return _run("ifft", x, _line(n), (axis,), norm, workers, plan, out)


def ifft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The inverse Fourier transform, along two axes."""
    return _run("ifft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def ifftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The inverse Fourier transform, along several axes."""
    return _run("ifft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def rfft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The half spectrum of real values, along one axis."""
    return _run("rfft", x, _line(n), (axis,), norm, workers, plan, out)


def rfft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The half spectrum of real values, along two axes."""
    return _run("rfft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def rfftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The half spectrum of real values, along several axes."""
    return _run("rfft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def irfft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real values of a half spectrum, along one axis."""
    return _run("irfft", x, _line(n), (axis,), norm, workers, plan, out)


def irfft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real values of a half spectrum, along two axes."""
    return _run("irfftn", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def irfftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real values of a half spectrum, along several axes."""
    return _run("irfftn", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def hfft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real spectrum of a Hermitian signal's first half, along one axis."""
    return _run("hfft", x, _line(n), (axis,), norm, workers, plan, out)


def hfft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real spectrum of a Hermitian signal's first half, along two axes."""
    return _run("hfftn", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def hfftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The real spectrum of a Hermitian signal's first half, along several axes."""
    return _run("hfftn", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def ihfft(
    x: Any,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The first half of the Hermitian signal with a real spectrum, along one axis."""
    return _run("ihfft", x, _line(n), (axis,), norm, workers, plan, out)


def ihfft2(
    x: Any,
    s: _Integers = None,
    axes: _Integers = (-2, -1),
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The first half of the Hermitian signal with a real spectrum, along two axes."""
    return _run("ihfft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def ihfftn(
    x: Any,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: Any = None,
) -> Any:
    """The first half of the Hermitian signal with a real spectrum, along several axes."""
    return _run("ihfft", x, _list("s", s), _list("axes", axes), norm, workers, plan, out)


def dct(
    x: Any,
    type: int = 2,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The cosine transform, along one axis."""
    return _run("dct", x, _line(n), (axis,), norm, workers, None, out, type, orthogonalize)


def dctn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    orthogonalize: bool | None = None,
    out: Any = None,
) -> Any:
    """The cosine transform, along several axes."""
    return _run(
        "dct", x, _list("s", s), _list("axes", axes), norm, workers, None, out, type, orthogonalize
    )


def idct(
    x: Any,
    type: int = 2,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The inverse cosine transform, along one axis."""
    return _run("idct", x, _line(n), (axis,), norm, workers, None, out, type, orthogonalize)


def idctn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The inverse cosine transform, along several axes."""
    return _run(
        "idct", x, _list("s", s), _list("axes", axes), norm, workers, None, out, type, orthogonalize
    )


def dst(
    x: Any,
    type: int = 2,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The sine transform, along one axis."""
    return _run("dst", x, _line(n), (axis,), norm, workers, None, out, type, orthogonalize)


def dstn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The sine transform, along several axes."""
    return _run(
        "dst", x, _list("s", s), _list("axes", axes), norm, workers, None, out, type, orthogonalize
    )


def idst(
    x: Any,
    type: int = 2,
    n: SupportsIndex | None = None,
    axis: SupportsIndex = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The inverse sine transform, along one axis."""
    return _run("idst", x, _line(n), (axis,), norm, workers, None, out, type, orthogonalize)


def idstn(
    x: Any,
    type: int = 2,
    s: _Integers = None,
    axes: _Integers = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: Any = None,
) -> Any:
    """The inverse sine transform, along several axes."""
    return _run(
        "idst", x, _list("s", s), _list("axes", axes), norm, workers, None, out, type, orthogonalize
    )


def _line(n: SupportsIndex | None) -> tuple[int] | None:
    if n is None:
        return None
    # Only in `s` does -1 stand for the whole axis.
    if (length := operator.index(n)) < 1:
        raise ValueError(f"invalid number of data points ({length})")
    return (length,)


def _list(name: str, given: Any) -> list[int] | None:
    if given is None:
        return None
    try:
        if hasattr(given, "__iter__") and getattr(given, "ndim", 1) > 0:
            return [operator.index(item) for item in given]
        return [operator.index(given)]
    except TypeError:
        raise ValueError(f"`{name}` must be one integer or several, not {given!r}") from None


@whole
def _run(
    name: str,
    x: Any,
    lengths: Sequence[int] | None,
    axes: Sequence[SupportsIndex] | None,
    norm: _Norm,
    workers: int | None,
    plan: None,
    out: Any,
    type: int = 2,
    orthogonalize: bool | None = None,
) -> Any:
    if plan is not None:
        raise NotImplementedError("fftsmith takes no precomputed plan; it keeps its own")
    if workers is not None:
        checked_workers(workers)
    if orthogonalize is not None:
        orthogonalize = bool(orthogonalize)
    transform = Transform(name, lengths, axes, norm, type, orthogonalize)
    if not isinstance(x, Value):
        try:
            return transform.run(x, out)
        except NeedsStaging:
            return staged(lambda out: transform.run(x, out), out)
        except NeedsRecording as need:
            return need.record(lambda forms: transform.graph(forms[0]), [x], out)
    if out is not None:
        raise TypeError("`out` cannot be used inside a kernel")
    tape = current_tape()
    return Value(tape, transform.trace(tape, x.number_on(tape)))
