"""Checks and then times fftsmith, cuFFT, VkFFT and a copy on an NVIDIA GPU, on the same arrays."""

import argparse
import os
import sys
from pathlib import Path

import cases
import report
import results

SECTIONS = list(report.TITLES)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python benches/gpu", description=__doc__)
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="WORD",
        help=f"a section ({', '.join(SECTIONS)}), a transform such as r2c-f64-30x50, a pipeline, "
        "or part of the names of cases, such as r2c; everything by default",
    )
    add("--seed", type=int, default=0, help="draws the transforms of the section `drawn`")
    add("--out", type=Path, default=Path("target/gpu"), help="the folder for the results")
    add("--mib", type=positive, default=512, help="the size of a transform's input")
    add(
        "--jobs",
        type=positive,
        default=max(1, min(14, len(os.sched_getaffinity(0)) - 2)),
        help="the processes that build plans; each needs up to 5 GiB of the GPU's memory",
    )
    add("--no-vkfft", action="store_true", help="leaves out VkFFT, whose plans take longest")
    add("--convolving-vkfft", type=Path, metavar="DIR", help="holds a pyvkfft that can convolve")
    add("--universal", type=Path, metavar="PACK", help="runs on this pack, and compiles nothing")
    add("--report", type=Path, metavar="CSV", help="only makes the tables and plot of this file")
    return parser


def select(words: list[str], known: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The sections and the names of the cases that the words stand for."""
    chosen: list[tuple[str, str]] = []
    for word in words:
        if word in SECTIONS:
            chosen += [it for it in known if it[0] == word]
        elif cases.Case.parse(word):
            chosen.append(next((it for it in known if it[1] == word), ("drawn", word)))
        elif found := [it for it in known if word in it[1]]:
            chosen += found
        else:
            sys.exit(f"error: `{word}` is neither a section, a transform nor part of a case's name")
    return list(dict.fromkeys(chosen)) or known


def measure(options: argparse.Namespace) -> list[results.Result]:
    # Plans are timed cold: nothing may come from an earlier run, or be left for a later call.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    os.environ.update(FFTSMITH_CACHE_DIR="", FFTSMITH_PACKS="", FFTSMITH_JIT="")
    if options.universal:
        os.environ.update(FFTSMITH_PACKS=str(options.universal), FFTSMITH_JIT="off")
    # These need CuPy, which a report does not.
    from layouts import NAMES
    from pipelines import WORKLOADS
    from trials import Job
    from workers import Crew, Failure

    names = zip(
        SECTIONS, (cases.listed(), cases.drawn(options.seed), WORKLOADS, NAMES), strict=True
    )
    chosen = select(options.words, [(section, str(it)) for section, own in names for it in own])
    settings = options.mib << 20, not options.no_vkfft, options.convolving_vkfft
    jobs = [Job(section, name, *settings) for section, name in chosen]
    done: list[results.Result] = []
    crew = Crew(min(options.jobs, len(jobs)))
    try:
        print(crew.start(jobs[0]), report.PROGRESS_HEADING, sep="\n", flush=True)
        for result in crew.run(jobs):
            result.stand_in = os.environ.get("FFTSMITH_STAND_IN", "")
            done.append(result)
            done.sort(key=lambda it: chosen.index((it.section, it.case)))
            results.write(options.out / "results.csv", done)
            print(report.progress(result), flush=True)
    except Failure as failure:
        sys.exit(f"error: the libraries did not start: {failure}")
    finally:
        crew.stop()
    return done


def main() -> int:
    options = command_line().parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    done = results.read(options.report) if options.report else measure(options)
    print("", *report.summary(done), sep="\n", flush=True)
    (options.out / "results.md").write_text(report.markdown(done), encoding="utf-8")
    report.plot(done, options.out / "transforms.svg")
    return int(any(it.failed for it in done))


if __name__ == "__main__":
    sys.exit(main())
