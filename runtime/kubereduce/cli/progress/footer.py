"""Keeps a few lines at the foot of the terminal while other text scrolls by above them.

Workers and the commands they start write to standard error whenever they like, and redrawing would erase what they
wrote. So standard error becomes a pipe, and a thread copies from it to the terminal, lifting the footer each time.
"""

import atexit
import os
import selectors
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Self

_STDERR = 2


@cache
def footer() -> "Footer":
    """The process's one footer, since a command may start its workers before it shows any progress."""
    return Footer()


class Footer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._text = b""
        self._lines_drawn = 0
        self._mid_line = False  # A prompt, say. Drawing now would split it.
        self._terminal = os.dup(_STDERR)
        self._pipe, self._writer = os.pipe()
        os.set_blocking(self._pipe, False)
        threading.Thread(target=self._relay, name="footer", daemon=True).start()
        atexit.register(self._copy_waiting_text)

    @contextmanager
    def capturing(self) -> Iterator[Self]:
        """Standard error is the pipe: here until the block ends, and for good in a process that is started in it."""
        sys.stderr.flush()
        os.dup2(self._writer, _STDERR)
        try:
            yield self
        finally:
            sys.stderr.flush()
            self.show("")
            self._copy_waiting_text()
            os.dup2(self._terminal, _STDERR)

    @property
    def width(self) -> int:
        try:
            return os.get_terminal_size(self._terminal).columns or 80
        except OSError:
            return 80

    def show(self, text: str) -> None:
        """Replaces the footer with `text`, whose every line ends in a newline."""
        with self._lock:
            self._text = text.encode(sys.stderr.encoding, "replace")
            self._write_above(b"")

    def _relay(self) -> None:
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._pipe, selectors.EVENT_READ)
            while True:
                waiting.select()
                self._copy_waiting_text()

    def _copy_waiting_text(self) -> None:
        with self._lock, suppress(BlockingIOError):
            text = os.read(self._pipe, 1 << 20)
            self._mid_line = not text.endswith(b"\n")
            self._write_above(text)

    def _write_above(self, text: bytes) -> None:
        erase = b"\r\x1b[%dA\x1b[J" % self._lines_drawn if self._lines_drawn else b""
        footer = b"" if self._mid_line else self._text
        self._lines_drawn = footer.count(b"\n")
        data = erase + text + footer
        with suppress(OSError):  # The terminal was closed.
            while data:
                data = data[os.write(self._terminal, data) :]
