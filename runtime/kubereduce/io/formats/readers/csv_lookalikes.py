"""Lines below the header that may not be data: blank rows, comments, repeated headers, rules, totals and units.

Each kind has an option `keep_<kind>`. True makes such a line a row, and false skips and counts it. Unset, the line is
a bad record, except that a blank one is skipped.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from kubereduce.base.sizes import KIB
from kubereduce.io.formats.blocks import Block, block_encoding, without_lone_cr
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.readers.csv_cuts import row_blocks
from kubereduce.io.formats.readers.csv_layout import NUMBER, Layout
from kubereduce.io.formats.readers.csv_top import COMMENT
from kubereduce.io.formats.source import Piece, Source

_TOTAL = re.compile(r"(?i:\b(?:(?:grand |sub-?)?tota?al[est]?|sum(?:a|me)?|somme|gesamt)\b:?)")
_ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)")  # as psql and sqlcmd end a result
_RULE = re.compile(r"[+|: ]*+(?:[-=_][+|: ]*+){2,}")
_CAUSES = {
    "comments": "this looks like a comment",
    "headers": "the header is repeated, as when files are joined",
    "rules": "this looks like a rule of dashes",
    "totals": "this looks like a row of totals",
    "units": "this looks like a row of units, unless it is the header and skip_lines should pass over those above it",
}


def may_hold_any(lines: bytes, layout: Layout, options: ReadOptions) -> bool:
    """Empty lines are left to the bulk parser, unless they are as wide as the table."""
    return next(suspect_lines(lines, layout, options), None) is not None


def suspect_lines(lines: bytes, layout: Layout, options: ReadOptions) -> Iterator[int]:
    """Where each line starts that may be no row."""
    lines = b"".join((b"\n", without_lone_cr(lines), b"" if lines.endswith((b"\n", b"\r")) else b"\n"))
    search, start = _suspects(layout, block_encoding(options)).search, 0
    while found := search(lines, start):
        yield found.start()
        start = found.start() + 1


@lru_cache(maxsize=64)
def _suspects(layout: Layout, encoding: str) -> re.Pattern[bytes]:
    gap, comment = r" \t" + re.escape(layout.dialect.delimiter), "#|" if layout.has_comments else ""
    names = re.split(r'["\\\r\n]', "\0".join([*filter(None, layout.names)][:2]))[0].split("\0")  # as all dialects have
    header = f'[{gap}"]+'.join(map(re.escape, names)) + rf'[{gap}"\\\r\n]'
    ends, rule = "" if len(layout.names) > 1 else r"\r\n", f'[{gap}"+|:]*+[-=_][{gap}"+|:=_-]++'
    marks, first = rf'{gap}{ends}"\\#+|:=_(\xef\-', re.escape(names[0][:1])  # Its start settles nearly any line.
    start = rf'\n(?=[{marks}GSTgst{first}])"?+(?=[{marks}]|{header}|[GSTgst][eoruEORU][abmstABMST])'
    words = rf'(?:\xef\xbb\xbf)?[{gap}"]*(?:{header}|{_TOTAL.pattern}[^a-df-z\n]*+\n|{_ROW_COUNT.pattern})'
    return re.compile(rf"{start}(?:{comment}(?:[{gap}]*+|{rule})\r?\n|{words})".encode(encoding, "ignore"))


def skipped_as(record: bytes, known: str | None, layout: Layout, options: ReadOptions) -> str | None:
    """The kind of line to count it as, or None for a row. Raises ValueError if the user must choose."""
    if layout.dialect.is_blank(record):
        is_row = record.count(layout.dialect.delimiter.encode()) + 1 >= len(layout.names)
        return None if options.keep_blank and is_row else "blank"
    kind = known or (may_hold_any(record, layout, options) and _kind(record, False, layout, options))
    if not kind or (keep := getattr(options, f"keep_{kind}")):
        return None
    if keep is None:
        raise ValueError(f"{_CAUSES[kind]} (to skip it, set keep_{kind}=false; if it is data, set keep_{kind}=true)")
    return kind


def _kind(record: bytes, is_last: bool, layout: Layout, options: ReadOptions) -> str | None:
    cells = layout.dialect.cells(record.removeprefix(b"\xef\xbb\xbf"), block_encoding(options), "replace", strict=False)
    filled = list(filter(None, map(str.strip, cells)))
    if layout.has_comments and COMMENT.match(record):
        return "comments"
    if filled and filled == list(filter(None, layout.names)):
        return "headers"
    if len(filled) > 1 and _TOTAL.search(filled[0]) and all(map(NUMBER.fullmatch, filled[1:])):
        # `Total` also names firms and categories, so it takes two of these signs.
        signs = (bool(_TOTAL.fullmatch(filled[0])), len(filled) < len(layout.names), is_last)
        return "totals" if sum(signs) > 1 else None
    return "rules" if _RULE.fullmatch(text := "".join(filled)) else "totals" if _ROW_COUNT.fullmatch(text) else None


def final_totals(source: Source, piece: Piece, block: Block, layout: Layout, options: ReadOptions) -> int | None:
    """Where the last line of the piece's last block starts, if it is a row of totals and ends the file."""
    data = block.data.rstrip(b" \t\r\n" + layout.dialect.delimiter.encode())
    start, rest = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1, Piece(piece.file, piece.end, piece.file.size)
    if options.keep_totals or _kind(data[start:], True, layout, options) != "totals":
        return None
    after = row_blocks(source, rest, layout, options, 4 * KIB) if rest.start < rest.end else ()
    return block.offset + start if all(layout.dialect.is_blank(each.data) for each in after) else None
