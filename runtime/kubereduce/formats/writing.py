"""Writing batches of pairs as one part of an output."""

import shutil
from collections.abc import Iterable
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from kubereduce.batch import Batch
from kubereduce.errors import UsageError
from kubereduce.formats.compression import split_compression


class OutputFormat(Struct, frozen=True):
    name: str
    compression: str | None = None

    @property
    def extension(self) -> str:
        """Without the leading dot."""
        return "txt" if self.name == "text" else self.name


class Written(Struct, frozen=True):
    records: int
    columns: bytes = b""


def output_format(name: str | None) -> OutputFormat:
    stem, compression = split_compression(name or "jsonl")
    if stem not in ("jsonl", "text"):
        raise UsageError(f"unknown output format {name!r}")
    return OutputFormat(stem, compression)


def to_json(value: Any) -> bytes:
    return msgspec.json.encode(value)


def write_batches(format: OutputFormat, batches: Iterable[Batch], target: BinaryIO) -> Written:
    records = 0
    for batch in batches:
        records += len(batch)
        pairs = zip(batch.keys, batch.values, strict=True)
        if format.name == "text":
            target.write("".join(f"{k}\n" if v is None else f"{k}\t{v}\n" for k, v in pairs).encode())
        else:
            rows = [v if k is None and isinstance(v, dict) else {"key": k, "value": v} for k, v in pairs]
            target.write(msgspec.json.Encoder().encode_lines(rows))
    return Written(records)


def concatenate(format: OutputFormat, parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    for part in parts:
        shutil.copyfileobj(part, target)


def finish_parts(format: OutputFormat, parts: list[tuple[str, Written]], on_workers: Any) -> dict[int, tuple[str, int]]:
    return {}
