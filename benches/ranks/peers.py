"""Times three pipelines in double precision beside FFTW-MPI and mpi4py-fft, which leave their
spectra transposed. The convolution is of a cube of half the size, padded to the whole.

    RAYON_NUM_THREADS=1 mpiexec -n 2 python peers.py [SIZE]
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_ssize_t, c_void_p
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py_fft import PFFT

import fftsmith.mpi

COMM = MPI.COMM_WORLD
N = int(sys.argv[1]) if len(sys.argv) > 1 else 256
CUBE, HALF = (N, N, N), (N, N, N // 2 + 1)
TRANSPOSED_IN, TRANSPOSED_OUT = 1 << 29, 1 << 30

Calls = dict[str, Callable[[], Any]]


def filled(shape: Any, dtype: Any) -> Any:
    return np.random.default_rng(0).random(shape).astype(dtype)


def ours() -> Calls:
    def poisson(f: Any) -> Any:
        k, half = (np.asarray(it(N) ** 2, like=f) for it in (np.fft.fftfreq, np.fft.rfftfreq))
        return np.fft.irfftn(np.fft.rfftn(f) / (k[:, None, None] + k[:, None] + half + 1))

    def convolution(x: Any, green: Any) -> Any:
        y = np.fft.irfftn(np.fft.rfftn(x, CUBE, (0, 1, 2)) * green)
        return y[: N // 2, : N // 2, : N // 2]

    def call(function: Callable[..., Any], *inputs: tuple[Any, str]) -> Callable[[], Any]:
        plan = fftsmith.mpi.Plan(function, COMM, inputs, device="cpu")
        shapes = ([it.stop - it.start for it in box] for box in plan.input_boxes)
        arrays = [filled(shape, dtype) for shape, (_, dtype) in zip(shapes, inputs, strict=True)]
        y = plan(*arrays)
        return lambda: plan(*arrays, out=y)

    return {
        "transform": call(lambda x: np.fft.fftn(x), (CUBE, "c16")),
        "poisson": call(poisson, (CUBE, "f8")),
        "convolution": call(convolution, ((N // 2,) * 3, "f8"), (HALF, "f8")),
    }


def pipelines(transform: Callable[[], Any], real: Any, solve: Callable[[], Any]) -> Calls:
    """A peer's calls. `solve` works in the rank's slab `real`, with one product by a table."""
    rows = max(0, min(len(real), N // 2 - COMM.rank * len(real)))
    x, corner = filled((rows, N // 2, N // 2), "f8"), np.s_[:rows, : N // 2, : N // 2]

    def convolution() -> Any:
        real[...] = 0
        real[corner] = x
        solve()
        return real[corner]

    return {"transform": transform, "poisson": solve, "convolution": convolution}


def fftw() -> Calls:
    library = ctypes.CDLL("libfftw3_mpi.so.3")
    library.fftw_mpi_init()
    sizes, comm, rows = [*map(c_ssize_t, CUBE)], c_void_p(MPI._handleof(COMM)), N // COMM.size

    def plan(name: str, x: Any, y: Any, *rest: int) -> Callable[[], Any]:
        make = getattr(library, f"fftw_mpi_plan_dft_{name}")
        make.restype = c_void_p
        made = c_void_p(make(*sizes, x.ctypes, y.ctypes, comm, *rest))
        return lambda: library.fftw_execute(made) and (x, y)

    room = library.fftw_mpi_local_size_3d(*sizes, comm, byref(c_ssize_t()), byref(c_ssize_t()))
    x, y = np.zeros(room, complex), np.zeros(room, complex)
    real, spectrum = np.zeros((rows, N, N + 2)), np.zeros((rows, *HALF[1:]), complex)
    transform = plan("3d", x, y, -1, TRANSPOSED_OUT)
    forward = plan("r2c_3d", real, spectrum, TRANSPOSED_OUT)
    backward = plan("c2r_3d", spectrum, real, TRANSPOSED_IN)
    x[...], real[...], table = 1, filled(real.shape, "f8"), np.full(spectrum.shape, N**-3.0)
    return pipelines(
        transform, real, lambda: (forward(), np.multiply(spectrum, table, spectrum), backward())
    )


def mpi4py_fft() -> Calls:
    whole, half = (PFFT(COMM, CUBE, dtype=it, grid=(-1,), collapse=True) for it in (complex, float))
    real, spectrum = half.forward.input_array, half.forward.output_array
    whole.forward.input_array[...], real[...] = 1, filled(real.shape, "f8")
    table = np.full(spectrum.shape, N**-3.0)

    def solve() -> None:
        half.forward(normalize=False)
        np.multiply(spectrum, table, spectrum)
        half.backward()

    return pipelines(lambda: whole.forward(normalize=False), real, solve)


def milliseconds(call: Callable[[], Any]) -> float:
    COMM.Barrier()
    start = time.perf_counter()
    call()
    return COMM.allreduce(time.perf_counter() - start, MPI.MAX) * 1e3


def main() -> None:
    if N % COMM.size:
        sys.exit("the ranks must divide the size")
    libraries = [ours(), fftw(), mpi4py_fft()]
    for name in libraries[0]:
        turns = [[milliseconds(it[name]) for it in libraries] for _ in range(8)]
        own, *peers = map(statistics.median, zip(*turns[1:], strict=True))
        if COMM.rank == 0:
            times = f"{own:.0f} ms, FFTW {peers[0]:.0f}, mpi4py-fft {peers[1]:.0f}"
            print(f"{name}: {times}: {min(peers) / own:.2f} of the faster")


if __name__ == "__main__":
    main()
