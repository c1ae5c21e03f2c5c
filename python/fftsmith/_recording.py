"""Hands a call over to PyTorch or JAX, where that has to record it rather than run it.

The modules for those two are imported only from here, once the user's arrays have shown the need.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from ._native import Constant, Graph

# For arguments with a `Form` in place of each recorded array: as `Programs.graph`.
Tracer: TypeAlias = Callable[[tuple[Any, ...]], tuple[Graph, list[Any], list[Constant]]]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# The functions that TorchDynamo leaves whole, by their qualified names.
WHOLE: dict[str, Callable[..., Any]] = {}


class NeedsRecording(RuntimeError):
    """An array is being differentiated, traced or mapped by its library."""

    def __init__(self, library: Literal["torch", "jax"]) -> None:
        super().__init__(f"this array is being traced by {library}, and has no memory to read")
        self.library = library

    def record(self, tracer: Tracer, args: Sequence[Any], out: Any) -> Any:
        """Makes the call as an operation of that library."""
        if out is not None:
            raise RuntimeError(
                "`out` cannot be used where gradients are taken, or a function is traced or mapped"
            ) from None
        results = importlib.import_module(f"._{self.library}", __package__).call(tracer, args)
        return results[0] if len(results) == 1 else tuple(results)


def is_compiling() -> bool:
    """Whether it is TorchDynamo that runs this code, for `torch.compile` or a strict export."""
    torch = sys.modules.get("torch")
    return torch is not None and hasattr(torch, "export") and torch.compiler.is_dynamo_compiling()


def whole(function: _Function) -> _Function:
    """A function that TorchDynamo puts in its graph as one call, without looking inside."""
    name = f"{function.__module__}.{function.__qualname__}"
    WHOLE[name] = function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            from ._torch.dynamo import call_function

            return call_function(name, args, kwargs)
        return function(*args, **kwargs)

    return wrapper  # type: ignore[return-value]
