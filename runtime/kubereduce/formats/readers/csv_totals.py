"""A spreadsheet's row of totals: a label, then sums that would count every row twice."""

import re

from kubereduce.formats.blocks import without_lone_cr
from kubereduce.formats.readers.csv_layout import NUMBER, Layout

_LABEL = r"(?i:(?:grand )?totals?:?)"
_LINE = re.compile(rf"\n[\" \t,;|]*{_LABEL}[-+.,;|:\" \t\r0-9]*(?=\n|\Z)".encode())


def may_hold_totals(data: bytes) -> bool:
    return (b"otal" in data or b"OTAL" in data) and bool(_LINE.search(b"\n" + without_lone_cr(data)))


def is_totals(text: str, cells: list[str], layout: Layout, is_last: bool) -> bool:
    """`Total` also names firms and categories, so it takes a gap in the row, or its place at the file's end."""
    if not may_hold_totals(text.encode()):
        return False
    named = [cell.strip() for name, cell in zip(layout.header, cells, strict=False) if name is not None]
    filled = list(filter(None, named))
    if len(filled) < 2 or not re.fullmatch(_LABEL, filled[0]) or not all(map(NUMBER.fullmatch, filled[1:])):
        return False
    return is_last or len(filled) < len(named)
