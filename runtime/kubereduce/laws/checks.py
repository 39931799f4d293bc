"""The laws of operations, aggregates and combiners. Each finding is one message with its smallest counterexample."""

import copy
import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any

from kubereduce.laws.comparison import Comparison
from kubereduce.laws.search import Computation, Law, Search, Trial, show
from kubereduce.laws.snapshot import Snapshot

MISSING: Any = object()

Operation = Callable[[Any, Any], Any]
Reducer = Callable[[Any, Iterator[Any]], Iterable[tuple[Any, Any]] | None]
Regroupings = Iterator[tuple[str, Computation]]

_MAX_PAIRS = 1000  # Read from one call of a reducer, which may yield without end.


def check_operation(op: Operation, values: list[Any], zero: Any = MISSING, *, thorough: bool) -> list[str]:
    """Test that `op` is associative. A fold applies its zero once, on the left, so it need not be neutral."""
    search = Search(thorough)
    zeros = [] if zero is MISSING else search.sample([zero])
    if zero is not MISSING and not zeros:
        return []

    def fold(trial: Trial, items: list[Any]) -> Any:
        return reduce(partial(trial.call, op), items)

    def from_zero(trial: Trial, items: list[Any]) -> Any:
        return fold(trial, [*(snapshot.restore() for snapshot in zeros), *items])

    def in_two_tasks(trial: Trial, cut: int) -> Any:
        halves = [fold(trial, trial.values[:cut]), fold(trial, trial.values[cut:])]
        return from_zero(trial, [fold(trial, halves)])

    def regroupings(length: int) -> Regroupings:
        for cut in range(1, length):
            formula = f"op({_left_fold(0, cut)}, {_left_fold(cut, length)})"
            yield f"op(zero, {formula})" if zeros else formula, partial(in_two_tasks, cut=cut)

    law = Law(lambda trial: from_zero(trial, trial.values), regroupings, shortest_run=2 if zeros else 3)
    found = search.refute([(law, search.sample(values))])
    if found is None:
        return []
    if zeros:
        advice = "To add values to an accumulator of another kind, use aggregate."
        return [f"The operation {_name(op)} is not associative: with zero {show(zero)}, {found}. {advice}"]
    return [f"The operation {_name(op)} is not associative: {found}."]


def check_aggregate(zero: Any, add: Operation, merge: Operation, values: list[Any], *, thorough: bool) -> list[str]:
    """Test that `merge` agrees with `add` wherever the values are cut, which makes it associative too, and that the
    zero is neutral.
    """
    search = Search(thorough)
    zeros, sample = search.sample([zero]), search.sample(values)
    if not zeros:
        return []

    def accumulate(trial: Trial, items: list[Any]) -> Any:
        return reduce(partial(trial.call, add), items, zeros[0].restore())

    def sequential(trial: Trial) -> Any:
        return accumulate(trial, trial.values)

    def in_two_tasks(trial: Trial, cut: int) -> Any:
        return trial.call(merge, accumulate(trial, trial.values[:cut]), accumulate(trial, trial.values[cut:]))

    def between_values(length: int) -> Regroupings:
        for cut in range(1, length):
            yield f"merging {_slots(0, cut)} with {_slots(cut, length)}", partial(in_two_tasks, cut=cut)

    def beside_nothing(length: int) -> Regroupings:
        yield "merging the zero in from the left", partial(in_two_tasks, cut=0)
        yield "merging the zero in from the right", partial(in_two_tasks, cut=length)

    findings = []
    if found := search.refute([(Law(sequential, between_values, shortest_run=2), sample)]):
        findings.append(f"The merge {_name(merge)} disagrees with {_name(add)}: with zero {show(zero)}, {found}.")
    if found := search.refute([(Law(sequential, beside_nothing, shortest_run=1, longest_run=1), sample)]):
        findings.append(f"The zero {show(zero)} is not neutral for {_name(merge)}: {found}.")
    return findings


def check_combiner(
    combiner: Reducer, reducer: Reducer | None, groups: list[tuple[Any, list[Any]]], *, thorough: bool
) -> list[str]:
    """Test that the combiner keeps its key, and that the reducer's answer is the same after 0, 1 and 2 passes."""
    search = Search(thorough)
    largest = heapq.nlargest(search.effort.groups, groups, key=lambda group: len(group[1]))
    samples: list[tuple[Law, list[Snapshot]]] = [
        (_combiner_law(combiner, reducer or combiner, key), search.sample(values)) for key, values in largest
    ]
    found = search.refute(samples)
    return [f"The combiner {_name(combiner)} changes the answer: {found}."] if found else []


class KeyChanged(Exception):
    pass


def _combiner_law(combiner: Reducer, reducer: Reducer, key: Any) -> Law:
    def pairs_of(trial: Trial, function: Reducer, items: list[Any]) -> list[Any]:
        yielded = islice(function(key, iter(items)) or (), _MAX_PAIRS)
        pairs = [(new_key, copy.deepcopy(value)) for new_key, value in yielded]  # It may reuse what it has yielded.
        trial.observe(pairs)
        return pairs

    def combine(trial: Trial, items: list[Any]) -> list[Any]:
        pairs = pairs_of(trial, combiner, items) if items else []
        for new_key, _ in pairs:
            if not Comparison(ordered=True).same(new_key, key):
                raise KeyChanged(f"it turns the key {show(key)} into {show(new_key)}")
        return [value for _, value in pairs]

    def finish(trial: Trial, items: list[Any]) -> list[Any]:
        return pairs_of(trial, reducer, items) if items else []  # A key with no values left never reaches a reducer.

    def once(trial: Trial, cut: int) -> list[Any]:
        return finish(trial, combine(trial, trial.values[:cut]) + combine(trial, trial.values[cut:]))

    def twice(trial: Trial, cut: int) -> list[Any]:
        return finish(trial, combine(trial, combine(trial, trial.values[:cut]) + combine(trial, trial.values[cut:])))

    def in_part(trial: Trial, cut: int) -> list[Any]:
        return finish(trial, combine(trial, trial.values[:cut]) + trial.values[cut:])

    def regroupings(length: int) -> Regroupings:
        yield "one combiner pass", partial(once, cut=length)
        yield "a second combiner pass", partial(twice, cut=length)
        for cut in range(1, length):
            left, right = _slots(0, cut), _slots(cut, length)
            yield f"combining {left} and {right} apart", partial(once, cut=cut)
            yield f"combining {left} and {right} apart, then together,", partial(twice, cut=cut)
            yield f"combining only {left}", partial(in_part, cut=cut)

    return Law(lambda trial: finish(trial, trial.values), regroupings, shortest_run=1, same=Comparison.same_items)


def _slots(start: int, end: int) -> str:
    return "[" + ", ".join(f"{{{position}}}" for position in range(start, end)) + "]"


def _left_fold(start: int, end: int) -> str:
    return reduce("op({}, {})".format, (f"{{{position}}}" for position in range(start, end)))


def _name(function: Callable[..., Any]) -> str:
    name: str = getattr(function, "__name__", type(function).__name__)
    code = getattr(function, "__code__", None)
    return f"on line {code.co_firstlineno}" if name == "<lambda>" and code else f"`{name}`"
