"""What pandas keeps in a file's metadata rather than in its columns. It is restored without pandas, and the same with.

A named index of evenly spaced integers is stored as its start and step, and a period as its number since 1970.
"""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from kubereduce.base.errors import InputError

_FREQUENCY = re.compile(r"\d*([A-Za-z]+)(?:-([A-Z]{3}))?")
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_OLD_NAMES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_DIGITS_BELOW_A_SECOND = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EPOCH = datetime(1970, 1, 1)
_A_MONDAY = date(1969, 12, 29)


class Index(NamedTuple):
    name: str
    values: range


def named_range(schema: pa.Schema, count_rows: Callable[[], int]) -> Index | None:
    """Like pandas, this passes over an index of another length, which is left from rows that were since filtered."""
    match json.loads((schema.metadata or {}).get(b"pandas", "{}")):
        case {"index_columns": [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]}:
            index = Index(str(name), range(start, stop, step))
            if name is not None and index.name not in schema.names and len(index.values) == count_rows():
                return index
    return None


def with_index(batch: pa.RecordBatch, index: Index, first_row: int) -> pa.RecordBatch:
    values = index.values[first_row : first_row + batch.num_rows]
    column = pa.arange(values.start, values.stop, values.step)
    return batch.append_column(index.name, column) if batch.num_columns else pa.record_batch({index.name: column})


def has_own_types(schema: pa.Schema) -> bool:
    return any(_extension(field)[0].startswith("pandas.") for field in schema)


def restored(name: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Periods become the text that pandas shows, and intervals their `left` and `right`."""
    for position, field in enumerate(batch.schema):
        kind, details = _extension(field)
        if kind.startswith("pandas."):
            column = batch.column(position)
            column = column.storage if isinstance(column, pa.ExtensionArray) else column
            if kind == "pandas.period":
                column = _periods(name, field.name, column, json.loads(details)["freq"])
            batch = batch.set_column(position, field.name, column)
    return batch


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """Arrow knows pandas' types only in a process that has used pandas."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata", b"")


def _periods(name: str, column: str, numbers: pa.Array, frequency: str) -> pa.Array:
    encoded = numbers.dictionary_encode()
    try:
        match = _FREQUENCY.fullmatch(frequency)
        spell = partial(_period, _OLD_NAMES.get(match[1], match[1]), match[2])  # type: ignore[index]
        texts = list(map(spell, encoded.dictionary.to_pylist()))
    except (ValueError, OverflowError, TypeError, KeyError):
        raise InputError(
            f"{name}: column {column!r} has periods of {frequency!r} that cannot be spelled: "
            "write it with astype(str), or leave it out with select"
        ) from None
    return pa.array(texts, pa.string()).take(encoded.indices)


def _period(unit: str, anchor: str | None, number: int) -> str:
    match unit:
        case "Y":
            return str(1970 + number)
        case "Q":
            return f"{1970 + number // 4}Q{number % 4 + 1}"
        case "M":
            return f"{1970 + number // 12}-{number % 12 + 1:02}"
        case "W":
            last = _A_MONDAY + timedelta(7 * number + _DAYS.index(anchor or "SUN") - 1)
            return f"{last - timedelta(6)}/{last}"
        case "B":
            weeks, day = divmod(number + 3, 5)
            return str(_A_MONDAY + timedelta(7 * weeks + day))
        case "D":
            return str(_EPOCH.date() + timedelta(number))
        case "h" | "min":
            return (_EPOCH + timedelta(minutes=number * (60 if unit == "h" else 1))).isoformat(" ", "minutes")
    digits = _DIGITS_BELOW_A_SECOND[unit]
    seconds, fraction = divmod(number, 10**digits)
    return str(_EPOCH + timedelta(seconds=seconds)) + f".{fraction:0{digits}}" * bool(digits)
