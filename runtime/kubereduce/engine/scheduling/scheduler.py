"""Hands out tasks, retries them, and picks each one's single winner.

It does no I/O and reads no clock of its own: messages and the time come in, and messages go out. An attempt that the
scheduler has given up on is unknown to it from then on, so whatever that attempt reports later changes nothing.
"""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from kubereduce.base.progress import Failure, Outcome, Role
from kubereduce.engine.protocol import messages
from kubereduce.engine.protocol.control import Demand, PodLoss
from kubereduce.engine.protocol.tasks import TaskError, TaskResult
from kubereduce.engine.scheduling import placement
from kubereduce.engine.scheduling.work import Host, Peer, Pool, RunningAttempt, TaskSet, TaskState, Worker
from kubereduce.engine.settings import Settings
from kubereduce.io.storage.scratch import spread

SILENCE_SECONDS = 10.0
_PAUSE_SECONDS = 2.0  # A longer gap between ticks means that we were away, not the hosts.
_DISPATCH_SECONDS = 0.05  # A reduce task names every map task. Let a few be sent before more are built.
_MAX_EARLY_DEATHS = 100
_GAP_WEIGHT = 0.25  # Of the latest report, in the job's gap between requests.
_LAST_WORD_SECONDS = 3.0  # For a host to say how a worker died, once that worker's connection has ended.


class Scheduler:
    def __init__(
        self,
        settings: Settings,
        incarnation: int,
        send: Callable[[Peer, messages.ToWorker], None],
        clock: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._send = send
        self._clock = clock
        self._names = (spread(f"{incarnation}-{serial}", serial) for serial in itertools.count())
        self._ticked = clock()
        self.stages: list[TaskSet] = []  # The earlier ones get workers first.
        self._hosts: dict[str, Host] = {}
        self._peers: dict[Peer, Host | Worker] = {}
        self._idle: dict[Worker, None] = {}
        self._unoffered: list[Worker] | None = None  # Idle since the last dispatch. None stands for all that are idle.
        self._attempts: dict[str, RunningAttempt] = {}
        self._holders: dict[str, list[Worker]] = {}
        self._gap = 0.0
        self.silent: list[str] = []
        self.node_rules: dict[str, list[int]] = {}
        self.out_of_memory: dict[Role, int] = {}
        self.helpers = settings.helpers

    def start(self, stage: TaskSet) -> None:
        self.stages.append(stage)
        self._unoffered, stage.started = None, self._clock()
        held = []
        for task in stage.tasks:
            self._note_memory(task)
            if task.result is None:
                stage.unfinished += 1
                if holders := self._holders_of(task):
                    min((stage.own.setdefault(worker, deque()) for worker in holders), key=len).append(task)
                    held.append(task)
                else:
                    stage.enqueue(task)
        for task in reversed(held):  # Other workers take these last, and from the end that their holder reaches last.
            stage.enqueue(task)

    def stop(self, stage: TaskSet) -> None:
        """End the stage, finished or not."""
        for attempt in [each for each in self._attempts.values() if each.stage is stage]:
            self._dismiss(attempt.worker, "interrupted")
        self.stages.remove(stage)

    def inherit(self, names: Iterable[str]) -> None:
        """The cached objects of earlier coordinators that still count. Workers are told to forget any others."""
        self._holders |= {name: [] for name in names}

    def release_blobs(self, ids: list[str]) -> None:
        """Any worker may have fetched them."""
        for worker in self._workers() if ids else ():
            worker.forget += ids

    def release_objects(self, names: Iterable[str]) -> None:
        """Only the workers that may hold one are told, since there can be as many objects as tasks."""
        released = set(names)
        for name in released:
            self._holders.pop(name, None)
        for worker in self._workers():
            worker.forget += sorted(dropped := worker.holds & released)
            worker.holds -= dropped

    def receive(self, peer: Peer, message: messages.ToCoordinator | None) -> None:
        """None stands for the end of the connection."""
        sender = self._peers.get(peer)
        match message, sender:
            case messages.Enlist(host=name) as identity, None if name not in self.silent:
                self._drop_host(self._hosts.get(name), suspect=False)
                self.explain(PodLoss(name, "Disrupted"))  # If it has been here before, it only lost its connection.
                self._peers[peer] = self._hosts[name] = Host(identity, peer, helps=identity.role in self.helpers)
            case messages.Ready(host=name, worker=worker_name, holds=holds), None if name in self._hosts:
                self._add_worker(Worker(worker_name, self._hosts[name], peer, self._clock()), holds)
            case messages.Heartbeat(), Host() as host:
                host.heard = self._clock()
            case messages.Died(worker=name, cause=cause, detail=detail), Host() as host:
                self._worker_died(host, name, cause, detail)
            case messages.Leave(), Host() as host:
                for left in host.attempts:
                    left.stage.leavers.setdefault(host.identity.host, []).append(left.task)
                self._drop_host(host, suspect=False)
            case None, Host() as host:
                self._drop_host(host, suspect=True)
            case messages.Advanced(), Worker(attempt=RunningAttempt() as attempt):
                attempt.advanced = self._clock()
            case messages.Finished(attempt=name) as report, Worker(attempt=RunningAttempt() as attempt) if (
                name == attempt.name
            ):
                self._finished(attempt, report)
            case None, Worker(attempt=None) as worker:
                self._dismiss(worker, "interrupted")
            case None, Worker() as worker:
                worker.cut_off = self._clock()

    def explain(self, loss: PodLoss) -> None:
        """The operator has seen why a pod ended."""
        self._drop_host(self._hosts.get(loss.pod), suspect=True)
        for stage in self.stages:
            leavers = stage.leavers.pop(loss.pod, [])
            for task in leavers if loss.cause == "Crashed" else ():  # As when it is evicted for filling its disk.
                task.alone = True
                stage.suspects.setdefault(loss.pod, []).append(task)
            for task in stage.suspects.pop(loss.pod, ()):
                if loss.cause == "Disrupted":
                    task.alone = task.failures > 0 and task.alone
                elif task.result is None:
                    self._charge(
                        stage, task, loss.pod, _death(loss.cause, f"its pod ended: {loss.detail or loss.cause}")
                    )

    def tick(self) -> None:
        """Act on the passing of time, then give work to idle workers."""
        now = self._clock()
        paused, self._ticked = now - self._ticked > _PAUSE_SECONDS, now
        for host in list(self._hosts.values()):
            if paused:
                host.heard = host.heard and now
            elif host.identity.role and host.heard is not None and now - host.heard > SILENCE_SECONDS:
                self.silent.append(host.identity.host)
                self._send(host.peer, messages.Stop())
                self._drop_host(host, suspect=False)
        for attempt in list(self._attempts.values()):
            if paused:
                attempt.advanced = now
            elif error := self._overdue(attempt, now):
                self._dismiss(attempt.worker, "failed")
                self._charge(attempt.stage, attempt.task, attempt.worker.name, error)
        for stage in self.stages if self._settings.speculation else ():
            stage.stragglers = placement.stragglers(stage, self._attempts.values(), now)
        self._unoffered = None
        self.dispatch()

    def dispatch(self) -> None:
        """Between ticks, a worker that was offered nothing is asked again only if a task has come free."""
        unoffered, self._unoffered = self._unoffered, []
        if any(stage.error for stage in self.stages):
            return
        began, required = self._clock(), self._settings.locality_required
        for stage in self.stages:
            if not (self._idle and (stage.waiting or stage.stragglers)):
                continue
            workers = list(self._idle if unoffered is None else filter(self._idle.__contains__, unoffered))
            for worker, task in placement.offers(stage, workers, self.node_rules, required, began):
                self._assign(stage, worker, task)
                if self._clock() - began > _DISPATCH_SECONDS:
                    self._unoffered = None
                    return

    @property
    def has_offers(self) -> bool:
        """Whether another dispatch is due without any news."""
        return self._unoffered is None

    def demand(self) -> list[Demand]:
        counts: Counter[Pool] = Counter()
        for stage in self.stages:
            counts.update({pool: len(queue) for pool, queue in stage.waiting.items()})
            counts.update(task.pool for task in stage.stragglers if len(task.running) == 1)
        counts.update(attempt.task.pool for attempt in self._attempts.values())
        return [Demand(role, rule, tasks) for (role, rule), tasks in counts.items()]

    def busy_hosts(self) -> list[str]:
        return [name for name, host in self._hosts.items() if host.attempts]

    def idle_hosts(self) -> list[str]:
        return [name for name, host in self._hosts.items() if not host.attempts]

    def host_peers(self) -> list[Peer]:
        return [host.peer for host in self._hosts.values()]

    def host_name(self, peer: Peer) -> str | None:
        sender = self._peers.get(peer)
        return sender.identity.host if isinstance(sender, Host) else None

    def _workers(self) -> Iterator[Worker]:
        return (worker for host in self._hosts.values() for worker in host.workers.values())

    def _add_worker(self, worker: Worker, holds: list[str]) -> None:
        if namesake := worker.host.workers.get(worker.name):
            self._drop_worker(namesake, "interrupted")
        self._peers[worker.peer] = worker.host.workers[worker.name] = worker
        worker.host.heard = self._clock()  # It may take a task before its host's first heartbeat.
        worker.forget = [name for name in holds if name not in self._holders]
        self._note_holder(worker, filter(self._holders.__contains__, holds))
        for stage in self.stages if worker.holds else ():
            stage.own[worker] = deque(task for task in stage.tasks if task.cached in worker.holds)
        self._rest(worker)

    def _rest(self, worker: Worker) -> None:
        self._idle[worker] = None
        if self._unoffered is not None:
            self._unoffered.append(worker)

    def _overdue(self, attempt: RunningAttempt, now: float) -> TaskError | None:
        cut_off, heard = attempt.worker.cut_off, attempt.worker.host.heard
        if cut_off is not None and heard is not None and heard - cut_off > _LAST_WORD_SECONDS:
            return _death("Crashed", "its worker lost the connection")
        if now - attempt.advanced > self._settings.task_timeout:
            return _death("Stalled", f"it made no progress for {self._settings.task_timeout:g} s")
        return None

    def _assign(self, stage: TaskSet, worker: Worker, task: TaskState) -> None:
        others = worker.host.attempts
        if others and (task.alone or any(other.task.alone for other in others)):
            return
        now = self._clock()
        attempt = RunningAttempt(next(self._names), stage, task, worker, now, now, speculative=bool(task.running))
        stage.dequeue(task)
        task.running, task.awaits = (*task.running, attempt), None
        worker.attempt = self._attempts[attempt.name] = attempt
        others.add(attempt)
        worker.host.early_deaths = 0
        del self._idle[worker]
        forget, worker.forget = worker.forget, []
        stage.observer.started(attempt)
        order = messages.Assign(attempt.name, stage.build(task.index), forget, task.out_of_memory, self._gap)
        self._send(worker.peer, order)

    def _finished(self, attempt: RunningAttempt, report: messages.Finished) -> None:
        self._rest(attempt.worker)
        self._gap += _GAP_WEIGHT * (report.gap - self._gap)
        if attempt.task.pool[1] == attempt.worker.host.identity.rule:
            attempt.worker.free_since = self._clock()
        if report.result is not None:
            self._win(attempt, report.result)
        elif report.error:
            attempt.worker.forget.append(attempt.name)  # It may have cached its output, or its input, before it failed.
            attempt.worker.holds.update(filter(None, [attempt.task.cached]))
            self._end(attempt, "failed")
            self._charge(attempt.stage, attempt.task, attempt.worker.name, report.error)

    def _win(self, attempt: RunningAttempt, result: TaskResult) -> None:
        stage, task = attempt.stage, attempt.task
        task.result = result
        stage.unfinished -= 1
        stage.durations.append((self._clock() - attempt.started, task.size))
        self._note_holder(attempt.worker, result.held)
        known = len(stage.tasks)
        self._end(attempt, "won", result)
        for added in stage.tasks[known:]:
            stage.unfinished += 1
            stage.enqueue(added)
            self._unoffered = None
        for rival in task.running:
            self._dismiss(rival.worker, "lost")

    def _charge(self, stage: TaskSet, task: TaskState, worker: str, error: TaskError) -> None:
        failure = error.failure
        task.failures += 1
        if failure.reason == "OutOfMemory":
            task.out_of_memory += 1
            task.alone = True
            self._note_memory(task)
        failure.task, failure.split = stage.observer.describe(task, error.step)
        failure.attempt, failure.worker = task.failures, worker
        if not failure.traceback and error.retry:
            failure.message = f"{failure.task} failed: {failure.message}"
        stage.observer.failed(task, failure)
        if not error.retry or task.failures >= self._settings.max_attempts:
            stage.error = stage.error or error

    def _end(self, attempt: RunningAttempt, outcome: Outcome, result: TaskResult | None = None) -> None:
        stage, task = attempt.stage, attempt.task
        del self._attempts[attempt.name]
        attempt.worker.attempt = None
        attempt.worker.host.attempts.remove(attempt)
        task.running = tuple(other for other in task.running if other is not attempt)
        if task.result is None and not task.running:
            stage.enqueue(task, first=True)
        if outcome != "won" or task.alone:
            self._unoffered = None
        stage.observer.ended(attempt, outcome, result)

    def _dismiss(self, worker: Worker, outcome: Outcome) -> None:
        """Its host starts another."""
        self._send(worker.host.peer, messages.Kill(worker.name))
        self._drop_worker(worker, outcome)

    def _worker_died(self, host: Host, name: str, cause: messages.Death, detail: str) -> None:
        worker = host.workers.get(name)
        if worker and (attempt := self._drop_worker(worker, "failed")):
            self._charge(attempt.stage, attempt.task, name, _death(cause, detail))
            return
        host.early_deaths += 1
        # The operator times such pods out, but nobody watches over a local run.
        if host.identity.role is None and host.early_deaths >= _MAX_EARLY_DEATHS:
            failure = Failure(cause, f"workers keep dying before they take a task: {detail}")
            for stage in self.stages:
                stage.error = stage.error or TaskError(failure, retry=False)

    def _drop_worker(self, worker: Worker, outcome: Outcome) -> RunningAttempt | None:
        del self._peers[worker.peer], worker.host.workers[worker.name]
        self._idle.pop(worker, None)
        if attempt := worker.attempt:
            self._end(attempt, outcome)
        return attempt

    def _drop_host(self, host: Host | None, suspect: bool) -> None:
        """Its tasks run again at once. If they may have brought it down, `explain` settles later whether they pay."""
        if host is None:
            return
        del self._peers[host.peer], self._hosts[host.identity.host]
        for worker in list(host.workers.values()):
            if (attempt := self._drop_worker(worker, "interrupted")) and suspect:
                attempt.task.alone = True
                attempt.stage.suspects.setdefault(host.identity.host, []).append(attempt.task)

    def _note_holder(self, worker: Worker, names: Iterable[str]) -> None:
        for name in names:
            worker.holds.add(name)
            if worker not in self._holders.setdefault(name, []):
                self._holders[name].append(worker)

    def _holders_of(self, task: TaskState) -> list[Worker]:
        holders = self._holders.get(task.cached or "", ())
        return [each for each in holders if each.peer in self._peers and each.host.can_run(task.pool)]

    def _note_memory(self, task: TaskState) -> None:
        if task.out_of_memory > self.out_of_memory.get(task.pool[0], 0):
            self.out_of_memory[task.pool[0]] = task.out_of_memory
            self.helpers = ()  # Only the pods of the task's own role are given more memory.
            for host in self._hosts.values():
                host.helps = False


def _death(reason: str, detail: str) -> TaskError:
    if reason == "OutOfMemory":
        detail += ". A single record, an accumulator and whatever the program keeps must fit in memory"
    return TaskError(Failure(reason, detail), retry=True)
