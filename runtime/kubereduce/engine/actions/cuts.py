"""A task that has ended early, and the tasks that do the rest. They follow from its result, so a replay has the same.

Where the pairs go to a shuffle, a fold or `main`, the portions' results take the task's place, in order. A part file, a
cached piece or a sort's sample must not show where a cut fell, so there one more task gathers the pairs into the sink.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from kubereduce.base.context import Counts
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import PackedCounts, Portion, TaskResult
from kubereduce.engine.recovery import kept
from kubereduce.engine.scheduling.work import TaskState
from kubereduce.io.storage.scratch import Stored

_OVER_ITS_SHARE = 1.25


def slots_for(size: int, stage_size: int, stage_tasks: int, slots: int) -> int:
    """How many slots a task may be cut for. With 0, the stage's other tasks keep them busy."""
    share = slots * size / max(stage_size, 1)
    return max(math.ceil(share), 2) if stage_tasks < slots or share > _OVER_ITS_SHARE else 0


def can_be_cut(task: tasks.Task) -> bool:
    """Whether it calls the program, and only a record, a key or a set number of rows at a time."""
    match task.sink:
        case tasks.Collect(limit=int()) | tasks.Weigh() | tasks.SurveyColumns(pairs="drop" | "merge"):
            return False
    reduces, steps = isinstance(task.source, tasks.ReadGroups), task.steps
    if steps and isinstance(steps[0], tasks.MapFewRows) and not reduces:
        steps = steps[1:]  # Anywhere else, a cut would move the bounds of its frames.
    are_maps = all(isinstance(step, tasks.Maps) or getattr(step, "how", "") == "map" for step in steps)
    return are_maps and bool(task.steps or reduces)


@dataclass(eq=False)
class Cut:
    head: TaskState  # The task that was planned, and ended early.
    is_gathered: bool
    _portions: dict[TaskState, Portion] = field(default_factory=dict)
    _followers: dict[TaskState, list[TaskState]] = field(default_factory=dict)  # Of each task that ended early.
    _unfinished: int = 1
    _last: TaskState | None = None  # It gathers, or does the whole task again.
    _is_void: bool = False  # Whether the program proved to keep state, so that the cut would show.
    _counts: dict[str, Counts] = field(default_factory=dict)

    def follow(self, won: TaskState, index: int) -> list[TaskState]:
        """The tasks that come of this one's result, numbered from `index`."""
        assert won.result
        if won is self._last:
            return []
        self._is_void |= won.result.has_state
        added = self._followers[won] = []
        for portion in () if self._is_void else won.result.rest or ():
            added.append(_like(won, index + len(added), int(won.size * portion.share)))
            self._portions[added[-1]] = portion
        won.size -= sum(each.size for each in added)
        self._unfinished += len(added) - 1
        if self._unfinished or not (self.is_gathered or self._is_void):
            return added
        self._last = _like(self.head, index, 0)
        return [self._last]

    def task(self, state: TaskState, whole: tasks.Task) -> tasks.Task:
        if portion := self._portions.get(state):
            if self._is_void:
                return tasks.Task(tasks.ReadFrames([]), [], tasks.Count())
            sink = tasks.stand_in_sink(whole) if self.is_gathered else whole.sink
            stream = f"{whole.stream} {state.index}"
            return replace(whole, sink=sink, stream=stream, slots=portion.slots, portion=portion, keeping=None)
        if self._is_void:
            return whole
        read = tasks.ReadTables if isinstance(tasks.stand_in_sink(whole), tasks.StoreTables) else tasks.ReadFrames
        source = read([each.extent() for each in self.leftovers()])
        return replace(whole, source=source, steps=[], keeping=self._keeping(whole.keeping))

    def counts_with(self, won: TaskState) -> dict[str, PackedCounts]:
        """Those of the whole task so far. Ask once for each winner."""
        assert won.result
        if won is self._last and self._is_void:
            self._counts = {step: {} for step in self._counts}
        for step, counts in (won.result.counts or {}).items():
            totals = self._counts.setdefault(step, {})
            for name, n in tasks.unpacked(counts).items():
                totals[name] = totals.get(name, 0) + n
        return {step: tasks.packed(counts) for step, counts in self._counts.items()}

    def reaches_sink(self, state: TaskState) -> bool:
        return not self.is_gathered or state is self._last

    def results(self) -> list[TaskResult]:
        """What stands for the whole task's."""
        return [each.result for each in ([self._last] if self._last else self._in_order(self.head)) if each.result]

    def computed(self) -> list[TaskResult]:
        """Those so far that have run the steps on its records, in order."""
        if self._is_void and self._last and self._last.result:
            return self.results()
        return [each.result for each in self._in_order(self.head) if each.result]

    def leftovers(self) -> list[Stored]:
        """What was stored, and is none of the results."""
        states = self._in_order(self.head) if self._last else ()
        return [each.result.stored for each in states if each.result and each.result.stored]

    def _in_order(self, first: TaskState) -> Iterator[TaskState]:
        yield first
        for follower in self._followers.get(first, ()):
            yield from self._in_order(follower)

    def _keeping(self, keeping: tasks.Keeping | None) -> tasks.Keeping | None:
        """The task that gathers keeps the result of them all."""
        results = [replace(each, rest=None) for each in self.computed()]
        if not keeping or not all(kept.lasting(replace(each, counts=None), keeping.labels) for each in results):
            return None
        if any(map(kept.has_set_aside, results)):
            return None
        earlier = TaskResult(
            counts={step: tasks.packed(counts) for step, counts in self._counts.items()},
            warnings=[warning for each in results for warning in each.warnings or ()],
            key_kinds=[kind for each in results for kind in each.key_kinds or ()],
            set_aside={step: piece for each in results for step, piece in (each.set_aside or {}).items()},
        )
        return replace(keeping, earlier=earlier)


def _like(task: TaskState, index: int, size: int) -> TaskState:
    return TaskState(index, task.pool, size, task.cached, out_of_memory=task.out_of_memory)
