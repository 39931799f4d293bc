"""Every run, saved as it ends, so that one table can be assembled from several invocations.

A cell of the table holds the runs of the latest invocation that timed it: measuring again replaces, and never mixes.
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
        self._cells: dict[tuple[str, str], Cell] = {}
        for run in msgspec.json.Decoder(Run).decode_lines(path.read_bytes() if path.exists() else b""):
            if run.scale == scale:
                self._place(run)

    def add(self, run: Run) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(run) + b"\n")
        self._place(run)

    def cell(self, row: str, engine: str) -> Cell | None:
        return self._cells.get((row, engine))

    def machines(self) -> list[str]:
        return sorted({run.machine for cell in self._cells.values() for run in cell.runs})

    def _place(self, run: Run) -> None:
        cell = self.cell(run.row, run.engine)
        earlier = cell.runs if cell and cell.runs[0].invocation == run.invocation else []
        self._cells[run.row, run.engine] = Cell([*earlier, run])
