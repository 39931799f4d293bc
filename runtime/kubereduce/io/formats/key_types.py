"""Keeping a key's type through JSON, which spells bytes, Decimal, UUID and times as strings.

A pair with such a key gets a third field, `key_type`: the type's name, or for a tuple a list with one entry an item.
"""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec

from kubereduce.pairs.times import fine_time

# A datetime is also a date, so it comes first.
_TYPES = {"bytes": bytes, "decimal": Decimal, "datetime": datetime, "date": date, "time": time, "timedelta": timedelta}
_TYPES["uuid"] = UUID
_FINE_TYPES = {"naive": "datetime", "aware": "datetime", "duration": "timedelta", "NaT": "nat"}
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
    if fine := fine_time(key):
        return _FINE_TYPES[fine.kind]
    return next((name for name, kind in _TYPES.items() if isinstance(key, kind)), None)


def restore_key(key: Any, type_name: Any) -> Any:
    if type_name is None:
        return tuple([restore_key(item, None) for item in key]) if type(key) is list else key
    if type(key) is list and type(type_name) is list and len(key) == len(type_name):
        return tuple(map(restore_key, key, type_name))
    if type(type_name) is str and type_name in _TYPES:
        return msgspec.convert(key, _TYPES[type_name])
    if type_name == "nat" and key is None:
        import numpy as np

        return np.datetime64("NaT", "ns")
    raise ValueError("key_type does not describe the key")
