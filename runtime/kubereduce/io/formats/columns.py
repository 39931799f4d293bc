"""The columns of a table's rows, whatever its format: partition folders add theirs, and `select` chooses among all."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import compress, repeat
from operator import is_
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.formats.parsed import Columns, Place, Reading, Run
from kubereduce.io.formats.partitions import Cell
from kubereduce.pairs.records import dicts

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

Select = tuple[str, ...] | None
Places = Callable[[], Iterable[Place]]

_CELL_BYTES = 8
_SIMPLE_TYPES = {"string": "String", "int64": "Int64", "date": "Date"}  # With their names in Polars.


def columns_to_read(file: InputFile, stored: Collection[str], select: Select) -> list[str]:
    """For a reader that can leave columns out: those of the file that are needed, in its order."""
    if select is None:
        return list(stored)
    known = dict.fromkeys([*stored, *(cell.name for cell in file.partition)])
    if absent := [name for name in select if name not in known]:
        listed = ", ".join(map(repr, list(known)[:30])) + ", ..." * (len(known) > 30)
        raise InputError(f"{file.name} has no column {absent[0]!r}, which select names; it has {listed}")
    return list(filter(set(select).__contains__, stored))


def wanted_columns(file: InputFile, stored: Collection[str], reading: Reading) -> list[str]:
    """Of `columns_to_read`, those that the caller will look at, and those that give a partition folder its type."""
    in_folders = {cell.name for cell in file.partition}
    names = columns_to_read(file, stored, reading.options.select)
    return [name for name in names if reading.wants(name) or name in in_folders]


def with_columns(runs: Iterator[Run], file: InputFile, reading: Reading) -> Iterator[Run]:
    return _with_columns(runs, file, reading) if file.partition or reading.options.select else runs


class _Shape(Struct, frozen=True):
    """Rows of different partitions share no batch, since their frame takes its partition columns from one of them."""

    inner: object
    types: tuple[tuple[str, str], ...]
    cells: tuple[Cell, ...]

    def __repr__(self) -> str:
        """Equal for runs that have the same columns."""
        return repr((self.inner, self.types))


def _with_columns(runs: Iterator[Run], file: InputFile, reading: Reading) -> Iterator[Run]:
    select, has_schema = reading.options.select, file.format not in ("json", "jsonl")
    cells = tuple(cell for cell in file.partition if select is None or cell.name in select)
    for run in runs:
        if not len(run.records):
            continue
        typed = _as_stored(cells, run.shape)
        shape = _Shape(run.shape, tuple((cell.name, cell.type) for cell in typed), typed)
        run.size += _CELL_BYTES * len(cells) * len(run.records)
        if isinstance(run.records, (list, Columns)):
            if isinstance(run.records, list):
                run.records = _rows(run.records, run.places, typed, select, has_schema)
            else:
                run.records = _columns(run.records, run.places, typed, reading)
            run.shape, run.to_frame = shape, partial(_made_frame, file, run.to_frame, typed, select)
        else:
            with _holding(file):
                run.records = (_batch if run.is_as_stored else _frame)(run.records, typed, select)
            run.shape = replace(shape, cells=tuple(cell for cell in typed if cell.is_open))
        yield run


def _as_stored(cells: tuple[Cell, ...], shape: object) -> tuple[Cell, ...]:
    """The folder's value wins over a column of the file, as in Spark. But the file's schema knows its type better."""
    fields = {field.name: field for field in shape if hasattr(field, "type")} if type(shape) is tuple else {}
    return tuple(
        _cast(cell, fields[cell.name].type) if cell.is_guess and cell.name in fields else cell for cell in cells
    )


def _cast(cell: Cell, stored: pa.DataType) -> Cell:
    import pyarrow as pa

    from kubereduce.io.formats.arrow_types import arrow_type, type_of

    with suppress(pa.ArrowException, ValueError):
        if isinstance(kind := type_of(stored), str):
            return cell._replace(value=pa.scalar(cell.text, pa.string()).cast(arrow_type(kind)).as_py(), type=kind)
    return cell


def _rows(records: list[Any], places: Places, cells: tuple[Cell, ...], select: Select, has_schema: bool) -> list[Any]:
    """A JSON value that is not an object has no place for a column, and stays as it is."""
    rows = records
    if set(map(type, records)) != {dict}:
        are_rows = list(map(is_, map(type, records), repeat(dict)))
        if select is not None:
            place = list(places())[are_rows.index(False)]
            raise InputError(f"{place.where()}: the record is not an object, so select has no columns to choose from")
        rows = list(compress(records, are_rows))
    for cell in cells:
        store: Callable[..., object] = dict.__setitem__ if cell.is_in_path else dict.setdefault
        deque(map(store, rows, repeat(cell.name), repeat(cell.value)), maxlen=0)
    if select is None or (has_schema and tuple(rows[0]) == select):
        return records
    return dicts(select, [map(dict.get, rows, repeat(name)) for name in select])


def _columns(records: Columns, places: Places, cells: tuple[Cell, ...], reading: Reading) -> Columns:
    """As `_rows` does, for records that are all dicts."""
    from kubereduce.io.formats.value_columns import filled
    from kubereduce.pairs.columns import Fields

    assert isinstance(records.column, Fields)
    columns, select = dict(records.column.columns), reading.options.select
    for cell in cells:
        if reading.wants(cell.name):
            columns[cell.name] = filled(None if cell.is_in_path else columns.get(cell.name), cell.value, len(records))
    if select is not None:
        columns = {name: filled(columns.get(name), None, len(records)) for name in select if reading.wants(name)}

    def whole(start: int, stop: int) -> list[Any]:
        return _rows(records.whole(start, stop), places, cells, select, has_schema=False)

    return Columns(len(records), Fields(columns, are_tuples=False), whole)


def _made_frame(
    file: InputFile,
    to_frame: Callable[[list[Any]], pl.DataFrame],
    cells: tuple[Cell, ...],
    select: Select,
    records: list[Any],
) -> pl.DataFrame:
    frame = to_frame(records)
    with _holding(file):
        return _frame(frame, cells, select)


@contextmanager
def _holding(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, TypeError) as error:
        raise InputError(f"{file.name}: no frame can hold the value of a partition folder ({error}); map can") from None


def _frame(frame: pl.DataFrame, cells: tuple[Cell, ...], select: Select) -> pl.DataFrame:
    import polars as pl

    columns = {column.name: column for column in frame.get_columns()}
    for cell in cells:
        if cell.is_in_path or cell.name not in columns:
            columns[cell.name] = _one_row(cell).new_from_index(0, frame.height)
    return pl.DataFrame([columns[name] for name in select or columns])


def _batch(batch: pa.RecordBatch, cells: tuple[Cell, ...], select: Select) -> pa.RecordBatch:
    import pyarrow as pa

    for cell in cells:
        if (index := batch.schema.get_field_index(cell.name)) < 0:
            batch = batch.append_column(cell.name, pa.repeat(_scalar(cell), batch.num_rows))
        elif cell.is_in_path:
            batch = batch.set_column(index, cell.name, pa.repeat(_scalar(cell), batch.num_rows))
    return batch.select(select) if select else batch


@lru_cache(maxsize=64)
def _scalar(cell: Cell) -> pa.Scalar:
    import pyarrow as pa

    from kubereduce.io.formats.arrow_types import arrow_type

    kind = None if cell.is_open else arrow_type(cell.type)
    if cell.type in _SIMPLE_TYPES and cell.value is not None:  # `pa.array` would import pandas, if that is installed.
        text = str(cell.value).encode()
        buffers = [None, pa.py_buffer(struct.pack("=2i", 0, len(text))), pa.py_buffer(text)]
        return pa.Array.from_buffers(pa.string(), 1, buffers).cast(kind)[0]
    return pa.array([cell.value.bytes if cell.type == "uuid" and cell.value else cell.value], kind)[0]


@lru_cache(maxsize=64)
def _one_row(cell: Cell) -> pl.Series:
    import polars as pl

    if simple := _SIMPLE_TYPES.get(cell.type):
        return pl.Series(cell.name, [cell.value], getattr(pl, simple))
    import pyarrow as pa

    from kubereduce.io.formats.arrow_values import as_frame

    return as_frame(cell.name, pa.record_batch({cell.name: pa.repeat(_scalar(cell), 1)})).to_series()
