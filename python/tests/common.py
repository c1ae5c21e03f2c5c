"""Data, a comparison and the kernels that several tests use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import fftsmith
from fftsmith.fft import fft, ifft

ROOT = Path(__file__).parents[2]
MATCHED_FILTER = ROOT / "dsl/tests/matched_filter.json"


def noise(shape, dtype="complex64", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.standard_normal(shape)
    return np.asarray(x, dtype)


def assert_close(found, expected):
    """The same type and shape, and a relative L2 error of at most 16 units in the last place."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    error = np.linalg.norm((found - expected).ravel())
    assert error <= 16 * np.finfo(expected.dtype).eps * np.linalg.norm(expected.ravel())


def matched_filter_function(x, h):
    return ifft(fft(x) * fftsmith.conj(h))


matched_filter = fftsmith.kernel(matched_filter_function)


def correlate(x, h):
    return np.fft.ifft(np.fft.fft(x.astype("complex128")) * h.conj()).astype(x.dtype)


def run_python(code, **variables):
    """Runs `code` in a new process that has imported the package, and gives its standard error."""
    path = os.pathsep.join([str(Path(fftsmith.__file__).parents[1]), *sys.path])
    environment = {**os.environ, "PYTHONPATH": path, **variables}
    command = [sys.executable, "-c", f"import fftsmith\n{code}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr
