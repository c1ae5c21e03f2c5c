"""Random plans give NumPy's values through each drop-in library, and write nothing else."""

import pytest

from calling import Api, through_many, through_rocfft
from drawn import REAL_FORWARD, SEEDS, Case
from installed import amd, drop_in, nvidia, real_cufft


@pytest.mark.parametrize("seed", SEEDS)
def test_hipfft(seed):
    case, scale = Case(seed), 0.25 if seed % 7 == 0 else 1
    api, before = Api(drop_in("libhipfft.so.0"), "hipfft"), case.buffers()
    case.check(before, through_many(api, amd(), case, before, seed, scale), scale)


@pytest.mark.parametrize("seed", SEEDS)
def test_rocfft(seed):
    case, scale = Case(seed), 0.25 if seed % 7 == 0 else 1
    planar = [it.is_complex and seed % 4 in (at, 2) for at, it in enumerate(case.sides)]
    if case.in_place:
        planar = [planar[0] and case.kind < REAL_FORWARD] * 2
    library, before = drop_in("librocfft.so.0"), case.buffers(planar)
    case.check(before, through_rocfft(library, amd(), case, before, seed, scale), scale)


@pytest.mark.parametrize("seed", SEEDS)
def test_cufft_beside_the_real_one(seed):
    case, gpu = Case(seed), nvidia()
    before = case.buffers()
    ours, real = (Api(it, "cufft") for it in (drop_in("libcufft.so.12"), real_cufft()))
    case.check(before, through_many(ours, gpu, case, before, seed))
    # cuFFT may use the input and the gaps for intermediate values.
    case.check(before, through_many(real, gpu, case, before, seed), may_overwrite=True)
