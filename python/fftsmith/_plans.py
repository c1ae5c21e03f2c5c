"""Graphs as the operations of PyTorch and JAX carry them, with those that follow from each."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ._native import Graph, Programs

# How many plans are kept for later calls. One that a framework still holds lives on.
_KEPT = 512
_NAME = re.compile(r"\b(?!\d|m(?:in|ax)\()\w+")


class Plan:
    """A graph that runs on arrays, and tells the shapes of its results from symbolic ones."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.programs = Programs.of(graph)
        self.inputs = graph.inputs
        self.outputs = graph.outputs
        # The outputs that have gradients, and the inputs of which only the shapes matter.
        self.differentiable = graph.differentiable
        self.unused = graph.unused
        self._derived: dict[tuple[object, ...], Plan] = {}

    def __repr__(self) -> str:
        return self.graph.hash

    @functools.cached_property
    def text(self) -> str:
        """The hash, a space and the plan file."""
        return f"{self.graph.hash} {self.graph.to_json()}"

    def derived(self, method: Callable[[Graph, Any], Graph], argument: object) -> Plan:
        """The plan of what a method of `Graph` gives."""
        key = method, argument
        if key not in self._derived:
            self._derived[key] = plan_of(method(self.graph, argument))
        return self._derived[key]

    def output_shapes(
        self, shapes: Sequence[Sequence[Any]], least: Any = min, most: Any = max
    ) -> list[tuple[Any, ...]]:
        """Extents may be symbols, with their own `min` and `max`. Those are compared with `!=`."""
        bound: dict[str, Any] = {}

        def value(formula: str) -> Any:
            code = _NAME.sub(lambda name: f"bound[{name[0]!r}]", formula).replace("/", "//")
            return eval(code, {"__builtins__": {}, "bound": bound, "min": least, "max": most})

        for place, ((_, formulas), shape) in enumerate(zip(self.inputs, shapes, strict=True)):
            fits = len(formulas) == len(shape)
            for formula, extent in zip(formulas, shape, strict=False):
                if _NAME.fullmatch(formula) and formula not in bound:
                    bound[formula] = extent
                elif extent != value(formula):
                    fits = False
            if not fits:
                expected = ", ".join(formulas)
                raise ValueError(f"input {place} must have the shape [{expected}], not {shape}")
        return [tuple(map(value, formulas)) for _, formulas in self.outputs]


_plans: dict[str, Plan] = {}
_lock = threading.Lock()


def _kept(hash: str, make: Callable[[], Graph]) -> Plan:
    with _lock:
        plan = _plans[hash] = _plans.pop(hash) if hash in _plans else Plan(make())
        if len(_plans) > _KEPT:
            del _plans[next(iter(_plans))]
    return plan


def plan_of(graph: Graph) -> Plan:
    """The plan of this graph, or of an earlier one that computes the same."""
    return _kept(graph.hash, lambda: graph)


def read_plan(text: str) -> Plan:
    """The plan of a `Plan.text`."""
    space = text.index(" ")
    return _kept(text[:space], lambda: Graph.from_json(text[space:]))
