"""The Taylor-Green vortex: incompressible Navier-Stokes in a periodic box, over MPI ranks.

    mpiexec -n 4 python taylor_green.py --size 64 --plot dissipation.svg

The state is the spectrum of the velocity. Its rate of change takes nine 3D transforms, and as one
plan two exchanges. The function is plain NumPy, so `--check` also runs it as it is.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from mpi4py import MPI

import fftsmith.mpi

VISCOSITY = 1 / 1600


def wavenumbers(n: int) -> list[Any]:
    k = np.fft.fftfreq(n, 1 / n)
    return [k[:, None, None], k[:, None], np.fft.rfftfreq(n, 1 / n)]


def cross(a: list[Any], b: list[Any]) -> list[Any]:
    return [a[i] * b[j] - a[j] * b[i] for i, j in [(1, 2), (2, 0), (0, 1)]]


def equations(n: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The rate of change of the state, and its energy and dissipation."""

    def rate(u: Any, v: Any, w: Any) -> tuple[Any, ...]:
        # `like` makes each a value of the kernel, so that no rank holds a whole cube of constants.
        state, k = [u, v, w], [np.asarray(it, like=u) for it in wavenumbers(n)]
        square = k[0] ** 2 + k[1] ** 2 + k[2] ** 2
        velocity = [np.fft.irfftn(it) for it in state]
        vorticity = [np.fft.irfftn(1j * it) for it in cross(k, state)]
        is_resolved = (abs(k[0]) < n / 3) & (abs(k[1]) < n / 3) & (k[2] < n / 3)
        force = [np.fft.rfftn(it) * is_resolved for it in cross(velocity, vorticity)]
        pressure = (k[0] * force[0] + k[1] * force[1] + k[2] * force[2]) / np.maximum(square, 1)
        return tuple(force[i] - k[i] * pressure - VISCOSITY * square * state[i] for i in range(3))

    def totals(u: Any, v: Any, w: Any) -> Any:
        k = [np.asarray(it, like=u) for it in wavenumbers(n)]
        # Half a spectrum stands for both halves.
        counts = np.where((k[2] == 0) | (k[2] == n / 2), 1.0, 2.0) / n**6
        power = counts * (abs(u) ** 2 + abs(v) ** 2 + abs(w) ** 2)
        return power.sum() / 2, VISCOSITY * (power * (k[0] ** 2 + k[1] ** 2 + k[2] ** 2)).sum()

    return rate, totals


def start(n: int, box: tuple[slice, ...]) -> list[Any]:
    """A box of the spectrum of (sin x cos y cos z, -cos x sin y cos z, 0)."""
    x, y, z = (np.broadcast_to(it, (n, n, n // 2 + 1))[box] for it in wavenumbers(n))
    modes = ((abs(x) == 1) & (abs(y) == 1) & (z == 1)) * n**3 / 8j
    return [x * modes, -y * modes, 0 * modes]


def evolve(state: list[Any], rate: Callable[..., Any], step: float, count: int) -> Iterator[Any]:
    """The state after each step of the classical Runge-Kutta method."""
    for _ in range(count):
        slopes = [rate(*state)]
        for share in (0.5, 0.5, 1):
            slopes.append(rate(*(it + share * step * slopes[-1][i] for i, it in enumerate(state))))
        a, b, c, d = slopes
        state = [it + step / 6 * (a[i] + 2 * (b[i] + c[i]) + d[i]) for i, it in enumerate(state)]
        yield state


def plot(path: str, times: Any, dissipation: Any, title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="tight")
    axes = figure.subplots()
    axes.plot(times, dissipation)
    axes.set(xlabel="time", ylabel="dissipation", title=title, ylim=0)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=64, help="points along each axis; even")
    parser.add_argument("--time", type=float, default=16)
    parser.add_argument("--device", help="cpu, hip:N or cuda:N")
    parser.add_argument("--plot", metavar="FILE", help="needs Matplotlib")
    parser.add_argument("--check", action="store_true", help="compare with NumPy on one process")
    options, comm = parser.parse_args(), MPI.COMM_WORLD
    n, step = options.size, 1.6 / options.size
    count, (rate, totals) = round(options.time / step), equations(n)

    spectra = [((n, n, n // 2 + 1), "complex128")] * 3
    rate_plan = fftsmith.mpi.Plan(rate, comm, spectra, device=options.device)
    boxes = rate_plan.input_boxes
    assert rate_plan.output_boxes == boxes
    totals_plan = fftsmith.mpi.Plan(totals, comm, spectra, boxes, device=options.device)
    states = evolve(start(n, boxes[0]), rate_plan, step, count)
    energy, dissipation = np.transpose([totals_plan(*it) for it in states])
    if comm.rank > 0:
        return

    times = step * np.arange(1, count + 1)
    print(f"{rate_plan.exchanges} exchanges and {rate_plan.bytes_sent} bytes for each rate")
    peak = dissipation.argmax()
    print(f"the dissipation peaks at {dissipation[peak]:.5f}, at time {times[peak]:.2f}")
    if options.plot:
        plot(options.plot, times, dissipation, f"Taylor-Green vortex, Re = 1600, {n}³ points")
    if options.check:
        alone = [totals(*it)[0] for it in evolve(start(n, np.s_[:, :, :]), rate, step, count)]
        print(f"the energy differs from NumPy's by at most {np.abs(energy - alone).max():.1e}")


if __name__ == "__main__":
    main()
