"""Reading Parquet. A file is cut at row groups, and each is streamed a page at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.base.sizes import KIB, MIB
from kubereduce.io.formats.arrow_values import leaves
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers.columnar import FIRST_BATCH_ROWS, ColumnarFile, fitting_rows, read_table
from kubereduce.io.formats.seeking import random_access
from kubereduce.io.formats.source import Piece, Source

_HARMLESS_BYTES = 32 * MIB
_SHORT_BYTES = 256 * KIB
_READ_BUFFERS = 16 * MIB  # shared among the columns
_SPARK = b"org.apache.spark.version"  # Spark's own times end at the microsecond.


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    opener = partial(open_table, shows_types=reading.columnar or reading.as_stored)
    return read_table("Parquet", opener, source, piece, reading)


@contextmanager
def open_table(source: Source, shows_types: bool) -> Iterator[ColumnarFile]:
    fetched = source.fetched
    with random_access(source) if fetched is None else pa.BufferReader(fetched) as stream:
        yield _RowGroups(stream, source.file if shows_types else None)


@lru_cache(64)
def _known_units(file: InputFile) -> dict[str, bool]:
    """Whether each INT96 column has nanoseconds anywhere, kept so that a worker searches a file only once."""
    return {}


class _RowGroups:
    """INT96 times have both a wider range than Arrow's nanoseconds and finer digits than its microseconds.

    So such a column is read in both units, and gets nanoseconds if it needs them. Where the type shows, as in a frame,
    the whole file decides.
    """

    def __init__(self, stream: Any, deciding_file: InputFile | None) -> None:
        self._file = open_parquet(stream)
        metadata = self._file.metadata
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self.schema = self._file.schema_arrow
        self.part_sizes = [group.total_byte_size for group in self._groups]
        self._fine, self._int96, self._deciding_file = self._file, set(), deciding_file
        if any(column.physical_type == "INT96" for column in self._file.schema):
            self._fine = _opened(stream, metadata, int96_unit="ns")
            fields = zip(self.schema, self._fine.schema_arrow, strict=True)
            self._int96 = {field.name for field, fine in fields if field.type != fine.type}
        self.types_vary = bool(self._int96)

    def rows_in(self, parts: range) -> int:
        return sum(self._groups[index].num_rows for index in parts)

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        chosen = None if len(columns) == len(self.schema) else columns
        if not parts or not (int96 := [column for column in columns if column in self._int96]):
            for group in parts:
                yield from record_batches(self._file, group, batch_bytes, chosen)
            return
        always_fine = set(filter(self._has_nanoseconds, int96))
        for batch, fine in self._in_both_units(parts, chosen, int96, batch_bytes):
            for name in int96:
                if name in always_fine or _is_finer(batch[name], fine[name]):
                    _require_same_times(name, batch[name], fine[name])
                    batch = batch.set_column(batch.schema.get_field_index(name), name, fine[name])
            yield batch

    def _has_nanoseconds(self, name: str) -> bool:
        if self._deciding_file is None or _SPARK in (self._file.metadata.metadata or {}):
            return False
        if name not in (known := _known_units(self._deciding_file)):
            both = self._in_both_units(range(len(self._groups)), [name], [name], MIB)
            known[name] = any(_is_finer(coarse[name], fine[name]) for coarse, fine in both)
        return known[name]

    def _in_both_units(
        self, parts: range, columns: list[str] | None, int96: list[str], batch_bytes: int
    ) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        for group in parts:
            fine: Iterator[pa.RecordBatch] | None = None
            for batch in record_batches(self._file, group, batch_bytes, columns):
                fine = fine or self._fine.iter_batches(batch.num_rows, [group], int96, use_threads=False)
                self._fine.reader.set_batch_size(batch.num_rows)
                yield batch, next(fine)


def open_parquet(stream: Any) -> pq.ParquetFile:
    """A file that is in memory needs no buffers, so its footer is not read first to size them."""
    return _opened(stream, None if isinstance(stream, pa.BufferReader) else pq.read_metadata(stream), int96_unit="us")


def _opened(stream: Any, metadata: pq.FileMetaData | None, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        buffer_size=min(max(_READ_BUFFERS // max(metadata.num_columns, 1), 16 * KIB), 4 * MIB) if metadata else 0,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def record_batches(
    file: pq.ParquetFile, group: int, batch_bytes: int, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Batches grow from a few rows, since the stored size says nothing of a long value repeated by a dictionary.

    They stay short while that size shows that far larger rows are still to come, since those may come all together.
    Short ones are joined, since each costs the caller as much as a long one, and a partition's file may have no others.
    """
    stored = file.metadata.row_group(group)
    promised, expected = stored.num_rows, _stored_bytes(stored, columns)
    rows = size = given = 0
    held: list[pa.RecordBatch] = []
    for batch in file.iter_batches(FIRST_BATCH_ROWS, row_groups=[group], columns=columns, use_threads=False):
        batch.validate(full=True)
        rows, size = rows + batch.num_rows, size + (batch_size := batch.nbytes)
        unexplained = expected - size - 2 * size * (promised - rows) // max(rows, 1)
        most = 2 * FIRST_BATCH_ROWS if unexplained > _HARMLESS_BYTES else 16 * batch.num_rows
        file.reader.set_batch_size(min(fitting_rows(batch.num_rows, batch_size, batch_bytes), most))
        held.append(batch)
        if size - given >= min(batch_bytes // 4, _SHORT_BYTES) or rows >= promised:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, given = [], size
    if rows != promised:
        raise ValueError(f"a row group holds {rows} rows where the footer says {promised}")


def _stored_bytes(group: pq.RowGroupMetaData, columns: list[str] | None) -> int:
    """Before compression. For a small group, an upper bound will do."""
    if columns is None or group.total_byte_size <= _HARMLESS_BYTES:
        return int(group.total_byte_size)
    chunks, prefixes = map(group.column, range(group.num_columns)), tuple(f"{name}." for name in columns)
    return sum(chunk.total_uncompressed_size for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes))


def _is_finer(coarse: pa.Array, fine: pa.Array) -> bool:
    """Both sides wrap alike past 64 bits, so they differ only by digits below the microsecond."""
    return any((micros * 1000 != nanos).any() for micros, nanos in _paired_counts(coarse, fine))


def _require_same_times(name: str, coarse: pa.Array, fine: pa.Array) -> None:
    if any((micros != nanos // 1000).any() for micros, nanos in _paired_counts(coarse, fine)):
        raise ValueError(
            f"column {name!r} has both nanoseconds and dates outside the years 1677 to 2262, "
            "and no type holds both (select can leave it out)"
        )


def _paired_counts(coarse: pa.Array, fine: pa.Array) -> list[tuple[Any, Any]]:
    pairs = zip(leaves(coarse), leaves(fine), strict=True)
    return [(_counts(micros), _counts(nanos)) for micros, nanos in pairs if micros.type != nanos.type]


def _counts(times: pa.Array) -> Any:
    import numpy as np

    present = times.drop_null()
    return np.frombuffer(present.buffers()[1] or b"", np.int64, len(present), 8 * present.offset)
