"""Fused FFT kernels for NumPy, CuPy and PyTorch arrays, on AMD and NVIDIA GPUs and the CPU.

`kernel` compiles a function that is written in NumPy. `fftsmith.fft` and `fftsmith.signal` have
SciPy's functions, for arrays on any device and for use inside a kernel.
"""

from . import _numpy, _pointwise, fft, mpi, signal  # noqa: F401
from ._extent import Extent
from ._kernel import Kernel, from_json, kernel, load
from ._native import __version__, set_memory_limit
from ._operations import (
    amax,
    arange,
    cast,
    const,
    fftfreq,
    fftshift,
    frames,
    ifftshift,
    mean,
    overlap_add,
    pad,
    reshape,
    rfftfreq,
    roll,
    select,
    sum,
    transpose,
    window,
)
from ._pointwise import *  # noqa: F403
from ._value import Value

__all__ = [
    "Extent",
    "Kernel",
    "Value",
    "__version__",
    "amax",
    "arange",
    "cast",
    "const",
    "fft",
    "fftfreq",
    "fftshift",
    "frames",
    "from_json",
    "ifftshift",
    "kernel",
    "load",
    "mean",
    "mpi",
    "overlap_add",
    "pad",
    "reshape",
    "rfftfreq",
    "roll",
    "select",
    "set_memory_limit",
    "signal",
    "sum",
    "transpose",
    "window",
]
__all__ += _pointwise.__all__
