"""Reading CSV rows as dicts or frames.

Every line is a record, the header, a bad record, or skipped and counted. A block is parsed in bulk if it is regular.
Any other goes through `_parse_each`, which defines the result and names each fault.
"""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice, pairwise
from operator import iadd
from typing import Any

from msgspec.structs import replace

from kubereduce.io.formats import guard
from kubereduce.io.formats.blocks import Block, block_encoding, count_line_ends, too_large, with_plain_line_ends
from kubereduce.io.formats.cells import typed_cells
from kubereduce.io.formats.columns import columns_to_read
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.parsed import Columns, Reading, Run
from kubereduce.io.formats.readers import csv_frames, csv_lookalikes
from kubereduce.io.formats.readers.csv_cuts import row_blocks
from kubereduce.io.formats.readers.csv_layout import Layout, read_layout
from kubereduce.io.formats.readers.csv_quotes import QUOTES_HINT, Dialect
from kubereduce.io.formats.readers.text import SMALLEST_FRAME
from kubereduce.io.formats.source import Piece, Source
from kubereduce.pairs.records import dicts

_FEW_BYTES = 1024
Known = dict[int | None, str]  # by offset, the lines that their place shows to be units or totals


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    layout = piece.layout or read_layout(source, reading.options, piece.sibling)
    reading = replace(reading, options=_for_file(piece.file, layout, reading.options))
    reading.skip("above_header", 0 if piece.start else layout.lines_above)
    for block, following in pairwise(chain(_blocks(source, piece, layout, reading), [None])):
        assert block
        totals_at = None if following else csv_lookalikes.final_totals(source, piece, block, layout, reading.options)
        known = {layout.units_at: "units", totals_at: "totals"}
        run = _in_columns(block, known, layout, reading)
        yield from [run] if run else _runs(block, known, layout, reading)


def _for_file(file: InputFile, layout: Layout, options: ReadOptions) -> ReadOptions:
    """The options with only the columns that are wanted of this file. Partition folders may supply others."""
    names = columns_to_read(file, layout.names, options.select) if layout.names else []
    types = tuple((name, kind) for name, kind in options.types if name in names)
    return replace(guard.options_for(file.name, options), types=types, select=options.select and tuple(names))


def _frame_maker(layout: Layout, options: ReadOptions) -> Callable[[list[Any]], Any]:
    names = layout.names if options.select is None else options.select
    return partial(csv_frames.from_rows, names, dict(options.types))


def _in_columns(block: Block, known: Known, layout: Layout, reading: Reading) -> Run | None:
    """None unless columns are wanted and most records are regular. The others go the slow way, each by itself."""
    if reading.fields is None or len(block.data) < SMALLEST_FRAME:
        return None
    from kubereduce.io.formats.readers import csv_fields

    if not (sifted := csv_fields.parse(block, [at for at in known if at is not None], layout, reading)):
        return None
    odd_rows = [_parse_each(record, known, layout, reading)[0] for record in sifted.odd]
    dropped = {record.offset for record, rows in zip(sifted.odd, odd_rows, strict=True) if not rows}

    def whole(start: int, stop: int) -> list[Any]:
        runs = _runs(block, known, layout, reading.again())
        return list(islice(chain.from_iterable(run.records for run in runs), start, stop))

    def places() -> Iterator[Block]:
        return (record for record in layout.dialect.records(block) if record.offset not in dropped)

    records = Columns(sifted.height + len(sifted.odd) - len(dropped), sifted.with_rows(odd_rows), whole)
    return Run(block.name, len(block.data), layout.names, records, places, _frame_maker(layout, reading.options))


def _runs(block: Block, known: Known, layout: Layout, reading: Reading) -> Iterator[Run]:
    """A block is halved until few records go the slow way."""
    size, to_frame = len(block.data), _frame_maker(layout, reading.options)
    is_known = any(at is not None and 0 <= at - block.offset < size for at in known)
    cut = block.data.find(b"\n", size // 2, -1) + 1
    if not is_known and (rows := _parse_all(block, layout, reading)) is not None:
        yield Run(block.name, size, layout.names, rows, partial(_records, block, layout.dialect), to_frame)
    elif cut > _FEW_BYTES and not layout.dialect.ends_quoted(block.data[:cut], starts_quoted=False):
        yield from _runs(block.cut(0, cut), known, layout, reading)
        yield from _runs(block.cut(cut), known, layout, reading)
    else:
        rows, kept = _parse_each(block, known, layout, reading)
        yield Run(block.name, size, layout.names, rows, kept.copy, to_frame)


def _blocks(source: Source, piece: Piece, layout: Layout, reading: Reading) -> Iterator[Block]:
    lines = row_blocks(source, piece, layout, reading.options, reading.batch_bytes)
    for block in layout.dialect.whole_records(lines, reading.options.max_record_size):
        if layout.dialect.is_blank(block.data) and not reading.options.keep_blank:
            reading.skip("blank", len(block.data.splitlines()))
        else:
            yield block


def _records(block: Block, dialect: Dialect) -> Iterator[Block]:
    return (record for record in dialect.records(block) if not dialect.is_blank(record.data))


def _parse_all(block: Block, layout: Layout, reading: Reading) -> Any:
    """A frame or a list of rows. None if the block holds a fault, or may hold a line, not empty, that is no row."""
    dialect, width, options, pads = layout.dialect, len(layout.header), reading.options, reading.options.pad_rows
    is_suspect = csv_lookalikes.may_hold_any(block.data, layout, options)
    if is_suspect or len(block.data) > options.max_record_size or dialect.may_merge_rows(block.data, len(layout.names)):
        return None
    data, decoding = dialect.standard(block.data), (block_encoding(options), options.errors)
    frame = csv_frames.parse(data, layout, options) if reading.columnar and len(data) >= SMALLEST_FRAME else None
    if frame is not None:
        return guard.unguarded_frame(frame) if guard.may_be_in(block.name, data) else frame
    with suppress(ValueError, csv.Error):
        if (flat := _flattened(data, dialect, width)) is not None:
            return _rows(flat.decode(*decoding).split(dialect.delimiter), block, layout, options)
        lines = list(dialect.parse(data.decode(*decoding)))
        filled = [row + [""] * (width - len(row)) for row in lines if row] if pads else list(filter(None, lines))
        if set(map(len, filled)) == {width}:
            rows = _rows(reduce(iadd, filled, []), block, layout, options)
            reading.skip("blank", len(lines) - len(rows))
            return rows
    return None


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


def _rows(cells: list[Any], block: Block, layout: Layout, options: ReadOptions) -> list[dict[str, Any]]:
    """From the block's cells, of full rows, in one list. Raises ValueError for a bad cell."""
    types, width = dict(options.types), len(layout.header)
    cells = list(map(str.strip, cells)) if layout.dialect.trim else cells
    cells = guard.unguarded(cells) if guard.may_be_in(block.name, block.data) else cells
    for index, name in reversed(list(enumerate(layout.header))):
        if name is None:
            if "".join(cells[index::width]).strip():
                remedies = f"set columns to name them all, or set delimiter if it is not {layout.dialect.delimiter!r}"
                raise ValueError(f"column {index + 1} has a value but no name ({remedies})")
            del cells[index::width]
            width -= 1
        elif types.get(name, "str") != "str":
            cells[index::width] = typed_cells(
                cells[index::width], name, types[name], options.missing, options.decimal_mark
            )
    if options.select is None:
        return dicts(layout.names, [cells[index::width] for index in range(width)])
    names = options.select or layout.names[:1]  # Even a row of no columns must be there.
    return dicts(names, [cells[layout.names.index(name) :: width] for name in names])


def _parse_each(block: Block, known: Known, layout: Layout, reading: Reading) -> tuple[list[Any], list[Block]]:
    rows, kept, options = [], [], reading.options
    for record in layout.dialect.records(block):
        lines = count_line_ends(content := record.data.rstrip(b"\r\n")) + 1
        if len(content) > options.max_record_size:
            raise too_large(record.where(), options.max_record_size)
        layout.dialect.require_unmerged(record, len(layout.names))
        try:
            if kind := csv_lookalikes.skipped_as(record.data, known.get(record.offset), layout, options):
                reading.skip(kind, lines)
            elif reading.decode(record) is not None:
                rows += _rows(_full_row(content, layout.dialect, layout, options), record, layout, options)
                kept.append(record)
        except ValueError as error:
            reading.reject(record, f"in a row that spans {lines} lines, {error}" if lines > 1 else str(error))
    return rows, kept


def _full_row(record: bytes, dialect: Dialect, layout: Layout, options: ReadOptions) -> list[str]:
    try:
        cells, header = dialect.cells(record, block_encoding(options), options.errors), layout.header
    except csv.Error:
        # The top of the file may have had no backslash to show. Several lines, though, could then be several rows.
        if options.backslashes is None and not dialect.backslashes and not count_line_ends(record):
            return _full_row(record, replace(dialect, backslashes=True), layout, options)
        raise ValueError(f"text follows a closing quote ({QUOTES_HINT})") from None
    is_short = any(name is not None for name in header[len(cells) :])
    if len(cells) > len(header) or (is_short and not options.pad_rows):
        remedies = "to pad short rows, set pad_rows=true; " * is_short + f"{QUOTES_HINT}; " * (b'"' in record)
        raise ValueError(
            f"the row has {len(cells)} cell{'s' * (len(cells) > 1)} but the header has {len(header)} (read with "
            f"delimiter {dialect.delimiter!r}; {remedies}if the header is wrong, set delimiter or skip_lines)"
        )
    return cells + [""] * (len(header) - len(cells))
