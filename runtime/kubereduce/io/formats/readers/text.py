"""Reading lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from kubereduce.io.formats.blocks import (
    Block,
    block_encoding,
    line_blocks,
    undecodable_lines,
    with_plain_line_ends,
    without_lone_cr,
)
from kubereduce.io.formats.parsed import Columns, Reading, Run
from kubereduce.io.formats.source import Piece, Source

if TYPE_CHECKING:
    import polars as pl

# Below this, a call into Polars costs more than making the lines in Python.
SMALLEST_FRAME = 16 * 1024


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    for block in line_blocks(source, piece, reading.options, reading.batch_bytes):
        try:
            run = Run(block.name, len(block.data), "text", _parse(block.data, reading), block.lines, _frame)
        except UnicodeDecodeError:
            run = _decodable_lines(block, reading)
        yield run


def _parse(data: bytes, reading: Reading) -> list[str] | Columns | pl.DataFrame:
    encoding, errors = block_encoding(reading.options), reading.options.errors
    if (not reading.columnar and reading.fields is None) or len(data) < SMALLEST_FRAME:
        return _split_lines(data, encoding, errors)
    frame = _parse_frame(as_checked_utf8(data, encoding, errors))
    return frame if reading.columnar else _as_columns(frame.to_series())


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
    data, number, done = without_lone_cr(block.data), block.line, 0
    sound, bad = [], set()
    for start, end in undecodable_lines(data, reading.options):
        sound.append(data[done:start])
        number = number and number + sound[-1].count(b"\n")
        reading.decode(Block(block.name, block.offset + start, number, block.data[start:end]))  # which rejects it
        bad.add(block.offset + start)
        number, done = number and number + 1, end

    def places() -> Iterator[Block]:
        return (line for line in block.lines() if line.offset not in bad)

    return Run(block.name, len(data), "text", _parse(b"".join([*sound, data[done:]]), reading), places, _frame)


def _frame(lines: list[str]) -> pl.DataFrame:
    import polars as pl

    return pl.Series("line", lines, pl.String).to_frame()
