"""Python values as Arrow columns, and the type that holds two such columns. No value changes on the way."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate, chain
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa

from kubereduce.base.errors import OutputError
from kubereduce.io.formats.plain_values import has_plain_form, plain, with_plain_keys
from kubereduce.pairs.limits import MAX_DIGITS, MAX_FIELDS, MAX_NESTING

# bool is an int and datetime is a date, so they come first.
_SCALARS = (bool, int, float, str, bytes, bytearray, Decimal, UUID, datetime, date, time, timedelta)
_SIMPLE_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary()}
_KINDS = (*_SCALARS, dict, tuple, list, set, frozenset)


def cannot_hold(name: str, what: str) -> OutputError:
    return OutputError(f"parquet cannot hold column {name!r}: {what}; the output format jsonl can")


@contextmanager
def converting(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise cannot_hold(name, "it has text with a lone surrogate, such as half an emoji") from None
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise cannot_hold(name, str(error)) from None


def arrow_column(name: str, values: Sequence[Any], depth: int = 0) -> pa.Array:
    if depth > MAX_NESTING:
        raise cannot_hold(name, f"it is nested more than {MAX_NESTING} deep")
    types = set(map(type, values)) - {NoneType}
    if any(map(has_plain_form, types)):
        values = list(map(plain, values))
        types = set(map(type, values)) - {NoneType}
    kinds = {next((kind for kind in _KINDS if issubclass(actual, kind)), actual) for actual in types}
    if unknown := kinds.difference(_KINDS):
        raise OutputError(
            f"parquet cannot hold column {name!r}, which holds a {unknown.pop().__name__}: convert it first"
        )
    with converting(name):
        if not kinds:
            return pa.nulls(len(values))
        if kinds <= {list, set, frozenset}:
            return lists(values, arrow_column(name, items_of(values), depth + 1))
        if kinds == {int, float}:
            return pa.array(values, pa.float64())  # refuses an integer that a float would round
        if len(kinds) > 1 and kinds != {int, Decimal}:
            raise cannot_hold(name, "it mixes " + " and ".join(sorted(kind.__name__ for kind in kinds)))
        if kinds <= {dict, tuple}:
            return _structs(name, named(values) if kinds == {tuple} else values, depth)
        return _scalars(name, values, Decimal if Decimal in kinds else kinds.pop())


def items_of(collections: Iterable[Any]) -> list[Any]:
    return list(chain.from_iterable(filter(None, collections)))


def offsets_of(collections: Sequence[Any]) -> pa.Array:
    return _simple([0, *accumulate(len(each or ()) for each in collections)], int).cast(pa.int32())


def lists(values: Sequence[Any], items: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(offsets_of(values), items, mask=nones(values))


def tuple_names(count: int) -> list[str]:
    return [f"_{number}" for number in range(1, count + 1)]


def named(records: Sequence[Any]) -> list[Any]:
    """With each tuple as the dict that Parquet holds it as."""
    return [{f"_{n}": x for n, x in enumerate(row, 1)} if isinstance(row, tuple) else row for row in records]


def struct(fields: dict[str, pa.Array], missing: pa.Array) -> pa.Array:
    if not fields:
        return pa.array([None if is_missing else {} for is_missing in missing.to_pylist()], pa.struct([]))
    return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=missing)


def _structs(name: str, values: Sequence[Any], depth: int) -> pa.Array:
    values = with_plain_keys(values)
    fields = {
        field: arrow_column(f"{name}.{field}", [value.get(field) if value else None for value in values], depth + 1)
        for field in field_names(name, values)
    }
    return struct(fields, nones(values))


def field_names(name: str, rows: Sequence[Any]) -> list[str]:
    fields = list(dict.fromkeys(chain.from_iterable(filter(None, rows))))
    if not all(isinstance(field, str) for field in fields):
        raise cannot_hold(name, "a dict has keys that are not str")
    with converting(name):
        "".join(fields).encode()
    if len(fields) > MAX_FIELDS:
        raise cannot_hold(name, f"its dicts have more than {MAX_FIELDS} different keys")
    return fields


def nones(values: Sequence[Any]) -> pa.Array:
    return _simple([value is None for value in values], bool)


def _simple(values: Sequence[Any], kind: Any) -> pa.Array:
    """`pa.array` imports pandas wherever that is installed, which costs a worker time and 40 MB."""
    import polars as pl

    return pl.Series(values=values, dtype=kind).to_arrow().cast(_SIMPLE_TYPES[kind])


def _scalars(name: str, values: Sequence[Any], kind: type) -> pa.Array:
    if kind is int:
        try:
            return _simple(values, int)
        except (OverflowError, TypeError):
            kind = Decimal
    if kind is Decimal:
        numbers = [None if value is None else Decimal(value) for value in values]
        if not all(number is None or number.is_finite() for number in numbers):
            raise cannot_hold(name, "a Decimal is not finite")
        scale = max(max(-int(number.as_tuple().exponent) for number in numbers if number is not None), 0)
        if scale + max(max((number.adjusted() + 1 for number in numbers if number), default=0), 0) > MAX_DIGITS:
            raise cannot_hold(name, f"its numbers need more than {MAX_DIGITS} digits")
        return pa.array(numbers, pa.decimal128(MAX_DIGITS, scale))
    if kind is UUID:
        return pa.array([value and value.bytes for value in values], pa.uuid())
    if kind in (datetime, time):
        zoned = {value.tzinfo is not None for value in values if value is not None}
        if True in zoned and (kind is time or False in zoned):
            raise cannot_hold(name, "it has times with a zone" if kind is time else "only some datetimes have a zone")
        return pa.array(values, pa.timestamp("us", "UTC") if True in zoned else None)
    return _simple(values, kind) if kind in _SIMPLE_TYPES else pa.array(values)


def common_type(name: str, left: pa.DataType, right: pa.DataType) -> pa.DataType:
    """The type that `arrow_column` would have given both columns' values together."""
    if left == right or pa.types.is_null(right):
        return left
    if pa.types.is_null(left):
        return right
    if pa.types.is_list(left) and pa.types.is_list(right):
        return pa.list_(common_type(name, left.value_type, right.value_type))
    if pa.types.is_struct(left) and pa.types.is_struct(right):
        fields = {field.name: field.type for field in left}
        for field in right:
            path = f"{name}.{field.name}" if name else field.name
            fields[field.name] = common_type(path, fields.get(field.name, pa.null()), field.type)
        if len(fields) > MAX_FIELDS:
            raise cannot_hold(name, f"its dicts have more than {MAX_FIELDS} different keys")
        return pa.struct(fields)
    if pa.types.is_map(left) and pa.types.is_map(right):
        keys = common_type(name, left.key_type, right.key_type)
        return pa.map_(keys, common_type(name, left.item_type, right.item_type))
    integers = [kind for kind in (left, right) if pa.types.is_integer(kind)]
    if len(integers) == 2 and pa.uint64() not in integers:
        return pa.int64()
    if all(kind in integers or pa.types.is_decimal(kind) for kind in (left, right)):
        return pa.decimal128(MAX_DIGITS, max(getattr(left, "scale", 0), getattr(right, "scale", 0)))
    if all(kind in integers or pa.types.is_floating(kind) for kind in (left, right)):
        return pa.float64()
    if left.id == right.id and hasattr(left, "unit"):
        unit = max(left.unit, right.unit, key=("s", "ms", "us", "ns").index)
        if not pa.types.is_timestamp(left):
            return left if left.unit == unit else right
        if (left.tz is None) == (right.tz is None):
            return pa.timestamp(unit, left.tz if left.tz == right.tz else "UTC")
    raise cannot_hold(name, f"it mixes {left} and {right}")
