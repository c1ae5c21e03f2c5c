"""Serving as a backend of `scipy.fft`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_MAX_RANK = 8


def dispatch(
    name: str, ours: Callable[..., Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Answers one of SciPy's calls, or declines so that the next backend is tried."""
    if name in ("fht", "ifht"):
        return _hankel(name, args, kwargs)
    x = args[0] if args else kwargs.get("x")
    if ours is None or kwargs.get("plan") is not None or _is_unsupported(x):
        return NotImplemented
    return ours(*args, **kwargs)


def _is_unsupported(x: Any) -> bool:
    dtype = getattr(x, "dtype", None)
    is_long = isinstance(dtype, np.dtype) and dtype.char in "gG"
    return is_long or getattr(x, "ndim", 0) > _MAX_RANK


def _hankel(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """SciPy's own Hankel transform, whose Fourier transforms come back to this backend."""
    try:
        from scipy.fft import _fftlog_backend
    except ImportError:
        return NotImplemented
    return getattr(_fftlog_backend, name)(*args, **kwargs)
