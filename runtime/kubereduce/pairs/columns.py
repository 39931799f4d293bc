"""Columns whose type is not settled yet. They hold a batch's values unchanged, typed only where that loses nothing."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from importlib import import_module
from typing import Any

import polars as pl

from kubereduce.base.errors import ProgramError
from kubereduce.pairs import layout
from kubereduce.pairs.layout import Layout, ListOf, Record, nulls
from kubereduce.pairs.lists import items_of, lists
from kubereduce.pairs.records import dicts


@dataclass
class Fields:
    """Dicts or tuples of one shape. Unlike a struct, this can hold a field of Python objects."""

    columns: dict[str, Column]
    are_tuples: bool


Column = pl.Series | list[Any] | Fields


class Absent(Enum):
    """In a list among `Fields`, this stands for a record that lacks the field."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass
class Draft:
    """A batch on its way to being a frame."""

    columns: dict[str, Column]
    height: int
    of_pairs: bool  # A program's own values, which must come back from a frame as they went in.

    @staticmethod
    def of_table(table: pl.DataFrame) -> Draft:
        columns = {each.name: each.to_list() if each.dtype == pl.Object else each for each in table.get_columns()}
        return Draft(dict(columns), table.height, of_pairs=False)

    def slice(self, start: int, stop: int) -> Draft:
        columns = {name: _slice(column, start, stop) for name, column in self.columns.items()}
        return Draft(columns, min(stop, self.height) - start, self.of_pairs)


def _slice(column: Column, start: int, stop: int) -> Column:
    if isinstance(column, Fields):
        return Fields({name: _slice(each, start, stop) for name, each in column.columns.items()}, column.are_tuples)
    return column[start:stop]


def from_layout(name: str, source: Layout, table: pl.DataFrame) -> Column:
    if isinstance(source, Record):
        fields = [from_layout(each, field, table) for each, field in layout.fields_of(name, source)]
        return Fields(dict(zip(source.names or tuple_fields(len(fields)), fields, strict=True)), source.names is None)
    if source in (layout.PICKLED, layout.COLLATED):
        return layout.decode(name, source, table)
    series = table.get_column(name)
    # Which type a column of only None is stored as depends on the pairs that once shared its batch.
    if isinstance(source, ListOf) and not (items := items_of(series)).count():
        return lists(nulls(len(items), pl.Null()), series.list.len())
    return nulls(len(series), pl.Null()) if series.null_count() == len(series) else series


def tuple_fields(count: int) -> list[str]:
    return [f"field_{index}" for index in range(count)]


def are_positions(names: list[str]) -> bool:
    """Whether these are the fields of a struct that came from tuples, and so is tuples again."""
    return bool(names) and names == tuple_fields(len(names))


def struct(fields: dict[str, pl.Series], missing: pl.Series) -> pl.Series:
    whole = pl.DataFrame(fields).to_struct() if fields else pl.Series([{}] * len(missing), dtype=pl.Struct({}))
    return pl.select(pl.when(~missing).then(whole)).to_series() if missing.any() else whole


def fields_of(series: pl.Series) -> dict[str, pl.Series]:
    """Polars takes a name such as `*` or `^a$` for a pattern, in `struct.field` and in a series' own methods."""
    fields = series.struct.unnest() if series.struct.fields else ()
    return {field.name: field.alias(field.name.lstrip("^")) for field in fields}


def to_values(column: Column) -> list[Any]:
    """Python's values. A struct that was a tuple is one again, and a time with nanoseconds is pandas'."""
    if isinstance(column, list):
        return column
    if isinstance(column, Fields):
        fields = list(map(to_values, column.columns.values()))
        return list(zip(*fields, strict=True)) if column.are_tuples else dicts(list(column.columns), fields)
    if not _needs_care(column.dtype):
        return column.to_list()
    if isinstance(column.dtype, pl.Struct):
        rows = to_values(Fields(dict(fields_of(column)), are_positions(column.struct.fields)))
        return [None if missing else row for row, missing in zip(rows, column.is_null().to_list(), strict=True)]
    if isinstance(column.dtype, (pl.List, pl.Array)):
        column = column.cast(pl.List(column.dtype.inner))
        items, lengths = to_values(items_of(column)), column.list.len()
        ends = zip(lengths.to_list(), lengths.cum_sum().to_list(), strict=True)
        return [None if length is None else items[end - length : end] for length, end in ends]
    return _with_nanoseconds(column)


def _needs_care(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return are_positions(list(fields := dtype.to_schema())) or any(map(_needs_care, fields.values()))
    if isinstance(dtype, (pl.List, pl.Array)):
        return _needs_care(dtype.inner)
    return bool(dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns")


def _with_nanoseconds(times: pl.Series) -> list[Any]:
    """Python's times end at the microsecond, so keys that differ below it would merge."""
    values, counts = times.to_list(), times.to_physical()
    rows = (counts % 1000 != 0).arg_true()
    if rows.is_empty():
        return values
    fault = f"the column {times.name!r} has nanoseconds, which Python's times lack: cast it to Int64"
    if times.dtype == pl.Time:
        raise ProgramError(fault)
    try:
        pd = import_module("pandas")
    except ImportError:
        raise ProgramError(f"{fault}, round it with dt.cast_time_unit('us'), or give the job pandas") from None
    zone = getattr(times.dtype, "time_zone", None)
    for row, count in zip(rows.to_list(), counts.gather(rows).to_list(), strict=True):
        values[row] = pd.Timedelta(count) if times.dtype == pl.Duration else pd.Timestamp(count, tz=zone)
    return values
