"""Taking the partition columns out of a task's rows, and numbering the folders that their values name."""

import posixpath
from datetime import UTC, datetime
from decimal import Decimal
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.partition_names import folder_name
from kubereduce.io.commit.table import Columns
from kubereduce.io.formats.arrow import arrow_column
from kubereduce.io.formats.arrow_types import arrow_schema, columns_of
from kubereduce.io.formats.schema import require_few_partitions
from kubereduce.io.formats.writers.arrow_rows import arrow_rows, in_columns, of_series
from kubereduce.io.formats.writers.row_lines import bare_rows
from kubereduce.io.formats.writers.spool import Numbers
from kubereduce.io.formats.writers.table import as_rows
from kubereduce.io.formats.writers.typed import (
    common_partition_types,
    conformed,
    conformed_table,
    from_values,
    mixed_partitions,
)
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.records import dicts
from kubereduce.pairs.returned import Returned, holds_dicts
from kubereduce.pairs.rows import Rows

_LONGEST_PATH = 700  # In bytes. S3 allows 1,024 for the whole key.


class Partitioner:
    def __init__(self, columns: Columns) -> None:
        self._declared = columns
        self._wanted = arrow_schema(columns)
        self._types = self._wanted
        self._names: dict[tuple[str, Any], str] = {}
        self.numbers: dict[str, int] = {}
        """Of each folder, in the order in which they were met."""

    @property
    def columns(self) -> Columns:
        return columns_of(self._types)

    def split(self, batch: Batch) -> tuple[Numbers, Batch]:
        """The number of each row's folder, and the rows without the partition columns."""
        arrays, rest = self._from_frame(batch) or self._from_objects(batch)
        return self._numbers(arrays), rest

    def split_table(self, batch: Batch, wanted: pa.Schema | None) -> tuple[Numbers, pa.Table]:
        """The same, with the rows in Arrow's columns."""
        names, table = self._wanted.names, in_columns(batch)
        if table is not None and set(names) < set(table.schema.names):
            arrays, rest = [table[name].combine_chunks() for name in names], table.drop_columns(names)
        elif table is not None and _has_them_in_its_value(table, names):
            fields = pa.Table.from_struct_array(table["value"])
            arrays = [fields[name].combine_chunks() for name in names]
            rest = pa.table({"key": table["key"], "value": fields.drop_columns(names).to_struct_array()})
        else:
            arrays, objects = self._from_objects(batch)
            rest = arrow_rows(objects, wanted)
        return self._numbers(list(map(conformed, names, arrays, self._wanted.types))), conformed_table(rest, wanted)

    def _numbers(self, arrays: list[pa.Array]) -> Numbers:
        self._types = common_partition_types(self._types, pa.table(arrays, names=self._wanted.names).schema)
        codes: Numbers = np.zeros(len(arrays[0]), np.int64)
        folders = [""]
        for name, array in zip(self._wanted.names, arrays, strict=True):
            inner_codes, inner = self._encoded(name, array)
            if len(folders) == 1:
                used, codes = np.arange(len(inner)), inner_codes
            else:
                used, codes = np.unique(codes.astype(np.int64) * len(inner) + inner_codes, return_inverse=True)
            folders = [posixpath.join(folders[code // len(inner)], inner[code % len(inner)]) for code in used.tolist()]
        return np.array(list(map(self._number, folders)), np.int32)[codes]

    def checked(self, batch: Batch) -> Batch:
        """For rows that are only shown, and must fail as they would on their way to folders."""
        self.split(batch)
        return batch

    def _number(self, folder: str) -> int:
        if folder not in self.numbers:
            if len(folder.encode()) > _LONGEST_PATH:
                raise OutputError(f"the partition {folder[:60]}... has a path of over {_LONGEST_PATH} bytes")
            require_few_partitions(len(self.numbers) + 1, self._declared)
            self.numbers[folder] = len(self.numbers)
        return self.numbers[folder]

    def _encoded(self, name: str, array: pa.Array) -> tuple[Numbers, list[str]]:
        """A code for each value, and the folder's name for each code."""
        if pa.types.is_null(array.type):
            return np.zeros(len(array), np.int32), [folder_name(name, None)]
        if pa.types.is_nested(array.type):
            raise OutputError(f"cannot partition by {name!r}, which holds lists or dicts: convert it to a str")
        if getattr(array.type, "unit", None) == "ns" and not pa.types.is_duration(array.type):
            in_microseconds = pa.time64("us") if pa.types.is_time(array.type) else pa.timestamp("us", array.type.tz)
            array = conformed(name, array, in_microseconds)
        is_uuid = array.type == pa.uuid()
        encoded = (array.storage if is_uuid else array).dictionary_encode(null_encoding="encode")
        values = (encoded.dictionary.cast(array.type) if is_uuid else encoded.dictionary).to_pylist()
        codes = np.from_dlpack(encoded.indices).astype(np.int32, copy=False)  # to_numpy would import pandas.
        return codes, [self._name(name, value) for value in values]

    def _name(self, column: str, value: Any) -> str:
        if value != value:  # NaN, which a dict would never find again.
            return folder_name(column, value)
        if (column, value) not in self._names:
            self._names[column, value] = folder_name(column, _canonical(value))
        return self._names[column, value]

    def _from_frame(self, batch: Batch) -> tuple[list[pa.Array], Batch] | None:
        rows, names = bare_rows(batch), self._wanted.names
        if rows is None or not set(names) < set(rows.columns):
            return None
        arrays = [of_series(rows.get_column(name)) for name in names]
        rest = pl.DataFrame([column for column in rows if column.name not in names]).to_struct("value")
        if any(array is None for array in arrays) or not holds_dicts(rest.dtype):
            return None
        return list(map(conformed, names, arrays, self._wanted.types)), Returned(rest.to_frame().with_columns(key=None))

    def _from_objects(self, batch: Batch) -> tuple[list[pa.Array], Batch]:
        names, keys, values = self._wanted.names, batch.keys, batch.values
        if {"key", "value"} & set(names):
            rows = as_rows(keys, values) or dicts(("key", "value"), (keys, values))
            keys = [None] * len(rows)
        else:  # Under a key, the columns are fields of the value.
            rows = values
        if not all(issubclass(kind, dict) for kind in set(map(type, rows))):
            raise OutputError(
                f"cannot partition by {names[0]!r}: the pairs have only the columns key and value; "
                "yield each row as a dict, under the key None"
            )
        rows = list(map(dict, rows))
        arrays = [self._column(field, rows) for field in self._wanted]
        if not all(rows) and None in keys:
            raise OutputError(f"a row has only the columns of partition_by={names}: a file needs at least one other")
        return arrays, Rows(keys, rows)

    def _column(self, field: pa.Field, rows: list[dict[Any, Any]]) -> pa.Array:
        """Takes it out of the rows."""
        try:
            values = list(map(itemgetter(field.name), rows))
        except KeyError:
            found = next(list(row) for row in rows if field.name not in row)
            raise OutputError(
                f"cannot partition by {field.name!r}: a row lacks it, and has {found!r:.200}; "
                "give every row that column, which may be None"
            ) from None
        list(map(dict.pop, rows, repeat(field.name)))
        if not pa.types.is_null(field.type):
            return from_values(field.name, values, field.type)
        if {int, float} <= set(map(type, values)):
            raise mixed_partitions(field.name, pa.int64(), pa.float64())
        try:
            return arrow_column(field.name, values)
        except OutputError as error:
            cause = str(error).partition(f"{field.name!r}")[2].partition(";")[0]
            raise OutputError(f"cannot partition by {field.name!r}{cause}") from None


def _canonical(value: Any) -> Any:
    """Equal values share a folder, whatever their scale, zone or sign of zero."""
    if isinstance(value, Decimal) and "." in (text := format(value, "f")):
        return Decimal(text.rstrip("0"))
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return value + 0.0 if isinstance(value, float) else value


def _has_them_in_its_value(pairs: pa.Table, names: list[str]) -> bool:
    if pairs.schema.names != ["key", "value"] or pairs["key"].null_count or pairs["value"].null_count:
        return False
    return pa.types.is_struct(kind := pairs["value"].type) and set(names) < set(kind.names)
