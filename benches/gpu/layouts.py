"""Transforms as programs call them, beside cuFFT. A name is a case and a layout, joined by `@`."""

import math
from typing import Any

import cupy as cp

import cufft
import device
import fftsmith.fft
from cases import Case
from results import Result

# The elements after each padded row.
PADDING = 8
NAMES = [
    f"{case}@{layout}"
    for layout, cases in {
        "inverse": "r2c-f32-1000 r2c-f64-729 r2c-f32-262144 r2c-f32-600x800 r2c-f64-96x96x96",
        "in-place": "c2c-f32-2048 c2c-f64-131072 c2c-f32-512x512 r2c-f32-1024 r2c-f64-128x128x128",
        "padded": "c2c-f32-512 c2c-f64-360 c2c-f32-131072 c2c-f32-256x256",
        "columns": "c2c-f32-128 c2c-f64-500 c2c-f32-2048 c2c-f32-32768",
        "single": "c2c-f32-524288 c2c-f64-1024x1024 c2c-f32-256x256x256 r2c-f32-2160x3840",
    }.items()
    for case in cases.split()
]


class Call:
    """One case in one layout. Its arrays are made only when it is measured."""

    def __init__(self, section: str, name: str, input_bytes: int) -> None:
        self.result = Result(section, name)
        plain, _, self.layout = name.partition("@")
        case = Case.parse(plain)
        assert case is not None
        self.case, self.batch = case, 1 if self.layout == "single" else case.batch(input_bytes)

    def arrays(self) -> tuple[Any, Any]:
        """The input and the output."""
        case, batch = self.case, self.batch
        shapes = (batch, *case.shape), (batch, *case.output_shape)
        if self.layout == "columns":
            shapes = ((*case.shape, batch),) * 2
        elif self.layout == "padded":
            shapes = ((batch, *case.shape[:-1], case.shape[-1] + PADDING),) * 2
        y = device.random(shapes[1], case.output_dtype)
        x = y.view(case.input_dtype)
        x = x if self.layout == "in-place" else device.random(shapes[0], case.input_dtype)
        if self.layout == "columns":
            return x.T, y.T
        return x[..., : case.shape[-1]], y[..., : case.output_shape[-1]]

    def measure(self) -> Result:
        case, (x, y) = self.case, self.arrays()
        axes = tuple(range(1, x.ndim))
        kind = [["C2C", "R2C"], ["Z2Z", "D2Z"]][case.double][case.real]
        name, options = "rfftn" if case.real else "fftn", {"axes": axes}
        if self.layout == "inverse":
            y[...] = cp.fft.rfftn(x, axes=axes)
            x, y, kind, name = y, x, kind[::-1], "irfftn"
            options |= {"s": case.shape, "norm": "forward"}
        expected = getattr(cp.fft, name)(x, **options)
        cp.fft.config.get_plan_cache().clear()

        def ours() -> None:
            getattr(fftsmith.fft, name)(x, out=y, **options)

        ours()
        self.result.error = float(
            cp.linalg.norm((y - expected).ravel()) / cp.linalg.norm(expected.ravel())
        )
        if not self.result.error < 40 * cp.finfo(y.dtype).eps:
            raise device.WrongResult(f"differs from cuFFT by {self.result.error:.1e}")
        layouts = {"columns": {"columns": True}, "padded": {"padding": PADDING}}
        plan = cufft.Plan(kind, case.shape, self.batch, **layouts.get(self.layout, {}))
        source, target = (device.random((math.ceil(x.nbytes / 4),), "float32") for _ in range(2))
        launches = {
            "ours": ours,
            "cufft": plan.on(x, y),
            "copy": lambda: device.copy(source, target),
        }
        self.result.record(device.race(launches), (x.nbytes + y.nbytes) / (2 * x.nbytes))
        return self.result
