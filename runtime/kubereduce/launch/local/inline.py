"""A worker inside the coordinator's own thread, so that a debugger can stop in the program."""

from collections import deque
from collections.abc import Callable

from kubereduce.engine.protocol import messages
from kubereduce.engine.scheduling.transport import Event, Polled
from kubereduce.engine.scheduling.work import Peer
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.execute import execute
from kubereduce.engine.worker.state import WorkerState


class InlineWorker(Polled):
    def __init__(self, setup: messages.Setup, key: bytes, memory: int) -> None:
        self.fetch: Callable[[str], bytes | None] = lambda blob_id: None
        self.last_error: BaseException | None = None
        self._state = WorkerState(setup, key, memory, lambda blob_id: self.fetch(blob_id))
        self._assignments: deque[messages.Assign] = deque()
        self._events: list[Event] = [
            ("host", messages.Enlist("local", None)),
            ("worker", messages.Ready("local", "main")),
        ]

    def send(self, peer: Peer, message: messages.ToWorker) -> None:
        if isinstance(message, messages.Assign):
            self._assignments.append(message)
        elif isinstance(message, messages.Kill):
            self._assignments.clear()
            self._events.append(("worker", messages.Ready("local", "main")))

    def exchange(self, timeout: float) -> list[Event]:
        while self._assignments:
            assignment = self._assignments.popleft()
            self._state.forget(assignment.forget)
            attempt = Attempt(assignment, self._state)
            self._events.append(("worker", execute(attempt)))
            self.last_error = attempt.error
        events, self._events = self._events, []
        return events
