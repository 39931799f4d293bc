"""Calling a user's function on pairs: once a pair, or once a task."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from kubereduce.base.errors import ProgramError
from kubereduce.base.sizes import MIB
from kubereduce.capture.scope import Scope
from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt, Feed
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Collector, Rows, brief

_DECODE_BYTES = MIB

Call = Callable[[Any, Any], Iterable[Any]]
Caller = Callable[[Feed], Call]  # For the records that this feed hands over.
Interpret = Callable[[int, Iterable[Batch]], Iterable[Batch]]  # Runs some steps, from the one at this place on.


@dataclass
class Step:
    function: Any  # As the interpreter calls it.
    counter: str
    scope: Scope | None
    vet: Callable[[], Any]  # Gives what is translated in its place.
    guarded: Caller | None = None  # In place of `function`, if that may fail.
    needs_sources: bool = False  # Whether it must know the record behind each pair that it is given.

    def caller(self, feed: Feed) -> Call:
        return self.guarded(feed) if self.guarded else checked(self.function)


@contextmanager
def feeding(attempt: Attempt, feed: Feed | None = None) -> Iterator[Feed]:
    """A feed whose position is noted if the user's function raises."""
    attempt.watch(feed := feed or Feed())
    try:
        yield feed
    except (Exception, SystemExit) as error:
        attempt.blame(error, feed)
        raise
    finally:
        attempt.release(feed)


def small(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Batches that can safely be turned into Python objects."""
    for batch in batches:
        yield from batch.pieces(_DECODE_BYTES) if isinstance(batch, Frame | Groups) else [batch]


def map_pairs(attempt: Attempt, function: Callable[[Any, Any], Any], batches: Iterable[Batch]) -> Iterator[Rows]:
    collector = Collector(attempt.worker.batch_pairs)
    call = checked(function)
    with feeding(attempt) as feed:
        for batch in small(batches):
            yield from collector.batches(chain.from_iterable(map(call, *feed.open(batch))), batch)


def map_traced(attempt: Attempt, caller: Caller, batches: Iterable[Batch]) -> Iterator[Rows]:
    """As `map_pairs`, but each pair knows its record, which costs a little."""
    collector = Collector(attempt.worker.batch_pairs)
    with feeding(attempt) as feed:
        call = caller(feed)
        for batch in small(batches):
            yield from traced(collector, map(call, *feed.open(batch)), batch)


def traced(collector: Collector, by_record: Iterable[Iterable[Any]], batch: Batch) -> Iterator[Rows]:
    behind: list[int] = []

    def pairs() -> Iterator[Any]:
        for place, made in enumerate(by_record):
            for pair in made:
                behind.append(place)
                yield pair

    for rows in collector.batches(pairs(), batch):
        rows.behind = behind.copy()
        behind.clear()
        yield rows


def stops_early(attempt: Attempt) -> bool:
    return isinstance(sink := attempt.task.sink, tasks.Collect) and sink.limit is not None


def map_partition(attempt: Attempt, function: Callable[[Any], Any], batches: Iterable[Batch]) -> Iterator[Rows]:
    with feeding(attempt) as feed:
        pairs = chain.from_iterable(zip(*feed.open(batch), strict=True) for batch in small(batches))
        produced = as_pairs(function(pairs), function)
        if inspect.isgenerator(produced):
            attempt.cleanup.callback(produced.close)
        yield from Collector(attempt.worker.batch_pairs).batches(iter(produced))


def checked(function: Callable[[Any, Any], Any]) -> Call:
    """A function that is no generator may return anything."""
    if inspect.isgeneratorfunction(function):
        return function

    def call(key: Any, value: Any) -> Iterable[Any]:
        try:
            returned = function(key, value)
        except StopIteration as error:  # It would silently end the loop that called us.
            raise RuntimeError(f"{_name(function)} raised StopIteration") from error
        return returned if type(returned) is list else as_pairs(returned, function)

    return call


def as_pairs(returned: Any, function: Any) -> Iterable[Any]:
    if returned is None:
        return ()
    if inspect.iscoroutine(returned):
        returned.close()
        raise ProgramError(f"{_name(function)} returned a coroutine: await it in an async def, and give that to map")
    if isinstance(returned, (tuple, str, bytes, dict)) or not hasattr(returned, "__iter__"):
        raise ProgramError(
            f"{_name(function)} returned the {type(returned).__name__} {brief(returned)}: "
            "it must yield (key, value) pairs, or return a list of them or None"
        )
    return returned  # type: ignore[no-any-return]


def _name(function: Any) -> str:
    return getattr(function, "__name__", "the function")
