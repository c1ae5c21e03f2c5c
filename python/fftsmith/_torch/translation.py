"""From some nodes of TorchDynamo's graph to a plan."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.fx.node import map_aggregate

from .._conversion import converted
from .._native import Graph, Programs, Tape
from .._tracing import recording
from .._value import Memory, Value, extents, is_complex
from .calls import form_of, present, type_name
from .nodes import example, is_plain_tensor, name_of
from .rules import POINTWISE, RULES

_RESULTS = ("float32", "float64", "complex64", "complex128", "bool")
_OPERATORS = {"Add": operator.add, "Mul": operator.mul, "FloorDiv": operator.floordiv}


def inputs_of(nodes: Sequence[Node]) -> list[Node]:
    """The tensors that some nodes take from others."""
    inside = set(nodes)
    arguments = (it for node in nodes for it in node.all_input_nodes)
    return list(dict.fromkeys(it for it in arguments if it not in inside and is_plain_tensor(it)))


def axis_order(node: Node) -> list[int]:
    """The axes of a result from the longest stride to the shortest. Later views rely on it."""
    x = example(node)
    if 1 in map(present, x.shape) and torch._prims_common.is_contiguous(x):
        return list(range(x.ndim))
    return sorted(range(x.ndim), key=lambda axis: -present(x.stride(axis)))


def inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in sorted(order)]


class Translation:
    """The graph of some nodes, with each output in its `axis_order`.

    It raises `TypeError`, `ValueError` or `IndexError` for what the language cannot say.
    """

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.inputs = inputs_of(nodes)
        # The symbolic integers that are no extents of the inputs, and so became numbers.
        self.fixed: list[Any] = []
        self._nodes, self._outputs = nodes, outputs
        self._values: dict[Node, Value] = {}
        # The same values with their axes in other orders.
        self._laid: dict[tuple[Node, tuple[int, ...]], Value] = {}
        self._extents: dict[Any, Any] = {}
        forms = tuple(form_of(example(it)) for it in self.inputs)
        self.graph: Graph = Programs("fused").graph(self._trace, forms, {})[0]

    def _trace(self, tape: Tape, inputs: list[tuple[str, list[int]]], options: object) -> list[int]:
        with recording(tape):
            for place, (node, (dtype, shape)) in enumerate(zip(self.inputs, inputs, strict=True)):
                x = self._values[node] = Value(
                    tape, tape.input(f"x{place}", dtype, shape), Memory()
                )
                for axis, (size, extent) in enumerate(
                    zip(example(node).shape, x.shape, strict=True)
                ):
                    if not isinstance(size, int):
                        self._extents.setdefault(size.node.expr, extent)
                    elif axis > 0:
                        # The first axis stays free, so that a later batch size finds these kernels.
                        int(extent)
            for node in self._nodes:
                self._values[node] = self._result(node)
            return [self._in_order(it, axis_order(it)).number_on(tape) for it in self._outputs]

    def _in_order(self, node: Node, order: list[int]) -> Value:
        """A value with its axes in an order, which may be that of more axes than it has."""
        x = self._values[node]
        if order == sorted(order) or not x.ndim:
            return x
        if (node, tuple(order)) not in self._laid:
            self._laid[node, tuple(order)] = x[(None,) * (len(order) - x.ndim)].transpose(order)
        return self._laid[node, tuple(order)]

    def _result(self, node: Node) -> Value:
        wanted, name = example(node), name_of(node)
        dtype = type_name(wanted)
        if dtype not in _RESULTS:
            raise TypeError(f"it gives {dtype}")
        if any(example(it).device != wanted.device for it in inputs_of([node])):
            raise TypeError("its arguments are on several devices")
        if dtype == "bool" and len({example(it).dtype for it in inputs_of([node])}) > 1:
            raise TypeError("it compares different types")
        given = node.args[:1] if node.target is getattr else node.args
        # Working in the order of eager's memory keeps the frames of `stft` in their kernel.
        order = axis_order(node) if name in POINTWISE else []
        is_total = name in ("sum", "mean") and len(given) == 1 and not node.kwargs
        read = axis_order(given[0]) if is_total else order
        args, kwargs = map_aggregate(
            (given, node.kwargs), lambda it: self._argument(it, dtype, read)
        )
        result = RULES[name](dtype, *args, **kwargs)
        if not isinstance(result, Value) or result.dtype != dtype:
            raise TypeError("NumPy would give another type")
        if order != sorted(order):
            self._laid[node, tuple(order)] = result
            result = result.transpose(inverse(order))
        if extents(result) != list(map(present, wanted.shape)) or 0 in extents(result):
            raise TypeError("it is empty, or NumPy would give another shape")
        return result

    def _argument(self, x: Any, dtype: str, order: list[int]) -> Any:
        if not isinstance(x, Node):
            return x
        if x not in self._values:
            return self._integers(example(x))
        value = self._in_order(x, order)
        if "bool" in (dtype, value.dtype):
            return value
        precision = np.finfo(dtype).dtype
        return converted(value, np.result_type(precision, 1j if is_complex(value) else 1).name)

    def _integers(self, n: Any) -> Any:
        if isinstance(n, torch.Size):
            return tuple(map(self._integers, n))
        if isinstance(n, torch.SymInt):
            extent = self._formula(n.node.expr)
            if extent is not None:
                return extent
            self.fixed.append(n)
        elif type(n) is not int:
            raise TypeError(f"it takes a {type(n).__name__}")
        return present(n)

    def _formula(self, expression: Any) -> Any:
        if expression.is_Integer:
            return int(expression)
        combine = _OPERATORS.get(type(expression).__name__)
        if expression in self._extents or combine is None:
            return self._extents.get(expression)
        parts = list(map(self._formula, expression.args))
        return None if any(it is None for it in parts) else functools.reduce(combine, parts)
