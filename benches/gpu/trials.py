"""One case's contest. Making a trial builds its plans; `measure` needs the GPU to itself."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy as cp

import baselines
import cufft
import device
import fftsmith
import fftsmith.fft
import vkfft
from cases import Case
from layouts import Call
from pipelines import WORKLOADS
from results import Result

# VkFFT computes its twiddles with the GPU's approximate sine.
VKFFT_SLACK = 10


@dataclass(frozen=True)
class Job:
    section: str
    name: str
    input_bytes: int
    with_vkfft: bool
    convolving_vkfft: Path | None

    def trial(self) -> "Transform | Pipeline | Call":
        if "@" in self.name:
            return Call(self.section, self.name, self.input_bytes)
        case = Case.parse(self.name)
        return Pipeline(self) if case is None else Transform(self, case)

    def without_vkfft(self) -> "Job":
        return dataclasses.replace(self, with_vkfft=False)


@functools.cache
def start(with_vkfft: bool) -> str:
    """Loads every library, so that no plan's time holds that, and describes the contestants."""
    device.start()
    peers = f"cuFFT {cufft.version()}"
    if with_vkfft:
        peers += f", VkFFT {vkfft.load().vkfft_version()}"
    Transform(Job("", "", 1 << 20, with_vkfft, None), Case(False, False, (6,)))
    return f"{device.description()}, fftsmith {fftsmith.__version__}, {peers}"


@contextmanager
def _optional(result: Result) -> Iterator[None]:
    """Leaves VkFFT out of a case that it fails, and says so."""
    try:
        yield
    except (RuntimeError, device.WrongResult) as error:
        cp.cuda.runtime.deviceSynchronize()
        result.remark = f"VkFFT: {error}"


def _timed(make: Callable[[], Any]) -> tuple[Any, float]:
    cp.cuda.runtime.deviceSynchronize()
    before = time.perf_counter()
    return make(), 1e3 * (time.perf_counter() - before)


class Transform:
    def __init__(self, job: Job, case: Case) -> None:
        self.case, self.batch = case, case.batch(job.input_bytes)
        self.result = result = Result(job.section, job.name)
        transform = fftsmith.fft.rfftn if case.real else fftsmith.fft.fftn
        self.ours = fftsmith.kernel(lambda x: transform(x, axes=range(1, 1 + len(case.shape))))
        x, y = self.arrays()
        _, result.ours_plan_ms = _timed(lambda: self.ours(x, out=y))
        kind = [["C2C", "R2C"], ["Z2Z", "D2Z"]][case.double][case.real]
        self.cufft, result.cufft_plan_ms = _timed(lambda: cufft.Plan(kind, case.shape, self.batch))
        self.vkfft = None
        if job.with_vkfft:
            with _optional(result):
                self.vkfft, result.vkfft_plan_ms = _timed(lambda: vkfft.plan(case, self.batch))

    def arrays(self) -> tuple[cp.ndarray, cp.ndarray]:
        x = device.random((self.batch, *self.case.shape), self.case.input_dtype)
        return x, cp.empty((self.batch, *self.case.output_shape), self.case.output_dtype)

    def measure(self) -> Result:
        (x, y), result = self.arrays(), self.result
        reference = cp.empty(y.shape, y.dtype)
        self.cufft.on(x, reference)()
        launches = {"ours": lambda: self.ours(x, out=y), "cufft": self.cufft.on(x, y)}
        result.error = device.check(launches["ours"], y, reference)
        if self.vkfft is not None:
            with _optional(result):
                theirs = functools.partial(self.vkfft.fft, x, y)
                device.check(theirs, y, reference, VKFFT_SLACK)
                launches["vkfft"] = theirs
        times = device.race({**launches, "copy": lambda: device.copy(x, y)})
        result.record(times, (x.nbytes + y.nbytes) / (2 * x.nbytes))
        return result


class Pipeline:
    def __init__(self, job: Job) -> None:
        self.result = Result(job.section, job.name)
        self.inputs = [
            device.random(it[1], it[0], seed) if isinstance(it, tuple) else it
            for seed, it in enumerate(WORKLOADS[job.name].inputs)
        ]
        self.ours = WORKLOADS[job.name].kernel()
        self.y, self.result.ours_plan_ms = _timed(lambda: self.ours(*self.inputs))
        self.baseline: baselines.Baseline = getattr(baselines, job.name)(self.y, *self.inputs)
        self.vkfft = None
        if job.with_vkfft and job.convolving_vkfft and job.name in vkfft.CONVOLUTIONS:
            with _optional(self.result):
                make = vkfft.CONVOLUTIONS[job.name]
                self.vkfft = make(job.convolving_vkfft, self.y, *self.inputs)

    def measure(self) -> Result:
        y, result = self.y, self.result
        reference = cp.empty(y.shape, y.dtype)
        self.baseline.run_whole()
        device.copy(y, reference)
        launches = {"ours": lambda: self.ours(*self.inputs, out=y), "cufft": self.baseline}
        result.error = device.check(launches["ours"], y, reference)
        if self.vkfft is not None:
            with _optional(result):
                device.check(self.vkfft.run_whole, y, reference, VKFFT_SLACK)
                launches["vkfft"] = self.vkfft
        written = [step for step in self.baseline.steps if isinstance(step, baselines.Written)]
        source, target = (device.random((1 << 27,), "float32") for _ in range(2))
        launches["copy"] = lambda: device.copy(source, target)
        times = device.race(launches | {kernel.name: kernel for kernel in written})
        # The baseline relies on its paddings staying zero.
        device.check(self.baseline.run_whole, y, reference)

        arrays = [it for it in (y, *self.inputs) if isinstance(it, cp.ndarray)]
        result.record(times, sum(it.nbytes for it in arrays) / (2 * source.nbytes))
        per_byte = times["copy"] / (2 * source.nbytes)
        shares = (f"{it.name} {it.bytes * per_byte / times[it.name]:.0%}" for it in written)
        result.written = ", ".join(shares)
        return result
