"""Times unchanged `torch.fft` on cuFFT and under `fftsmith exec`, over the listed transforms.

PYTHONPATH=benches/gpu pytorch.py PREFIX/bin/fftsmith
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

from cases import Case, listed

INPUT_BYTES = 512 << 20
COMPILING_PROCESSES = 12


def call_of(case: Case, batch: int) -> Callable[[], torch.Tensor]:
    torch.manual_seed(0)
    x = torch.randn(batch, *case.shape, dtype=getattr(torch, case.input_dtype.name), device="cuda")
    transform = torch.fft.rfftn if case.real else torch.fft.fftn
    return lambda: transform(x, dim=tuple(range(1, x.ndim)))


def device_ms(call: Callable[[], torch.Tensor]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(3):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 3


def host_us(call: Callable[[], torch.Tensor]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(100):
        call()
    return (time.perf_counter() - start) * 1e4


def measure(cases: list[Case]) -> dict[str, list[float]]:
    """For each case its time, and the size and a random projection of its result."""
    figures = {}
    for case in cases:
        call = call_of(case, case.batch(INPUT_BYTES))
        y = torch.view_as_real(call()).flatten()
        marks = [y.norm().item(), y.dot(torch.randn_like(y)).item()]
        figures[str(case)] = [statistics.median(device_ms(call) for _ in range(5)), *marks]
        torch.backends.cuda.cufft_plan_cache.clear()
    small = call_of(Case(False, False, (1024,)), 1)
    return figures | {"host": [statistics.median(host_us(small) for _ in range(200))]}


def main(command: str) -> None:
    script, prefix = [sys.executable, __file__, "--part"], [command, "exec", "--"]
    parts = (
        [*prefix, *script, str(it), str(COMPILING_PROCESSES)] for it in range(COMPILING_PROCESSES)
    )
    for process in [subprocess.Popen(it, stdout=subprocess.DEVNULL) for it in parts]:
        process.wait()
    theirs, ours = (
        json.loads(subprocess.check_output([*it, *script, "0", "1"])) for it in ([], prefix)
    )
    hosts, ratios = (theirs.pop("host")[0], ours.pop("host")[0]), {}
    for name, (ms, size, projection) in theirs.items():
        if not abs(ours[name][2] - projection) <= 1e-4 * size:
            sys.exit(f"the results of {name} differ")
        ratios[name] = ms / ours[name][0]
        print(f"{name:24} {ms:8.3f} ms {ours[name][0]:8.3f} ms {ratios[name]:5.2f}")
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios.values())
    print(
        f"{len(ratios)} cases on {torch.cuda.get_device_name()}: mean {mean:.3f}, worst {worst:.2f}"
    )
    print("host time of a call: {:.2f} µs on cuFFT, {:.2f} on fftsmith".format(*hosts))


if __name__ == "__main__":
    if sys.argv[1] == "--part":
        print(json.dumps(measure(listed()[int(sys.argv[2]) :: int(sys.argv[3])])))
    else:
        main(sys.argv[1])
