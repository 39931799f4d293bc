"""Keeps the job's progress and history up to date. Nothing here affects what the job computes."""

import copy
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from kubereduce.base.context import Counts, RawCounts, plain_counts
from kubereduce.base.progress import (
    AttemptRecord,
    Failure,
    History,
    KeyCounts,
    Mode,
    Outcome,
    Progress,
    Reused,
    Spot,
    StageRecord,
    Tally,
)
from kubereduce.base.wording import step_name
from kubereduce.engine.protocol.tasks import SKIPPED, TaskResult
from kubereduce.engine.scheduling.counters import Ledger
from kubereduce.engine.scheduling.set_aside import SetAsideBook
from kubereduce.engine.scheduling.work import RunningAttempt, TaskState

_FAILURES_KEPT = 5
_WARNINGS_KEPT = 20
_SKIPPED_KEPT = 10  # Among those, so that bad records crowd out nothing else.
_CHANGES_KEPT = 8
_HOT_KEYS = 5
_CANDIDATES = 128  # Keys or lines that a running stage keeps count of.


class Tracker:
    def __init__(self, name: str, clock: Callable[[], float]) -> None:
        self._name = name
        self._clock = clock
        self._began, self._began_at = clock(), time.time()
        self._stages: list[StageRecord] = []
        self._running: dict[RunningAttempt, AttemptRecord] = {}
        self._open: list[StageRecord] = []
        self._round_goes_on = False  # Whether reducers are still to read a stage's output.
        self._has_reduced = False  # In this round.
        self._read: Counter[tuple[str, int]] = Counter()  # Bytes, by node and locality rule.
        self.progress = Progress()
        self.ledger = Ledger()
        self.set_aside = SetAsideBook()
        self.counts_of_main: RawCounts = defaultdict(int)
        self.tasks_done = 0
        self.warnings_shown = 0  # In a session. They leave room for as many again.

    @property
    def counters(self) -> Counts:
        return self.ledger.totals(plain_counts(self.counts_of_main))

    @property
    def stages(self) -> Sequence[StageRecord]:
        return self._stages

    def start_over(self) -> None:
        spent = self.progress
        self.ledger, self.progress = Ledger(), Progress(traffic=spent.traffic, cpu_seconds=spent.cpu_seconds)
        self.set_aside = SetAsideBook()
        self._has_reduced = False
        self.counts_of_main.clear()
        self._read.clear()

    def begin_stage(
        self, name: str, steps: list[str], tasks: list[TaskState], feeds_reducers: bool, merges: bool = False
    ) -> StageRecord:
        """Stages that run side by side belong to one round, and a merge level to that of its reducers."""
        progress = self.progress
        reduces = any(task.pool[0] == "reduce" for task in tasks)
        if not self._open and (not self._round_goes_on or (reduces and self._has_reduced)):
            self._has_reduced = False
            progress.round, progress.map, progress.reduce = progress.round + 1, Tally(), Tally()
        self._has_reduced |= reduces and not merges
        progress.phase = "Reducing" if reduces else "Mapping"
        for task in tasks:
            self._tally(task).total += 1
            self._tally(task).total_bytes += task.size
        record = StageRecord(name, progress.round, "reduce" if reduces else "map", len(tasks), self._now(), steps=steps)
        record.done = 0
        record.partition_bytes = [task.size for task in tasks if task.pool[0] == "reduce" and not merges]
        self._stages.append(record)
        self._round_goes_on = feeds_reducers or (self._round_goes_on and bool(self._open) and not reduces)
        self._open.append(record)
        self._name_steps()
        return record

    def end_stage(self, stage: StageRecord) -> None:
        stage.ended = self._now()
        for counts in stage.keys.values():
            counts.hottest = dict(Counter(counts.hottest).most_common(_HOT_KEYS))
        self._open = [each for each in self._open if each is not stage]
        self._round_goes_on &= stage.done == stage.tasks  # If `main` catches a failure, its next action starts afresh.
        self._name_steps()

    def added(self, stage: StageRecord, tasks: list[TaskState]) -> None:
        """Tasks that do the rest of another, whose bytes they have taken over."""
        stage.tasks += len(tasks)
        for task in tasks:
            self._tally(task).total += 1

    def started(self, stage: StageRecord, attempt: RunningAttempt) -> None:
        now = self._now()
        record = AttemptRecord(attempt.task.index, attempt.worker.name, now, now, "running", attempt.speculative)
        stage.attempts.append(record)
        self._running[attempt] = record
        self._tally(attempt.task).running += 1

    def ended(self, attempt: RunningAttempt, outcome: Outcome, result: TaskResult | None) -> None:
        record = self._running.pop(attempt)
        record.ended, record.outcome, record.spills = self._now(), outcome, result.spills if result else 0
        self._tally(attempt.task).running -= 1

    def won(self, stage: StageRecord, task: TaskState, node: str, result: TaskResult) -> None:
        self._tally(task).done += 1
        self._tally(task).done_bytes += task.size
        if task.pool[1] is not None:
            self._read[node, task.pool[1]] += task.size
        if result.traffic:
            self.progress.traffic += result.traffic
        self.progress.cpu_seconds += result.cpu_seconds
        stage.pairs_in += result.pairs_in
        stage.pairs_out += result.pairs
        stage.combined |= result.combined
        stage.done = (stage.done or 0) + 1
        for what, counts in (result.keys or {}).items():
            stage.keys[what] = _pooled_keys(stage.keys.get(what, KeyCounts()), counts)
        if result.spots:
            stage.spots = _pooled_spots([*stage.spots, *result.spots])
        for warning in result.warnings or ():
            self.warn(warning)

    def ran(self, stage: StageRecord, step: str, mode: Mode) -> None:
        total = stage.modes.setdefault(step, Mode())
        total.in_columns += mode.in_columns
        total.interpreted += mode.interpreted
        total.reason = total.reason or mode.reason

    def reused(self, stage: StageRecord, tasks: int, changed: str) -> None:
        stage.reused, stage.changed = tasks, changed
        before = self.progress.reused or Reused()
        changes = list(dict.fromkeys(filter(None, [*before.changes, changed])))[:_CHANGES_KEPT]
        self.progress.reused = Reused(before.tasks + tasks, before.planned + stage.tasks, changes)

    def warn(self, warning: str) -> None:
        waiting = self.progress.warnings[self.warnings_shown :]
        if warning.startswith(SKIPPED) and sum(each.startswith(SKIPPED) for each in waiting) >= _SKIPPED_KEPT:
            return
        if warning not in self.progress.warnings and len(waiting) < _WARNINGS_KEPT:
            self.progress.warnings.append(warning)

    def failed(self, task: TaskState, failure: Failure) -> None:
        self._tally(task).failed += 1
        self.progress.failures = [*self.progress.failures, failure][-_FAILURES_KEPT:]

    def snapshot(self, node_rules: Mapping[str, Sequence[int]]) -> Progress:
        """A copy that other threads may keep."""
        progress = self.progress
        return replace(
            progress,
            map=copy.copy(progress.map),
            reduce=copy.copy(progress.reduce),
            warnings=list(progress.warnings),
            counters=self.counters,
            ruled_bytes=self._read.total(),
            local_bytes=sum(size for (node, rule), size in self._read.items() if rule in node_rules.get(node, ())),
        )

    def history(self, progress: Progress) -> History:
        now = self._now()
        for record in self._running.values():
            record.ended = now
        return History(self._name, self._began_at, now, progress, list(self._stages))

    def _name_steps(self) -> None:
        """Stages that run side by side share a tally, so it names the first step of each."""
        for role, tally in (("map", self.progress.map), ("reduce", self.progress.reduce)):
            if chains := [stage.steps for stage in self._open if stage.role == role]:
                firsts = dict.fromkeys(step for steps in chains for step in steps[:1])
                tally.step = step_name(list(firsts) if len(firsts) > 1 else chains[0])

    def _tally(self, task: TaskState) -> Tally:
        return self.progress.map if task.pool[0] == "map" else self.progress.reduce

    def _now(self) -> float:
        return round(self._clock() - self._began, 4)


def _pooled_keys(total: KeyCounts, counts: KeyCounts) -> KeyCounts:
    total.pairs += counts.pairs
    for key, pairs in counts.hottest.items():
        total.hottest[key] = total.hottest.get(key, 0) + pairs
    if len(total.hottest) > 2 * _CANDIDATES:
        total.hottest = dict(Counter(total.hottest).most_common(_CANDIDATES))
    return total


def _pooled_spots(spots: list[Spot]) -> list[Spot]:
    seconds: defaultdict[tuple[str, str], float] = defaultdict(float)
    for spot in spots:
        seconds[spot.step, spot.line] += spot.seconds
    longest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:_CANDIDATES]
    return [Spot(*place, round(seconds[place], 3)) for place in longest]
