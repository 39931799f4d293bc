"""The one schema that holds a whole dataset.

A survey notes facts about values, and merging two only pools their facts. Types are chosen from the pooled facts at the
very end, so they cannot depend on where batches were cut.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, reduce
from itertools import chain, repeat
from operator import attrgetter
from types import NoneType
from typing import Any

import polars as pl

from kubereduce.pairs.columns import Column, Draft, Fields, are_positions, tuple_fields
from kubereduce.pairs.keys import is_numpy_scalar
from kubereduce.pairs.limits import MAX_DIGITS, MAX_FIELDS, MAX_NESTING
from kubereduce.pairs.times import fine_time, is_fine_time

EXACT_IN_A_FLOAT = 1 << 53
_INT64 = 1 << 63
_NANOSECOND_YEARS = range(1678, 2262)
_PLAIN: dict[type, pl.DataType] = {bool: pl.Boolean(), float: pl.Float64(), bytes: pl.Binary(), date: pl.Date()}
_TEXTS = (pl.String, pl.Categorical, pl.Enum)
_INTEGERS = (pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64(), pl.Int128())


@dataclass(frozen=True)
class Kind:
    """What a column, or a field or the items of one, has been seen to hold. None says nothing."""

    scalars: frozenset[pl.DataType] = frozenset()
    items: Kind | None = None  # Of lists.
    fields: dict[str, Kind] | None = None  # Of dicts or tuples.
    are_tuples: bool = False
    is_ragged: bool = False  # Whether some dicts lack a field.
    largest: int = 0  # Of the integers and Decimals, without its sign.
    is_far: bool = False  # Whether a time is out of the reach of 64 bits of nanoseconds.

    def __or__(self, other: Kind) -> Kind:
        if _NOTHING in (self, other):
            return other if self == _NOTHING else self
        if _MIXED in (self, other) or self._shape() != other._shape():
            return _MIXED
        if self.items and other.items:
            return _list_of(self.items | other.items)
        if self.fields is not None and other.fields is not None:
            is_ragged = self.is_ragged or other.is_ragged or self.fields.keys() != other.fields.keys()
            return _record_of(_pooled(self.fields, other.fields), self.are_tuples, is_ragged)
        largest = max(self.largest, other.largest)
        return Kind(self.scalars | other.scalars, largest=largest, is_far=self.is_far or other.is_far)

    def _shape(self) -> tuple[bool, ...]:
        return self.items is None, self.fields is None, self.are_tuples

    def dtype(self, exact: bool) -> pl.DataType:
        """With `exact`, no integer may become a float or a Decimal, and no dict may gain a field."""
        if self.items:
            inner = self.items.dtype(exact)
            return inner if inner == pl.Object else pl.List(inner)
        if self.fields is not None:
            fields = {name: kind.dtype(exact) for name, kind in self.fields.items()}
            passes_for_tuple = not self.are_tuples and are_positions(list(fields))
            would_change = exact and (self.is_ragged or passes_for_tuple)
            return pl.Object() if would_change or pl.Object in fields.values() else pl.Struct(fields)
        return self._scalar_dtype(exact) if self.scalars else pl.Null()

    def _scalar_dtype(self, exact: bool) -> pl.DataType:
        dtypes = self.scalars
        integers = {dtype for dtype in dtypes if dtype.is_integer()}
        others = dtypes if exact else dtypes - integers
        scales = [dtype.scale for dtype in others if isinstance(dtype, pl.Decimal)]
        if scales and self.largest * 10 ** max(scales) >= 10**MAX_DIGITS:
            return pl.Object()
        units = {getattr(dtype, "time_unit", None) for dtype in dtypes}
        if "ns" in units and self.is_far:
            return pl.Object()
        if len(dtypes) == 1:
            return next(iter(dtypes))
        if integers == dtypes:
            bounds = [bound for dtype in dtypes for bound in _bounds(dtype)]
            wide = (each for each in _INTEGERS if _bounds(each)[0] <= min(bounds) and max(bounds) <= _bounds(each)[1])
            return next(wide, pl.Object())
        if len(scales) == len(others):
            return pl.Decimal(MAX_DIGITS, max(scales))
        if all(dtype.is_float() for dtype in others) and self.largest <= EXACT_IN_A_FLOAT:
            return pl.Float64()
        if all(isinstance(dtype, _TEXTS) for dtype in dtypes):
            return pl.String()
        unit: Any = "ns" if "ns" in units else "us" if "us" in units else "ms"
        if all(isinstance(dtype, pl.Duration) for dtype in dtypes):
            return pl.Duration(unit)
        zones = {dtype.time_zone if isinstance(dtype, pl.Datetime) else "" for dtype in dtypes}
        if all(zones) or zones == {None}:
            return pl.Datetime(unit, zones.pop() if len(zones) == 1 else "UTC")
        return pl.Object()


_NOTHING = Kind()
_MIXED = Kind(frozenset({pl.Object()}))


@dataclass(frozen=True)
class Survey:
    columns: dict[str, Kind] = field(default_factory=dict)  # In the order in which they first appear.
    declared: dict[str, Kind] = field(default_factory=dict)  # The types of empty columns, for want of any value.
    of_pairs: bool = False
    is_sample: bool = False

    @staticmethod
    def of(draft: Draft, is_sample: bool = False) -> Survey:
        """A sample stands for a file by its types alone, since its values are only those that came first."""
        columns, declared = {}, {}
        for name, column in draft.columns.items():
            if is_sample:
                columns[name] = _of_dtype(column.dtype) if isinstance(column, pl.Series) else _MIXED
            elif isinstance(column, pl.Series) and column.null_count() == draft.height:
                columns[name], declared[name] = _NOTHING, _of_dtype(column.dtype)
            else:
                columns[name] = _of_column(column, draft.of_pairs)
        return Survey(columns, declared, draft.of_pairs, is_sample)

    def __or__(self, other: Survey) -> Survey:
        columns, declared = _pooled(self.columns, other.columns), _pooled(self.declared, other.declared)
        return Survey(columns, declared, self.of_pairs or other.of_pairs, self.is_sample and other.is_sample)

    def schema(self) -> dict[str, pl.DataType]:
        return {
            name: (self.declared.get(name, kind) if kind == _NOTHING else kind).dtype(self.of_pairs)
            for name, kind in self.columns.items()
        }


def plain_values(values: list[Any]) -> tuple[list[Any], set[type]]:
    """The values with NumPy's scalars as Python's and NaT as None, and their types other than None's."""
    types = set(map(type, values))
    if foreign := {kind for kind in types if kind.__module__ == "numpy" or is_fine_time(kind)}:
        values = [_plain(value) if type(value) in foreign else value for value in values]
        types = set(map(type, values))
    return values, types - {NoneType}


def _plain(value: Any) -> Any:
    if is_numpy_scalar(value):
        return value.item()
    return None if (fine := fine_time(value)) and fine.kind == "NaT" else value


def _pooled(first: dict[str, Kind], second: dict[str, Kind]) -> dict[str, Kind]:
    return first | {name: first[name] | kind if name in first else kind for name, kind in second.items()}


def _scalar(dtype: pl.DataType, **facts: Any) -> Kind:
    return Kind(frozenset({dtype}), **facts)


def _list_of(items: Kind) -> Kind:
    """Polars has no list or struct of objects, so a mixture inside makes a mixture of the whole."""
    return _MIXED if items == _MIXED else Kind(items=items)


def _record_of(fields: dict[str, Kind], are_tuples: bool, is_ragged: bool = False) -> Kind:
    if _MIXED in fields.values() or len(fields) > MAX_FIELDS or (are_tuples and (is_ragged or not fields)):
        return _MIXED
    return Kind(fields=fields, are_tuples=are_tuples, is_ragged=is_ragged)


@cache
def _bounds(integer: pl.DataType) -> tuple[int, int]:
    return pl.select(low=integer.min(), high=integer.max()).row(0)  # type: ignore[attr-defined]


def _of_dtype(dtype: Any) -> Kind:
    if isinstance(dtype, pl.List):
        return _list_of(_of_dtype(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return Kind(fields={each.name: _of_dtype(each.dtype) for each in dtype.fields})
    return _NOTHING if dtype == pl.Null else _scalar(dtype)


def _of_column(column: Column, exact: bool, depth: int = 0) -> Kind:
    if isinstance(column, Fields):
        if not all(map(_is_name, column.columns)):
            return _MIXED
        fields = {name: _of_column(each, exact, depth + 1) for name, each in column.columns.items()}
        return _record_of(fields, column.are_tuples)
    if isinstance(column, list):
        return _of_values(column, exact, depth)
    if column.dtype.is_integer():
        low, high = column.to_frame("n").select(low=pl.col("n").min(), high=pl.col("n").max()).row(0)
        return _scalar(column.dtype, largest=max(-low, high))
    return _of_dtype(column.dtype)


def _of_values(values: list[Any], exact: bool, depth: int) -> Kind:
    values, types = plain_values(values)
    found = _NOTHING
    for kind in types:
        found |= _of_type(kind, [value for value in values if type(value) is kind], exact, depth)
        if found == _MIXED:
            break
    return found


def _of_type(kind: type, values: list[Any], exact: bool, depth: int) -> Kind:
    """Only these very types go in typed columns: a subclass would come back as its base."""
    if kind in (list, dict, tuple):
        if depth >= MAX_NESTING:
            return _MIXED
        if depth > 2:  # Values that contain themselves would multiply at each level.
            values = list(dict(zip(map(id, values), values, strict=True)).values())
        if kind is list:
            return _list_of(_of_values(list(chain.from_iterable(values)), exact, depth + 1))
        return _of_records(values, exact, depth + 1)
    if kind is int:
        low, high = min(values), max(values)
        dtype = next((each for each in _INTEGERS[-2:] if _bounds(each)[0] <= low and high <= _bounds(each)[1]), None)
        return _scalar(dtype, largest=max(-low, high)) if dtype else _MIXED
    if kind is str:
        return _scalar(pl.String()) if all(map(str.isascii, values)) or all(map(_is_name, values)) else _MIXED
    if kind is Decimal:
        return _of_decimals(values)
    if kind is datetime:
        years = list(map(attrgetter("year"), values))
        is_far = min(years) not in _NANOSECOND_YEARS or max(years) not in _NANOSECOND_YEARS
        return Kind(frozenset(pl.Datetime("us", zone) for zone in _zones(values)), is_far=is_far)
    if kind is timedelta:
        longest = max(-(min(values) // timedelta.resolution), max(values) // timedelta.resolution)
        return _scalar(pl.Duration("us"), is_far=longest * 1000 >= _INT64) if longest < _INT64 else _MIXED
    if kind is time:
        return _MIXED if any(map(attrgetter("tzinfo"), values)) else _scalar(pl.Time())
    if is_fine_time(kind):
        return _of_fine_times(values)
    return _scalar(_PLAIN[kind]) if kind in _PLAIN else _MIXED


def _of_records(records: list[Any], exact: bool, depth: int) -> Kind:
    are_tuples, widths = type(records[0]) is tuple, set(map(len, records))
    names = tuple_fields(max(widths)) if are_tuples else list(dict.fromkeys(chain.from_iterable(records)))
    is_ragged = widths != {len(names)}
    if (is_ragged and (exact or are_tuples)) or len(names) > MAX_FIELDS or not all(map(_is_name, names)):
        return _MIXED
    columns: Iterable[Iterable[Any]]
    if are_tuples:
        columns = zip(*records, strict=True)
    elif is_ragged:
        present = defaultdict(list)
        for name, value in chain.from_iterable(map(dict.items, records)):
            present[name].append(value)
        columns = present.values()
    else:
        columns = (map(dict.get, records, repeat(name)) for name in names)
    fields = {}
    for name, column in zip(names, columns, strict=True):
        fields[name] = _of_values(list(column), exact, depth)
        if fields[name] == _MIXED:
            return _MIXED
    return _record_of(fields, are_tuples, is_ragged)


def _is_name(text: Any) -> bool:
    """Whether it is a str that UTF-8 can hold, which one with a lone surrogate is not."""
    return type(text) is str and text.encode(errors="replace").decode() == text


def _of_decimals(numbers: list[Decimal]) -> Kind:
    if not all(map(Decimal.is_finite, numbers)):
        return _MIXED
    scale = max(-min(map(attrgetter("exponent"), map(Decimal.as_tuple, numbers))), 0)
    largest = max(map(Decimal.copy_abs, numbers))
    if scale > MAX_DIGITS or largest >= 10**MAX_DIGITS:
        return _MIXED
    return _scalar(pl.Decimal(MAX_DIGITS, scale), largest=int(largest))


def _of_fine_times(values: list[Any]) -> Kind:
    times = [fine for fine in map(fine_time, values) if fine]
    longest = max((abs(fine.nanoseconds) for fine in times), default=0)
    if len(times) < len(values) or longest >= 1000 * _INT64:
        return _MIXED
    unit: Any = "ns" if any(fine.nanoseconds % 1000 for fine in times) else "us"
    dtypes = [pl.Duration(unit)] if times[0].kind == "duration" else [pl.Datetime(unit, z) for z in _zones(values)]
    return reduce(Kind.__or__, (_scalar(dtype, is_far=longest >= _INT64) for dtype in dtypes))


def _zones(values: list[Any]) -> set[str | None]:
    zones = list(map(getattr, values, repeat("tzinfo"), repeat(None)))
    distinct = dict(zip(map(id, zones), zones, strict=True)).values()  # Not every zone can be hashed.
    return {None if zone is None else _known(getattr(zone, "key", getattr(zone, "zone", None))) for zone in distinct}


@cache
def _known(zone: str | None) -> str:
    """A column's zone has a name, so a bare offset is shown in UTC."""
    try:
        pl.Series([0]).cast(pl.Datetime("us", zone)).dt.hour()
    except pl.exceptions.PolarsError:
        return str(UTC)
    return zone or str(UTC)
