"""The calls that TorchDynamo puts in its graph for kernels and for the package's functions.

Dynamo runs them on fake tensors, for which they record the operator `fftsmith::run`.
"""

from __future__ import annotations

from typing import Any

import torch
from torch._dynamo.comptime import comptime

from .._recording import WHOLE
from .._watch import watched


@torch.compiler.allow_in_graph
def call_function(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return WHOLE[name](*args, **kwargs)


@torch.compiler.allow_in_graph
def call_kernel(token: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return watched(token)(*args, **kwargs)


def bind(kernel: Any, instance: object) -> None:
    """Gives an object the kernel of its method, while Dynamo traces."""
    comptime(_bind)


def _bind(context: Any) -> None:
    kernel, instance = (
        context.get_local(it)._i_will_not_complain_if_bc_breaks_VariableTracker().value
        for it in ("kernel", "instance")
    )
    kernel.__get__(instance)
