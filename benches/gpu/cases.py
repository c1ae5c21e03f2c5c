"""The plain transforms that are timed: a fixed list, and others of the same kinds by a seed."""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """A forward transform, out of place and contiguous, named as in `r2c-f64-84x84x72`."""

    real: bool
    double: bool
    shape: Shape

    @classmethod
    def parse(cls, name: str) -> "Case | None":
        found = re.fullmatch(r"(c2c|r2c)-f(32|64)-([1-9]\d*(?:x[1-9]\d*){0,2})", name)
        if found is None:
            return None
        return cls(found[1] == "r2c", found[2] == "64", tuple(map(int, found[3].split("x"))))

    def __str__(self) -> str:
        kind, bits = "r2c" if self.real else "c2c", 64 if self.double else 32
        return f"{kind}-f{bits}-{'x'.join(map(str, self.shape))}"

    @property
    def output_dtype(self) -> np.dtype:
        return np.dtype("complex128" if self.double else "complex64")

    @property
    def input_dtype(self) -> np.dtype:
        return np.finfo(self.output_dtype).dtype if self.real else self.output_dtype

    @property
    def output_shape(self) -> Shape:
        return (*self.shape[:-1], self.shape[-1] // 2 + 1) if self.real else self.shape

    def batch(self, input_bytes: int) -> int:
        return max(1, input_bytes // (math.prod(self.shape) * self.input_dtype.itemsize))


def _factors(n: int) -> list[int]:
    for prime in range(2, math.isqrt(n) + 1):
        if n % prime == 0:
            return [prime, *_factors(n // prime)]
    return [n]


def _between(rng: random.Random, low: int, high: int) -> int:
    """As likely in one octave as in another. Only `random()` is the same in every Python."""
    return round(low * (high / low) ** rng.random())


def _power_of_two(rng: random.Random, low: int, high: int) -> int:
    return 1 << round(math.log2(_between(rng, low, high)))


def _smooth(rng: random.Random, low: int, high: int) -> int:
    """A length that is no power of two, with factors up to 7, or now and then up to 13."""
    largest, n = 13 if rng.random() < 0.25 else 7, _between(rng, low, high)
    while max(_factors(n)) > largest or n.bit_count() == 1:
        n += 1
    return n


def _rough(rng: random.Random, low: int, high: int) -> int:
    """A prime, or now and then a product of primes from 17 up."""
    prime, n = rng.random() < 0.9, _between(rng, low, high)
    while min(_factors(n)) < (n if prime else 17):
        n += 1
    return n


def _axes(rng: random.Random, rank: int, low: int, high: int) -> Shape:
    """Extents within a factor of two of one size."""
    size, draw = _between(rng, low, high), _power_of_two if rng.random() < 0.7 else _smooth
    return tuple(draw(rng, max(low, size // 2), min(high, 2 * size)) for _ in range(rank))


@dataclass(frozen=True)
class Kind:
    real: bool
    listed: str
    draw: Callable[[random.Random], Shape]

    def cases(self, double: bool) -> list[Case]:
        shapes = (tuple(map(int, shape.split("x"))) for shape in self.listed.split())
        return [Case(self.real, double, shape) for shape in shapes]


KINDS = [
    Kind(
        False,
        "16 64 256 1024 4096 8192 16384 32768 65536 262144 1048576 4194304 16777216",
        lambda rng: (_power_of_two(rng, 8, 1 << 24),),
    ),
    Kind(
        False,
        "100 168 336 1000 1331 2187 3000 5040 10000 15625 100000 1000000",
        lambda rng: (_smooth(rng, 100, 1_000_000),),
    ),
    Kind(
        False,
        "17 127 257 323 1009 2053 4093 10007 65537 1000003",
        lambda rng: (_rough(rng, 17, 1_000_000),),
    ),
    Kind(False, "64x64 256x256 1024x1024 1080x1920 4096x4096", lambda rng: _axes(rng, 2, 64, 4096)),
    Kind(
        False,
        "16x16x16 32x32x32 64x64x64 100x100x100 200x200x200 256x256x256",
        lambda rng: _axes(rng, 3, 16, 256),
    ),
    Kind(
        True,
        "400 512 1001 4096 48000 1048576",
        lambda rng: ((_power_of_two if rng.random() < 0.5 else _smooth)(rng, 256, 1 << 20),),
    ),
    Kind(
        True,
        "1024x1024 84x84x72 256x256x256",
        lambda rng: _axes(rng, 2, 64, 4096) if rng.random() < 1 / 3 else _axes(rng, 3, 16, 256),
    ),
]


def listed() -> list[Case]:
    """The 110 fixed cases."""
    return [case for double in (False, True) for kind in KINDS for case in kind.cases(double)]


def drawn(seed: int) -> list[Case]:
    """60 different cases that are not listed, with the kinds and precisions in the same shares."""
    rng, count = random.Random(seed), 60
    slots = [(kind, case.double) for kind in KINDS for d in (False, True) for case in kind.cases(d)]
    taken = listed()
    for number in range(count):
        kind, double = slots[(2 * number + 1) * len(slots) // (2 * count)]
        while (case := Case(kind.real, double, kind.draw(rng))) in taken:
            pass
        taken.append(case)
    return taken[-count:]
