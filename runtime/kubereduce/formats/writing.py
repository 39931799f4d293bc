"""Writing batches of pairs as the parts of an output, which can then be read together as one table."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

from msgspec import Struct

from kubereduce.errors import UsageError
from kubereduce.formats.compression import EXPANSION, compressing, decompressing, split_compression
from kubereduce.formats.source import OnWorkers
from kubereduce.pairs.batch import Batch
from kubereduce.storage import Storage

OUTPUT_FORMATS = ("jsonl", "text", "csv", "parquet")


class OutputFormat(Struct, frozen=True):
    name: str
    compression: str | None = None

    @property
    def extension(self) -> str:
        """Without the leading dot."""
        stem = "txt" if self.name == "text" else self.name
        return f"{stem}.{self.compression}" if self.compression else stem


class Written(Struct, frozen=True):
    """What `finish_parts` needs to know of a part."""

    records: int
    columns: bytes = b""  # in its writer's own spelling; empty if there are no rows, or the format has no columns


def output_format(name: str | None) -> OutputFormat:
    """The format called `jsonl` (the default), `csv.gz` or the like."""
    stem, compression = split_compression(name or "jsonl")
    if stem not in OUTPUT_FORMATS:
        endings = ", ".join(f".{extension}" for extension in EXPANSION)
        raise UsageError(
            f"unknown output format {name!r}: choose from {', '.join(OUTPUT_FORMATS)}; to compress, add {endings}"
        )
    if stem == "parquet" and compression:
        raise UsageError(f"output format {name!r}: parquet is always compressed inside, so leave out .{compression}")
    return OutputFormat(stem, compression)


def write_batches(format: OutputFormat, batches: Iterable[Batch], target: BinaryIO) -> Written:
    """Writes one part, holding one batch at a time."""
    records = 0

    def counted() -> Iterator[Batch]:
        nonlocal records
        for batch in batches:
            records += len(batch)
            yield batch

    with _compressed(format, target) as stream:
        columns = _writer(format).write(counted(), stream)
    return Written(records, columns)


def finish_parts(
    format: OutputFormat, parts: Sequence[tuple[str, Written]], on_workers: OnWorkers
) -> dict[int, tuple[str, int]]:
    """Gives all staged parts the same columns. Returns the URL and size of each rewritten part, by its position.

    Tasks write apart, so one may have seen no rows, or only None in a column. Most outputs need no rewriting.
    """
    seen = list(dict.fromkeys(written.columns for _, written in parts if written.columns))
    if not seen:
        return {}
    wanted = seen[0] if len(seen) == 1 else _writer(format).common_columns(seen)
    odd = {
        position: (format, url, written.columns, wanted)
        for position, (url, written) in enumerate(parts)
        if written.columns != wanted
    }
    results = on_workers(rewrite_part, list(odd.values())) if odd else []
    return {position: (url, size) for position, (url, size) in zip(odd, results, strict=True)}


def rewrite_part(storage: Storage, item: tuple[OutputFormat, str, bytes, bytes]) -> tuple[str, int]:
    format, url, columns, wanted = item
    new_url = f"{url}-finished"  # every attempt writes the same bytes
    with storage.open(url) as source, storage.create(new_url) as target, _compressed(format, target) as stream:
        _writer(format).rewrite(_decompressed(format, source), columns, wanted, stream)
    entry = storage.stat(new_url)
    assert entry
    return new_url, entry.size


def concatenate(format: OutputFormat, parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    """Writes finished parts as one file."""
    if format.name in ("jsonl", "text"):
        for part in parts:
            shutil.copyfileobj(part, target)
        return
    with _compressed(format, target) as stream:
        _writer(format).concatenate((_decompressed(format, part) for part in parts), stream)


def _writer(format: OutputFormat) -> ModuleType:
    return import_module(f"kubereduce.formats.writers.{format.name}")


def _compressed(format: OutputFormat, target: BinaryIO) -> AbstractContextManager[BinaryIO]:
    return compressing(target, format.compression) if format.compression else nullcontext(target)


def _decompressed(format: OutputFormat, source: BinaryIO) -> BinaryIO:
    return decompressing(source, format.compression)[0] if format.compression else source
