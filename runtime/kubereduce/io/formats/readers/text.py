"""Reading lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from kubereduce.io.formats.blocks import Block, block_encoding, line_blocks, with_plain_line_ends, without_lone_cr
from kubereduce.io.formats.parsed import Columns, Reading, Run
from kubereduce.io.formats.source import Piece, Source

if TYPE_CHECKING:
    import polars as pl

# Below this, a call into Polars costs more than making the lines in Python.
SMALLEST_FRAME = 16 * 1024


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    encoding, errors = block_encoding(reading.options), reading.options.errors
    for block in line_blocks(source, piece, reading.options, reading.batch_bytes):
        try:
            lines: list[str] | Columns | pl.DataFrame
            if (reading.columnar or reading.fields is not None) and len(block.data) >= SMALLEST_FRAME:
                frame = _parse_frame(as_checked_utf8(block.data, encoding, errors))
                lines = frame if reading.columnar else _as_columns(frame.to_series())
            else:
                lines = _split_lines(block.data, encoding, errors)
        except UnicodeDecodeError:
            yield _decodable_lines(block, reading)
        else:
            yield Run(block.name, len(block.data), "text", lines, block.lines, _frame)


def as_checked_utf8(data: bytes, encoding: str, errors: str = "strict") -> bytes:
    import polars as pl

    if data.isascii():
        return data
    if encoding == "utf-8":
        with suppress(pl.exceptions.PolarsError):
            pl.Series([data]).cast(pl.String)  # four times as fast as decoding
            return data
    return data.decode(encoding, errors).encode()


def _as_columns(lines: pl.Series) -> Columns:
    return Columns(len(lines), lines, lambda start, stop: lines[start:stop].to_list())


def _split_lines(data: bytes, encoding: str, errors: str) -> list[str]:
    """Unlike `str.splitlines`, this does not end a line at a form feed or U+2028."""
    lines = with_plain_line_ends(data).decode(encoding, errors).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _parse_frame(data: bytes) -> pl.DataFrame:
    import polars as pl

    # The extra first line keeps Polars from taking text that starts with `x^` for a zlib stream.
    return pl.read_lines(b"\n" + without_lone_cr(data)).slice(1)


def _decodable_lines(block: Block, reading: Reading) -> Run:
    lines, kept = [], []
    for line in block.lines():
        if (text := reading.decode(line)) is not None:
            lines.append(text.rstrip("\r\n"))
            kept.append(line)
    return Run(block.name, len(block.data), "text", lines, lambda: kept, _frame)


def _frame(lines: list[str]) -> pl.DataFrame:
    import polars as pl

    return pl.Series("line", lines, pl.String).to_frame()
