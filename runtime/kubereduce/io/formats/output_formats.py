"""What a write is asked for, and what each of its tasks reports."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

from msgspec import Struct

from kubereduce.base.errors import UsageError
from kubereduce.io.commit.table import Columns
from kubereduce.io.formats.compression import EXPANSION, compressing, decompressing, split_compression
from kubereduce.io.formats.guard import UNGUARDED

OUTPUT_FORMATS = ("jsonl", "text", "csv", "parquet", "files")
TABLE_FORMATS = ("jsonl", "csv", "parquet")

Create = Callable[[str, str], AbstractContextManager[BinaryIO]]  # Opens a file by its staged URL and its partition.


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
    def writer(self) -> ModuleType:
        return import_module(f"kubereduce.io.formats.writers.{self.name}")

    @property
    def writer_options(self) -> dict[str, bool]:
        return {"guard": False} if self.unguarded else {}

    def compressing(self, target: BinaryIO) -> AbstractContextManager[BinaryIO]:
        return compressing(target, self.compression) if self.compression else nullcontext(target)

    def decompressing(self, source: BinaryIO) -> BinaryIO:
        return decompressing(source, self.compression)[0] if self.compression else source


class Shape(Struct, frozen=True):
    """What is known of a table before its rows."""

    columns: Columns = {}  # inside the files; empty if the rows decide
    partition_by: Columns = {}
    in_folders: bool = True  # False for rows that are only shown, and so keep their partition columns
    table: str = ""  # the URL of the table that the types come from, unless they come from a schema


class Written(Struct, frozen=True):
    """What `finished_parts` needs to know of a task's part."""

    size: int
    columns: bytes = b""  # MessagePack of the names, or of their types; empty if unknown or if the format has none
    files: list[tuple[str, int]] = []  # the names and sizes, if the part is a folder of whole files or of partitions
    partition_by: Columns = {}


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


def format_of_extension(extension: str) -> OutputFormat:
    name = extension.removeprefix(UNGUARDED)
    return output_format(name.replace("txt", "text"), csv_guard=name == extension)
