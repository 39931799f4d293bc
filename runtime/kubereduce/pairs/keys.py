"""What a key is, and the one total order of keys.

    None < numbers (NaN last) < str < bytes < date < naive datetime < aware datetime < tuples, by element

`collate` turns a key into bytes that compare in this order and are equal exactly when a dict would group the keys,
except that all NaNs are one. No result is a prefix of another, so results can be joined, or inverted to reverse them.
"""

import math
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

from kubereduce.errors import ProgramError

SCALAR_TYPES = frozenset({type(None), bool, int, float, str, bytes, Decimal, date, datetime})

_END, _NONE, _NUMBER, _NAN, _STR, _BYTES, _DATE, _NAIVE, _AWARE, _TUPLE = (bytes([tag]) for tag in range(10))
_KINDS = {_NUMBER: "number", _NAN: "number", _STR: "str", _BYTES: "bytes", _DATE: "date"}
_KINDS |= {_NAIVE: "datetime", _AWARE: "datetime with a time zone", _NONE: "None"}
_INVERSE = bytes(reversed(range(256)))
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_pack_double = struct.Struct(">d").pack


def collate(key: Any) -> bytes:
    if isinstance(key, str):
        return _STR + _terminated(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, (int, float, Decimal)):
        return _collate_number(key)
    if isinstance(key, tuple):
        return b"".join([_TUPLE, *map(collate, key), _END])
    if key is None:
        return _NONE
    if isinstance(key, bytes):
        return _BYTES + _terminated(key)
    if isinstance(key, datetime):
        tag, epoch = (_NAIVE, _EPOCH) if key.utcoffset() is None else (_AWARE, _EPOCH.replace(tzinfo=UTC))
        return tag + _ordered_int((key - epoch) // _MICROSECOND)
    if isinstance(key, date):
        return _DATE + _ordered_int(key.toordinal())
    kind = type(key)
    name = kind.__name__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__name__}"
    if _is_numpy_scalar(key):
        return collate(key.item())
    raise ProgramError(
        f"a {name} cannot be a key: keys are None, bool, int, float, str, bytes, Decimal, date, datetime, "
        "or tuples of them"
    )


def invert(collated: bytes) -> bytes:
    return collated.translate(_INVERSE)


def as_key(key: Any) -> Any:
    """The key itself, with NumPy's scalars turned into Python's. Refuses anything that is not a key."""
    if type(key) in SCALAR_TYPES:
        return key
    if type(key) is tuple:
        return tuple(map(as_key, key))
    if _is_numpy_scalar(key):
        return key.item()
    collate(key)
    return key


def are_plain(keys: list[Any], types: set[type]) -> bool:
    """Whether `as_key` would return every key unchanged, judged by types alone. `types` are the types of `keys`."""
    if types != {tuple}:
        return types <= SCALAR_TYPES
    elements = list(chain.from_iterable(keys))
    return are_plain(elements, set(map(type, elements)))


def _is_numpy_scalar(key: Any) -> bool:
    """Of a kind that has an exact Python equal, unlike a long double or a time in nanoseconds."""
    is_scalar = type(key).__module__ == "numpy" and type(key).__name__ != "ndarray" and hasattr(key, "dtype")
    return is_scalar and key.dtype.kind in "biufSU" and type(key.item()) in SCALAR_TYPES


def kind_of(key: Any) -> Any:
    """A name for the keys that `key` could equal, or a tuple of such names."""
    return tuple(map(kind_of, key)) if isinstance(key, tuple) else _KINDS[collate(key)[:1]]


def comparable(left: Any, right: Any) -> bool:
    """Whether keys of two kinds are meant to meet. A None within a tuple may stand for anything."""
    if isinstance(left, str) or isinstance(right, str):
        return left == right or "None" in (left, right)
    return len(left) == len(right) and all(map(comparable, left, right))


def _terminated(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\xff") + b"\0\0"


def _ordered_int(number: int) -> bytes:
    return (number + (1 << 63)).to_bytes(8, "big")


def _collate_number(number: int | float | Decimal) -> bytes:
    """The nearest float, then whether the number is below, at or above it, then its exact digits if it is not at it."""
    if isinstance(number, Decimal) and number.is_nan():
        return _NAN
    try:
        nearest = float(number) + 0.0  # The addition turns -0.0 into 0.0.
    except OverflowError:
        nearest = math.inf if number > 0 else -math.inf
    if nearest != nearest:
        return _NAN
    head = _NUMBER + (invert(_pack_double(nearest)) if nearest < 0 else _pack_double(-nearest))
    if number == nearest:
        return head + b"\1"
    exact = Decimal(number)
    digits = _ordered_int(exact.adjusted()) + bytes(digit + 1 for digit in exact.as_tuple().digits).rstrip(b"\1") + _END
    side = b"\2" if exact > Decimal.from_float(nearest) else b"\0"
    return head + side + (invert(digits) if number < 0 else digits)
