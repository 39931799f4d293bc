"""Runs rows, one process at a time, taking turns among the engines so that a slow minute falls on all of them."""

import importlib.metadata
import math
import platform
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.model import OURS, Row, Trial, is_ours
from benchmarks.process import CORES, RunFailed
from benchmarks.results import Results, Run

RACE_MARGIN = 1.02
BUSY_PERCENT = 25
MACHINE = (
    f"{CORES} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB, "
    f"{platform.system()}, Python {platform.python_version()}"
)


def measured_version() -> str:
    """With the last commit that changed the code, since many commits share a version's number."""
    command = ["git", "log", "-1", "--format=%h", "--", "runtime", "operator"]
    commit = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True).strip()
    return f"{importlib.metadata.version('kubereduce')}+{commit}"


@dataclass
class Session:
    results: Results
    runs: int
    peer_runs: int
    cap: float | None
    race: bool
    repeat_under: float = math.inf
    invocation: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    version: str = field(default_factory=measured_version)

    def time_row(self, row: Row, engines: Sequence[str]) -> None:
        input = row.data.at(self.results.scale) if row.data else Path()
        if row.data:
            _warm(input)
        if psutil.cpu_percent(0.2) > BUSY_PERCENT:
            _say(f"{row.name}: the machine is busy, so these times will be too long")
        remaining = {engine: self.runs if is_ours(engine) else self.peer_runs for engine in engines}
        for turn in range(max(remaining.values(), default=0)):
            for engine in [engine for engine, runs in remaining.items() if turn < runs]:
                run = self._run(row, engine, input, summarise=turn == 0)
                self.results.add(run)
                if run.stopped or run.failed or run.seconds > self.repeat_under:
                    del remaining[engine]

    def _run(self, row: Row, engine: str, input: Path, summarise: bool) -> Run:
        run = Run(self.invocation, MACHINE, self.results.scale, row.name, engine, version=self.version)
        # The name is short because Ray keeps sockets under it, and a socket's path is limited to about 100 bytes.
        with tempfile.TemporaryDirectory(prefix="kb") as scratch:
            trial = Trial(input, Path(scratch), self.results.scale, self._cap(row, engine))
            try:
                measured = row.engines[engine](trial)
            except RunFailed as error:
                _say(f"{row.name}, {engine}: failed with {error}")
                run.failed = True
                return run
            run.seconds, run.peak_bytes, run.stopped = measured.seconds, measured.peak_bytes, measured.stopped
            _say(f"{row.name}, {engine}: {'more than ' if run.stopped else ''}{run.seconds:.3f} s")
            if summarise and not run.stopped and trial.output.exists():
                run.summary = row.summarise(trial.output)
        return run

    def _cap(self, row: Row, engine: str) -> float | None:
        if is_ours(engine):
            return None
        cap = min(self.cap or math.inf, race_seconds(row, engine, self.results) if self.race else math.inf)
        return cap if cap < math.inf else None


def race_seconds(row: Row, peer: str, results: Results) -> float:
    """A peer runs until it can no longer be the fastest in any of its groups, or our lead is enough for the row."""

    def best(engines: Iterable[str]) -> float:
        cells = [results.cell(row.name, engine) for engine in engines if engine != peer]
        return min((cell.seconds for cell in cells if cell and cell.finished), default=math.inf)

    beaten = max((best(group) for group in row.rivals if peer in group), default=math.inf)
    return min(RACE_MARGIN * beaten, row.enough.get(peer, math.inf) * best([OURS]))


def _warm(folder: Path) -> None:
    """Read the input once, so that the first engine does not pay for the disk on behalf of the rest."""
    for path in folder.rglob("*"):
        if path.is_file():
            path.read_bytes()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
