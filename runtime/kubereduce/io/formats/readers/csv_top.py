"""The top of a CSV file: its dialect and its first rows. The same lines are examined however the file is split."""

import csv
import re
from collections import Counter
from contextlib import closing, suppress
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB
from kubereduce.io.formats import guard
from kubereduce.io.formats.blocks import Block, block_encoding, count_line_ends, line_blocks
from kubereduce.io.formats.compression import split_compression
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.readers.csv_quotes import Dialect, joined
from kubereduce.io.formats.source import Piece, Source

COMMENT = re.compile(rb'"?#(?!\w*"?[,;\t|])')  # `#,name` and `#id,name` are rows
_DELIMITERS = ",;\t|"
_TITLE = re.compile(rb"(?:[^,;\t|]++|[,;\t|]++[\r\n])*+[,;\t|]")  # up to the first line with a second cell
_EXCEL_DELIMITER_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?\s*', re.IGNORECASE)
_TOP_BYTES = 256 * KIB
_SAMPLE_LINES = 50


class TopRow(Struct, gc=False):
    cells: tuple[str, ...]  # stripped
    record: Block
    above: int  # how many lines of the file lie above it
    is_apart: bool  # under a blank row

    @property
    def width(self) -> int:
        return max((at for at, cell in enumerate(self.cells, 1) if cell), default=0)


def sample(source: Source, options: ReadOptions) -> tuple[Block, Dialect, list[TopRow], list[TopRow]]:
    """The top below any comments, its dialect, its first different rows, and the last comment as a row."""
    top, comments, delimiter = _top(source, options)
    title = _TITLE.match(top.data)  # However long, it must not pass for a table of one column.
    lines = list(islice(top.lines(), _SAMPLE_LINES + (count_line_ends(title[0]) if title else 0)))
    encoding, quoting = block_encoding(options), options.quoting is not False
    delimiter = delimiter or _find_delimiter(top.name, joined(lines or [top]).data.decode(encoding, "replace"), options)
    trim, wary = bool(options.trim) and delimiter != " ", options.quoting is None and delimiter in "\t|"
    dialect = Dialect(delimiter, quoting, trim, backslashes=quoting and bool(options.backslashes), wary=wary)
    if quoting and options.backslashes is None and b'\\"' in top.data:
        dialect = min(dialect, replace(dialect, backslashes=True), key=lambda each: _damage(top.data, each))
    return top, dialect, _rows(lines, dialect, encoding), _rows(comments, dialect, encoding)


def _top(source: Source, options: ReadOptions) -> tuple[Block, list[Block], str | None]:
    """What follows the lines that `skip_lines` names, blank lines, comments and Excel's line for the delimiter."""
    delimiter, comments, end = options.delimiter, [], Block(source.file.name, 0, 1, b"")
    blank, starts_blank = b" \t\r\n" + (delimiter or _DELIMITERS).encode(), options.columns and options.keep_blank
    with closing(line_blocks(source, Piece(source.file, 0, source.file.size), options, 64 * KIB)) as blocks:
        for block in blocks:
            for number, line in enumerate(block.lines(), block.line or 1):
                if (declared := _EXCEL_DELIMITER_LINE.fullmatch(line.data)) and not guard.is_own(block.name):
                    delimiter = delimiter or declared[1].decode()
                elif options.skip_lines is None and COMMENT.match(line.data):
                    comments = [line]
                elif number > (options.skip_lines or 0) and (line.data.strip(blank) or starts_blank):
                    taken = [block.cut(line.offset - block.offset)]
                    while taken[-1].offset - line.offset < _TOP_BYTES and (more := next(blocks, None)):
                        taken.append(more)
                    return joined(taken), comments, delimiter
                end = Block(line.name, line.offset + len(line.data), number + 1, b"")
    return end, comments, delimiter


def _find_delimiter(name: str, text: str, options: ReadOptions) -> str:
    """The one that leaves the fewest rows unsplit."""
    usual = "\t" if split_compression(name)[0].lower().endswith(".tsv") else ","
    merits, may_have_titles = {}, options.skip_lines is None and not options.columns
    for candidate in filter(text.__contains__, _DELIMITERS):
        rows = list(filter(None, Dialect(candidate, options.quoting is not False).parse(text, strict=False)))
        widths = [len(row) for row in rows if len(row) > 1]
        titles = next((at for at, row in enumerate(rows) if len(row) > 1), len(rows))
        if widths and (not titles or (may_have_titles and len(widths) > max(1, (len(rows) - titles) / 2))):
            fits = options.columns and len(options.columns) in (widths[0], widths[0] - (not rows[0][-1]))
            unsplit, uneven = len(rows) - len(widths), len(widths) - max(Counter(widths).values())
            merits[candidate] = (fits, -unsplit, -uneven, -"".join(rows[titles]).count('"'), candidate == usual == "\t")
    best = [candidate for candidate, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1:
        choices = " or ".join(f"delimiter={candidate}" for candidate in best).replace("\t", "tab")
        raise InputError(f"{name}: its cells could be separated in more than one way; set {choices}")
    return best[0] if best else usual


def _damage(data: bytes, dialect: Dialect) -> int:
    """Grows with each row that has an odd width in this dialect, and each line from a faulty quote on."""
    reader = dialect.parse(dialect.standard(data).decode("latin-1"))
    widths, lines_read = Counter[int](), 0
    with suppress(csv.Error):
        for row in reader:
            widths[len(row)], lines_read = widths[len(row)] + (len(row) > 1), reader.line_num
    return widths.total() - max(widths.values(), default=0) - lines_read


def _rows(lines: list[Block], dialect: Dialect, encoding: str) -> list[TopRow]:
    standard = dialect.standard(b"".join([line.data for line in lines])).splitlines(keepends=True)
    reader = dialect.parse([line.decode(encoding, "replace").removeprefix("\ufeff") for line in standard], strict=False)
    rows, start, is_apart = dict[tuple[str, ...], TopRow](), 0, False
    for raw in reader:
        record, cells, start = joined(lines[start : reader.line_num]), tuple(map(str.strip, raw)), reader.line_num
        dialect.require_unmerged(record, len(cells))
        if not (is_blank := not any(cells) and dialect.is_blank(record.data)):
            rows.setdefault(cells, TopRow(cells, record, (record.line or 1) - 1, is_apart))
        is_apart = is_blank
    return list(rows.values())
