"""The figures, tables and plot that results make. Speeds are ours over the other's."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from results import Result

# A peer that is at least this share of a copy's speed leaves nothing to gain.
AT_THE_LIMIT = 0.9
TITLES = {
    "listed": "Listed transforms",
    "drawn": "Drawn transforms",
    "workloads": "Pipelines",
    "layouts": "Layouts",
}


def _passed(results: Iterable[Result], section: str) -> list[Result]:
    return [it for it in results if it.section == section and not it.failed]


def _spread(title: str, speeds: dict[str, float]) -> list[str]:
    if not speeds:
        return []
    ranked = sorted(speeds.items(), key=lambda it: it[1])
    worst = ", ".join(f"{name} {speed:.2f}" for name, speed in ranked[:4])
    return [f"{title}: {geometric_mean(speeds.values()):.3f} over {len(speeds)}; worst {worst}"]


def _against_peer(title: str, results: Iterable[Result]) -> list[str]:
    return _spread(title, {it.case: it.speed(it.peer_ms) for it in results})


def summary(results: Sequence[Result]) -> list[str]:
    """A line for each headline figure. Those over several cases are geometric means."""
    listed, workloads = _passed(results, "listed"), _passed(results, "workloads")
    full = [it for it in listed if it.speed(it.copy_ms) >= AT_THE_LIMIT * it.speed(it.peer_ms)]
    slow = [it for it in listed if it not in full]
    lines = [
        *(
            f"a stand-in: an NVIDIA GPU ran the plans of {target}, so no time is that target's"
            for target in {it.stand_in for it in results if it.stand_in}
        ),
        *_against_peer("listed, against the better peer", listed),
        *_against_peer(
            f"listed, where the better peer is under {AT_THE_LIMIT:.0%} of a copy", slow
        ),
        *_against_peer("listed, the others, against the better peer", full),
        *_spread("listed, against a copy", {it.case: it.speed(it.copy_ms) for it in listed}),
        *_against_peer("drawn, against the better peer", _passed(results, "drawn")),
        *_against_peer("layouts, against cuFFT", _passed(results, "layouts")),
        *_spread("pipelines, against cuFFT", {it.case: it.speed(it.cufft_ms) for it in workloads}),
        *_spread(
            "pipelines, against VkFFT's convolution",
            {it.case: it.speed(it.vkfft_ms) for it in workloads if it.vkfft_ms},
        ),
    ]
    plans = {
        "fftsmith": [it.ours_plan_ms for it in listed if it.ours_plan_ms],
        "cuFFT": [it.cufft_plan_ms for it in listed if it.cufft_plan_ms],
        "VkFFT": [it.vkfft_plan_ms for it in listed if it.vkfft_plan_ms],
    }
    if medians := {name: median(times) for name, times in plans.items() if times}:
        line = "listed, median cold plan: " + ", ".join(
            f"{k} {v:.0f} ms" for k, v in medians.items()
        )
        if "VkFFT" in medians:
            line += f"; {medians['fftsmith'] / medians['VkFFT']:.3f} of VkFFT's time"
        lines.append(line)
    return lines + [
        f"{it.case}{' FAILED' * it.failed}: {it.remark}" for it in results if it.remark or it.failed
    ]


def _milliseconds(*times: float | None) -> list[str]:
    return ["" if it is None else f"{it:.3f}" for it in times]


def progress(result: Result) -> str:
    if result.failed:
        return f"{result.case:22} FAILED: {result.remark}"
    times = _milliseconds(result.ours_ms, result.cufft_ms, result.vkfft_ms)
    cells = "".join(f"{it:>7}" for it in times) + f"{result.speed(result.peer_ms):6.2f}"
    return f"{result.case:22}{cells} {result.written} {result.remark}".rstrip()


PROGRESS_HEADING = f"{'milliseconds':22}{'ours':>7}{'cuFFT':>7}{'VkFFT':>7} speed"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    rule = "|---|" + "--:|" * (len(heading) - 1)
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return [lines[0], rule, *lines[1:]]


def _transforms(results: Sequence[Result]) -> list[str]:
    def cells(it: Result) -> list[str]:
        times = _milliseconds(it.ours_ms, it.cufft_ms, it.vkfft_ms)
        return [*times, f"{it.speed(it.peer_ms):.2f}"]

    rows: dict[str, list[list[str]]] = {}
    for result in results:
        kind, precision, shape = result.case.split("-", 2)
        name = (
            f"{'real' if kind == 'r2c' else 'complex'} {shape.replace('x', '×').replace('@', ', ')}"
        )
        rows.setdefault(name, [[""] * 4, [""] * 4])[precision == "f64"] = cells(result)
    columns = ["cuFFT", "VkFFT", "× better peer"]
    heading = ["transform", "`f32`, ms", *columns, "`f64`, ms", *columns]
    return _table(heading, ([name, *single, *double] for name, (single, double) in rows.items()))


def _pipelines(results: Sequence[Result]) -> list[str]:
    def row(it: Result) -> list[str]:
        ours, baseline, *others = _milliseconds(it.ours_ms, it.cufft_ms, it.vkfft_ms, it.copy_ms)
        speed = f"{it.speed(it.cufft_ms):.2f}"
        return [it.case.replace("_", " "), ours, baseline, speed, *others, it.written]

    heading = ["pipeline", "ms", "baseline", "× baseline", "VkFFT", "copy"]
    return _table([*heading, "baseline's kernels, share of copy speed"], map(row, results))


def markdown(results: Sequence[Result]) -> str:
    lines = [f"- {line}" for line in summary(results)]
    for section, title in TITLES.items():
        if passed := _passed(results, section):
            table = _pipelines if section == "workloads" else _transforms
            lines += ["", f"## {title}", "", *table(passed)]
    return "\n".join(lines) + "\n"


def plot(results: Sequence[Result], path: Path) -> None:
    """Each library's share of copy speed on the listed transforms, by precision."""
    import matplotlib
    from matplotlib.figure import Figure

    listed = _passed(results, "listed")
    if not listed:
        return
    figure = Figure(figsize=(11, 7), layout="constrained")
    for axes, precision in zip(figure.subplots(2), ("f32", "f64"), strict=True):
        own = [it for it in listed if f"-{precision}-" in it.case]
        for label, marker, times in (
            ("cuFFT", "v", [it.cufft_ms for it in own]),
            ("VkFFT", "^", [it.vkfft_ms for it in own]),
            ("fftsmith", "o", [it.ours_ms for it in own]),
        ):
            pairs = zip(own, times, strict=True)
            shares = [it.speed(it.copy_ms) / it.speed(ms) if ms else math.nan for it, ms in pairs]
            axes.plot(shares, marker, markersize=5, label=label)
        names = [it.case.replace(f"-{precision}-", " ").removeprefix("c2c ") for it in own]
        axes.set_xticks(range(len(own)), names, rotation=90, fontsize=7)
        axes.set(ylim=(0, 1.05), ylabel=f"{precision}: share of copy speed", xmargin=0.01)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fftsmith"}):
        figure.savefig(path, metadata={"Date": None})
