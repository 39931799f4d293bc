"""A year of daily files, and then one day more: `python -m benchmarks.reuse [--publish]`."""

import argparse
import json
import resource
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import data, report
from benchmarks.arguments import positive
from benchmarks.cache import FOLDER
from benchmarks.process import measure
from benchmarks.publishing import ROOT, Section
from benchmarks.session import MACHINE, measured_version

YEAR = 365
LEAST_GAIN, MOST_COST = 20, 1.1
JOBS = {
    "Word count": (ROOT / "examples" / "wordcount.py", data.DAILY_TEXT),
    "Roll-up": (ROOT / "benchmarks" / "jobs" / "rollup.py", data.DAILY_REQUESTS),
}


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    answer: tuple[int, int]  # The keys, and the sum of their values.


def run(program: Path, home: Path, *flags: str) -> Run:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = cpu_seconds()
    command = [sys.executable, "-m", "kubereduce", "run", str(program), "-i", "in", "-o", "out", "--overwrite", *flags]
    seconds = measure(command, home).seconds
    spent = cpu_seconds() - before
    lines = (line for part in (home / "out").glob("part-*") for line in part.read_bytes().splitlines())
    values = [json.loads(line)["value"] for line in lines]
    return Run(seconds, spent, (len(values), sum(values)))


def runs_of(program: Path, days: list[Path]) -> tuple[Run, Run, list[Run]]:
    """Without reuse, the first with it, and one after each new day."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        (home := Path(folder)).joinpath("in").mkdir()
        for day in days:
            day.read_bytes()  # So that no run is the one to wait for the disk.
        for day in days[:YEAR]:
            (home / "in" / day.name).symlink_to(day)
        plain, first, later = run(program, home), run(program, home, "--reuse", "kept"), []
        for day in days[YEAR:]:
            (home / "in" / day.name).symlink_to(day)
            later.append(run(program, home, "--reuse", "kept"))
    sums = [each.answer[1] for each in (first, *later)]
    if plain.answer != first.answer or sums != sorted(set(sums)):
        raise SystemExit("the answers do not agree")
    return plain, first, later


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=positive, default=1, help="of each day's size")
    parser.add_argument("--generate", action="store_true", help="only write the data, which later runs find")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/reuse.md")
    arguments = parser.parse_args()
    inputs = {name: sorted(source.at(arguments.scale).iterdir()) for name, (_, source) in JOBS.items()}
    if arguments.generate:
        return
    lines, is_met = [], True
    for name, days in inputs.items():
        plain, first, later = runs_of(JOBS[name][0], days)
        daily = statistics.median(each.seconds for each in later)
        cost, gain = first.seconds / plain.seconds, first.seconds / daily
        is_met &= cost <= MOST_COST and gain >= LEAST_GAIN
        size = sum(day.stat().st_size for day in days[:YEAR])
        times = [f"{plain.seconds:.1f} s", f"{first.seconds:.1f} s ({cost - 1:+.0%})", f"{daily:.2f} s"]
        lines.append([f"{name}, {size / 1e9:.1f} GB", measured_version(), *times, f"{gain:.1f}x"])
        print(name, "in CPU seconds:", *(f"{each.cpu_seconds:.2f}" for each in (plain, first, *later)), file=sys.stderr)
    header = ["Job", "Version", "Without reuse", "First run", "After a new day", "Faster than the first"]
    print(table := report.table(header, lines))
    if arguments.publish:
        Section(ROOT / "docs" / "reuse.md", "reuse").write(f"{table}\n\nOn {MACHINE}.")
    if not is_met:
        raise SystemExit(f"the targets are {LEAST_GAIN}x after a new day, and {MOST_COST - 1:+.0%} for the first run")


if __name__ == "__main__":
    main()
