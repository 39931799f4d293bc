"""Between the engine's layouts and the Polars columns that a `map_batches` function sees."""

from typing import Any

import polars as pl

from kubereduce.errors import ProgramError
from kubereduce.pairs import layout
from kubereduce.pairs.layout import COLLATED, DTYPES, NONE, Encoded, Layout, Record

_LEAVES: dict[Any, str] = {
    **dict.fromkeys([pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32], "int"),
    **dict.fromkeys([pl.Float32, pl.Float64], "float"),
    **dict.fromkeys([pl.String, pl.Categorical, pl.Enum], "str"),
    pl.Binary: "bytes",
    pl.Boolean: "bool",
    pl.Date: "date",
    pl.Null: NONE,
}


def to_series(name: str, source: Layout, table: pl.DataFrame) -> pl.Series:
    """Dicts become structs, tuples become structs of `field_0`, `field_1`..., and mixed types an Object column."""
    if isinstance(source, Record):
        names = source.names or _tuple_fields(len(source.fields))
        fields = [to_series(f"{name}.{index}", field, table) for index, field in enumerate(source.fields)]
        if any(field.dtype == pl.Object for field in fields):  # A struct cannot hold one.
            return pl.Series(name, layout.decode(name, source, table), pl.Object)
        return pl.DataFrame(dict(zip(names, fields, strict=True))).to_struct(name)
    if source == NONE:
        return pl.Series(name, dtype=pl.Null).extend_constant(None, table.height)
    if source in DTYPES:
        return table.get_column(name)
    items = layout.decode(name, source, table)
    types = set(map(type, items)) - {type(None)}
    if len(types) == 1:
        try:
            typed = pl.Series(name, items)
            if typed.to_list() == items:
                return typed
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            pass  # Polars has no type that holds them all.
    return pl.Series(name, items, pl.Object)


def from_series(name: str, series: pl.Series, opaque: str) -> Encoded:
    """A struct becomes a tuple if it is a key or came from one, and otherwise a dict."""
    if leaf := _LEAVES.get(series.dtype.base_type()):
        return leaf, [series.cast(DTYPES[leaf]).alias(name)]
    if not isinstance(series.dtype, pl.Struct) or not series.dtype.fields:
        _refuse_nanoseconds(series)
        return layout.encode(name, series.to_list(), opaque)
    names = tuple(series.struct.fields)
    fields = [from_series(f"{name}.{index}", series.struct.field(field), opaque) for index, field in enumerate(names)]
    is_tuple = opaque == COLLATED or names == _tuple_fields(len(names))
    record = Record(tuple(field for field, _ in fields), None if is_tuple else names)
    columns = [column for _, each in fields for column in each]
    if not series.has_nulls():
        return record, columns
    items = zip(layout.decode(name, record, pl.DataFrame(columns)), series.is_null(), strict=True)
    return layout.encode(name, [None if missing else item for item, missing in items], opaque)


def _refuse_nanoseconds(series: pl.Series) -> None:
    """Python's times end at the microsecond, so keys that differ below it would merge."""
    counts_them = series.dtype == pl.Time or getattr(series.dtype, "time_unit", None) == "ns"
    if counts_them and (series.to_physical() % 1000 != 0).any():
        raise ProgramError(
            f"the column {series.name!r} has nanoseconds, which Python's times lack: "
            "round it with dt.cast_time_unit('us'), or cast it to Int64"
        )


def _tuple_fields(count: int) -> tuple[str, ...]:
    return tuple(f"field_{index}" for index in range(count))
