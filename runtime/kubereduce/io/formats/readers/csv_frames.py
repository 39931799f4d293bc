"""CSV rows as a frame, with the same cells as the dicts have.

Polars is lenient: it pads short rows and has its own reading of stray quotes. So it gets a block only if the quoting
is well-formed, and its result counts only if every delimiter and line end is accounted for.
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
_WELL_QUOTED = r'\A(?:(?:"(?:[^"]|"")*"|[^"\r\n\x{0:02x}]*)(?:\x{0:02x}|\r?\n))*\z'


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
    quoted, well_quoted = dialect.quoting and b'"' in data, _WELL_QUOTED.format(ord(dialect.delimiter))
    try:
        data = as_checked_utf8(data if quoted else without_lone_cr(data), block_encoding(options), options.errors)
        data = data if data.endswith(b"\n") else data + b"\n"
        if quoted and not pl.Series([data]).cast(pl.String).str.contains(well_quoted).item():
            return None
        # A first line of our own keeps Polars from seeing a BOM or a compressed stream in the first cell.
        frame = pl.read_csv(
            b"_\n" + data,
            skip_lines=1,
            has_header=False,
            separator=dialect.delimiter,
            quote_char='"' if quoted else None,
            schema={f"column_{i}": getattr(pl, _PARSED[types.get(name, "str")]) for i, name in enumerate(layout.names)},
            columns=None if options.select is None else list(map(layout.names.index, names)),
            empty_string_is_null=False,
        )
    except (UnicodeDecodeError, pl.exceptions.PolarsError):
        return None
    skeleton = data.translate(None, dialect.ordinary_bytes)
    if b'"' in skeleton:
        skeleton = b"".join(skeleton.replace(b'""', b"").split(b'"')[::2])
    frame.columns = list(names)
    return frame if skeleton == (dialect.delimiter * (len(layout.names) - 1) + "\n").encode() * frame.height else None
