"""Finds the parts of TorchDynamo's graph that each become one plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from torch.fx import Graph, Node

from .nodes import base_of, example, is_plain_tensor, may_be_passed, memory_of, name_of
from .rules import RULES
from .transforms import TRANSFORMS
from .translation import Translation

# A plan has at most 256 inputs, which those of its gradient must not pass either.
_MOST_NODES = 80
# These change a tensor's shape in place, so its example no longer tells what it had before.
_RESHAPING = {"t_", "transpose_", "swapaxes_", "swapdims_", "squeeze_", "unsqueeze_", "resize_"}
_RESHAPING |= {"resize_as_", "as_strided_", "set_"}


@dataclass
class Region:
    """Connected nodes, with a transform among them, that can all be done where the last is."""

    nodes: list[Node]
    outputs: list[Node]
    # The views that PyTorch still takes, since others may write to their bases or through them.
    views: list[Node]


def regions(graph: Graph, reasons: dict[Node, str]) -> Iterator[list[Node]]:
    """The nodes of each region. `reasons` gets why each other node was not taken."""
    nodes = list(graph.nodes)
    reshaped = {memory_of(it.args[0]) for it in nodes if name_of(it) in _RESHAPING}
    group: list[Node] = []
    for node in nodes:
        reason = _refusal(node, reshaped)
        if reason:
            reasons[node] = reason
        is_fed = any(it in group for it in node.all_input_nodes)
        if len(group) >= _MOST_NODES or (reason and (is_fed or not may_be_passed(node))):
            yield from _with_transforms(group)
            group = []
        if not reason:
            group.append(node)


def _refusal(node: Node, reshaped: set[int | None]) -> str | None:
    if name_of(node) not in RULES:
        return "fftsmith has no rule for it"
    if not is_plain_tensor(node) or example(node).device.type not in ("cpu", "cuda"):
        return "it gives no plain tensor on the CPU or a GPU"
    if any(memory_of(it) in reshaped for it in [node, *node.all_input_nodes]):
        return "a tensor of it is reshaped in place"
    try:
        Translation([node], [node])
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return str(error)
    return None


def _with_transforms(group: list[Node]) -> Iterator[list[Node]]:
    """The connected parts of a group that hold a transform. Inductor does as well on the others."""
    left = set(group)
    for start in group:
        if start in left and name_of(start) in TRANSFORMS:
            found = [start]
            left.remove(start)
            for node in found:
                more = left.intersection([*node.all_input_nodes, *node.users])
                left -= more
                found += more
            yield sorted(found)


def outline(nodes: list[Node]) -> Region:
    """What a plan of these nodes has to give. Its results share no memory, unlike views."""
    inside = set(nodes)
    needed = {it for it in nodes if not inside.issuperset(it.users)}
    sharers = Counter(map(memory_of, needed))
    outputs, views = [], []
    for node in reversed(nodes):
        if node not in needed:
            continue
        root = node
        while root in inside and (base := base_of(root)):
            root = base
        if root is node or (root in inside and sharers[memory_of(node)] == 1):
            outputs.append(node)
        else:
            views.append(node)
            needed.update(node.all_input_nodes)
    return Region(nodes, outputs[::-1], views[::-1])
