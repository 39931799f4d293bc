"""Neighbouring maps, chained record by record wherever no program could tell.

A function may reuse what it yields and change what it receives, so a value is copied between two maps. That copy can go
if the first hands its value over for good, or if all that follow only read it. Elsewhere a chain ends, in a batch.
"""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from types import FunctionType, ModuleType
from typing import Any

from kubereduce.base.callables import is_async
from kubereduce.base.context import RawCounts, this_thread
from kubereduce.base.errors import BadKeyInBatch
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.conduct import Conduct, conduct_of, own_values
from kubereduce.capture.scope import Scope
from kubereduce.engine import vectorize
from kubereduce.engine.protocol import tasks
from kubereduce.engine.worker.attempt import Attempt, Feed, at_pair
from kubereduce.engine.worker.calling import Step, checked, feeding, map_pairs, map_traced, small
from kubereduce.engine.worker.guarding import Guard
from kubereduce.engine.worker.overlapping import map_overlapped
from kubereduce.engine.worker.sources import Wish
from kubereduce.engine.worker.translating import Translator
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
    guard: Guard | None = None
    is_traced: bool = False  # Whether each of its pairs knows its record. It then runs alone.

    def step(self, is_from_files: bool) -> Step:
        vet = partial(vectorize.vetted_as, self.function, role="map")
        step = Step(self.function, self.counter, self.scope, vet)
        if self.guard:
            step.guarded, step.needs_sources = self.guard.caller, is_from_files and self.guard.calls.keeps_failed
        return step


def map_all(
    attempt: Attempt, steps: list[tasks.Apply], batches: Iterable[Batch], files: Wish | None
) -> Iterator[Batch]:
    """`files` is given if the batches come straight from there."""
    loaded = (
        mapper
        for step in reversed(steps)
        for mapper in attempt.step(step.counter, _loaded(attempt, step, len(steps) > 1))
    )
    mappers = list(loaded)[::-1]
    as_steps = [mapper.step(files is not None) for mapper in mappers]
    for place, mapper in enumerate(mappers):
        mapper.is_traced = bool(mapper.guard) or any(later.needs_sources for later in as_steps[place:])
    translator = Translator(attempt, as_steps)
    if files:
        files.fields = translator.fields

    def interpret(first: int, batches: Iterable[Batch]) -> Iterable[Batch]:
        # What was read from a file holds nothing that changes when it is read, as a defaultdict does.
        for each in chains(mappers[first:], files is not None):
            # Only an unknown function can start threads, which count for the step at hand. A chain has one at most.
            counter = min(each, key=lambda mapper: mapper.conduct.is_known).counter
            batches = attempt.step(counter, _run(attempt, each, batches))
        return batches

    yield from translator.run(batches, interpret)


def _loaded(attempt: Attempt, step: tasks.Apply, has_neighbours: bool) -> Iterator[Mapper]:
    function, scope = attempt.worker.mapper(step.code), attempt.scopes.current
    assert scope
    calls = step.calls if isinstance(step, tasks.ApplyWith) else tasks.Calls() if is_async(function) else None
    conduct = conduct_of(function, scope.values.values()) if has_neighbours or calls else Conduct()
    guard = Guard(attempt, step.counter, function, calls, conduct) if calls else None
    yield Mapper(function, step.counter, scope, conduct, guard)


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
    if mapper.is_traced or before[-1].is_traced:
        return False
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
        yield from _alone(attempt, mappers[0], batches)
        return
    collector, source = Collector(attempt.worker.batch_pairs), Feed(mappers[0].counter)
    counts = [attempt.step_counts[each.counter] if each.conduct.counts else None for each in mappers]
    with ExitStack() as stack:
        links: list[_Link] = []
        for mapper, own in zip(mappers[1:], counts[1:], strict=True):
            links.append(_Link(mapper, source, links[-1] if links else source, own))
            stack.enter_context(feeding(attempt, links[-1]))
        for batch, pairs in _stretches(attempt, mappers[0], source, batches):
            if counts[0] is not None and any(each is not None for each in counts[1:]):
                pairs = _counting_for(counts[0], pairs)
            for link in links:
                pairs = link.applied(attempt, pairs)
            for rows in collector.batches(pairs, batch):
                yield rows
                this_thread.counts = attempt.step_counts[mappers[0 if counts[-1] is None else -1].counter]


def _alone(attempt: Attempt, mapper: Mapper, batches: Iterable[Batch]) -> Iterator[Rows]:
    if mapper.guard and (mapper.guard.is_async or mapper.guard.calls.concurrency > 1):
        return map_overlapped(attempt, mapper.guard, batches)
    if mapper.is_traced:
        return map_traced(attempt, mapper.step(False).caller, batches)
    return map_pairs(attempt, mapper.function, batches)


def _stretches(
    attempt: Attempt, mapper: Mapper, feed: Feed, batches: Iterable[Batch]
) -> Iterator[tuple[Batch, Iterator[Any]]]:
    """The first map's pairs, cut where its own batches would end, since `take` may need no more."""
    call, counts = checked(mapper.function), attempt.step_counts[mapper.counter]
    limit = min(FIRST_PAIRS, attempt.worker.batch_pairs)
    with feeding(attempt, feed):
        for batch in small(batches):
            this_thread.counts = counts
            for first in (pairs := chain.from_iterable(map(call, *feed.open(batch)))):
                yield batch, chain([first], islice(pairs, limit - 1))
                this_thread.counts, limit = counts, min(limit * 8, attempt.worker.batch_pairs)


def _counting_for(counts: RawCounts, pairs: Iterator[Any]) -> Iterator[Any]:
    """The first map goes on after the others have had their turn."""
    for pair in pairs:
        yield pair
        this_thread.counts = counts


class _Link(Feed):
    """Hands pairs to a map that is not its chain's first, with the checks that a batch would have had."""

    def __init__(self, mapper: Mapper, source: Feed, before: Feed, counts: RawCounts | None) -> None:
        super().__init__(mapper.counter)
        self._call, self._source, self._before, self._counts = checked(mapper.function), source, before, counts
        self._pair: Any = None
        self._has_moved, self._moves = False, 0

    @property
    def taken(self) -> int:
        """Only whether it changes matters, and to count each pair would cost too much."""
        self._moves, self._has_moved = self._moves + self._has_moved, False
        return self._moves

    def place(self, error: BaseException) -> str:
        if isinstance(error, BadKeyInBatch):
            return self._source.place(error)
        return at_pair(self._pair[0], self._pair[1], self._source.where(), error) if self._pair else ""

    def applied(self, attempt: Attempt, pairs: Iterator[Any]) -> Iterator[Any]:
        call, counts = self._call, self._counts
        key_type = value_type = None
        try:
            for pair in pairs:
                if type(pair) is not tuple:
                    require_pair(pair)
                try:
                    key, value = pair
                except ValueError:
                    require_pair(pair)
                if type(key) is not key_type:
                    if type(key) in SCALAR_TYPES:
                        key_type = type(key)
                    elif type(key) is not tuple or not _are_scalars(map(type, key)):
                        key = as_key(key)
                if type(value) is not value_type:
                    if type(value) in _PASSED:
                        value_type = type(value)
                    elif type(value) is not tuple or not _are_scalars(map(type, value)):
                        value = _passed(value)
                self._pair, self._has_moved = pair, True
                if counts is not None:
                    this_thread.counts = counts
                try:
                    for made in call(key, value):  # noqa: UP028 - `yield from` is slower.
                        yield made
                except (Exception, SystemExit) as error:
                    attempt.blame(error, self)
                    raise
        except (Exception, SystemExit) as error:
            attempt.blame(error, self._before)
            raise


def _passed(value: Any) -> Any:
    if type(value) is tuple:
        containers = [kind for kind in map(type, value) if kind not in SCALAR_TYPES]
        if len(containers) == 1 and containers[0] in _PASSED:  # There is nothing to part it from.
            return value
    return snapshot(value)
