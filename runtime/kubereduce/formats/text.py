"""Reading lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from kubereduce.formats.blocks import Block, block_encoding, line_blocks
from kubereduce.formats.parsed import Place, Reading, Run
from kubereduce.formats.source import Piece, Source

if TYPE_CHECKING:
    import polars as pl


def read_text(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    encoding = block_encoding(reading.options)
    for block in line_blocks(source, piece, reading.options, reading.batch_bytes):
        try:
            lines = split_lines(block.data.decode(encoding))
        except UnicodeDecodeError:
            yield _decodable_lines(block, reading)
        else:
            yield Run(block.name, len(block.data), "text", lines, partial(line_places, block), _frame)


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this does not end a line at a form feed or U+2028."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def line_places(block: Block) -> Iterator[Place]:
    return (Place(line.offset, line.where(0)) for line in block.lines())


def decode_or_reject(record: Block, reading: Reading) -> str | None:
    try:
        return record.data.decode(block_encoding(reading.options))
    except UnicodeDecodeError as error:
        cause = (
            f"not valid {reading.options.encoding} at byte {record.offset + error.start} "
            "(set encoding to the file's own, such as cp1252 or utf-16)"
        )
        reading.reject(record.where(0), cause, record.data)
        return None


def _decodable_lines(block: Block, reading: Reading) -> Run:
    lines, places = [], []
    for line in block.lines():
        if (text := decode_or_reject(line, reading)) is not None:
            lines.append(text.rstrip("\r\n"))
            places.append(Place(line.offset, line.where(0)))
    return Run(block.name, len(block.data), "text", lines, lambda: places, _frame)


def _frame(lines: list[str]) -> pl.DataFrame:
    import polars as pl

    return pl.Series("line", lines, pl.String).to_frame()
