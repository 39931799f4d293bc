"""How messages and the passing of time reach the dispatcher."""

import threading
from typing import Protocol

from kubereduce.engine.protocol.messages import ToCoordinator, ToWorker
from kubereduce.engine.scheduling.work import Peer

TICK_SECONDS = 0.05

Event = tuple[Peer, ToCoordinator | None]  # None: the connection has ended.


class Listener(Protocol):
    news: threading.Event

    @property
    def is_busy(self) -> bool:
        """Whether it wants another turn at once."""

    def hear(self, events: list[Event]) -> None:
        """Called at least once a tick."""

    def fail(self, error: BaseException) -> None: ...


class Transport(Protocol):
    def start(self, listener: Listener) -> None: ...

    def send(self, peer: Peer, message: ToWorker) -> None: ...

    def wait(self, listener: Listener) -> None:
        """Returns when the listener has news, or sooner."""


class Polled:
    """A transport with no thread, which moves only while `main` waits: for a debugger, or in simulated time."""

    def exchange(self, timeout: float) -> list[Event]:
        """Waits up to `timeout` for something to arrive."""
        raise NotImplementedError

    def start(self, listener: Listener) -> None:
        pass

    def wait(self, listener: Listener) -> None:
        listener.hear(self.exchange(0 if listener.is_busy else TICK_SECONDS))
