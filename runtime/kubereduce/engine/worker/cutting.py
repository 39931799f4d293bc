"""Ends a slow task early, at a record, and gives a portion of such a task its own records.

The steps see only that their source ends, so whatever they have taken they finish. Records are told by their place in
the source, where a reducer's are its keys and those of a function of frames are its calls. Sources are stored, so that
place is the same for every reader.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise, takewhile
from typing import Any, TypeVar

from kubereduce.base.sizes import MIB
from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.pacing import Pacer
from kubereduce.io.formats.parsed import InputBatch
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.calls import FramesToCall
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.returned import Returned
from kubereduce.pairs.rows import Rows

REREAD = "reread"  # The `counter` for what a portion does again.
_HELD_BYTES = 16 * MIB

Records = TypeVar("Records", Batch, FramesToCall)


@dataclass
class InputSlice:
    """It goes to the interpreter."""

    batch: InputBatch
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def keys(self) -> list[Any]:
        return self.batch.keys[self.start : self.stop]

    @property
    def values(self) -> list[Any]:
        return self.batch.values[self.start : self.stop]

    def where(self, index: int) -> str:
        return self.batch.where(self.start + index)

    def whole_value(self, index: int) -> Any:
        return self.batch.value_at(self.start + index)


def own_records(
    attempt: Attempt, source: Iterable[Records], unread: Callable[[], float] = lambda: 0
) -> Iterable[Records]:
    """Those that this task is to do. `unread` is how much the source has left, as a multiple of what it has given."""
    portion = attempt.task.portion
    if portion and portion.records:
        source = _between(attempt, source, *portion.records)
    elif attempt.may_cut:
        source = _until_cut(attempt, iter(source), unread)
    return takewhile(lambda _: not _has_state(attempt), source) if portion else source  # Else its work is in vain.


def rereads(attempt: Attempt) -> bool:
    """Whether the task that it was cut from has read its source, and counted what there was to count."""
    return bool(attempt.task.portion and attempt.task.portion.records)


def held_back(attempt: Attempt, batches: Iterable[Batch]) -> Iterable[Batch]:
    """The same pairs, once it is settled whether the task is cut. One that makes too many to hold is not."""
    held: list[Batch] = []
    rest, room = iter(batches), min(_HELD_BYTES, attempt.spill.budget)
    is_from_files = isinstance(attempt.task.source, tasks.ReadSplit)
    pinned = None
    while attempt.may_cut and (batch := next(rest, None)) is not None:
        if isinstance(batch, Rows) and not is_from_files:
            batch = replace(batch, origin=None)
        elif isinstance(batch, Returned):  # A copy, since the function may fill the same array at its next call.
            data = batch.to_bytes()
            batch, room = Returned.from_bytes(data, batch.origin), room - len(data)
        held.append(batch)
        room -= batch.weight if isinstance(batch, Rows) else getattr(batch, "size", 0)
        if (origin := _input_of(batch)) and origin is not pinned:
            room, pinned = room - origin.size, origin
        attempt.may_cut &= room > 0
    return chain(_emptying(held), rest)


def settle(attempt: Attempt) -> None:
    """Of a task that has done its records."""
    result = attempt.result
    if rereads(attempt):
        attempt.step_counts.pop(REREAD, None)
        result.pairs_in = 0
        for what in attempt.hot_keys.keys() - {"yielded"}:
            del attempt.hot_keys[what]
    if attempt.task.portion or result.rest:
        _has_any_state(attempt)
        result.has_drawn = attempt.scopes.has_drawn()


def _has_state(attempt: Attempt) -> bool:
    attempt.result.has_state |= attempt.scopes.has_state(attempt.task.is_unseeded)
    return attempt.result.has_state


def _has_any_state(attempt: Attempt) -> bool:
    """It reads all that the functions hold, so it is asked only before a cut and after a portion."""
    if not _has_state(attempt):
        attempt.result.has_state = attempt.scopes.has_hidden_state() or attempt.has_changed_a_broadcast()
    return attempt.result.has_state


def _until_cut(attempt: Attempt, source: Iterator[Records], unread: Callable[[], float]) -> Iterator[Records]:
    pace, before = Pacer(), 0
    for batch in source:
        pace.has_read()
        size, start = len(batch), 0
        while start < size:
            left = size - start + (before + size) * unread()
            count = pace.portions(left, attempt.task.slots) if attempt.may_cut and before + start else 0
            count = min(count, int(left) // attempt.least_slice)
            if count > 1 and _has_any_state(attempt):
                attempt.may_cut = False
            elif count > 1:
                total = before + size + sum(map(len, attempt.step(None, source)))
                attempt.result.rest = _stretches(attempt.task.portion or tasks.Portion(1), before + start, total, count)
                return
            stop = min(start + max(pace.next_slice(size), attempt.least_slice), size) if attempt.may_cut else size
            yield _slice(batch, start, stop)
            pace.has_done(stop - start)
            start = stop
        before += size


def _stretches(whole: tasks.Portion, start: int, stop: int, count: int) -> list[tasks.Portion]:
    edges = sorted({start + (stop - start) * number // count for number in range(count + 1)})
    return [tasks.Portion((end - at) / stop, whole.low, whole.high, (at, end)) for at, end in pairwise(edges)]


def _between(attempt: Attempt, source: Iterable[Records], start: int, stop: int) -> Iterator[Records]:
    for batch in source:
        attempt.advance()
        size = len(batch)
        if max(start, 0) < size:
            yield _slice(batch, max(start, 0), min(stop, size))
        start, stop = start - size, stop - size
        if stop <= 0:
            return


def _slice(batch: Records, start: int, stop: int) -> Records:
    if stop - start == len(batch):
        return batch
    if isinstance(batch, Frame | Groups | FramesToCall):
        return batch.slice(start, stop)
    if isinstance(batch, InputBatch):
        return InputSlice(batch, start, stop)
    return Rows(batch.keys[start:stop], batch.values[start:stop])


def _input_of(batch: Batch | None) -> InputBatch | None:
    """What it keeps in memory so that an error can name its place."""
    while batch is not None and not isinstance(batch, InputBatch):
        batch = batch.batch if isinstance(batch, InputSlice) else getattr(batch, "origin", None)
    return batch


def _emptying(held: list[Batch]) -> Iterator[Batch]:
    held.reverse()
    while held:
        yield held.pop()
