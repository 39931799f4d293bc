"""Writes results into the marked sections of the manual.

A job's lines are replaced only when all its engines have been timed side by side and agree. Any other job keeps the
lines that the page has, with their version, so a part of the benchmarks can be published on any machine.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import report
from benchmarks.cache import peer_python
from benchmarks.comparison import went_wrong
from benchmarks.model import Row, is_ours
from benchmarks.report import Lines
from benchmarks.results import Results

ROOT = Path(__file__).parents[1]
PERFORMANCE = ROOT / "docs" / "performance.md"


@dataclass(frozen=True)
class Section:
    """What stands between `<!-- NAME: ... -->` and `<!-- end of NAME -->`."""

    page: Path
    name: str

    def write(self, body: str) -> None:
        before, _, after = self._parts()
        self.page.write_text(f"{before}\n\n{body}\n\n{after}")

    def lines(self, header: Sequence[str]) -> Lines:
        """Those of its table with this header."""
        _, _, rest = self._parts()[1].partition(report.table(header, []) + "\n")
        return [line[2:-2].split(" | ") for line in rest.partition("\n\n")[0].splitlines()]

    def _parts(self) -> tuple[str, ...]:
        found = re.fullmatch(
            f"(.*<!-- {self.name}: .*?-->)(.*)(<!-- end of {self.name} -->.*)", self.page.read_text(), re.S
        )
        assert found, f"{self.page} has no section {self.name}"
        return found.groups()


def is_publishable(row: Row, results: Results) -> bool:
    """Says why not, unless the row was never timed."""
    if not results.cells(row.name):
        return False
    if results.scale != 1:
        fault = "its data was not of the size that its title names"
    elif missing := [engine for engine in row.engines if not results.cell(row.name, engine)]:
        fault = f"it was last timed without {', '.join(missing)}"
    elif went_wrong(row, results):
        fault = "a run failed or an output differs"
    else:
        return True
    print(f"Not published: {row.name}, since {fault}.", file=sys.stderr)
    return False


def publish(section: Section, rows: Sequence[Row], results: Results) -> None:
    jobs, machines, engines = report.lines([row for row in rows if is_publishable(row, results)], results)
    section.write(
        report.layout(
            _lines_of(rows, section.lines(report.JOBS) + jobs),
            section.lines(report.MACHINES) + machines,
            _lines_of(rows, section.lines(report.ENGINES) + engines),
        )
    )


def repeat(section: Section, rows: Sequence[Row], headline: Section) -> None:
    """Copy these rows' published lines, without the last column."""
    headline.write(report.table(report.JOBS[:-1], [line[:-1] for line in _lines_of(rows, section.lines(report.JOBS))]))


def draw(section: Section, path: Path) -> None:
    """Chart each published comparison with a peer."""
    bars, job, version = [], "", ""
    for title, measured, _, against, result, _ in section.lines(report.JOBS):
        job, version = title.replace("`", "") or job, measured or version
        if not is_ours(against) and (found := re.search(r"([\d.]+)x as (fast|long)", result)):
            ratio = float(found[1]) if found[2] == "fast" else 1 / float(found[1])
            bars.append((job, ratio, version, f"{result} ({against.partition(':')[0]})"))
    command = [peer_python(), Path(__file__).with_name("chart.py"), path]
    subprocess.run(command, input=json.dumps(bars), text=True, check=True)


def _lines_of(rows: Sequence[Row], lines: Lines) -> Lines:
    """The last lines that stand under each row's title, in the order of the rows."""
    by_title: dict[str, Lines] = {}
    for line in lines:
        if line[0]:
            job = by_title[line[0]] = []
        job.append(line)
    return [line for row in rows for line in by_title.get(row.title, [])]
