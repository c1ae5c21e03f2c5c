"""Kernels under JAX's transformations, on its default device, against its own operations."""

import numpy as np
import pytest
from common import assert_close, noise, run_python

import fftsmith

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def function(xp, x, h):
    return xp.tanh(xp.fft.irfft(xp.fft.rfft(x) * h, x.shape[-1])), xp.fft.fft(h) * h


kernel = fftsmith.kernel(lambda x, h: function(np, x, h))


def reference(x, h):
    return function(jnp, x, h)


def arguments():
    return jnp.array(noise((3, 6), "float64")), jnp.array(noise(4, "complex128", 1))


def loss(f):
    return lambda x, h: sum((it * it + it).real.sum() for it in f(x, h))


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x, h: jax.jit(f)(x, h),
        lambda f, x, h: jax.jit(lambda: f(x, h))(),
        lambda f, x, h: jax.grad(loss(f), (0, 1))(x, h),
        lambda f, x, h: jax.jit(jax.vmap(jax.grad(loss(f), 1), (1, None)))(x.T, h),
        lambda f, x, h: jax.grad(loss(jax.vmap(f, (None, 0))), (0, 1))(x, jnp.stack([h, h * h])),
        lambda f, x, h: jax.hessian(loss(f))(x, h),
        lambda f, x, h: jax.lax.scan(lambda x, h: f(x, h), x, jnp.stack([h, h])),
    ],
)
def test_transformations_give_what_they_give_of_jax(transform):
    found, expected = (jax.tree.leaves(transform(f, *arguments())) for f in (kernel, reference))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-11, atol=1e-11, strict=True)


def test_check_grads_in_both_modes():
    from jax.test_util import check_grads

    x, h = arguments()
    check_grads(jax.jit(lambda x, h: kernel(x, h)), (x, h), order=2, eps=1e-6)
    check_grads(jax.jit(lambda x: fftsmith.fft.dct(x, 1)), (x,), order=2)
    check_grads(jax.jit(lambda x, h: fftsmith.signal.fftconvolve(x[0], h)), (x, h), order=2)


def test_spectra_come_with_their_frequencies():
    x = noise((2, 32), "float64")

    def spectra(x):
        return fftsmith.signal.welch(x, nperseg=8), fftsmith.signal.stft(x, nperseg=8)

    for f in (spectra, jax.jit(spectra)):
        jax.tree.map(assert_close, f(jnp.array(x)), spectra(x))


def test_scalars_integers_constants_and_workspace():
    table = noise(100_003, "float64")

    @fftsmith.kernel
    def peak(x, gain):
        power = abs(np.fft.fft(x * table * gain))
        return power.sum(), np.argmax(x, -1)

    x = noise((2, 100_003), "float64", 1)
    (total, position), slope = jax.jit(jax.value_and_grad(lambda *it: peak(*it), 1, True))(x, 2.0)
    expected = abs(np.fft.fft(x * table)).sum()
    assert_close(total, 2 * expected)
    assert_close(slope, expected)
    assert (position == x.argmax(-1)).all()


def test_double_precision_is_refused_while_jax_lacks_it():
    with jax.enable_x64(False), pytest.raises(TypeError, match="jax_enable_x64"):
        jax.jit(lambda x: fftsmith.fft.fft(x))(jnp.arange(4))


def test_neither_framework_is_imported_by_the_package():
    code = "import sys; fftsmith.fft.fft([1.0]); assert not {'jax', 'torch'} & set(sys.modules)"
    run_python(code)
