"""Writing batches of pairs as the parts of an output, which can then be read together as one table."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

from msgspec import Struct

from kubereduce.errors import UsageError
from kubereduce.formats.compression import EXPANSION, compressing, decompressing, split_compression
from kubereduce.formats.guard import UNGUARDED
from kubereduce.formats.source import OnWorkers
from kubereduce.formats.writers import files
from kubereduce.output import Part
from kubereduce.pairs.batch import Batch
from kubereduce.storage import Storage

OUTPUT_FORMATS = ("jsonl", "text", "csv", "parquet", "files")


class OutputFormat(Struct, frozen=True):
    name: str
    compression: str | None = None
    unguarded: bool = False  # CSV with no apostrophe before what a spreadsheet would run

    @property
    def extension(self) -> str:
        """Without the leading dot."""
        stem = "txt" if self.name == "text" else UNGUARDED * self.unguarded + self.name
        return f"{stem}.{self.compression}" if self.compression else stem

    @property
    def writer_options(self) -> dict[str, bool]:
        return {"guard": False} if self.unguarded else {}


class Written(Struct, frozen=True):
    """What `finished_parts` needs to know of a part."""

    size: int
    columns: bytes = b""  # in its writer's own spelling; empty if there are no rows, or the format has no columns
    files: list[tuple[str, int]] = []  # the names and sizes, if the part is a folder of whole files


def output_format(name: str | None, csv_guard: bool = True) -> OutputFormat:
    """The format called `jsonl` (the default), `csv.gz` or the like."""
    stem, compression = split_compression(name or "jsonl")
    if stem not in OUTPUT_FORMATS:
        endings = ", ".join(f".{extension}" for extension in EXPANSION)
        raise UsageError(
            f"unknown output format {name!r}: choose from {', '.join(OUTPUT_FORMATS)}; to compress, add {endings}"
        )
    if stem == "parquet" and compression:
        raise UsageError(f"output format {name!r}: parquet is always compressed inside, so leave out .{compression}")
    if stem == "files" and compression:
        raise UsageError(f"output format {name!r}: files are written as they are, so leave out .{compression}")
    return OutputFormat(stem, compression, stem == "csv" and not csv_guard)


def write_part(storage: Storage, format: OutputFormat, batches: Iterable[Batch], url: str) -> Written:
    """Stages one task's pairs, holding one batch at a time."""
    if format.name == "files":
        written = files.write(storage, batches, url)
        return Written(sum(size for _, size in written), files=written)
    with storage.create(url) as target:
        with _compressed(format, target) as stream:
            columns = _writer(format).write(batches, stream, **format.writer_options)
        return Written(target.tell(), columns)


def finished_parts(
    format: OutputFormat, folder: str, staged: Sequence[tuple[str, Written]], on_workers: OnWorkers
) -> list[Part]:
    """What there is to commit in a folder of the output, once all its tasks have staged their pairs."""
    if format.name == "files":
        files.require_distinct(name for _, written in staged for name, _ in written.files)
        return [
            Part(files.staged_url(url, position), folder, index, "", size, name)
            for index, (url, written) in enumerate(staged)
            for position, (name, size) in enumerate(written.files)
        ]
    rewritten = _with_common_columns(format, staged, on_workers)
    final = [rewritten.get(url, (url, written.size)) for url, written in staged]
    return [Part(url, folder, index, format.extension, size) for index, (url, size) in enumerate(final)]


def _with_common_columns(
    format: OutputFormat, staged: Sequence[tuple[str, Written]], on_workers: OnWorkers
) -> dict[str, tuple[str, int]]:
    """Rewrites the parts that lack the output's columns, and returns each one's new URL and size.

    Tasks write apart, so one may have seen no rows, or only None in a column. Most outputs need no rewriting.
    """
    seen = list(dict.fromkeys(written.columns for _, written in staged if written.columns))
    if not seen:
        return {}
    wanted = seen[0] if len(seen) == 1 else _writer(format).common_columns(seen)
    odd = {url: (format, url, written.columns, wanted) for url, written in staged if written.columns != wanted}
    return dict(zip(odd, on_workers(rewrite_part, list(odd.values())), strict=True)) if odd else {}


def rewrite_part(storage: Storage, item: tuple[OutputFormat, str, bytes, bytes]) -> tuple[str, int]:
    format, url, columns, wanted = item
    new_url = f"{url}-finished"  # every attempt writes the same bytes
    with storage.open(url) as source, storage.create(new_url) as target:
        with _compressed(format, target) as stream:
            _writer(format).rewrite(_decompressed(format, source), columns, wanted, stream, **format.writer_options)
        return new_url, target.tell()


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
