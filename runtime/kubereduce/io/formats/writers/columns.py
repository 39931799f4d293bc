"""Lines of output made straight from a frame's columns, several times faster than from Python objects.

Only cells that need no escaping or rounding are spelled here. For a batch with any other, the result is None, and the
writer goes by Python objects, which define the output and name each fault.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from kubereduce.io.formats.writers.json_text import to_json
from kubereduce.io.formats.writers.row_lines import FEW_ROWS, bare_rows, json_object_lines
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import KEY, VALUE, Frame
from kubereduce.pairs.layout import NONE, Layout, Record, fields_of
from kubereduce.pairs.returned import encoded

_PLAIN_TYPES = (pl.String, pl.Int64, pl.Boolean)


class _Cell(NamedTuple):
    column: str
    is_quoted: bool = False


_Parts = Iterator[str | _Cell]


def text_lines(batch: Batch) -> bytes | None:
    if not isinstance(batch := encoded(batch), Frame):
        return None
    tab = "" if NONE in (batch.key_layout, batch.value_layout) else "\t"
    if tab and batch.key_layout == "str" and batch.table[KEY].str.contains(tab, literal=True).any():
        return None
    return _lines(batch, [*_as_text(KEY, batch.key_layout), tab, *_as_text(VALUE, batch.value_layout), "\n"])


def jsonl_lines(batch: Batch) -> bytes | None:
    if (rows := bare_rows(batch)) is not None:
        return json_object_lines(rows)
    if not isinstance(batch := encoded(batch), Frame):
        return None
    value = _as_json(VALUE, batch.value_layout)
    if batch.key_layout == NONE and isinstance(batch.value_layout, Record) and batch.value_layout.names:
        return _lines(batch, [*value, "\n"])
    return _lines(batch, ['{"key":', *_as_json(KEY, batch.key_layout), ',"value":', *value, "}\n"])


def _as_text(name: str, layout: Layout) -> _Parts:
    if layout == "str":
        yield _Cell(name)
    elif layout != NONE:
        yield from _as_json(name, layout)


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


def _lines(frame: Frame, parts: list[str | _Cell]) -> bytes | None:
    cells = [part for part in parts if isinstance(part, _Cell)]
    columns = [frame.table[cell.column] for cell in cells]
    if len(frame) < FEW_ROWS or not cells or any(c.dtype not in _PLAIN_TYPES or c.has_nulls() for c in columns):
        return None
    pieces = ["{}" if isinstance(part, _Cell) else part.replace("{", "{{").replace("}", "}}") for part in parts]
    template = "".join(pieces)
    lines = pl.format(template, *(pl.col(cell.column) for cell in cells))
    data: bytes = frame.table.select(lines.str.join().cast(pl.Binary)).item()
    in_json = any(cell.is_quoted for cell in cells)
    return data if _marks(data, in_json) == len(frame) * _marks(template.encode(), in_json) else None


def _marks(data: bytes, in_json: bool) -> int:
    """How many bytes would end a line, or need an escape. All of them must come from the template."""
    codes = np.frombuffer(data, np.uint8)
    count = np.count_nonzero(codes < ord(" ")) if in_json else 0
    return int(count + sum(np.count_nonzero(codes == code) for code in (b'"\\' if in_json else b"\r\n")))
