"""Between Arrow's types and those that `_SUCCESS` records. Types that Parquet stores alike count as one."""

import re
from zoneinfo import ZoneInfo

import pyarrow as pa

from kubereduce.io.commit.table import Columns, Type

_NAMED = {
    "float16": pa.float16(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    "date": pa.date32(),
    "uuid": pa.uuid(),
    "timestamp[s]": pa.timestamp("ms"),  # Parquet has no seconds.
    "time32[s]": pa.time32("ms"),
}
_NAMES = {kind: name for name, kind in _NAMED.items() if "[s]" not in name} | {
    pa.date64(): "date",
    pa.large_string(): "string",
    pa.string_view(): "string",
    pa.large_binary(): "binary",
    pa.binary_view(): "binary",
    pa.time32("s"): "time32[ms]",
}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def type_of(kind: pa.DataType) -> Type:
    """Raises ValueError for a type that Parquet lacks."""
    if isinstance(kind, pa.BaseExtensionType):
        return "uuid" if kind == pa.uuid() else type_of(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return type_of(kind.value_type)
    if pa.types.is_map(kind):
        return {"map": {"key": type_of(kind.key_type), "value": type_of(kind.item_type)}}
    if isinstance(kind, _LISTS):
        return {"list": type_of(kind.value_type)}
    if pa.types.is_struct(kind):
        return {"struct": {field.name: type_of(field.type) for field in kind}}
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        unit = "ms" if kind.unit == "s" else kind.unit
        return f"timestamp[{unit}, {kind.tz}]" if kind.tz else f"timestamp[{unit}]"
    if kind.num_fields or pa.types.is_interval(kind):
        raise ValueError(f"it holds a {kind}")
    return _NAMES.get(kind) or str(kind)


def arrow_type(kind: Type) -> pa.DataType:
    """Raises ValueError for what is not a type."""
    match kind:
        case {"list": item}:
            return pa.list_(arrow_type(item))
        case {"map": {"key": key, "value": value}}:
            return pa.map_(arrow_type(key), arrow_type(value))
        case {"struct": dict(fields)}:
            return pa.struct(arrow_schema(fields))
        case str(name):
            return _leaf(name)
    raise ValueError(f"{kind!r:.80} is not a type")


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema({name: arrow_type(kind) for name, kind in columns.items()})


def columns_of(schema: pa.Schema) -> Columns:
    return {field.name: type_of(field.type) for field in schema}


def _leaf(name: str) -> pa.DataType:
    if found := re.fullmatch(r"decimal(?:128)?\((\d{1,2}), ?(\d{1,2})\)", name):
        precision, scale = map(int, found.groups())
        if scale > precision:
            raise ValueError("a scale cannot exceed the precision")
        return pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)
    if found := re.fullmatch(r"timestamp\[(\w+), ?(?:tz=)?(.+)\]", name):
        return pa.timestamp(found[1], _checked_zone(found[2]))
    if found := re.fullmatch(r"fixed_size_binary\[(\d{1,9})\]", name):
        return pa.binary(int(found[1]))
    return _NAMED[name] if name in _NAMED else pa.type_for_alias(name)


def _checked_zone(zone: str) -> str:
    try:
        return zone if re.fullmatch(r"UTC|[-+]\d\d:\d\d", zone) else ZoneInfo(zone).key
    except (KeyError, OSError):
        raise ValueError(f"{zone!r} is not a time zone") from None
