"""cuFFT, called directly, so that its time holds no scaling or copying of a wrapper's."""

import ctypes
import functools
import math
from collections.abc import Sequence

import cupy as cp
from cuda.pathfinder import load_nvidia_dynamic_lib

from device import Launch

FORWARD, INVERSE = -1, 1
TYPES = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C, "Z2Z": 0x69, "D2Z": 0x6A, "Z2D": 0x6C}


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cufft").abs_path)


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


def version() -> str:
    number = ctypes.c_int()
    _call("cufftGetVersion", ctypes.byref(number))
    return f"{number.value // 1000}.{number.value // 100 % 10}.{number.value % 100}"


class Plan:
    """A batch of transforms of a kind in `TYPES`: contiguous, in padded rows, or in columns."""

    def __init__(
        self, kind: str, shape: Sequence[int], batch: int, columns: bool = False, padding: int = 0
    ) -> None:
        self.kind, self.handle = kind, ctypes.c_int()
        self.workspace: cp.ndarray | None = None
        self.workspace_bytes = ctypes.c_size_t()
        wide = ctypes.c_longlong
        extents = (wide * len(shape))(*shape)
        # Without an embedding, the data is contiguous whatever the stride and the distance say.
        layout = (extents, wide(batch), wide(1)) if columns else (None, wide(1), wide(1))
        if padding:
            rows = (*shape[:-1], shape[-1] + padding)
            layout = ((wide * len(rows))(*rows), wide(1), wide(math.prod(rows)))
        _call("cufftCreate", ctypes.byref(self.handle))
        _call("cufftSetAutoAllocation", self.handle, 0)
        _call(
            "cufftMakePlanMany64",
            *(self.handle, len(shape), extents, *layout, *layout),
            *(TYPES[kind], wide(batch), ctypes.byref(self.workspace_bytes)),
        )

    def on(self, x: cp.ndarray, y: cp.ndarray, direction: int = FORWARD) -> Launch:
        """The launch from `x` to `y`. Nothing is scaled, and a real inverse overwrites `x`."""
        if self.workspace is None:
            self.workspace = cp.empty(max(1, self.workspace_bytes.value), "uint8")
            _call("cufftSetWorkArea", self.handle, ctypes.c_void_p(self.workspace.data.ptr))
        sign = [direction] if self.kind in ("C2C", "Z2Z") else []
        return lambda: _call(
            f"cufftExec{self.kind}",
            *(self.handle, ctypes.c_void_p(x.data.ptr), ctypes.c_void_p(y.data.ptr), *sign),
        )

    def __del__(self) -> None:
        _library().cufftDestroy(self.handle)
