"""Other libraries' arrays on the host. Stand-ins always run, and the real ones where installed."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.fft
from capsules import capsule
from common import assert_close, correlate, matched_filter, noise

import fftsmith
from fftsmith.fft import fft


class Foreign:
    """The least that an array can be: the first version of DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return (1, 0)


class Versioned(Foreign):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LikeArrow(Foreign):
    shape = property(lambda self: self.array.shape)
    dtype = property(lambda self: self.array.dtype)

    def __array__(self, dtype=None, copy=None):
        return self.array


class LikeMlx(LikeArrow):
    """It has a namespace but no device, and assignment leaves the memory to those who share it."""

    def __array_namespace__(self):
        return SimpleNamespace(asarray=np.array)

    def __setitem__(self, key, value):
        self.array = np.array(value)


class LikeJax(LikeArrow):
    """It is immutable, and names double precision but makes no arrays of it."""

    device = "cpu"

    def __array_namespace__(self):
        narrowed = {"complex128": "complex64", "float64": "float32"}
        return SimpleNamespace(
            **narrowed,
            complex64="complex64",
            uint8="uint8",
            empty=lambda shape, dtype, device: LikeJax(np.empty(shape, dtype)),
            __array_namespace_info__=lambda: SimpleNamespace(dtypes=lambda: ["complex64"]),
        )

    def __setitem__(self, key, value):
        raise TypeError("immutable")


def jax_on_the_host(x):
    jax = pytest.importorskip("jax")
    return jax.device_put(x, jax.devices("cpu")[0])


LIBRARIES = {
    "like JAX": LikeJax,
    "like MLX": LikeMlx,
    "like PyArrow": LikeArrow,
    "JAX": jax_on_the_host,
    "MLX": lambda x: pytest.importorskip("mlx.core").array(x),
    "PyArrow": lambda x: pytest.importorskip("pyarrow").array(x.copy()),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int16", "int32", "uint32", "bool"])
def test_arrays_that_scipy_takes(library, dtype):
    x = LIBRARIES[library](np.array([1, 0, 3, 1, 2, 1], dtype))
    assert_close(fft(x), scipy.fft.fft(x))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_result_in_double_precision_is_never_rounded(library):
    x = LIBRARIES[library](np.ones(3, "float32"))
    assert_close(fftsmith.kernel(lambda x, z: x * z)(x, np.float64(0.1)), np.full(3, 0.1))


@pytest.mark.parametrize("library", ["like JAX", "JAX"])
def test_a_result_is_of_the_array_apis_kind(library):
    x = LIBRARIES[library](noise(6))
    assert type(fft(x)) is type(x)


@pytest.mark.parametrize("library", ["like JAX", "like PyArrow", "JAX", "PyArrow"])
def test_an_immutable_output_is_refused(library):
    x, first = np.ones(4, "float32"), np.zeros(4, "float32")
    out = LIBRARIES[library](x.copy())
    with pytest.raises(ValueError, match="read-only"):
        fftsmith.fft.dct(x, out=out)
    with pytest.raises(ValueError, match="read-only"):
        fftsmith.kernel(lambda x: (x + 1, x + 2))(x, out=(first, out))
    assert (np.asarray(out) == 1).all() and not first.any()


@pytest.mark.parametrize("library", ["like MLX", "MLX"])
def test_an_output_leaves_alone_the_arrays_that_share_its_memory(library):
    x = noise(6)
    out = LIBRARIES[library](x.copy())
    earlier = np.asarray(out)
    assert fft(x, out=out) is out
    assert_close(out, np.fft.fft(x))
    assert (earlier == x).all()


@pytest.mark.parametrize("library", ["like JAX", "JAX", "MLX"])
def test_an_integer_without_axes_is_a_scalar(library):
    x, three = np.ones(2, "float32"), np.array(3, "int32")
    assert_close(fftsmith.kernel(lambda x, z: x * z)(x, LIBRARIES[library](three)), x * three)


def test_arrays_with_nothing_but_dlpack():
    x, h = noise((3, 12)), noise(12)
    assert_close(matched_filter(Foreign(x), h), correlate(x, h))
    assert_close(fft(Versioned(np.arange(6))), np.fft.fft(np.arange(6)))
    assert_close(fft(x, out=Versioned(np.empty_like(x))).array, np.fft.fft(x))


def test_pyarrows_missing_values_and_chunks():
    arrow = pytest.importorskip("pyarrow")
    for x in (arrow.array([1, None], "float32"), arrow.chunked_array([[1, 2], [3, 4]])):
        np.testing.assert_array_equal(fft(x).real, scipy.fft.fft(x).real, strict=True)


class Crafted:
    def __init__(self, array, device, address):
        self.array, self.device, self.address = array, device, address

    def __dlpack__(self, **options):
        return capsule(self, self.array, self.address, flags=0)

    def __dlpack_device__(self):
        return (self.device, 0)


def test_numpys_view_of_managed_memory_runs_on_the_host():
    x, h = noise((3, 12)), noise(12)
    expected, managed = correlate(x, h), Crafted(x, 13, x.ctypes.data)
    view = np.from_dlpack(managed)
    assert view.__dlpack_device__() == (13, 0)
    assert_close(matched_filter(view, h), expected)
    assert_close(matched_filter(x.copy(), h, out=view), expected)
    del view  # Its capsule reads from `managed`.


def test_an_array_without_memory_is_refused():
    with pytest.raises(BufferError, match="no memory"):
        fft(Crafted(noise(4), 1, 0))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_what_dlpack_does_not_say_of_a_tensor(torch):
    x = noise((3, 8))
    tensor = torch.from_numpy(x)
    assert_close(fft(tensor.conj()).numpy(), np.fft.fft(x.conj()))
    assert_close(fft(tensor.conj().imag).numpy(), np.fft.fft(-x.imag))
    coarse = tensor.real.bfloat16()
    assert_close(fft(coarse).numpy(), np.fft.fft(coarse.float().numpy()))
    with pytest.raises(ValueError, match="conjugated"):
        fft(tensor, out=tensor.clone().conj())
    assert_close(fft(tensor, out=torch.empty_like(tensor)).numpy(), np.fft.fft(x))
    weights = torch.nn.Parameter(tensor)
    assert fft(weights).requires_grad
    with torch.no_grad():
        assert_close(fft(weights).numpy(), np.fft.fft(x))
    with torch.inference_mode():
        assert_close(fft(tensor).numpy(), np.fft.fft(x))
