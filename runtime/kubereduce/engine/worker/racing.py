"""Times columns against the interpreter, so that a function that they do not suit costs little more than it did.

Columns lose where Python stops early and they cannot, and where most calls have no rule. That depends on the data, so
it is measured. Either way gives the same pairs.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from kubereduce.base import context
from kubereduce.base.sizes import MIB
from kubereduce.engine.worker.calling import Step, checked
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Collector

_MARGIN = 1.15
_WARM_UP_SECONDS = 0.03  # For what is done once, such as rewriting a pattern.
_TRIAL_BYTES = 8 * MIB  # Of pairs.


class Race:
    """Sizes are in records, or for a reducer in values."""

    def __init__(self) -> None:
        self.pace: float | None = None  # The interpreter's seconds for one.
        self._seconds, self._size = 0.0, 0

    @property
    def is_lost(self) -> bool:
        return self.pace is not None and self._seconds > _WARM_UP_SECONDS + _MARGIN * self.pace * self._size

    @contextmanager
    def lap(self, size: int) -> Iterator[None]:
        """Work in columns. If it ends in an exception, its time counts for nothing."""
        started = time.process_time()
        try:
            yield
            self._size += size
        finally:
            self._seconds += time.process_time() - started

    def set_pace(self, steps: list[Step], enter: Callable[[int], None], sample: Iterable[Batch], size: int) -> None:
        """By records that columns have done, so they neither raise nor change anything."""
        self.pace = float("inf")
        with suppress(MemoryError), context.entered(context.Context()):
            started, batches = time.process_time(), list(sample)
            for place, step in enumerate(steps):
                enter(place)
                calls = (map(checked(step.function), each.keys, each.values) for each in batches)
                batches = _collected(chain.from_iterable(chain.from_iterable(calls)))
            for batch in batches:
                Frame.of(batch)
            self.pace = (time.process_time() - started) / size


def _collected(pairs: Iterator[object]) -> list[Batch]:
    batches: list[Batch] = []
    room = _TRIAL_BYTES
    for rows in Collector().batches(pairs):
        if (room := room - rows.weight) < 0:
            raise MemoryError
        batches.append(rows)
    return batches
