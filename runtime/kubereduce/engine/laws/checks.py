"""The laws of operations, aggregates and combiners. Each finding is one message with its smallest counterexample."""

import copy
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import Any

from kubereduce.engine.laws.comparison import Comparison, is_numbers
from kubereduce.engine.laws.search import Computation, Counterexample, Law, LawSearch, Trial, cuts, is_long, show
from kubereduce.pairs.keys import collate

MISSING: Any = object()

Operation = Callable[[Any, Any], Any]
Reducer = Callable[[Any, Iterator[Any]], Iterable[tuple[Any, Any]] | None]
Regroupings = Iterator[tuple[str, Computation]]

_MAX_PAIRS = 1000  # Read from one call of a reducer, which may yield without end.


class Doubt(str):
    """A finding that is no proof: the results differ, and the job's answer may be right all the same."""


def check_operation(
    op: Operation,
    values: list[Any],
    zero: Any = MISSING,
    *,
    thorough: bool,
    others: Iterable[list[Any]] = (),
    of_partials: bool = False,
) -> list[str]:
    """Test that `op` is associative. A fold applies its zero once, on the left, so it need not be neutral.

    `others` are more stretches of neighbouring values. With `of_partials`, values are results of `op`. Those may be
    full sketches, which are allowed to forget, so of an `op` that selects only numbers then prove anything.
    """
    search = LawSearch(thorough)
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
    if of_partials:
        law = replace(law, matters=Comparison.cannot_forget)
    found = search.refute([(law, search.sample(each)) for each in (values, *others)])
    if found is None:
        return []
    if zeros:
        advice = "To add values to an accumulator of another kind, use aggregate."
        return _told(found, f"The operation {_name(op)} is not associative: with zero {show(zero)}, {found}. {advice}")
    return _told(found, f"The operation {_name(op)} is not associative: {found}.")


def check_aggregate(
    zero: Any, add: Operation, merge: Operation, values: list[Any], *, thorough: bool, others: Iterable[list[Any]] = ()
) -> list[str]:
    """Test that `merge` agrees with `add` wherever the values are cut, which makes it associative too, and that the
    zero is neutral.
    """
    search = LawSearch(thorough)
    zeros, samples = search.sample([zero]), [search.sample(each) for each in (values, *others)]
    if not zeros:
        return []
    if all(len(sample) < 2 for sample in samples):  # No later task sees the values, so each stands beside itself.
        samples = [sample * 2 for sample in samples]

    def accumulate(trial: Trial, items: list[Any]) -> Any:
        return reduce(partial(trial.call, add), items, zeros[0].restore())

    def sequential(trial: Trial) -> Any:
        return accumulate(trial, trial.values)

    def in_two_tasks(trial: Trial, cut: int) -> Any:
        return trial.call(merge, accumulate(trial, trial.values[:cut]), accumulate(trial, trial.values[cut:]))

    def between_values(length: int) -> Regroupings:
        for cut in cuts(length):
            yield f"merging {_slots(0, cut, length)} with {_slots(cut, length, length)}", partial(in_two_tasks, cut=cut)

    def beside_nothing(length: int) -> Regroupings:
        yield "merging the zero in from the left", partial(in_two_tasks, cut=0)
        yield "merging the zero in from the right", partial(in_two_tasks, cut=length)

    def survives_tidying(comparison: Comparison, expected: Any, actual: Any) -> bool:
        """`add` may leave the sorting, trimming or compacting of its accumulator to the next merge."""
        try:
            tidy = merge(copy.deepcopy(expected), zeros[0].restore())
            tidied_again = merge(copy.deepcopy(tidy), zeros[0].restore())
        except Exception:
            return True
        is_tidying = comparison.same(tidy, tidied_again) and not comparison.same(tidy, zeros[0].restore())
        return not (is_tidying and comparison.same(tidy, actual))

    findings = []
    agreement = Law(sequential, between_values, shortest_run=2, matters=survives_tidying)
    if found := search.refute([(agreement, sample) for sample in samples], values):
        message = (
            f"The merge {_name(merge)} disagrees with {_name(add, 'the function ')}: with zero {show(zero)}, {found}."
        )
        findings += _told(found, message)
    # The engine never merges a bare zero, so one that changes the answer has made `merge` disagree with `add` too.
    if found := search.refute([(Law(sequential, beside_nothing, shortest_run=1, longest_run=1), samples[0])]):
        findings.append(Doubt(f"The zero {show(zero)} is not neutral for {_name(merge, 'the merge ')}: {found}."))
    return findings


def check_combiner(
    combiner: Reducer,
    reducer: Reducer | None,
    groups: list[tuple[Any, list[Any]]],
    *,
    thorough: bool,
    of_partials: bool = False,
) -> list[str]:
    """Test that the combiner keeps its key, and that the reducer's answer is the same after 0, 1 and 2 passes.

    With no `reducer` to call, the combiner stands in for it. The real one may take other lists or other layouts for
    the same, so only a different number then proves anything.
    """
    search = LawSearch(thorough)
    samples = []
    largest = heapq.nlargest(search.effort.groups, groups, key=lambda group: len(group[1]))
    for key, values in largest:
        law = _combiner_law(combiner, reducer or combiner, key)
        if reducer is None or of_partials:
            law = replace(law, matters=_each_is_one_number, may_raise=reducer is None)
        samples.append((law, search.sample(values)))
    found = search.refute(samples, largest[0][1] if largest else ())
    return _told(found, f"The combiner {_name(combiner)} changes the answer: {found}.") if found else []


def _each_is_one_number(_: Comparison, *results: list[tuple[Any, Any]]) -> bool:
    return all(len(pairs) == 1 and is_numbers(pairs[0][1]) for pairs in results)


def _same_pairs(comparison: Comparison, left: list[tuple[Any, Any]], right: list[tuple[Any, Any]]) -> bool:
    """A key that all of them share is left out, or it would pass for a score on which two values tie."""
    pairs = left + right
    if all(key is pairs[0][0] for key, _ in pairs):
        # A sparse sum drops what came to 0, and rounding decides whether it did.
        return comparison.same_items([value for _, value in left] or [0], [value for _, value in right] or [0])
    return comparison.same_items(left, right)


def _no_sketches(comparison: Comparison, *results: list[tuple[Any, Any]]) -> bool:
    return comparison.cannot_forget(*(value for pairs in results for _, value in pairs))


def _told(found: Counterexample, message: str) -> list[str]:
    return [message if found.proven else Doubt(message)]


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
            if new_key is not key and collate(new_key) != collate(key):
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
        for cut in cuts(length):
            left, right = _slots(0, cut, length), _slots(cut, length, length)
            yield f"combining {left} and {right} apart", partial(once, cut=cut)
            yield f"combining {left} and {right} apart, then together,", partial(twice, cut=cut)
            yield f"combining only {left}", partial(in_part, cut=cut)

    return Law(
        lambda trial: finish(trial, trial.values),
        regroupings,
        shortest_run=1,
        same=_same_pairs,
        is_exact=_no_sketches,
        may_filter=True,
    )


def _slots(start: int, end: int, length: int) -> str:
    if is_long(length):
        return f"the {'last' if start else 'first'} {end - start:,}"
    return "[" + ", ".join(f"{{{position}}}" for position in range(start, end)) + "]"


def _left_fold(start: int, end: int) -> str:
    return reduce("op({}, {})".format, (f"{{{position}}}" for position in range(start, end)))


def _name(function: Callable[..., Any], unnamed: str = "") -> str:
    name: str = getattr(function, "__name__", type(function).__name__)
    code = getattr(function, "__code__", None)
    return f"{unnamed}on line {code.co_firstlineno}" if name == "<lambda>" and code else f"`{name}`"
