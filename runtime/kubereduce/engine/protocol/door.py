"""How a local run's workers connect: each makes a socket pair, and hands one end over a socket that it inherited.

There is no port and no path, so no other process can connect or listen in, and nothing needs TLS or its start-up time.
"""

import socket
from collections.abc import Iterable


class Door:
    def __init__(self, ends: Iterable[socket.socket] = ()) -> None:
        self.listener, self.outside = ends or socket.socketpair()

    def accept(self) -> socket.socket:
        _, numbers, _, _ = socket.recv_fds(self.listener, 1, 1)
        if not numbers:
            raise OSError("no file descriptor is left for the connection")
        accepted = socket.socket(fileno=numbers[0])
        accepted.set_inheritable(False)
        accepted.setblocking(False)
        return accepted

    def admit(self, connection: socket.socket) -> None:
        """Only the run's own processes have the door."""

    def close(self) -> None:
        self.listener.close()
        self.outside.close()


def knock(outside: socket.socket) -> socket.socket:
    kept, handed_over = socket.socketpair()
    with handed_over:
        socket.send_fds(outside, [b"\0"], [handed_over.fileno()])
    return kept
