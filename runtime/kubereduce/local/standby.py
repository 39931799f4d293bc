"""Starts the process that hosts a local run's workers.

Its imports are most of a small job's time. It needs no arguments until they are done, so a command can start it first
and import its own modules meanwhile. That is why this module imports next to nothing.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kubereduce.worker.threads import ONE_THREAD

_STANDARD_ERROR = 2
_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def started_early() -> Iterator[None]:
    _waiting.append(_start())
    try:
        yield
    finally:
        if _waiting:
            with _waiting.pop() as unused:
                unused.kill()


def take() -> subprocess.Popen[bytes]:
    """A host that is waiting for its arguments on standard input."""
    return _waiting.pop() if _waiting else _start()


def _start() -> subprocess.Popen[bytes]:
    # A fresh interpreter rather than a fork, since the caller may have threads. A process group of its own keeps Ctrl-C
    # from it, and what the program prints must never mix with the job's output.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "kubereduce.worker"],
        stdin=subprocess.PIPE,
        stdout=_STANDARD_ERROR,
        env={**ONE_THREAD, **os.environ, "PYTHONUNBUFFERED": "1"},
        process_group=0,
    )
