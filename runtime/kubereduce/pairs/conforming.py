"""A batch as a frame of a given schema. A value that its type cannot hold is refused, never changed.

Whether a value fits depends on that value alone, so a dataset fits at every split size or at none.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from kubereduce.base.errors import ProgramError
from kubereduce.pairs import columns
from kubereduce.pairs.columns import Column, Draft, Fields
from kubereduce.pairs.layout import nulls
from kubereduce.pairs.lists import items_of, lists
from kubereduce.pairs.rows import brief
from kubereduce.pairs.survey import Survey, plain_values
from kubereduce.pairs.times import fine_time, is_fine_time

Schema = Mapping[str, pl.DataType]

_MOST_ADDED_CELLS = 2_000_000
_EPOCHS: dict[str, Any] = {
    "naive": datetime(1970, 1, 1),
    "aware": datetime(1970, 1, 1, tzinfo=UTC),
    "duration": timedelta(),
}
_NANOSECONDS = {"ns": 1, "us": 1000, "ms": 1_000_000}
_FAMILIES: dict[Any, type] = {pl.String: str, pl.Categorical: str, pl.Enum: str, pl.Binary: bytes, pl.Boolean: bool}
_FAMILIES |= {pl.Date: date, pl.Time: time, pl.Datetime: datetime, pl.Duration: timedelta, pl.Decimal: Decimal}
_FAMILIES |= {pl.Map: dict}
_FAULTS = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)


class FrameMisfit(ProgramError):
    """A value that its column's type cannot hold."""


def declared_schema(declared: Mapping[str, Any]) -> Schema:
    """Python's own types, such as `int` and `list[str]`, stand for Polars'."""
    for dtype in declared.values():
        _require_complete(dtype)
    try:
        return pl.DataFrame(schema=declared).schema
    except _FAULTS as error:
        raise ProgramError(f"schema= takes Polars' types, such as pl.Int64: {error}") from None


def _require_complete(dtype: Any) -> None:
    if dtype is pl.Struct or dtype is pl.List:
        raise ProgramError(f"schema= must say what a {dtype} holds, as in pl.List(pl.Struct({{'name': pl.String}}))")
    is_struct, is_list = isinstance(dtype, pl.Struct), isinstance(dtype, (pl.List, pl.Array))
    for inner in dtype.to_schema().values() if is_struct else [dtype.inner] if is_list else ():
        if inner == pl.Object:
            raise ProgramError(f"Polars has no {dtype}: in schema=, give the whole column the type pl.Object")
        _require_complete(inner)


def conformed(draft: Draft, schema: Schema) -> Iterator[pl.DataFrame]:
    """Columns and fields that the batch lacks are null, and those that the schema lacks are left out.

    Rare fields can make a frame far larger than its batch, which then comes in several.
    """
    added = sum(_width(dtype) - 1 for name, dtype in schema.items() if isinstance(draft.columns.get(name), list))
    added += sum(_width(dtype) for name, dtype in schema.items() if name not in draft.columns)
    step = _MOST_ADDED_CELLS // added + 1 if added else draft.height
    for start in range(0, draft.height, step):
        part = draft if step >= draft.height else draft.slice(start, start + step)
        yield pl.DataFrame(_fields("", part.columns, schema, part.height) or None, height=part.height)


def settled(draft: Draft) -> pl.DataFrame:
    """With the schema that it would have if it were a whole dataset."""
    return pl.DataFrame(_fields("", draft.columns, Survey.of(draft).schema(), draft.height))


def _width(dtype: Any) -> int:
    if isinstance(dtype, pl.Struct):
        return max(sum(_width(field.dtype) for field in dtype.fields), 1)
    return _width(dtype.inner) if isinstance(dtype, pl.List) else 1


def _fields(prefix: str, given: Mapping[str, Column], schema: Mapping[str, Any], height: int) -> dict[str, pl.Series]:
    return {
        name: _fitted(prefix + name, given[name], dtype, height) if name in given else nulls(height, dtype)
        for name, dtype in schema.items()
    }


def _fitted(path: str, column: Column, dtype: Any, height: int) -> pl.Series:
    if isinstance(column, pl.Series) and (cast := _cast(path, column, dtype)) is not None:
        return cast
    if isinstance(column, Fields) and isinstance(dtype, pl.Struct) and (not column.are_tuples or _holds_tuples(dtype)):
        fields = _fields(f"{path}.", column.columns, dtype.to_schema(), height)
        return columns.struct(fields, pl.repeat(False, height, eager=True))
    values = columns.to_values(column)
    return pl.Series(values, dtype=pl.Object) if dtype == pl.Object else _built(path, values, dtype)


def _cast(path: str, series: pl.Series, dtype: Any) -> pl.Series | None:
    """None unless it can be done in columns, and changes no value."""
    source = series.dtype
    if source == dtype:
        return series
    if series.null_count() == len(series):
        return nulls(len(series), dtype)
    if isinstance(source, pl.Struct) and isinstance(dtype, pl.Struct):
        given = columns.fields_of(series)
        return columns.struct(_fields(f"{path}.", given, dtype.to_schema(), len(series)), series.is_null())
    if isinstance(source, pl.List) and isinstance(dtype, pl.List):
        items = items_of(series)
        return lists(_fitted(path, items, dtype.inner, len(items)), series.list.len())
    if isinstance(source, (pl.List, pl.Array)) and isinstance(dtype, pl.Array) and dtype.size:
        lengths = series.list.len() if isinstance(source, pl.List) else series.arr.len()
        if not series.has_nulls() and (lengths == dtype.size).all():
            items = items_of(series)
            return _fitted(path, items, dtype.inner, len(items)).reshape((len(series), *dtype.shape))
    if source.is_float() and dtype.is_float():  # To declare a narrower float is to ask for rounding.
        return series.cast(dtype)
    if _family(source) in _holds(dtype) and _family(source) is not dict and _clock(source) == _clock(dtype):
        with suppress(*_FAULTS):
            cast = series.cast(dtype)
            if cast.cast(source).equals(series):
                return cast
    return None


def _family(dtype: Any) -> type | None:
    return int if dtype.is_integer() else float if dtype.is_float() else _FAMILIES.get(dtype.base_type())


def _holds(dtype: Any) -> set[type]:
    family = _family(dtype)
    return set() if family is None else {family, int} if family in (float, Decimal) else {family}


def _holds_tuples(dtype: Any) -> bool:
    return isinstance(dtype, pl.Struct) and any(field.name.startswith("field_") for field in dtype.fields)


def _clock(dtype: Any) -> str | None:
    if isinstance(dtype, pl.Datetime):
        return "aware" if dtype.time_zone else "naive"
    return "duration" if isinstance(dtype, pl.Duration) else None


def _built(path: str, values: list[Any], dtype: Any) -> pl.Series:
    values, types = plain_values(values)
    if not types:
        return nulls(len(values), dtype)
    try:
        return _build(path, values, types, dtype)
    except _FAULTS:
        if len(values) == 1:
            raise FrameMisfit(
                f"the column {path!r} holds {brief(values[0])}, which does not fit its type {dtype}"
            ) from None
    half = len(values) // 2  # Find the value.
    return pl.concat([_built(path, values[:half], dtype), _built(path, values[half:], dtype)])


def _build(path: str, values: list[Any], types: set[type], dtype: Any) -> pl.Series:
    records = (dict, tuple) if _holds_tuples(dtype) else dict
    if isinstance(dtype, pl.Struct) and all(issubclass(kind, records) for kind in types):
        rows = values if types == {dict} and None not in values else list(map(_as_dict, values))
        fields = {
            each.name: _built(f"{path}.{each.name}", list(map(dict.get, rows, repeat(each.name))), each.dtype)
            for each in dtype.fields
        }
        return columns.struct(fields, pl.Series([value is None for value in values]))
    if isinstance(dtype, (pl.List, pl.Array)) and np.ndarray in types:
        return _fitted(path, _from_arrays(values, types), dtype, len(values))
    if isinstance(dtype, (pl.List, pl.Array)) and all(issubclass(kind, (list, tuple)) for kind in types):
        items = _built(path, list(chain.from_iterable(filter(None, values))), dtype.inner)
        lengths = pl.Series([None if value is None else len(value) for value in values], dtype=pl.Int64)
        return lists(items, lengths).cast(dtype)
    if (clock := _clock(dtype)) and all(kind in _holds(dtype) or is_fine_time(kind) for kind in types):
        return _times(values, clock, _NANOSECONDS[dtype.time_unit]).cast(dtype)
    if not types <= _holds(dtype):
        raise TypeError
    family = _family(dtype)
    assert family
    if int in types and family is not int:
        numbers = [family(value) if type(value) is int else value for value in values]
        _require_same(numbers, values)
        values = numbers
    series = pl.Series(values, dtype=dtype)
    if family in (Decimal, time):  # Polars would round the one, and drop the other's zone.
        _require_same(series.to_list(), values)
    return series


def _from_arrays(values: list[Any], types: set[type]) -> Column:
    """NumPy's, in one piece if they are alike, and otherwise as lists."""
    if types == {np.ndarray} and all(value is not None for value in values):
        first = values[0]
        is_numeric = first.ndim and first.size and first.dtype.kind in "biuf" and first.dtype.isnative
        if is_numeric and all((each.dtype, each.shape) == (first.dtype, first.shape) for each in values):
            return pl.Series(np.stack(values))
    return [value.tolist() if type(value) is np.ndarray else value for value in values]


def _require_same(converted: list[Any], values: list[Any]) -> None:
    if converted != values:
        raise ValueError


def _as_dict(record: Any) -> Any:
    if isinstance(record, tuple):
        return dict(zip(columns.tuple_fields(len(record)), record, strict=True))
    return record or {}


def _times(values: list[Any], clock: str, unit: int) -> pl.Series:
    """The number of units in each time."""
    epoch = _EPOCHS[clock]

    def count(value: Any) -> int:
        if type(value) is type(epoch):
            nanoseconds: int = (value - epoch) // timedelta.resolution * 1000
        elif (fine := fine_time(value)) and fine.kind == clock:
            nanoseconds = fine.nanoseconds
        else:
            raise TypeError
        if nanoseconds % unit:
            raise ValueError
        return nanoseconds // unit

    return pl.Series([None if value is None else count(value) for value in values], dtype=pl.Int64)
