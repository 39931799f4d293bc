"""What a `map_batches` function returns, as the engine's layouts or as the input of the next such function."""

from typing import Any

import polars as pl

from kubereduce.pairs import columns, layout
from kubereduce.pairs.keys import are_plain, as_key
from kubereduce.pairs.layout import DTYPES, NONE, PICKLED, Encoded, ListOf, Record

_LEAVES: dict[Any, str] = {
    **dict.fromkeys([pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32], "int"),
    **dict.fromkeys([pl.Float32, pl.Float64], "float"),
    **dict.fromkeys([pl.String, pl.Categorical, pl.Enum], "str"),
    pl.Binary: "bytes",
    pl.Boolean: "bool",
    pl.Date: "date",
    pl.Null: NONE,
}


def from_series(name: str, series: pl.Series, opaque: str) -> Encoded:
    """A struct becomes a tuple if it came from one, and otherwise a dict. Keys must have been `handed_on`."""
    dtype = series.dtype
    if leaf := _LEAVES.get(dtype.base_type()):
        return leaf, [series.cast(DTYPES[leaf]).alias(name)]
    if not series.has_nulls():
        if (
            isinstance(dtype, (pl.List, pl.Array))
            and opaque == PICKLED
            and (leaf := _LEAVES.get(dtype.inner.base_type()))
        ):
            return ListOf(leaf), [series.cast(pl.List(DTYPES[leaf])).alias(name)]
        if isinstance(dtype, pl.Struct) and (given := columns.fields_of(series)):
            fields = [from_series(f"{name}.{index}", field, opaque) for index, field in enumerate(given.values())]
            names = None if columns.are_positions(list(given)) else tuple(given)
            return Record(tuple(field for field, _ in fields), names), [one for _, each in fields for one in each]
    items = columns.to_values(series)
    if opaque != PICKLED and dtype == pl.Object and not are_plain(items, set(map(type, items))):
        items = list(map(as_key, items))
    return layout.encode(name, items, opaque)


def handed_on(table: pl.DataFrame) -> pl.DataFrame:
    """With its own types. A key is a tuple, so its fields are known by position."""
    return pl.DataFrame({"key": _as_key(table.get_column("key")), "value": table.get_column("value")})


def widened(table: pl.DataFrame) -> pl.DataFrame:
    """With 64-bit numbers, since Polars' arithmetic wraps silently, and `pl.len()` is only a `UInt32`."""
    return table.cast({name: _wide(dtype) for name, dtype in table.schema.items() if _wide(dtype) != dtype})


def _wide(dtype: Any) -> Any:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _wide(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_wide(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_wide(dtype.inner), dtype.size)
    leaf = _LEAVES.get(dtype.base_type())
    return DTYPES[leaf] if leaf in ("int", "float") else dtype


def _as_key(series: pl.Series) -> pl.Series:
    if not isinstance(series.dtype, pl.Struct):
        return series
    fields = list(map(_as_key, columns.fields_of(series).values()))
    return columns.struct(dict(zip(columns.tuple_fields(len(fields)), fields, strict=True)), series.is_null())
