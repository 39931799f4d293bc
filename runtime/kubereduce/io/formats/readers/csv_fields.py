"""CSV rows with only the columns that are wanted, and with exactly the cells that the dicts have.

Polars parses the regular rows of a block, as text. The few others are sifted out for the caller to parse.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import polars as pl
from msgspec.structs import replace

from kubereduce.io.formats import guard
from kubereduce.io.formats.blocks import LINE_END, Block, count_line_ends, undecodable_lines
from kubereduce.io.formats.cells import typed_cells
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.parsed import Reading
from kubereduce.io.formats.readers import csv_frames, csv_lookalikes
from kubereduce.io.formats.readers.csv_layout import Layout
from kubereduce.io.formats.readers.csv_quotes import Dialect
from kubereduce.io.formats.value_columns import column_of, joined
from kubereduce.pairs.columns import Column, Fields

_BYTES_AN_ODD_RECORD = 512  # With more of them, Python's own parser is the faster.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # as `str.strip` takes off
# Numbers that Polars reads as Python does.
_NUMBERS = {
    "int": (r"-?[0-9]{1,18}", pl.Int64),
    "float": (r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?", pl.Float64),
}


class Sifted(NamedTuple):
    height: int
    columns: dict[str, Column]
    odd: list[Block]
    stretches: list[bytes]  # of regular rows: one before each odd record, and one after the last
    dialect: Dialect

    def with_rows(self, odd_rows: list[list[dict[str, Any]]]) -> Fields:
        """With the row that each odd record came to, if any, in its place."""
        rows = [row for each in odd_rows for row in each]
        if not rows:
            return Fields(self.columns, are_tuples=False)
        places = np.cumsum([_count_rows(each, self.dialect) for each in self.stretches[:-1]])
        added = np.arange(self.height, self.height + len(rows))
        order = np.insert(np.arange(self.height), places[list(map(bool, odd_rows))], added)
        columns: dict[str, Column] = {}
        for name, regular in self.columns.items():
            both = joined([regular, column_of([row[name] for row in rows])], [self.height, len(rows)])
            assert not isinstance(both, Fields)
            columns[name] = both.gather(order) if isinstance(both, pl.Series) else [both[at] for at in order.tolist()]
        return Fields(columns, are_tuples=False)


def parse(block: Block, known: list[int], layout: Layout, reading: Reading) -> Sifted | None:
    """None if too little is regular. `known` are the offsets of records that are odd whatever they hold."""
    data, dialect, options = block.data, layout.dialect, reading.options
    if len(data) > options.max_record_size or dialect.may_merge_rows(data, len(layout.names)):
        return None
    if dialect.trim and dialect.delimiter == " ":  # Several spaces are then one delimiter.
        return None
    suspects = [at - block.offset for at in known if 0 <= at - block.offset < len(data)]
    suspects += csv_lookalikes.suspect_lines(data, layout, options)
    if not suspects and (parsed := _parse_regular(block.name, data, layout, reading)):
        return Sifted(*parsed, [], [data], dialect)
    if not data.isascii():
        suspects += (start for start, _ in undecodable_lines(data, options))
    stretches, odd = [], []
    for stretch, record in _sift(block, sorted(suspects, reverse=True), layout, options):
        stretches.append(stretch)
        odd += [record] if record.data else []
        if len(odd) * _BYTES_AN_ODD_RECORD > len(data):
            return None
    parsed = _parse_regular(block.name, b"".join(stretches), layout, reading) if odd and any(stretches) else None
    return Sifted(*parsed, odd, stretches, dialect) if parsed else None


def _parse_regular(file: str, data: bytes, layout: Layout, reading: Reading) -> tuple[int, dict[str, Column]] | None:
    """A column that has a type is parsed even if it is not wanted, since a cell of another type makes a bad record."""
    options, types = reading.options, {name: kind for name, kind in reading.options.types if kind != "str"}
    names = [name for name in (layout.names if options.select is None else options.select) if reading.wants(name)]
    header = tuple(uuid4().hex if name is None else name for name in layout.header)
    unnamed = set(header).difference(layout.names)
    needed = tuple(name for name in header if name in names or name in types or name in unnamed)
    as_text = replace(options, select=needed, types=(), missing=(), decimal_mark=None)
    as_written = replace(layout, header=header, dialect=replace(layout.dialect, trim=False))
    if (frame := csv_frames.parse(layout.dialect.standard(data), as_written, as_text)) is None:
        return None
    if layout.dialect.trim:
        frame = pl.DataFrame({name: each.alias("").str.strip_chars(_SPACES) for name, each in frame.to_dict().items()})
    frame = guard.unguarded_frame(frame) if guard.may_be_in(file, data) else frame
    cells = {name: each.alias("") for name, each in frame.to_dict().items()}  # Polars takes some names for patterns.
    if any((cells[name] != "").any() for name in unnamed):
        return None
    try:
        typed = {name: _typed(cells[name], name, kind, options) for name, kind in types.items()}
    except ValueError:
        return None
    return frame.height, {name: typed.get(name, cells[name]) for name in names}


def _typed(cells: pl.Series, name: str, kind: str, options: ReadOptions) -> Column:
    if kind in _NUMBERS and not options.decimal_mark:
        spelling, dtype = _NUMBERS[kind]
        given = cells.set(cells.is_in(["", *options.missing]), None)
        if given.str.contains(rf"\A{spelling}\z").all():
            return given.cast(dtype)
    return column_of(typed_cells(cells.to_list(), name, kind, options.missing, options.decimal_mark))


def _sift(block: Block, suspects: list[int], layout: Layout, options: ReadOptions) -> Iterator[tuple[bytes, Block]]:
    """Each stretch of regular rows, with the record after it. The last has an empty one. `suspects` descend."""
    data, rows = block.data, _regular_rows(layout, options.types, options.missing, bool(options.decimal_mark))
    start, line = 0, block.line
    while True:
        while suspects and suspects[-1] < start:
            suspects.pop()
        stretch = rows.match(data, start, suspects[-1] if suspects else len(data))
        assert stretch
        start = _end_of_record(data, stretch.end(), layout.dialect)
        regular, record = stretch[0], data[stretch.end() : start]
        line = line and line + count_line_ends(regular)
        yield regular, Block(block.name, block.offset + stretch.end(), line, record)
        if not record:
            return
        line = line and line + count_line_ends(record)


def _end_of_record(data: bytes, start: int, dialect: Dialect) -> int:
    is_quoted = False
    while line_end := LINE_END.search(data, start):
        is_quoted, start = dialect.ends_quoted(data[start : line_end.end()], is_quoted), line_end.end()
        if not is_quoted:
            return start
    return len(data)


def _count_rows(regular: bytes, dialect: Dialect) -> int:
    return b"".join(regular.split(b'"')[::2]).count(b"\n") if dialect.quoting else regular.count(b"\n")


@lru_cache(maxsize=16)
def _regular_rows(
    layout: Layout, types: tuple[tuple[str, str], ...], missing: tuple[str, ...], has_mark: bool
) -> re.Pattern[bytes]:
    dialect, kinds = layout.dialect, {} if has_mark else dict(types)
    gap, escape = re.escape(dialect.delimiter), r"\\" * dialect.backslashes
    text = rf'(?>"(?:[^"{escape}]++|"")*+"|[^"{gap}\r\n]*+)' if dialect.quoting else rf"[^{gap}\r\n]*+"

    def cell(name: str | None) -> str:
        if name is None:
            return ""
        if (kind := kinds.get(name, "")) not in _NUMBERS:
            return text
        number = "|".join([_NUMBERS[kind][0], *map(re.escape, missing), ""])
        return rf'(?={" *" * dialect.trim}(?:{number}|"(?:{number})")[{gap}\r\n]){text}'

    return re.compile(rf"(?:{gap.join(map(cell, layout.header))}\r?\n)*+".encode())
