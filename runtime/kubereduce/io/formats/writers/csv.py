"""Writing CSV. Every part has the same header, and text that a spreadsheet would run as a formula stays text."""

import io
import re
import shutil
from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, BinaryIO

import msgspec

from kubereduce.base.errors import OutputError
from kubereduce.io.formats.guard import guarded
from kubereduce.io.formats.plain_values import plain_values
from kubereduce.io.formats.writers.json_text import not_unicode
from kubereduce.io.formats.writers.table import PAIR_COLUMNS, as_rows, spelled
from kubereduce.pairs.batch import Batch

# Semicolons and tabs are quoted because a spreadsheet may split on them too. A bare U+FEFF could pass for a BOM.
_QUOTED_CHARACTERS = '",;\t\r\n'
_NEEDS_QUOTES = re.compile(rf"[{_QUOTED_CHARACTERS}]|\A(?:[ \ufeff]|\Z)| \Z")
_UNUSUAL_START = re.compile(r"\0[-+=@' \ufeff\0]")


def write(batches: Iterable[Batch], target: BinaryIO, guard: bool = True) -> bytes:
    """Returns the column names, or nothing if there were no rows."""
    from kubereduce.io.formats.writers.row_lines import bare_rows, csv_lines

    names: tuple[Any, ...] = ()
    for batch in batches:
        if not len(batch):
            continue
        frame = bare_rows(batch)
        rows = as_rows(batch.keys, batch.values) if frame is None else [dict.fromkeys(frame.columns)]
        found = PAIR_COLUMNS if rows is None else tuple(rows[0])
        if not names:
            names = found
            if not names or not all(isinstance(name, str) for name in names):
                raise OutputError(f"csv needs column names that are str, not {names!r:.120}; jsonl takes others")
            _write_lines(target, [",".join(_cells(names, guard))])
        _check_same(names, found)
        if frame is not None:
            target.write(csv_lines(list(map(frame.get_column, names)), partial(_cells, guard=guard)))
            continue
        if rows is None:
            columns = [batch.keys if name == "key" else batch.values for name in names]
        else:
            columns = _columns(names, rows)
        _write_lines(
            target, map(",".join, zip(*(_cells(column, guard) for column in columns), strict=True)), len(names)
        )
    if not names:
        _write_lines(target, [",".join(PAIR_COLUMNS)])
    return msgspec.msgpack.encode(list(map(str, names))) if names else b""


def common_columns(columns: Sequence[bytes]) -> bytes:
    for other in columns[1:]:
        _check_same(msgspec.msgpack.decode(columns[0]), msgspec.msgpack.decode(other))
    return columns[0]


def rewrite(source: BinaryIO, columns: bytes, wanted: bytes, target: BinaryIO, guard: bool = True) -> None:
    """Copies a part with its columns in the wanted order. Cells are moved as they were written, quotes and all."""
    names = msgspec.msgpack.decode(wanted)
    _write_lines(target, [",".join(_cells(names, guard))])
    if columns:
        order = list(map(msgspec.msgpack.decode(columns).index, names))
        lines = io.BufferedReader(source)  # type: ignore[type-var]
        _read_record(lines)
        while record := _read_record(lines):
            cells = re.findall(rb'((?:"[^"]*")+|[^,\n]*)[,\n]', record)
            target.write(b",".join([cells[index] for index in order]) + b"\n")


def concatenate(parts: Iterable[BinaryIO], target: BinaryIO) -> None:
    for number, part in enumerate(parts):
        header = _read_record(part)
        if number == 0:
            target.write(header)
        shutil.copyfileobj(part, target)


def _read_record(part: BinaryIO) -> bytes:
    """In our own output, a record ends at the first line end after an even number of quotes."""
    lines = [part.readline()]
    quotes = lines[0].count(b'"')
    while quotes % 2 and lines[-1]:
        lines.append(part.readline())
        quotes += lines[-1].count(b'"')
    return b"".join(lines)


def _columns(names: tuple[Any, ...], rows: list[dict[Any, Any]]) -> list[list[Any]]:
    # A defaultdict would invent a missing cell, so only plain dicts are judged by their length and a failed look-up.
    if set(map(type, rows)) != {dict} or set(map(len, rows)) != {len(names)}:
        for row in rows:
            _check_same(names, row)
    try:
        return [list(map(itemgetter(name), rows)) for name in names]
    except KeyError:
        raise _different_columns(names, next(row for row in rows if row.keys() != set(names))) from None


def _check_same(names: Iterable[Any], others: Iterable[Any]) -> None:
    if set(names) != set(others):
        raise _different_columns(names, others)


def _different_columns(names: Iterable[Any], others: Iterable[Any]) -> OutputError:
    return OutputError(
        f"csv needs the same columns in every row, but one has {list(names)!r:.200} and another {list(others)!r:.200}; "
        "the output formats jsonl and parquet take both"
    )


def _cells(values: Sequence[Any], guard: bool) -> list[str]:
    texts = spelled(values)
    if not isinstance(values[0], str) and set(map(type, values)) <= {int, float, bool, type(None)}:
        return texts
    joined = "\0" + "\0".join(texts) + "\0"
    if not (any(map(joined.__contains__, _QUOTED_CHARACTERS)) or " \0" in joined or _UNUSUAL_START.search(joined)):
        return texts
    cells = zip(plain_values(values), texts, strict=True)
    return ["" if value is None else _cell(value, text, guard) for value, text in cells]


def _cell(value: Any, text: str, guard: bool) -> str:
    if guard and not isinstance(value, float):
        text = guarded(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_lines(target: BinaryIO, rows: Iterable[str], width: int = 1) -> None:
    lines = list(rows)
    blank = "," * (width - 1)
    if blank in lines:  # readers pass over a row of nothing but delimiters
        lines = ['""' + line if line == blank else line for line in lines]
    try:
        target.write(("\n".join(lines) + "\n").encode())
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None
