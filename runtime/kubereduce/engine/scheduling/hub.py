"""The coordinator's event loop: connects the transport, the scheduler and whoever watches the job."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from kubereduce.base.errors import ProgramError
from kubereduce.base.progress import History, Progress
from kubereduce.base.sizes import MIB, format_size
from kubereduce.capture.blobs import Blobs
from kubereduce.engine.protocol import messages
from kubereduce.engine.protocol.control import Demand, Poll, Report
from kubereduce.engine.recovery.journal import Journal, Placed
from kubereduce.engine.scheduling.network import Transport
from kubereduce.engine.scheduling.scheduler import Scheduler
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.scheduling.work import Peer, Stage
from kubereduce.engine.settings import Settings

_TICK_SECONDS = 0.05
_REPORT_SECONDS = 0.2
_HISTORY_SECONDS = 2.0
_OFFSET_BYTES = 8
_MANY_OFFSET_BYTES = 256 * MIB


@dataclass
class Watchers:
    on_report: Callable[[Report], None] | None = None
    on_history: Callable[[History], None] | None = None
    on_log: Callable[[str, bytes], None] | None = None
    on_tick: Callable[[], None] | None = None  # May raise, to end the job.
    polls: deque[Poll] = field(default_factory=deque)  # What the operator has said. Another thread adds to it.


class Hub:
    def __init__(
        self,
        name: str,
        settings: Settings,
        setup: messages.Setup,
        transport: Transport,
        journal: Journal,
        watchers: Watchers,
        clock: Callable[[], float],
    ) -> None:
        self.journal = journal
        self.blobs = Blobs()
        self.cancelled = False  # Set by another thread, to end the stage that is running.
        self.tracker = Tracker(name, clock)
        self.tracker.tasks_done = journal.past.tasks_done
        self.scheduler = Scheduler(settings, journal.incarnation, transport.send, clock)
        self.scheduler.node_rules = dict(journal.past.node_rules)
        self._slots = settings.slots
        self._setup = setup
        self._transport = transport
        self._watchers = watchers
        self._clock = clock
        self._upcoming = 0
        self._next_tick = self._next_report = 0.0
        self._next_history = clock() + _HISTORY_SECONDS

    def run(self, stage: Stage, upcoming_reducers: int) -> None:
        """Until every task has a winner, or one has failed for good."""
        self._upcoming = upcoming_reducers
        if (size := _OFFSET_BYTES * len(stage.tasks) * upcoming_reducers) > _MANY_OFFSET_BYTES:
            self.tracker.warn(
                f"a shuffle from {len(stage.tasks):,} tasks into {upcoming_reducers:,} partitions takes "
                f"{format_size(size)} of the coordinator's memory: use larger splits or fewer partitions"
            )
        self.scheduler.start(stage)
        try:
            self.scheduler.dispatch()
            self._report(stage)
            while stage.unfinished and not stage.error:
                if self.cancelled:
                    raise ProgramError("the job ended during this action")
                self._turn(stage)
        finally:
            self.scheduler.stop()
        self._report(stage)  # `main` may now think for a long time.

    def dismiss_hosts(self, patience: float) -> None:
        """Wait for them to end, so that no task writes after the clean-up."""
        deadline = self._clock() + patience
        for peer in self.scheduler.host_peers():
            self._transport.send(peer, messages.Stop())
        while self.scheduler.host_peers() and self._clock() < deadline:
            for peer, message in self._transport.exchange(_TICK_SECONDS):
                if self.scheduler.host_name(peer) and not isinstance(message, messages.Join | messages.Leave):
                    self._receive(peer, message)

    def progress(self) -> Progress:
        self._hear_operator()
        return self.tracker.snapshot(self.scheduler.node_rules)

    def _turn(self, stage: Stage) -> None:
        for peer, message in self._transport.exchange(0 if self.scheduler.has_offers else _TICK_SECONDS):
            self._receive(peer, message)
        now = self._clock()
        if now < self._next_tick:
            self.scheduler.dispatch()
            return
        self._next_tick = now + _TICK_SECONDS
        self._hear_operator()
        self.scheduler.tick()
        if self._watchers.on_tick:
            self._watchers.on_tick()
        if now >= self._next_report:
            self._report(stage)
        if now >= self._next_history and self._watchers.on_history:
            self._watchers.on_history(self.tracker.history(self.progress()))
            # A long history takes a while to save, and that must stay a small share of the time.
            self._next_history = self._clock() + max(_HISTORY_SECONDS, 50 * (self._clock() - now))

    def _receive(self, peer: Peer, message: messages.ToCoordinator | None) -> None:
        match message:
            case messages.Join():
                self._transport.send(peer, messages.Welcome(self._setup))
            case messages.Fetch():
                self._transport.send(peer, messages.Fetched(self.blobs.data(message.blob)))
            case messages.Heartbeat() if message.log and self._watchers.on_log:
                self._watchers.on_log(self.scheduler.host_name(peer) or "unknown", message.log)
            case messages.Leave() if message.fatal:
                raise ProgramError(message.fatal)
        self.scheduler.receive(peer, message)

    def _hear_operator(self) -> None:
        while self._watchers.polls:
            poll = self._watchers.polls.popleft()
            for loss in poll.losses:
                self.scheduler.explain(loss)
            known = self.scheduler.node_rules
            if news := {node: rules for node, rules in poll.node_rules.items() if known.get(node) != rules}:
                known |= news
                self.journal.record(Placed(news))

    def _report(self, stage: Stage) -> None:
        self._next_report = self._clock() + _REPORT_SECONDS
        if not self._watchers.on_report:
            return
        scheduler = self.scheduler
        progress = self.progress()
        demand = scheduler.demand()
        if self._upcoming and stage.unfinished <= 2 * self._slots:
            demand.append(Demand("reduce", None, self._upcoming, upcoming=True))
        busy, silent, memory = scheduler.busy_hosts(), list(scheduler.silent), dict(scheduler.out_of_memory)
        self._watchers.on_report(Report(0, progress, demand, busy, silent, memory, self.tracker.tasks_done))
