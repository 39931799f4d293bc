"""Avro's records as columns. Their types come from the file's schema, so every batch has the same ones."""

from __future__ import annotations

import json
from functools import lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kubereduce.io.formats.arrow_values import as_frame, has_nanoseconds, python_values
from kubereduce.io.formats.columns import Select

if TYPE_CHECKING:
    import polars as pl

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
    "fixed": pa.binary(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    ("string", "uuid"): pa.uuid(),
    ("fixed", "uuid"): pa.uuid(),
    ("fixed", "duration"): None,
    **{("long", f"timestamp-{word}"): pa.timestamp(unit, "UTC") for word, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{word}"): pa.timestamp(unit) for word, unit in _UNITS.items()},
}
_MOST_DIGITS = 38


def frame(name: str, schema: str, select: Select, records: list[Any]) -> pl.DataFrame:
    """A field that no column can hold, such as a union of several types, is kept as Python objects."""
    import polars as pl

    is_record, types = column_types(schema, select)
    columns = []
    for column, kind in types.items():
        values = list(map(itemgetter(column), records)) if is_record else records
        if kind is None:
            columns.append(pl.Series(column, values, pl.Object))
        else:
            columns.append(as_frame(name, pa.record_batch({column: pa.array(values, kind)})).to_series())
    return pl.DataFrame(columns or None, height=len(records))


def with_times(name: str, schema: str, select: Select, records: list[Any]) -> list[Any]:
    """fastavro leaves times in nanoseconds as bare integers."""
    if "timestamp-nanos" not in schema:
        return records
    is_record, types = column_types(schema, select)
    for column, kind in types.items():
        if kind is not None and has_nanoseconds(kind):
            if not is_record:
                return python_values(name, column, pa.array(records, kind))
            times = python_values(name, column, pa.array(list(map(itemgetter(column), records)), kind))
            for record, value in zip(records, times, strict=True):
                record[column] = value
    return records


@lru_cache(16)
def column_types(schema: str, select: Select) -> tuple[bool, dict[str, pa.DataType | None]]:
    parsed = json.loads(schema)
    named: dict[str, pa.DataType | None] = {}
    if not isinstance(parsed, dict) or parsed["type"] != "record":
        return False, {"value": _arrow_type(parsed, "", named)}
    namespace = _full_name(parsed["name"], parsed.get("namespace")).rpartition(".")[0]
    types = {field["name"]: _arrow_type(field["type"], namespace, named) for field in parsed["fields"]}
    return True, {name: kind for name, kind in types.items() if select is None or name in select}


def _arrow_type(schema: Any, namespace: str, named: dict[str, pa.DataType | None]) -> pa.DataType | None:
    """None if there is none. A type that contains itself is not yet in `named` when it is met, so it has none."""
    if isinstance(schema, list):
        branches = [_arrow_type(branch, namespace, named) for branch in schema if branch != "null"] or [pa.null()]
        return branches[0] if len(branches) == 1 else None
    if isinstance(schema, str):
        return _PRIMITIVES[schema] if schema in _PRIMITIVES else named.get(_full_name(schema, namespace))
    if schema["type"] not in ("record", "error", "enum", "fixed"):
        return _defined_type(schema, namespace, named)
    name = _full_name(schema["name"], schema.get("namespace", namespace))
    named[name] = _defined_type(schema, name.rpartition(".")[0], named)
    return named[name]


def _defined_type(schema: dict[str, Any], namespace: str, named: dict[str, pa.DataType | None]) -> pa.DataType | None:
    kind, logical = schema["type"], schema.get("logicalType", "")
    if kind in ("record", "error"):
        fields = {field["name"]: _arrow_type(field["type"], namespace, named) for field in schema["fields"]}
        return None if None in fields.values() else pa.struct(fields)
    if kind in ("array", "map"):
        inner = _arrow_type(schema["items" if kind == "array" else "values"], namespace, named)
        return None if inner is None else pa.list_(inner) if kind == "array" else pa.map_(pa.string(), inner)
    if logical == "decimal" and kind in ("bytes", "fixed"):
        digits = schema["precision"]
        return pa.decimal128(digits, schema.get("scale", 0)) if digits <= _MOST_DIGITS else None
    if isinstance(kind, str) and (kind, logical) in _LOGICAL:
        return _LOGICAL[kind, logical]
    return _arrow_type(kind, namespace, named)


def _full_name(name: str, namespace: str | None) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name
