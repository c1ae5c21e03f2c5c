"""What a function sees while it is traced: values, and their extents."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._native import Tape

Operand: TypeAlias = "Value | Extent | complex"
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_tape: ContextVar[Tape | None] = ContextVar("tape", default=None)


@contextmanager
def recording(tape: Tape) -> Iterator[None]:
    """Sends this thread's operations to `tape`."""
    token = _tape.set(tape)
    try:
        yield
    finally:
        _tape.reset(token)


def is_tracing() -> bool:
    """Whether this thread is inside a kernel's function."""
    return _tape.get() is not None


def current_tape() -> Tape:
    """The tape of the kernel that this thread is tracing."""
    tape = _tape.get()
    if tape is None:
        raise TypeError("this operation works only inside a function made with `fftsmith.kernel`")
    return tape


def operand(tape: Tape, x: object) -> int | float | complex:
    """An argument as the tape takes it: the number of a value, or a literal."""
    if isinstance(x, Value):
        return x.number_on(tape)
    if isinstance(x, Extent | numbers.Real):
        return float(x)
    if isinstance(x, numbers.Complex):
        return complex(x)
    raise TypeError(
        f"a kernel computes with its arguments and numbers, not with a {type(x).__name__}; "
        "pass an array as an argument, or use `fftsmith.const`"
    )


def apply(operation: str, *args: object, **options: object) -> Value:
    """Records an operation of the plan files."""
    tape = current_tape()
    return Value(tape, tape.apply(operation, [operand(tape, x) for x in args], options))


def as_length(n: SupportsIndex | None) -> int | str | None:
    """A length or a position as the tape takes it. An extent stays a formula."""
    if isinstance(n, Extent):
        return n.formula_on(current_tape())
    return None if n is None else operator.index(n)


def integers(given: Any, default: Sequence[int] = ()) -> list[int]:
    """A list from one integer or several."""
    if given is None:
        return list(default)
    items = [given] if np.ndim(given) == 0 else given
    return [operator.index(item) for item in items]


def dtype_name(dtype: DTypeLike) -> str:
    """NumPy's name of a type, which may be one that only kernels know."""
    return "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype).name


def _check_owner(own: Tape, tape: Tape) -> None:
    if own is not tape:
        raise ValueError("this value is from another trace, and cannot be kept between them")


_Method: TypeAlias = Callable[["Extent", Any], Any]


def _on_number(compute: Callable[[Any, Any], Any]) -> tuple[_Method, _Method]:
    """An operator of extents and its mirror image, which work on the number."""

    def method(self: Extent, other: Any) -> Any:
        return compute(int(self), other)

    def mirrored(self: Extent, other: Any) -> Any:
        return compute(other, int(self))

    return method, mirrored


def _on_formula(sign: str, compute: Callable[[Any, Any], Any]) -> tuple[_Method, _Method]:
    """The same for an operator that formulas have, so that integers leave the extent free."""

    def combine(tape: Tape, *pair: Any) -> Any:
        if not all(isinstance(it, Extent | numbers.Integral) for it in pair):
            return compute(*(int(it) if isinstance(it, Extent) else it for it in pair))
        a, b = (
            it if isinstance(it, Extent) else Extent(tape, int(it), str(int(it))) for it in pair
        )
        formula = f"({a.formula_on(tape)}){sign}({b.formula_on(tape)})"
        return Extent(tape, compute(a._number, b._number), formula)

    return (
        lambda self, other: combine(self._tape, self, other),
        lambda self, other: combine(self._tape, other, self),
    )


class Extent:
    """An entry of `Value.shape`.

    As a length or a position, alone or in `+`, `-`, `*` and `//` with integers, it stands for
    whatever extent a later call has. Any other use, such as `int(n)`, `n > 8` or `x / n`, takes
    its present value, and another extent is then traced and compiled anew.
    """

    __slots__ = ("_formula", "_number", "_tape")

    def __init__(self, tape: Tape, number: int, formula: str) -> None:
        self._tape = tape
        self._number = number
        self._formula = formula

    def formula_on(self, tape: Tape) -> str:
        """For the package's own use."""
        _check_owner(self._tape, tape)
        return self._formula

    def __index__(self) -> int:
        self._tape.fix(self._formula)
        return self._number

    def __float__(self) -> float:
        return float(int(self))

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return np.array(int(self), dtype)

    def __bool__(self) -> bool:
        return bool(int(self))

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __neg__(self) -> Any:
        return 0 - self

    def __eq__(self, other: object) -> Any:
        return int(self) == other

    __add__, __radd__ = _on_formula("+", operator.add)
    __sub__, __rsub__ = _on_formula("-", operator.sub)
    __mul__, __rmul__ = _on_formula("*", operator.mul)
    __floordiv__, __rfloordiv__ = _on_formula("/", operator.floordiv)
    __truediv__, __rtruediv__ = _on_number(operator.truediv)
    __mod__, __rmod__ = _on_number(operator.mod)
    __pow__, __rpow__ = _on_number(operator.pow)
    __lt__, __gt__ = _on_number(operator.lt)
    __le__, __ge__ = _on_number(operator.le)


class Value:
    """An array inside a kernel, which has a type and a shape but no elements yet.

    It has `+`, `-`, `*`, `/`, `abs()`, and indexing with integers, slices, `None` and `...`.
    `<`, `>` and `==` give masks for `fftsmith.select`. Shapes broadcast as in NumPy.
    """

    __slots__ = ("_number", "_tape")
    __array_ufunc__ = None

    def __init__(self, tape: Tape, number: int) -> None:
        self._tape = tape
        self._number = number

    def number_on(self, tape: Tape) -> int:
        """For the package's own use."""
        _check_owner(self._tape, tape)
        return self._number

    @property
    def dtype(self) -> str:
        """NumPy's name of its type, such as `"complex64"`."""
        return self._tape.describe(self._number)[0]

    @property
    def shape(self) -> tuple[Extent, ...]:
        """Its extents."""
        return tuple(Extent(self._tape, *it) for it in self._tape.describe(self._number)[1])

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self.shape)

    @property
    def real(self) -> Value:
        """The real part."""
        return apply("real", self)

    @property
    def imag(self) -> Value:
        """The imaginary part."""
        return apply("imag", self)

    @property
    def T(self) -> Value:
        """Its axes in reverse order."""
        return apply("transpose", self)

    def conj(self) -> Value:
        """The conjugate."""
        return apply("conj", self)

    def astype(self, dtype: DTypeLike) -> Value:
        """The same as `fftsmith.cast`."""
        return apply("cast", self, dtype=dtype_name(dtype))

    def reshape(self, *shape: Any) -> Value:
        """The same as `fftsmith.reshape`, with the extents in a tuple or one by one."""
        extents = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
        return apply("reshape", self, shape=[as_length(n) for n in extents])

    def __getitem__(self, key: Any) -> Value:
        items = key if isinstance(key, tuple) else (key,)
        used = sum(item is not None and item is not ... for item in items)
        if used > self.ndim:
            raise IndexError(f"too many indices: the value has {self.ndim} axes, not {used}")
        if sum(item is ... for item in items) > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        x, axis = self, 0
        for item in items:
            if item is ...:
                axis += self.ndim - used
            elif item is None:
                x = x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))
                axis += 1
            elif isinstance(item, slice):
                x = x._slice(axis, item)
                axis += 1
            else:
                x = x._pick(axis, item)
        return x

    def _slice(self, axis: int, part: slice) -> Value:
        if part.start is None and part.stop is None and part.step is None:
            return self
        start, stop = as_length(part.start), as_length(part.stop)
        return apply("slice", self, axis=axis, start=start, stop=stop, step=part.step)

    def _pick(self, axis: int, item: Any) -> Value:
        if isinstance(item, bool) or not isinstance(item, numbers.Integral | Extent):
            raise IndexError("only integers, slices, None and ... are valid indices in a kernel")
        shape, index = self.shape, int(item)
        n = int(shape[axis])
        if not -n <= index < n:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {n}")
        point = self._slice(axis, slice(index % n, index % n + 1))
        return point.reshape((*shape[:axis], *shape[axis + 1 :]))

    def __add__(self, other: Operand) -> Value:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return apply("div", other, self)

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __lt__(self, other: Operand) -> Value:
        return apply("lt", self, other)

    def __gt__(self, other: Operand) -> Value:
        return apply("lt", other, self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return apply("eq", self, other)

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced value has no elements to branch on; use `fftsmith.select`")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a traced value has no elements; use the operations of fftsmith on it")

    def __repr__(self) -> str:
        dtype, extents = self._tape.describe(self._number)
        return f"<fftsmith.Value {dtype}{[number for number, _ in extents]}>"
