"""CSV rows as a frame, with the same cells as the dicts have.

Polars is lenient: it pads short rows and has its own reading of stray quotes. So it gets a block only if the quoting
is well-formed, and every delimiter and line end is accounted for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kubereduce.base.errors import InputError
from kubereduce.io.formats.blocks import block_encoding, without_lone_cr
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.readers.csv_layout import Layout
from kubereduce.io.formats.readers.text import as_checked_utf8
from kubereduce.io.formats.rows import series

if TYPE_CHECKING:
    import polars as pl

_PARSED = {"str": "String", "int": "Int64", "float": "Float64"}  # Polars spells these as Python does.
_DTYPES = _PARSED | {"bool": "Boolean", "decimal": "Decimal", "date": "Date", "datetime": "Datetime"}
_LF, _CR, _QUOTE = b'\n\r"'


def from_rows(names: tuple[str, ...], types: dict[str, str], rows: list[dict[str, Any]]) -> pl.DataFrame:
    import polars as pl

    def column(name: str, cells: list[Any]) -> pl.Series:
        if all(cell is None for cell in cells):
            return pl.Series(name, cells, getattr(pl, _DTYPES[types[name]])())
        if (found := series(name, cells)).dtype == pl.Object and types.get(name) == "int":
            widest = max(filter(None, cells), key=abs)
            raise InputError(f"column {name!r} holds {widest}, past a frame's 64 bits: give it the type decimal")
        return found

    return pl.DataFrame({name: column(name, [row[name] for row in rows]) for name in names} or None, height=len(rows))


def parse(data: bytes, layout: Layout, options: ReadOptions) -> pl.DataFrame | None:
    """None if the block is in any way irregular, or has types that Polars does not spell as Python does."""
    import polars as pl

    dialect, types = layout.dialect, dict(options.types)
    is_plain = _PARSED.keys() >= set(types.values()) and not (options.missing or options.decimal_mark)
    if dialect.trim or None in layout.header or not is_plain:
        return None
    names = layout.names if options.select is None else options.select or layout.names[:1]
    quoted = dialect.quoting and b'"' in data
    try:
        data = as_checked_utf8(data if quoted else without_lone_cr(data), block_encoding(options), options.errors)
        data = data if data.endswith(b"\n") else data + b"\n"
        if (height := _count_full_rows(data, layout, quoted)) is None:
            return None
        # A first row of our own keeps Polars from seeing a BOM or a compressed stream in the first cell.
        frame = pl.read_csv(
            dialect.delimiter.join("0" * len(layout.names)).encode() + b"\n" + data,
            has_header=False,
            separator=dialect.delimiter,
            quote_char='"' if quoted else None,
            schema={f"column_{i}": getattr(pl, _PARSED[types.get(name, "str")]) for i, name in enumerate(layout.names)},
            columns=None if options.select is None else list(map(layout.names.index, names)),
            empty_string_is_null=False,
        ).slice(1)
    except (UnicodeDecodeError, pl.exceptions.PolarsError):
        return None
    frame.columns = list(names)
    return frame if frame.height == height else None


def _count_full_rows(data: bytes, layout: Layout, quoted: bool) -> int | None:
    """None unless every quote opens or closes a cell, or is doubled in one, and every row is as wide as the header."""
    import numpy as np

    delimiter, width = ord(layout.dialect.delimiter), len(layout.names)
    codes = np.frombuffer(data, np.uint8)
    is_mark = (codes == delimiter) | (codes == _LF)
    if not quoted:
        marks = codes[np.flatnonzero(is_mark)]
    else:
        is_mark |= (codes == _QUOTE) | (codes == _CR)
        places = np.flatnonzero(is_mark)
        marks, follows_mark = codes[places], np.append(True, is_mark)[places]
        is_quote = marks == _QUOTE
        is_inside = np.logical_xor.accumulate(is_quote)  # from an opening quote to just before the closing one
        is_cr = marks == _CR
        is_stray = is_quote & is_inside & ~follows_mark
        is_stray[:-1] |= ((is_quote | is_cr) & ~is_inside)[:-1] & ~follows_mark[1:]
        is_stray[:-1] |= (is_cr & ~is_inside)[:-1] & (marks[1:] != _LF)
        if is_inside[-1] or is_stray.any():
            return None
        marks = marks[np.flatnonzero(~(is_inside | is_quote | is_cr))]
    height = len(marks) // width
    return height if marks.tobytes() == (bytes([delimiter]) * (width - 1) + b"\n") * height else None
