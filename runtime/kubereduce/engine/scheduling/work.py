"""A stage's tasks and their attempts, and the hosts and workers that run them, as the scheduler sees them."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Protocol

from kubereduce.base.progress import Failure, Outcome, Role
from kubereduce.engine.protocol.messages import Enlist
from kubereduce.engine.protocol.tasks import Task, TaskError, TaskResult

Peer = Hashable  # A connection.
Pool = tuple[Role, int | None]  # The pods that a task is meant for: a role, and a locality rule.


@dataclass(slots=True, eq=False)
class TaskState:
    index: int
    pool: Pool
    size: int
    cached: str | None  # The cached object that it reads.
    result: TaskResult | None = None
    failures: int = 0
    out_of_memory: int = 0
    alone: bool = False  # It may have crashed a pod, so it gets one to itself.
    awaits: Host | None = None  # The pod that is left to run empty for it.
    running: tuple[RunningAttempt, ...] = ()


@dataclass(slots=True, eq=False)
class RunningAttempt:
    name: str
    stage: TaskSet
    task: TaskState
    worker: Worker
    started: float
    advanced: float
    speculative: bool


@dataclass(slots=True, eq=False)
class Host:
    identity: Enlist
    peer: Peer
    helps: bool = False  # With the other role's tasks.
    heard: float | None = None  # None while it installs the program's packages.
    early_deaths: int = 0  # Of workers that had no task, since one last got one.
    attempts: set[RunningAttempt] = field(default_factory=set)
    workers: dict[str, Worker] = field(default_factory=dict)

    def can_run(self, pool: Pool) -> bool:
        role, rule = pool
        return self.identity.role in (None, role) or (self.helps and rule is None)


@dataclass(slots=True, eq=False)
class Worker:
    name: str
    host: Host
    peer: Peer
    free_since: float  # When it last ended a task of its own pool.
    attempt: RunningAttempt | None = None
    holds: set[str] = field(default_factory=set)  # The cached objects that it may have in memory.
    forget: list[str] = field(default_factory=list)  # Released names that it has not been told yet.
    cut_off: float | None = None  # When its connection ended.


class Observer(Protocol):
    def describe(self, task: TaskState, step: str) -> tuple[str, str]:
        """The task's name in a message, after `step` if that is a counter, and the argument that reruns its split."""

    def started(self, attempt: RunningAttempt) -> None: ...

    def ended(self, attempt: RunningAttempt, outcome: Outcome, result: TaskResult | None) -> None: ...

    def failed(self, task: TaskState, failure: Failure) -> None: ...


@dataclass(eq=False)
class TaskSet:
    """A stage, as the scheduler sees it."""

    tasks: list[TaskState]  # The observer may add to them as it hears of a winner.
    build: Callable[[int], Task]
    observer: Observer
    reducers: int = 0  # The tasks that will read its output.
    started: float = 0
    unfinished: int = 0
    waiting: dict[Pool, OrderedDict[TaskState, None]] = field(default_factory=dict)
    stragglers: list[TaskState] = field(default_factory=list)  # Each may have a speculative copy.
    durations: list[tuple[float, int]] = field(default_factory=list)  # Seconds and size of the won attempts.
    suspects: dict[str, list[TaskState]] = field(default_factory=dict)  # Ran in a pod that vanished without a word.
    leavers: dict[str, list[TaskState]] = field(default_factory=dict)  # Ran in a pod that was told to stop.
    own: dict[Worker, deque[TaskState]] = field(default_factory=dict)  # Waiting tasks whose input each one holds.
    error: TaskError | None = None

    @property
    def has_ended(self) -> bool:
        return bool(self.error) or not self.unfinished

    def enqueue(self, task: TaskState, first: bool = False) -> None:
        queue = self.waiting.setdefault(task.pool, OrderedDict())
        queue[task] = None
        queue.move_to_end(task, last=not first)

    def dequeue(self, task: TaskState) -> None:
        if self.is_waiting(task):
            del self.waiting[task.pool][task]
            if not self.waiting[task.pool]:
                del self.waiting[task.pool]

    def is_waiting(self, task: TaskState) -> bool:
        return task in self.waiting.get(task.pool, ())
