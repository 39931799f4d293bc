"""Gives the local host its work, and makes sure that it is gone when the run is."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kubereduce.coordinator.network import Network
from kubereduce.errors import JobFailed
from kubereduce.local import standby
from kubereduce.protocol.progress import Failure


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def worker_processes(
    count: int, key: bytes, folder: Path, memory: int, police_memory: bool
) -> Iterator[tuple[Network, Callable[[], None]]]:
    """The transport to the workers, and a check that raises if they are gone."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
    arguments = {"port": listener.getsockname()[1], "key": key.hex(), "folder": str(folder), "processes": count}
    arguments |= {"memory": memory, "police_memory": police_memory}
    with closing(Network(listener, key)) as network, standby.take() as host:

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
