"""Runs a stage's tasks, taking from the journal whatever an earlier coordinator finished.

A stage is known by a fingerprint of its code, its inputs and its sink. Inputs are named after the attempts that made
them, so once a replay diverges every stage downstream differs too, and old results are never mixed with new ones.
"""

import contextlib
import hashlib
import pickle
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator

import msgspec

from kubereduce.base import errors
from kubereduce.base.progress import Failure, Outcome
from kubereduce.base.sizes import MIB
from kubereduce.base.wording import step_name
from kubereduce.capture import randomness
from kubereduce.engine.actions import cuts
from kubereduce.engine.actions.law_checks import LawChecks
from kubereduce.engine.actions.reusing import StageReuse
from kubereduce.engine.planning.binding import Product
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.pieces import Branch, Held
from kubereduce.engine.planning.sizing import require_few_enough
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.recovery.journal import Failed, Journal, Won
from kubereduce.engine.recovery.reuse import Reuse
from kubereduce.engine.scheduling.dispatcher import Dispatcher
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.scheduling.work import RunningAttempt, TaskSet, TaskState
from kubereduce.engine.settings import Settings
from kubereduce.io.formats.line_numbers import with_line_numbers
from kubereduce.io.storage import Storage
from kubereduce.io.storage.scratch import HEADER_BYTES, Stored
from kubereduce.io.storage.shelf import is_kept
from kubereduce.pairs.keys import comparable

_INLINE_BYTES_A_STAGE = 32 * MIB


class StartOver(BaseException):
    """A replay has diverged and needs data that was already deleted. No Exception, so that `main` lets it pass."""


class LostResult(StartOver):
    """A kept result proved damaged or missing only when it was read. What the job has done since is kept too."""


class WouldRun(BaseException):
    """A job that only looks at what is kept has come to a task that is not."""


class Stages:
    def __init__(
        self,
        dispatcher: Dispatcher,
        tracker: Tracker,
        journal: Journal,
        storage: Storage,
        settings: Settings,
        unused_blobs: deque[str],
    ) -> None:
        self._dispatcher = dispatcher
        self._tracker = tracker
        self._journal = journal
        self._storage = storage
        self._settings = settings
        self._unused_blobs = unused_blobs
        self._released: deque[list[Stored]] = deque()
        self._occurrences: Counter[str] = Counter()
        self._law_checks = LawChecks(settings.laws)
        self._actions = 0
        self.reuse: Reuse | None = None  # It can be made only once the program is loaded.

    @contextlib.contextmanager
    def action(self) -> Iterator[None]:
        """If it fails, what its stages counted is taken back."""
        self._actions += 1
        finished = False
        try:
            yield
            finished = True
        except errors.KeptResultLost:
            if self._settings.is_session:  # Its cells cannot be run again from here.
                raise
            raise LostResult from None
        finally:
            with self._dispatcher.lock:
                self._tracker.ledger.settle(finished)
                self._tracker.set_aside.settle(finished)
            if not finished:  # Or a broken law would pass once it had been tried often enough.
                self._law_checks = LawChecks(self._settings.laws)

    def hold(self, objects: Iterable[Stored | None]) -> Held:
        return Held(objects, self._released)

    def run(self, stage: Stage, branches: list[Branch], window: slice | None = None) -> Product:
        """`window` runs only some of the tasks."""
        run = self.start(stage, branches, window)
        try:
            self.first_to_end([run])
        except BaseException:
            self.end(run)
            raise
        return self.finish(run)

    def start(self, stage: Stage, branches: list[Branch], window: slice | None = None) -> "StageRun":
        self._free_unused()
        run = StageRun(self._tracker, self._journal, self._settings, self._law_checks, stage, branches, window)
        self._occurrences[run.key] += 1
        run.key += f"-{self._occurrences[run.key]}"
        run.stream = f"{self._actions} {stage.key}"
        if self.reuse and self.reuse.takes_results:
            run.look_up(self.reuse, stage)
        with self._dispatcher.lock:
            try:
                run.begin()
                self._dispatcher.start(run.tasks)
            except BaseException:
                self.end(run)
                raise
        return run

    def first_to_end(self, runs: Collection["StageRun"]) -> "StageRun":
        if (
            self.reuse
            and self.reuse.looks_only
            and self.reuse.takes_results
            and not any(run.tasks.has_ended for run in runs)
        ):
            raise WouldRun
        self._dispatcher.wait(lambda: any(run.tasks.has_ended for run in runs))
        return min((run for run in runs if run.tasks.has_ended), key=lambda run: not run.tasks.error)

    def finish(self, run: "StageRun") -> Product:
        """Of a stage that has ended. Raises if it failed."""
        error = run.tasks.error
        self.end(run)
        if error and run.last_straw:
            split = pickle.loads(run.last_straw.split)
            error.failure.message = with_line_numbers(error.failure.message, self._storage, split)
        if error:
            raise _as_exception(error)
        self.hold(run.leftovers())
        by_flow = run.results()
        return Product(by_flow, self.hold(result.stored for results in by_flow for result in results), run.merges)

    def end(self, run: "StageRun") -> None:
        with self._dispatcher.lock:
            try:
                if run.tasks in self._dispatcher.scheduler.stages:
                    self._dispatcher.stop(run.tasks)
            finally:
                run.end()

    def _free_unused(self) -> None:
        scheduler, blobs = self._dispatcher.scheduler, self._unused_blobs
        with self._dispatcher.lock:
            scheduler.release_blobs([blobs.popleft() for _ in range(len(blobs))])
            objects = [stored for _ in range(len(self._released)) for stored in self._released.popleft()]
            scheduler.release_objects(stored.name for stored in objects)
        stored_apart = (each for each in objects if each.inline is None or _is_relayed(each, self._settings))
        if names := [stored.name for stored in stored_apart if not is_kept(stored.name)]:
            self._journal.free(names)


class StageRun:
    """It observes the scheduler, and passes what happens on to the journal and the tracker."""

    def __init__(
        self,
        tracker: Tracker,
        journal: Journal,
        settings: Settings,
        law_checks: LawChecks,
        stage: Stage,
        branches: list[Branch],
        window: slice | None,
    ) -> None:
        self._tracker = tracker
        self._journal = journal
        self._max_attempts = settings.max_attempts
        self._law_checks = law_checks
        self._name, self._steps, self._sink = stage.name, stage.labels, stage.sink
        self.merges = isinstance(stage.sink, tasks.Merge)
        self._stage_key = stage.key
        self._label_of = stage.labeller()
        self._branches = branches
        self._is_partial = window is not None
        require_few_enough(sum(len(branch.pieces) for branch in branches))
        places = [(number, at) for number, branch in enumerate(branches) for at in range(len(branch.pieces))]
        self._places = places[window] if window else places
        self._pieces = [branches[number].pieces[at] for number, at in self._places]
        self._states = [
            TaskState(index, (piece.role, piece.rule), piece.size, piece.cached)
            for index, piece in enumerate(self._pieces)
        ]
        self._cuts: dict[TaskState, cuts.Cut] = {}  # For each task that has a share in one.
        self._slots = (
            {} if settings.is_trial else {"map": settings.slots, "reduce": settings.reduce_slots or settings.slots}
        )
        self._size = sum(piece.size for piece in self._pieces)
        self._settings = settings
        self._inline_bytes = settings.tuning.relay_bytes if self._may_relay() else settings.tuning.inline_bytes
        self.tasks = TaskSet(self._states, self._build, self, getattr(stage.sink, "partitions", 0))
        self.last_straw: tasks.ReadSplit | None = None  # Its bad records were too many, with those of other tasks.
        self.stream = ""  # Names its random numbers.
        self._shared_states, self._is_unseeded = randomness.shared_states(), randomness.is_unseeded()
        self._reuse: StageReuse | None = None
        layout = [(branch.steps, len(branch.pieces)) for branch in branches]
        self.key = hashlib.sha256(
            msgspec.msgpack.encode((stage.sink, layout, [piece.identity for piece in self._pieces]))
        ).hexdigest()[:24]

    def look_up(self, reuse: Reuse, stage: Stage) -> None:
        self._reuse = StageReuse(reuse, stage, self._pieces, self._whole)
        self.key += "-kept"  # Such tasks are cut in another way, which a replay must not mistake.

    def begin(self) -> None:
        feeds_reducers, is_level = self.tasks.reducers > 0, isinstance(self._sink, tasks.Merge | tasks.Recombine)
        self._record = self._tracker.begin_stage(self._name, self._steps, self._states, feeds_reducers, is_level)
        self._tracker.set_aside.action_writes |= isinstance(self._sink, tasks.WritePart)
        self._replay()

    def end(self) -> None:
        self._tracker.end_stage(self._record)
        del self.tasks  # It refers back to this, and the cycle would keep the stage's inputs from being freed.

    def results(self) -> list[list[TaskResult]]:
        """The winners' results, by flow."""
        by_flow: list[list[TaskResult]] = [[] for _ in self._branches]
        for (number, _), task in zip(self._places, self._states, strict=False):
            by_flow[number] += cut.results() if (cut := self._cuts.get(task)) else filter(None, [task.result])
        if not self._is_partial:
            _require_comparable_keys([task.result for task in self._states if task.result])
        return by_flow

    def leftovers(self) -> list[Stored]:
        """What its tasks have stored only for each other."""
        return [stored for task, cut in self._cuts.items() if task is cut.head for stored in cut.leftovers()]

    def describe(self, task: TaskState, step: str) -> tuple[str, str]:
        piece = self._pieces[index := self._planned(task)]
        name = f"{piece.role} task {index} of {self._label_of(step) if step else step_name(self._steps)}"
        return (f"{name}, on {piece.label}" if piece.label else name), piece.split

    def started(self, attempt: RunningAttempt) -> None:
        self._tracker.started(self._record, attempt)

    def ended(self, attempt: RunningAttempt, outcome: Outcome, result: TaskResult | None) -> None:
        self._tracker.ended(attempt, outcome, result)
        if result:
            node = attempt.worker.host.identity.node
            record = self._journal.relay if _is_relayed(result.stored, self._settings) else self._journal.record
            record(Won(self.key, attempt.task.index, node, result))
            self._tracker.tasks_done += 1
            self._count(attempt.task, node, result)

    def failed(self, task: TaskState, failure: Failure) -> None:
        self._journal.record(Failed(self.key, task.index, failure))
        self._tracker.failed(task, failure)

    def _may_relay(self) -> bool:
        """Not where a merge level could pay: a replay, which finds the outputs stored, would then plan otherwise."""
        tuning, sink = self._settings.tuning, self._sink
        return (
            self._journal.incarnation > 0
            and not self._settings.reuse
            and tuning.relay_bytes > tuning.inline_bytes
            and isinstance(sink, tasks.Partition)
            and len(self._pieces) * sink.partitions < tuning.merge_saves_reads
            and all(piece.cached or piece.role == "reduce" for piece in self._pieces)
        )

    def _planned(self, task: TaskState) -> int:
        """The index of the task that it is, or was cut from."""
        return self._cuts[task].head.index if task in self._cuts else task.index

    def _build(self, index: int) -> tasks.Task:
        state = self._states[index]
        task = self._whole(planned := self._planned(state))
        task = self._reuse.prepared(planned, task) if self._reuse else task
        task.is_unseeded = self._is_unseeded
        if cut := self._cuts.get(state):
            return cut.task(state, task)
        if cuts.can_be_cut(task) and not (task.keeping and task.keeping.divides_anew):
            task.slots = cuts.slots_for(state.size, self._size, len(self._pieces), self._slots.get(state.pool[0], 0))
        return task

    def _whole(self, index: int) -> tasks.Task:
        steps = list(self._branches[self._places[index][0]].steps)
        sink = self._sink
        if isinstance(sink, tasks.Partition | tasks.Fold):
            sink = msgspec.structs.replace(sink, counter=f"{sink.counter}.{self._places[index][0]}")
        elif isinstance(sink, tasks.UploadPart):
            sink = msgspec.structs.replace(sink, index=index)
        stream = f"{self.stream} {self._places[index]}"
        source = self._pieces[index].source()
        number, position = self._places[index]
        check = self._law_checks.for_task(self.key, source, sink, position, len(self._branches[number].pieces))
        inline_limit = min(self._inline_bytes, _INLINE_BYTES_A_STAGE // len(self._states))
        return tasks.Task(source, steps, sink, inline_limit, check, stream, self._shared_states)

    def _replay(self) -> None:
        past = self._journal.past
        for entry in past.stages.pop(self.key, ()):
            task = self._states[entry.task]
            if isinstance(entry, Won):
                task.result = entry.result
                self._count(task, entry.node, entry.result)
                continue
            task.failures += 1
            task.out_of_memory += entry.failure.reason == "OutOfMemory"
            task.alone |= entry.failure.reason in ("OutOfMemory", "Crashed")
            self._tracker.failed(task, entry.failure)
            if task.failures >= self._max_attempts:
                self.tasks.error = tasks.TaskError(entry.failure, retry=False)
        if self._reuse:
            self._take_kept(self._reuse)
        if past.freed and any(task.result is None for task in self._states):
            for branch in self._branches:
                for need in branch.needs:
                    if isinstance(need, Held) and any(stored.name in past.freed for stored in need.objects):
                        raise StartOver

    def _take_kept(self, reuse: StageReuse) -> None:
        """The journal has precedence, since later stages in it were made from its results."""
        self._tracker.reused(self._record, reuse.reused, reuse.changed)
        for index, result in reuse.results.items():
            if (task := self._states[index]).result is None:
                task.result = result
                self._count(task, "", result)

    def _count(self, task: TaskState, node: str, result: TaskResult) -> None:
        tracker = self._tracker
        self._law_checks.drop_repeated_findings(result)
        if result.rest and task not in self._cuts:
            keeps = bool(self._reuse and self._reuse.keeps(task.index))
            self._cuts[task] = cuts.Cut(task, tasks.gathers(self._sink, keeps))
        counts = result.counts
        if cut := self._cuts.get(task):
            added, counts = cut.follow(task, len(self._states)), cut.counts_with(task)
            self._states += added
            self._cuts |= dict.fromkeys(added, cut)
            tracker.added(self._record, added)
            result = result if cut.reaches_sink(task) else msgspec.structs.replace(result, pairs=0)
        tracker.won(self._record, task, node, result)
        for counter, mode in (result.modes or {}).items():
            tracker.ran(self._record, self._label_of(counter), mode)
        number, at = self._places[index := self._planned(task)]
        if result.set_aside:
            computed = cut.computed() if cut else [result]
            self.tasks.error = self.tasks.error or tracker.set_aside.record((self._stage_key, number), at, computed)
        if not counts or isinstance(self._sink, tasks.Recombine):  # A job without reuse would not count those.
            return
        tracker.ledger.record(at, counts, self._is_partial)
        counter, allowed = self._branches[number].max_bad_records or ("", 0)
        if tracker.ledger.of_step(counter, tasks.BAD_RECORDS) > allowed and not self.tasks.error:
            warnings = [*(result.warnings or ()), *tracker.progress.warnings]
            latest = next((each for each in warnings if each.startswith(tasks.SKIPPED)), "").removeprefix(tasks.SKIPPED)
            failure = Failure("InputError", f"{latest} ({tasks.bad_record_advice(allowed)})")
            self.tasks.error = tasks.TaskError(failure, retry=False)
            source = self._pieces[index].source()
            self.last_straw = source if isinstance(source, tasks.ReadSplit) else None


def _is_relayed(stored: Stored | None, settings: Settings) -> bool:
    return bool(
        stored
        and stored.inline
        and not is_kept(stored.name)
        and stored.size > settings.tuning.inline_bytes + HEADER_BYTES
    )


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
