"""CSV rows as a frame, with the same cells as the dicts have.

Polars is lenient: it pads short rows and has its own reading of stray quotes. So it gets a block only if the quoting
is well-formed, and its result counts only if every delimiter and line end is accounted for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kubereduce.formats.blocks import block_encoding, without_lone_cr
from kubereduce.formats.options import ReadOptions
from kubereduce.formats.readers.csv_layout import Layout
from kubereduce.formats.readers.csv_quotes import Dialect
from kubereduce.formats.readers.text import as_checked_utf8
from kubereduce.formats.rows import series

if TYPE_CHECKING:
    import polars as pl

_PARSED = {"str": "String", "int": "Int64", "float": "Float64"}  # Polars spells these as Python does.
_DTYPES = _PARSED | {"bool": "Boolean", "decimal": "Decimal", "date": "Date", "datetime": "Datetime"}


def from_rows(names: tuple[str, ...], types: dict[str, str], rows: list[dict[str, Any]]) -> pl.DataFrame:
    import polars as pl

    columns = {}
    for name in names:
        cells = [row[name] for row in rows]
        all_empty = all(cell is None for cell in cells)
        columns[name] = (
            pl.Series(name, cells, getattr(pl, _DTYPES[types[name]])()) if all_empty else series(name, cells)
        )
    return pl.DataFrame(columns)


def parse(data: bytes, layout: Layout, options: ReadOptions) -> pl.DataFrame | None:
    """None if the block is in any way irregular, or has types that Polars does not spell as Python does."""
    import polars as pl

    dialect, types = layout.dialect, dict(options.types)
    if dialect.trim or None in layout.header or not _PARSED.keys() >= set(types.values()):
        return None
    if types and (options.missing or options.decimal_mark):
        return None
    quoted = dialect.quoting and b'"' in data
    try:
        data = as_checked_utf8(data if quoted else without_lone_cr(data), block_encoding(options), options.errors)
        data = data if data.endswith(b"\n") else data + b"\n"
        if quoted and not pl.Series([data]).cast(pl.String).str.contains(_well_quoted(dialect.delimiter)).item():
            return None
        # A first line of our own keeps Polars from seeing a BOM or a compressed stream in the first cell.
        frame = pl.read_csv(
            b"_\n" + data,
            skip_lines=1,
            has_header=False,
            separator=dialect.delimiter,
            quote_char='"' if quoted else None,
            schema={f"column_{i}": getattr(pl, _PARSED[types.get(name, "str")]) for i, name in enumerate(layout.names)},
            empty_string_is_null=False,
        )
    except (UnicodeDecodeError, pl.exceptions.PolarsError):
        return None
    if not _is_regular(frame, data, dialect):
        return None
    frame.columns = list(layout.names)
    return frame


def _well_quoted(delimiter: str) -> str:
    separator = rf"\x{ord(delimiter):02x}"
    return rf'\A(?:(?:"(?:[^"]|"")*"|[^"\r\n{separator}]*)(?:{separator}|\r?\n))*\z'


def _is_regular(frame: pl.DataFrame, data: bytes, dialect: Dialect) -> bool:
    """Whether each row of the data became a row of the frame, and had the frame's width."""
    skeleton = data.translate(None, dialect.ordinary_bytes)
    if b'"' in skeleton:
        skeleton = b"".join(skeleton.replace(b'""', b"").split(b'"')[::2])
    return skeleton == (dialect.delimiter * (frame.width - 1) + "\n").encode() * frame.height
