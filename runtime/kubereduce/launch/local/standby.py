"""Starts the process that hosts a local run's workers.

Its imports are most of a small job's time. It needs no arguments until they are done, so a command can start it first
and import its own modules meanwhile. That is why this module imports next to nothing.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kubereduce.engine.protocol.door import Door
from kubereduce.launch.host.environment import ONE_THREAD, hash_seed

_STANDARD_ERROR = 2
_waiting: list[tuple[subprocess.Popen[bytes], Door]] = []


@contextmanager
def started_early() -> Iterator[None]:
    _waiting.append(_start())
    try:
        yield
    finally:
        if _waiting:
            unused, door = _waiting.pop()
            with unused, closing(door):
                unused.kill()


def take() -> tuple[subprocess.Popen[bytes], Door]:
    """A host that is waiting for its arguments on standard input, and the door whose outside it has inherited."""
    return _waiting.pop() if _waiting else _start()


def _start() -> tuple[subprocess.Popen[bytes], Door]:
    door = Door()
    # A fresh interpreter rather than a fork, since the caller may have threads. A process group of its own keeps Ctrl-C
    # from it, and what the program prints must never mix with the job's output.
    host = subprocess.Popen(
        [sys.executable, "-P", "-m", "kubereduce.launch.host"],
        stdin=subprocess.PIPE,
        stdout=_STANDARD_ERROR,
        env={**ONE_THREAD, **os.environ, **hash_seed(), "PYTHONUNBUFFERED": "1"},
        process_group=0,
        pass_fds=[door.outside.fileno()],
    )
    return host, door
