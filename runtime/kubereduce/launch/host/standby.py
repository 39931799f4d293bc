"""Keeps a pod's worker processes, and what they have cached, from one coordinator to the next.

The host tells each to stand by, and later where to go. One that cannot drop its task in time is killed, since nobody
would hear the result.
"""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from queue import Empty, SimpleQueue
from typing import Protocol

Address = tuple[str, int]

_NOWHERE: Address = ("", 0)
_STAND_BY_SECONDS = 3.0
_ORDER_SECONDS = 2.0  # If the host has not lost its connection by then, the coordinator is still there.


class Line(Protocol):
    """A `Connect` whose coordinator can be replaced."""

    address: Address

    def __call__(self) -> socket.socket: ...

    def redirect(self, address: Address) -> None:
        """Also ends the connection that it last gave."""


class Standby:
    """Made before the fork, for a host and one of its workers."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._host_end, self._worker_end = Pipe()
        self._orders: SimpleQueue[Address] = SimpleQueue()
        self.is_halted = False

    def obey(self, drop_task: Callable[[], None]) -> None:
        """In the worker, once it has first connected."""
        threading.Thread(target=self._take_orders, args=(drop_task,), daemon=True).start()

    def await_successor(self) -> bool:
        """In the worker, once its connection has ended. Returns whether there is a coordinator to connect to."""
        try:
            self._orders.get(timeout=_ORDER_SECONDS)
        except Empty:
            return False
        self._worker_end.send(None)
        self._orders.get()
        return True

    def halt(self) -> None:
        """In the host, like those below."""
        self._order(_NOWHERE)

    def is_at_rest(self, deadline: float) -> bool:
        if answered := self._host_end.poll(max(deadline - time.monotonic(), 0)):
            self._host_end.recv()
        return answered

    def resume(self) -> None:
        if self.is_halted:
            self._order(self._line.address)

    def _order(self, address: Address) -> None:
        self.is_halted = not self.is_halted
        self._host_end.send(address)

    def _take_orders(self, drop_task: Callable[[], None]) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._line.redirect(address := self._worker_end.recv())
                drop_task()
                self._orders.put(address)


def stand_by(workers: dict[str, Standby]) -> list[str]:
    """Returns those that have not come to rest in time."""
    working = {name: each for name, each in workers.items() if not each.is_halted}
    for each in working.values():
        each.halt()
    deadline = time.monotonic() + _STAND_BY_SECONDS
    return [name for name, each in working.items() if not each.is_at_rest(deadline)]
