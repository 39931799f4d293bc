"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula, and how our own parts are known.

Text that would pass for guarded is guarded too, so taking one apostrophe off always gives back what was written.
A part's name says whether it is ours and whether it is guarded, which holds by any path and after copying.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from kubereduce.io.formats.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

UNGUARDED = "unguarded."  # before `csv` in the name of a part

_FORMULA = r"'*[-+=@\t\r](?s:.)"
_NUMBER = r"'*[-+](?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NEEDS_GUARD = re.compile(rf"(?!{_NUMBER}\Z){_FORMULA}")
_GUARD = re.compile(rb"'[-+=@\t\r]")
_OWN_PART = re.compile(rf"(?:\A|/)part-[0-9]{{5,}}-[0-9a-f]{{18}}(?:\.[0-9]+)?\.({UNGUARDED})?csv(?:\.[0-9a-z]+)?\Z")

_OWN_DIALECT = {"delimiter": ",", "skip_lines": 0, "trim": False, "quoting": True, "backslashes": False}
_OWN_DIALECT |= dict.fromkeys(("keep_units", "keep_totals", "keep_headers", "keep_rules"), True)


def options_for(path: str, options: ReadOptions) -> ReadOptions:
    """In our own parts nothing is guessed, and every row is data."""
    if not is_own(path):
        return options
    return replace(options, **{name: own for name, own in _OWN_DIALECT.items() if getattr(options, name) is None})


def is_own(path: str) -> bool:
    return "part-" in path and bool(_OWN_PART.search(path))


def may_be_in(path: str, data: bytes) -> bool:
    return bool(b"'" in data and (own := _OWN_PART.search(path)) and not own[1] and _GUARD.search(data))


def guarded(text: str) -> str:
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguarded(cells: list[str]) -> list[str]:
    return [cell[1:] if cell[:1] == "'" and _NEEDS_GUARD.match(cell) else cell for cell in cells]


def unguarded_frame(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    def plain(cells: pl.Series) -> pl.Series:
        has_guard = cells.str.contains(rf"\A'{_FORMULA}") & ~cells.str.contains(rf"\A{_NUMBER}\z")
        return cells.str.slice(1).zip_with(has_guard, cells)

    return pl.DataFrame(
        {
            name: plain(cells.alias("_")) if cells.dtype == pl.String else cells
            for name, cells in frame.to_dict().items()
        }
    )
