"""Writing batches of pairs as the parts of an output."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO

from kubereduce.base.errors import OutputError
from kubereduce.base.sizes import MIB
from kubereduce.io.commit.table import conflict
from kubereduce.io.commit.uploads import Uploader
from kubereduce.io.formats.output_formats import Create, OutputFormat, Shape, Written
from kubereduce.io.formats.schema import Misfit
from kubereduce.io.formats.writers import files
from kubereduce.io.storage import Storage
from kubereduce.pairs.batch import Batch

_ANY_SHAPE = Shape()


def write_part(
    storage: Storage,
    format: OutputFormat,
    batches: Iterable[Batch],
    url: str,
    shape: Shape = _ANY_SHAPE,
    uploader: Uploader | None = None,
) -> Written:
    """Stages one task's pairs, holding one batch at a time."""

    def create(staged: str, partition: str) -> AbstractContextManager[BinaryIO]:
        return uploader.create(staged, partition, format.extension) if uploader else storage.create(staged)

    batches = _in_pieces(batches, 4 * MIB if format.name == "parquet" else MIB)
    try:
        if format.name == "files":
            written = files.write(storage, batches, url)
            return Written(sum(size for _, size in written), files=written)
        return _write(create, format, batches, url, shape)
    except Misfit as misfit:
        if shape.table:
            raise conflict(shape.table, str(misfit)) from None
        raise OutputError(f"the rows do not fit the schema: {misfit}; change the rows or the schema") from None


def staged_files(format: OutputFormat, shape: Shape, url: str, written: Written) -> list[str]:
    """Where `write_part` has put them."""
    if format.name == "files" or (shape.partition_by and shape.in_folders):
        return [files.staged_url(url, position) for position in range(len(written.files))]
    return [url]


def concatenate(format: OutputFormat, parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    """Writes finished parts as one file."""
    if format.name in ("jsonl", "text"):
        for part in parts:
            shutil.copyfileobj(part, target)
        return
    with format.compressing(target) as stream:
        format.writer.concatenate(map(format.decompressing, parts), stream)


def _write(create: Create, format: OutputFormat, batches: Iterable[Batch], url: str, shape: Shape) -> Written:
    if shape.partition_by and shape.in_folders:
        from kubereduce.io.formats.writers import partitioned

        return partitioned.write(create, format, shape, batches, url)
    if shape.partition_by:
        from kubereduce.io.formats.writers.partition_values import Partitioner

        partitions = Partitioner(shape.partition_by)
        whole = _write(create, format, map(partitions.checked, filter(len, batches)), url, Shape(shape.columns))
        return Written(whole.size, whole.columns, partition_by=partitions.columns)
    with create(url, "") as target:
        with format.compressing(target) as stream:
            columns = _write_file(format, shape, batches, stream)
        return Written(target.tell(), columns)


def _write_file(format: OutputFormat, shape: Shape, batches: Iterable[Batch], target: BinaryIO) -> bytes:
    if format.name == "parquet":
        return bytes(format.writer.write(batches, target, shape.columns))
    if shape.columns:
        from kubereduce.io.formats.writers.arrow_rows import as_declared

        batches = (as_declared(batch, shape.columns) for batch in batches if len(batch))
    return bytes(format.writer.write(batches, target, **format.writer_options))


def _in_pieces(batches: Iterable[Batch], max_bytes: int) -> Iterator[Batch]:
    from kubereduce.pairs.returned import Returned

    for batch in batches:
        yield from batch.pieces(max_bytes) if isinstance(batch, Returned) else [batch]
