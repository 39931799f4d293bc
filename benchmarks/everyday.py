"""Runs thirty everyday jobs with and without translation into columns, and compares their outputs and CPU time."""

import os

os.environ["POLARS_MAX_THREADS"] = "1"  # As a worker has. It is read when Polars is imported.

import argparse
import gc
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kubereduce as kr
from benchmarks import everyday_data as data
from benchmarks import publishing, report
from benchmarks.arguments import positive
from benchmarks.jobs.everyday import access_log, edges, events, orders, prose
from benchmarks.session import MACHINE, measured_version
from kubereduce.base.progress import AS_COMBINER, History, Mode, Role

Functions = Sequence[Callable[..., Any]]

INPUTS = {prose: data.PROSE, access_log: data.ACCESS_LOG, orders: data.ORDERS, events: data.EVENTS, edges: data.EDGES}
JOBS = {name: (functions, input) for module, input in INPUTS.items() for name, functions in module.JOBS.items()}
HEADER = ["Job", "Off", "On", "Speed-up", "Mapper", "Reducer", "Output"]
WARM_UP_SIZE = 0.02


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds_off: float
    seconds_on: float
    mapper: Mode
    reducer: Mode | None  # None if the job has none.
    agrees: bool

    @property
    def speed_up(self) -> float:
        return self.seconds_off / self.seconds_on

    def line(self) -> list[str]:
        times = [f"{self.seconds_off:.2f} s", f"{self.seconds_on:.2f} s", f"{self.speed_up:.2f}x"]
        modes = [described(mode) if mode else "" for mode in (self.mapper, self.reducer)]
        return [self.name, *times, *modes, "agrees" if self.agrees else "**differs**"]


def is_translated(mode: Mode) -> bool:
    return mode.in_columns > mode.interpreted


def described(mode: Mode) -> str:
    reason = mode.reason.replace("|", "\\|")
    if not mode.in_columns:
        return reason or "not tried"
    share = mode.interpreted / (mode.in_columns + mode.interpreted)
    return f"columns, but for {100 * share:.2g}%: {reason}".removesuffix(": ") if share else "columns"


def mode_of(history: History, role: Role) -> Mode:
    """A reducer does its work on the map side too, where it is the combiner."""
    modes = [
        mode
        for stage in history.stages
        for step, mode in stage.modes.items()
        if role == ("reduce" if step.endswith(AS_COMBINER) else stage.role)
    ]
    reason = next((mode.reason for mode in modes if mode.reason), "")
    return Mode(sum(mode.in_columns for mode in modes), sum(mode.interpreted for mode in modes), reason)


def timed(functions: Functions, input: Path, vectorize: str) -> tuple[float, str, History]:
    """The CPU seconds, the output as text that shows its types and order, and the history."""

    def main(job: kr.Job) -> None:
        records = job.read()
        (records.map_reduce(*functions) if functions[1:] else records.map(*functions)).write()

    gc.collect()
    started = time.process_time()
    done = kr.run(main, input=input, workers=0, vectorize=vectorize)
    return time.process_time() - started, repr((done.pairs, done.counters)), done.history


def compare(name: str, size: float) -> Outcome:
    functions, input = JOBS[name]
    timed(functions, input.at(min(size, WARM_UP_SIZE)), "on")  # So that neither side pays for imports.
    seconds_off, expected, _ = timed(functions, input.at(size), "off")
    seconds_on, output, history = timed(functions, input.at(size), "on")
    reducer = mode_of(history, "reduce") if functions[1:] else None
    return Outcome(name, seconds_off, seconds_on, mode_of(history, "map"), reducer, output == expected)


def summary(outcomes: Sequence[Outcome]) -> str:
    def share(modes: Sequence[Mode], what: str) -> str:
        translated = sum(map(is_translated, modes))
        return f"{translated} of {len(modes)} {what} ({translated / max(len(modes), 1):.0%})"

    def median(chosen: Sequence[Outcome]) -> str:
        return f"{statistics.median(each.speed_up for each in chosen):.2f}x"

    mappers = share([each.mapper for each in outcomes], "mappers")
    reducers = share([each.reducer for each in outcomes if each.reducer], "reducers")
    translated = [each for each in outcomes if is_translated(each.mapper)]
    among = f", and {median(translated)} over those whose mapper does" if translated else ""
    return f"{mappers} and {reducers} run in columns.\nThe median speed-up is {median(outcomes)} over all jobs{among}."


def main() -> int:
    """Exits with 1 if an output differs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday", description=__doc__)
    add = parser.add_argument
    add("--size", type=positive, default=1.0, help="multiplies the size of the data (default: 1)")
    add("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="NAME", help=f"of {', '.join(JOBS)}")
    add("--publish", action="store_true", help="also write the figures into docs/performance.md")
    arguments = parser.parse_args()
    if arguments.publish and (arguments.size != 1 or arguments.only != list(JOBS)):
        parser.error("only all the jobs at full size can be published")

    outcomes = []
    print(report.table(HEADER, []))
    for name in arguments.only:
        outcomes.append(compare(name, arguments.size))
        print(report.table_line(outcomes[-1].line()), flush=True)
    print(f"\n{summary(outcomes)}")
    if not all(each.agrees for each in outcomes):
        print(f"An output differs{', so nothing is published' * arguments.publish}.", file=sys.stderr)
        return 1
    if arguments.publish:
        table = report.folded("Every job", report.table(HEADER, [each.line() for each in outcomes]))
        body = f"{summary(outcomes)}\nMeasured on {measured_version()}: {MACHINE}.\n\n{table}"
        publishing.Section(publishing.PERFORMANCE, "everyday").write(body)
    return 0


if __name__ == "__main__":
    sys.exit(main())
