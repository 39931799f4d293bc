"""Derives what a person wants from a stream of progress reports: how far along, how fast and how long to go."""

from collections import deque
from typing import NamedTuple

from msgspec.structs import replace

from kubereduce.base.progress import Progress, Role, Tally
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted, format_duration

_SECONDS_TO_TRUST_A_RATE = 0.5
_EARLIER_BATCHES_KEPT = 6


class MeterReading(NamedTuple):
    label: str
    fraction: float
    detail: str


class _Mark(NamedTuple):
    time: float
    fraction: float
    done_bytes: int


class Meter:
    """Rates count from the first sight of a batch, so they are right for a job joined midway too."""

    def __init__(self) -> None:
        self._first_seen: dict[tuple[int, Role], _Mark] = {}
        self._finished_at: dict[tuple[int, Role], float] = {}
        self._latest: dict[tuple[int, Role], Tally] = {}
        self.earlier: deque[MeterReading] = deque(maxlen=_EARLIER_BATCHES_KEPT)

    def read(self, progress: Progress, now: float) -> list[MeterReading]:
        """One reading for each batch of the current round that has tasks. Those of past rounds move to `earlier`."""
        for batch, tally in self._latest.items():
            if batch[0] < progress.round:  # Its end may have fallen between two reports.
                ended = replace(tally, done=tally.total, done_bytes=tally.total_bytes)
                self.earlier.append(self._read(batch, ended, now))
        tallies: dict[Role, Tally] = {"map": progress.map, "reduce": progress.reduce}
        self._latest = {(progress.round, role): tally for role, tally in tallies.items() if tally.total}
        return [self._read(batch, tally, now) for batch, tally in self._latest.items()]

    def _read(self, batch: tuple[int, Role], tally: Tally, now: float) -> MeterReading:
        fraction = min(1, tally.done_bytes / tally.total_bytes if tally.total_bytes else tally.done / tally.total)
        mark = _Mark(now, fraction, tally.done_bytes)
        if not (tally.running or tally.done):  # Waiting for pods or for the maps is not slowness.
            self._first_seen[batch] = mark
        first = self._first_seen.setdefault(batch, mark)
        finished = tally.done >= tally.total
        if finished:
            fraction, now = 1, self._finished_at.setdefault(batch, now)

        details = [f"{tally.done:,}/{counted(tally.total, 'task')}"]
        seconds, advance = now - first.time, fraction - first.fraction
        if seconds >= _SECONDS_TO_TRUST_A_RATE and advance > 0:
            if tally.done_bytes > first.done_bytes:
                details.append(f"{format_size((tally.done_bytes - first.done_bytes) / seconds)}/s")
            if not finished:
                details.append(f"{format_duration((1 - fraction) * seconds / advance)} left")
        if tally.failed:
            details.append(counted(tally.failed, "retry", "retries"))
        # A job that 0.1.0 runs names no steps.
        return MeterReading(tally.step or f"round {batch[0]} {batch[1]}", fraction, ", ".join(details))
