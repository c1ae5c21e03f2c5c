"""The host's time for a warm call, beside CuPy's and PyTorch's own, on the same arrays.

A sample queues a few calls on an idle stream, so that the driver's queue never fills, and does not
wait for them. The candidates take turns, and the table has each one's median.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np
import torch

import fftsmith

CALLS, SAMPLES = 50, 200
SHAPES = [(1, 256), (64, 4096), (1, 1 << 20)]


def sample(call: Callable[[], Any]) -> float:
    """Microseconds for one call."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    spectrum = fftsmith.kernel(lambda x: fftsmith.fft.fft(x))
    columns: dict[str, list[float]] = {}
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        for shape in SHAPES:
            host = np.random.default_rng(0).standard_normal(shape).astype("complex64")
            array, tensor = cupy.asarray(host), torch.from_numpy(host).cuda()
            calls = {
                "`cupy.fft.fft`": partial(cupy.fft.fft, array),
                "`fftsmith.fft.fft`, CuPy": partial(fftsmith.fft.fft, array),
                "a kernel, CuPy": partial(spectrum, array),
                "`torch.fft.fft`": partial(torch.fft.fft, tensor),
                "`fftsmith.fft.fft`, PyTorch": partial(fftsmith.fft.fft, tensor),
                "a kernel, PyTorch": partial(spectrum, tensor),
            }
            expected = np.fft.fft(host)
            for name, call in calls.items():
                found = call()
                found = found.get() if isinstance(found, cupy.ndarray) else found.cpu().numpy()
                if np.linalg.norm(found - expected) > 1e-6 * np.linalg.norm(expected):
                    raise SystemExit(f"{name} is wrong for {shape}")
            samples = [[sample(call) for call in calls.values()] for _ in range(SAMPLES)]
            for name, times in zip(calls, zip(*samples, strict=True), strict=True):
                columns.setdefault(name, []).append(statistics.median(times))

    print(f"{torch.cuda.get_device_name()}, CuPy {cupy.__version__}, PyTorch {torch.__version__}\n")
    print("| µs for a call |", " | ".join(f"{rows} of {n}" for rows, n in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name, medians in columns.items():
        print(f"| {name} |", " | ".join(f"{median:.1f}" for median in medians), "|")


if __name__ == "__main__":
    main()
