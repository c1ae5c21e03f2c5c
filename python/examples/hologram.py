"""Learns the phase plate that turns a plane wave into a picture some way behind it.

    python hologram.py [--size 256] [--steps 200] [--out hologram.png]

The model is plain PyTorch. It is trained twice from one start, with fftsmith's backend and
eagerly, and the figure shows the learned picture and both losses.
"""

import argparse
import time
from collections.abc import Callable, Sequence

import torch
from matplotlib.figure import Figure

Model = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def intensity(phase: torch.Tensor, transfer: torch.Tensor) -> torch.Tensor:
    """Propagates by the angular spectrum. The padding keeps light from wrapping around."""
    margin = phase.shape[-1] // 2
    field = torch.nn.functional.pad(torch.exp(1j * phase), (margin,) * 4)
    field = torch.fft.ifft2(torch.fft.fft2(field) * transfer)
    return field[margin:-margin, margin:-margin].abs().square()


def scene(size: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Fresnel's transfer function, and a picture of rings."""
    f = torch.fft.fftfreq(2 * size, device=device)
    transfer = torch.exp(-0.5j * torch.pi * size * (f[:, None] ** 2 + f**2))
    x = torch.linspace(-1, 1, size, device=device)
    radius = torch.hypot(x[:, None], x)
    picture = torch.cos(10 * radius) ** 2 * (radius < 0.8)
    return transfer, 0.8 * picture / picture.mean()


def train(
    model: Model, transfer: torch.Tensor, picture: torch.Tensor, steps: int
) -> tuple[list[float], torch.Tensor, float]:
    """The losses, the last picture, and the seconds for each step but the first, which compiles."""
    phase = torch.zeros_like(picture, requires_grad=True)
    optimizer, losses, times = torch.optim.Adam([phase], lr=0.2), [], []
    for _ in range(steps):
        optimizer.zero_grad()
        made = model(phase, transfer)
        loss = (made - picture).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        times.append(time.perf_counter())
    return losses, made.detach(), (times[-1] - times[0]) / max(steps - 1, 1)


def main(arguments: Sequence[str] | None = None) -> list[list[float]]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--out", default="hologram.png")
    options = parser.parse_args(arguments)
    transfer, picture = scene(options.size, "cuda" if torch.cuda.is_available() else "cpu")

    figure = Figure((9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    models = {"fftsmith": torch.compile(intensity, backend="fftsmith"), "eager": intensity}
    histories = []
    for name, model in models.items():
        losses, made, seconds = train(model, transfer, picture, options.steps)
        print(f"{name}: loss {losses[0]:.3f} to {losses[-1]:.4f}, {1e3 * seconds:.2f} ms a step")
        right.semilogy(losses, "--" if histories else "-", label=name)
        if not histories:
            left.imshow(made.cpu(), cmap="inferno")
        histories.append(losses)
    left.set(title="the learned picture", xticks=[], yticks=[])
    right.set(xlabel="step", ylabel="mean squared error")
    right.legend()
    figure.savefig(options.out)
    return histories


if __name__ == "__main__":
    main()
