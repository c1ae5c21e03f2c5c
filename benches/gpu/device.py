"""Arrays, checks and timing on the GPU. All work is on the default stream."""

import functools
import math
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path

import cupy as cp
import numpy as np
from numpy.typing import DTypeLike

Launch = Callable[[], object]

GROUPS = 7
LAUNCHES = 3
GRID = (512,), (256,)

# For each real type: its name in CUDA, the range of random data, and the largest relative error at
# which two results agree. Those in a storage type differ by a step where they lie between two.
TYPES = {
    "float64": ("double", (-1.0, 1.0), 2e-14),
    "float32": ("float", (-1.0, 1.0), 5e-6),
    "float16": ("__half", (-1.0, 1.0), 2e-4),
    "int16": ("short", (-32768.0, 32767.0), 2e-4),
    "uint8": ("unsigned char", (0.0, 255.9), 2e-4),
}


class WrongResult(Exception):
    """A result is too far from the reference."""


@functools.cache
def _module() -> cp.RawModule:
    names = [f"{kernel}<{row[0]}>" for kernel in ("fill", "compare") for row in TYPES.values()]
    return cp.RawModule(code=Path(__file__).with_suffix(".cu").read_text(), name_expressions=names)


def start() -> None:
    """Opens the device, and compiles what this module launches."""
    _module().compile()


def release() -> None:
    """Gives unused memory back, for other processes."""
    cp.get_default_memory_pool().free_all_blocks()


def description() -> str:
    return str(cp.cuda.runtime.getDeviceProperties(cp.cuda.Device().id)["name"].decode())


def _reals(array: cp.ndarray) -> tuple[str, np.uint64]:
    """The type and the number of an array's real parts."""
    part = np.finfo(array.dtype).dtype if array.dtype.kind == "c" else array.dtype
    return part.name, np.uint64(array.nbytes // part.itemsize)


def random(shape: tuple[int, ...], dtype: DTypeLike, seed: int = 0) -> cp.ndarray:
    array = cp.empty(shape, dtype)
    part, count = _reals(array)
    name, (low, high), _ = TYPES[part]
    arguments = array, count, np.uint64(seed), np.float64(low), np.float64(high)
    _module().get_function(f"fill<{name}>")(*GRID, arguments)
    return array


def set_bytes(array: cp.ndarray, byte: int) -> None:
    array.data.memset_async(byte, array.nbytes)


def copy(source: cp.ndarray, target: cp.ndarray) -> None:
    target.data.copy_from_device_async(source.data, source.nbytes)


def copy_rows(source: cp.ndarray, target: cp.ndarray) -> None:
    """Copies the start of each row, between arrays whose rows differ in length."""
    pitches = [array.shape[-1] * array.itemsize for array in (target, source)]
    cp.cuda.runtime.memcpy2D(
        *(target.data.ptr, pitches[0], source.data.ptr, pitches[1]),
        *(min(pitches), source.size // source.shape[-1], cp.cuda.runtime.memcpyDeviceToDevice),
    )


def check(run: Launch, result: cp.ndarray, reference: cp.ndarray, slack: float = 1) -> float:
    """Poisons the result, runs, and gives the relative L2 error over the whole array."""
    set_bytes(result, 0xFF)
    run()
    part, count = _reals(result)
    name, _, tolerance = TYPES[part]
    sums = cp.zeros(2, "float64")
    _module().get_function(f"compare<{name}>")(*GRID, (result, reference, count, sums))
    squares, norm = map(float, sums.get())
    error = math.sqrt(squares / norm) if norm else math.nan
    if not error <= slack * tolerance:
        raise WrongResult(f"differs from cuFFT by {error:.1e}")
    return error


def race(launches: Mapping[str, Launch]) -> dict[str, float]:
    """The milliseconds of each launch: the median of several groups between events.

    The contestants take turns. Each group follows an untimed launch of its own, so that it pays
    for nothing that another left in the caches. Nothing waits, so the device does not idle.
    """
    events: dict[str, list[tuple[cp.cuda.Event, cp.cuda.Event]]] = {name: [] for name in launches}
    for _ in range(GROUPS):
        for name, launch in launches.items():
            before, after = cp.cuda.Event(), cp.cuda.Event()
            launch()
            before.record()
            for _ in range(LAUNCHES):
                launch()
            after.record()
            events[name].append((before, after))
    cp.cuda.runtime.deviceSynchronize()
    return {
        name: statistics.median(cp.cuda.get_elapsed_time(*pair) for pair in pairs) / LAUNCHES
        for name, pairs in events.items()
    }
