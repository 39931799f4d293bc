"""Sorts 20 GB of files with 1 GiB a worker, and checks the output: `python -m benchmarks.large_sort`.

It needs about 60 GB of disk: the input, the shuffle and the output.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import data, outputs
from benchmarks.arguments import positive
from benchmarks.local_rows import ours
from benchmarks.model import Trial
from benchmarks.session import measured_version

INPUT = data.resized(data.RECORDS, 50)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_sort", description=__doc__)
    parser.add_argument("--scale", type=positive, default=1.0, help="multiplies the size of the data (default: 1)")
    scale = parser.parse_args().scale
    source = INPUT.at(scale)
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(source, Path(scratch), scale, cap=None)
        measured = ours("sort", "--memory=1Gi", "--max-attempts=1")(trial)
        found = outputs.sorted_lines(trial.output)
    if found != (expected := outputs.lines(source) | {"descents": 0}):
        raise SystemExit(f"the output has {found}, not {expected}")
    print(
        f"{measured_version()}: {found['lines']:,} lines, all there and in order, in {measured.seconds:.0f} s. "
        f"All processes together held at most {(measured.peak_bytes or 0) / 2**20:.0f} MiB."
    )


if __name__ == "__main__":
    main()
