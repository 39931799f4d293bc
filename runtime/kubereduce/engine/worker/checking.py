"""Gives the law checks a sample of the pairs that reach an operation, before the shuffle or after it."""

import operator
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from kubereduce.base import context
from kubereduce.base.sizes import KIB
from kubereduce.engine import laws
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, concat
from kubereduce.pairs.operations import Folding, Grouping, earlier

B = TypeVar("B", bound=Batch)

# Pairs, their bytes, and the keys of which to keep the values.
_IN_A_JOB = 2048, 128 * KIB, 6
_IN_FULL = 20_000, 8192 * KIB, 50


def check_laws(
    attempt: Attempt,
    code: str,
    operation: Grouping | Folding,
    batches: Iterable[B],
    by_key: bool,
    of_partials: bool = False,
) -> Iterable[B | Frame]:
    """The same batches. A broken law raises, or becomes a warning of the attempt."""
    level = attempt.task.check_laws
    if level == "off" or (isinstance(operation, Grouping) and not operation.combiner):
        return batches
    if operation == Folding(earlier):
        return batches
    if of_partials and isinstance(operation, Grouping) and operation.sort_values:
        return batches  # Its keys hold what the values sort by.
    pairs, size, keys = _IN_FULL if level == "full" else _IN_A_JOB
    rest = iter(batches)
    head = _peek(rest, pairs, size)
    if head and not _is_plain_sum(operation, head[0]):
        sample = next(concat([frame.slice(0, pairs) for frame in head]).pieces(size))
        attempt.result.laws_tried = True
        with context.entered(_Rehearsal(attempt)), attempt.worker.trial(code) as copy:
            groups = _largest_groups(sample, keys) if by_key else [(None, sample.values)]
            laws.enforce(copy, groups, level, attempt.warn, of_partials)
    return _rejoined(head, rest)


class _Rehearsal(context.Context):
    """It has counters and broadcasts of its own, so that the task's stay as they are."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        self._worker = attempt.worker

    def broadcast_value(self, blob_id: str, number: int) -> Any:
        return self._worker.broadcast(blob_id).copy()[0]


def _peek(batches: Iterator[Batch], pairs: int, size: int) -> deque[Frame]:
    head: deque[Frame] = deque()
    while pairs > 0 and size > 0 and (batch := next(batches, None)) is not None:
        if len(batch):
            head.append(Frame.of(batch))
            pairs, size = pairs - len(batch), size - head[-1].size
    return head


def _rejoined(head: deque[Frame], rest: Iterator[B]) -> Iterator[B | Frame]:
    while head:
        yield head.popleft()
    yield from rest


def _is_plain_sum(operation: Grouping | Folding, sample: Frame) -> bool:
    is_sum = isinstance(operation, Folding) and operation.merge is operator.add and not operation.add
    return is_sum and sample.value_layout in ("int", "float", "str")


def _largest_groups(sample: Frame, count: int) -> list[tuple[Any, list[Any]]]:
    keys = sample.keys
    groups: dict[Any, list[Any]] = {key: [] for key, _ in Counter(keys).most_common(count)}
    for key, value in zip(keys, sample.values, strict=True):
        if key in groups:
            groups[key].append(value)
    return list(groups.items())
