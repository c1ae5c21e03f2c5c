"""Rewrites of TorchDynamo's graph that let more of it be fused."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from .nodes import IS_FRESH, assigned, example, is_about_shapes, memory_of, name_of, storage_of

_OUT_OF_PLACE: dict[str, Any] = {
    **dict.fromkeys(["iadd", "add_"], operator.add),
    **dict.fromkeys(["isub", "sub_"], operator.sub),
    **dict.fromkeys(["imul", "mul_"], operator.mul),
    **dict.fromkeys(["itruediv", "div_"], operator.truediv),
    "setitem": assigned,
}


def read_extents_from_inputs(graph: Graph) -> None:
    """Asking a tensor for its shape would keep it from staying inside a kernel."""
    symbols = {
        example(it).node.expr: it
        for it in graph.find_nodes(op="placeholder")
        if isinstance(example(it), torch.SymInt)
    }
    for node in graph.nodes:
        if is_about_shapes(node) and isinstance(example(node), torch.SymInt):
            formula = example(node).node.expr
            if formula in symbols:
                node.replace_all_uses_with(symbols[formula])
    for node in reversed(graph.nodes):
        is_idle = name_of(node) in ("size", "getitem") and not node.users
        if is_idle and (is_about_shapes(node) or is_about_shapes(node.all_input_nodes[0])):
            graph.erase_node(node)


def copy_instead_of_writing(graph: Graph) -> None:
    """A write to a tensor that the graph made, and of which there is no view, gives a new one."""
    seen: set[object] = set()
    # The one node that holds each such tensor.
    owners: dict[object, Node] = {}
    for node in list(graph.nodes):
        target: Any = node.args[0] if node.args else None
        is_owner = isinstance(target, Node) and owners.get(memory_of(target)) is target
        if is_owner and name_of(node) in _OUT_OF_PLACE and _gives_the_same(node, target):
            node.op, node.target = "call_function", _OUT_OF_PLACE[name_of(node)]
            node.meta.update({"example_value": example(target), IS_FRESH: True})
            for user in [it for it in target.users if it > node]:
                user.replace_input_with(target, node)
            owners[memory_of(node)] = node
            continue
        memory = memory_of(node)
        if memory is None and not is_about_shapes(node):
            # It may have switched a mode, or made views.
            owners.clear()
        elif memory in seen or not name_of(node):
            owners.pop(memory, None)
        elif memory is not None:
            owners[memory] = node
        for argument in node.all_input_nodes if not name_of(node) else ():
            owners.pop(memory_of(argument), None)
        seen.update(map(storage_of, torch.utils._pytree.tree_leaves(example(node))))


def _gives_the_same(node: Node, target: Node) -> bool:
    """Arithmetic in place keeps the target's type and strides, whatever the other operand has."""
    if name_of(node) == "setitem":
        return True
    if len(node.args) != 2 or node.kwargs:
        return False
    x, other = example(target), node.args[1]
    other = example(other) if isinstance(other, Node) else other
    return (
        isinstance(other, torch.Tensor | int | float | complex)
        and torch.result_type(x, other) == x.dtype
    )
