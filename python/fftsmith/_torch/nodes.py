"""What the backend reads from the nodes of TorchDynamo's graph."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

# In the notes of a node whose example shares its memory only because it once worked in place.
IS_FRESH = "fftsmith_is_fresh"
# Later versions of Dynamo write these attributes as operators.
_ATTRIBUTES = {torch.ops.aten.numpy_T: "T", torch.ops.aten.mT: "mT"}


def assigned(x: Any, key: Any, value: Any) -> Any:
    """`x[key] = value`, on a copy."""
    result = x.clone()
    result[key] = value
    return result


def example(node: Node) -> Any:
    """What the node gave on fake tensors, as that was at the end of the graph."""
    return node.meta.get("example_value")


def name_of(node: Node) -> str:
    """The name of the method, attribute, operator or function of PyTorch that a node calls."""
    if node.op == "call_method":
        return str(node.target)
    if node.op != "call_function":
        return ""
    if node.target is getattr:
        return str(node.args[1])
    if node.target in _ATTRIBUTES:
        return _ATTRIBUTES[node.target]
    module = getattr(node.target, "__module__", None) or ""
    is_known = module in ("torch", "torch.functional", "torch.nn.functional", "_operator", __name__)
    return getattr(node.target, "__name__", "") if is_known or module.startswith("torch._C") else ""


def is_plain_tensor(node: Node) -> bool:
    """Whether it gives a dense tensor that no subclass or transform of `torch.func` wraps."""
    return storage_of(example(node)) is not None


def storage_of(x: Any) -> int | None:
    """What a plain fake tensor has in common with its views."""
    # A transform of `torch.func` wraps a fake tensor in a plain one.
    is_plain = type(x) is torch._subclasses.FakeTensor and x.layout == torch.strided
    return int(x.untyped_storage()._cdata) if is_plain and not x.is_nested else None


def memory_of(node: Node) -> int | None:
    return storage_of(example(node))


def base_of(node: Node) -> Node | None:
    """The argument of which a node gives a view."""
    memory = None if node.meta.get(IS_FRESH) else memory_of(node)
    return next((it for it in node.all_input_nodes if memory and memory_of(it) == memory), None)


def is_about_shapes(node: Node) -> bool:
    """Whether it gives extents."""
    x = example(node)
    return node.op != "placeholder" and isinstance(x, torch.SymInt | torch.Size)


def may_be_passed(node: Node) -> bool:
    """Whether operations that do not feed this one can be done after it just as well.

    That is not so if it writes to a tensor, or if it switches a mode such as `no_grad`.
    """
    if node.op in ("placeholder", "get_attr") or is_about_shapes(node):
        return True
    tensors = [example(it) for it in node.all_input_nodes if is_plain_tensor(it)]
    name = name_of(node)
    # The norms update their running statistics, and do not count that as a write.
    is_pure = name and not name.endswith(("batch_norm", "instance_norm")) and is_plain_tensor(node)
    return bool(is_pure) and not any(it.is_inference() or it._version for it in tensors)
