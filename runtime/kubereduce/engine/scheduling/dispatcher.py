"""Connects the scheduler to the workers' transport, and to whoever watches the job.

The transport calls `hear` from its own thread, and `main` starts stages and waits for them from another. One lock
covers the scheduler and the tracker.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from kubereduce.base.errors import ProgramError
from kubereduce.base.progress import History, Progress
from kubereduce.engine.protocol import messages
from kubereduce.engine.protocol.control import Demand, Poll, Report
from kubereduce.engine.recovery.journal import Entry, Placed
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.scheduling.transport import TICK_SECONDS, Event, Transport
from kubereduce.engine.scheduling.work import Peer, TaskSet

_REPORT_SECONDS = 0.2
_HISTORY_SECONDS = 2.0


@dataclass
class Watchers:
    on_report: Callable[[Report], None] | None = None
    on_history: Callable[[History], None] | None = None
    on_log: Callable[[str, bytes], None] | None = None
    on_tick: Callable[[], None] | None = None  # May raise, to end the job.
    polls: deque[Poll] = field(default_factory=deque)  # What the operator has said. Another thread adds to it.


@dataclass(eq=False)
class Dispatcher:
    scheduler: Scheduler
    _tracker: Tracker
    _transport: Transport
    _watchers: Watchers
    _clock: Callable[[], float]
    _setup: messages.Setup
    _blob: Callable[[str], bytes | None]
    _record: Callable[[Entry], None]
    _slots: int

    def __post_init__(self) -> None:
        self.lock = threading.RLock()
        self.news = threading.Event()  # Of use to the thread that waits.
        self.cancelled = False  # Set by another thread or a signal, to end the action at hand.
        self._failure: BaseException | None = None
        self._ending = self._sending_home = self._closed = False
        self._next_tick = self._next_report = 0.0
        self._next_history = self._clock() + _HISTORY_SECONDS
        self._history_is_stale = False

    def start(self, stage: TaskSet) -> None:
        with self.lock:
            self.scheduler.start(stage)
            self.scheduler.dispatch()
            self._report()

    def stop(self, stage: TaskSet) -> None:
        """Ends it, finished or not."""
        with self.lock:
            self.scheduler.stop(stage)
            self._history_is_stale = True
            if not self.scheduler.stages:
                self._report()

    def wait(self, is_done: Callable[[], bool]) -> None:
        """It is asked whenever a stage has ended."""
        while True:
            with self.lock:
                self.news.clear()
                if self._failure:
                    raise self._failure
                if is_done():
                    return
                if self.cancelled:
                    raise ProgramError("the job ended during this action")
            self._transport.wait(self)

    def close(self, patience: float = 0) -> None:
        """With `patience`, ends the hosts and waits for that, so that no task writes after the clean-up."""
        deadline = self._clock() + patience
        try:
            with self.lock:
                self._ending, self._sending_home = True, patience > 0
                for peer in self.scheduler.host_peers() if patience else ():
                    self._transport.send(peer, messages.Stop())
            while self._has_hosts() and self._clock() < deadline:
                self._transport.wait(self)
        finally:
            with self.lock:
                self._closed = True

    def progress(self) -> Progress:
        with self.lock:
            self._hear_operator()
            return self._tracker.snapshot(self.scheduler.node_rules)

    @property
    def is_busy(self) -> bool:
        return self.scheduler.has_offers and not self._ending

    def hear(self, events: list[Event]) -> None:
        with self.lock:
            if self._ending:
                self._hear_farewells(events)
                return
            for peer, message in events:
                self._receive(peer, message)
            self._turn()
            if any(stage.has_ended for stage in self.scheduler.stages):
                self.news.set()

    def fail(self, error: BaseException) -> None:
        """From the transport's thread. The action at hand raises it, or else the next one."""
        self._failure = self._failure or error
        self.news.set()

    def _has_hosts(self) -> bool:
        with self.lock:
            self.news.clear()
            return bool(self.scheduler.host_peers())

    def _hear_farewells(self, events: list[Event]) -> None:
        for peer, message in events:
            if isinstance(message, messages.Enlist):
                if self._sending_home:  # It started too late to be of use, and would wait for another coordinator.
                    self._transport.send(peer, messages.Stop())
            elif not self._closed and self.scheduler.host_name(peer) and not isinstance(message, messages.Leave):
                self._receive(peer, message)
                self.news.set()

    def _turn(self) -> None:
        now = self._clock()
        if now < self._next_tick:
            self.scheduler.dispatch()
            return
        self._next_tick = now + TICK_SECONDS
        self._hear_operator()
        self.scheduler.tick()
        if self._watchers.on_tick:
            self._watchers.on_tick()
        if now >= self._next_report and self._tracker.progress.round:
            self._report()
        self._history_is_stale |= bool(self.scheduler.stages)
        if now >= self._next_history and self._history_is_stale and self._watchers.on_history:
            self._watchers.on_history(self._tracker.history(self.progress()))
            # A long history takes a while to save, and that must stay a small share of the time.
            self._next_history = self._clock() + max(_HISTORY_SECONDS, 50 * (self._clock() - now))
            self._history_is_stale = False

    def _receive(self, peer: Peer, message: messages.ToCoordinator | None) -> None:
        match message:
            case messages.Enlist():
                self._transport.send(peer, messages.Welcome(self._setup))
            case messages.Fetch():
                self._transport.send(peer, messages.Fetched(self._blob(message.blob)))
            case messages.Heartbeat() if message.log and self._watchers.on_log:
                self._watchers.on_log(self.scheduler.host_name(peer) or "unknown", message.log)
            case messages.Leave() if message.fatal:
                self.fail(ProgramError(message.fatal))
        self.scheduler.receive(peer, message)

    def _hear_operator(self) -> None:
        while self._watchers.polls:
            poll = self._watchers.polls.popleft()
            for loss in poll.losses:
                self.scheduler.explain(loss)
            known = self.scheduler.node_rules
            if news := {node: rules for node, rules in poll.node_rules.items() if known.get(node) != rules}:
                known |= news
                self._record(Placed(news))

    def _report(self) -> None:
        self._next_report = self._clock() + _REPORT_SECONDS
        if not self._watchers.on_report:
            return
        scheduler = self.scheduler
        progress = self.progress()
        demand = scheduler.demand()
        reducers = max((stage.reducers for stage in scheduler.stages), default=0)
        if reducers and sum(stage.unfinished for stage in scheduler.stages) <= 2 * self._slots:
            demand.append(Demand("reduce", None, reducers, upcoming=True))
        busy, silent, memory = scheduler.busy_hosts(), list(scheduler.silent), dict(scheduler.out_of_memory)
        report = Report(0, progress, demand, busy, silent, memory, self._tracker.tasks_done)
        report.idle_pods, report.helpers = scheduler.idle_hosts(), list(scheduler.helpers)
        self._watchers.on_report(report)
