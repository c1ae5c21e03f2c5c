"""Random transforms with their layouts and data, and NumPy's results for them."""

import math
import os
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

FORWARD, BACKWARD, REAL_FORWARD, REAL_BACKWARD = range(4)
SEEDS = range(int(os.environ.get("FFTSMITH_TEST_PLANS", "60")))


@dataclass
class Side:
    """An input or an output. Its strides, the distance first, count elements."""

    shape: tuple
    is_complex: bool
    embed: list
    stride: int
    distance: int
    offset: int = 0

    @property
    def strides(self):
        inner = (self.stride * math.prod(self.embed[at + 1 :]) for at in range(len(self.embed)))
        return [self.distance, *inner]

    def parts(self, buffers):
        """Views of its real and any imaginary parts, in one buffer of reals or in two."""
        width = 2 if self.is_complex and len(buffers) == 1 else 1
        starts = [it[self.offset * width + part :] for it in buffers for part in range(width)]
        steps = [it * width * buffers[0].itemsize for it in self.strides]
        return [as_strided(it, self.shape, steps) for it in starts]

    def read(self, buffers):
        parts = [it.astype(np.float64) for it in self.parts(buffers)]
        return parts[0] + 1j * parts[1] if self.is_complex else parts[0]

    def write(self, buffers, values):
        for part, numbers in zip(self.parts(buffers), [values.real, values.imag], strict=False):
            part[...] = numbers

    def reals(self):
        last = sum((n - 1) * it for n, it in zip(self.shape, self.strides, strict=True))
        return 2 * (self.offset + last + 4)


class Case:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.kind, rank = int(rng.integers(4)), int(rng.choice([1, 1, 2, 3]))
        self.real = rng.choice([np.float32, np.float32, np.float64, np.float64, np.float16])
        longest = [0, 300, 24, 10][rank]
        self.lengths = [int(it) for it in rng.integers(1, longest, rank)]
        self.batch, self.in_place = int(rng.choice([1, 2, 5])), bool(rng.integers(2))
        self.is_dense = rng.random() < 0.35
        # cuFFT has half precision only for powers of two, and for real values without strides.
        if self.real is np.float16:
            self.lengths = [2 << int(it) for it in rng.integers(1, 8 // rank + 1, rank)]
            self.is_dense |= self.kind >= REAL_FORWARD
        halved = [*self.lengths[:-1], self.lengths[-1] // 2 + 1]
        if self.kind < REAL_FORWARD:
            first = self.side(self.lengths, True)
            self.sides = [first, first if self.in_place else self.side(self.lengths, True)]
        else:
            spectrum, values = self.side(halved, True, 1), self.side(self.lengths, False)
            if self.in_place:
                values.embed = [*spectrum.embed[:-1], 2 * spectrum.embed[-1]]
                values.stride, values.distance = 1, 2 * spectrum.distance
                values.offset = 2 * spectrum.offset
            self.sides = [values, spectrum][:: 1 if self.kind == REAL_FORWARD else -1]

    def side(self, extents, is_complex, stride_in_place=None):
        rng, shape = self.rng, (self.batch, *extents)
        offset = int(rng.choice([0, 0, 1, 3])) * (1 if is_complex else 2)
        if self.is_dense:
            return Side(shape, is_complex, list(extents), 1, math.prod(extents), offset)
        embed = [it + int(rng.choice([0, 0, 1, 4])) for it in extents]
        stride = (self.in_place and stride_in_place) or int(rng.choice([1, 1, 2, 3]))
        if not (self.in_place and stride_in_place) and rng.random() < 0.25:
            return Side(shape, is_complex, embed, self.batch, 1, offset)
        distance = stride * math.prod(embed) + int(rng.choice([0, 2, 5]))
        return Side(shape, is_complex, embed, stride, distance, offset)

    def __repr__(self):
        facts = {key: value for key, value in vars(self).items() if key != "rng"}
        return repr(facts)

    def buffers(self, planar=(False, False)):
        """The buffers of the input and of the output, whose gaps hold noise."""
        size = max(it.reals() for it in self.sides)
        inputs, outputs = (
            [self.rng.uniform(-1, 1, size).astype(self.real) for _ in range(1 + it)]
            for it in planar
        )
        if self.kind == REAL_BACKWARD:
            values = self.rng.uniform(-1, 1, self.sides[1].shape)
            self.sides[0].write(inputs, np.fft.rfftn(values, axes=self.axes(), norm="ortho"))
        return inputs, inputs if self.in_place else outputs

    def axes(self):
        return range(1, len(self.lengths) + 1)

    def check(self, before, after, scale=1.0, may_overwrite=False):
        """The buffers after a call hold NumPy's result, and are otherwise as they were."""
        norm = "forward" if self.kind in (BACKWARD, REAL_BACKWARD) else "backward"
        transform = [np.fft.fftn, np.fft.ifftn, np.fft.rfftn, np.fft.irfftn][self.kind]
        wanted = scale * transform(self.sides[0].read(before[0]), self.lengths, self.axes(), norm)
        error = np.linalg.norm(self.sides[1].read(after[1]) - wanted) / np.linalg.norm(wanted)
        assert error < (40 if may_overwrite else 8) * np.finfo(self.real).eps, self
        if may_overwrite:
            return
        rest = [[it.copy() for it in buffers[1]] for buffers in (before, after)]
        for buffers in rest:
            self.sides[1].write(buffers, np.zeros(1, complex))
        assert np.array_equal(*rest), f"a gap was written: {self}"
        assert self.in_place or np.array_equal(before[0], after[0]), f"the input changed: {self}"
