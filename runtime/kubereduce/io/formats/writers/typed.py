"""Giving a column the type that a schema or a table has for it.

A value may change its width but never its kind: 7 fits int8 and float64, and neither 7.0 nor "7" fits an integer. No
digit is lost, except that a narrower float rounds. Where the wanted type is null, the column keeps its own.
"""

from collections.abc import Sequence
from itertools import repeat
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.table import spelled
from kubereduce.io.formats.arrow import (
    arrow_column,
    common_type,
    items_of,
    lists,
    named,
    nones,
    offsets_of,
    struct,
    tuple_names,
)
from kubereduce.io.formats.arrow_types import arrow_type, type_of
from kubereduce.io.formats.plain_values import plain_values, with_plain_keys
from kubereduce.io.formats.schema import Misfit

_FAMILIES = (
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_time,
    pa.types.is_duration,
    lambda kind: pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind),
    lambda kind: pa.types.is_timestamp(kind) and kind.tz is None,
    lambda kind: pa.types.is_timestamp(kind) and kind.tz is not None,
)


def plain_type(kind: pa.DataType) -> pa.DataType:
    return arrow_type(type_of(kind))


def from_values(name: str, values: Sequence[Any], wanted: pa.DataType) -> pa.Array:
    """A column of Python values. The wanted type says whether a dict is a map, and whether a tuple is a list."""
    if pa.types.is_null(wanted):
        return arrow_column(name, values)
    if not pa.types.is_nested(wanted):
        try:
            return conformed(name, arrow_column(name, values), wanted)
        except Misfit:
            raise
        except OutputError as error:
            raise _misfit(name, wanted, str(error).partition(": ")[2].partition(";")[0]) from None
    values = plain_values(values)
    is_list = pa.types.is_list(wanted)
    allowed = (list, tuple, set, frozenset) if is_list else (dict, tuple) if pa.types.is_struct(wanted) else dict
    for kind in set(map(type, values)) - {NoneType}:
        if not issubclass(kind, allowed):
            raise _misfit(name, wanted, f"it holds a {kind.__name__}")
    if pa.types.is_struct(wanted):
        rows = with_plain_keys([row or {} for row in named(values)])
        return struct(from_rows(rows, pa.schema(wanted), f"{name}."), nones(values))
    if is_list:
        return lists(values, from_values(name, items_of(values), wanted.value_type))
    keys = from_values(name, items_of(values), wanted.key_type)
    entries = from_values(name, items_of(map(dict.values, filter(None, values))), wanted.item_type)
    return _map(name, offsets_of(values), keys, entries, nones(values), wanted)


def from_rows(rows: Sequence[dict[Any, Any]], wanted: pa.Schema, prefix: str = "") -> dict[str, pa.Array]:
    """A row may lack a column, which is then None."""
    _refuse_strangers(prefix, set().union(*rows), wanted)
    return {
        field.name: from_values(prefix + field.name, list(map(dict.get, rows, repeat(field.name))), field.type)
        for field in wanted
    }


def conformed_table(table: pa.Table, wanted: pa.Schema | None) -> pa.Table:
    if wanted is None or table.schema == wanted:
        return table
    columns = {name: column.combine_chunks() for name, column in zip(table.schema.names, table.columns, strict=True)}
    return pa.table(_conformed_fields("", columns, wanted, len(table)))


def widened(table: pa.Table, common: pa.Schema) -> pa.Table:
    """To types that other rows have asked for, so that no schema is to blame."""
    try:
        return conformed_table(table, common)
    except Misfit as misfit:
        raise OutputError(f"to hold all its rows in parquet, {misfit}; the output format jsonl can hold them") from None


def conformed(name: str, array: pa.Array, wanted: pa.DataType) -> pa.Array:
    if array.type == wanted or pa.types.is_null(wanted):
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), wanted)
    if pa.types.is_struct(array.type) and pa.types.is_struct(wanted):
        fields = dict(zip(array.type.names, array.flatten(), strict=True))
        if array.type == pa.struct({"_": pa.null()}):  # How Parquet holds an empty dict.
            fields = {}
        return struct(_conformed_fields(f"{name}.", fields, pa.schema(wanted), len(array)), array.is_null())
    if pa.types.is_map(array.type) and pa.types.is_map(wanted):
        offsets, entries = _flattened(array.cast(pa.list_(array.type.field(0))))
        keys, items = map(conformed, [name] * 2, entries.flatten(), (wanted.key_type, wanted.item_type))
        return _map(name, offsets, keys, items, array.is_null(), wanted)
    if pa.types.is_list(array.type) and pa.types.is_list(wanted):
        offsets, items = _flattened(array)
        return pa.ListArray.from_arrays(offsets, conformed(name, items, wanted.value_type), mask=array.is_null())
    if pa.types.is_struct(array.type) and pa.types.is_nested(wanted):  # Dicts or tuples that had all been alike.
        rows = array.to_pylist(maps_as_pydicts="strict")
        if pa.types.is_list(wanted) and array.type.names == tuple_names(array.type.num_fields):
            rows = [row and list(row.values()) for row in rows]
        return from_values(name, rows, wanted)
    return _cast(name, array, wanted)


def common_partition_types(first: pa.Schema, second: pa.Schema) -> pa.Schema:
    """A folder is named before the types are all known, so they must spell equal values alike."""
    types = {}
    for name, left, right in zip(first.names, first.types, second.types, strict=True):
        if pa.null() not in (left, right) and pa.types.is_floating(left) != pa.types.is_floating(right):
            raise mixed_partitions(name, left, right)
        try:
            types[name] = common_type(name, left, right)
        except OutputError:
            raise mixed_partitions(name, left, right) from None
    return pa.schema(types)


def mixed_partitions(name: str, first: pa.DataType, second: pa.DataType) -> OutputError:
    kinds = " and ".join(spelled(type_of(kind)) for kind in (first, second))
    return OutputError(f"cannot partition by {name!r}: it mixes {kinds}; convert it to one type")


def _conformed_fields(prefix: str, fields: dict[str, pa.Array], wanted: pa.Schema, count: int) -> dict[str, pa.Array]:
    _refuse_strangers(prefix, set(fields), wanted)
    nothing = pa.nulls(count)
    return {each.name: conformed(prefix + each.name, fields.get(each.name, nothing), each.type) for each in wanted}


def _cast(name: str, array: pa.Array, wanted: pa.DataType) -> pa.Array:
    kind = array.type
    is_whole = pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)
    to_number = pa.types.is_integer(wanted) or pa.types.is_decimal(wanted)
    if not (
        (is_whole and to_number)
        or (pa.types.is_integer(kind) and pa.types.is_floating(wanted))
        or (wanted == pa.uuid() and pa.types.is_binary(kind))  # Polars holds a UUID as its bytes.
        or any(is_of(kind) and is_of(wanted) for is_of in _FAMILIES)
    ):
        raise _misfit(name, wanted, f"it holds {spelled(type_of(kind))}")
    try:
        if pa.types.is_integer(kind) and pa.types.is_decimal(wanted):
            array = array.cast(pa.decimal128(20, 0))  # Arrow would judge by the integer's type, not by its value.
        result = array.cast(pa.binary(16)).cast(wanted) if wanted == pa.uuid() else array.cast(wanted)
    except pa.ArrowException as error:
        raise _misfit(name, wanted, f"a value does not fit ({error})") from None
    if pa.types.is_floating(kind) and _infinities(result) != _infinities(array):
        raise _misfit(name, wanted, "a value is too large for that")
    return result


def _infinities(array: pa.Array) -> int:
    return int(pc.is_inf(array.cast(pa.float64())).true_count)


def _flattened(lists: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Offsets from zero, and just the items that they cover."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0))
    return pa.concat_arrays([pa.array([0], pa.int32()), ends]), lists.flatten()


def _map(name: str, offsets: pa.Array, keys: pa.Array, items: pa.Array, missing: pa.Array, wanted: Any) -> pa.Array:
    if keys.null_count:
        raise _misfit(name, wanted, "one of its keys is None")
    return pa.MapArray.from_arrays(offsets, keys, items, mask=missing)


def _refuse_strangers(prefix: str, names: set[Any], wanted: pa.Schema) -> None:
    if strangers := names.difference(wanted.names):
        raise Misfit(f"there is no column {prefix + str(min(strangers, key=str))!r}")


def _misfit(name: str, wanted: pa.DataType, cause: str) -> Misfit:
    return Misfit(f"the column {name!r} must be {spelled(type_of(wanted))}, but {cause or 'it holds other objects'}")
