"""Times reductions and moves by themselves beside NumPy, on one thread: arrays.py [NAME ...]."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ["RAYON_NUM_THREADS"] = "1"

import numpy as np

import fftsmith

TURNS = 41

random = np.random.default_rng(0)
SQUARE, LARGE, VECTOR, SHORT_ROWS, TALL = (
    random.standard_normal(shape, np.float32)
    for shape in [(1024, 1024), (4000, 4000), (1 << 20,), (50_000, 20), (200_000, 3)]
)
DOUBLES, INDICES = SQUARE.astype(np.float64), random.integers(0, 1 << 20, 1 << 20)

CASES: dict[str, tuple[Any, ...]] = {
    "sum": (lambda x: x.sum(), VECTOR),
    "row sums": (lambda x: x.sum(1), SQUARE),
    "row sums, f64": (lambda x: x.sum(1), DOUBLES),
    "row sums, large": (lambda x: x.sum(1), LARGE),
    "row sums, short": (lambda x: x.sum(1), SHORT_ROWS),
    "row sums, tall": (lambda x: x.sum(1), TALL),
    "column sums": (lambda x: x.sum(0), SQUARE),
    "column sums, large": (lambda x: x.sum(0), LARGE),
    "column sums, tall": (lambda x: x.sum(0), TALL),
    "row means": (lambda x: x.mean(1), SQUARE),
    "maximum": (lambda x: x.max(), VECTOR),
    "minimum, f64": (lambda x: x.min(), DOUBLES),
    "row maxima": (lambda x: x.max(1), SQUARE),
    "column maxima": (lambda x: x.max(0), SQUARE),
    "argmax": (lambda x: x.argmax(), VECTOR),
    "argmax of rows": (lambda x: x.argmax(1), SQUARE),
    "argmax of columns": (lambda x: x.argmax(0), SQUARE),
    "running sums": (lambda x: np.cumsum(x), VECTOR),
    "running sums of rows": (lambda x: np.cumsum(x, 1), SQUARE),
    "roll": (lambda x: np.roll(x, 37), VECTOR),
    "roll of rows": (lambda x: np.roll(x, 37, 1), SQUARE),
    "roll of columns": (lambda x: np.roll(x, 37, 0), SQUARE),
    "fftshift": (lambda x: np.fft.fftshift(x), SQUARE),
    "transposition": (lambda x: x.T.copy(), SQUARE),
    "transposition, tall": (lambda x: x.T.copy(), TALL),
    "flip": (lambda x: x[:, ::-1].copy(), SQUARE),
    "every other": (lambda x: x[:, ::2].copy(), SQUARE),
    "padding": (lambda x: np.pad(x, 8), SQUARE),
    "reflection": (lambda x: np.pad(x, 100, "reflect"), VECTOR),
    "concatenation": (lambda x: np.concatenate([x, x], 1), SQUARE),
    "stack": (lambda x: np.stack([x, x], -1), SQUARE),
    "take": (lambda x, i: x[i], VECTOR, INDICES),
}


def seconds(function: Callable[..., Any], arrays: list[np.ndarray]) -> float:
    start = time.perf_counter()
    function(*arrays)
    return time.perf_counter() - start


def main() -> None:
    print("| case | NumPy, µs | our time over that |\n|---|--:|--:|")
    for name in sys.argv[1:] or CASES:
        function, *arrays = CASES[name]
        kernel = fftsmith.kernel(function)
        expected = function(*arrays)
        error = np.linalg.norm(kernel(*arrays) - expected)
        if not error <= 1e-4 * np.linalg.norm(expected):
            sys.exit(f"{name}: the results differ")
        turns = [(seconds(function, arrays), seconds(kernel, arrays)) for _ in range(TURNS)]
        theirs = statistics.median(it[0] for it in turns)
        ratio = statistics.median(it[1] / it[0] for it in turns)
        print(f"| {name} | {1e6 * theirs:.0f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
