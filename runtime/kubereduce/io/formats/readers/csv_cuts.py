"""Moving the cuts in a CSV file to the starts of records, so that it is read in parallel and exactly.

Whether a cut lies inside a quoted cell depends on everything before it. So workers scan the pieces at once, each for
both cases, and the planner chains their answers from the top of the file.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from kubereduce.base.sizes import MIB
from kubereduce.io.formats.blocks import Block, line_blocks
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.readers.csv_layout import Layout, read_layout
from kubereduce.io.formats.source import OnWorkers, Piece, Source
from kubereduce.io.storage import Storage, concurrently

# Where the piece's first record starts, if one does, and whether the piece ends inside a quoted cell.
Scan = tuple[int | None, bool]


def align(storage: Storage, pieces: list[Piece], options: ReadOptions, on_workers: OnWorkers) -> list[Piece | None]:
    """What each piece becomes; None if no record starts in it. `pieces` are all those of some files, in order."""
    files = {piece.file: piece.sibling for piece in pieces}
    found = concurrently(lambda file: read_layout(Source(storage, file), options, files[file]), list(files))
    layouts = dict(zip(files, found, strict=True))
    pieces = [replace(piece, layout=layouts[piece.file]) for piece in pieces]
    if options.quoting is False:
        return list(pieces)

    starts: list[int | None] = []
    quoted = False
    for piece, scans in zip(pieces, on_workers(scan, [(piece, options) for piece in pieces]), strict=True):
        start, quoted = scans[quoted and piece.start > 0]
        starts.append(start if piece.start else 0)

    aligned: list[Piece | None] = []
    end = 0
    for piece, start in zip(reversed(pieces), reversed(starts), strict=True):
        end = piece.end if piece.end == piece.file.size else end
        aligned.append(replace(piece, start=start, end=end) if start is not None and start < end else None)
        end = end if start is None else start
    return aligned[::-1]


def scan(storage: Storage, item: tuple[Piece, ReadOptions]) -> tuple[Scan, Scan]:
    """The piece's scan if it starts outside a quoted cell, and if it starts inside one."""
    piece, options = item
    first_line = first_close = None
    from_outside, from_inside = False, True
    dialect = piece.layout.dialect
    for block in row_blocks(Source(storage, piece.file), piece, piece.layout, options, MIB):
        if first_line is None:
            first_line = block.offset
        if first_close is None and (end := dialect.end_of_open_record(block.data)) is not None:
            first_close = block.offset + end
        from_outside, from_inside = (dialect.ends_quoted(block.data, quoted) for quoted in (from_outside, from_inside))
    return (first_line, from_outside), (first_close, from_inside)


def row_blocks(source: Source, piece: Piece, layout: Layout, options: ReadOptions, size: int) -> Iterator[Block]:
    """The piece's lines below the header."""
    for block in line_blocks(source, piece, options, size):
        above = layout.data_offset - block.offset
        if above < len(block.data):
            yield block.cut(above) if above > 0 else block
