"""What a session shows in the cell or the terminal that waits for an action: one line of progress, and any warnings."""

import contextvars
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubereduce.base.meter import Meter
from kubereduce.base.progress import Progress
from kubereduce.base.remarks import printable, say

_SECONDS_BEFORE_PROGRESS = 0.5
_BAR_WIDTH, _NOTEBOOK_WIDTH = 20, 120


class CellOutput:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._meter = Meter()
        self._waiter: tuple[contextvars.Context, float] | None = None  # And since when.
        self._drawn = 0  # Characters.
        self._said = 0

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiter = contextvars.copy_context(), time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._waiter = None
                if self._drawn:
                    self._draw("")

    def warn(self, warnings: list[str]) -> None:
        """Of all so far, those that are new."""
        news, self._said = warnings[self._said :], len(warnings)
        for warning in news:
            say(f"warning: {warning}")

    def update(self, progress: Progress) -> None:
        """From any thread. A kernel tells by the waiter's context which cell the line belongs to."""
        with self._lock:
            readings = self._meter.read(progress, now := time.monotonic())
            if readings and self._waiter and now - self._waiter[1] >= _SECONDS_BEFORE_PROGRESS:
                label, fraction, detail = readings[-1]
                bar = "#" * int(fraction * _BAR_WIDTH)
                self._waiter[0].run(self._draw, printable(f"[{bar:{_BAR_WIDTH}}] {fraction:.0%}, {detail}: {label}"))

    def _draw(self, line: str) -> None:
        """Over the last one. A log gets none, since it would keep them all."""
        with suppress(OSError, ValueError):
            is_notebook = hasattr(sys.stderr, "parent_header")
            if is_notebook or sys.stderr.isatty():
                line = line[: _NOTEBOOK_WIDTH if is_notebook else shutil.get_terminal_size().columns - 1]
                print(f"\r{line:{self._drawn}}", end="" if line else "\r", file=sys.stderr, flush=True)
                self._drawn = len(line)
