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
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt, Feed
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Collector, Rows, brief

_DECODE_BYTES = MIB

Interpret = Callable[[int, Iterable[Batch]], Iterable[Batch]]  # Runs some steps, from the one at this place on.


@dataclass
class Step:
    function: Any  # As the interpreter calls it.
    counter: str
    scope: Scope | None
    vet: Callable[[], Any]  # Gives what is translated in its place.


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


def map_partition(attempt: Attempt, function: Callable[[Any], Any], batches: Iterable[Batch]) -> Iterator[Rows]:
    with feeding(attempt) as feed:
        pairs = chain.from_iterable(zip(*feed.open(batch), strict=True) for batch in small(batches))
        produced = _as_pairs(function(pairs), function)
        if inspect.isgenerator(produced):
            attempt.cleanup.callback(produced.close)
        yield from Collector(attempt.worker.batch_pairs).batches(iter(produced))


def checked(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Iterable[Any]]:
    """A function that is no generator may return anything."""
    if inspect.isgeneratorfunction(function):
        return function

    def call(key: Any, value: Any) -> Iterable[Any]:
        try:
            returned = function(key, value)
        except StopIteration as error:  # It would silently end the loop that called us.
            raise RuntimeError(f"{_name(function)} raised StopIteration") from error
        return returned if type(returned) is list else _as_pairs(returned, function)

    return call


def _as_pairs(returned: Any, function: Any) -> Iterable[Any]:
    if returned is None:
        return ()
    if isinstance(returned, (tuple, str, bytes, dict)) or not hasattr(returned, "__iter__"):
        raise ProgramError(
            f"{_name(function)} returned the {type(returned).__name__} {brief(returned)}: "
            "it must yield (key, value) pairs, or return a list of them or None"
        )
    return returned  # type: ignore[no-any-return]


def _name(function: Any) -> str:
    return getattr(function, "__name__", "the function")
