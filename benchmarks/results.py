"""Every run, saved as it ends, so that one table can be assembled from several invocations.

A row holds only the runs of the latest invocation that timed it, so its engines always ran side by side.
"""

import statistics
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.outputs import Summary


class Run(msgspec.Struct):
    invocation: str
    machine: str
    scale: float
    row: str
    engine: str
    seconds: float = 0
    peak_bytes: int | None = None
    stopped: bool = False
    failed: bool = False
    summary: Summary | None = None
    version: str = "unknown"


@dataclass(frozen=True)
class Cell:
    """One engine's runs of one row."""

    runs: list[Run]

    @property
    def seconds(self) -> float:
        """The median, which is only a lower bound if `stopped`, and means nothing if `failed`."""
        return statistics.median(run.seconds for run in self.runs)

    @property
    def stopped(self) -> bool:
        return any(run.stopped for run in self.runs)

    @property
    def failed(self) -> bool:
        return any(run.failed for run in self.runs)

    @property
    def finished(self) -> bool:
        return not self.stopped and not self.failed

    @property
    def peak_bytes(self) -> int:
        return max(run.peak_bytes or 0 for run in self.runs)

    @property
    def summary(self) -> Summary | None:
        return self.runs[0].summary


class Results:
    """The runs at one scale in a JSON Lines file."""

    def __init__(self, path: Path, scale: float) -> None:
        self.scale = scale
        self._path = path
        self._rows: dict[str, dict[str, Cell]] = {}
        for run in msgspec.json.Decoder(Run).decode_lines(path.read_bytes() if path.exists() else b""):
            if run.scale == scale:
                self._place(run)

    def add(self, run: Run) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(run) + b"\n")
        self._place(run)

    def cell(self, row: str, engine: str) -> Cell | None:
        return self._rows.get(row, {}).get(engine)

    def cells(self, row: str) -> list[Cell]:
        return list(self._rows.get(row, {}).values())

    def _place(self, run: Run) -> None:
        if not any(cell.runs[0].invocation == run.invocation for cell in self.cells(run.row)):
            self._rows[run.row] = {}
        self._rows[run.row].setdefault(run.engine, Cell([])).runs.append(run)
