"""Runs branches into a sink as one stage, taking from the journal whatever an earlier coordinator finished.

A stage is known by a fingerprint of its code, its inputs and its sink. Inputs are named after the attempts that made
them, so once a replay diverges every stage downstream differs too, and old results are never mixed with new ones.
"""

import contextlib
import hashlib
import pickle
from collections import Counter, deque
from collections.abc import Iterable

import msgspec

from kubereduce.base import errors
from kubereduce.base.progress import Failure, Outcome
from kubereduce.base.sizes import MIB
from kubereduce.capture import randomness
from kubereduce.engine.actions.law_checks import LawChecks
from kubereduce.engine.planning.pieces import Branch, Held
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.recovery.journal import Failed, Won
from kubereduce.engine.scheduling.hub import Hub
from kubereduce.engine.scheduling.work import Attempt, Stage, TaskState
from kubereduce.engine.settings import Settings
from kubereduce.io.storage.scratch import Stored
from kubereduce.pairs.keys import comparable

MAX_TASKS = 1_000_000
_INLINE_BYTES_A_STAGE = 32 * MIB


class StartOver(BaseException):
    """A replay has diverged and needs data that was already deleted. No Exception, so that `main` lets it pass."""


def require_few_enough(count: int) -> None:
    if count > MAX_TASKS:
        raise errors.UsageError(
            f"a round would have {count:,} tasks, and the limit is {MAX_TASKS:,}: use larger splits "
            "(--split-size, or split_size where the read sets its own), fewer partitions, or fewer datasets in a union"
        )


class Stages:
    def __init__(self, hub: Hub, settings: Settings) -> None:
        self._hub = hub
        self._settings = settings
        self._released: deque[list[Stored]] = deque()
        self._occurrences: Counter[str] = Counter()
        self._law_checks = LawChecks(settings.laws)
        self._streams = 0

    def hold(self, objects: Iterable[Stored | None]) -> Held:
        return Held(objects, self._released)

    def run(
        self, name: str, branches: list[Branch], sink: tasks.Sink, window: slice | None = None, reducers: int = 0
    ) -> list[TaskResult]:
        """The winners' results, in order. `window` runs only some of the tasks. `reducers` will read the output."""
        self._free_unused()
        run = _Run(self._hub, self._settings, name, branches, sink, window)
        self._occurrences[run.key] += 1
        run.key += f"-{self._occurrences[run.key]}"
        self._streams += name != "scan"  # A replay skips those.
        run.stream = self._streams
        run.law_checks = self._law_checks
        return run.results(reducers)

    def _free_unused(self) -> None:
        blobs = self._hub.blobs.released
        self._hub.scheduler.release_blobs([blobs.popleft() for _ in range(len(blobs))])
        while self._released:
            objects = self._released.popleft()
            self._hub.scheduler.release_objects(stored.name for stored in objects)
            if names := [stored.name for stored in objects if stored.inline is None]:
                self._hub.journal.free(names)


class _Run:
    """One stage. It observes the scheduler, and passes what happens on to the journal and the tracker."""

    def __init__(
        self, hub: Hub, settings: Settings, name: str, branches: list[Branch], sink: tasks.Sink, window: slice | None
    ) -> None:
        self._hub = hub
        self._settings = settings
        self._name = name
        self._branches = branches
        self._sink = sink
        self._is_partial = window is not None
        require_few_enough(sum(len(branch.pieces) for branch in branches))
        places = [(number, at) for number, branch in enumerate(branches) for at in range(len(branch.pieces))]
        self._places = places[window] if window else places
        self._pieces = [branches[number].pieces[at] for number, at in self._places]
        self._tasks = [
            TaskState(index, (piece.role, piece.rule), piece.size, piece.cached)
            for index, piece in enumerate(self._pieces)
        ]
        self._inline_limit = min(settings.tuning.inline_bytes, _INLINE_BYTES_A_STAGE // max(len(self._tasks), 1))
        self._stage = Stage(self._tasks, self._build, self)
        self.law_checks = LawChecks("off")
        self.stream = 0
        self._shared_states = randomness.shared_states()
        layout = [(branch.steps, len(branch.pieces)) for branch in branches]
        self.key = hashlib.sha256(
            msgspec.msgpack.encode((sink, layout, [piece.identity for piece in self._pieces]))
        ).hexdigest()[:24]

    def results(self, reducers: int) -> list[TaskResult]:
        tracker = self._hub.tracker
        tracker.begin_stage(self._name, self._tasks, feeds_reducers=reducers > 0)
        try:
            self._replay()
            self._hub.run(self._stage, reducers)
            if self._stage.error:
                raise _as_exception(self._stage.error)
        finally:
            tracker.end_stage()
            del self._stage  # It refers back to this, and the cycle would keep the stage's inputs from being freed.
        results = [task.result for task in self._tasks if task.result]
        if not self._is_partial:
            _require_comparable_keys(results)
        return results

    def describe(self, task: TaskState) -> tuple[str, str]:
        piece = self._pieces[task.index]
        name = f"{piece.role} task {task.index} of round {self._hub.tracker.progress.round}"
        return (f"{name} ({piece.label})" if piece.label else name), piece.split

    def started(self, attempt: Attempt) -> None:
        self._hub.tracker.started(attempt)

    def ended(self, attempt: Attempt, outcome: Outcome, result: TaskResult | None) -> None:
        self._hub.tracker.ended(attempt, outcome, result)
        if result:
            node = attempt.worker.host.identity.node
            self._hub.journal.record(Won(self.key, attempt.task.index, node, result))
            self._hub.tracker.tasks_done += 1
            self._count(attempt.task, node, result)

    def failed(self, task: TaskState, failure: Failure) -> None:
        self._hub.journal.record(Failed(self.key, task.index, failure))
        self._hub.tracker.failed(task, failure)

    def _build(self, index: int) -> tasks.Task:
        steps = list(self._branches[self._places[index][0]].steps)
        sink = self._sink
        if isinstance(sink, tasks.Partition | tasks.Fold):
            sink = msgspec.structs.replace(sink, counter=f"{sink.counter}.{self._places[index][0]}")
        stream = f"{self.stream} {self._places[index]}"
        source = self._pieces[index].source()
        number, position = self._places[index]
        check = self.law_checks.for_task(self.key, source, sink, position, len(self._branches[number].pieces))
        return tasks.Task(source, steps, sink, self._inline_limit, check, stream, self._shared_states)

    def _replay(self) -> None:
        past = self._hub.journal.past
        for entry in past.stages.pop(self.key, ()):
            task = self._tasks[entry.task]
            if isinstance(entry, Won):
                task.result = entry.result
                self._count(task, entry.node, entry.result)
                continue
            task.failures += 1
            task.out_of_memory += entry.failure.reason == "OutOfMemory"
            task.alone |= entry.failure.reason in ("OutOfMemory", "Crashed")
            self._hub.tracker.failed(task, entry.failure)
            if task.failures >= self._settings.max_attempts:
                self._stage.error = tasks.TaskError(entry.failure, retry=False)
        if past.freed and any(task.result is None for task in self._tasks):
            for branch in self._branches:
                for need in branch.needs:
                    if isinstance(need, Held) and any(stored.name in past.freed for stored in need.objects):
                        raise StartOver

    def _count(self, task: TaskState, node: str, result: TaskResult) -> None:
        tracker = self._hub.tracker
        self.law_checks.drop_repeated_findings(result)
        tracker.won(task, node, result)
        if not result.counts:
            return
        number, at = self._places[task.index]
        tracker.ledger.record(at, result.counts, self._is_partial)
        counter, allowed = self._branches[number].max_bad_records or ("", 0)
        if tracker.ledger.of_step(counter, tasks.BAD_RECORDS) > allowed and not self._stage.error:
            warnings = [*(result.warnings or ()), *tracker.progress.warnings]
            latest = next((each for each in warnings if each.startswith(tasks.SKIPPED)), "").removeprefix(tasks.SKIPPED)
            failure = Failure("InputError", f"{latest} ({tasks.bad_record_advice(allowed)})")
            self._stage.error = tasks.TaskError(failure, retry=False)


def _as_exception(error: tasks.TaskError) -> errors.KubereduceError:
    failure = error.failure
    kind = getattr(errors, failure.reason, None)
    if isinstance(kind, type) and issubclass(kind, errors.KubereduceError) and kind is not errors.JobFailed:
        ours: errors.KubereduceError = kind(failure.message)
        ours.failure = failure
        return ours
    exception = errors.JobFailed(failure)
    with contextlib.suppress(Exception):  # Not every exception survives pickling.
        exception.__cause__ = pickle.loads(error.exception)
    return exception


def _require_comparable_keys(results: list[TaskResult]) -> None:
    sides: dict[str, tuple[list[object], list[object]]] = {}
    for join, is_left, kind in (each for result in results for each in result.key_kinds or ()):
        kinds = sides.setdefault(join, ([], []))[0 if is_left else 1]
        kinds += [] if kind in kinds else [kind]
    for left, right in sides.values():
        if left and right and not any(comparable(one, other) for one in left for other in right):
            names = [" or ".join(map(_spelled, kinds)) for kinds in (left, right)]
            raise errors.ProgramError(
                f"the join can match nothing: its left keys are of type {names[0]}, and its right keys {names[1]}. "
                "Convert one side, or give a CSV column its type with types="
            )


def _spelled(kind: object) -> str:
    return f"({', '.join(map(_spelled, kind))})" if isinstance(kind, list | tuple) else str(kind)
