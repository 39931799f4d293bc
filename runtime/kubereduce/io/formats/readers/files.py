"""Reading each file whole, as one record of bytes."""

from __future__ import annotations

from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING

from kubereduce.base.sizes import MIB
from kubereduce.io.formats.blocks import Block, too_large
from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.source import Piece, Source

if TYPE_CHECKING:
    import polars as pl


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    name, limit = piece.file.name, reading.options.max_record_size
    if piece.file.size > limit and not piece.file.compression:
        raise too_large(name, limit)
    content = BytesIO()
    for chunk in source.chunks(MIB):
        content.write(chunk)
        if content.tell() > limit:
            raise too_large(name, limit)
    yield Run(name, content.tell(), "files", [content.getvalue()], lambda: [Block(name, 0, None, b"")], _frame)


def _frame(contents: list[bytes]) -> pl.DataFrame:
    import polars as pl

    return pl.Series("value", contents, pl.Binary).to_frame()
