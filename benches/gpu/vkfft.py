"""VkFFT with its default settings, through pyvkfft."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

import device
from baselines import Baseline
from cases import Case

Array = cp.ndarray


def load() -> Any:
    return importlib.import_module("pyvkfft.cuda")


def plan(case: Case, batch: int) -> Any:
    shape, rank = (batch, *case.shape), len(case.shape)
    return load().VkFFTApp(shape, case.input_dtype, ndim=rank, inplace=False, r2c=case.real)


@functools.cache
def _convolving(folder: Path) -> Any:
    """The pyvkfft in this folder, beside the installed one. Its releases do not convolve."""
    name = "pyvkfft_convolution"
    spec = importlib.util.spec_from_file_location(name, folder / "pyvkfft" / "__init__.py")
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    return functools.partial(importlib.import_module(f"{name}.cuda").VkFFTApp, convolve=True)


def matched_filter(folder: Path, y: Array, x: Array, h: Array) -> Baseline:
    app = _convolving(folder)(x.shape, x.dtype, ndim=1, inplace=False, convolve_shape=h.shape)
    conjugate = cp.asarray(h.get().conj())
    return Baseline([lambda: app.fft(x, y, convolve_kernel=conjugate)])


def poisson(folder: Path, y: Array, density: Array, side: np.float64) -> Baseline:
    """Only in place on padded rows, and with the Green's function as a table. Neither is timed."""
    n = len(density)
    k = np.fft.fftfreq(n, 1 / n) ** 2
    squares = k[:, None, None] + k[:, None] + k[: n // 2 + 1]
    squares[0, 0, 0] = np.inf
    green = cp.asarray((side**2 / (-4 * np.pi**2 * squares)).astype("complex128"))
    padded = cp.zeros((n, n, n + 2), density.dtype)
    app = _convolving(folder)(padded.shape, padded.dtype, ndim=3, inplace=True, r2c=True)
    return Baseline(
        [lambda: app.fft(padded, convolve_kernel=green)],
        prepare=lambda: device.copy_rows(density, padded),
        collect=lambda: device.copy_rows(padded, y),
    )


# The pipelines that are nothing but a convolution.
CONVOLUTIONS = {"matched_filter": matched_filter, "poisson": poisson}
