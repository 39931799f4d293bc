"""Writing a task's rows as one file for each partition, in bounded memory and with few files open.

Rows wait in a spool by partition: as Arrow columns for Parquet, and as finished lines for CSV and JSON Lines. Then the
files are written one after another, all with the same columns.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from kubereduce.base.sizes import KIB
from kubereduce.io.formats.arrow_types import arrow_schema
from kubereduce.io.formats.output_formats import Create, OutputFormat, Shape, Written
from kubereduce.io.formats.writers import files
from kubereduce.io.formats.writers.arrow_rows import as_declared
from kubereduce.io.formats.writers.partition_values import Partitioner
from kubereduce.io.formats.writers.spool import Spool
from kubereduce.io.storage import concurrently, is_remote
from kubereduce.pairs.batch import Batch

_SMALL_BYTES = 256 * KIB  # The time of such a file goes to waiting for the store, so several are written at once.

_Finish = Callable[[Iterable[pa.Table], BinaryIO], object]


def write(create: Create, format: OutputFormat, shape: Shape, batches: Iterable[Batch], url: str) -> Written:
    """Stages the files in the folder `url`, under their positions."""
    partitions = Partitioner(shape.partition_by)
    is_parquet = format.name == "parquet"
    with Spool(arrow_schema(shape.columns) if is_parquet and shape.columns else None) as spool:
        columns, finish = (_spool_columns if is_parquet else _spool_lines)(
            format, shape, partitions, filter(len, batches), spool
        )
        names = list(partitions.numbers)
        sizes = [0] * len(names)

        def stage(group: tuple[int, int, Iterator[pa.Table]]) -> None:
            number, _, tables = group
            with create(files.staged_url(url, number), names[number]) as target:
                with format.compressing(target) as stream:
                    finish(tables, stream)
                sizes[number] = target.tell()

        small = []
        for group in spool.groups():
            # An xz compressor alone takes much of a worker's memory.
            if is_remote(url) and group[1] <= _SMALL_BYTES and format.compression != "xz":
                small.append(group)
            else:
                stage(group)
        concurrently(stage, small)
    return Written(sum(sizes), columns, list(zip(names, sizes, strict=True)), partitions.columns)


def _spool_columns(
    format: OutputFormat, shape: Shape, partitions: Partitioner, batches: Iterable[Batch], spool: Spool
) -> tuple[bytes, _Finish]:
    from kubereduce.io.formats.writers import parquet

    wanted = arrow_schema(shape.columns) if shape.columns else None
    for batch in batches:
        groups, rest = partitions.split_table(batch, wanted)
        spool.add(rest, groups)
    stored = parquet.stored_schema(spool.schema)
    return parquet.encoded(spool.schema), lambda tables, target: parquet.write_tables(tables, stored, target)


def _spool_lines(
    format: OutputFormat, shape: Shape, partitions: Partitioner, batches: Iterable[Batch], spool: Spool
) -> tuple[bytes, _Finish]:
    text, header = io.BytesIO(), b""

    def rests() -> Iterator[Batch]:
        nonlocal header
        for groups, rest in map(partitions.split, batches):
            yield as_declared(rest, shape.columns) if shape.columns else rest
            lines = _records(text.getvalue(), has_quoted_breaks=format.name == "csv")  # The writer has asked for more.
            text.seek(0)
            text.truncate()
            if format.name == "csv" and not header:
                header, lines = lines[0].as_py(), lines[1:]
            assert len(lines) == len(groups)
            spool.add(pa.table({"line": lines}), groups)

    columns = format.writer.write(rests(), text, **format.writer_options)
    return columns, partial(_write_lines, header)


def _records(data: bytes, has_quoted_breaks: bool) -> pa.Array:
    """Each with its line end. In CSV, that is one after an even number of quotes."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    if has_quoted_breaks and b'"' in data:
        ends = ends[np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2 == 0]
    offsets = np.concatenate([[0], ends + 1]).astype(np.int64)
    return pa.Array.from_buffers(pa.large_binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _write_lines(header: bytes, tables: Iterable[pa.Table], target: BinaryIO) -> None:
    target.write(header)
    for table in tables:
        for lines in table["line"].chunks:
            _, offsets, data = lines.buffers()
            start, end = np.frombuffer(offsets, np.int64)[[lines.offset, lines.offset + len(lines)]].tolist()
            target.write(memoryview(data)[start:end].cast("B"))
