"""From the arguments of a kernel to a plan and its tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._native import Constant, Form
from .._plans import plan_of
from .._recording import Tracer
from .operation import apply, device_of, is_traced

# How many large constants stay on their devices for later calls.
_KEPT_CONSTANTS = 32


def type_name(x: Any) -> str:
    """NumPy's name for the type of a tensor."""
    return str(x.dtype).removeprefix("torch.")


def present(n: Any) -> int:
    """The value of an extent in the call that is being traced. Unlike `int`, it adds no guard."""
    if not isinstance(n, torch.SymInt):
        return int(n)
    if n.node.hint is None:
        raise TypeError(f"a kernel cannot take an array whose extent {n} depends on data")
    return int(n.node.hint)


def form_of(x: Any) -> Form:
    return Form(type_name(x), list(map(present, x.shape)))


def call(tracer: Tracer, args: Sequence[Any]) -> Sequence[Any]:
    """The results of a kernel, recorded as PyTorch records its own operations."""

    def described(x: Any) -> Any:
        if isinstance(x, torch.SymInt | torch.SymFloat):
            return int(x) if isinstance(x, torch.SymInt) else float(x)
        return form_of(x) if isinstance(x, torch.Tensor) else x

    forms = tuple(map(described, args))
    graph, inputs, constants = tracer(forms)
    given = (x for x, form in zip(args, forms, strict=True) if isinstance(form, Form))
    tensors = [
        next(given) if isinstance(it, Form) else torch.tensor(np.asarray(it), device="cpu")
        for it in inputs
    ]
    tensors += [_tensor_of(it, tensors) for it in constants]
    return apply(plan_of(graph), tensors)


def _tensor_of(constant: Constant, others: Sequence[Any]) -> Any:
    is_transient = is_traced(others) or torch._C._are_functorch_transforms_active()
    return (_upload if is_transient else _kept_upload)(constant, device_of(others))


def _upload(constant: Constant, device: Any) -> Any:
    array = np.frombuffer(constant.to_bytes(), constant.dtype).reshape(constant.shape)
    with torch.inference_mode(False):
        return torch.tensor(array, device=device)


_kept_upload = functools.lru_cache(_KEPT_CONSTANTS)(_upload)
