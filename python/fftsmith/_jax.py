"""Kernels as a primitive of JAX, which XLA calls through its foreign function interface."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ._native import Form, Graph, xla_handler
from ._plans import Plan, plan_of
from ._recording import Tracer

# JAX's platforms, with the names under which XLA registers their handlers.
_PLATFORMS = {"cpu": "cpu", "cuda": "CUDA", "rocm": "ROCM"}

_run = Primitive("fftsmith")
_run.multiple_results = True


class _Origin(NamedTuple):
    """What a plan of tangents is the derivative of, and by which inputs."""

    plan: Plan
    places: tuple[int, ...]


def call(tracer: Tracer, args: Sequence[Any]) -> Sequence[Any]:
    """The results of a kernel, as JAX's own operations give them under its transformations."""
    forms = tuple(Form(it.dtype.name, it.shape) if isinstance(it, jax.Array) else it for it in args)
    graph, inputs, constants = tracer(forms)
    given = (x for x, form in zip(args, forms, strict=True) if isinstance(form, Form))
    arrays = [next(given) if isinstance(it, Form) else np.asarray(it) for it in inputs]
    arrays += [np.frombuffer(it.to_bytes(), it.dtype).reshape(it.shape) for it in constants]
    plan = plan_of(graph)
    for role, ports in (("input", plan.inputs), ("result", plan.outputs)):
        for place, (dtype, _) in enumerate(ports):
            if jax.dtypes.canonicalize_dtype(dtype) != dtype:
                raise TypeError(
                    f"{role} {place} of the kernel is {dtype}, which JAX has only with "
                    "`jax_enable_x64`. By NumPy's rules, a constant in double precision or an "
                    "array of integers widens single precision; turn that on, or cast in a kernel"
                )
    return _bind(plan, arrays)


def _bind(plan: Plan, arrays: Sequence[Any], origin: _Origin | None = None) -> list[Any]:
    return list(_run.bind(*arrays, plan=plan, origin=origin))


def _abstract(*arrays: Any, plan: Plan, origin: _Origin | None) -> list[Any]:
    shapes = [it.shape for it in arrays]
    shapes = plan.output_shapes(shapes, jax.core.min_dim, jax.core.max_dim)
    return [
        jax.core.ShapedArray(shape, np.dtype(dtype))
        for shape, (dtype, _) in zip(shapes, plan.outputs, strict=True)
    ]


def _foreign(*arrays: Any, plan: Plan, origin: _Origin | None, is_gpu: bool) -> Any:
    results = [
        jax.ShapeDtypeStruct(it.shape, it.dtype)
        for it in _abstract(*arrays, plan=plan, origin=None)
    ]
    scalars = tuple(at for at, it in enumerate(arrays) if is_gpu and not it.ndim)
    if scalars:
        plan = plan.derived(Graph.with_arrays, scalars)
    given = (it[None] if at in scalars else it for at, it in enumerate(arrays))
    return jax.ffi.ffi_call("fftsmith", results)(*given, plan=plan.text)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compiled(plan: Plan, origin: _Origin | None, *arrays: Any) -> list[Any]:
    return _bind(plan, arrays, origin)


def _eager(*arrays: Any, plan: Plan, origin: _Origin | None) -> Any:
    with jax.disable_jit(False):
        return _compiled(plan, origin, *arrays)


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], *, plan: Plan, origin: Any) -> Any:
    results = _bind(plan, arrays, origin)
    places = tuple(
        at
        for at, it in enumerate(tangents)
        if type(it) is not ad.Zero and it.dtype != jax.dtypes.float0
    )
    found = {}
    if places and plan.differentiable:
        both = [*arrays, *(tangents[at] for at in places)]
        linear = _bind(plan.derived(Graph.tangent, places), both, _Origin(plan, places))
        found = dict(zip(plan.differentiable, linear, strict=True))
    zeros = (ad.Zero(jax.typeof(it).to_tangent_aval()) for it in results)
    return results, [found.get(at, zero) for at, zero in enumerate(zeros)]


def _transpose(seeds: Sequence[Any], *arrays: Any, plan: Plan, origin: _Origin | None) -> Any:
    """A plan that is linear in some inputs has its gradient by them as its transpose.

    That is up to a conjugate on either side, by which JAX's gradients differ from PyTorch's.
    """
    linear = tuple(at for at, it in enumerate(arrays) if ad.is_undefined_primal(it))
    seeds = [ad.instantiate_zeros(seeds[at]) for at in plan.differentiable]
    wanted = linear
    if origin is not None and linear == tuple(range(len(origin.plan.inputs), len(arrays))):
        plan, wanted = origin
    inputs = [
        jax.numpy.zeros(it.aval.shape, it.aval.dtype) if ad.is_undefined_primal(it) else it
        for it in arrays[: len(plan.inputs)]
    ]
    transposed = plan.derived(Graph.gradient, wanted).derived(Graph.conjugated, len(inputs))
    found = dict(zip(linear, _bind(transposed, inputs + seeds), strict=True))
    return [found.get(at) for at in range(len(arrays))]


def _batch(arrays: Sequence[Any], axes: Sequence[Any], *, plan: Plan, origin: Any) -> Any:
    moved = [
        it if axis is None else jax.numpy.moveaxis(it, axis, 0)
        for it, axis in zip(arrays, axes, strict=True)
    ]
    results = _bind(plan.derived(Graph.batched, tuple(it is not None for it in axes)), moved)
    return results, [0] * len(results)


_run.def_impl(_eager)
_run.def_abstract_eval(_abstract)
ad.primitive_jvps[_run] = _jvp
ad.primitive_transposes[_run] = _transpose
batching.primitive_batchers[_run] = _batch
for _platform, _registered in _PLATFORMS.items():
    jax.ffi.register_ffi_target("fftsmith", xla_handler(_platform), platform=_registered)
    _lowered = mlir.lower_fun(functools.partial(_foreign, is_gpu=_platform != "cpu"), True)
    mlir.register_lowering(_run, _lowered, platform=_platform)
