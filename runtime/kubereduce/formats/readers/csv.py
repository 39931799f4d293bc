"""Reading CSV rows as dicts or frames.

A block is parsed in bulk if it is regular, which the bulk parsers check for themselves. Any other goes through
`_parse_each`, which defines the result and names each fault.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from io import StringIO
from operator import iadd
from typing import Any

from msgspec.json import Decoder

from kubereduce.formats.blocks import (
    Block,
    block_encoding,
    count_line_ends,
    too_large,
    with_plain_line_ends,
)
from kubereduce.formats.cells import CELL_TYPES, not_of_type, typed_cell
from kubereduce.formats.options import ReadOptions
from kubereduce.formats.parsed import Reading, Run
from kubereduce.formats.readers import csv_frames
from kubereduce.formats.readers.csv_cuts import row_blocks
from kubereduce.formats.readers.csv_layout import Layout, parse_rows, read_layout
from kubereduce.formats.readers.csv_quotes import Dialect
from kubereduce.formats.readers.csv_totals import is_totals, may_hold_totals
from kubereduce.formats.readers.text import SMALLEST_FRAME
from kubereduce.formats.source import Piece, Source
from kubereduce.pairs.records import dicts
from kubereduce.sizes import KIB

_NUMBER_LISTS: dict[str, Decoder[list[Any]]] = {"int": Decoder(list[int]), "float": Decoder(list[float])}
_MINUS_ZERO = re.compile(r"-0(?!\.)")


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    options = reading.options
    layout = piece.layout or read_layout(source, options)
    if layout is None:
        return
    names = layout.names
    to_frame = partial(csv_frames.from_rows, names, dict(options.types))
    for block, suspect, ends_file in _blocks(source, piece, layout, reading):
        rows: Any = None
        if len(block.data) <= options.max_record_size and not suspect:
            if reading.columnar and len(block.data) >= SMALLEST_FRAME:
                rows = csv_frames.parse(block.data, layout, options)
            if rows is None:
                rows = _parse_all(block.data, layout, options)
        places: Callable[[], Iterable[Block]] = partial(_records, block, layout.dialect)
        if rows is None:
            rows, kept = _parse_each(block, layout, reading, ends_file)
            places = kept.copy
        yield Run(block.name, len(block.data), names, rows, places, to_frame)


def _blocks(source: Source, piece: Piece, layout: Layout, reading: Reading) -> Iterator[tuple[Block, bool, bool]]:
    """Each block, whether it may hold totals, and if so whether the file's last row is in it."""
    options, dialect = reading.options, layout.dialect
    lines = row_blocks(source, piece, layout, options, reading.batch_bytes)
    blocks = _filled(dialect.whole_records(lines, options.max_record_size), dialect)
    ahead: Block | None = None
    while block := ahead or next(blocks, None):
        suspect = not options.keep_totals and may_hold_totals(block.data)
        ahead = next(blocks, None) if suspect else None
        yield block, suspect, suspect and not ahead and not _has_rows_after(source, piece, layout, options)


def _has_rows_after(source: Source, piece: Piece, layout: Layout, options: ReadOptions) -> bool:
    rest = Piece(piece.file, piece.end, piece.file.size)
    return rest.start < rest.end and any(_filled(row_blocks(source, rest, layout, options, 4 * KIB), layout.dialect))


def _records(block: Block, dialect: Dialect) -> Iterator[Block]:
    """A block's records other than blank rows."""
    return _filled(dialect.records(block), dialect)


def _filled(blocks: Iterator[Block], dialect: Dialect) -> Iterator[Block]:
    blank = b" \t\r\n" + dialect.delimiter.encode()
    return (block for block in blocks if block.data.lstrip(blank))


def _parse_all(data: bytes, layout: Layout, options: ReadOptions) -> list[dict[str, Any]] | None:
    """None if the block holds a fault or may hold a blank row other than an empty line."""
    types, width = dict(options.types), len(layout.header)
    try:
        cells: list[Any] = _cells(data, layout, block_encoding(options))
        if _holds_blank_row(cells, width) or _holds_header(cells, layout):
            return None
        if layout.dialect.trim:
            cells = list(map(str.strip, cells))
        for index, name in reversed(list(enumerate(layout.header))):
            if name in types:
                cells[index::width] = _typed(cells[index::width], types[name], options)
            elif name is None:
                if any(cells[index::width]):
                    return None
                del cells[index::width]
                width -= 1
    except (ValueError, csv.Error):
        return None
    return dicts(layout.names, [iter(cells)] * width)


def _cells(data: bytes, layout: Layout, encoding: str) -> list[str]:
    """The cells of all rows in one list. Raises ValueError unless all rows are as wide as the header."""
    dialect, width = layout.dialect, len(layout.header)
    if (flat := _flattened(data, dialect, width)) is not None:
        return flat.decode(encoding).split(dialect.delimiter)
    rows = list(filter(None, parse_rows(StringIO(data.decode(encoding), newline=""), dialect)))
    if set(map(len, rows)) != {width}:
        raise ValueError("a row has another width")
    return reduce(iadd, rows, [])


def _flattened(data: bytes, dialect: Dialect, width: int) -> bytes | None:
    """All cells between delimiters, if every line is a full row and no cell needs its quotes."""
    delimiter = dialect.delimiter.encode()
    data = with_plain_line_ends(data).removesuffix(b"\n")
    # With all else deleted, such a block is one row's delimiters over and over, with quotes only in pairs.
    skeleton = data.translate(None, dialect.ordinary_bytes) + b"\n"
    unquoted = skeleton.replace(b'""', b"")
    if unquoted != (delimiter * (width - 1) + b"\n") * (len(unquoted) // width):
        return None
    flat = data.replace(b"\n", delimiter)
    if not (pairs := (len(skeleton) - len(unquoted)) // 2):
        return flat
    opening = flat.count(delimiter + b'"') + flat.startswith(b'"')
    closing = flat.count(b'"' + delimiter) + flat.endswith(b'"')
    return flat.translate(None, b'"') if opening == closing == pairs else None


def _holds_blank_row(cells: list[str], width: int) -> bool:
    """One column that is always filled rules it out."""
    if any(all(map(str.strip, cells[index::width])) for index in range(width)):
        return False
    return not all(map(str.strip, map("".join, _rows(cells, width))))


def _holds_header(cells: list[str], layout: Layout) -> bool:
    """One column that never holds its own name rules it out."""
    width = len(layout.header)
    if any(name not in "".join(cells[index::width]) for index, name in enumerate(layout.header) if name):
        return False
    return any(_is_header(row, layout) for row in _rows(cells, width))


def _rows(cells: list[str], width: int) -> Iterator[tuple[str, ...]]:
    return zip(*[iter(cells)] * width, strict=True)


def _is_header(cells: Sequence[str], layout: Layout) -> bool:
    return len(layout.names) > 1 and all(
        cell.strip().removeprefix("\ufeff") == (name or "") for cell, name in zip(cells, layout.header, strict=False)
    )


def _typed(cells: list[str], kind: str, options: ReadOptions) -> list[Any]:
    if kind == "str":
        return cells
    if not (options.missing or options.decimal_mark):
        with suppress(ValueError):
            return _json_numbers(cells, kind) or list(map(CELL_TYPES[kind], cells))
    return [typed_cell(cell, kind, options.missing, options.decimal_mark) for cell in cells]


def _json_numbers(cells: list[str], kind: str) -> list[Any] | None:
    """Most numbers are spelled as in JSON, which parses in a third of the time. It reads -0 as 0, though."""
    if kind in _NUMBER_LISTS:
        text = f"[{','.join(cells)}]"
        with suppress(ValueError):
            if len(numbers := _NUMBER_LISTS[kind].decode(text)) == len(cells) and not _MINUS_ZERO.search(text):
                return numbers
    return None


def _parse_each(
    block: Block, layout: Layout, reading: Reading, ends_file: bool
) -> tuple[list[dict[str, Any]], list[Block]]:
    rows, kept = [], []
    types, limit = dict(reading.options.types), reading.options.max_record_size
    records = list(_records(block, layout.dialect))
    for record in records:
        if len(record.data.rstrip(b"\r\n")) > limit:
            raise too_large(record.where(), limit)
        if (text := reading.decode(record)) is None:
            continue
        try:
            rows.append(_row(text, layout, types, reading.options, ends_file and record is records[-1]))
            kept.append(record)
        except ValueError as error:
            lines = count_line_ends(record.data.rstrip(b"\r\n")) + 1
            reading.reject(record, f"in a row that spans {lines} lines, {error}" if lines > 1 else str(error))
    return rows, kept


def _row(text: str, layout: Layout, types: dict[str, str], options: ReadOptions, is_last: bool) -> dict[str, Any]:
    try:
        [cells] = parse_rows([text], layout.dialect)
    except csv.Error:
        raise ValueError(
            "text follows a closing quote (if quotes are ordinary characters, set quoting=false)"
        ) from None
    if len(cells) > len(layout.header) or any(name is not None for name in layout.header[len(cells) :]):
        raise ValueError(
            f"the row has {len(cells)} cell{'s' * (len(cells) > 1)} but the header has {len(layout.header)} "
            f"(read with delimiter {layout.dialect.delimiter!r}; if the header is wrong, set delimiter or skip_lines)"
        )
    if _is_header(cells, layout):
        raise ValueError("the header is repeated, as when files are joined")
    if not options.keep_totals and is_totals(text, cells, layout, is_last):
        raise ValueError("this looks like a row of totals (if it is data, set keep_totals=true)")
    row: dict[str, Any] = {}
    for number, (name, cell) in enumerate(zip(layout.header, cells, strict=False), 1):
        if name is not None:
            row[name] = _cell(name, cell.strip() if layout.dialect.trim else cell, types.get(name, "str"), options)
        elif cell.strip():
            raise ValueError(f"column {number} has a value but no name in the header")
    return row


def _cell(name: str, cell: str, kind: str, options: ReadOptions) -> Any:
    try:
        return typed_cell(cell, kind, options.missing, options.decimal_mark)
    except ValueError:
        raise ValueError(not_of_type(cell, name, kind, options.decimal_mark)) from None
