"""Starts the local host, and makes sure that it is gone when the run is."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kubereduce.coordinator.network import Network
from kubereduce.errors import JobFailed
from kubereduce.protocol.progress import Failure
from kubereduce.worker.threads import ONE_THREAD

_STANDARD_ERROR = 2


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def worker_processes(
    count: int, key: bytes, folder: Path, memory: int, police_memory: bool
) -> Iterator[tuple[Network, Callable[[], None]]]:
    """The transport to the workers, and a check that raises if they are gone.

    The host is a fresh interpreter rather than a fork: the caller may have threads, Polars' among them.
    """
    listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
    arguments = {"port": listener.getsockname()[1], "key": key.hex(), "folder": str(folder), "processes": count}
    arguments |= {"memory": memory, "police_memory": police_memory}
    # A process group of its own keeps Ctrl-C from it, and what the program prints must never mix with the job's output.
    with (
        closing(Network(listener, key)) as network,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "kubereduce.worker"],
            stdin=subprocess.PIPE,
            stdout=_STANDARD_ERROR,
            env={**ONE_THREAD, **os.environ, "PYTHONUNBUFFERED": "1"},
            process_group=0,
        ) as host,
    ):

        def require_alive() -> None:
            if (code := host.poll()) is not None:
                raise JobFailed(Failure("Crashed", f"the process that runs the workers ended with code {code}"))

        try:
            assert host.stdin
            with host.stdin:
                host.stdin.write(json.dumps(arguments).encode())
            yield network, require_alive
        finally:
            host.terminate()
