"""Times a step of training under fftsmith's backend, beside eager PyTorch and Inductor, on a GPU.

    python training.py

A step is the forward and the backward pass. Memory is the most that PyTorch's allocator has lent
during one, beyond the inputs; it includes fftsmith's workspace and cuFFT's.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fft


def long_convolution(x: torch.Tensor, taps: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
    n = x.shape[-1]
    return fft.irfft(fft.rfft(x, 2 * n) * fft.rfft(taps, 2 * n))[..., :n] + x * skip


def global_filter(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    spectrum = fft.rfft2(x, dim=(1, 2), norm="ortho") * torch.view_as_complex(weights)
    return fft.irfft2(spectrum, x.shape[1:3], (1, 2), "ortho")


def log_spectrogram(audio: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
    return torch.stft(audio, 400, 160, window=window, return_complex=True).abs().square().log1p()


def no_transform(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.gelu(x @ weights).softmax(-1) + x


MODELS: dict[Callable[..., torch.Tensor], list[tuple[int, ...]]] = {
    long_convolution: [(32, 256, 4096), (256, 4096), (256, 1)],
    global_filter: [(128, 32, 32, 256), (32, 17, 256, 2)],
    log_spectrogram: [(128, 160_000), (400,)],
    no_transform: [(65536, 512), (512, 512)],
}


def measure(model: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> tuple[float, float]:
    """The median milliseconds of a step, and its megabytes."""
    seed = torch.ones_like(model(*inputs))

    def steps(count: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            torch.autograd.grad(model(*inputs), inputs, seed)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3 / count

    steps(2)
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    milliseconds = statistics.median(steps(4) for _ in range(5))
    return milliseconds, (torch.cuda.max_memory_allocated() - held) / 1e6


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for model, shapes in MODELS.items():
        inputs = [torch.randn(it, device="cuda", requires_grad=True) for it in shapes]
        cells = []
        for backend in ("fftsmith", "inductor", None):
            torch.compiler.reset()
            ms, megabytes = measure(
                torch.compile(model, backend=backend) if backend else model, inputs
            )
            cells.append(f"{backend or 'eager'} {ms:.3f} ms, {megabytes:.0f} MB")
        print(f"{model.__name__}:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
