"""The backend `fftsmith` for `torch.compile`.

It works on TorchDynamo's graph, before autograd: each transform with its neighbours becomes one
call of `fftsmith::run`, whose gradient is another. Inductor then compiles the whole as usual.
"""

from __future__ import annotations

import logging
import operator
from collections.abc import Sequence
from typing import Any

import torch
import torch._inductor
from torch.fx import Graph, GraphModule, Node

from .._plans import plan_of
from .nodes import example, is_plain_tensor, name_of
from .operation import run
from .preparation import copy_instead_of_writing, read_extents_from_inputs
from .regions import Region, outline, regions
from .scatters import OpaqueScatters
from .transforms import TRANSFORMS
from .translation import Translation, axis_order, inverse

_log = logging.getLogger("fftsmith")


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """Compiles a graph. `mode` and `options` are Inductor's."""
    settings = {**torch._inductor.list_mode_options(mode or "default"), **(options or {})}
    parts = [it for it in module.modules() if isinstance(it, GraphModule)]
    parts = [it for it in parts if TRANSFORMS.intersection(map(name_of, it.graph.nodes))]
    for part in parts:
        _fuse(part.graph)
        part.recompile()
    if parts:
        last = "post_grad_custom_post_pass"
        settings[last] = OpaqueScatters(settings.get(last, getattr(torch._inductor.config, last)))
    return torch._inductor.compile(module, inputs, settings)


def _fuse(graph: Graph) -> None:
    read_extents_from_inputs(graph)
    copy_instead_of_writing(graph)
    reasons: dict[Node, str] = {}
    for nodes in list(regions(graph, reasons)):
        region = outline(nodes)
        neighbours = {it for node in nodes for it in (*node.all_input_nodes, *node.users)}
        try:
            if region.outputs:
                _replace(graph, region, Translation(nodes, region.outputs))
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            reasons.update(dict.fromkeys(nodes, str(error)))
            continue
        _log.info("fused %s", ", ".join(it.name for it in nodes))
        for node in sorted(neighbours.intersection(reasons)):
            if (
                node.op.startswith("call")
                and is_plain_tensor(node)
                and name_of(node) not in TRANSFORMS
            ):
                _log.info("left its neighbour %s to Inductor: %s", node.name, reasons[node])
    for node, reason in reasons.items():
        if name_of(node) in TRANSFORMS:
            _log.warning("left the transform %s to PyTorch: %s", node.name, reason)
    graph.lint()


def _replace(graph: Graph, region: Region, translation: Translation) -> None:
    plan = plan_of(translation.graph)
    # Both guard the compiled code with the numbers that the plan was made for.
    plan.output_shapes(
        [example(it).shape for it in translation.inputs], torch.sym_min, torch.sym_max
    )
    list(map(int, translation.fixed))
    after = region.nodes[-1].next
    with graph.inserting_before(after):
        call = graph.call_function(run, (plan.text, translation.inputs))
        for place, node in enumerate(region.outputs):
            result = graph.call_function(operator.getitem, (call, place))
            order = axis_order(node)
            if order != sorted(order):
                result = graph.call_method("permute", (result, inverse(order)))
            if not example(node).requires_grad:
                result = graph.call_method("detach", (result,))
            result.meta.update(node.meta)
            node.replace_all_uses_with(result)
    for view in region.views:
        after.prepend(view)
    for node in reversed(region.nodes):
        if node not in region.views:
            graph.erase_node(node)
