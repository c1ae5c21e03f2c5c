"""Prints a model of the time of a Poisson solve on many GPUs. It measures nothing.

scaling.py FFTSMITH
"""

import json
import subprocess
import sys
import tempfile

SIZE = 4096
MEMORY_BYTES_PER_SECOND = 3e12
NETWORK_BYTES_PER_SECOND = 25e9
SECONDS_PER_MESSAGE = 2e-6

PLAN = {
    "version": 1,
    "inputs": [
        {"name": "f", "dtype": "float64", "shape": [SIZE] * 3},
        {"name": "green", "dtype": "float64", "shape": [SIZE, SIZE, SIZE // 2 + 1]},
    ],
    "nodes": [
        {"name": "spectrum", "op": "rfft", "args": ["f"], "axes": [0, 1, 2]},
        {"name": "product", "op": "mul", "args": ["spectrum", "green"]},
        {"name": "u", "op": "irfft", "args": ["product"], "axes": [0, 1, 2]},
    ],
    "outputs": ["u"],
}


def main(command: str) -> None:
    print("| ranks | grid | exchanges | MB sent | messages | modelled ms |")
    print("|--:|---|--:|--:|--:|--:|")
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(PLAN, file)
        file.flush()
        for ranks in (64, 256, 1024, 4096, 16384):
            explain = [command, "explain", file.name, "--ranks", str(ranks), "--json"]
            report = json.loads(subprocess.check_output(explain))
            exchanges, sent = report["exchanges"], report["bytes_sent"]
            messages = sum(it["messages"] for it in exchanges)
            moved = sum(report["stage_kernels"]) * 2 * 8 * SIZE**3 / ranks
            seconds = moved / MEMORY_BYTES_PER_SECOND + sent / NETWORK_BYTES_PER_SECOND
            ms = 1e3 * (seconds + messages * SECONDS_PER_MESSAGE)
            grid = "{} × {}".format(*report["grid"])
            cells = [ranks, grid, len(exchanges), round(sent / 1e6), messages, round(ms)]
            print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main(sys.argv[1])
