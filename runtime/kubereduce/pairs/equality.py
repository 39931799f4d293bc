"""Values as keys, for `distinct`. Pickles would not do: those of equal values may differ."""

import dataclasses
from collections.abc import Iterable
from enum import Enum
from typing import Any

from kubereduce.base.errors import ProgramError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.pairs.keys import as_key, collate

TUPLE, LIST, RECORD, _DICT, _SET, _ARRAY, _OBJECT = range(7)


def value_as_key(value: Any) -> Any:
    """A key that groups with another's exactly if the values are equal. As in keys, all NaNs are."""
    if type(value) in SCALAR_TYPES:
        return value
    if isinstance(value, tuple | list):
        return (TUPLE if isinstance(value, tuple) else LIST, *map(value_as_key, value))
    if isinstance(value, dict):
        if not all(isinstance(name, str) for name in value):
            return (_DICT, *_unordered(value.items()))
        names = sorted(value)
        return (RECORD, heading(names), *(value_as_key(value[name]) for name in names))
    if isinstance(value, set | frozenset):
        return (_SET, *_unordered(value))
    return _object_as_key(value)


def heading(names: Iterable[str]) -> str:
    """One text for all the names of a record, since each field of a key costs a column."""
    return ",".join(map(str.__repr__, names))


def _unordered(items: Iterable[Any]) -> list[Any]:
    return sorted(map(value_as_key, items), key=collate)


def _object_as_key(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if kind.__module__ == "numpy" and kind.__name__ == "ndarray":
        return _ARRAY, value.shape, value_as_key(value.tolist())
    if dataclasses.is_dataclass(kind):
        fields = [getattr(value, field.name) for field in dataclasses.fields(kind) if field.compare]
        return _OBJECT, kind.__qualname__, value_as_key(fields)
    if isinstance(value, Enum):
        return value.value if isinstance(value, int | str) else (_OBJECT, kind.__qualname__, value_as_key(value.value))
    try:
        return as_key(value)
    except ProgramError:
        raise ProgramError(
            f"distinct cannot tell whether one {kind.__name__} equals another: it compares what may be a key, and "
            "lists, dicts, sets, arrays, enums and dataclasses of that. Use key_by(...).reduce_by_key(lambda a, b: a)"
        ) from None
