"""Reading Avro's container files. A block belongs to the piece in which it starts, just after a sync marker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

import fastavro

from kubereduce.errors import InputError, KubereduceError
from kubereduce.formats.columns import Select, columns_to_read
from kubereduce.formats.parsed import Reading, Run
from kubereduce.formats.readers.row_numbers import row_places
from kubereduce.formats.seeking import SequentialFile
from kubereduce.formats.source import Piece, Source
from kubereduce.sizes import KIB

if TYPE_CHECKING:
    import polars as pl

_MARKER_BYTES = 16
_SCAN_BYTES = 64 * KIB


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    name = piece.file.name
    if not piece.file.size:
        return
    source = source.as_table()
    stream: Any = SequentialFile(source)
    rows_before = cache(partial(_rows_before, source, piece.start))
    blocks, done = None, 0
    try:
        if not fastavro.is_avro(stream):
            raise ValueError("it does not start as a container file does")
        stream.seek(0)
        blocks = fastavro.block_reader(stream, handle_unicode_errors=reading.options.errors)
        schema = blocks.metadata["avro.schema"]
        select = reading.options.select
        if isinstance(record := blocks.writer_schema, dict) and "fields" in record:
            columns_to_read(piece.file, [field["name"] for field in record["fields"]], select)
        to_frame, restore_times = partial(_frame, name, schema, select), _time_restorer(name, schema, reading)
        for block in _blocks_in(piece, blocks, stream):
            size = block.bytes_.getbuffer().nbytes
            rows = iter(block)
            count = max(reading.batch_bytes * block.num_records // max(size, block.num_records, 1), 1)
            while records := list(islice(rows, count)):
                places = partial(row_places, name, rows_before, done, len(records))
                share = max(size * len(records) // block.num_records, len(records))
                yield Run(name, share, schema, restore_times(records), places, to_frame)
                done += len(records)
            if block.bytes_.read(1):
                raise ValueError("a block holds more than its count of records")
    except (KubereduceError, MemoryError):
        raise
    except Exception as error:  # Each codec and each logical type raises errors of its own.
        fault = f"cannot be read from row {rows_before() + done + 1}" if blocks else "is truncated, damaged or not Avro"
        hint = " (set errors=replace to keep such text)" if isinstance(error, UnicodeDecodeError) and blocks else ""
        raise InputError(f"{name} {fault}: {str(error) or 'it is truncated'}{hint}") from None


def _blocks_in(piece: Piece, blocks: fastavro.block_reader, stream: Any) -> Iterator[Any]:
    """`stream` stands at the end of the header, which ends with the marker."""
    if piece.start > stream.tell():
        stream.seek(stream.tell() - _MARKER_BYTES)
        _seek_past(stream, stream.read(_MARKER_BYTES), piece.start - _MARKER_BYTES)
    while (start := stream.tell()) < piece.end or piece.is_whole:
        if (block := next(blocks, None)) is None:
            if stream.tell() > start:  # The library takes half a block's header for the end.
                raise EOFError
            return
        yield block


def _seek_past(stream: Any, marker: bytes, start: int) -> None:
    """Moves past the next marker, or to the end."""
    while True:
        stream.seek(start)
        data = stream.read(_SCAN_BYTES)
        if (found := data.find(marker)) >= 0:
            stream.seek(start + found + len(marker))
        if found >= 0 or len(data) < _SCAN_BYTES:
            return
        start += len(data) - len(marker)


def _rows_before(source: Source, position: int) -> int:
    if not position:
        return 0
    stream: Any = SequentialFile(source)
    try:
        earlier = takewhile(lambda block: block.offset < position, fastavro.block_reader(stream))
        return sum(block.num_records for block in earlier)
    except (KubereduceError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{source.file.name} is truncated or damaged: {error}") from None


def _time_restorer(name: str, schema: str, reading: Reading) -> Callable[[list[Any]], list[Any]]:
    """The library leaves times in nanoseconds as bare integers. Frames get their type from the schema anyway."""
    if "timestamp-nanos" not in schema or reading.columnar:
        return lambda records: records
    from kubereduce.formats.readers.avro_columns import with_times

    return partial(with_times, name, schema, reading.options.select)


def _frame(name: str, schema: str, select: Select, records: list[Any]) -> pl.DataFrame:
    from kubereduce.formats.readers.avro_columns import frame

    return frame(name, schema, select, records)
