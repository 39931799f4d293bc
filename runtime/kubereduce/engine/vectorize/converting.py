"""Between values in columns and their other forms: Python's own objects, a reader's columns, and a frame's layout."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kubereduce.engine.vectorize.values import (
    DTYPES,
    NONE,
    Array,
    Compound,
    Const,
    Later,
    Lists,
    Matches,
    Mixed,
    Objects,
    Stream,
    Unsupported,
    Value,
    combine,
    fits_column,
    kind_of,
    rows_with,
)
from kubereduce.pairs import layout
from kubereduce.pairs.columns import ABSENT, Column, Fields
from kubereduce.pairs.lists import items_of, lists
from kubereduce.pairs.records import dicts

_MOST_FIELDS = 16


def to_python(value: Value, size: int) -> list[Any]:
    """Rows may share what is mutable."""
    match value:
        case Const():
            return [value.value] * size
        case pl.Series():
            return value.to_list()
        case np.ndarray():
            return value.tolist()  # type: ignore[no-any-return]
        case Objects():
            return value.items.tolist()  # type: ignore[no-any-return]
        case Matches():
            return list(map(value.find, to_python(value.text, size)))
        case Stream():
            raise Unsupported("an iterator")
        case Compound():
            return _records(value, size)
        case Lists():
            return _lists(value)
        case Mixed():
            items = np.empty(size, object)
            for rows, each in value.split():
                items[rows] = _boxed(to_python(each, len(rows)))
            return items.tolist()


def _lists(lists: Lists) -> list[Any]:
    """Neighbours that are the same stretch, as a list from outside a loop is, become one object."""
    is_new = (np.diff(lists.starts, prepend=-1) != 0) | (np.diff(lists.lengths, prepend=-1) != 0)
    distinct = replace(lists, starts=lists.starts[is_new], lengths=lists.lengths[is_new]).packed()
    bounds = map(slice, distinct.starts.tolist(), (distinct.starts + distinct.lengths).tolist())
    cut = map(to_python(distinct.items, distinct.size).__getitem__, bounds)
    made = list(cut if lists.kind is list else map(lists.kind, cut))
    return made if is_new.all() else _boxed(made)[np.cumsum(is_new) - 1].tolist()


def _records(record: Compound, size: int) -> list[Any]:
    if not (fields := record.items()):
        return [record.kind() for _ in range(size)]
    columns = [to_python(field, size) for field in fields]
    if record.kind is slice:
        return list(map(slice, *columns))
    if record.kind is not dict:
        rows = zip(*columns, strict=True)
        return list(rows if record.kind is tuple else map(list, rows))
    made = dicts(record.names, columns)
    for name, field in zip(record.names, fields, strict=True):
        for row in np.flatnonzero(absent_rows(field, size)).tolist():
            del made[row][name]
    return made


def absent_rows(field: Value, size: int) -> Array:
    """The records that lack this field."""
    return rows_with(field, size, lambda each: isinstance(each, Const) and each.value is ABSENT)


def from_python(items: list[Any]) -> Value:
    kinds = set(map(type, items))
    if len(kinds) > 1:
        numbers = {kind: number for number, kind in enumerate(kinds)}
        return _by_label(items, np.fromiter(map(numbers.__getitem__, map(type, items)), np.int32, len(items)))
    if not kinds or (kind := kinds.pop()) is type(None):
        return NONE
    if kind is type(ABSENT):
        return Const(ABSENT)
    if kind is tuple and (split := layout.by_field(items, {tuple}, _MOST_FIELDS)):
        return Compound(tuple, tuple(Later(partial(from_python, each)) for each in split[1]))
    try:
        if kind is str:
            return pl.Series(items, dtype=pl.String)
        if kind in DTYPES:
            return np.fromiter(items, DTYPES[kind], len(items))
    except (OverflowError, ValueError):  # An integer past 64 bits, or a lone surrogate.
        if (fits := np.fromiter(map(fits_column, items), bool, len(items))).any():
            return _by_label(items, fits.astype(np.int32))
    return Objects(kind, _boxed(items))


def opened(value: Value) -> Value:
    """Python's lists and tuples in columns. Not done sooner, since another of its functions may come next."""
    if not isinstance(value, Objects) or value.kind not in (list, tuple):
        return value
    lengths = np.fromiter(map(len, value.items), np.int64, len(value.items))
    return Lists.of(value.kind, lengths, from_python(list(chain.from_iterable(value.items))))


def _boxed(items: list[Any]) -> Array:
    return np.fromiter(items, np.dtype(object), len(items))


def _by_label(items: list[Any], labels: Array) -> Value:
    objects = _boxed(items)
    groups = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
    return combine([(rows, from_python(objects[rows].tolist())) for rows in groups], len(items))


def from_series(series: pl.Series) -> Value:
    """Null is None."""
    if series.has_nulls():
        is_null = series.is_null().to_numpy()
        parts = [(np.flatnonzero(~is_null), from_series(series.drop_nulls())), (np.flatnonzero(is_null), NONE)]
        return combine(parts, len(series))
    if series.dtype == pl.String:
        return series.rechunk()
    return series.to_numpy() if series.dtype in (pl.Int64, pl.Float64, pl.Boolean) else from_python(series.to_list())


def as_lists(column: pl.Series) -> Lists:
    return Lists.of(list, column.list.len().to_numpy(), from_series(items_of(column)))


def from_column(column: Column | str) -> Value:
    if isinstance(column, Fields):
        fields = tuple(Later(partial(from_column, each)) for each in column.columns.values())
        return Compound(tuple, fields) if column.are_tuples else Compound(dict, fields, tuple(column.columns))
    if isinstance(column, str):
        return Const(column)
    return from_series(column) if isinstance(column, pl.Series) else from_python(column)


def from_layout(name: str, source: layout.Layout, table: pl.DataFrame) -> Value:
    if isinstance(source, layout.Record):
        fields = tuple(Later(partial(from_layout, *each, table)) for each in layout.fields_of(name, source))
        return Compound(tuple, fields) if source.names is None else Compound(dict, fields, source.names)
    if isinstance(source, layout.ListOf):
        return as_lists(table.get_column(name))
    if source in layout.DTYPES:
        return from_series(table.get_column(name))
    return from_python(layout.decode(name, source, table))


def to_layout(name: str, value: Value, size: int, opaque: str) -> layout.Encoded:
    """As `layout.encode` does for Python's values."""
    if isinstance(value, Mixed) and len(parts := list(value.split())) == 1:
        value = parts[0][1]
    if isinstance(value, Const):
        source, columns = layout.encode(name, [value.value], opaque)
        return source, [each.new_from_index(0, size) for each in columns]
    if isinstance(value, pl.Series | np.ndarray):
        return kind_of(value).__name__, [pl.Series(name, value)]
    if isinstance(value, Compound) and value.kind is not list and 0 < len(value.fields) <= layout.most_fields(name):
        fields = [to_layout(f"{name}.{index}", each, size, opaque) for index, each in enumerate(value.items())]
        record = layout.Record(tuple(each for each, _ in fields), value.names if value.kind is dict else None)
        return record, [column for _, each in fields for column in each]
    if isinstance(value, Lists) and value.kind is list and isinstance(value.items, pl.Series | np.ndarray):
        items: Any = (value := value.packed()).items
        return layout.ListOf(kind_of(items).__name__), [lists(pl.Series(items), pl.Series(value.lengths)).alias(name)]
    return layout.encode(name, to_python(value, size), opaque)
