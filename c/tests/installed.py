"""The installed libraries, and the GPUs that they run on, through ctypes."""

import ctypes
import functools
import os
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

PREFIX = Path(os.environ["FFTSMITH_TEST_PREFIX"])
DROP_INS = PREFIX / "lib/fftsmith"


@functools.cache
def drop_in(name):
    return ctypes.CDLL(str(DROP_INS / name))


def numbers(kind, values):
    return None if values is None else (kind * len(values))(*values)


class Gpu:
    """A vendor's functions, under names that both have."""

    def __init__(self, library, **names):
        for ours, theirs in names.items():
            setattr(self, ours, functools.partial(self.call, getattr(library, theirs)))
        self.library = library

    @staticmethod
    def call(function, *arguments):
        assert function(*arguments) == 0, function.__name__

    def upload(self, array):
        memory = c_void_p()
        self.allocate(byref(memory), c_size_t(max(array.nbytes, 1)))
        self.to_device(memory, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        self.synchronize()
        return memory

    def take(self, memory, like):
        """Downloads and frees."""
        array = np.empty_like(like)
        self.synchronize()
        self.to_host(c_void_p(array.ctypes.data), memory, c_size_t(array.nbytes))
        self.free(memory)
        return array

    def stream(self):
        stream = c_void_p()
        self.create_stream(byref(stream), 1)
        return stream

    def replay(self, stream, queue):
        """Captures what `queue` puts on the stream in a graph, and launches that."""
        graph, ready = c_void_p(), c_void_p()
        self.begin_capture(stream, 0)
        queue()
        self.end_capture(stream, byref(graph))
        self.instantiate(byref(ready), graph, c_size_t(0))
        self.launch(ready, stream)


@functools.cache
def amd():
    if "FFTSMITH_HIP_LIBRARY" not in os.environ:
        pytest.skip("FFTSMITH_HIP_LIBRARY names no HIP and no simulator")
    return Gpu(
        ctypes.CDLL(os.environ["FFTSMITH_HIP_LIBRARY"]),
        allocate="hipMalloc",
        free="hipFree",
        to_device="hipMemcpyHtoD",
        to_host="hipMemcpyDtoH",
        synchronize="hipDeviceSynchronize",
        create_stream="hipStreamCreateWithFlags",
        begin_capture="hipStreamBeginCapture",
        end_capture="hipStreamEndCapture",
        instantiate="hipGraphInstantiateWithFlags",
        launch="hipGraphLaunch",
    )


@functools.cache
def nvidia():
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("there is no NVIDIA GPU")
    context = c_void_p()
    assert library.cuInit(0) == library.cuDevicePrimaryCtxRetain(byref(context), c_int(0)) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return Gpu(
        library,
        allocate="cuMemAlloc_v2",
        free="cuMemFree_v2",
        to_device="cuMemcpyHtoD_v2",
        to_host="cuMemcpyDtoH_v2",
        synchronize="cuCtxSynchronize",
        create_stream="cuStreamCreate",
        begin_capture="cuStreamBeginCapture_v2",
        end_capture="cuStreamEndCapture",
        instantiate="cuGraphInstantiateWithFlags",
        launch="cuGraphLaunch",
    )


@functools.cache
def real_cufft():
    nvidia()
    return ctypes.CDLL(os.environ.get("FFTSMITH_TEST_CUFFT", "/usr/local/cuda/lib64/libcufft.so"))
