"""The records that a job's steps have set aside, from winning attempts only, and from one computation of each step.

A step is computed again for each action, and may be twice in one. Its computations agree unless `take` stopped early
or calls fail by chance. So that of a write is preferred, since the output lacks its records, and then the fullest.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from kubereduce.base.progress import Failure
from kubereduce.engine.protocol.tasks import SetAside, TaskError, TaskResult

Place = tuple[str, int]  # The key of a stage, and one of its flows.


@dataclass
class _Computation:
    """Of one flow of a step."""

    count: int = 0
    by_task: dict[int, list[SetAside]] = field(default_factory=dict)
    is_written: bool = False

    def put(self, task: int, pieces: list[SetAside]) -> None:
        self.count += sum(each.count for each in pieces) - sum(each.count for each in self.by_task.pop(task, ()))
        if pieces:
            self.by_task[task] = pieces

    def rank(self) -> tuple[bool, int]:
        return self.is_written, self.count


class SetAsideBook:
    def __init__(self) -> None:
        self.limits: dict[str, int] = {}  # By step. Those of reads are the ledger's to keep.
        # Both are by step, then by the `counter` of its flow.
        self._settled: defaultdict[str, dict[str, _Computation]] = defaultdict(dict)
        self._of_action: defaultdict[str, dict[str, dict[Place, _Computation]]] = defaultdict(dict)
        self.action_writes = False

    def record(self, place: Place, task: int, results: list[TaskResult]) -> TaskError | None:
        """What a task has set aside, with its portions so far if it was cut. An error if that passes a limit."""
        by_counter: defaultdict[str, list[SetAside]] = defaultdict(list)
        for counter, piece in (each for result in results for each in (result.set_aside or {}).items()):
            by_counter[counter] += [piece] if piece.count else []
        for counter, pieces in by_counter.items():
            flows = self._of_action[step := counter.partition(".")[0]]
            flows.setdefault(counter, {}).setdefault(place, _Computation()).put(task, pieces)
            if pieces and (example := pieces[-1].first) and step in self.limits:
                total = sum(max(each.count for each in computations.values()) for computations in flows.values())
                if total > self.limits[step]:
                    message = f"{example.message}; that is more than max_errors={self.limits[step]} in all"
                    return TaskError(replace(example, message=message), retry=False)
        return None

    def settle(self, finished: bool) -> None:
        """The action has ended. If it failed, nothing of it is kept."""
        for step, flows in self._of_action.items() if finished else ():
            for counter, computations in flows.items():
                new = max(computations.values(), key=_Computation.rank)
                new.is_written = self.action_writes
                self._settled[step][counter] = max(new, self._settled[step].get(counter, new), key=_Computation.rank)
        self._of_action.clear()
        self.action_writes = False

    def pieces(self, step: str) -> Iterator[SetAside]:
        """In input order."""
        for _, computation in sorted(self._settled[step].items(), key=lambda each: (len(each[0]), each[0])):
            for task in sorted(computation.by_task):
                yield from computation.by_task[task]

    def example(self, step: str) -> Failure | None:
        return next((piece.first for piece in self.pieces(step)), None)
