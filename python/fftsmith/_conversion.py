"""Makes values of a type from whatever a function computes with, such as captured arrays."""

from __future__ import annotations

import cmath
import numbers
from typing import Any

import numpy as np

from ._extent import Extent, as_length
from ._number import Number
from ._tracing import current_tape
from ._types import INTEGERS, PYTHON_NUMBERS, TYPES, arithmetic_type
from ._value import Order, Value, apply, is_complex

# An array of more elements is an input that the kernel supplies, and no part of its code.
_LARGEST_LISTED = 1 << 16
# The same for indices and for matrices that are mostly zeros, which the compiler gains by seeing.
_LARGEST_SEEN = 1 << 18
# From here on an integer is no literal, since it may not be a double.
_INEXACT = 1 << 53


def captured(x: Any) -> Any:
    """A value or a Python number as it is, and anything else as one of NumPy's arrays."""
    if isinstance(x, Extent):
        return int(x)
    if isinstance(x, Value) or type(x) in PYTHON_NUMBERS:
        return x
    if isinstance(x, list | tuple) and _holds_values(x):
        return np.stack([as_value(it) for it in x])
    if isinstance(x, np.ma.MaskedArray | np.matrix):
        raise TypeError(f"a kernel cannot compute with a {type(x).__name__}; use a plain array")
    if isinstance(x, numbers.Complex) and not isinstance(x, np.generic):
        return np.asarray(x, arithmetic_type(x))
    if getattr(x, "requires_grad", False) or type(x).__name__.endswith("Tracer"):
        raise TypeError(
            "an array that a kernel captures, like a window of `fftsmith.signal`, is a constant, "
            "and cannot be trained or traced; detach it, or make it an argument of a kernel"
        )
    if hasattr(x, "resolve_conj"):  # PyTorch
        x = x.resolve_conj().resolve_neg().cpu()
    elif type(x).__module__.partition(".")[0] == "cupy":
        x = x.get()
    array = np.asarray(x)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a kernel computes with arrays and numbers, not with a {type(x).__name__}")
    return array


def _holds_values(x: object) -> bool:
    return isinstance(x, Value) or (isinstance(x, list | tuple) and any(map(_holds_values, x)))


def supported(dtype: Any) -> str:
    """The name of a type, if kernels have it."""
    name = "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype).name
    if name not in TYPES:
        instead = "int64" if "int" in name else "double precision"
        raise TypeError(f"kernels take no numbers of {name}, which this needs; ask for {instead}")
    return name


def promotable(x: Any) -> Any:
    """What stands for a captured operand in `np.result_type`."""
    if isinstance(x, Number):
        return x.kind()
    if isinstance(x, Value):
        return np.dtype("float32" if x.dtype == "bfloat16" else str(x.dtype))
    return x if type(x) in PYTHON_NUMBERS else x.dtype


def common_type(*operands: Any) -> str:
    """The type in which NumPy would combine captured operands."""
    if all(isinstance(it, Value) and it.dtype == "bfloat16" for it in operands):
        return "bfloat16"
    return supported(np.result_type(*map(promotable, operands)))


def as_value(x: Any, dtype: str | None = None) -> Value:
    """An operand as a value, by default of its own type."""
    x = captured(x)
    if isinstance(x, Number):
        if dtype in x.excluded:
            raise OverflowError(
                f"a Python integer among the arguments is out of bounds for {dtype}"
            )
        # An integer wraps, where the language's cast would saturate.
        is_narrowed = dtype in INTEGERS and dtype != "int64"
        x = x.converted(x.dtype if dtype is None or is_narrowed else dtype)
    if isinstance(x, Value):
        return x if dtype is None else converted(x, dtype)
    if dtype == "bfloat16":
        return converted(as_value(x), dtype)
    array = np.asarray(x, dtype)
    return _constant(array.astype(supported(array.dtype), copy=False))


def as_operand(x: Any, dtype: str) -> Value | complex:
    """The same for arithmetic in `dtype`. A real operand stays real, and a number is a literal."""
    if "complex" in dtype and not np.issubdtype(np.result_type(promotable(x)), np.complexfloating):
        dtype = np.finfo(dtype).dtype.name
    if isinstance(x, Value) or np.ndim(x) > 0 or dtype in ("bool", "bfloat16"):
        return as_value(x, dtype)
    number = np.asarray(x, dtype).item()
    if not cmath.isfinite(number) or (dtype == "int64" and abs(number) >= _INEXACT):
        return as_value(x, dtype)
    # The language rounds a literal itself, and its hash is that of the number as written.
    exact = number if dtype in (*INTEGERS, "float16") else np.asarray(x).item()
    return complex(exact) if "complex" in dtype else float(exact)


def converted(x: Value, dtype: str) -> Value:
    """As `astype`, but without a copy: a fraction is cut off, and an integer wraps."""
    source = str(x.dtype)
    if source == dtype:
        return x
    if is_complex(x) and dtype != "bool" and "complex" not in dtype:
        raise TypeError(f"{source} would lose its imaginary part as {dtype}; take `.real` first")
    if dtype in INTEGERS and "float" in source:
        x = apply("trunc", x if source == "float64" else converted(x, "float32"))
    elif dtype in INTEGERS and not np.can_cast(source, dtype):
        limits = np.iinfo(dtype)
        x = converted(x, "int64" if source == "int64" else "int32")
        x = apply("sub", x, float(limits.min)) if limits.min else x
        x = apply("remainder", x, 2.0**limits.bits)
        x = apply("add", x, float(limits.min)) if limits.min else x
    return apply("cast", x, dtype=dtype)


def broadcast(x: Value, shape: Any) -> Value:
    """`x`, repeated to fill a shape."""
    return apply("broadcast_to", x, shape=[as_length(n) for n in shape])


def _constant(array: np.ndarray[Any, Any]) -> Value:
    shape, is_ordered = array.shape, array.flags.c_contiguous
    # A grid or an array of zeros repeats itself along some axes.
    for axis in range(array.ndim if array.size else 0):
        first = array.take([0], axis)
        if (array == first).all() and np.broadcast_to(
            first, array.shape
        ).tobytes() == array.tobytes():
            array = first
    is_integer = array.dtype.kind in "iu"
    is_seen = is_integer or 2 * np.count_nonzero(array) <= array.size
    is_exact = (
        (array > -_INEXACT) & (array < _INEXACT) if is_integer else np.isfinite(array)
    ).all()
    if is_exact and array.size <= (_LARGEST_SEEN if is_seen else _LARGEST_LISTED):
        x = apply("const", values=array.ravel().tolist(), dtype=array.dtype.name)
    elif array.size == 1 and array.dtype.kind == "f":
        sign = apply("const", values=[float(np.sign(np.nan_to_num(array.item())))], dtype="float32")
        x = converted(apply("div", sign, 0.0), array.dtype.name)
    else:
        x = Value(current_tape(), current_tape().constant(np.ascontiguousarray(array)))
    x = broadcast(apply("reshape", x, shape=list(array.shape)), shape)
    x._order = Order.DENSE if is_ordered else Order.UNKNOWN
    return x
