"""Keeps a few lines at the foot of the terminal while other text scrolls by above them.

Workers and the commands they start write to standard error whenever they like, and redrawing would erase what they
wrote. So standard error becomes a pipe, and a thread copies from it to the terminal, lifting the footer each time.
"""

import os
import selectors
import sys
import threading
from contextlib import suppress

_STDERR = 2


class Footer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._text = b""
        self._lines_drawn = 0
        self._mid_line = False  # A prompt, say. Drawing now would split it.
        sys.stderr.flush()
        self._terminal = os.dup(_STDERR)
        self._pipe, writer = os.pipe()
        os.set_blocking(self._pipe, False)
        os.dup2(writer, _STDERR)
        os.close(writer)
        threading.Thread(target=self._relay, name="footer", daemon=True).start()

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

    def close(self) -> None:
        """Erases the footer and gives standard error back. The thread goes on while a worker holds the pipe."""
        sys.stderr.flush()
        self.show("")
        self._copy_waiting_text()
        os.dup2(self._terminal, _STDERR)

    def _relay(self) -> None:
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._pipe, selectors.EVENT_READ)
            while self._copy_waiting_text():
                waiting.select()

    def _copy_waiting_text(self) -> bool:
        """False once nobody can write any more."""
        with self._lock, suppress(BlockingIOError):
            text = os.read(self._pipe, 1 << 20)
            if not text:
                return False
            self._mid_line = not text.endswith(b"\n")
            self._write_above(text)
        return True

    def _write_above(self, text: bytes) -> None:
        erase = b"\r\x1b[%dA\x1b[J" % self._lines_drawn if self._lines_drawn else b""
        footer = b"" if self._mid_line else self._text
        self._lines_drawn = footer.count(b"\n")
        data = erase + text + footer
        with suppress(OSError):  # The terminal was closed.
            while data:
                data = data[os.write(self._terminal, data) :]
