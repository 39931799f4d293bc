"""The `schema` and `partition_by` of a write, checked and turned into the types that `_SUCCESS` records."""

import re
import sys
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from kubereduce.base.errors import OutputError, UsageError
from kubereduce.io.commit.table import UNKNOWN, Columns, Type

MAX_PARTITIONS = 100_000  # In one write.

_ALIASES = {
    "int": "int64",
    "float": "float64",
    "double": "float64",
    "str": "string",
    "bytes": "binary",
    "datetime": "timestamp[us]",
    "timestamp": "timestamp[us]",
    "time": "time64[us]",
    "timedelta": "duration[us]",
}
_PLAIN = re.compile(r"u?int(8|16|32|64)|float(16|32|64)|string|binary|bool|date|uuid")
_CHOICES = (
    "int, float, str, bytes, bool, date, datetime, list[...], dict[..., ...], a dict of fields, an Arrow or Polars "
    "type, or a name such as 'int16', 'float32', 'decimal(10, 2)' or 'timestamp[ms, UTC]'"
)


class Misfit(OutputError):
    """A column does not fit its type. The message lacks advice, which depends on where the type came from."""


def declared_columns(schema: Any) -> Columns:
    """From a mapping of names to types, or from an Arrow or Polars schema."""
    if schema is None:
        return {}
    if _library(schema) == "pyarrow" and hasattr(schema, "types"):
        if len(set(schema.names)) < len(schema.names):
            raise UsageError("the schema has a column twice")
        schema = dict(zip(schema.names, schema.types, strict=True))
    if not isinstance(schema, Mapping) or not schema or not all(isinstance(name, str) for name in schema):
        raise UsageError(f"schema must give a type for each column's name, such as {{'id': int}}, not {schema!r:.120}")
    return {name: _type(name, kind) for name, kind in schema.items()}


def partition_columns(partition_by: Any) -> list[str]:
    names = [partition_by] if isinstance(partition_by, str) else [] if partition_by is None else partition_by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"partition_by must be a list of column names, such as ['day'], not {partition_by!r:.120}")
    if len(set(names)) < len(names):
        raise UsageError(f"partition_by has a column twice: {names!r:.200}")
    return list(names)


def is_known(kind: Type) -> bool:
    return kind != UNKNOWN if isinstance(kind, str) else all(map(is_known, kind.values()))


def require_few_partitions(count: int, partition_by: Columns) -> None:
    if count > MAX_PARTITIONS:
        raise OutputError(
            f"partition_by={list(partition_by)} gives more than {MAX_PARTITIONS:,} partitions: "
            "choose columns with fewer values"
        )


def _type(column: str, kind: Any) -> Type:
    origin, arguments = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if origin in (Union, UnionType) and len(arguments) == 1:  # Any column may hold None.
        return _type(column, arguments[0])
    if origin is list and len(arguments) == 1:
        return {"list": _type(column, arguments[0])}
    if origin is dict and len(arguments) == 2:
        return {"map": {"key": _type(column, arguments[0]), "value": _type(column, arguments[1])}}
    if isinstance(kind, Mapping) and kind and all(isinstance(name, str) for name in kind):
        return {"struct": {name: _type(f"{column}.{name}", field) for name, field in kind.items()}}
    if isinstance(kind, str):
        return _named_type(column, kind.strip())
    if _library(kind) in ("pyarrow", "polars"):
        return _library_type(column, kind)
    if isinstance(kind, type):
        return _named_type(column, kind.__name__.lower())
    raise _unknown(column, kind)


def _named_type(column: str, name: str) -> Type:
    name = _ALIASES.get(name, name)
    if _PLAIN.fullmatch(name) or name == UNKNOWN:
        return name
    if found := re.fullmatch(r"list<(.+)>", name):
        return {"list": _type(column, found[1])}
    if found := re.fullmatch(r"map<(\w+),(.+)>", name):
        return {"map": {"key": _type(column, found[1]), "value": _type(column, found[2])}}
    from kubereduce.io.formats.arrow_types import arrow_type, type_of

    try:
        return type_of(arrow_type(name))
    except ValueError:
        raise _unknown(column, name) from None


def _library_type(column: str, kind: Any) -> Type:
    from kubereduce.io.formats.arrow_types import type_of

    try:
        if _library(kind) == "polars":
            return type_of(sys.modules["polars"].Series(dtype=kind).to_arrow().type)
        return type_of(kind)
    except (ValueError, TypeError, AttributeError):
        raise _unknown(column, kind) from None


def _library(value: Any) -> str:
    return str((value if isinstance(value, type) else type(value)).__module__.partition(".")[0])


def _unknown(column: str, kind: Any) -> UsageError:
    return UsageError(f"the schema gives the column {column!r} the type {kind!r:.80}: choose from {_CHOICES}")
