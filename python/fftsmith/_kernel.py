"""Kernels: traced functions and loaded plans."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._native import Programs, Tape
from ._tracing import Value, current_tape, is_tracing, operand, recording

_Parameter = inspect.Parameter


class Kernel:
    """A pipeline that runs as fused kernels on the device of its arguments.

    It comes from `kernel`, `from_json` or `load`. Any number of threads may call it at once.
    """

    __name__: str

    def __init__(self, programs: Programs, function: Callable[..., Any] | None) -> None:
        self._programs = programs
        self._function = function
        self._tracer = None if function is None else self._trace
        if function is None:
            self.__name__ = programs.name
            self._names = programs.inputs
            self._has_options = False
            return
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        for parameter in parameters:
            if parameter.kind in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD):
                raise TypeError(f"a kernel's parameters each need a name, unlike `{parameter}`")
            if parameter.name in ("out", "target"):
                raise TypeError(f"a kernel's parameter cannot be called `{parameter.name}`")
        self._names = [it.name for it in parameters if it.kind != _Parameter.KEYWORD_ONLY]
        self._has_options = len(self._names) < len(parameters)
        self.__name__ = programs.name
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Runs it, and returns an array of the arguments' kind, or a tuple of several.

        On a GPU the work is queued on the library's current stream. `out` is an array to write
        the result to, or a tuple with one for each result; it may overlap the arguments. Called
        while another kernel is traced, it becomes part of that one.
        """
        if kwargs or self._has_options or len(args) != len(self._names):
            args, kwargs = self._bind(args, kwargs)
        if is_tracing() and (not args or any(isinstance(it, Value) for it in args)):
            return self._inline(args, kwargs, out)
        return self._programs.call(self._tracer, args, kwargs, out)

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> str:
        """The kernels, the rewrites and the bytes moved for these arguments, as text.

        Without arguments it describes the latest call. `target` is a name such as `gfx942`,
        `sm_90` or `cpu`, and needs no such device; the default is that of the arguments.
        """
        return self._programs.explain(self._tracer, *self._example(args, kwargs), target)

    def to_json(self, /, *args: Any, **kwargs: Any) -> str:
        """The plan file of the graph for these arguments, or else for the latest call's."""
        return self._programs.to_json(self._tracer, *self._example(args, kwargs))

    def hash(self, /, *args: Any, **kwargs: Any) -> str:
        """The canonical hash of the graph for these arguments, or else for the latest call's."""
        return self._programs.hash(self._tracer, *self._example(args, kwargs))

    def __repr__(self) -> str:
        return f"<fftsmith.Kernel {self.__name__}({', '.join(self._names)})>"

    def __reduce__(self) -> str | tuple[Callable[[str], Kernel], tuple[str]]:
        if self._function is None:
            return from_json, (self.to_json(),)
        return self._function.__qualname__

    def _example(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...] | None, dict[str, Any]]:
        return self._bind(args, kwargs) if args or kwargs else (None, {})

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The inputs in order, and the options."""
        if self._function is not None:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return bound.args, bound.kwargs
        # A plan's names need not be Python's, so it has no `Signature`.
        rest = self._names[len(args) :]
        if len(args) > len(self._names) or kwargs.keys() != set(rest):
            raise TypeError(
                f"{self.__name__} takes the inputs {self._names}, "
                f"and was given {len(args)} by position and {list(kwargs)} by name"
            )
        return (*args, *(kwargs[name] for name in rest)), {}

    def _trace(
        self, tape: Tape, inputs: list[tuple[str, list[int]]], options: dict[str, Any]
    ) -> list[int]:
        with recording(tape):
            named = zip(self._names, inputs, strict=True)
            values = tuple(Value(tape, tape.input(name, *it)) for name, it in named)
            result = self._inline(values, options, None)
            results = result if isinstance(result, tuple | list) else [result]
            for value in results:
                if not isinstance(value, Value):
                    raise TypeError(f"{self.__name__} must return traced values, not {value!r}")
            return [value.number_on(tape) for value in results]

    def _inline(self, args: tuple[Any, ...], options: dict[str, Any], out: Any) -> Any:
        if out is not None:
            raise TypeError("`out` cannot be used inside a kernel")
        if self._function is not None:
            return self._function(*args, **options)
        tape = current_tape()
        numbers = tape.inline(self._programs, [operand(tape, it) for it in args])
        values = tuple(Value(tape, number) for number in numbers)
        return values[0] if len(values) == 1 else values


def kernel(function: Callable[..., Any], /) -> Kernel:
    """Makes a `Kernel` of a function that is written with operators and fftsmith's operations.

    The function is traced with a `Value` for each argument, and again only when types, ranks or
    extents that shape the code change. A new batch size is neither traced nor compiled.

    A number among the arguments is a run-time scalar. Keyword-only parameters are options
    instead: the function sees them as they are, and is traced for each set of them.
    """
    return Kernel(Programs(getattr(function, "__name__", "kernel")), function)


def from_json(text: str | bytes, /) -> Kernel:
    """The kernel of a plan file's text. Its arguments are the plan's inputs."""
    return Kernel(Programs.from_json(text.encode() if isinstance(text, str) else text), None)


def load(path: str | os.PathLike[str], /) -> Kernel:
    """The kernel of the plan file at `path`."""
    try:
        return from_json(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
