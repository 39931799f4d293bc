"""A task that has ended early, and the tasks that do the rest. They follow from its result, so a replay has the same.

Where the pairs go to a shuffle, a fold or `main`, the portions' results take the task's place, in order. A part file, a
cached piece or a sort's sample must not show where a cut fell, so there one more task gathers the pairs into the sink.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from kubereduce.base.context import Counts
from kubereduce.engine.protocol import tasks
from kubereduce.engine.protocol.tasks import PackedCounts, TaskResult
from kubereduce.engine.scheduling.work import TaskState
from kubereduce.io.storage.scratch import Stored

_OVER_ITS_SHARE = 1.25


def slots_for(size: int, stage_size: int, stage_tasks: int, slots: int) -> int:
    """How many slots a task may be cut for. With 0, the stage's other tasks keep them busy."""
    share = slots * size / max(stage_size, 1)
    return max(math.ceil(share), 2) if stage_tasks < slots or share > _OVER_ITS_SHARE else 0


def can_be_cut(task: tasks.Task) -> bool:
    """Whether it calls the program, and only a record or a key at a time."""
    match task.sink:
        case tasks.Collect(limit=int()) | tasks.Weigh() | tasks.SurveyColumns(pairs="drop" | "merge"):
            return False
    are_maps = all(isinstance(step, tasks.Maps) or getattr(step, "how", "") == "map" for step in task.steps)
    return are_maps and bool(task.steps or isinstance(task.source, tasks.ReadGroups))


@dataclass(eq=False)
class Cut:
    head: TaskState  # The task that ended early.
    is_gathered: bool
    portions: dict[TaskState, tuple[int, int]] = field(default_factory=dict)
    last: TaskState | None = None  # It gathers, or does the whole task again.
    _unfinished: int = 0
    _counts: dict[str, Counts] = field(default_factory=dict)

    def follow(self, won: TaskState, index: int) -> list[TaskState]:
        """The tasks that come of this one's result, numbered from `index`."""
        assert won.result
        if won is self.last:
            return []
        if won is self.head:
            return self._divide(won.result.rest or [], index)
        self._unfinished -= 1
        if self._unfinished or not (self.is_gathered or self._is_void):
            return []
        self.last = self._like_head(index, 0)
        return [self.last]

    def task(self, state: TaskState, whole: tasks.Task) -> tasks.Task:
        if portion := self.portions.get(state):
            source = replace(whole.source, counter="") if isinstance(whole.source, tasks.ReadSplit) else whole.source
            sink = tasks.Collect() if self.is_gathered else whole.sink
            return replace(whole, source=source, sink=sink, stream=f"{whole.stream} {portion}", portion=portion)
        if self._is_void:
            return whole
        return replace(whole, source=tasks.ReadPairs([each.extent() for each in self._stored()]), steps=[])

    def counts_with(self, won: TaskState) -> dict[str, PackedCounts]:
        """Those of the whole task so far. Ask once for each winner."""
        assert won.result
        if won is self.last and self._is_void:
            self._counts = {step: {} for step in self._counts}
        for step, counts in (won.result.counts or {}).items():
            totals = self._counts.setdefault(step, {})
            for name, n in tasks.unpacked(counts).items():
                totals[name] = totals.get(name, 0) + n
        return {step: tasks.packed(counts) for step, counts in self._counts.items()}

    def reaches_sink(self, state: TaskState) -> bool:
        return not self.is_gathered or state is self.last

    def results(self) -> list[TaskResult]:
        """What stands for the whole task's."""
        return [each.result for each in ([self.last] if self.last else [self.head, *self.portions]) if each.result]

    def computed(self) -> list[TaskResult]:
        """Those so far that have run the steps on its records, in order."""
        is_redone = self.last and self.last.result and self._is_void
        return self.results() if is_redone else [each.result for each in (self.head, *self.portions) if each.result]

    def leftovers(self) -> list[Stored]:
        return self._stored() if self.last else []

    @property
    def _is_void(self) -> bool:
        """Whether the program, after the cut, drew a random number or changed a variable. The cut would show."""
        return any(each.result and each.result.has_state for each in (self.head, *self.portions))

    def _stored(self) -> list[Stored]:
        return [each.result.stored for each in (self.head, *self.portions) if each.result and each.result.stored]

    def _divide(self, edges: list[int], index: int) -> list[TaskState]:
        for number, (start, stop) in enumerate(pairwise(edges), index):
            self.portions[self._like_head(number, self.head.size * (stop - start) // edges[-1])] = start, stop
        self.head.size -= sum(each.size for each in self.portions)
        self._unfinished = len(self.portions)
        return list(self.portions)

    def _like_head(self, index: int, size: int) -> TaskState:
        head = self.head
        return TaskState(index, head.pool, size, head.cached, out_of_memory=head.out_of_memory)
