"""Reading Parquet. A row group belongs to the piece that holds its middle byte, and is streamed a page at a time."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.errors import InputError
from kubereduce.formats.parsed import Reading, Run
from kubereduce.formats.rows import records_frame
from kubereduce.formats.source import Piece, Source
from kubereduce.pairs.records import dicts
from kubereduce.sizes import KIB, MIB

if TYPE_CHECKING:
    import polars as pl

_READ_BUFFERS = 16 * MIB  # shared among the columns
_FIRST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 1 << 17


class _Row(NamedTuple):
    name: str
    offset: int

    def where(self) -> str:
        return f"{self.name}, row {self.offset + 1}"


class _SeekableSource(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._source.file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        file_size = self._source.file.size
        data = self._source.read(self._position, file_size if size < 0 else min(self._position + size, file_size))
        self._position += len(data)
        return data


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    name = piece.file.name
    if not piece.file.size:
        return
    if piece.file.compression:
        raise InputError(
            f"{name}: Parquet compresses its own pages and cannot be read inside a .{piece.file.compression}"
        )
    row = None
    try:
        file = open_parquet(_SeekableSource(source))
        names = file.schema_arrow.names
        if repeated := [column for column, count in Counter(names).items() if count > 1]:
            raise InputError(f"{name} has duplicate column names: {', '.join(map(repr, repeated))}")
        shape = tuple(file.schema_arrow)
        for group, row in _row_groups(file.metadata, piece):
            for batch in record_batches(file, group, reading.batch_bytes):
                places = partial(_places, name, row, batch.num_rows)
                records = _frame(batch) if reading.columnar else dicts(names, _columns(name, batch))
                yield Run(name, batch.nbytes, shape, records, places, records_frame)
                row += batch.num_rows
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError) as error:
        fault = "is truncated, damaged or not Parquet" if row is None else f"cannot be read from row {row + 1}"
        raise InputError(f"{name} {fault}: {str(error).strip()}") from None


def open_parquet(stream: Any) -> pq.ParquetFile:
    metadata = pq.read_metadata(stream)
    buffer_size = min(max(_READ_BUFFERS // max(metadata.num_columns, 1), 16 * KIB), 4 * MIB)
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        buffer_size=buffer_size,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's dates after 2262 would wrap
    )


def record_batches(file: pq.ParquetFile, group: int, batch_bytes: int) -> Iterator[pa.RecordBatch]:
    """Batches grow from a few rows, since the stored size says nothing of a long value repeated by a dictionary."""
    rows = 0
    for batch in file.iter_batches(_FIRST_BATCH_ROWS, row_groups=[group], use_threads=False):
        batch.validate(full=True)
        fitting = batch_bytes * batch.num_rows // max(batch.nbytes, 1)
        file.reader.set_batch_size(max(min(fitting, 16 * batch.num_rows, _MOST_BATCH_ROWS), 1))
        rows += batch.num_rows
        yield batch
    if rows != (promised := file.metadata.row_group(group).num_rows):
        raise ValueError(f"a row group holds {rows} rows where the footer says {promised}")


def _row_groups(metadata: pq.FileMetaData, piece: Piece) -> Iterator[tuple[int, int]]:
    """The piece's row groups, each with the number of rows before it. Their sizes are scaled to fill the file."""
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    sizes = [max(group.total_byte_size, 1) for group in groups]
    total, before, rows = sum(sizes), 0, 0
    for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
        if piece.start <= (before + size // 2) * piece.file.size // total < piece.end:
            yield index, rows
        before += size
        rows += group.num_rows


def _columns(name: str, batch: pa.RecordBatch) -> list[list[Any]]:
    columns = []
    for field, column in zip(batch.schema, batch.columns, strict=True):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            try:
                column = column.cast(pa.timestamp("us", field.type.tz))
            except pa.ArrowInvalid:
                raise InputError(
                    f"{name}: column {field.name!r} has nanoseconds, which datetime lacks; map_batches can read them"
                ) from None
        columns.append(column.to_pylist(maps_as_pydicts="strict") if field.type.num_fields else column.to_pylist())
    return columns


def _frame(batch: pa.RecordBatch) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(batch)


def _places(name: str, first_row: int, count: int) -> Iterator[_Row]:
    return (_Row(name, row) for row in range(first_row, first_row + count))
