"""Which row of a CSV file is its header, and where its rows begin.

One kind of evidence is trusted: a word with only numbers below it names a column. The first row is the header unless
that evidence points further down, or the row looks like data. An error names the option for each plausible reading.
"""

import csv
import re
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import dropwhile, takewhile, zip_longest

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.io.formats import guard
from kubereduce.io.formats.blocks import block_encoding, undecodable
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.readers.csv_quotes import QUOTES_HINT, Dialect
from kubereduce.io.formats.readers.csv_top import TopRow, sample
from kubereduce.io.formats.source import Piece, Source
from kubereduce.io.storage import Storage

NUMBER = re.compile(r"\W*+\d(?:[\d\W]|[eETZ](?![a-zA-Z])|[AP]M|UTC)*+")  # money, dates and times too
_NO_VALUE = r"n\W?a|na[nt]|null|none|nil|missing|unknown|inf|infinity|true|false"
_NOT_A_WORD = re.compile(rf"({NUMBER.pattern})|[-=_?.]*|\\N|#[A-Z/0]+[!?]|(?i:\W?(?:{_NO_VALUE})\W?)")
_UNIT = re.compile(
    r"[(\[]\D[\s\S]*[)\]]|\D{0,20}[%°$€£¥µ²³]\D{0,20}|[a-zA-Z]{1,4}/[a-zA-Z]{1,4}\d?"
    r"|[kcm]?m[23]?|[kM]?(?:Wh?|Hz|Pa)|[km]?[gs]|min|h|days|years|lbs?|ft|ml|pcs|units|USD|EUR|GBP"
)

Header = tuple[str | None, ...]  # a name for each cell of a row; None for an unnamed column, which must stay empty
Labels = dict[int, dict[str, int]]  # by row: the words that have only numbers below them, and how many


class Layout(Struct, frozen=True):
    dialect: Dialect
    header: Header
    data_offset: int
    lines_above: int = 0
    units_at: int | None = None  # the offset of a row that looks like units
    has_comments: bool = False
    is_assumed: bool = False  # Nothing shows whether the header is one.

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name is not None)


def read_layout(source: Source, options: ReadOptions, sibling: InputFile | Piece | None = None) -> Layout:
    options = guard.options_for(source.file.name, options)
    top, dialect, rows, comments = sample(source, options)
    if comments and not rows and options.columns:
        raise _doubt(comments, [], "every line could be a comment", options)
    if not rows:
        return Layout(dialect, options.columns or (), top.offset, (top.line or 1) - 1)
    is_told = options.skip_lines is not None or bool(options.columns)
    labels = {} if is_told and options.keep_units else _labels(rows, options)
    at = 0 if is_told else _count_titles(rows, labels, options)
    first, body, is_named = rows[at], rows[at + (not options.columns) :], at in labels and not options.columns
    spaced = [cell.startswith(" ") for cell in dialect.cells(first.record.data, "latin-1", "strict", strict=False)[1:]]
    if options.trim is None and spaced and all(spaced):  # Quotes may then follow a space, which changes the rows.
        return read_layout(source, replace(options, trim=True), sibling)
    if comments and not is_named and first.width <= comments[0].width <= len(options.columns or first.cells):
        raise _doubt(comments + rows, [first, *comments], "this could be a comment, or part of the table", options)
    if not is_told and (cell := _like_data(first, body, is_named)):
        raise _doubt(rows[at:], [first], f"the first row looks like data, with {cell[:40]!r}", options)
    header = _header(rows[at:], dialect, is_told, options)
    words = labels.get(len(rows) - len(body), {}).items()
    has_units = any(_UNIT.fullmatch(word) or numbers > 1 for word, numbers in words) and _is_words(body[0])
    units_at = body[0].record.offset if has_units and body[0].cells != options.columns else None
    offset = top.offset if options.columns else first.record.offset + len(first.record.data)
    above = (top.line or 1) - 1 if options.columns else first.above
    layout = Layout(dialect, header, offset, above, units_at, bool(comments), not is_told and not is_named)
    if layout.is_assumed and sibling:
        file, known = (sibling.file, sibling.layout) if isinstance(sibling, Piece) else (sibling, None)
        other = known or _layout_of(source.storage, file, options)
        ours, theirs = ({name.casefold() for name in each.names} for each in (layout, other))
        if other.is_assumed and len(ours) == len(theirs) and ours != theirs:
            raise _doubt(rows, [first], f"{file.name} starts with another row, so both may be data", options)
    known = {*header, *(cell.name for cell in source.file.partition)}
    if body and (absent := [name for name, _ in options.types if name not in known]):
        raise InputError(f"{top.name} has no column {absent[0]!r}, which types names; it has {layout.names!r:.300}")
    return layout


def _is_words(row: TopRow) -> bool:
    return not any(map(NUMBER.fullmatch, row.cells))


def _labels(rows: list[TopRow], options: ReadOptions) -> Labels:
    labels: Labels = defaultdict(dict)
    for column in zip_longest(*(row.cells for row in rows), fillvalue=""):
        below = [found[1] for found in takewhile(bool, map(_NOT_A_WORD.fullmatch, reversed(column))) if found]
        at, numbers = len(column) - len(below) - 1, len(below) - below.count(None)
        if at >= 0 and numbers and column[at] not in options.missing:
            labels[at][column[at]] = numbers
            if at and _UNIT.fullmatch(column[at]) and rows[at - 1].width >= rows[at].width and not rows[at].is_apart:
                labels[at - 1][column[at - 1]] = numbers
    return {at: words for at, words in labels.items() if not at or _is_words(rows[at])}


def _count_titles(rows: list[TopRow], labels: Labels, options: ReadOptions) -> int:
    """Rows are passed over only if they are narrower than a row that is shown to be a header."""
    if not 0 < (at := min(labels, default=1)) < len(rows):
        return 0
    is_apart, is_double_spaced = rows[at].is_apart, all(row.is_apart for row in rows[at:])
    if labels and all(row.width < rows[at].width and (is_apart or sum(map(bool, row.cells)) < 2) for row in rows[:at]):
        return at
    heads_numbers = max(labels.get(at, {}).values(), default=0) > at and not (options.keep_units and at == 1)
    is_amid_data = 2 * sum(map(_is_words, rows[1:at])) < at - 1
    if _is_words(rows[at]) and ((heads_numbers and not is_amid_data) or (is_apart and not is_double_spaced)):
        raise _doubt(rows, [rows[at], *rows[1:at][-1:], rows[0]], "this could be a title, or the header", options)
    return 0


def _like_data(first: TopRow, body: list[TopRow], is_named: bool) -> str | None:
    """A header may hold years beside its names, but nothing else that its columns hold."""
    for cell, *below in zip_longest(first.cells, *(row.cells for row in body), fillvalue=""):
        if not cell or (is_named and (cell.isdigit() or not NUMBER.fullmatch(cell))):
            continue
        is_alike = cell in below if _shape(cell) == cell else _shape(cell) in map(_shape, below)
        if is_alike or (not is_named and (_NOT_A_WORD.fullmatch(cell) or re.match(r"#\w", cell))):
            return cell
    return None


def _shape(cell: str) -> str:
    """What is left of an identifier, a date, a link or an address without its particulars."""
    return re.sub(r"\w+", "_", cell) if re.search(r"\d\D+\d|\w@\w|://", cell) else re.sub(r"\d+", "9", cell)


@lru_cache(maxsize=16)
def _layout_of(storage: Storage, file: InputFile, options: ReadOptions) -> Layout:
    return read_layout(Source(storage, file), options)


def _header(rows: list[TopRow], dialect: Dialect, is_told: bool, options: ReadOptions) -> Header:
    """The names, and as many unnamed columns as most rows have: some programs end each row with a delimiter."""
    record, body = rows[0].record, rows[not options.columns :]
    try:
        cells = options.columns or dialect.cells(record.data, block_encoding(options), options.errors)
    except UnicodeDecodeError as error:
        raise InputError(f"{record.where()}: {undecodable(record, error, options)}") from None
    except csv.Error:
        raise _doubt(rows, [], f"the header's quotes do not enclose whole cells ({QUOTES_HINT})", options) from None
    if guard.is_own(record.name) and not options.columns:
        return tuple(guard.unguarded(list(cells)) if guard.may_be_in(record.name, record.data) else cells)
    [(width, _)] = Counter([*dropwhile(lambda n: n < 2, (len(row.cells) for row in body))] or [1]).most_common(1)
    header = [*(options.columns or (cell.strip() or None for cell in cells)), *[None] * (width - len(cells))]
    for at, name in enumerate(header[: len(cells) if is_told else None]):
        if name is None and any(any(row.cells[at : at + 1]) for row in body):
            if at:
                fullest = max(body, key=lambda row: sum(map(bool, row.cells)))
                headers = [fullest] * (_is_words(fullest) or fullest.is_apart) + rows[: len(cells) == 1]
                raise _doubt(rows, headers, f"column {at + 1} has values but no name", options)
            header[0] = ""  # pandas leaves its index unnamed
    if repeated := [name for name, count in Counter(header).items() if count > 1 and name is not None]:
        raise _doubt(rows, body[:1], f"the header has duplicate column names, {repeated!r:.300}", options)
    return tuple(header)


def _doubt(rows: list[TopRow], headers: list[TopRow], cause: str, options: ReadOptions) -> InputError:
    role = "first row of data" if options.columns else "header"
    return InputError(
        f"{rows[0].record.where()}: {cause}: {list(rows[0].cells)!r:.300}. "
        + "".join(f"If line {row.above + 1} is the {role}, set skip_lines={row.above}. " for row in headers)
        + "To name the columns yourself, set columns=a,b,... and set skip_lines to the number of lines above the data"
    )
