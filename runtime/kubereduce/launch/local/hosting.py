"""Starts the process that hosts a local run's workers.

Its imports are most of a small job's time. It needs no arguments until they are done, so a run starts it first and
imports the engine meanwhile. That is why this module imports next to nothing.
"""

import os
import subprocess
import sys

from kubereduce.engine.protocol.door import Door
from kubereduce.launch.host.environment import ONE_THREAD, hash_seed

_STANDARD_ERROR = 2


class HostProcess:
    """It waits for its arguments on standard input, and has inherited the outside of the door."""

    def __init__(self) -> None:
        self.door = Door()
        # A fresh interpreter rather than a fork, since the caller may have threads. A process group of its own keeps
        # Ctrl-C from it, and what the program prints must never mix with the job's output.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kubereduce.launch.host"],
            stdin=subprocess.PIPE,
            stdout=_STANDARD_ERROR,
            env={**ONE_THREAD, **os.environ, **hash_seed(), "PYTHONUNBUFFERED": "1"},
            process_group=0,
            pass_fds=[self.door.outside.fileno()],
        )

    def close(self) -> None:
        """Ends it if it never got its work."""
        with self.process:
            self.process.kill()
        self.door.close()
