"""How a list of keys or values lies in typed columns, with nothing lost.

Objects of one simple type take one column, and so do values that are lists of them. Tuples or dicts of one shape take
a layout for each field. Anything else is pickled. Keys that need pickling are also collated, so that Polars sorts and
groups them like typed ones.
"""

from __future__ import annotations

import math
import pickle
from collections.abc import Iterator
from datetime import date
from itertools import chain, repeat
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from kubereduce.base.sizes import MIB
from kubereduce.pairs.keys import collate
from kubereduce.pairs.lists import lists
from kubereduce.pairs.records import dicts
from kubereduce.pairs.values import ITEM_BYTES, dumps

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
_MAX_LISTS_BYTES = 8 * MIB  # Several times a usual batch.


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
    if typed := scalars(items, types):
        return typed[0], [typed[1].alias(name)]
    if types == {list} and opaque == PICKLED and (encoded := _encode_lists(name, items)):
        return encoded
    if split := by_field(items, types, most_fields(name)):
        fields = [encode(f"{name}.{index}", each, opaque) for index, each in enumerate(split[1])]
        return Record(tuple(layout for layout, _ in fields), split[0]), [one for _, each in fields for one in each]
    return opaque, _encode_opaque(name, items, opaque)


def most_fields(name: str) -> int:
    """That a record of this name may have, for each to get a layout of its own."""
    return _MAX_FIELDS if name.count(".") < _MAX_DEPTH else 0


def scalars(items: list[Any], types: set[type] | None = None) -> tuple[str, pl.Series] | None:
    """Their leaf and column, if they are of one simple type, None aside, and it holds them all."""
    present = (types or set(map(type, items))) - {NoneType} or {NoneType}
    if len(present) > 1 or not (leaf := _LEAVES.get(present.pop())):
        return None
    try:
        return leaf, pl.Series(values=items, dtype=DTYPES[leaf])
    except (OverflowError, TypeError, ValueError):
        return None  # An integer past 64 bits, or a lone surrogate.


def by_field(
    items: list[Any], types: set[type], max_fields: float = math.inf
) -> tuple[tuple[str, ...] | None, Iterator[list[Any]]] | None:
    """The names and each field's values, if these are tuples of one length or dicts with the same names in order."""
    if types not in ({tuple}, {dict}) or not 0 < (width := len(items[0])) <= max_fields:
        return None
    names = tuple(items[0]) if types == {dict} else None
    if names:
        is_uniform = set(map(type, names)) == {str} and all(map(names.__eq__, map(tuple, items)))
    else:
        is_uniform = set(map(len, items)) == {width}
    return (names, (list(map(itemgetter(field), items)) for field in names or range(width))) if is_uniform else None


def _encode_lists(name: str, rows: list[list[Any]]) -> Encoded | None:
    """A huge list is left to its pickle, which needs fewer copies, and holds an object that repeats only once."""
    lengths = list(map(len, rows))
    if (room := _MAX_LISTS_BYTES - ITEM_BYTES * sum(lengths)) < 0:
        return None
    items = list(chain.from_iterable(rows))
    types = set(map(type, items))
    if types <= {str, bytes, NoneType} and sum(map(len, filter(None, items))) > room:
        return None
    if not (typed := scalars(items, types)):
        return None
    return ListOf(typed[0]), [lists(typed[1], pl.Series(lengths, dtype=pl.Int64)).alias(name)]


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
        return [lists(nulls(int(lengths.sum()), DTYPES[target.item]), lengths).alias(name)]
    if target in DTYPES:
        return [nulls(table.height, DTYPES[target]).alias(name)]
    return _encode_opaque(name, decode(name, source, table), target)


def nulls(height: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series([None] * height, dtype=pl.Object) if dtype == pl.Object else pl.Series(dtype=dtype).clear(height)


def fields_of(name: str, record: Record) -> Iterator[tuple[str, Layout]]:
    return ((f"{name}.{index}", field) for index, field in enumerate(record.fields))
