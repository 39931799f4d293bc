"""What the top of a CSV file shows: its delimiter, its header, and where its rows begin.

The same lines are examined however the file is split. Where they can be read in two ways, the error names the option
that settles it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from msgspec import Struct

from kubereduce.errors import InputError
from kubereduce.formats.blocks import Block, block_encoding, line_blocks, undecodable
from kubereduce.formats.compression import split_compression
from kubereduce.formats.options import ReadOptions
from kubereduce.formats.readers.csv_quotes import Dialect
from kubereduce.formats.source import Piece, Source
from kubereduce.sizes import KIB, MIB

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 100
_SAMPLE_BYTES = MIB
_MOST_TITLE_ROWS = 20
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=([ -!#-~\t])"?\s*', re.IGNORECASE)
NUMBER = re.compile(r"\s*[-+]?[.,]?\d[-\d.,:/]*(e[-+]?\d+)?\s*", re.IGNORECASE)  # dates and times too
_UNIT = re.compile(
    r"[(\[]\D.*[)\]]|\D{0,20}[%°$€£¥µ²³]\D{0,20}|[a-zA-Z]{1,4}/[a-zA-Z]{1,4}\d?"
    r"|[kcm]?m[23]?|[kM]?(?:Wh?|Hz|Pa)|[km]?[gs]|min|h|days|years|lbs?|ft|ml|pcs|units|USD|EUR|GBP"
)
_NO_VALUE = re.compile(r"(?i)[-?.]*|\W?(?:n\W?a|n|nan|null|none|nil|missing|unknown|blank|inf|infinity)\W?")
_TELLING_NUMBERS = 3  # Over so many different numbers, any word may be a unit.

csv.field_size_limit(2**31 - 1)  # max_record_size is the limit; the module's own is 128 KiB


class Layout(Struct, frozen=True):
    dialect: Dialect
    header: tuple[str | None, ...]  # a name for each cell of a row; None for an unnamed column, which must stay empty
    data_offset: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name is not None)


class _Row(NamedTuple):
    cells: list[str]
    first_line: int  # positions in the sample
    end_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


class _Table(NamedTuple):
    """The sample as one delimiter would read it."""

    delimiter: str
    titles: list[_Row]
    header: _Row
    body: list[_Row]

    @property
    def fit(self) -> float:
        """The share of rows that are as wide as the header."""
        fitting = sum(len(row.cells) == len(self.header.cells) for row in self.body)
        return fitting / len(self.body) if self.body else float(not self.titles)

    @property
    def number_columns(self) -> list[int]:
        columns = zip(*(row.cells for row in self.body if len(row.cells) == len(self.header.cells)), strict=True)
        return [
            at for at, cells in enumerate(columns) if any(cells) and all(map(NUMBER.fullmatch, filter(None, cells)))
        ]

    @property
    def merit(self) -> tuple[bool, bool, float, bool, int]:
        starts_well = not self.titles and all(len(row.cells) == len(self.header.cells) for row in self.body[:1])
        stray_quotes = sum(cell.count('"') for cell in self.header.cells)
        # A decimal comma can make the rows of a table look like one of their own, under the real header as a title.
        heads_with_data = bool(self.titles) and any(map(NUMBER.fullmatch, self.header.cells))
        return not heads_with_data, starts_well and self.fit >= 0.5, self.fit, not self.titles, -stray_quotes


def parse_rows(lines: Iterable[str], dialect: Dialect, strict: bool = True) -> Iterator[list[str]]:
    quote = '"' if dialect.quoting else None
    return csv.reader(lines, delimiter=dialect.delimiter, quotechar=quote, skipinitialspace=dialect.trim, strict=strict)


def read_layout(source: Source, options: ReadOptions) -> Layout | None:
    """None if the file holds nothing but blank rows."""
    lines = _sample(source, options)
    texts = [line.data.decode(block_encoding(options), "replace") for line in lines]
    delimiter = options.delimiter
    if texts and (declared := _EXCEL_DELIMITER_LINE.fullmatch(texts[0])):
        delimiter, lines, texts = delimiter or declared[1], lines[1:], texts[1:]
    table = _choose_table(source.file.name, texts, delimiter, options)
    if table is None:
        return None
    if table.titles:
        _check_titles(table, lines)
    elif options.skip_lines is None and not options.columns:
        _check_no_later_header(table, lines)

    later_cells = table.header.cells[1:]
    spaced = bool(later_cells) and all(cell.startswith(" ") for cell in later_cells)
    trim = (spaced if options.trim is None else options.trim) and table.delimiter != " "
    dialect = Dialect(table.delimiter, options.quoting, trim)
    if options.columns:
        layout = Layout(dialect, options.columns, lines[0].offset)
    else:
        rest = lines[table.header.first_line :]
        if options.skip_lines is None:
            _check_header(table, rest[0])
        record = next(
            dialect.records(Block(rest[0].name, rest[0].offset, rest[0].line, b"".join(x.data for x in rest)))
        )
        layout = Layout(dialect, _header(record, dialect, table.body, options), record.offset + len(record.data))
    if not options.keep_units and (units := _units_row(table, layout, options)):
        if options.keep_units is None:
            raise InputError(
                f"{lines[units.first_line].where()}: this looks like a row of units, with words over columns of "
                f"numbers: {_listed(units.cells)}. To drop it set keep_units=false; if it is data, set keep_units=true"
            )
        end = lines[units.end_line - 1]
        layout = Layout(dialect, layout.header, end.offset + len(end.data))
    for name, _ in options.types:
        if name not in layout.header:
            raise InputError(
                f"{source.file.name} has no column {name!r}, which types names; it has {_listed(layout.names)}"
            )
    return layout


def _sample(source: Source, options: ReadOptions) -> list[Block]:
    blocks = line_blocks(source, Piece(source.file, 0, source.file.size), options, 32 * KIB)
    lines = islice(chain.from_iterable(map(Block.lines, blocks)), options.skip_lines or 0, None)
    sample: list[Block] = []
    for line in islice(dropwhile(lambda line: not line.data.strip(b" \t\r\n,;"), lines), _SAMPLE_LINES):
        if sample and line.offset - sample[0].offset > _SAMPLE_BYTES:
            break
        sample.append(line)
    blocks.close()
    return sample


def _choose_table(name: str, lines: list[str], delimiter: str | None, options: ReadOptions) -> _Table | None:
    if delimiter:
        return _table(lines, delimiter, options)
    usual = "\t" if split_compression(name)[0].lower().endswith(".tsv") else ","
    text = "".join(lines)
    tables = [_table(lines, candidate, options) for candidate in _DELIMITERS if candidate in text]
    plausible = [table for table in tables if table and len(table.header.cells) > 1]
    if options.columns:
        plausible = [table for table in plausible if len(table.header.cells) == len(options.columns)]
    if len(plausible) <= 1:
        return plausible[0] if plausible else _table(lines, usual, options)
    best, second, *_ = sorted(plausible, key=lambda table: (table.merit, table.delimiter == usual), reverse=True)
    if best.merit == second.merit and not best.delimiter == usual == "\t":
        raise InputError(
            f"{name}: its cells could be separated by {best.delimiter!r} or by {second.delimiter!r}; "
            "set delimiter to the right one"
        )
    return best


def _table(lines: list[str], delimiter: str, options: ReadOptions) -> _Table | None:
    reader = parse_rows(lines, Dialect(delimiter, options.quoting), strict=False)
    rows, first_line = [], 0
    for cells in reader:
        end_line = reader.line_num  # type: ignore[attr-defined]
        if lines[first_line].strip(" \t\r\n" + delimiter):
            rows.append(_Row(cells, first_line, end_line))
        first_line = end_line
    if not rows:
        return None
    if options.skip_lines is None and not options.columns and (count := _count_titles(rows)):
        titled = _Table(delimiter, rows[:count], rows[count], rows[count + 1 :])
        if titled.fit >= 0.5:
            return titled
    return _Table(delimiter, [], rows[0], rows[1:])


def _count_titles(rows: list[_Row]) -> int:
    """How many rows stand above the first that is as wide as most, if they could be a title."""
    widths = Counter(width for row in rows if (width := len(row.cells)) > 1)
    if not widths or (len(rows[0].cells) == 2 and not rows[0].cells[0]):  # pandas leaves its index unnamed
        return 0
    [(width, _)] = widths.most_common(1)
    for index, row in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        if len(row.cells) == width and row.filled > 1:
            set_apart = index and rows[index - 1].end_line < row.first_line
            return index if set_apart or all(title.filled <= 1 for title in rows[:index]) else 0
    return 0


def _check_titles(table: _Table, lines: list[Block]) -> None:
    """Rows are passed over as a title only on evidence, since they could be the header of a narrower table."""
    header, last_title = table.header, table.titles[-1]
    set_apart = last_title.end_line < header.first_line or len(last_title.cells) == len(header.cells)
    if (set_apart or table.number_columns) and not any(map(NUMBER.fullmatch, header.cells)):
        return
    first, below = lines[table.titles[0].first_line], lines[header.first_line]
    assert below.line is not None
    raise InputError(
        f"{first.where()}: this row has {table.titles[0].filled} cell(s), but from line {below.line} rows have "
        f"{len(header.cells)}, separated by {table.delimiter!r}. If line {below.line} is the header, under a title, "
        f"set skip_lines={below.line - 1}; if the first row is the header, set skip_lines=0"
    )


def _check_no_later_header(table: _Table, lines: list[Block]) -> None:
    """Lines such as `Account:;123` pass for a header. The real one then stands after a gap, over numbers."""
    rows = [table.header, *table.body]
    for index in range(1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        above, row, below = rows[index - 1 : index + 2]
        if above.end_line < row.first_line and row.end_line == below.first_line and row.filled == len(row.cells):
            later = _Table(table.delimiter, rows[:index], row, rows[index + 1 :])
            if later.number_columns and not any(map(NUMBER.fullmatch, row.cells)):
                line = lines[row.first_line]
                assert line.line is not None
                raise InputError(
                    f"{line.where()}: this row looks like the header: {_listed(row.cells)}. If it is, set "
                    f"skip_lines={line.line - 1}; if the first row is the header, set skip_lines=0"
                )


def _check_header(table: _Table, line: Block) -> None:
    """A first row that has numbers wherever the others do may be data, and would be lost as a header."""
    cells = table.header.cells
    if not any(map(NUMBER.fullmatch, cells)):
        return
    heads = [cells[at] for at in table.number_columns if cells[at].strip()]
    if not table.body or (heads and all(map(NUMBER.fullmatch, heads))):
        assert line.line is not None
        raise InputError(
            f"{line.where()}: the first row looks like data rather than a header: {_listed(cells)}. If the file has no "
            f"header, name its columns with columns=a,b,...; if this row is the header, set skip_lines={line.line - 1}"
        )


def _units_row(table: _Table, layout: Layout, options: ReadOptions) -> _Row | None:
    """The first row of data, if it has no number itself and a word where all the other rows have numbers."""
    rows = [table.header, *table.body] if options.columns else table.body
    if not rows or any(map(NUMBER.fullmatch, rows[0].cells)):
        return None
    first, *below = rows
    cells = [cell.strip() for cell in first.cells]
    if len(cells) != len(layout.header) or tuple(filter(None, cells)) == layout.names:
        return None  # A bad record.
    for at in _Table(table.delimiter, [], first, below).number_columns:
        if _NO_VALUE.fullmatch(cell := cells[at]) or cell in options.missing:
            continue
        numbers = {row.cells[at].strip() for row in below if len(row.cells) == len(cells)} - {""}
        if _UNIT.fullmatch(cell) or (len(numbers) >= _TELLING_NUMBERS and not any(map(str.isdigit, cell))):
            return first
    return None


def _header(record: Block, dialect: Dialect, body: list[_Row], options: ReadOptions) -> tuple[str | None, ...]:
    try:
        [cells] = parse_rows([record.data.decode(block_encoding(options))], dialect)
    except UnicodeDecodeError as error:
        raise InputError(f"{record.where()}: {undecodable(record, error, options)}") from None
    except csv.Error:
        raise InputError(
            f"{record.where()}: the header's quotes do not enclose whole cells; "
            "set delimiter, or quoting=false if quotes are ordinary characters in this file"
        ) from None
    assert record.line is not None
    remedy = f"if this is a title, set skip_lines={record.line}; to name the columns yourself, also set columns=a,b,..."
    header: list[str | None] = [cell.strip() or None for cell in cells]
    for index, name in enumerate(header):
        if name is None and any("".join(row.cells[index : index + 1]).strip() for row in body):
            if index:
                raise InputError(f"{record.where()}: column {index + 1} has values but no name; {remedy}")
            header[0] = ""
    if repeated := [name for name, count in Counter(header).items() if count > 1 and name is not None]:
        raise InputError(f"{record.where()}: the header has duplicate column names, {_listed(repeated)}; {remedy}")
    if header.count(None) == len(header):
        raise InputError(f"{record.where()}: the header names no column; {remedy}")
    return tuple(header)


def _listed(names: Iterable[str]) -> str:
    text = ", ".join(map(repr, names))
    return text if len(text) <= 300 else text[:300] + "..."
