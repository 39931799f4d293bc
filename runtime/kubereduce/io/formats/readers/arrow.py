"""Reading Arrow IPC: a file (Feather), which is cut at record batches, or a stream, which has no index to cut it by."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from kubereduce.base.errors import InputError
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers.columnar import ColumnarFile, read_table, slices
from kubereduce.io.formats.seeking import SequentialFile, random_access
from kubereduce.io.formats.source import ARROW_FILE, Piece, Source


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    return read_table("Arrow IPC", open_table, source, piece, reading)


@contextmanager
def open_table(source: Source) -> Iterator[ColumnarFile]:
    start = next(source.chunks(len(ARROW_FILE), 0, None if source.file.compression else 0), b"")
    if start.startswith(b"FEA1"):
        raise InputError(f"{source.file.name} is Feather of version 1: write it again as version 2, or as Parquet")
    if start != ARROW_FILE:
        yield _Stream(source)
        return
    with random_access(source) as stream:
        yield _File(stream)


class _File:
    types_vary = False

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        file = pa.ipc.open_file(stream)
        self.schema = file.schema
        self.part_sizes = [1] * file.num_record_batches

    def rows_in(self, parts: range) -> int:
        return sum(batch.num_rows for batch in self._stored(parts, []))

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        return _sliced(self._stored(parts, columns), batch_bytes)

    def _stored(self, parts: range, columns: list[str]) -> Iterator[pa.RecordBatch]:
        return map(pa.ipc.open_file(self._stream, options=_options(self.schema, columns)).get_batch, parts)


class _Stream:
    types_vary = False

    def __init__(self, source: Source) -> None:
        self._source = source
        self.schema = pa.ipc.open_stream(SequentialFile(source)).schema
        self.part_sizes = [1]

    def rows_in(self, parts: range) -> int:
        return sum(batch.num_rows for batch in self._stored(parts, []))

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        return _sliced(self._stored(parts, columns), batch_bytes)

    def _stored(self, parts: range, columns: list[str]) -> Iterator[pa.RecordBatch]:
        if parts:
            stream = SequentialFile(self._source)
            yield from pa.ipc.open_stream(stream, options=_options(self.schema, columns))
            if stream.read(1):
                raise ValueError("more data follows the end of the stream (keep each stream in a file of its own)")


def _options(schema: pa.Schema, columns: list[str]) -> pa.ipc.IpcReadOptions:
    """To Arrow, no fields mean all of them. It reads all in one request, and a choice in one for each buffer."""
    fields = [] if len(columns) == len(schema) else sorted(map(schema.get_field_index, columns)) or [0]
    return pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)


def _sliced(batches: Iterator[pa.RecordBatch], batch_bytes: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        batch.validate(full=True)
        yield from slices(batch, batch_bytes)
