"""Chooses where a job checks its laws: in enough places to meet each kind of data, and too few to slow it down."""

from collections import defaultdict

from kubereduce.engine.protocol import tasks

_USES = 2  # Of one reduction. A loop's later rounds go unchecked.
_VALUES_FOR_A_TRIAL = 3


class LawChecks:
    def __init__(self, level: tasks.LawCheck) -> None:
        self._level = level
        self._stages: defaultdict[tuple[type, str, bool], set[str]] = defaultdict(set)
        self._findings: set[str] = set()

    def for_task(self, stage: str, source: tasks.Source, sink: tasks.Sink, position: int, count: int) -> tasks.LawCheck:
        """Tasks 0, 1, 2, 4, 8 and so on, and the last, of those that read one dataset."""
        if self._level != "full" and position & (position - 1) and position != count - 1:
            return "off"
        if isinstance(sink, tasks.Recombine):  # Its values are partial results, which the reducers try.
            return "off"
        due = False
        for part in (source, sink):
            if code := getattr(part, "code", None):
                stages = self._stages[type(part), code, getattr(part, "of_partials", False)]
                if len(stages) < _USES:
                    stages.add(stage)
                due |= stage in stages
        return self._level if due else "off"

    def drop_repeated_findings(self, result: tasks.TaskResult) -> None:
        """Each task finds the same fault on values of its own, and one counterexample is enough for a warning."""
        if result.laws_tried and result.warnings and self._level != "full":
            topics = [each if each.startswith(tasks.SKIPPED) else each.partition(": ")[0] for each in result.warnings]
            pairs = zip(result.warnings, topics, strict=True)
            result.warnings = [warning for warning, topic in pairs if topic not in self._findings]
            self._findings.update(topic for topic in topics if not topic.startswith(tasks.SKIPPED))


def left_to_merging(results: list[tasks.TaskResult]) -> bool:
    """Whether a fold's tasks each had too few values to try, so that only a task that merges them can."""
    return any(result.laws_tried for result in results) and all(each.pairs < _VALUES_FOR_A_TRIAL for each in results)
