"""A batch of pairs as the rows of an Arrow table. Pairs that are in columns stay in them, with their types."""

from itertools import repeat

import polars as pl
import pyarrow as pa

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.table import Columns
from kubereduce.io.formats.arrow import arrow_column, field_names, tuple_names
from kubereduce.io.formats.arrow_types import arrow_schema
from kubereduce.io.formats.parsed import InputBatch
from kubereduce.io.formats.writers.table import PAIR_COLUMNS, as_rows
from kubereduce.io.formats.writers.typed import conformed_table, from_rows, plain_type
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.columns import Column, Fields
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.layout import DTYPES, Record, leaves
from kubereduce.pairs.records import dicts
from kubereduce.pairs.returned import Returned, holds_dicts
from kubereduce.pairs.rows import Rows
from kubereduce.pairs.tables import handed_on


def arrow_rows(batch: Batch, wanted: pa.Schema | None) -> pa.Table:
    """With the wanted columns, or else with those that the batch has."""
    if (table := in_columns(batch)) is not None:
        return conformed_table(table, wanted)
    rows = as_rows(batch.keys, batch.values)
    if wanted is not None:
        return pa.table(from_rows(rows or dicts(PAIR_COLUMNS, (batch.keys, batch.values)), wanted))
    if rows is None:
        return pa.table({"key": arrow_column("key", batch.keys), "value": arrow_column("value", batch.values)})
    if not all(rows):
        raise OutputError("parquet cannot hold a row without columns; the output format jsonl can")
    names = field_names("value", rows)
    return pa.table({name: arrow_column(name, list(map(dict.get, rows, repeat(name)))) for name in names})


def as_declared(batch: Batch, columns: Columns) -> Batch:
    """For a format without types: checks the values, and gives each row the columns in their order."""
    wanted, names = arrow_schema(columns), tuple(columns)
    if (table := in_columns(batch)) is not None and tuple(table.schema.names) == names:
        conformed_table(table, wanted)
        return batch
    keys, values = batch.keys, batch.values
    rows = as_rows(keys, values) or dicts(PAIR_COLUMNS, (keys, values))
    from_rows(rows, wanted)
    if set(map(tuple, rows)) == {names}:
        return Rows(keys, values)
    return Rows([None] * len(rows), dicts(names, [map(dict.get, rows, repeat(name)) for name in names]))


def in_columns(batch: Batch) -> pa.Table | None:
    """None if the pairs must go by Python objects."""
    if isinstance(batch, Frame):
        if any(leaf not in DTYPES for _, leaf in leaves("", Record((batch.key_layout, batch.value_layout)))):
            return None
        key, value = map(_of_column, batch.draft().columns.values())
        is_dict = isinstance(batch.value_layout, Record) and batch.value_layout.names is not None
    elif isinstance(batch, Returned):
        key, value = map(of_series, handed_on(batch.table))
        is_dict = holds_dicts(batch.table["value"].dtype)
    elif isinstance(batch, InputBatch) and (stored := batch.stored()) is not None:
        key, value, is_dict = arrow_column("key", batch.keys), _of_stored(stored), True
    else:
        return None
    if key is None or value is None:
        return None
    if not is_dict or not key.null_count:
        return pa.table({"key": key, "value": value})
    return pa.Table.from_struct_array(value) if key.null_count == len(key) and not value.null_count else None


def of_series(series: pl.Series) -> pa.Array | None:
    """None for Python objects, and for what Arrow has no type for."""
    series = series.alias("value")  # Polars would take a name such as ^a$ for a pattern.
    if isinstance(series.dtype, pl.Struct) and series.dtype.fields:
        fields = list(map(of_series, series.struct.unnest()))
        names = series.struct.fields if holds_dicts(series.dtype) else None
        return _record(fields, names, series.is_null().to_arrow() if series.has_nulls() else None)
    if series.dtype == pl.Object:
        return None
    try:
        array = (series.cast(pl.Decimal(38, 0)) if series.dtype in (pl.Int128, pl.UInt128) else series).to_arrow()
        return array.cast(plain_type(array.type))
    except (ValueError, pa.ArrowException, pl.exceptions.PolarsError):
        return None


def _of_stored(table: pa.Table) -> pa.Array | None:
    try:
        columns = [column.cast(plain_type(column.type)).combine_chunks() for column in table.columns]
    except (ValueError, pa.ArrowException):  # Parquet lacks the type, as for a union, but may hold its values.
        return None
    return _record(columns, table.schema.names) if columns else None


def _of_column(column: Column) -> pa.Array | None:
    if isinstance(column, Fields):
        fields = list(map(_of_column, column.columns.values()))
        return _record(fields, None if column.are_tuples else list(column.columns))
    assert isinstance(column, pl.Series)
    return of_series(column)


def _record(fields: list[pa.Array | None], names: list[str] | None, missing: pa.Array | None = None) -> pa.Array | None:
    if any(field is None for field in fields):
        return None
    return pa.StructArray.from_arrays(fields, names or tuple_names(len(fields)), mask=missing)
