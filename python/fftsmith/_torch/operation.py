"""The operator `fftsmith::run`, which runs a plan, with its rules for gradients and `vmap`.

A graph that PyTorch records holds the plan as text, so it needs nothing but this module to run.
Eager calls skip the dispatcher and go through `_Call`, which `torch.func` needs in any case.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .._libraries import has_own_dispatch, is_tracing_mode_active
from .._native import Graph
from .._plans import Plan, read_plan


def device_of(tensors: Sequence[Any]) -> Any:
    """Where a call runs. Its scalars may be on the host."""
    return next((it.device for it in tensors if not it.is_cpu), torch.device("cpu"))


def is_traced(tensors: Sequence[Any]) -> bool:
    """Whether PyTorch has to see the call as an operator."""
    lacks_memory = (it.is_meta or has_own_dispatch(torch, type(it)) for it in tensors)
    return is_tracing_mode_active(torch) or any(lacks_memory)


def apply(plan: Plan, tensors: Sequence[Any]) -> Sequence[Any]:
    """Runs a plan in the way that whatever is active in PyTorch needs."""
    is_transformed = (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )
    if not is_transformed and is_traced(tensors):
        return tuple(run(plan.text, list(tensors)))
    if is_transformed or (torch.is_grad_enabled() and any(it.requires_grad for it in tensors)):
        return tuple(_Call.apply(plan, *tensors))
    return _execute(plan, tensors)


def _execute(plan: Plan, tensors: Sequence[Any]) -> tuple[Any, ...]:
    on_device = tuple(at for at, it in enumerate(tensors) if not it.ndim and not it.is_cpu)
    if on_device:
        plan = plan.derived(Graph.with_arrays, on_device)
        tensors = [it[None] if at in on_device else it for at, it in enumerate(tensors)]
    results = plan.programs.call(None, tuple(tensors), {}, None)
    results = results if isinstance(results, tuple) else (results,)
    # Scalars alone give NumPy's arrays.
    return tuple(it if isinstance(it, torch.Tensor) else torch.from_numpy(it) for it in results)


def _remember(ctx: Any, plan: Plan, tensors: Sequence[Any], needed: Sequence[bool]) -> None:
    """Keeps those inputs that the gradient reads, and of the others only the shapes."""
    ctx.plan, ctx.wanted = plan, tuple(at for at, is_needed in enumerate(needed) if is_needed)
    ctx.forms = [(it.shape, it.dtype, it.device) for it in tensors]
    unused = plan.derived(Graph.gradient, ctx.wanted).unused if ctx.wanted else range(len(tensors))
    ctx.save_for_backward(*(None if at in unused else it for at, it in enumerate(tensors)))


def _gradients(ctx: Any, seeds: Sequence[Any]) -> list[Any]:
    inputs = [
        torch.empty((), dtype=dtype, device=device).expand(shape) if saved is None else saved
        for saved, (shape, dtype, device) in zip(ctx.saved_tensors, ctx.forms, strict=True)
    ]
    plan = ctx.plan.derived(Graph.gradient, ctx.wanted)
    found = apply(plan, inputs + [seeds[at] for at in ctx.plan.differentiable])
    by_place = {at: it.to(inputs[at].device) for at, it in zip(ctx.wanted, found, strict=True)}
    return [by_place.get(at) for at in range(len(inputs))]


def _mapped(
    plan: Plan, axes: Sequence[int | None], tensors: Sequence[Any]
) -> tuple[Plan, list[Any]]:
    moved = [
        it if axis is None else it.movedim(axis, 0) for it, axis in zip(tensors, axes, strict=True)
    ]
    return plan.derived(Graph.batched, tuple(axis is not None for axis in axes)), moved


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(plan: Plan, *tensors: Any) -> tuple[Any, ...]:
        if is_traced(tensors):
            return tuple(run(plan.text, list(tensors)))
        return _execute(plan, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        plan, *tensors = inputs
        _remember(ctx, plan, tensors, ctx.needs_input_grad[1:])
        ctx.save_for_forward(*tensors)

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        return None, *_gradients(ctx, seeds)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        inputs = list(ctx.saved_tensors)
        varies = (it.is_floating_point() or it.is_complex() for it in inputs)
        places = tuple(at for at, it in enumerate(varies) if it and tangents[at] is not None)
        by_place = {}
        if ctx.plan.differentiable:
            plan = ctx.plan.derived(Graph.tangent, places)
            found = apply(plan, inputs + [tangents[at] for at in places])
            by_place = dict(zip(ctx.plan.differentiable, found, strict=True))
        return tuple(map(by_place.get, range(len(ctx.plan.outputs))))

    @staticmethod
    def vmap(info: Any, axes: Sequence[Any], plan: Plan, *tensors: Any) -> tuple[Any, int]:
        return apply(*_mapped(plan, axes[1:], tensors)), 0


_library = torch.library.Library("fftsmith", "DEF")
_library.define("run(str plan, Tensor[] inputs) -> Tensor[]", tags=[torch.Tag.pt2_compliant_tag])
run = torch.ops.fftsmith.run.default


def _run(text: str, tensors: Sequence[Any]) -> list[Any]:
    if any(it.requires_grad for it in tensors):
        tensors = [it.detach() for it in tensors]
    return list(_execute(read_plan(text), tensors))


def _fake(text: str, tensors: Sequence[Any]) -> list[Any]:
    plan, device = read_plan(text), device_of(tensors)
    # Comparing a symbolic extent with what the plan needs guards the compiled code with that.
    shapes = plan.output_shapes([it.shape for it in tensors], torch.sym_min, torch.sym_max)
    return [
        torch.empty(shape, dtype=getattr(torch, dtype), device=device)
        for shape, (dtype, _) in zip(shapes, plan.outputs, strict=True)
    ]


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    text, tensors = inputs
    _remember(ctx, read_plan(text), tensors, [it.requires_grad for it in tensors])


def _vmap(info: Any, axes: Sequence[Any], text: str, tensors: Sequence[Any]) -> tuple[Any, int]:
    plan, moved = _mapped(read_plan(text), axes[1], tensors)
    return run(plan.text, moved), 0


_library.impl("run", _run, "CompositeExplicitAutograd")
torch.library.register_fake(run, _fake, lib=_library)
torch.library.register_vmap(run, _vmap, lib=_library)
torch.library.register_autograd(
    run,
    lambda ctx, seeds: (None, _gradients(ctx, seeds)),
    setup_context=_setup_context,
    lib=_library,
)
