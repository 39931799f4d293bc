"""Neighbouring maps, chained record by record wherever no program could tell.

A function may reuse what it yields and change what it receives, so a value is copied between two maps. That copy can go
if the first hands its value over for good, or if all that follow only read it. Elsewhere a chain ends, in a batch.
"""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from types import FunctionType, ModuleType
from typing import Any

from kubereduce.base import context
from kubereduce.base.context import RawCounts
from kubereduce.base.errors import BadKeyInBatch
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.conduct import Conduct, conduct_of, own_values
from kubereduce.capture.scope import Scope
from kubereduce.engine.protocol import tasks
from kubereduce.engine.worker.attempt import Attempt, Feed, at_pair
from kubereduce.engine.worker.calling import callable_on_pairs, feeding, map_pairs, small
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.keys import as_key
from kubereduce.pairs.rows import FIRST_PAIRS, Collector, Rows, require_pair
from kubereduce.pairs.values import snapshot

_LONGEST_CHAIN = 32
# A copy of any other type may be more than a copy: it parts the items of a tuple, and refuses an open file.
_PASSED = SCALAR_TYPES | {dict, list}
_are_scalars = SCALAR_TYPES.issuperset


@dataclass
class Mapper:
    function: Any
    counter: str
    scope: Scope
    conduct: Conduct


def map_all(attempt: Attempt, steps: list[tasks.Apply], batches: Iterable[Batch], is_plain: bool) -> Iterator[Batch]:
    """`is_plain` says that the values hold nothing that changes when it is read, as a defaultdict does."""
    mappers = [mapper for step in reversed(steps) for mapper in attempt.step(step.counter, _loaded(attempt, step))]
    for each in chains(mappers[::-1], is_plain):
        # Only an unknown function can start threads, which count for the step at hand. A chain has one at most.
        counter = min(each, key=lambda mapper: mapper.conduct.is_known).counter
        batches = attempt.step(counter, _run(attempt, each, batches))
    yield from batches


def _loaded(attempt: Attempt, step: tasks.Apply) -> Iterator[Mapper]:
    function, scope = attempt.worker.load(step.code), attempt.scopes.current
    assert scope
    yield Mapper(function, step.counter, scope, conduct_of(function, scope.values.values()))


def chains(mappers: list[Mapper], is_plain: bool) -> list[list[Mapper]]:
    found: list[list[Mapper]] = []
    for mapper in mappers:
        if found and _may_follow(found[-1], mapper, is_plain):
            found[-1].append(mapper)
        else:
            found.append([mapper])
        is_plain = is_plain and not mapper.conduct.makes_iterators
    return found


def _may_follow(before: list[Mapper], mapper: Mapper, is_plain: bool) -> bool:
    last, own = before[-1].conduct, mapper.conduct
    # Only the first may expand, so that the work behind a batch is bounded, whatever is filtered out.
    if len(before) == _LONGEST_CHAIN or last.holds_context or (len(before) > 1 and not last.gives_one):
        return False
    is_lent = not all(each.conduct.hands_over for each in before)
    if is_lent and (own.changes or (own.opens and not is_plain)):
        return False
    return all(_can_share(each, mapper) for each in before)


def _can_share(first: Mapper, second: Mapper) -> bool:
    """Whether one set of globals and settings can stand for the two that they were captured with."""
    ours, theirs = first.scope.values, second.scope.values
    shared = [(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()]
    shared = [(a, b) for a, b in shared if a is not b or type(a) is not ModuleType]
    is_kept = not any(each.changes and each.has_state for each in (first.conduct, second.conduct))
    return first.scope.settings == second.scope.settings and all(is_kept and _alike(*each) for each in shared)


def _alike(first: Any, second: Any, depth: int = 0) -> bool:
    if first is second:
        return True
    if type(first) is type(second) is FunctionType:
        ours, theirs = own_values(first), own_values(second)
        is_same_code = first.__code__ == second.__code__ and first.__globals__ is second.__globals__
        is_same_code = is_same_code and len(ours) == len(theirs) and depth < 3
        return is_same_code and all(_alike(a, b, depth + 1) for a, b in zip(ours, theirs, strict=True))
    try:
        return bool(first == second and pickle.dumps(first) == pickle.dumps(second))  # 1 is not 1.0.
    except (pickle.PicklingError, AttributeError, ArithmeticError, RecursionError):
        return False


def _run(attempt: Attempt, mappers: list[Mapper], batches: Iterable[Batch]) -> Iterator[Rows]:
    attempt.scopes.enter_together([each.scope for each in mappers])
    if len(mappers) == 1:
        yield from map_pairs(attempt, mappers[0].function, batches)
        return
    collector, call = Collector(attempt.worker.batch_pairs), callable_on_pairs(mappers[0].function)
    counts = [attempt.step_counts[each.counter] for each in mappers]
    is_counted = any(each.conduct.counts for each in mappers)
    with ExitStack() as stack:
        source = before = stack.enter_context(feeding(attempt))
        links = []
        for mapper, turns in zip(mappers[1:], pairwise(counts), strict=True):
            links.append(_Link(mapper.function, source, before, turns if is_counted else None))
            before = stack.enter_context(feeding(attempt, links[-1]))
        limit = min(FIRST_PAIRS, attempt.worker.batch_pairs)
        for batch in small(batches):
            produced, due = chain.from_iterable(map(call, *source.open(batch))), links[0].taken
            while links[0].taken == due:  # A batch ends where the first map's would, since `take` may need no more.
                pairs: Iterator[Any] = islice(produced, limit)
                due, limit = due + limit, min(limit * 8, attempt.worker.batch_pairs)
                for link in links:
                    pairs = link.applied(attempt, pairs)
                context.count_into(counts[0])
                for rows in collector.batches(pairs, batch):
                    yield rows
                    context.count_into(counts[-1])


class _Link(Feed):
    """Hands pairs to a map that is not its chain's first, with the checks that a batch would have had."""

    def __init__(self, function: Any, source: Feed, before: Feed, counts: tuple[RawCounts, RawCounts] | None) -> None:
        """`counts` are those of the map before, and its own."""
        super().__init__()
        self._call, self._source, self._before, self._counts = callable_on_pairs(function), source, before, counts
        self._pair: Any = None
        self._taken = 0

    @property
    def taken(self) -> int:
        return self._taken

    def place(self, error: BaseException) -> str:
        if isinstance(error, BadKeyInBatch):
            return self._source.place(error)
        return at_pair(self._pair[0], self._pair[1], self._source.where(), error) if self._taken else ""

    def applied(self, attempt: Attempt, pairs: Iterator[Any]) -> Iterator[Any]:
        call, counts = self._call, self._counts
        key_type = value_type = None
        try:
            for pair in pairs:
                if type(pair) is not tuple or len(pair) != 2:
                    require_pair(pair)
                key, value = pair
                if type(key) is not key_type:
                    if type(key) in SCALAR_TYPES:
                        key_type = type(key)
                    elif type(key) is not tuple or not _are_scalars(map(type, key)):
                        key = as_key(key)
                if type(value) is not value_type:
                    if type(value) in _PASSED:
                        value_type = type(value)
                    elif type(value) is not tuple or not _are_scalars(map(type, value)):
                        value = snapshot(value)
                self._pair = pair
                self._taken += 1
                try:
                    if counts:
                        context.count_into(counts[1])
                        yield from call(key, value)
                        context.count_into(counts[0])
                    else:
                        yield from call(key, value)
                except (Exception, SystemExit) as error:
                    attempt.blame(error, self)
                    raise
        except (Exception, SystemExit) as error:
            attempt.blame(error, self._before)
            raise
