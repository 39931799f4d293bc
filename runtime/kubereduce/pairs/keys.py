"""What a key is, and the one total order of keys.

    None < numbers (NaN last) < str < bytes < date < naive datetime < aware datetime < NaT < tuples, by element
         < naive time < aware time < timedelta < UUID

`collate` turns a key into bytes that compare in this order and are equal exactly when a dict would group the keys,
except that all NaNs are one, and so are all NaTs. A result goes on past another only with the byte 255, which starts
none, so results can be joined. Partitions come from these bytes, so those of a key must never change.
"""

import math
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from kubereduce.base.errors import ProgramError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.pairs.times import FineTime, fine_time

_END, _NONE, _NUMBER, _NAN, _STR, _BYTES, _DATE, _NAIVE, _AWARE, _TUPLE = (bytes([tag]) for tag in range(10))
_TIME, _AWARE_TIME, _DURATION, _UUID = (bytes([tag]) for tag in range(10, 14))
_NAT = _AWARE + b"\xff" * 8
_KINDS = {_NUMBER: "number", _NAN: "number", _STR: "str", _BYTES: "bytes", _DATE: "date"}
_KINDS |= {_NAIVE: "datetime", _AWARE: "datetime with a time zone", _NONE: "None"}
_KINDS |= {_TIME: "time", _AWARE_TIME: "time with a time zone", _DURATION: "timedelta", _UUID: "UUID"}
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
    if type(key) not in SCALAR_TYPES:
        if is_numpy_scalar(key):
            return collate(key.item())
        if fine := fine_time(key):
            return _collate_fine_time(fine)
    if isinstance(key, datetime):
        tag, epoch = (_NAIVE, _EPOCH) if key.utcoffset() is None else (_AWARE, _EPOCH.replace(tzinfo=UTC))
        return tag + _ordered_int((key - epoch) // _MICROSECOND)
    if isinstance(key, date):
        return _DATE + _ordered_int(key.toordinal())
    if isinstance(key, time):
        offset = key.utcoffset()
        since_midnight = datetime.combine(_EPOCH, key, None) - _EPOCH - (offset or timedelta())
        return (_TIME if offset is None else _AWARE_TIME) + _ordered_int(since_midnight // _MICROSECOND)
    if isinstance(key, timedelta):
        return _DURATION + _ordered_int(key // _MICROSECOND, 16)
    if isinstance(key, UUID):
        return _UUID + key.bytes
    kind = type(key)
    name = kind.__name__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__name__}"
    raise ProgramError(
        f"a {name} cannot be a key: keys are None, bool, int, float, str, bytes, Decimal, UUID, date, datetime, time, "
        "timedelta, or tuples of them"
    )


def reverse(collated: bytes) -> bytes:
    """Bytes that compare the other way."""
    return _invert(collated + _END)


def as_key(key: Any) -> Any:
    """The key itself, with NumPy's scalars turned into Python's. Refuses anything that is not a key."""
    if type(key) in SCALAR_TYPES:
        return key
    if type(key) is tuple:
        return tuple(map(as_key, key))
    if is_numpy_scalar(key):
        return key.item()
    collate(key)
    return key


def are_plain(keys: list[Any], types: set[type]) -> bool:
    """Whether `as_key` would return every key unchanged, judged by types alone. `types` are the types of `keys`."""
    if types != {tuple}:
        return types <= SCALAR_TYPES
    elements = list(chain.from_iterable(keys))
    return are_plain(elements, set(map(type, elements)))


def is_numpy_scalar(key: Any) -> bool:
    """Of a kind that has an exact Python equal, unlike a long double, a time in nanoseconds or NaT."""
    if type(key).__module__ != "numpy" or type(key).__name__ == "ndarray" or not hasattr(key, "dtype"):
        return False
    if key.dtype.kind in "mM":
        return isinstance(key.item(), (date, timedelta))
    return key.dtype.kind in "biufSU" and type(key.item()) in SCALAR_TYPES


def kind_of(key: Any) -> Any:
    """A name for the keys that `key` could equal, or a tuple of such names."""
    if isinstance(key, tuple):
        return tuple(map(kind_of, key))
    collated = collate(key)
    return "None" if collated == _NAT else _KINDS[collated[:1]]


def comparable(left: Any, right: Any) -> bool:
    """Whether keys of two kinds are meant to meet. A None within a tuple may stand for anything."""
    if isinstance(left, str) or isinstance(right, str):
        return left == right or "None" in (left, right)
    return len(left) == len(right) and all(map(comparable, left, right))


def _terminated(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\xff") + b"\0\0"


def _invert(data: bytes) -> bytes:
    return data.translate(_INVERSE)


def _ordered_int(number: int, width: int = 8) -> bytes:
    return (number + (1 << 8 * width - 1)).to_bytes(width, "big")


def _collate_fine_time(fine: FineTime) -> bytes:
    """As the datetime or timedelta at or just before it, and then the nanoseconds that are left."""
    if fine.kind == "NaT":
        return _NAT
    microseconds, rest = divmod(fine.nanoseconds, 1000)
    if fine.kind == "duration":
        head = _DURATION + _ordered_int(microseconds, 16)
    elif abs(microseconds) < (1 << 63) - 1:
        head = (_NAIVE if fine.kind == "naive" else _AWARE) + _ordered_int(microseconds)
    else:
        raise ProgramError("a time more than 290,000 years from now cannot be a key")
    return head + b"\xff" + rest.to_bytes(2, "big") if rest else head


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
    head = _NUMBER + (_invert(_pack_double(nearest)) if nearest < 0 else _pack_double(-nearest))
    if number == nearest:
        return head + b"\1"
    exact = Decimal(number)
    digits = _ordered_int(exact.adjusted()) + bytes(digit + 1 for digit in exact.as_tuple().digits).rstrip(b"\1") + _END
    side = b"\2" if exact > Decimal.from_float(nearest) else b"\0"
    return head + side + (_invert(digits) if number < 0 else digits)
