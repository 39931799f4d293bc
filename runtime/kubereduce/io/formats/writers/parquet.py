"""Writing Parquet in bounded memory.

A file's schema must be known before its first row, yet a column may be None or an integer for a million rows before
it shows its type. So unless the types are given, rows wait in a spool until all have been seen.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain, repeat
from typing import IO, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.base.disk import spill_file
from kubereduce.base.sizes import MIB
from kubereduce.io.commit.table import Columns
from kubereduce.io.formats.arrow import common_type
from kubereduce.io.formats.arrow_types import arrow_schema, columns_of
from kubereduce.io.formats.readers.parquet import open_parquet, record_batches
from kubereduce.io.formats.schema import is_known
from kubereduce.io.formats.writers.spool import Spool
from kubereduce.io.formats.writers.table import PAIR_COLUMNS
from kubereduce.io.formats.writers.typed import plain_type, widened
from kubereduce.pairs.batch import Batch

_ROW_GROUP_BYTES = 16 * MIB
_NO_ROWS = pa.schema(zip(PAIR_COLUMNS, repeat(pa.string())))


def write(batches: Iterable[Batch], target: BinaryIO, columns: Columns | None = None) -> bytes:
    """Returns the columns, or nothing if none are given and there were no rows."""
    from kubereduce.io.formats.writers.arrow_rows import arrow_rows

    wanted = arrow_schema(columns) if columns else None
    tables = (arrow_rows(batch, wanted) for batch in batches if len(batch))
    if columns and is_known(columns):
        write_tables(tables, stored_schema(wanted), target)
        return encoded(wanted)
    with Spool(wanted) as spool:
        for table in tables:
            spool.add(table)
        write_tables(chain.from_iterable(rows for _, _, rows in spool.groups()), stored_schema(spool.schema), target)
        return encoded(spool.schema)


def write_tables(tables: Iterable[pa.Table], stored: pa.Schema, target: BinaryIO) -> None:
    with pq.ParquetWriter(_WriteOnly(target), stored, compression="zstd", write_page_checksum=True) as writer:
        held, size = [], 0
        for table in tables:
            held.append(widened(table, stored))
            size += held[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))


def stored_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field.with_type(_storable(field.type)) for field in schema) if len(schema) else _NO_ROWS


def encoded(schema: pa.Schema) -> bytes:
    return msgspec.msgpack.encode(columns_of(schema)) if len(schema) else b""


def common_columns(columns: Sequence[bytes]) -> bytes:
    return encoded(pa.schema(reduce(partial(common_type, ""), (pa.struct(_schema(each)) for each in columns))))


def rewrite(source: BinaryIO, columns: bytes, wanted: bytes, target: BinaryIO) -> None:
    write_tables(_tables(source), stored_schema(_schema(wanted)), target)


def stored_columns(part: BinaryIO) -> tuple[Columns, bool]:
    """A part's columns, and whether it has rows."""
    with _opened(part) as file:
        return columns_of(file.schema_arrow), bool(file.metadata.num_rows)


def concatenate(parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    """Each part is opened once, and only the first can tell the schema of parts without rows."""
    parts = iter(parts)
    if (first := next(parts, None)) is None:
        write_tables((), _NO_ROWS, target)
        return
    with _opened(first) as file:
        write_tables(chain(_rows(file), chain.from_iterable(map(_tables, parts))), _plain(file.schema_arrow), target)


def _schema(columns: bytes) -> pa.Schema:
    return arrow_schema(msgspec.msgpack.decode(columns))


@contextmanager
def _opened(part: IO[bytes]) -> Iterator[pq.ParquetFile]:
    with spill_file() as seekable:
        shutil.copyfileobj(part, seekable)
        yield open_parquet(seekable)


def _tables(part: IO[bytes]) -> Iterator[pa.Table]:
    with _opened(part) as file:
        yield from _rows(file)


def _rows(file: pq.ParquetFile) -> Iterator[pa.Table]:
    schema = _plain(file.schema_arrow)
    for group in range(file.num_row_groups):
        yield from (pa.table(batch).cast(schema) for batch in record_batches(file, group, 4 * MIB))


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema(plain_type(pa.struct(schema)))


def _storable(kind: pa.DataType) -> pa.DataType:
    """Parquet has no struct without fields, so dicts that are always empty get one that is always null."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _storable(field.type) for field in kind} or {"_": pa.null()})
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _storable(kind.item_type))
    return pa.list_(_storable(kind.value_type)) if pa.types.is_list(kind) else kind


class _WriteOnly:
    """What Arrow needs of a file, for a target that can only be written to."""

    closed = False

    def __init__(self, target: BinaryIO) -> None:
        self._target = target

    def write(self, data: bytes) -> None:
        self._target.write(data)
