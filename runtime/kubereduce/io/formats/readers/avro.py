"""Reading Avro's container files. A block belongs to the piece in which it starts, just after a sync marker."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice, takewhile
from typing import Any

import fastavro

from kubereduce.base.errors import InputError, KubereduceError
from kubereduce.base.sizes import KIB
from kubereduce.io.formats.columns import columns_to_read
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers import avro_bulk, avro_columns
from kubereduce.io.formats.readers.columnar import as_records, slices
from kubereduce.io.formats.readers.row_numbers import row_places
from kubereduce.io.formats.seeking import SequentialFile
from kubereduce.io.formats.source import Piece, Source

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
        to_frame = partial(avro_columns.frame, name, schema, select)
        for records, size in _decoded(name, schema, _blocks_in(piece, blocks, stream), reading):
            places = partial(row_places, name, rows_before, done, len(records))
            yield Run(name, size, schema, records, places, to_frame)
            done += len(records)
    except (KubereduceError, MemoryError):
        raise
    except Exception as error:  # Each codec and each logical type raises errors of its own.
        fault = f"cannot be read from row {rows_before() + done + 1}" if blocks else "is truncated, damaged or not Avro"
        hint = " (set errors=replace to keep such text)" if isinstance(error, UnicodeDecodeError) and blocks else ""
        raise InputError(f"{name} {fault}: {str(error) or 'it is truncated'}{hint}") from None


def _decoded(name: str, schema: str, blocks: Iterator[Any], reading: Reading) -> Iterator[tuple[Any, int]]:
    """Batches of records, each with its size."""
    select = reading.options.select
    decoder = avro_bulk.decoder(schema, select)
    for group in _grouped(blocks, reading.batch_bytes):
        if decoder and (batch := decoder.decode(group)) is not None:
            for part in slices(batch, 2 * reading.batch_bytes):  # Columns are larger than Avro's varints.
                share = sum(map(_size, group)) * part.num_rows // batch.num_rows
                yield as_records(name, part, reading), share
            continue
        for block in group:
            for records, share in _one_by_one(block, reading.batch_bytes):
                yield records if reading.columnar else avro_columns.with_times(name, schema, select, records), share


def _grouped(blocks: Iterator[Any], batch_bytes: int) -> Iterator[list[Any]]:
    group, size = [], 0
    for block in blocks:
        group.append(block)
        if (size := size + _size(block)) >= batch_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group


def _one_by_one(block: Any, batch_bytes: int) -> Iterator[tuple[list[Any], int]]:
    rows, size = iter(block), max(_size(block), block.num_records, 1)
    while records := list(islice(rows, max(batch_bytes * block.num_records // size, 1))):
        yield records, size * len(records) // block.num_records
    if block.bytes_.read(1):
        raise ValueError("a block holds more than its count of records")


def _size(block: Any) -> int:
    return len(block.bytes_.getbuffer())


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
