"""How a list of keys or values lies in typed columns, with nothing lost.

Objects of one simple type take one column, and so do values that are lists of them. Tuples or dicts of one shape take
a layout for each field. Anything else is pickled. Keys that need pickling are also collated, so that Polars sorts and
groups them like typed ones.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from datetime import date
from itertools import chain, repeat
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from kubereduce.pairs.keys import collate
from kubereduce.pairs.lists import lists
from kubereduce.pairs.records import dicts
from kubereduce.pairs.values import dumps

NONE, PICKLED, COLLATED = "none", "pickled", "collated"
ORIGINAL = "~"  # The suffix of the column that holds collated keys as they were.
DTYPES: dict[str, pl.DataType] = {
    "int": pl.Int64(),
    "float": pl.Float64(),
    "str": pl.String(),
    "bytes": pl.Binary(),
    "bool": pl.Boolean(),
    "date": pl.Date(),
    NONE: pl.Boolean(),  # All null.
}
_LEAVES: dict[type, str] = {kind: kind.__name__ for kind in (int, float, str, bytes, bool, date)} | {NoneType: NONE}
_MAX_FIELDS = 64
_MAX_DEPTH = 4


class Record(NamedTuple):
    fields: tuple[Layout, ...]
    names: tuple[str, ...] | None = None  # None for tuples.


class ListOf(NamedTuple):
    """One `pl.List` column, for values only. An item may be null, but no list is."""

    item: str  # One of DTYPES. NONE if every list is empty, too.


Layout = str | ListOf | Record
Encoded = tuple[Layout, list[pl.Series]]


def encode(name: str, items: list[Any], opaque: str, types: set[type] | None = None) -> Encoded:
    """Columns called `name` or `name.0`, `name.1`... `opaque` is COLLATED for keys and PICKLED for values."""
    types = types or set(map(type, items))
    encoded: Encoded | None
    if types == {list} and opaque == PICKLED:
        encoded = _encode_lists(name, items)
    elif types in ({tuple}, {dict}):
        encoded = _encode_record(name, items, opaque)
    else:
        encoded = encode_scalars(name, items, types)
    return encoded or (opaque, _encode_opaque(name, items, opaque))


def encode_scalars(name: str, items: list[Any], types: set[type] | None = None) -> tuple[str, list[pl.Series]] | None:
    """None unless they are of one simple type, None aside, and its column holds them all."""
    present = (types or set(map(type, items))) - {NoneType} or {NoneType}
    if len(present) > 1 or not (leaf := _LEAVES.get(present.pop())):
        return None
    try:
        return leaf, [pl.Series(name, items, DTYPES[leaf])]
    except (OverflowError, TypeError, ValueError):
        return None  # An integer past 64 bits, or a lone surrogate.


def _encode_lists(name: str, items: list[Any]) -> Encoded | None:
    if not (encoded := encode_scalars(name, list(chain.from_iterable(items)))):
        return None
    leaf, (column,) = encoded
    return ListOf(leaf), [lists(column, pl.Series(list(map(len, items)), dtype=pl.Int64)).alias(name)]


def _encode_record(name: str, items: list[Any], opaque: str) -> Encoded | None:
    width = len(items[0])
    if not 0 < width <= _MAX_FIELDS or name.count(".") >= _MAX_DEPTH:
        return None
    if isinstance(items[0], dict):
        names = tuple(items[0])
        if set(map(type, names)) != {str} or list(map(tuple, items)).count(names) != len(items):
            return None
    else:
        names = None
        if set(map(len, items)) != {width}:
            return None
    fields = [
        encode(f"{name}.{index}", list(map(itemgetter(field), items)), opaque)
        for index, field in enumerate(names or range(width))
    ]
    return Record(tuple(layout for layout, _ in fields), names), [column for _, each in fields for column in each]


def _encode_opaque(name: str, items: list[Any], opaque: str) -> list[pl.Series]:
    pickles = pl.Series(name, list(map(dumps, items)), pl.Binary)
    if opaque == PICKLED:
        return [pickles]
    return [pl.Series(name, list(map(collate, items)), pl.Binary), pickles.alias(name + ORIGINAL)]


def decode(name: str, layout: Layout, table: pl.DataFrame) -> list[Any]:
    if isinstance(layout, Record):
        columns = [decode(each, field, table) for each, field in fields_of(name, layout)]
        return list(zip(*columns, strict=True)) if layout.names is None else dicts(layout.names, columns)
    items = table.get_column(name + ORIGINAL if layout == COLLATED else name).to_list()
    return list(map(pickle.loads, items)) if layout in (PICKLED, COLLATED) else items


def leaves(name: str, layout: Layout) -> Iterator[tuple[str, str | ListOf]]:
    """The name and layout of each column. For keys, comparing these in turn gives the order of keys."""
    if isinstance(layout, Record):
        for each, field in fields_of(name, layout):
            yield from leaves(each, field)
    else:
        yield name, layout


def common(first: Layout, second: Layout, opaque: str) -> Layout:
    """The tightest layout that can hold both."""
    if first == second:
        return first
    if isinstance(first, Record) and isinstance(second, Record):
        if first.names == second.names and len(first.fields) == len(second.fields):
            return Record(tuple(map(common, first.fields, second.fields, repeat(opaque))), first.names)
    elif isinstance(first, ListOf) and isinstance(second, ListOf):
        if NONE in (first.item, second.item):
            return second if first.item == NONE else first
    elif NONE in (first, second) and first in DTYPES and second in DTYPES:
        return second if first == NONE else first
    return opaque


def convert(name: str, source: Layout, target: Layout, table: pl.DataFrame) -> list[pl.Series]:
    """Columns laid out as `target`, which came from `common`."""
    if isinstance(target, Record):
        assert isinstance(source, Record)
        fields = zip(fields_of(name, source), target.fields, strict=True)
        return [column for (each, old), new in fields for column in convert(each, old, new, table)]
    if source == target:
        return [table.get_column(each) for each in ([name, name + ORIGINAL] if source == COLLATED else [name])]
    if isinstance(target, ListOf):
        lengths = table.get_column(name).list.len()
        return [lists(nulls(name, target.item, int(lengths.sum())), lengths).alias(name)]
    if target in DTYPES:
        return [nulls(name, target, table.height)]
    return _encode_opaque(name, decode(name, source, table), target)


def nulls(name: str, leaf: str, height: int) -> pl.Series:
    return pl.Series(name, dtype=DTYPES[leaf]).extend_constant(None, height)


def fields_of(name: str, record: Record) -> Iterator[tuple[str, Layout]]:
    return ((f"{name}.{index}", field) for index, field in enumerate(record.fields))
