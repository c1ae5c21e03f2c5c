"""PyTorch's functions and methods on traced values, by name and with PyTorch's signatures.

A rule gets the type of the result, and then the arguments, which have been cast to the precision
of that. It raises `TypeError` for what it cannot do, as does a call that its signature lacks.
Gradients come from the operations that a rule writes, so kinks are written as PyTorch has them.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._conversion import as_value, broadcast, converted
from .._extent import Extent
from .._operations import pad
from .._pointwise import complex as from_parts
from .._pointwise import erf
from .._value import Value, apply, is_complex

Rule: TypeAlias = Callable[..., Any]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def enter(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return enter


def _plain(function: Callable[..., Any], count: int) -> Rule:
    def plain(dtype: str, *args: Any) -> Any:
        if len(args) != count:
            raise TypeError("it has further arguments")
        return function(*args)

    return plain


def _sigmoid(x: Value) -> Any:
    small = np.exp(np.where(x < 0, x, -x))
    return np.where(x < 0, small, 1) / (1 + small)


def _view_as_complex(x: Value) -> Value:
    return from_parts(x[..., 0], x[..., 1])


_UNARY: dict[str, Callable[[Any], Any]] = {
    "abs absolute": np.abs,
    "angle": np.angle,
    "clone contiguous resolve_conj resolve_neg pos positive": np.copy,
    "conj conj_physical": np.conj,
    "cos": np.cos,
    "erf": erf,
    "exp": np.exp,
    "expm1": np.expm1,
    "imag": np.imag,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "mT": lambda x: x.mT,
    "neg negative": np.negative,
    "real": np.real,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "square": np.square,
    "T t": np.transpose,
    "tanh": np.tanh,
    "view_as_complex": _view_as_complex,
    "view_as_real": lambda x: np.stack([x.real, x.imag], -1),
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "atan2 arctan2": np.arctan2,
    "complex": from_parts,
    "div divide truediv true_divide": operator.truediv,
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "mul multiply": operator.mul,
    "polar": lambda size, angle: from_parts(size * np.cos(angle), size * np.sin(angle)),
    "pow": operator.pow,
    "sub subtract": operator.sub,
}
for _count, _table in ((1, _UNARY), (2, _BINARY)):
    for _names, _function in _table.items():
        rule(*_names.split())(_plain(_function, _count))
rule("where")(_plain(np.where, 3))

# The operations on single elements, which give the same in any order of the axes.
POINTWISE = {*" ".join([*_UNARY, *_BINARY]).split(), "where", "relu", "silu", "gelu", "clamp"}
POINTWISE -= {"T", "t", "mT", "view_as_complex", "view_as_real"}


@rule("to", "type", "type_as", "float", "double", "cfloat", "cdouble")
def _cast(dtype: str, x: Value, *args: Any, **kwargs: Any) -> Value:
    return converted(x, dtype)


@rule("relu")
def _relu(dtype: str, x: Value, inplace: bool = False) -> Any:
    _require(not inplace, "it works in place")
    return np.where(x <= 0, 0, x)


@rule("silu")
def _silu(dtype: str, x: Value, inplace: bool = False) -> Any:
    _require(not inplace, "it works in place")
    return x * _sigmoid(x)


@rule("gelu")
def _gelu(dtype: str, x: Value, *, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


@rule("clamp", "clip", "clamp_min")
def _clamp(dtype: str, x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.where(x < min, min, x)
    return x if max is None else np.where(x > max, max, x)


def _reduction(function: Callable[..., Any]) -> Rule:
    def reduce(dtype: str, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
        _require(x.ndim > 0, "its argument is a scalar")
        axes = tuple(dim) or None if isinstance(dim, Sequence) else dim
        return function(x, axis=axes, keepdims=keepdim)

    return reduce


RULES.update({it.__name__: _reduction(it) for it in (np.sum, np.mean, np.amax, np.amin)})


@rule("einsum")
def _einsum(dtype: str, equation: str, *operands: Any) -> Any:
    given = operands[0] if isinstance(operands[0], Sequence) else operands
    _require("complex" in dtype, "a real product is left to the matrix units")
    return np.einsum(equation, *given)


@rule("matmul")
def _matmul(dtype: str, a: Value, b: Value) -> Any:
    _require("complex" in dtype, "a real product is left to the matrix units")
    return a @ b


@rule("zeros_like")
def _zeros_like(result: str, x: Value, *, dtype: Any = None, device: Any = None) -> Value:
    return broadcast(as_value(0, result), x.shape)


@rule("zeros")
def _zeros(result: str, *shape: Any, dtype: Any = None, device: Any = None) -> Value:
    return broadcast(as_value(0, result), _listed(shape))


@rule("new_zeros")
def _new_zeros(result: str, x: Value, *shape: Any, dtype: Any = None, device: Any = None) -> Value:
    return broadcast(as_value(0, result), _listed(shape))


@rule("getitem")
def _getitem(dtype: str, x: Value, key: Any) -> Value:
    _require(isinstance(x, Value), "it picks from a tuple")
    return x[_basic(key)]


@rule("assigned")
def _assigned(dtype: str, x: Value, key: Any, value: Any) -> Value:
    result = x.copy()
    result[_basic(key)] = value
    return result


@rule("reshape", "view")
def _reshape(dtype: str, x: Value, *shape: Any) -> Value:
    _require(all(isinstance(it, int) for it in _listed(shape)), "it reinterprets the elements")
    return x.reshape(_listed(shape))


@rule("flatten")
def _flatten(dtype: str, x: Value, start_dim: int = 0, end_dim: int = -1) -> Value:
    first, last = start_dim % max(x.ndim, 1), end_dim % max(x.ndim, 1) + 1
    return x.reshape(*x.shape[:first], math.prod(x.shape[first:last]), *x.shape[last:])


@rule("unsqueeze")
def _unsqueeze(dtype: str, x: Value, dim: int) -> Any:
    return np.expand_dims(x, dim)


@rule("squeeze")
def _squeeze(dtype: str, x: Value, dim: int) -> Any:
    return x.squeeze(dim) if x.shape[dim] == 1 else x


@rule("permute")
def _permute(dtype: str, x: Value, *dims: Any) -> Value:
    return x.transpose(_listed(dims))


@rule("transpose", "swapaxes")
def _transpose(dtype: str, x: Value, dim0: int, dim1: int) -> Any:
    return x.swapaxes(dim0, dim1)


@rule("flip")
def _flip(dtype: str, x: Value, *axes: Any, dims: Any = None) -> Any:
    return np.flip(x, _listed(axes or [dims]))


@rule("roll")
def _roll(dtype: str, x: Value, shifts: Any, dims: Any = None) -> Any:
    return np.roll(x, shifts, None if dims in ((), []) else dims)


@rule("fft_fftshift")
def _fftshift(dtype: str, x: Value, dim: Any = None) -> Any:
    return np.fft.fftshift(x, dim)


@rule("fft_ifftshift")
def _ifftshift(dtype: str, x: Value, dim: Any = None) -> Any:
    return np.fft.ifftshift(x, dim)


@rule("cat", "concat", "concatenate")
def _cat(dtype: str, tensors: Sequence[Value], dim: int = 0) -> Any:
    return np.concatenate(tensors, dim)


@rule("stack")
def _stack(dtype: str, tensors: Sequence[Value], dim: int = 0) -> Any:
    return np.stack(tensors, dim)


@rule("pad")
def padded(
    dtype: str, x: Value, widths: Sequence[Any], mode: str = "constant", value: Any = None
) -> Value:
    for axis, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True), 1):
        if mode == "constant" and value:
            _require(not is_complex(x), "it pads complex numbers with a value")
            x = apply(
                "pad", x, axis=-axis, before=int(before), after=int(after), mode=mode, value=value
            )
        else:
            x = pad(x, before, after, axis=-axis, mode=_MODES[mode])
    return x


_MODES: dict[str, Any] = {
    "constant": "zero",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def _require(holds: bool, reason: str) -> None:
    if not holds:
        raise TypeError(reason)


def _listed(items: Sequence[Any]) -> tuple[Any, ...]:
    """PyTorch takes a shape in a tuple or one by one."""
    return tuple(items[0] if len(items) == 1 and isinstance(items[0], Sequence) else items)


def _basic(key: Any) -> Any:
    for it in key if isinstance(key, tuple) else [key]:
        is_basic = it is None or it is ... or type(it) in (int, slice, Extent)
        _require(is_basic, "it indexes with a tensor or a list")
    return key
