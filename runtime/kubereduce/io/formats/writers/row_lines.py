"""Bare rows as lines of CSV or JSON, made column by column.

Polars spells the cells that it is certain to spell as the writer would. The writer's own function spells the others,
and so defines the output and names each fault.
"""

import io
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import Any

import polars as pl

from kubereduce.io.formats.writers.json_text import json_lines, to_json
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import VALUE, Frame
from kubereduce.pairs.layout import DTYPES, NONE, Record, fields_of
from kubereduce.pairs.returned import Returned, holds_dicts

Spell = Callable[[Sequence[Any]], list[str]]

FEW_ROWS = 500  # Below this, a call into Polars costs more than it saves.
_CELL = "cell"  # Polars would take a name such as ^a$ for a pattern.
_MOST_PLAIN_DECIMALS = 6  # With more, Python may write an exponent.


def bare_rows(batch: Batch) -> pl.DataFrame | None:
    """The batch's columns, if it is in columns and all its pairs are dicts under the key None."""
    if len(batch) < FEW_ROWS:
        return None
    if isinstance(batch, Returned):
        key, value = batch.table["key"], batch.table["value"]
        is_bare = key.null_count() == len(key) and holds_dicts(value.dtype) and not value.has_nulls()
        return value.struct.unnest() if is_bare else None
    if not isinstance(batch, Frame) or batch.key_layout != NONE:
        return None
    layout = batch.value_layout
    if not isinstance(layout, Record) or not layout.names or not all(field in DTYPES for field in layout.fields):
        return None
    return pl.DataFrame(
        dict(zip(layout.names, (batch.table[name] for name, _ in fields_of(VALUE, layout)), strict=True))
    )


def csv_lines(rows: Sequence[pl.Series], spell: Spell) -> bytes:
    cells = pl.DataFrame({str(n): _csv_cells(column.alias(_CELL), spell) for n, column in enumerate(rows)})
    if all(column.has_nulls() for column in rows):  # Readers pass over a row of nothing but delimiters.
        is_blank = reduce(and_, (column.alias(_CELL).is_null() for column in rows))
        cells = cells.with_columns(
            pl.when(is_blank).then(pl.lit('""')).otherwise(pl.col("0").cast(pl.String)).alias("0")
        )
    return unquoted_lines(cells)


def json_object_lines(rows: pl.DataFrame) -> bytes:
    plain = {column.name: plain_cells(column.alias(_CELL)) for column in rows}
    if not any(odd is not None and odd.any() for _, odd in plain.values()):
        pl.DataFrame({name: cells for name, (cells, _) in plain.items()}).write_ndjson(lines := io.BytesIO())
        return lines.getvalue()
    pieces: list[pl.Expr] = []
    cells, before = {}, "{"
    for number, column in enumerate(rows):
        cells[str(number)], quote = _json_cells(column.alias(_CELL))
        pieces += [pl.lit(f"{before}{to_json(column.name).decode()}:{quote}"), pl.col(str(number))]
        before = f"{quote},"
    return unquoted_lines(pl.DataFrame(cells).select(pl.concat_str(pieces)), end=before[:-1] + "}\n")


def unquoted_lines(cells: pl.DataFrame, separator: str = ",", end: str = "\n") -> bytes:
    lines = io.BytesIO()
    cells.write_csv(lines, include_header=False, separator=separator, line_terminator=end, quote_style="never")
    return lines.getvalue()


def _csv_cells(column: pl.Series, spell: Spell) -> pl.Series:
    cells, odd = plain_cells(column)
    if _is_text(column):
        odd = cells.str.contains("\\A(?:[-+=@'\t\r \ufeff]|\\z)| \\z")
        if (needs_quotes := cells.str.contains('[",;\t\r\n]')).any():
            cells = ('"' + cells.str.replace_all('"', '""', literal=True) + '"').zip_with(needs_quotes, cells)
    elif column.dtype.is_decimal() and odd is None:
        cells = cells.cast(pl.String)
    return _patched(cells, column, odd, spell)


def _json_cells(column: pl.Series) -> tuple[pl.Series, str]:
    """And the quote that each of them still needs."""
    cells, odd = plain_cells(column)
    if _is_text(column):
        odd = cells.str.contains('["\\\\\0-\x1f]')
    if not (column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean):
        if not column.has_nulls() and (odd is None or not odd.any()):
            return cells, '"'
        cells = '"' + cells.cast(pl.String) + '"'
    cells = _patched(cells, column, odd, lambda values: json_lines(list(values)).decode().split("\n")[:-1])
    return cells.cast(pl.String).fill_null("null") if column.has_nulls() else cells, ""


def plain_cells(column: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Cells that Polars can write, and which of them it would get wrong."""
    dtype = column.dtype
    if dtype.is_integer() or dtype == pl.Boolean:
        return column, None
    if _is_text(column):
        return column.cast(pl.String), None
    if dtype.is_float():
        size = (wide := column.cast(pl.Float64)).abs()
        return wide, ~(size.is_between(1e-4, 1e15) | (size == 0))
    if isinstance(dtype, pl.Decimal) and dtype.scale <= _MOST_PLAIN_DECIMALS:
        return column, None
    if dtype == pl.Date:
        return column, ~column.to_physical().is_between(-354_285, 2_932_896)  # The years 1000 to 9999.
    if isinstance(dtype, pl.Datetime) and dtype.time_zone in (None, "UTC"):
        odd = ~column.dt.year().is_between(1000, 9999).fill_null(False) | (column.dt.nanosecond() % 1000 != 0)
        text = column.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f").str.strip_suffix(".000000")
        return text + "Z" * bool(dtype.time_zone), odd & column.is_not_null()
    return pl.repeat(None, len(column), dtype=pl.String, eager=True), column.is_not_null()


def _patched(cells: pl.Series, column: pl.Series, odd: pl.Series | None, spell: Spell) -> pl.Series:
    if odd is None or not len(places := odd.arg_true()):
        return cells
    values = Returned(pl.DataFrame({"value": column.gather(places)}).with_columns(key=None)).values
    return cells.cast(pl.String).clone().scatter(places, spell(values))


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)
