"""Runs jobs far larger than a worker's memory, and prints the most that any one process held."""

import argparse
import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.cache import Data
from benchmarks.model import KUBEREDUCE

LIMIT_MIB = 300
PROGRAM = Path(__file__).with_name("jobs") / "memory_jobs.py"
JOBS = {
    "hot-key": "One key with 3 GB of values",
    "distinct-keys": "20M distinct keys, with a combiner",
    "sort": "Sort of 4 GB",
    "skewed-join": "Join of 1 GB with 1 GB, each with 90% on one key",
    "expanding-gzip": "2 MB of gzip that expands to 2 GB",
}
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def _write_gzip(folder: Path, scale: float) -> None:
    line = b"x" * 99_999 + b"\n"  # With shorter lines, gzip does not reach a thousandfold.
    with gzip.open(folder / "lines.gz", "wb") as file:
        for _ in range(round(20_000 * scale)):
            file.write(line)


EXPANDING = Data("expanding-gzip", _write_gzip)


def run(name: str, scale: float) -> tuple[bool, float, float]:
    """Whether it gave the right answer at the first attempt, its seconds, and the kernel's high-water mark in MiB."""
    command = [str(KUBEREDUCE), "run", str(PROGRAM), f"--param=name={name}", f"--param=scale={scale}", "--quiet"]
    command += [f"--memory={LIMIT_MIB}Mi", "--max-attempts=1"]
    command += [f"--input={EXPANDING.at(scale)}"] if name == "expanding-gzip" else []
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)  # Covers every descendant that was waited for.
    return process.returncode == 0, time.perf_counter() - started, usage.ru_maxrss * _RSS_UNIT / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the data (default: 1)")
    arguments = parser.parse_args()
    print(f"| Job, with `--memory {LIMIT_MIB}Mi` | Largest process | Time |\n|---|---|---|")
    all_held = True
    for name in arguments.jobs:
        right, seconds, peak = run(name, arguments.scale)
        all_held &= (held := right and peak <= LIMIT_MIB)
        print(f"| {JOBS[name]} | {peak:.0f} MiB | {f'{seconds:.0f} s' if held else '**failed**'} |", flush=True)
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
