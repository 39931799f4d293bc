"""What `_SUCCESS` says of the files of one `write`, so that later nights match them and readers know their types.

A type is plain JSON, which a commit can compare without loading Arrow: a name such as `float32`, `decimal(10, 2)` or
`timestamp[us, UTC]`, or `{"list": T}`, `{"map": {"key": K, "value": V}}` or `{"struct": {name: T}}`.
"""

import re
from typing import Any

from msgspec import Struct

from kubereduce.base.errors import OutputError

Type = str | dict[str, Any]
Columns = dict[str, Type]

UNKNOWN = "null"  # Of a column that has held nothing but None. The first value settles it.
UNTYPED = "any"  # Of a CSV column that no schema has declared.

_PARTITION_KINDS = {"string": "str", "uint": "int", "timestamp": "datetime", UNKNOWN: "str"}


class Table(Struct, frozen=True, omit_defaults=True):
    format: str  # The extension of its parts.
    columns: Columns = {}  # Those inside the files. Empty until there is a row, and where each row may have its own.
    partition_by: Columns = {}  # Those in the names of folders, outermost first.
    of_errors: bool = False  # It is a folder of `errors_to`, and no part of the data around it.

    def partition_kinds(self) -> dict[str, str]:
        """For each partition column, the kind that `partition_names.value_of` takes."""
        return {name: partition_kind(kind) for name, kind in self.partition_by.items()}


def partition_kind(kind: Type) -> str:
    stem = re.sub("[^a-z].*", "", str(kind))
    return _PARTITION_KINDS.get(stem, stem)


def joined(standing: Table, added: Table, url: str) -> Table:
    """The table that holds both. Raises OutputError for a conflict."""
    if standing.format != added.format:
        raise OutputError(
            f"{url} holds {standing.format} files, so {added.format} files cannot be added: "
            f"write the format {standing.format.replace('txt', 'text')}, or choose another output"
        )
    if list(standing.partition_by) != list(added.partition_by):
        advice = f"write with partition_by={list(standing.partition_by)}" if standing.partition_by else "leave that out"
        raise OutputError(
            f"{url} is {_layout(standing)}, and this write is {_layout(added)}: {advice}, or choose another output"
        )
    columns = standing.columns or added.columns
    if standing.columns and added.columns:
        columns = joined_columns(standing.columns, added.columns, url)
    partition_by = joined_columns(standing.partition_by, added.partition_by, url)
    return Table(standing.format, columns, partition_by, standing.of_errors and added.of_errors)


def joined_columns(standing: Columns, added: Columns, url: str) -> Columns:
    for name in added:
        if name not in standing:
            raise conflict(url, f"it has no column {name!r}")
    for name in standing:
        if name not in added:
            raise conflict(url, f"the new rows lack its column {name!r}")
    columns = {}
    for name, kind in standing.items():
        if (both := joined_type(kind, added[name])) is None:
            raise conflict(url, f"its column {name!r} is {spelled(kind)}, not {spelled(added[name])}")
        columns[name] = both
    return columns


def joined_type(first: Type, second: Type) -> Type | None:
    """None if they differ in more than what one of them does not know yet."""
    if first == second or second in (UNKNOWN, UNTYPED):
        return first
    if first in (UNKNOWN, UNTYPED):
        return second
    if isinstance(first, str) or isinstance(second, str) or first.keys() != second.keys():
        return None
    fields = {name: joined_type(kind, second[name]) for name, kind in first.items()}
    return None if None in fields.values() else fields


def spelled(kind: Type) -> str:
    match kind:
        case {"list": item}:
            return f"list<{spelled(item)}>"
        case {"map": {"key": key, "value": value}}:
            return f"map<{spelled(key)}, {spelled(value)}>"
        case {"struct": dict(fields)}:
            return f"struct<{', '.join(f'{name}: {spelled(field)}' for name, field in fields.items())}>"
    return str(kind)


def conflict(url: str, cause: str) -> OutputError:
    return OutputError(f"cannot add to {url}: {cause}; change the rows to match, or choose another output")


def _layout(table: Table) -> str:
    return f"partitioned by {', '.join(table.partition_by)}" if table.partition_by else "not partitioned"
