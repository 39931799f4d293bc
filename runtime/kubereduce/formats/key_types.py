"""Keeping a key's type through JSON, which spells bytes, Decimal, UUID and times as strings.

A pair with such a key gets a third field, `key_type`: the type's name, or for a tuple a list with one entry an item.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from itertools import chain
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec

from kubereduce.pairs.times import fine_time

# A datetime is also a date, so it comes first.
_TYPES = {"bytes": bytes, "decimal": Decimal, "datetime": datetime, "date": date, "time": time, "timedelta": timedelta}
_TYPES["uuid"] = UUID
# The times that can hold nanoseconds, each with the type of Python's that holds the rest.
_FINE_TYPES = {"pandas.Timestamp": datetime, "numpy.datetime64": datetime, "pandas.NaTType": NoneType}
_FINE_TYPES |= {"pandas.Timedelta": timedelta, "numpy.timedelta64": timedelta}
_NANOSECONDS = re.compile(r"(?<=\.\d{6})\d{1,3}")
_NATIVE = {NoneType, bool, int, float, str}


def are_native(keys: list[Any]) -> bool:
    """Whether JSON alone is sure to keep all these keys."""
    while True:
        kinds = set(map(type, keys))
        if kinds - _NATIVE != {tuple}:
            return kinds <= _NATIVE
        keys = list(chain.from_iterable(keys if len(kinds) == 1 else (key for key in keys if type(key) is tuple)))


def key_type(key: Any) -> Any:
    """None if JSON alone keeps the key."""
    if isinstance(key, tuple):
        items = list(map(key_type, key))
        return items if any(items) else None
    if type(key) not in _TYPES.values() and fine_time(key):
        return f"{type(key).__module__.partition('.')[0]}.{type(key).__name__}"
    return next((name for name, kind in _TYPES.items() if isinstance(key, kind)), None)


def restore_key(key: Any, type_name: Any) -> Any:
    if type_name is None:
        return tuple([restore_key(item, None) for item in key]) if type(key) is list else key
    if type(key) is list and type(type_name) is list and len(key) == len(type_name):
        return tuple(map(restore_key, key, type_name))
    if type(type_name) is str and type_name in _TYPES:
        return msgspec.convert(key, _TYPES[type_name])
    if type(type_name) is str and type_name in _FINE_TYPES and (key is None or type(key) is str):
        return _restore_fine_time(key, type_name)
    raise ValueError("key_type does not describe the key")


def _restore_fine_time(text: str | None, type_name: str) -> Any:
    library, _, name = type_name.partition(".")
    try:
        module = import_module(library)
    except ImportError:
        raise ValueError(f"the key is a {type_name}, so the job needs {library} among its packages") from None
    if text is None:
        return module.NaT if library == "pandas" else getattr(module, name)("NaT", "ns")
    whole = msgspec.convert(_NANOSECONDS.sub("", text), _FINE_TYPES[type_name])
    value = getattr(module, name)(whole)
    if digits := _NANOSECONDS.search(text):
        rest = int(digits[0].ljust(3, "0")) * (-1 if text.startswith("-") else 1)
        return value + import_module("numpy").timedelta64(rest, "ns")
    return value
