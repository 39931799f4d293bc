"""The one way from a file that Arrow reads to runs of records. Each format supplies a `ColumnarFile`.

A table is made of parts: row groups, stripes or record batches. A part belongs to the piece that holds its middle.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import accumulate
from typing import Any, Protocol

import pyarrow as pa
from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.io.formats.arrow_values import as_dicts
from kubereduce.io.formats.columns import wanted_columns
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.parsed import Columns, Reading, Run
from kubereduce.io.formats.readers import pandas_columns
from kubereduce.io.formats.readers.delta_columns import DeltaColumns
from kubereduce.io.formats.readers.row_numbers import row_places
from kubereduce.io.formats.rows import records_frame
from kubereduce.io.formats.source import Piece, Source

FIRST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 1 << 17
_LEAST_ROW_BYTES = 8  # Rows of which no column is read still fill a batch.
_DAMAGE = (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError)


class ColumnarFile(Protocol):
    schema: pa.Schema
    part_sizes: list[int]  # in proportion to each other
    types_vary: bool  # whether the values may decide a type that the schema leaves open

    def rows_in(self, parts: range) -> int:
        """May be slow, so it is asked only for row numbers."""

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        """Validated batches of about that size, with at least these columns."""


OpenTable = Callable[[Source], AbstractContextManager[ColumnarFile]]


def read_table(kind: str, open_table: OpenTable, source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    name = piece.file.name
    if not piece.file.size:
        return
    source = source.as_table()
    # An archive's member cannot be read again for a whole record, so none of its columns is left out.
    is_pruned = isinstance(reading.fields, tuple) and source.is_addressable
    choosing = reading if is_pruned else replace(reading, fields=None)
    rows_before: Callable[[], int] | None = None
    done = 0
    try:
        with open_table(source) as table:
            if repeated := [column for column, count in Counter(table.schema.names).items() if count > 1]:
                raise InputError(f"{name} has duplicate column names: {', '.join(map(repr, repeated))}")
            parts = _parts_in(piece, table.part_sizes)
            index = pandas_columns.named_range(table.schema, partial(table.rows_in, range(len(table.part_sizes))))
            names = table.schema.names + ([index.name] if index else [])
            delta = DeltaColumns(piece.file, names, choosing) if piece.file.schemas else None
            columns = delta.to_read if delta else wanted_columns(piece.file, names, choosing)
            index = index if index and index.name in columns else None
            if index:
                columns.remove(index.name)
            kind_of_file = None
            if reading.surveyed is not None and not table.types_vary:
                kind_of_file = _kind_of_file(piece.file, table.schema, index and index.name)
                if kind_of_file in reading.surveyed:
                    return
            rows_before = cache(partial(_rows_before, open_table, source, parts.start))
            has_dictionaries = any(map(pa.types.is_dictionary, table.schema.types))
            has_pandas_types = pandas_columns.has_own_types(table.schema)
            again = partial(read_table, kind, open_table, source, piece)
            for batch in table.batches(parts, columns, reading.batch_bytes):
                if batch.schema.names != columns:
                    batch = batch.select(columns)
                if has_pandas_types:
                    batch = pandas_columns.restored(name, batch)
                if index:
                    batch = pandas_columns.with_index(batch, index, rows_before() + done)
                if delta:
                    batch = delta.of(batch)
                whole = partial(_whole_rows, again, reading, done) if is_pruned else None
                records = as_records(name, batch, reading, whole)
                places = partial(row_places, name, rows_before, done, batch.num_rows)
                size = expanded_size(batch) if has_dictionaries else batch.nbytes
                if reading.fields is not None:
                    size = max(size, _LEAST_ROW_BYTES * batch.num_rows)
                if kind_of_file and batch.num_rows and reading.surveyed is not None:
                    reading.surveyed.add(kind_of_file)
                yield Run(name, size, tuple(batch.schema), records, places, records_frame)
                done += batch.num_rows
    except _DAMAGE as error:
        fault = f"is truncated, damaged or not {kind}"
        if rows_before:
            fault = f"cannot be read from row {rows_before() + done + 1}"
        raise InputError(f"{name} {fault}: {str(error).strip()}") from None


def _kind_of_file(file: InputFile, schema: pa.Schema, index: str | None) -> object:
    """Equal for files whose frames have the same columns and types, as most of a partitioned table do."""
    cells = tuple(
        cell if cell.name in schema.names or cell.is_open else (cell.name, cell.type) for cell in file.partition
    )
    return schema.remove_metadata().serialize().to_pybytes(), index, cells, file.schemas


def as_records(
    name: str, batch: pa.RecordBatch, reading: Reading, whole: Callable[[int, int], list[Any]] | None = None
) -> Any:
    """A frame is made later, and once for all the small files of a batch."""
    if reading.as_stored or reading.columnar:
        return batch
    if reading.fields is None:
        return as_dicts(name, batch)
    from kubereduce.io.formats.arrow_fields import as_fields

    whole = whole or (lambda start, stop: as_dicts(name, batch[start:stop]))
    return Columns(batch.num_rows, as_fields(name, batch, reading.wants), whole)


def _whole_rows(
    read: Callable[[Reading], Iterator[Run]], reading: Reading, before: int, start: int, stop: int
) -> list[Any]:
    """Reads the piece from its top. Only the rows that are asked for become Python's."""
    rows: list[Any] = []
    start, stop = before + start, before + stop
    for run in read(replace(reading.again(), as_stored=True)):
        batch: pa.RecordBatch = run.records
        rows += as_dicts(run.name, batch[max(start, 0) : stop])
        start, stop = start - batch.num_rows, stop - batch.num_rows
        if stop <= 0:
            break
    return rows


def fitting_rows(rows: int, size: int, batch_bytes: int) -> int:
    """How many rows make a batch, if so many have this size."""
    return max(min(batch_bytes * rows // max(size, 1), _MOST_BATCH_ROWS), 1)


def slices(batch: pa.RecordBatch, batch_bytes: int) -> Iterator[pa.RecordBatch]:
    """Halves a batch until it fits, so that a few small rows do not stand for many large ones."""
    if batch.num_rows <= 1 or (batch.num_rows <= _MOST_BATCH_ROWS and expanded_size(batch) <= 1.5 * batch_bytes):
        yield batch
    else:
        yield from slices(batch.slice(0, batch.num_rows // 2), batch_bytes)
        yield from slices(batch.slice(batch.num_rows // 2), batch_bytes)


def expanded_size(batch: pa.RecordBatch) -> int:
    """Its bytes, with a dictionary's values counted for each row rather than once."""
    size: int = batch.nbytes
    for column in batch.columns:
        if isinstance(column, pa.DictionaryArray):
            size += len(column) * (4 + column.dictionary.nbytes // max(len(column.dictionary), 1)) - column.nbytes
    return size


def _parts_in(piece: Piece, sizes: list[int]) -> range:
    """The parts' sizes are scaled to fill the file."""
    sizes = [max(size, 1) for size in sizes]
    total = sum(sizes)
    starts = accumulate(sizes, initial=0)
    middles = [(start + size // 2) * piece.file.size // total for size, start in zip(sizes, starts, strict=False)]
    return range(sum(middle < piece.start for middle in middles), sum(middle < piece.end for middle in middles))


def _rows_before(open_table: OpenTable, source: Source, part: int) -> int:
    """Opens the file anew, since a row's number may be asked for after the reading has ended."""
    if not part:
        return 0
    try:
        with open_table(source) as table:
            return table.rows_in(range(part))
    except _DAMAGE as error:
        raise InputError(f"{source.file.name} is damaged: {str(error).strip()}") from None
