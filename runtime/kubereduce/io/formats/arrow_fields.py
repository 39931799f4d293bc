"""Arrow columns as those in which a translated mapper runs, with exactly the values of `arrow_values.as_dicts`."""

from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace

import polars as pl
import pyarrow as pa

from kubereduce.io.formats.arrow_values import python_values
from kubereduce.io.formats.value_columns import column_of
from kubereduce.pairs.columns import Column, Fields

_INTEGERS = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())
_DTYPES = {
    kind.id: dtype
    for dtype, kinds in (
        (pl.Int64, _INTEGERS),
        (pl.Float64, (pa.float32(), pa.float64())),
        (pl.String, (pa.string(), pa.large_string(), pa.string_view())),
        (pl.Boolean, (pa.bool_(),)),
    )
    for kind in kinds
}


def as_fields(name: str, batch: pa.RecordBatch, wants: Callable[[str], bool]) -> Fields:
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return Fields({column: _column(name, column, array) for column, array in columns if wants(column)}, False)


def _column(name: str, column: str, array: pa.Array) -> Column:
    kind = array.type
    with suppress(pl.exceptions.InvalidOperationError):  # an unsigned integer past 63 bits
        if kind.id in _DTYPES:
            return _series(array)
        if pa.types.is_dictionary(kind) and kind.value_type.id in _DTYPES:
            return _series(array.dictionary).gather(_series(array.indices))
    if pa.types.is_struct(kind) and not array.null_count and len({each.name for each in kind}) == kind.num_fields > 0:
        return Fields({each.name: _column(name, column, array.field(at)) for at, each in enumerate(kind)}, False)
    return column_of(python_values(name, column, array), depth=1)


def _series(array: pa.Array) -> pl.Series:
    """Given the array itself, Polars would import `pyarrow.compute`, which takes longer than reading most files."""
    series = pl.Series(values=SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__))
    return series.cast(_DTYPES[array.type.id])
