"""Lines of output made straight from a frame's columns, several times faster than from Python objects.

Only cells that need no escaping or rounding are spelled here. For a batch with any other, the result is None, and the
writer goes by Python objects, which define the output and name each fault.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from kubereduce.io.formats.writers.json_text import to_json
from kubereduce.io.formats.writers.row_lines import FEW_ROWS, bare_rows, json_object_lines, plain_cells, unquoted_lines
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import KEY, VALUE, Frame
from kubereduce.pairs.layout import NONE, Layout, Record, fields_of
from kubereduce.pairs.returned import encoded

_PLAIN_TYPES = (pl.String, pl.Int64, pl.Float64, pl.Boolean)


class _Cell(NamedTuple):
    column: str
    is_quoted: bool = False


_Parts = Iterator[str | _Cell]


def text_lines(batch: Batch) -> bytes | None:
    if not isinstance(batch := encoded(batch), Frame):
        return None
    layouts = {KEY: batch.key_layout, VALUE: batch.value_layout}
    fields = [list(_as_text(name, layout)) for name, layout in layouts.items() if layout != NONE]
    return _lines(batch, fields)


def jsonl_lines(batch: Batch) -> bytes | None:
    if (rows := bare_rows(batch)) is not None:
        return json_object_lines(rows)
    if not isinstance(batch := encoded(batch), Frame):
        return None
    value = _as_json(VALUE, batch.value_layout)
    if batch.key_layout == NONE and isinstance(batch.value_layout, Record) and batch.value_layout.names:
        return _lines(batch, [list(value)])
    return _lines(batch, [['{"key":', *_as_json(KEY, batch.key_layout), ',"value":', *value, "}"]])


def _as_text(name: str, layout: Layout) -> _Parts:
    yield from [_Cell(name)] if layout == "str" else _as_json(name, layout)


def _as_json(name: str, layout: Layout) -> _Parts:
    if isinstance(layout, Record):
        yield "{" if layout.names else "["
        for index, (column, field) in enumerate(fields_of(name, layout)):
            yield "," * bool(index) + (to_json(layout.names[index]).decode() + ":" if layout.names else "")
            yield from _as_json(column, field)
        yield "}" if layout.names else "]"
    elif layout == "str":
        yield from ('"', _Cell(name, is_quoted=True), '"')
    else:
        yield "null" if layout == NONE else _Cell(name)


def _lines(frame: Frame, fields: list[list[str | _Cell]]) -> bytes | None:
    """With a tab between the fields."""
    cells = [part for field in fields for part in field if isinstance(part, _Cell)]
    columns = [frame.table[cell.column] for cell in cells]
    if len(frame) < FEW_ROWS or not cells or not all(map(_is_plain, columns)):
        return None
    texts = frame.table.select(_joined(field).alias(str(index)) for index, field in enumerate(fields))
    data = unquoted_lines(texts, separator="\t")

    # Each byte that would end a line or a key, or need an escape, must come from the template.
    template = "\t".join("".join(part for part in field if isinstance(part, str)) for field in fields) + "\n"

    if any(cell.is_quoted for cell in cells):
        return data if _marks(data, b'"\\') == len(frame) * _marks(template.encode(), b'"\\') else None
    if _marks(data) == len(frame) * _marks(template.encode()):
        return data
    has_breaks = b"\r" in data or data.count(b"\n") != len(frame)
    return None if has_breaks or (len(fields) > 1 and _has_tabs(texts.to_series())) else data


def _is_plain(column: pl.Series) -> bool:
    if column.dtype not in _PLAIN_TYPES or column.has_nulls():
        return False
    _, odd = plain_cells(column)
    return odd is None or not odd.any()


def _joined(field: list[str | _Cell]) -> pl.Expr:
    if len(field) == 1 and isinstance(field[0], _Cell):
        return pl.col(field[0].column)
    pieces = ["{}" if isinstance(part, _Cell) else part.replace("{", "{{").replace("}", "}}") for part in field]
    return pl.format("".join(pieces), *(pl.col(part.column) for part in field if isinstance(part, _Cell)))


def _marks(data: bytes, others: bytes = b"") -> int:
    """How many bytes are control characters, or among the others."""
    codes = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(codes < ord(" ")) + sum(np.count_nonzero(codes == code) for code in others))


def _has_tabs(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains("\t", literal=True).any()
