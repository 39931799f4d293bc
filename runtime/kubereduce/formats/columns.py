"""The columns of a table's rows, whatever its format: partition folders add theirs, and `select` chooses among all."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress, repeat
from operator import is_
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from kubereduce.errors import InputError
from kubereduce.formats.listing import InputFile
from kubereduce.formats.parsed import Run
from kubereduce.formats.partitions import Cell
from kubereduce.pairs.records import dicts

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

Select = tuple[str, ...] | None

_CELL_BYTES = 8


def columns_to_read(file: InputFile, stored: Collection[str], select: Select) -> list[str]:
    """For a reader that can leave columns out: those of the file that are needed, in its order."""
    if select is None:
        return list(stored)
    known = dict.fromkeys([*stored, *(cell.name for cell in file.partition)])
    if absent := [name for name in select if name not in known]:
        listed = ", ".join(map(repr, list(known)[:30])) + ", ..." * (len(known) > 30)
        raise InputError(f"{file.name} has no column {absent[0]!r}, which select names; it has {listed}")
    return list(filter(set(select).__contains__, stored))


def with_columns(runs: Iterator[Run], file: InputFile, select: Select) -> Iterator[Run]:
    return _with_columns(runs, file, select) if file.partition or select else runs


def _with_columns(runs: Iterator[Run], file: InputFile, select: Select) -> Iterator[Run]:
    cells = tuple(cell for cell in file.partition if select is None or cell.name in select)
    for run in runs:
        if not len(run.records):
            continue
        typed = tuple(_as_stored(cell, run.shape) for cell in cells)
        size = run.size + _CELL_BYTES * len(cells) * len(run.records)
        if isinstance(run.records, list):
            to_frame = partial(_made_frame, run.to_frame, typed, select)
            rows = _rows(run, typed, select, has_schema=file.format not in ("json", "jsonl"))
            yield replace(run, size=size, shape=(run.shape, typed), records=rows, to_frame=to_frame)
        else:
            shape = (run.shape, tuple((cell.name, cell.type) for cell in typed))
            yield replace(
                run,
                size=size,
                shape=shape,
                records=(_batch if run.is_as_stored else _frame)(run.records, typed, select),
            )


def _as_stored(cell: Cell, shape: object) -> Cell:
    """The folder's value wins over a column of the file, as in Spark. But the file's schema knows its type better."""
    field = next((f for f in shape if getattr(f, "name", None) == cell.name), None) if type(shape) is tuple else None
    if field is None or not cell.is_guess:
        return cell
    import pyarrow as pa

    from kubereduce.formats.arrow_types import arrow_type, type_of

    with suppress(pa.ArrowException, ValueError):
        if isinstance(kind := type_of(field.type), str):
            text = pa.scalar(cell.text, pa.string())
            return cell._replace(value=text.cast(arrow_type(kind)).as_py(), type=kind)
    return cell


def _rows(run: Run, cells: tuple[Cell, ...], select: Select, has_schema: bool) -> list[Any]:
    """A JSON value that is not an object has no place for a column, and stays as it is."""
    records: list[Any] = list(run.records)
    rows = records
    if set(map(type, records)) != {dict}:
        are_rows = list(map(is_, map(type, records), repeat(dict)))
        if select is not None:
            place = list(run.places())[are_rows.index(False)]
            raise InputError(f"{place.where()}: the record is not an object, so select has no columns to choose from")
        rows = list(compress(records, are_rows))
    for cell in cells:
        store: Callable[..., object] = dict.__setitem__ if cell.is_in_path else dict.setdefault
        deque(map(store, rows, repeat(cell.name), repeat(cell.value)), maxlen=0)
    if select is None or (has_schema and tuple(rows[0]) == select):
        return records
    return dicts(select, [map(dict.get, rows, repeat(name)) for name in select])


def _made_frame(
    to_frame: Callable[[list[Any]], pl.DataFrame], cells: tuple[Cell, ...], select: Select, records: list[Any]
) -> pl.DataFrame:
    return _frame(to_frame(records), cells, select)


def _frame(frame: pl.DataFrame, cells: tuple[Cell, ...], select: Select) -> pl.DataFrame:
    import polars as pl

    columns = {column.name: column for column in frame.get_columns()}
    for cell in cells:
        if cell.is_in_path or cell.name not in columns:
            columns[cell.name] = _one_row(cell).new_from_index(0, frame.height)
    return pl.DataFrame([columns[name] for name in select or columns])


def _batch(batch: pa.RecordBatch, cells: tuple[Cell, ...], select: Select) -> pa.RecordBatch:
    import pyarrow as pa

    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for cell in cells:
        if cell.is_in_path or cell.name not in columns:
            columns[cell.name] = pa.repeat(_array(cell)[0], batch.num_rows)
    return pa.record_batch({name: columns[name] for name in select or columns})


def _array(cell: Cell) -> pa.Array:
    import pyarrow as pa

    from kubereduce.formats.arrow_types import arrow_type

    kind = None if cell.type in ("decimal", "timestamp") else arrow_type(cell.type)
    return pa.array([cell.value.bytes if cell.type == "uuid" and cell.value else cell.value], kind)


@lru_cache(maxsize=64)
def _one_row(cell: Cell) -> pl.Series:
    import polars as pl

    if simple := {"string": pl.String, "int64": pl.Int64, "date": pl.Date}.get(str(cell.type)):
        return pl.Series(cell.name, [cell.value], simple)
    import pyarrow as pa

    from kubereduce.formats.arrow_values import as_frame

    return as_frame(cell.name, pa.record_batch({cell.name: _array(cell)})).to_series()
