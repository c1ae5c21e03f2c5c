"""What DLPack leaves to each array library: allocating, and the current stream."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from ._recording import NeedsRecording
from ._types import DOUBLE, INTEGERS, PYTHON_NUMBERS, TYPES, arithmetic_type

# The owner of new memory, with its capsule or, which is quicker, its address.
_Allocation: TypeAlias = tuple[Any, object]

_VERSION = (1, 0)
_NAMESPACE = "__array_namespace__"
_DEFAULT_STREAMS = {2: 1, 13: 1, 10: 0}  # By DLPack's device type: CUDA, CUDA managed, ROCm.


class NeedsStaging(Exception):
    """Kernels cannot write to an array of `out` themselves, so the call has to be `staged`."""


class Library:
    """Any library that has DLPack and the array API.

    Those have no notion of a current stream, so on a GPU a call uses the default stream and waits.
    """

    # Whether its arrays can be written, where a capsule is too old to say so.
    is_mutable = False

    def _capsule(self, x: Any) -> object:
        if not hasattr(x, "__dlpack_device__"):
            raise RuntimeError(f"a {type(x).__name__} has no memory for a kernel to read")
        stream = _DEFAULT_STREAMS.get(x.__dlpack_device__()[0])
        try:
            return x.__dlpack__(stream=stream, max_version=_VERSION)
        except TypeError as error:
            if type(error) is not TypeError:  # It knows the keyword, and refuses this array.
                raise
        return x.__dlpack__(stream=stream)

    def read(self, x: Any) -> object:
        """The capsule of an input."""
        if getattr(x, "shape", None) == () and _is_integer_on_host(x):
            return NUMPY.read(x)
        return self._capsule(x)

    def write(self, x: Any) -> object:
        """The capsule of an output, which is never that of a copy."""
        if self.assigns(x):
            _check_assignment(x)
            raise NeedsStaging
        return self._capsule(x)

    def assigns(self, x: Any) -> bool:
        """Whether an output is filled by assignment, since arrays like MLX's share memory."""
        return not self.is_mutable and hasattr(x, "__setitem__") and not _is_on_gpu(x)

    def promote(self, x: Any) -> Any:
        """A floating-point copy of an array whose type kernels do not take."""
        xp = _namespace(x)
        if xp is None or not (_has_type(xp, "float64") or _is_on_gpu(x)):
            return NUMPY.promote(x if hasattr(x, "__array__") else np.from_dlpack(x))
        return xp.astype(x, xp.float64 if _has_type(xp, "float64") else xp.float32)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        """A new row-major array on the device of `like`."""
        xp = _namespace(like)
        if xp is not None and _has_type(xp, dtype):
            x = xp.empty(shape, dtype=getattr(xp, dtype), device=like.device)
            return x, self._capsule(x)
        if not _is_on_gpu(like):
            return NUMPY.empty(like, shape, dtype)
        lacks = "the array API" if xp is None else "that type"
        raise TypeError(f"cannot allocate a {type(like).__name__} of {dtype}: it lacks {lacks}")

    def workspace(self, like: Any, size: int) -> _Allocation:
        """So many bytes on the device of `like`."""
        return self.empty(like, (size,), "uint8")

    def stream(self, ordinal: int) -> int | None:
        """The handle of the current stream of a GPU."""
        return None


class NumPy(Library):
    """NumPy's arrays, and whatever `numpy.asarray` takes."""

    is_mutable = True

    def read(self, x: Any) -> object:
        if type(x) is not np.ndarray:
            x = np.asarray(x)
        if x.ndim == 0 and x.dtype.kind == "u" and x.dtype.name not in INTEGERS:
            x = x.astype(arithmetic_type(x))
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
            if self.assigns(x):
                raise NeedsStaging from None
            raise ValueError(f"cannot write to this array of {x.dtype}: {error}") from None

    def assigns(self, x: Any) -> bool:
        if not isinstance(x, np.ndarray) or x.dtype.kind not in "biufc" or not x.flags.writeable:
            return False
        return not x.dtype.isnative or any(stride % x.itemsize for stride in x.strides)

    def promote(self, x: Any) -> Any:
        x = np.asarray(x)
        if x.dtype.char in "gG":
            raise TypeError(f"there are no transforms of {x.dtype}; convert it to double precision")
        return x if x.dtype.kind in "fc" else x.astype(np.float64)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> _Allocation:
        x = np.empty(shape, dtype)
        return x, x.__dlpack__()

    def scalar(self, number: complex, dtype: str) -> Any:
        """A number as an array without axes, which has this type unless it has its own."""
        if type(number) in PYTHON_NUMBERS:
            return np.array(number, dtype)
        own = np.asarray(number)
        return own if own.dtype.name in TYPES else own.astype(arithmetic_type(number))

    def scalar_as(self, number: Any, dtype: str) -> Any:
        """A number as an array without axes, for an input of a plan."""
        if dtype in INTEGERS:
            limits = np.iinfo(dtype)
            if not limits.min <= number <= limits.max or number != int(number):
                raise ValueError(f"an input of {dtype} cannot hold {number}")
        return np.array(number, dtype)


class CuPy(Library):
    """CuPy's arrays, on CUDA or ROCm."""

    is_mutable = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._current_device = cupy.cuda.runtime.getDevice

    def read(self, x: Any) -> object:
        # The kernels run on the current stream, so there is nothing to wait for.
        return x.__dlpack__(stream=-1)

    def write(self, x: Any) -> object:
        return self.read(x)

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

    is_mutable = True

    def __init__(self, torch: Any, cls: type) -> None:
        self._torch = torch
        self._has_own_dispatch = has_own_dispatch(torch, cls)
        # `Tensor.__dlpack__` refuses tensors that are not on the current device.
        self._export = torch.utils.dlpack.to_dlpack
        self._raw_stream: Callable[[int], int] | None = getattr(
            torch._C, "_cuda_getCurrentRawStream", None
        )
        self._forward_ad = torch.autograd.forward_ad
        self._is_tracing = torch._C._is_tracing
        self._is_transforming = torch._C._are_functorch_transforms_active
        self._dispatch_modes = torch._C._len_torch_dispatch_stack

    def read(self, x: Any) -> object:
        if (
            x.requires_grad
            or self._forward_ad._current_level >= 0
            or self._is_tracing()
            or self._is_transforming()
            or self._dispatch_modes()
            or self._has_own_dispatch
        ) and self._is_recorded(x):
            raise NeedsRecording("torch")
        if x.is_conj() or x.is_neg():
            x = x.resolve_conj().resolve_neg()  # DLPack has no flag for either.
        try:
            return self._export(x)
        except (BufferError, RuntimeError):
            if x.is_meta:
                raise NeedsRecording("torch") from None
            raise

    def write(self, x: Any) -> object:
        capsule = self.read(x)
        if x.is_conj() or x.is_neg():
            raise ValueError("`out` cannot be a conjugated or negated view")
        if not x.is_inference():
            self._torch.autograd.graph.increment_version(x)
        return capsule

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

    def _is_recorded(self, x: Any) -> bool:
        """Whether PyTorch would lose something if a kernel ran without its knowing."""
        return bool(
            self._has_own_dispatch
            or is_tracing_mode_active(self._torch)
            or self._is_transforming()
            or (x.requires_grad and self._torch.is_grad_enabled())
            or self._forward_ad.unpack_dual(x).tangent is not None
        )


def has_own_dispatch(torch: Any, cls: Any) -> bool:
    """Whether a class of tensors, such as that of fake ones, does PyTorch's operators itself."""
    return cls.__torch_dispatch__ is not torch._C._disabled_torch_dispatch_impl


def is_tracing_mode_active(torch: Any) -> bool:
    """Whether PyTorch makes a graph of its operators, or only works out their shapes."""
    keys = torch._C._TorchDispatchModeKey
    modes = map(torch._C._get_dispatch_mode, (keys.PROXY, keys.FAKE))
    return bool(torch._C._is_tracing()) or any(it is not None for it in modes)


class Jax(Library):
    """JAX's arrays, and the tracers that stand for them under its transformations."""

    def __init__(self, jax: Any) -> None:
        self._tracer = jax.core.Tracer

    def _capsule(self, x: Any) -> object:
        # Inside `jit` a new array for a result is a tracer, even if the arguments are not.
        if isinstance(x, self._tracer):
            raise NeedsRecording("jax")
        return super()._capsule(x)

    def read(self, x: Any) -> object:
        return self._capsule(x) if isinstance(x, self._tracer) else super().read(x)

    def write(self, x: Any) -> object:
        return self._capsule(x) if isinstance(x, self._tracer) else super().write(x)


NUMPY = NumPy()


def classify(cls: type) -> Library | Literal["real", "complex"]:
    """The library of a type of arrays, or the kind of a type of numbers."""
    if issubclass(cls, numbers.Complex | np.bool_):
        return "real" if issubclass(cls, numbers.Real | np.bool_) else "complex"
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy is not None and issubclass(cls, cupy.ndarray):
        return CuPy(cupy)
    if torch is not None and issubclass(cls, torch.Tensor):
        return Torch(torch, cls)
    jax = sys.modules.get("jax")
    if jax is not None and issubclass(cls, jax.Array | jax.core.Tracer):
        return Jax(jax)
    if issubclass(cls, np.ndarray) or not hasattr(cls, "__dlpack__"):
        return NUMPY
    return Library()


def staged(call: Callable[..., Any], out: Any) -> Any:
    """Makes a call with new arrays for those of `out` that need one, and then assigns them."""

    def stage(x: Any) -> Any:
        library = classify(type(x))
        if not isinstance(library, Library) or not library.assigns(x):
            return x
        like = x if library is NUMPY else np.from_dlpack(x)
        return np.empty(like.shape, like.dtype.newbyteorder("="))

    targets = tuple(out) if isinstance(out, tuple | list) else (out,)
    stages = tuple(map(stage, targets))
    call(out=stages)
    for target, result in zip(targets, stages, strict=True):
        if result is not target:
            xp = None if isinstance(target, np.ndarray) else getattr(target, _NAMESPACE, None)
            target[...] = result if xp is None else xp().asarray(result)
    return targets[0] if len(targets) == 1 else targets


def _is_on_gpu(x: Any) -> bool:
    return x.__dlpack_device__()[0] in _DEFAULT_STREAMS


def _is_integer_on_host(x: Any) -> bool:
    return "int" in str(getattr(x, "dtype", "")) and hasattr(x, "__array__") and not _is_on_gpu(x)


def _namespace(x: Any) -> Any:
    """The functions of the array API for `x`, if it follows that standard."""
    return x.__array_namespace__() if hasattr(x, _NAMESPACE) and hasattr(x, "device") else None


def _has_type(xp: Any, dtype: str) -> bool:
    # JAX names the types of double precision even while it makes no arrays of them.
    if dtype in DOUBLE and hasattr(xp, "__array_namespace_info__"):
        return dtype in xp.__array_namespace_info__().dtypes()
    return hasattr(xp, dtype)


def _check_assignment(x: Any) -> None:
    try:
        x[...] = x
    except (TypeError, ValueError, NotImplementedError) as error:
        raise ValueError(f"`out` is read-only: this {type(x).__name__} is immutable") from error
