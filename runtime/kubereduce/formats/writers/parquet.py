"""Writing Parquet in bounded memory.

A file's schema must be known before its first row, yet a column may be None or an integer for a million rows before
it shows its type. So batches wait in a temporary file, each with its own schema, until all have been seen.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, repeat
from tempfile import TemporaryFile
from typing import IO, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.errors import OutputError
from kubereduce.formats.arrow import arrow_column, common_type, converting, field_names
from kubereduce.formats.readers.parquet import open_parquet, record_batches
from kubereduce.formats.writers.table import PAIR_COLUMNS, as_rows
from kubereduce.pairs.batch import Batch
from kubereduce.sizes import MIB

_ROW_GROUP_BYTES = 16 * MIB
_SPOOLING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_NO_ROWS = pa.schema(zip(PAIR_COLUMNS, repeat(pa.string())))


def write(batches: Iterable[Batch], target: BinaryIO) -> bytes:
    """Returns the schema, or nothing if there were no rows."""
    with TemporaryFile() as spool:
        row_type, count = pa.struct([]), 0
        for table in map(_table, filter(len, batches)):
            row_type = common_type("", row_type, pa.struct(table.schema))
            with pa.ipc.new_stream(spool, table.schema, options=_SPOOLING) as stream:
                stream.write_table(table)
            count += 1
        spool.seek(0)
        schema = pa.schema(row_type) if count else _NO_ROWS
        _write_tables((pa.ipc.open_stream(spool).read_all() for _ in range(count)), schema, target)
    return schema.serialize().to_pybytes() if count else b""


def common_columns(columns: Sequence[bytes]) -> bytes:
    row_type = reduce(partial(common_type, ""), (pa.struct(_schema(schema)) for schema in columns))
    return bytes(pa.schema(row_type).serialize())


def rewrite(source: BinaryIO, columns: bytes, wanted: bytes, target: BinaryIO) -> None:
    _write_tables(_tables(source) if columns else (), _schema(wanted), target)


def concatenate(parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    tables = chain.from_iterable(map(_tables, parts))
    if (first := next(tables, None)) is None:
        _write_tables((), _NO_ROWS, target)
    else:
        _write_tables(chain([first], tables), first.schema, target)


def _schema(serialized: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


def _table(batch: Batch) -> pa.Table:
    rows = as_rows(batch.keys, batch.values)
    if rows is None:
        return pa.table({"key": arrow_column("key", batch.keys), "value": arrow_column("value", batch.values)})
    if not all(rows):
        raise OutputError("parquet cannot hold a row without columns; the output format jsonl can")
    names = field_names("value", rows)
    return pa.table({name: arrow_column(name, list(map(dict.get, rows, repeat(name)))) for name in names})


def _tables(part: IO[bytes]) -> Iterator[pa.Table]:
    with TemporaryFile() as seekable:
        shutil.copyfileobj(part, seekable)
        file = open_parquet(seekable)
        for group in range(file.num_row_groups):
            yield from map(pa.table, record_batches(file, group, 4 * MIB))


def _write_tables(tables: Iterable[pa.Table], schema: pa.Schema, target: BinaryIO) -> None:
    schema = pa.schema(field.with_type(_storable(field.type)) for field in schema)
    with pq.ParquetWriter(_WriteOnly(target), schema, compression="zstd", write_page_checksum=True) as writer:
        held, size = [], 0
        for table in tables:
            held.append(table if table.schema == schema else _conformed(table, schema))
            size += held[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))


def _storable(kind: pa.DataType) -> pa.DataType:
    """Parquet has no struct without fields, so dicts that are always empty get one that is always null."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _storable(field.type) for field in kind} or {"_": pa.null()})
    return pa.list_(_storable(kind.value_type)) if pa.types.is_list(kind) else kind


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = []
    for field in schema:
        with converting(field.name):
            present = field.name in table.schema.names
            columns.append(table[field.name].cast(field.type) if present else pa.nulls(len(table), field.type))
    return pa.table(columns, schema=schema)


class _WriteOnly:
    """What Arrow needs of a file, for a target that can only be written to."""

    closed = False

    def __init__(self, target: BinaryIO) -> None:
        self._target = target

    def write(self, data: bytes) -> None:
        self._target.write(data)
