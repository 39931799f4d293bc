"""Arrow columns as Python values or a frame. No value changes, and none depends on whether pandas is installed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kubereduce.base.errors import InputError
from kubereduce.pairs.records import dicts

if TYPE_CHECKING:
    import polars as pl

# The commonest types, which need no second look.
_PLAIN = {kind.id for kind in (pa.bool_(), pa.int32(), pa.int64(), pa.float64(), pa.string(), pa.large_string())}
_VIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_LEAVE_IT_OUT = "select can leave it out"


def as_dicts(name: str, batch: pa.RecordBatch) -> list[dict[str, Any]]:
    if not batch.num_columns:
        return [{} for _ in range(batch.num_rows)]
    names = batch.schema.names
    return dicts(names, [python_values(name, *column) for column in zip(names, batch.columns, strict=True)])


def python_values(name: str, column: str, array: pa.Array) -> list[Any]:
    def refusal(what: str) -> InputError:
        return InputError(f"{name}: column {column!r} has {what}; map_batches can read it, and {_LEAVE_IT_OUT}")

    if array.type.id in _PLAIN:
        return array.to_pylist()  # type: ignore[no-any-return]
    if pa.types.is_dictionary(array.type):
        entries = array.dictionary  # Arrow cannot pick from views, in which Polars keeps its categories.
        array = entries.cast(_VIEWED.get(entries.type, entries.type)).take(array.indices)
    if has_nanoseconds(array.type):  # Arrow would give pandas' own times for these if it could import pandas.
        try:
            array = array.cast(_in_microseconds(array.type))
        except pa.ArrowInvalid:
            raise refusal("nanoseconds, which Python's times lack") from None
        if has_nanoseconds(array.type):
            raise refusal(f"times in nanoseconds inside a {array.type}")
    has_map = any(map(pa.types.is_map, _types_within(array.type)))
    try:
        values: list[Any] = array.to_pylist(maps_as_pydicts="strict") if has_map else array.to_pylist()
    except OverflowError:
        raise refusal("a date outside Python's years 1 to 9999, such as infinity") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name}: column {column!r} has no form in Python ({error}); {_LEAVE_IT_OUT}") from None
    return values


def as_frame(name: str, batch: pa.RecordBatch) -> pl.DataFrame:
    import polars as pl

    for field in batch.schema:
        if field.type.id in _PLAIN:
            continue
        if foreign := next(filter(_is_beyond_polars, _types_within(field.type)), None):
            raise _beyond_frames(name, field.name, foreign)
    try:
        return pl.DataFrame(batch)
    except pl.exceptions.PolarsError:  # Such as a time zone of +05:30.
        if batch.num_columns > 1:
            for index in range(batch.num_columns):
                as_frame(name, batch.select([index]))
        raise _beyond_frames(name, batch.schema[0].name, batch.schema[0].type) from None


def _beyond_frames(name: str, column: str, kind: pa.DataType) -> InputError:
    return InputError(
        f"{name}: column {column!r} holds a {kind}, which a frame cannot; map can read it, and {_LEAVE_IT_OUT}"
    )


def has_nanoseconds(kind: pa.DataType) -> bool:
    return any(getattr(each, "unit", None) == "ns" for each in _types_within(kind))


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    """The flat arrays that hold the values of nested lists, structs and maps."""
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(array.type.field(0)))
    if not array.type.num_fields:
        yield array
        return
    for child in array.flatten() if pa.types.is_struct(array.type) else [array.flatten()]:
        yield from leaves(child)


def _is_beyond_polars(kind: pa.DataType) -> bool:
    tests = (pa.types.is_union, pa.types.is_decimal256, pa.types.is_interval, pa.types.is_run_end_encoded)
    return any(test(kind) for test in (*tests, pa.types.is_list_view, pa.types.is_large_list_view))


def _types_within(kind: pa.DataType) -> Iterator[pa.DataType]:
    yield kind
    if pa.types.is_dictionary(kind):
        yield from _types_within(kind.value_type)
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _types_within(kind.storage_type)
    else:
        for index in range(kind.num_fields):
            yield from _types_within(kind.field(index).type)


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    """Views and unions stay as they are, since Arrow cannot cast them."""
    if not has_nanoseconds(kind):
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_time64(kind):
        return pa.time64("us")
    if pa.types.is_dictionary(kind):
        return _in_microseconds(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_in_microseconds(kind.key_type), _in_microseconds(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    return kind
