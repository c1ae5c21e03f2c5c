"""Kernels: traced functions and loaded plans."""

from __future__ import annotations

import functools
import inspect
import operator
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any, SupportsIndex

from ._conversion import as_value, captured
from ._libraries import NeedsStaging, staged
from ._method import bound_kernel, kernels_of
from ._native import Programs
from ._number import Number
from ._recording import NeedsRecording, is_compiling
from ._traces import Traces, are_arrays
from ._tracing import current_tape, is_tracing
from ._value import Value
from ._watch import KernelWatch

_Parameter = inspect.Parameter


class Kernel:
    """A pipeline that runs as fused kernels on the device of its arguments.

    It comes from `kernel`, `from_json` or `load`. Any number of threads may call it at once.
    """

    __name__: str
    __qualname__: str

    def __init__(self, programs: Programs, function: Callable[..., Any] | None) -> None:
        # Those of the plan, or of the function's latest call.
        self._programs = programs
        self._function = function
        self._traces: Traces | None = None
        self._start_watch()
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
        self.__name__ = self.__qualname__ = programs.name
        functools.update_wrapper(self, function, updated=())
        # A decorated function has lost its name to this kernel. Picklers send some functions by
        # name and others by value, so two stand-ins with names below this one leave that to them.
        self._marker = self._stand_in("_marker", None)
        self._carrier = self._stand_in("_carrier", function)

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Runs it, and returns an array of the arguments' kind, or a tuple of several.

        On a GPU the work is queued on the library's current stream. `out` is an array to write
        the result to, or a tuple with one for each result; it may overlap the arguments. Called
        while another kernel is traced, it becomes part of that one.
        """
        if is_compiling():
            from ._torch.dynamo import call_kernel

            return call_kernel(self._watch.value, args, {**kwargs, "out": out})
        if kwargs or self._has_options or len(args) != len(self._names):
            args, kwargs = self._bind(args, kwargs)
        if is_tracing() and (not args or any(isinstance(it, Value) for it in args)):
            return self._inline(args, kwargs, out)
        try:
            if self._function is None:
                return self._programs.call(None, args, kwargs, out)
            traces = self._current_traces(self._function)
            if are_arrays(map(type, args)):  # The usual call takes the shortest way.
                result = traces.programs.call(traces.trace, args, kwargs, out)
            else:
                result = traces.ask(Programs.call, args, kwargs, out)
        except NeedsStaging:
            return staged(functools.partial(self, *args, **kwargs), out)
        except NeedsRecording as need:
            return need.record(functools.partial(self._graph, kwargs), args, out)
        self._programs = traces.programs
        return result

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> str:
        """The kernels, the rewrites and the bytes moved for these arguments, as text.

        Without arguments it describes the latest call. `target` is a name such as `gfx942`,
        `sm_90` or `cpu`, and needs no such device; the default is that of the arguments.
        """
        return self._describe(Programs.explain, args, kwargs, target)

    def to_json(self, /, *args: Any, **kwargs: Any) -> str:
        """The plan file of the graph for these arguments, or else for the latest call's."""
        return self._describe(Programs.to_json, args, kwargs)

    def hash(self, /, *args: Any, **kwargs: Any) -> str:
        """The canonical hash of the graph for these arguments, or else for the latest call's."""
        return self._describe(Programs.hash, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        """A kernel whose first parameter is `self` is a method, with traces for each object."""
        if instance is None or self._function is None or self._names[:1] != ["self"]:
            return self
        if is_compiling():
            from ._torch.dynamo import bind

            bind(self, instance)
            return bound_kernel(instance, id(self))  # type: ignore[no-any-return]
        kernels = kernels_of(instance)
        if id(self) not in kernels:
            # The method's own kernel is held too, so that no other can come to have its `id`.
            kernels[id(self)] = kernel(MethodType(self._function, instance)), self
        return kernels[id(self)][0]  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<fftsmith.Kernel {self.__name__}({', '.join(self._names)})>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if self._function is None:
            return from_json, (self.to_json(),)
        if _find(self.__module__, self.__qualname__) is not self:
            return _restore, (None,), (self._function, None)
        if operator.index(protocol) < 4:
            return self.__qualname__  # These protocols have no names with dots.
        return _restore, (self._marker,), (None, self._carrier)

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        # The function comes as the state, since it may refer to this kernel.
        if not vars(self):
            function, carrier = state
            vars(self).update(vars(kernel(function if carrier is None else carrier())))
            self._start_watch()

    def _start_watch(self) -> None:
        self._watch = KernelWatch()
        self._watch.start(self, Kernel._state)

    def _state(self) -> object:
        """What is replaced when the kernel has to be traced anew."""
        return self if self._function is None else self._current_traces(self._function)

    def _graph(self, options: dict[str, Any], args: tuple[Any, ...]) -> Any:
        if self._function is None:
            return self._programs.graph(None, args, options)
        traces = self._current_traces(self._function)
        found = traces.ask(Programs.graph, args, options)
        self._programs = Programs.of(found[0])
        return found

    def _stand_in(self, attribute: str, value: object) -> object:
        """A function that returns `value`, and is found as an attribute of this kernel."""

        def stand_in() -> object:
            return value

        stand_in.__module__ = self.__module__
        stand_in.__qualname__ = f"{self.__qualname__}.{attribute}"
        return stand_in

    def _current_traces(self, function: Callable[..., Any]) -> Traces:
        traces = self._traces
        if traces is None or not traces.variables.are_unchanged():
            traces = self._traces = Traces(self.__name__, function, self._names)
        return traces

    def _describe(
        self, method: Callable[..., str], args: tuple[Any, ...], kwargs: dict[str, Any], *rest: Any
    ) -> str:
        """Calls a method of `Programs` for these arguments, or else for the latest call."""
        if not args and not kwargs:
            return method(self._programs, None, None, {}, *rest)
        args, kwargs = self._bind(args, kwargs)
        args = tuple(it.detach() if getattr(it, "requires_grad", False) else it for it in args)
        if self._function is None:
            return method(self._programs, None, args, kwargs, *rest)
        return self._current_traces(self._function).ask(method, args, kwargs, *rest)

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

    def _inline(self, args: tuple[Any, ...], options: dict[str, Any], out: Any) -> Any:
        if out is not None:
            raise TypeError("`out` cannot be used inside a kernel")
        if self._function is not None:
            return self._function(*args, **options)
        tape = current_tape()
        # A number takes the type of its input, and an array must have it.
        inputs = (
            as_value(
                it,
                dtype
                if isinstance(it, Number)
                or (not getattr(it, "shape", ()) and not isinstance(it, Value))
                else None,
            )
            for it, dtype in zip(map(captured, args), self._programs.input_types, strict=True)
        )
        numbers = self._programs.inline(tape, [it.number_on(tape) for it in inputs])
        values = tuple(Value(tape, number) for number in numbers)
        return values[0] if len(values) == 1 else values


def _find(module: str, name: str) -> object:
    """What has this qualified name in a module, if anything does."""
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _restore(marker: Callable[[], None] | None) -> Kernel:
    """The kernel of a marker that was pickled by name, or else one that awaits its state."""
    if marker is not None:
        found = _find(marker.__module__, marker.__qualname__.rpartition(".")[0])
        if isinstance(found, Kernel) and vars(found).get("_marker") is marker:
            return found
    return object.__new__(Kernel)


def kernel(function: Callable[..., Any], /) -> Kernel:
    """Makes a `Kernel` of a function that is written in NumPy, or with fftsmith's operations.

    The function is traced with a `Value` for each argument, and again only when types, ranks or
    extents that shape the code change, or when a variable that it names is rebound. A new batch
    size is neither traced nor compiled.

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
