"""What DLPack leaves to each array library: allocating, and the current stream."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

# The owner of new memory, with its capsule or, which is quicker, its address.
_Allocation: TypeAlias = tuple[Any, object]

_VERSION = (1, 0)
_DEFAULT_STREAMS = {2: 1, 13: 1, 10: 0}  # By DLPack's device type: CUDA, CUDA managed, ROCm.


class Library:
    """Any library that has DLPack and the array API.

    Those have no notion of a current stream, so on a GPU a call uses the default stream and waits.
    """

    def read(self, x: Any) -> object:
        """The capsule of an input."""
        stream = _DEFAULT_STREAMS.get(x.__dlpack_device__()[0])
        try:
            return x.__dlpack__(stream=stream, max_version=_VERSION)
        except TypeError:
            return x.__dlpack__(stream=stream)

    def write(self, x: Any) -> object:
        """The capsule of an output, which is never that of a copy."""
        return self.read(x)

    def promote(self, x: Any) -> Any:
        """A floating-point copy of an array whose type kernels do not take."""
        xp = x.__array_namespace__()
        return xp.astype(x, xp.float64)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        """A new row-major array on the device of `like`."""
        if hasattr(like, "__array_namespace__"):
            xp = like.__array_namespace__()
            x = xp.empty(shape, dtype=getattr(xp, dtype), device=like.device)
            return x, self.write(x)
        if like.__dlpack_device__()[0] not in _DEFAULT_STREAMS:
            return NUMPY.empty(like, shape, dtype)
        raise TypeError(f"cannot allocate a {type(like).__name__}: it has no __array_namespace__")

    def workspace(self, like: Any, size: int) -> _Allocation:
        """So many bytes on the device of `like`."""
        return self.empty(like, (size,), "uint8")

    def stream(self, ordinal: int) -> int | None:
        """The handle of the current stream of a GPU."""
        return None


class NumPy(Library):
    """NumPy's arrays, and whatever `numpy.asarray` takes."""

    def read(self, x: Any) -> object:
        if type(x) is not np.ndarray:
            x = np.asarray(x)
        try:
            return x.__dlpack__(max_version=_VERSION)
        except BufferError:
            if x.dtype.kind not in "biufc" or x.dtype.char in "gG":
                raise TypeError(f"kernels take no arrays of {x.dtype}") from None
        # DLPack has neither a foreign byte order nor strides that are not whole elements.
        return np.array(x, x.dtype.newbyteorder("="), order="C").__dlpack__()

    def write(self, x: Any) -> object:
        if not isinstance(x, np.ndarray):
            raise TypeError(f"`out` must be an array, not {type(x).__name__}")
        try:
            return x.__dlpack__(max_version=_VERSION)
        except BufferError as error:
            raise ValueError(f"cannot write to this array of {x.dtype}: {error}") from None

    def promote(self, x: Any) -> Any:
        x = np.asarray(x)
        if x.dtype.kind in "fc":
            raise TypeError(f"there are no transforms of {x.dtype}; convert it to double precision")
        return x.astype(np.float64)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        x = np.empty(shape, dtype)
        return x, x.__dlpack__()

    def scalar(self, number: complex, dtype: str) -> Any:
        """A number as an array without axes."""
        return np.array(number, dtype)


class CuPy(Library):
    """CuPy's arrays, on CUDA or ROCm."""

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._current_device = cupy.cuda.runtime.getDevice

    def read(self, x: Any) -> object:
        # The kernels run on the current stream, so there is nothing to wait for.
        return x.__dlpack__(stream=-1)

    def promote(self, x: Any) -> Any:
        with x.device:
            return x.astype("float64")

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        if like.data.device_id == self._current_device():
            x = self._cupy.ndarray(shape, dtype)
            return x, x.data.ptr
        with like.device:
            return self.empty(like, shape, dtype)

    def workspace(self, like: Any, size: int) -> _Allocation:
        if like.data.device_id == self._current_device():
            memory = self._cupy.cuda.alloc(size)
            return memory, memory.ptr
        with like.device:
            return self.workspace(like, size)

    def stream(self, ordinal: int) -> int:
        handle: int = self._cupy.cuda.get_current_stream(ordinal).ptr
        return handle


class Torch(Library):
    """PyTorch's tensors, on the CPU, CUDA or ROCm."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        # `Tensor.__dlpack__` refuses tensors that are not on the current device.
        self._export = torch.utils.dlpack.to_dlpack
        self._raw_stream: Callable[[int], int] | None = getattr(
            torch._C, "_cuda_getCurrentRawStream", None
        )

    def read(self, x: Any) -> object:
        if x.requires_grad:
            self._refuse_gradient()
        if x.is_conj() or x.is_neg():
            x = x.resolve_conj().resolve_neg()  # DLPack has no flag for either.
        return self._export(x)

    def write(self, x: Any) -> object:
        if x.requires_grad:
            self._refuse_gradient()
        if x.is_conj() or x.is_neg():
            raise ValueError("`out` cannot be a conjugated or negated view")
        if not x.is_inference():
            self._torch.autograd.graph.increment_version(x)
        return self._export(x)

    def promote(self, x: Any) -> Any:
        torch = self._torch
        if x.is_complex():
            return x.to(torch.complex64)
        return x.to(torch.float32 if x.is_floating_point() else torch.float64)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        kind = getattr(self._torch, dtype)
        # PyTorch is slow to parse a keyword or a tuple, which only a shape without axes needs.
        size = shape or ((),)
        x = like.new_empty(*size) if like.dtype is kind else like.new_empty(*size, dtype=kind)
        return x, x.data_ptr()

    def workspace(self, like: Any, size: int) -> _Allocation:
        x = like.new_empty(-(-size // like.element_size()))  # Another type would need a keyword.
        return x, x.data_ptr()

    def stream(self, ordinal: int) -> int:
        if self._raw_stream is not None:
            return self._raw_stream(ordinal)
        return int(self._torch.cuda.current_stream(ordinal).cuda_stream)

    def _refuse_gradient(self) -> None:
        if self._torch.is_grad_enabled():
            raise RuntimeError("kernels have no gradients; use `tensor.detach()` or `no_grad()`")


NUMPY = NumPy()


def classify(cls: type) -> Library | Literal["real", "complex"]:
    """The library of a type of arrays, or the kind of a type of numbers."""
    if issubclass(cls, numbers.Complex):
        return "real" if issubclass(cls, numbers.Real) else "complex"
    for name, base, library in (("cupy", "ndarray", CuPy), ("torch", "Tensor", Torch)):
        module = sys.modules.get(name)
        if module is not None and issubclass(cls, getattr(module, base)):
            return library(module)
    if issubclass(cls, np.ndarray) or not hasattr(cls, "__dlpack__"):
        return NUMPY
    return Library()
