"""Gives the local host its work, and makes sure that it is gone when the run is."""

import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kubereduce.base.errors import JobFailed
from kubereduce.base.progress import Failure
from kubereduce.engine.protocol.door import Door
from kubereduce.engine.scheduling.network import Network
from kubereduce.engine.scheduling.transport import Transport
from kubereduce.launch.local.hosting import HostProcess

_ENDING_SECONDS = 5


@contextmanager
def worker_processes(
    host: HostProcess, count: int, key: bytes, folder: Path, memory: int, police_memory: bool
) -> Iterator[tuple[Transport, Callable[[], None]]]:
    """The transport to the workers, and a check that raises if they are gone."""
    door = Door([socket.socket(fileno=os.dup(end)) for end in host.door])
    arguments = [key.hex(), str(folder), count, memory, police_memory]
    door.listener.sendall(json.dumps(arguments).encode() + b"\n")
    with closing(Network(door)) as network:

        def require_alive() -> None:
            if (code := host.exit_code()) is not None:
                raise JobFailed(Failure("Crashed", f"the process that runs the workers ended with code {code}"))
            host.send_signal(signal.SIGCONT)  # If it were stopped, no worker would be started or killed.

        try:
            yield network, require_alive
        finally:
            _end(host)


def _end(host: HostProcess) -> None:
    """It kills its workers as it goes. Should it not go, as under a debugger, they are all killed from here."""
    host.send_signal(signal.SIGTERM)
    host.send_signal(signal.SIGCONT)
    impatience = threading.Timer(_ENDING_SECONDS, _kill_family, [host.pid])  # A wait with a timeout would poll.
    impatience.start()
    try:
        host.exit_code(wait=True)
    finally:
        impatience.cancel()


def _kill_family(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()
