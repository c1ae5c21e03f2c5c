"""The layouts of NumPy's arrays, and `out`."""

import sys
import tracemalloc

import numpy as np
import pytest
from common import assert_close, correlate, matched_filter, noise

import fftsmith
from fftsmith.fft import fft, rfft

VIEWS = {
    "transposed": lambda x: x.T,
    "every other": lambda x: x[1::2, ::2],
    "backwards": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], (5, 12)),
    "real parts": lambda x: x.real,
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_are_read_where_they_lie(view):
    x = VIEWS[view](noise((12, 12)))
    assert_close(fft(x), np.fft.fft(x))


def test_nothing_is_copied():
    x, out = noise((4096, 24))[::-2, ::2], np.zeros((12, 2048), "complex64").T
    tracemalloc.start()
    try:
        assert fft(x, out=out) is out
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    finally:
        tracemalloc.stop()
    assert_close(out, np.fft.fft(x))


def test_arrays_that_dlpack_cannot_describe_or_that_are_misaligned():
    records = np.zeros((3, 12), [("flag", "u1"), ("z", "complex64")])
    records["z"] = noise((3, 12))
    assert_close(fft(records["z"]), np.fft.fft(records["z"]))
    shifted = np.frombuffer(b"?" + records["z"].tobytes(), "complex64", offset=1).reshape(3, 12)
    assert_close(fft(shifted), np.fft.fft(records["z"]))


def test_outputs_that_dlpack_cannot_describe():
    x = noise((3, 12))
    swapped, records = x.astype(">c8"), np.ones((3, 12), [("flag", "u1"), ("z", "complex64")])
    assert fft(swapped, out=swapped) is swapped
    assert_close(swapped.astype("c8"), np.fft.fft(x))
    outs = (records["z"], np.empty_like(x), swapped)
    found = fftsmith.kernel(lambda x: (x + 1, x + 2, x + 3))(x, out=outs)
    for step, (result, out) in enumerate(zip(found, outs, strict=True), 1):
        assert result is out and (out == x + step).all()
    assert (records["flag"] == 1).all()


def test_the_gaps_of_an_output_stay_untouched():
    x, room = noise((3, 12)), np.full((3, 24), 7, "complex64")
    fft(x, out=room[:, ::-2])
    assert_close(room[:, ::-2], np.fft.fft(x))
    assert (room[:, ::2] == 7).all()


@pytest.mark.parametrize(
    "out", [lambda x, h: x, lambda x, h: x[::-1], lambda x, h: x.T, lambda x, h: h]
)
def test_an_output_may_overlap_the_inputs(out):
    x, h = noise((12, 12)), noise((12, 12), seed=1)
    expected = correlate(x, h)
    assert_close(matched_filter(x, h, out=out(x, h)), expected)


def test_in_place_with_a_workspace_strides_or_another_type():
    x = noise(1 << 17)
    expected = np.fft.fft(x)
    assert_close(fft(x, out=x), expected)
    x = noise((6, 12))[::-2]
    expected = np.fft.fft(x)
    assert_close(fft(x, out=x), expected)
    room = noise((3, 7))
    real = room.view("float32")[:, :12]
    expected = np.fft.rfft(real)
    assert_close(rfft(real, out=room), expected)


def test_interleaved_outputs():
    x, z = noise(9, "float32"), np.zeros(9, "complex64")
    fftsmith.kernel(lambda x: (x + 1, x * 2))(x, out=(z.real, z.imag))
    assert_close(z, x + 1 + 2j * x)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (lambda x: np.zeros((3, 5), "complex64"), ValueError, r"shape \[3, 12\], not \[3, 5\]"),
        (lambda x: np.zeros((3, 12), "complex128"), TypeError, "complex64, not complex128"),
        (lambda x: np.broadcast_to(x.copy(), x.shape), ValueError, "read-only"),
        (lambda x: np.zeros((3, 12), ">c16"), TypeError, "complex64, not complex128"),
        (lambda x: np.zeros((2, 3, 12), ">c8"), ValueError, "must have the shape"),
        (lambda x: np.broadcast_to(x.astype(">c8"), x.shape), ValueError, "cannot write"),
        (lambda x: (x.copy(), x.copy()), ValueError, "1 arrays, not 2"),
        (lambda x: (), ValueError, "empty"),
        (lambda x: 5, TypeError, "must be an array"),
        (
            lambda x: np.lib.stride_tricks.as_strided(x.copy(), strides=(0, 8)),
            ValueError,
            "overlaps itself",
        ),
    ],
)
def test_bad_outputs(out, error, message):
    x = noise((3, 12))
    with pytest.raises(error, match=message):
        fft(x, out=out(x))


def test_a_type_that_kernels_lack_is_refused():
    with pytest.raises(TypeError, match="no arrays of uint64"):
        matched_filter(np.arange(4, dtype="u8"), np.arange(4, dtype="u8"))


def test_no_reference_is_kept():
    x, out = noise((3, 12)), noise((3, 12))
    before = sys.getrefcount(x), sys.getrefcount(out)
    fft(x, out=out)
    with pytest.raises(ValueError, match="shape"):
        fft(x[:2], out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


@pytest.mark.parametrize("shape", [(5, 64), (3, 12, 30), (4, 21)])
def test_a_real_transform_runs_in_its_padded_rows(shape):
    x = noise(shape, "float32")
    axes = tuple(range(1, len(shape)))
    spectrum = np.zeros((*shape[:-1], shape[-1] // 2 + 1), "complex64")
    reals = spectrum.view("float32")[..., : shape[-1]]
    reals[...] = x
    assert_close(fftsmith.fft.rfftn(reals, axes=axes, out=spectrum), np.fft.rfftn(x, axes=axes))
    assert_close(fftsmith.fft.irfftn(spectrum, shape[1:], axes, out=reals), x)


def test_a_repeated_call_notices_each_change_of_its_array():
    x = np.random.default_rng(0).random((4, 16))
    for it in (x, x, x + 1, x.T.copy().T, x[:, ::-1], x.astype("f4"), x[:2], x + 1j, x, x):
        found, wanted = fftsmith.fft.fft(it), np.fft.fft(it)
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(found, wanted, atol=1e-5)
