"""Decoding flat Avro records in Polars, several times faster than one by one.

Polars is given only numbers, text and bytes, which Arrow then views as the logical types. Other schemas, and blocks
that prove damaged, go to fastavro, which defines the result and names each fault.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

import fastavro
import polars as pl
import pyarrow as pa

from kubereduce.io.formats.columns import Select
from kubereduce.io.formats.readers.avro_columns import column_types

_PRIMITIVES = ("boolean", "int", "long", "float", "double", "bytes", "string")
_MARKER = bytes(16)


class Decoder:
    def __init__(self, fields: list[dict[str, Any]], types: dict[str, pa.DataType]) -> None:
        stored = [{"name": field["name"], "type": _stored_type(field["type"])} for field in fields]
        fastavro.writer(
            header := BytesIO(), {"type": "record", "name": "Row", "fields": stored}, [], sync_marker=_MARKER
        )
        self._header = header.getvalue()
        self._types = types
        branches = {field["name"]: _only_branch(field["type"]) for field in fields}
        self._symbols = {name: branch["symbols"] for name, branch in branches.items() if branch["type"] == "enum"}
        self._columns = [index for index, name in enumerate(branches) if name in types] or [0]

    def decode(self, blocks: Sequence[Any]) -> pa.RecordBatch | None:
        """None if they are damaged. The first record is put after the last again, to show that none is left over."""
        data = [block.bytes_.getbuffer() for block in (*blocks, blocks[0])]
        count = sum(block.num_records for block in blocks)
        if not 0 < count <= (size := sum(map(len, data))):
            return None
        file = b"".join([self._header, _long(count + 1), _long(size), *data, _MARKER])
        try:
            frame = pl.read_avro(BytesIO(file), columns=self._columns)
            if frame.height != count + 1 or not frame.head(1).equals(frame.tail(1)):
                return None
            [batch] = frame.head(count).to_arrow(compat_level=pl.CompatLevel.newest()).to_batches()
            columns = {name: self._logical(name, batch[name]) for name in self._types}
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException, OSError):
            return None
        return pa.record_batch(columns) if columns else batch.select([])

    def _logical(self, name: str, column: pa.Array) -> pa.Array:
        if name in self._symbols:
            return pl.Series(self._symbols[name], dtype=pl.String).to_arrow().take(column)
        return column.view(self._types[name]) if pa.types.is_temporal(self._types[name]) else column


@lru_cache(16)
def decoder(schema: str, select: Select) -> Decoder | None:
    """None unless every field is a single value."""
    is_record, types = column_types(schema, None)
    fields = json.loads(schema)["fields"] if is_record else []
    if not fields or not all(_is_flat(field["type"], types[field["name"]]) for field in fields):
        return None
    return Decoder(fields, column_types(schema, select)[1])


def _is_flat(schema: Any, kind: pa.DataType | None) -> bool:
    if kind is None or kind == pa.uuid() or (isinstance(schema, list) and len(schema) != 2):
        return False
    return _is_decimal(schema) or _only_branch(schema)["type"] in (*_PRIMITIVES, "enum")


def _is_decimal(schema: Any) -> bool:
    branch = _only_branch(schema)
    return branch.get("logicalType") == "decimal" and branch["type"] in ("bytes", "fixed")


def _only_branch(schema: Any) -> dict[str, Any]:
    """Of a type that may be a union with null."""
    branch = next(each for each in schema if each != "null") if isinstance(schema, list) else schema
    return branch if isinstance(branch, dict) else {"type": branch}


def _stored_type(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_stored_type, schema))
    if isinstance(schema, str) or _is_decimal(schema):
        return schema
    return "int" if schema["type"] == "enum" else schema["type"]


def _long(number: int) -> bytes:
    fastavro.schemaless_writer(encoded := BytesIO(), "long", number)
    return encoded.getvalue()
