"""What the signal functions need of the arrays of any library, outside their kernels."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._conversion import captured, supported
from .._libraries import NUMPY, Jax, Library, classify
from .._number import Number
from .._types import TYPES
from .._value import Value


def library_of(x: Any) -> Library:
    found = classify(type(x))
    return found if isinstance(found, Library) else NUMPY


def as_array(x: Any) -> Any:
    """An array or a traced value as it is, and a list or a number as one of NumPy's arrays."""
    if isinstance(x, Number):
        return x.converted(x.dtype)
    if isinstance(x, Value) or library_of(x) is not NUMPY:
        return x
    x = captured(x)
    return x if isinstance(x, Value) else np.asarray(x)


def type_of(x: Any) -> str:
    """NumPy's name for the type of an array."""
    return x.dtype.name if isinstance(x.dtype, np.dtype) else str(x.dtype).rpartition(".")[2]


def as_signal(x: Any) -> Any:
    """As `as_array`, and converted to floats if kernels lack its type."""
    x = as_array(x)
    return x if type_of(x) in TYPES else library_of(x).promote(x)


def is_complex(x: Any) -> bool:
    return type_of(x).startswith("complex")


def combined_type(*arrays: Any) -> np.dtype[Any]:
    """The type that NumPy gives to arithmetic on these arrays."""
    names = ("float32" if it == "bfloat16" else supported(it) for it in map(type_of, arrays))
    return np.result_type(*names)


def precision_of(*arrays: Any) -> str:
    """The real type of a transform: at least single precision, and double for integers."""
    is_single = all(type_of(it) in ("float16", "bfloat16", "float32", "complex64") for it in arrays)
    return "float32" if is_single else "float64"


def in_precision(x: Any, precision: str) -> Any:
    """A traced value or a constant in this precision. It stays real or complex."""
    return x.astype(np.result_type(precision, 1j) if is_complex(x) else precision, copy=False)


def counting(like: Any, n: int) -> Any:
    """The floats 0 to `n` - 1, in the library and on the device of `like`."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(like, torch.Tensor):
        return torch.arange(n, dtype=torch.float64, device=like.device)
    if type(library_of(like)) in (Library, Jax) and hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().arange(float(n), device=getattr(like, "device", None))
    if library_of(like) is NUMPY:
        return np.arange(float(n))
    with like.device:
        return np.arange(float(n), like=like)


def empty(like: Any, shape: tuple[int, ...]) -> Any:
    """An array of doubles without elements, beside `like`."""
    return counting(like, 0).reshape(shape)


def in_order(x: Any) -> Any:
    """Sorted along its last axis by its own library, since kernels do not sort."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        return x.sort(dim=-1).values
    return (np if hasattr(x, "__array_function__") else x.__array_namespace__()).sort(x, axis=-1)
