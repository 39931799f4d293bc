"""Keeps the bars at the foot of the terminal while other text scrolls by above them.

Workers and the commands they start write to standard error whenever they like, and redrawing would erase what they
wrote. So standard error becomes a pipe, and a thread copies from it to the terminal, above the bars.
"""

from __future__ import annotations

import atexit
import os
import selectors
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

TYPE_CHECKING = False  # The workers' host waits for this module, so it does not import `typing`.
if TYPE_CHECKING:
    from kubereduce.base.meter import MeterReading
    from kubereduce.cli.progress.bars import Bars

_STDERR = 2
_SECONDS_BETWEEN_COPIES = 0.02  # Each one redraws the bars.


@cache
def footer() -> Footer:
    """The process's one footer, since a command may start its workers before it shows any progress."""
    return Footer()


class Footer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bars: Bars | None = None
        self._mid_line = False  # A prompt, say. Drawing now would split it.
        self._terminal = os.fdopen(os.dup(_STDERR), "w", encoding=sys.stderr.encoding, errors="surrogateescape")
        self._pipe, self._writer = os.pipe()
        os.set_blocking(self._pipe, False)
        threading.Thread(target=self._relay, name="footer", daemon=True).start()
        atexit.register(self._copy_waiting_text)

    @contextmanager
    def capturing(self) -> Iterator[Footer]:
        """Standard error is the pipe: here until the block ends, and for good in a process that is started in it."""
        sys.stderr.flush()
        os.dup2(self._writer, _STDERR)
        try:
            yield self
        finally:
            sys.stderr.flush()
            with self._lock, suppress(OSError):
                self._remove_bars()
            self._copy_waiting_text()
            os.dup2(self._terminal.fileno(), _STDERR)

    def show(self, readings: list[MeterReading], status: str) -> None:
        from kubereduce.cli.progress.bars import Bars

        with self._lock, suppress(OSError):  # The terminal was closed.
            if not self._mid_line:
                self._bars = self._bars or Bars(self._terminal)
                self._bars.draw(readings, status)

    def _remove_bars(self) -> None:
        bars, self._bars = self._bars, None
        if bars:
            bars.stop()

    def _relay(self) -> None:
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._pipe, selectors.EVENT_READ)
            while True:
                waiting.select()
                self._copy_waiting_text()
                if self._bars:
                    time.sleep(_SECONDS_BETWEEN_COPIES)

    def _copy_waiting_text(self) -> None:
        with self._lock, suppress(OSError):  # There is none, or the terminal was closed.
            text = os.read(self._pipe, 1 << 20).decode(self._terminal.encoding, "surrogateescape")
            self._mid_line = not text.endswith("\n")
            if self._bars and not self._mid_line:
                self._bars.print_above(text)
            else:
                self._remove_bars()
                print(text, end="", file=self._terminal, flush=True)
