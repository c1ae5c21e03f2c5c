"""`fftsmith.signal` beside `cupyx.scipy.signal`, on the same arrays of a GPU.

    python python/benches/signal_speed.py [PART OF A NAME]

A time is the median, on the host's clock, of five groups of four warm calls that are waited for.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import cupyx.scipy.signal

import fftsmith.signal

# The function, the type and the shape of each array, and the other arguments.
CASES: list[tuple[str, list[tuple[Any, ...]], dict[str, Any]]] = [
    ("fftconvolve", [("f4", 1 << 24), ("f4", 513)], {}),
    ("fftconvolve", [("f4", 4096, 4096), ("f4", 33, 33)], {"mode": "same"}),
    ("fftconvolve", [("c8", 4096, 3000), ("c8", 4096, 1000)], {"axes": 1}),
    ("oaconvolve", [("f4", 64, 1 << 19), ("f4", 1, 257)], {"axes": 1}),
    ("correlate", [("f8", 1 << 23), ("f8", 4000)], {"mode": "valid"}),
    ("hilbert", [("f4", 8192, 4096)], {}),
    ("resample", [("f4", 4096, 4410)], {"num": 4800, "axis": 1}),
    ("czt", [("c16", 8192, 1000)], {"m": 512}),
    ("welch", [("f4", 64, 1 << 19)], {"nperseg": 1024}),
    ("csd", [("f4", 64, 1 << 19)] * 2, {"nperseg": 1024}),
    ("stft", [("f4", 64, 1 << 19)], {"nperseg": 512}),
    ("istft", [("c8", 64, 257, 2049)], {}),
]


def random(dtype: str, *shape: int) -> Any:
    parts = cupy.random.standard_normal((2, *shape))
    x = (parts[0] + 1j * parts[1] if "c" in dtype else parts[0]).astype(dtype)
    if "c" in dtype and len(shape) == 3:  # cuFFT does not ignore these parts of a half spectrum.
        x.imag[:, [0, -1]] = 0
    return x


def milliseconds(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(5):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(4):
            call()
        cupy.cuda.Device().synchronize()
        times.append((time.perf_counter() - start) * 250)
    return statistics.median(times)


def last(result: Any) -> Any:
    return result[-1] if isinstance(result, tuple) else result


def main() -> None:
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "CuPy", cupy.__version__)
    print("| function | arrays | ms | CuPy | speed |\n|---|---|--:|--:|--:|")
    speeds = []
    for name, types, options in (it for it in CASES if "".join(sys.argv[1:]) in it[0]):
        arrays = [random(*it) for it in types]
        calls = [
            partial(getattr(module, name), *arrays, **options)
            for module in (fftsmith.signal, cupyx.scipy.signal)
        ]
        found, expected = (last(call()) for call in calls)
        error = cupy.linalg.norm((found - expected).ravel()) / cupy.linalg.norm(expected.ravel())
        # CuPy's chirp loses digits, so even double precision agrees only this far.
        if not error < (1e-5 if types[0][0] in ("f4", "c8") else 1e-11):
            raise SystemExit(f"{name} differs from CuPy's by {error:.1e}")
        ours, theirs = map(milliseconds, calls)
        speeds.append(theirs / ours)
        shapes = ", ".join(f"`{it.dtype}` {' × '.join(map(str, it.shape))}" for it in arrays)
        print(f"| `{name}` | {shapes} | {ours:.2f} | {theirs:.2f} | {speeds[-1]:.1f} |", flush=True)
    print(f"\ngeometric mean {statistics.geometric_mean(speeds):.2f}, worst {min(speeds):.2f}")


if __name__ == "__main__":
    main()
