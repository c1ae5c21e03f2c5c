"""Where an object keeps the kernels of its methods."""

from __future__ import annotations

from typing import Any

_ATTRIBUTE = "_fftsmith_kernels"


class _Kernels(dict[object, Any]):
    """It belongs to one object. A copy of that, or one that is unpickled, traces its own."""

    owner: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Kernels, ()


def kernels_of(instance: object) -> dict[object, Any]:
    """The kernels that are bound to an object, by the kernel of its class."""
    if not hasattr(instance, "__dict__"):
        raise TypeError(
            f"a kernel can be a method of {type(instance).__name__} only if that has a `__dict__`"
        )
    kernels = vars(instance).get(_ATTRIBUTE)
    if kernels is None or kernels.owner is not instance:
        kernels = vars(instance)[_ATTRIBUTE] = _Kernels()
        kernels.owner = instance
    return kernels


def bound_kernel(instance: object, key: object) -> Any:
    """One of `kernels_of`, looked up in a way that TorchDynamo can follow."""
    return getattr(instance, _ATTRIBUTE)[key][0]
