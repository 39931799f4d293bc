"""Starts the process that hosts a local run's workers.

Its imports are most of a small job's time. It needs no arguments until they are done, so a run starts it first and
imports the engine meanwhile. That is why this module imports next to nothing, not even `subprocess` or `socket`.
"""

import _socket
import os
import sys

from kubereduce.launch.host.environment import ONE_THREAD, hash_seed

_HANDED_OVER = "KUBEREDUCE_STARTED_HOST"
_SIGKILL = 9


class HostProcess:
    """Its standard input is the outside of the door, where it waits for its arguments."""

    def __init__(self, pid: int, *door: int) -> None:
        self.pid = pid
        self.door = door  # Its inside and its outside.
        self._exit_code: int | None = None

    @staticmethod
    def start() -> "HostProcess":
        """Or takes the one that this process started before it replaced its Python."""
        if handed_over := os.environ.pop(_HANDED_OVER, None):
            host = HostProcess(*map(int, handed_over.split()))
            host._set_inheritable(False)
            return host
        inside, outside = (end.detach() for end in _socket.socketpair())
        # A fresh interpreter rather than a fork, since the caller may have threads. A process group of its own keeps
        # Ctrl-C from it, and what the program prints must never mix with the job's output.
        pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", "kubereduce.launch.host"],
            {**ONE_THREAD, **os.environ, **hash_seed(), "PYTHONUNBUFFERED": "1"},
            file_actions=[(os.POSIX_SPAWN_DUP2, outside, 0), (os.POSIX_SPAWN_DUP2, 2, 1)],
            setpgroup=0,
        )
        return HostProcess(pid, inside, outside)

    def hand_over(self) -> dict[str, str]:
        """The variables with which it outlasts an `exec`."""
        self._set_inheritable(True)
        return {_HANDED_OVER: " ".join(map(str, (self.pid, *self.door)))}

    def exit_code(self, wait: bool = False) -> int | None:
        if self._exit_code is None:
            try:
                ended, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            except ChildProcessError:  # The program has waited for it, or ignores SIGCHLD.
                ended, status = self.pid, 0
            if ended:
                self._exit_code = os.waitstatus_to_exitcode(status)
        return self._exit_code

    def send_signal(self, number: int) -> None:
        if self.exit_code() is None:
            try:  # noqa: SIM105
                os.kill(self.pid, number)
            except ProcessLookupError:
                pass

    def close(self) -> None:
        """Ends it if it never got its work."""
        self.send_signal(_SIGKILL)
        self.exit_code(wait=True)
        door, self.door = self.door, ()
        for end in door:
            os.close(end)

    def _set_inheritable(self, inheritable: bool) -> None:
        for end in self.door:
            os.set_inheritable(end, inheritable)
