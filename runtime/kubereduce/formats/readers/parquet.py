"""Reading Parquet. A file is cut at row groups, and each is streamed a page at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kubereduce.formats.arrow_values import leaves
from kubereduce.formats.parsed import Reading, Run
from kubereduce.formats.readers.columnar import FIRST_BATCH_ROWS, Table, fitting_rows, read_table
from kubereduce.formats.seeking import random_access
from kubereduce.formats.source import Piece, Source
from kubereduce.sizes import KIB, MIB

_READ_BUFFERS = 16 * MIB  # shared among the columns


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    return read_table("Parquet", open_table, source, piece, reading)


@contextmanager
def open_table(source: Source) -> Iterator[Table]:
    with random_access(source) as stream:
        yield _RowGroups(stream)


class _RowGroups:
    """Spark's INT96 times have both a wider range than Arrow's nanoseconds and finer digits than its microseconds.

    So such a column is read in both units, and a batch gets nanoseconds if it needs them.
    """

    def __init__(self, stream: Any) -> None:
        self._file = open_parquet(stream)
        metadata = self._file.metadata
        self._groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self.schema = self._file.schema_arrow
        self.part_sizes = [group.total_byte_size for group in self._groups]
        self._fine, self._int96 = self._file, set()
        if any(column.physical_type == "INT96" for column in self._file.schema):
            self._fine = _opened(stream, metadata, int96_unit="ns")
            fields = zip(self.schema, self._fine.schema_arrow, strict=True)
            self._int96 = {field.name for field, fine in fields if field.type != fine.type}

    def rows_in(self, parts: range) -> int:
        return sum(self._groups[index].num_rows for index in parts)

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        int96 = [column for column in columns if column in self._int96]
        chosen = None if len(columns) == len(self.schema) else columns
        for group in parts:
            batches = record_batches(self._file, group, batch_bytes, chosen)
            yield from self._with_fine_times(batches, group, int96) if int96 else batches

    def _with_fine_times(
        self, batches: Iterator[pa.RecordBatch], group: int, columns: list[str]
    ) -> Iterator[pa.RecordBatch]:
        fine = self._fine.iter_batches(FIRST_BATCH_ROWS, [group], columns, use_threads=False)
        for batch in batches:
            self._fine.reader.set_batch_size(batch.num_rows)
            yield _with_nanoseconds(batch, next(fine).select(columns))


def open_parquet(stream: Any) -> pq.ParquetFile:
    return _opened(stream, pq.read_metadata(stream), int96_unit="us")


def _opened(stream: Any, metadata: pq.FileMetaData, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        buffer_size=min(max(_READ_BUFFERS // max(metadata.num_columns, 1), 16 * KIB), 4 * MIB),
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def record_batches(
    file: pq.ParquetFile, group: int, batch_bytes: int, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Batches grow from a few rows, since the stored size says nothing of a long value repeated by a dictionary."""
    rows = 0
    for batch in file.iter_batches(FIRST_BATCH_ROWS, row_groups=[group], columns=columns, use_threads=False):
        batch.validate(full=True)
        file.reader.set_batch_size(min(fitting_rows(batch, batch_bytes), 16 * batch.num_rows))
        rows += batch.num_rows
        yield batch
    if rows != (promised := file.metadata.row_group(group).num_rows):
        raise ValueError(f"a row group holds {rows} rows where the footer says {promised}")


def _with_nanoseconds(batch: pa.RecordBatch, fine: pa.RecordBatch) -> pa.RecordBatch:
    for name in fine.schema.names:
        pairs = zip(leaves(batch[name]), leaves(fine[name]), strict=True)
        times = [(_counts(coarse), _counts(exact)) for coarse, exact in pairs if coarse.type != exact.type]
        # Both sides wrap alike past 64 bits, so they differ only by digits below the microsecond.
        if any((micros * 1000 != nanos).any() for micros, nanos in times):
            if any((micros != nanos // 1000).any() for micros, nanos in times):
                raise ValueError(
                    f"column {name!r} has both nanoseconds and dates outside the years 1677 to 2262, "
                    "and no type holds both (select can leave it out)"
                )
            batch = batch.set_column(batch.schema.get_field_index(name), name, fine[name])
    return batch


def _counts(times: pa.Array) -> Any:
    import numpy as np

    present = times.drop_null()
    return np.frombuffer(present.buffers()[1] or b"", np.int64, len(present), 8 * present.offset)
