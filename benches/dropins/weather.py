"""Times the planning of a weather model's transforms through hipFFT, beside an empty kernel.

    weather.py PREFIX LIBHIPRTC

PREFIX is where `make install` has put fftsmith. FFTSMITH_HIP_LIBRARY may name the simulator.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_void_p

LENGTHS = range(20, 5137, 4)
BATCH = 100
D2Z, Z2D = 0x6A, 0x6C


def plan_all(prefix: str) -> Iterator[float]:
    """The seconds until each length is planned forwards, and until it is planned backwards too."""
    start = time.perf_counter()
    hipfft = ctypes.CDLL(f"{prefix}/lib/fftsmith/libhipfft.so.0")
    one = byref(c_int(1))
    for kind in (D2Z, Z2D):
        for n in LENGTHS:
            reads, writes = (n + 2, n // 2 + 1) if kind == D2Z else (n // 2 + 1, n + 2)
            layout = one, 1, reads, one, 1, writes
            if hipfft.hipfftPlanMany(byref(c_void_p()), 1, byref(c_int(n)), *layout, kind, BATCH):
                sys.exit(f"cannot plan {n}")
        yield time.perf_counter() - start


def empty_kernel(hiprtc: ctypes.CDLL, number: int) -> float:
    program, start = c_void_p(), time.perf_counter()
    source = f'extern "C" __global__ void empty{number}() {{}}'.encode()
    hiprtc.hiprtcCreateProgram(byref(program), source, b"empty.hip", 0, None, None)
    if hiprtc.hiprtcCompileProgram(program, 1, byref(c_char_p(b"--offload-arch=gfx942"))):
        sys.exit("hipRTC failed")
    return time.perf_counter() - start


def main(prefix: str, hiprtc: str) -> None:
    unit = statistics.median(empty_kernel(ctypes.CDLL(hiprtc), it) for it in range(7))
    print(f"hipRTC on an empty kernel: {unit:.3f} s")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty cache", "a full cache"):
            environment = os.environ | {"FFTSMITH_CACHE_DIR": cache}
            times = subprocess.check_output([sys.executable, __file__, prefix], env=environment)
            for ways, took in zip(
                ["forwards", "both ways"], map(float, times.split()), strict=True
            ):
                print(f"{ways} with {state}: {took:.2f} s, {took / unit:.1f} of hipRTC's time")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(*plan_all(sys.argv[1]))
    else:
        main(*sys.argv[1:])
