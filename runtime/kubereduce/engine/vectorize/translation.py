"""Evaluates a chain of vetted functions for one batch: the pairs that they yield, and the records left to Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.engine.vectorize import folding
from kubereduce.engine.vectorize.converting import to_layout, to_python
from kubereduce.engine.vectorize.scope import Notes, RowScope
from kubereduce.engine.vectorize.statements import Given, Invocation, flattened, in_order, unpacked
from kubereduce.engine.vectorize.values import (
    Array,
    Compound,
    Const,
    Later,
    Lists,
    Mixed,
    Objects,
    Stream,
    Unsupported,
    Value,
    kind_of,
    rows_with,
    take,
)
from kubereduce.engine.vectorize.vetting import Vetted, VettedFold
from kubereduce.pairs.frame import KEY, VALUE, Frame
from kubereduce.pairs.layout import COLLATED, PICKLED

Step = Vetted | VettedFold


@dataclass
class Outcome:
    is_odd: Array  # For each record, whether the interpreter must do it.
    reason: str
    frame: Frame | None = None  # The pairs of the other records,
    records: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # with the record behind each.
    taken: list[int] = field(default_factory=list)  # How many pairs each step after the first was given.
    counts: list[Counter[str]] = field(default_factory=list)  # Of each step.


def evaluate(
    steps: Sequence[Step], key: Value | Later, value: Value, size: int, enter: Callable[[int], None]
) -> Outcome:
    """`enter` is told whose turn it is."""
    notes = Notes(np.zeros(size, bool))
    scopes = [RowScope(notes, size)]
    with np.errstate(all="ignore"):
        for notes.step, step in enumerate(steps):
            enter(notes.step)
            is_last = notes.step == len(steps) - 1
            given = [pair for each in _given(scopes[-1], step, key, value) for pair in _as_pairs(*each, is_last)]
            rows, pairs = in_order(scopes[-1], given)
            if not isinstance(pairs, Compound):
                break
            scopes.append(scopes[-1].within(rows, repeats=True))
            key, value = pairs.items()
    reason = notes.reasons.most_common(1)[0][0] if notes.reasons else ""
    outcome = Outcome(notes.is_odd, reason, counts=[Counter() for _ in steps])
    outcome.taken = list(map(_count_kept, scopes[1 : len(steps)]))
    while notes.counts:  # Emptied, since it is part of a cycle that would keep the batch alive.
        place, scope, name, amount = notes.counts.pop(0)
        _add_counts(outcome.counts[place], scope, name, amount)
    if len(scopes) > len(steps):
        assert not isinstance(key, Later)
        kept, records = _kept(scopes[-1]), scopes[-1].rows_in(None)
        outcome.records = records if kept is None else records[kept]
        outcome.frame = _frame(take(key, kept), take(value, kept), len(outcome.records))
    return outcome


def _given(scope: RowScope, step: Step, key: Value | Later, value: Value) -> Given:
    given: Given = []
    with scope.trying():
        if isinstance(step, VettedFold):
            return [(scope, Compound(tuple, (key, folding.folded(scope, step, value))))]
        assert step.own
        call = Invocation(step.own, may_count=True)
        scope.notes.place = step.own.place
        inner = call.started(scope, step, [key, value], {})
        if step.own.is_generator:
            return call.yields(inner, step.own.body)
        for way, returned in call.returned(inner):
            for part, pairs in _by_kind(way, returned):
                with part.trying():
                    if kind_of(pairs) not in (list, set, Stream, type(None)):
                        raise Unsupported(f"it returns a {kind_of(pairs).__name__}")
                    given += [] if kind_of(pairs) is type(None) else flattened(part, pairs)
    return given


def _by_kind(scope: RowScope, value: Value) -> Iterator[tuple[RowScope, Value]]:
    if not isinstance(value, Mixed):
        yield scope, value
        return
    for rows, each in value.split():
        yield scope.within(rows), each


def _as_pairs(scope: RowScope, item: Value, is_last: bool) -> Iterator[tuple[RowScope, Value]]:
    for part, pair in _by_kind(scope, item):
        with part.trying():
            if kind_of(pair) not in (tuple, list):
                raise Unsupported(f"it yields a {kind_of(pair).__name__}")
            key, value = unpacked(part, pair, 2)
            part.give_up(np.flatnonzero(rows_with(key, part.size, _is_no_key)), "a key of another type than is usual")
            unfit = rows_with(value, part.size, partial(_is_no_value, is_last))
            part.give_up(np.flatnonzero(unfit), "it yields a whole dict, set or other object of Python's")
            yield part, Compound(tuple, (key, value))


def _is_no_key(value: Value) -> bool | None:
    if kind_of(value) is tuple:
        return None if isinstance(value, Compound | Lists) else not _is_flat(value)
    return kind_of(value) not in SCALAR_TYPES


def _is_no_value(is_last: bool, value: Value) -> bool | None:
    """Columns would only add a detour to the pickling of a container."""
    if isinstance(value, Compound | Lists):
        return None
    if kind_of(value) in (list, tuple) and _is_flat(value):
        return False
    is_container = kind_of(value) in (tuple, list, dict, set) and (isinstance(value, Const) or not is_last)
    return kind_of(value) not in SCALAR_TYPES and not is_container


def _is_flat(value: Value) -> bool:
    assert isinstance(value, Objects | Const)
    containers: Any = value.items if isinstance(value, Objects) else [value.value]
    return SCALAR_TYPES.issuperset(map(type, chain.from_iterable(containers)))


def _kept(scope: RowScope) -> Array | None:
    return np.flatnonzero(~scope.notes.is_odd[scope.rows_in(None)]) if scope.notes.reasons else None


def _count_kept(scope: RowScope) -> int:
    return scope.size if (kept := _kept(scope)) is None else len(kept)


def _add_counts(counts: Counter[str], scope: RowScope, name: Value, amount: Value) -> None:
    size, kept = _count_kept(scope), _kept(scope)
    name, amount = take(name, kept), take(amount, kept)
    if isinstance(amount, Const):
        times = {name.value: size} if isinstance(name, Const) else Counter(to_python(name, size))
        counts.update({each: n * amount.value for each, n in times.items() if n})
    elif size and isinstance(name, Const):
        counts[name.value] += sum(to_python(amount, size))
    else:
        for each, n in zip(to_python(name, size), to_python(amount, size), strict=True):
            counts[each] += n


def _frame(key: Value, value: Value, size: int) -> Frame | None:
    if not size:
        return None
    (key_layout, keys), (value_layout, values) = (
        to_layout(KEY, key, size, COLLATED),
        to_layout(VALUE, value, size, PICKLED),
    )
    return Frame(key_layout, value_layout, pl.DataFrame(keys + values))
