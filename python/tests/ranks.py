"""What each rank checks. test_mpi.py runs this under each MPI."""

import numpy as np
import pytest
from mpi4py import MPI

import fftsmith
from fftsmith.mpi import Plan

comm, rng = MPI.COMM_WORLD, np.random.default_rng(0)
N = 12


def agrees(function, arrays, tolerance=1e-12, **options):
    plan = Plan(function, comm, [(np.shape(it), np.result_type(it)) for it in arrays], **options)
    results = plan(*(np.asarray(it)[box] for it, box in zip(arrays, plan.input_boxes, strict=True)))
    wanted = (function.__wrapped__ if isinstance(function, fftsmith.Kernel) else function)(*arrays)
    if not isinstance(wanted, tuple):
        results, wanted = [results], [wanted]
    for found, whole, box in zip(results, wanted, plan.output_boxes, strict=True):
        assert found.dtype == whole.dtype
        np.testing.assert_allclose(found, whole[box], atol=tolerance * np.abs(whole).max())
    return plan


def poisson(f):
    k, half = np.fft.fftfreq(N, 1 / N) ** 2, np.fft.rfftfreq(N, 1 / N) ** 2
    return np.fft.irfftn(np.fft.rfftn(f) / (k[:, None, None] + k[:, None] + half + 1))


x = rng.random((N, N, N))
plan = agrees(poisson, [x])
assert plan.exchanges == 2 and plan.input_boxes == plan.output_boxes
assert comm.allreduce(x[plan.input_boxes[0]].size) == x.size
assert 0 < plan.bytes_sent < 2 * x.nbytes
agrees(fftsmith.kernel(poisson), [x], device="hip:0")

own = slice(N * comm.rank // comm.size, N * (comm.rank + 1) // comm.size)
agrees(poisson, [x], input_boxes=[(slice(None), own)], output_boxes=[()])
agrees(np.fft.fftn, [x], input_boxes=[(..., own)])
agrees(poisson, [x], input_boxes=[(slice(0, 0 if comm.rank else N),)])

signal, bank = rng.random(1800).astype("f4"), rng.random((33, 4))
agrees(lambda x, gain: np.fft.irfft(np.fft.rfft(x)) * gain, [signal, np.float32(2)], 1e-5)
agrees(lambda x: (np.abs(np.fft.rfft(x)) @ bank, x.sum(), x.max(0)), [rng.random((7, 64))])
agrees(lambda x: (x > 3) & (x != 5) | (x.T == 0), [rng.integers(0, 9, (9, 9))], 0)


def fails(error, message, *arguments, **options):
    with pytest.raises(error, match=message):
        Plan(*arguments, **options)


is_last = comm.rank == comm.size - 1
fails(ValueError, "disagree", lambda x: x * (2 + is_last), comm, [(8, "f4")])
fails(ValueError, "overlap", lambda x: -x, comm, [(8, "f4")], [(slice(0, 5),)])
fails((TypeError, ValueError), "no such", lambda x: -x, comm, [(8, "no such" if is_last else "f4")])
fails(RuntimeError, "hip:9", lambda x: -x, comm, [(8, "f4")], device="hip:9" if is_last else "cpu")
fails(ValueError, "null", lambda x: -x, MPI.COMM_NULL, [(8, "f4")])
with pytest.raises(ValueError if is_last else RuntimeError):
    plan(x[plan.input_boxes[0]].astype("f4" if is_last else "f8"))
y = np.empty(x[plan.output_boxes[0]].shape)
assert plan(x[plan.input_boxes[0]], out=y) is y
np.testing.assert_allclose(y, poisson(x)[plan.output_boxes[0]])
plan(y, out=y)
np.testing.assert_allclose(y, poisson(poisson(x))[plan.output_boxes[0]])
assert fftsmith.from_json(plan.to_json())(x).shape == x.shape

scaled = Plan(lambda x, gain: np.fft.fftn(x * gain), comm, [(x.shape, "f8"), ((), "f8")])
with pytest.raises(ValueError, match="different values for a scalar"):
    scaled(x[scaled.input_boxes[0]], comm.rank)
if comm.allreduce(1) == comm.size and comm.rank == 0:
    print("done")
