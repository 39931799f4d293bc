"""Rules for `sorted`, `min` and `max`. Equal items keep their order, and the first of them is the extreme."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kubereduce.engine.vectorize.rules.sequences import by_owner, columns_of
from kubereduce.engine.vectorize.rules.table import ANYTHING, Guarded, rule
from kubereduce.engine.vectorize.values import NONE, Array, Lists, Value, take


def sorted_by(items: list[Any], keys: list[Any], reverse: Any = False) -> list[Any]:
    return [items[place] for place in sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)]


def min_by(items: list[Any], keys: list[Any], *default: Any) -> Any:
    return items[min(range(len(keys)), key=keys.__getitem__)] if items or not default else default[0]


def max_by(items: list[Any], keys: list[Any], *default: Any) -> Any:
    return items[max(range(len(keys)), key=keys.__getitem__)] if items or not default else default[0]


BY_KEY: dict[Any, Callable[..., Any]] = {sorted: sorted_by, min: min_by, max: max_by}


@rule(sorted_by, Lists, Lists, bool)
def _sorted_by(lists: Lists, keys: Lists, reverse: bool = False) -> Value | None:
    lists = lists.packed()
    if (table := by_owner(keys.packed())) is None:
        return None
    order = pl.arg_sort_by(table.columns, descending=[False, *[reverse] * (table.width - 1)], maintain_order=True)
    return replace(lists, kind=list, items=take(lists.items, table.select(order).to_series().to_numpy()))


@rule(sorted, Lists)
def _sorted(lists: Lists) -> Value | None:
    if lists.kind is set:
        if (table := by_owner(lists := lists.packed())) is None:
            return None
        rows = table.select(pl.struct(pl.all()).is_first_distinct().arg_true()).to_series().to_numpy()
        lengths = np.bincount(lists.owners()[rows], minlength=len(lists.lengths))
        lists = Lists.of(list, lengths, take(lists.items, rows))
    return _sorted_by(lists, lists)


@rule([min_by, max_by], Lists, Lists, ANYTHING)
def _extreme_by(function: Any, lists: Lists, keys: Lists, default: Value = NONE) -> Guarded | None:
    lists = lists.packed()
    if not lists.size or (columns := columns_of(keys.packed().items)) is None:
        return None
    rows, owners = np.arange(lists.size), lists.owners()
    for column in columns:  # Each narrows the candidates.
        rows = rows[_is_best(column[rows], owners[rows], function is min_by)]
    rows = rows[np.diff(owners[rows], prepend=-1) > 0]
    places = np.zeros(len(lists.lengths), np.int64)
    places[owners[rows]] = rows
    return Guarded(take(lists.items, places), lists.lengths == 0)


def _is_best(column: pl.Series, owners: Array, is_least: bool) -> Array:
    if column.dtype == pl.String:
        best = pl.first().min() if is_least else pl.first().max()
        table = pl.DataFrame({"text": column, "owner": pl.Series(owners).set_sorted()})
        return table.select(pl.first() == best.over("owner")).to_series().to_numpy()
    numbers, starts = column.to_numpy(), np.flatnonzero(np.diff(owners, prepend=-1))
    extremes = (np.minimum if is_least else np.maximum).reduceat(numbers, starts)
    return np.asarray(numbers == np.repeat(extremes, np.diff(starts, append=len(owners))))


@rule([min, max], Lists)
def _extreme(function: Any, lists: Lists) -> Guarded | None:
    return None if lists.kind is set else _extreme_by(BY_KEY[function], lists, lists)
