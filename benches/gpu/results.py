"""What is measured of one case, and the file that holds it."""

import csv
import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Result:
    """Times are in milliseconds. For a pipeline, `cufft_ms` is the time of its whole baseline."""

    section: str
    case: str
    ours_ms: float | None = None
    cufft_ms: float | None = None
    vkfft_ms: float | None = None
    # The inputs' and the output's bytes at the speed of a copy.
    copy_ms: float | None = None
    error: float | None = None
    ours_plan_ms: float | None = None
    cufft_plan_ms: float | None = None
    vkfft_plan_ms: float | None = None
    # The share of copy speed of each kernel written for the baseline.
    written: str = ""
    remark: str = ""
    # The target whose plans the GPU ran in place of its own, if any.
    stand_in: str = ""

    def record(self, times: Mapping[str, float], copies: float) -> None:
        self.ours_ms, self.cufft_ms = times["ours"], times["cufft"]
        self.vkfft_ms, self.copy_ms = times.get("vkfft"), times["copy"] * copies

    @property
    def failed(self) -> bool:
        return self.ours_ms is None

    @property
    def peer_ms(self) -> float:
        """The time of the better peer."""
        return min(it for it in (self.cufft_ms, self.vkfft_ms) if it is not None)

    def speed(self, against_ms: float | None) -> float:
        """Our speed over that of whatever takes this long."""
        assert against_ms is not None and self.ours_ms is not None
        return against_ms / self.ours_ms


def write(path: Path, results: Iterable[Result]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in dataclasses.fields(Result))
        for result in results:
            cells = dataclasses.astuple(result)
            writer.writerow(f"{it:.5g}" if isinstance(it, float) else it for it in cells)


def read(path: Path) -> list[Result]:
    texts = {field.name for field in dataclasses.fields(Result) if field.type is str}

    def value(column: str, cell: str) -> Any:
        return cell if column in texts else float(cell) if cell else None

    with path.open(newline="") as file:
        return [Result(**{k: value(k, v) for k, v in row.items()}) for row in csv.DictReader(file)]
