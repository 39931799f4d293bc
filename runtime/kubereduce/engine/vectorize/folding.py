"""Folds every key's values at once. The operation is associative, so each turn merges all neighbours in pairs."""

from dataclasses import replace

import numpy as np

from kubereduce.engine.vectorize.applying import is_nan
from kubereduce.engine.vectorize.expressions import ragged
from kubereduce.engine.vectorize.scope import RowScope
from kubereduce.engine.vectorize.statements import call_vetted
from kubereduce.engine.vectorize.values import (
    Compound,
    Const,
    Lists,
    Objects,
    Unsupported,
    Value,
    combine,
    rows_with,
    take,
)
from kubereduce.engine.vectorize.vetting import Vetted, VettedFold


def folded(scope: RowScope, fold: VettedFold, values: Value) -> Value:
    lists = ragged(scope, values)
    if fold.add and fold.zero:
        each = scope.within(lists.owners(), repeats=True)
        lists = Lists.of(list, lists.lengths, _called(each, fold.add, Const(fold.zero[0]), lists.items))
    # With a NaN among the values, not even `max` is associative.
    scope.give_up(np.flatnonzero(rows_with(lists, scope.size, is_nan)), "a NaN among the values")
    # A field that one of them lacks raises only if that one comes to stand on a certain side.
    scope.give_up(np.flatnonzero(rows_with(lists, scope.size, _is_irregular)), "values of different shapes")
    while lists.size > scope.size:
        lists = _halved(scope, fold.merge, lists)
    return _called(scope, fold.merge, Const(fold.zero[0]), lists.items) if fold.zero and not fold.add else lists.items


def _is_irregular(value: Value) -> bool | None:
    return None if isinstance(value, Compound | Lists) else isinstance(value, Objects) and value.kind in (dict, tuple)


def _halved(scope: RowScope, merge: Vetted, lists: Lists) -> Lists:
    halves = Lists.of(list, (lists.lengths + 1) // 2, lists.items)
    owners = halves.owners()
    left = 2 * np.arange(halves.size) + (lists.starts - 2 * halves.starts)[owners]
    is_paired = left + 1 < (lists.starts + lists.lengths)[owners]
    pairs, alone = np.flatnonzero(is_paired), np.flatnonzero(~is_paired)
    sides = take(lists.items, left[pairs]), take(lists.items, left[pairs] + 1)
    merged = _called(scope.within(owners[pairs], repeats=True), merge, *sides)
    return replace(halves, items=combine([(pairs, merged), (alone, take(lists.items, left[alone]))], halves.size))


def _called(scope: RowScope, operation: Vetted, left: Value, right: Value) -> Value:
    before = scope.notes.python_calls
    scope.notes.place = operation.own.place if operation.own else lambda: operation.builtin.__name__
    result = _settled(call_vetted(scope, operation, [left, right], {}, may_count=False))
    if scope.notes.python_calls - before > max(scope.size // 2, 32):  # Each turn would copy what it has gathered.
        raise Unsupported("a fold whose operation mostly calls Python's own functions")
    return result


def _settled(value: Value) -> Value:
    """Or each turn would keep all before it alive."""
    return (
        Compound(value.kind, tuple(map(_settled, value.items())), value.names) if isinstance(value, Compound) else value
    )
