"""How a list of keys or values lies in typed columns, with nothing lost.

Objects of one simple type take one column, and tuples or dicts of one shape take a layout for each field. Anything
else is pickled. Keys that need pickling are also collated, so that Polars sorts and groups them like typed ones.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from datetime import date
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl

from kubereduce.pairs.keys import collate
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
_LEAVES: dict[type, str] = {kind: kind.__name__ for kind in (int, float, str, bytes, bool, date)}
_NONE_TYPE = type(None)
_MAX_FIELDS = 64
_MAX_DEPTH = 4


class Record(NamedTuple):
    fields: tuple[Layout, ...]
    names: tuple[str, ...] | None = None  # None for tuples.


Layout = str | Record
Encoded = tuple[Layout, list[pl.Series]]


def encode(name: str, items: list[Any], opaque: str, types: set[type] | None = None) -> Encoded:
    """Columns called `name` or `name.0`, `name.1`... `opaque` is COLLATED for keys and PICKLED for values."""
    types = types or set(map(type, items))
    if present := types - {_NONE_TYPE}:
        leaf = _LEAVES.get(next(iter(present))) if len(present) == 1 else None
    else:
        leaf = NONE
    if leaf:
        try:
            return leaf, [pl.Series(name, items, DTYPES[leaf])]
        except (OverflowError, TypeError, ValueError):
            pass  # An integer past 64 bits, or a lone surrogate.
    elif types in ({tuple}, {dict}) and (record := _encode_record(name, items, opaque)):
        return record
    return opaque, _encode_opaque(name, items, opaque)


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


def leaves(name: str, layout: Layout) -> Iterator[tuple[str, str]]:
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
    if target in DTYPES:
        return [pl.Series(name, dtype=DTYPES[target]).extend_constant(None, table.height)]
    return _encode_opaque(name, decode(name, source, table), target)


def fields_of(name: str, record: Record) -> Iterator[tuple[str, Layout]]:
    return ((f"{name}.{index}", field) for index, field in enumerate(record.fields))
