"""Enum members and the values of NumPy and pandas as the plain values that they stand for, in every output format.

Neither library is imported for this. Python's times end at the microsecond, so finer digits are an error, at any depth.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from enum import Enum
from functools import lru_cache
from typing import Any, TypeVar

from kubereduce.base.errors import OutputError

Values = TypeVar("Values", bound=Sequence[Any])

_PANDAS_NULLS = ("NaTType", "NAType")
_PANDAS_TYPES = ("Timestamp", "Timedelta", "Period", *_PANDAS_NULLS)
_FINE_UNITS = ("ns]", "ps]", "fs]", "as]")


@lru_cache(256)
def has_plain_form(kind: type) -> bool:
    library = kind.__module__.partition(".")[0]
    if library == "numpy":
        return hasattr(kind, "tolist")
    if library == "pandas":
        return kind.__name__ in _PANDAS_TYPES
    return issubclass(kind, Enum) or (issubclass(kind, date) and kind not in (date, datetime))


def plain(value: Any) -> Any:
    """What a container holds is left as it is."""
    kind: type = type(value)
    if not has_plain_form(kind):
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if kind.__module__.startswith("numpy"):
        return _from_numpy(value)
    if kind.__name__ in _PANDAS_NULLS:
        return None
    return _from_time(value) if isinstance(value, date | timedelta) else str(value)


def plain_values(values: Values) -> Values | list[Any]:
    return list(map(plain, values)) if any(map(has_plain_form, set(map(type, values)))) else values


def with_plain_keys(dicts: Values) -> Values | list[Any]:
    """Some of the dicts may be None."""
    if not any(map(has_plain_form, map(type, set().union(*filter(None, dicts))))):
        return dicts
    return [each and _with_plain_keys(each) for each in dicts]


def same_name(first: Any, second: Any, name: Any) -> OutputError:
    return OutputError(
        f"a dict has the keys {first!r:.80} and {second!r:.80}, which would both be written as {name!r:.80}: "
        "change one of them, or write the dict as a list of its items"
    )


def _with_plain_keys(row: dict[Any, Any]) -> dict[Any, Any]:
    originals: dict[Any, Any] = {}
    for key in row:
        if (first := originals.setdefault(name := plain(key), key)) is not key:
            raise same_name(first, key, name)
    return dict(zip(originals, row.values(), strict=True))


def _from_time(value: Any) -> Any:
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise _too_fine(value)
    try:
        if isinstance(value, timedelta):
            return timedelta(value.days, value.seconds, value.microseconds)
        day = date(value.year, value.month, value.day)
    except (ValueError, OverflowError):
        raise _beyond_python(value) from None
    return datetime.combine(day, value.timetz()) if isinstance(value, datetime) else day


def _from_numpy(value: Any) -> Any:
    """`tolist` alone turns a time that Python cannot hold into a bare integer."""
    if value.dtype.names:
        columns = [
            _from_numpy(value[name]) if hasattr(value[name], "dtype") else value[name] for name in value.dtype.names
        ]
        return _zipped(columns, value.ndim)
    if value.dtype.kind not in "mM":
        return value.tolist()
    if value.dtype.name.endswith(_FINE_UNITS):
        coarse = value.astype(f"{value.dtype.kind}8[us]")
        if ((coarse != value) & (value == value)).any():
            raise _too_fine(value)
        value = coarse
    if int in set(map(type, value.reshape(-1).tolist())):
        raise _beyond_python(value)
    return value.tolist()


def _zipped(columns: Sequence[Any], depth: int) -> Any:
    """The records of a structured array, from its fields."""
    return [_zipped(each, depth - 1) for each in zip(*columns, strict=True)] if depth else tuple(columns)


def _too_fine(value: Any) -> OutputError:
    return OutputError(f"no output format holds the nanoseconds of {value!r:.80}: round it, or convert it to str")


def _beyond_python(value: Any) -> OutputError:
    return OutputError(f"no output format holds {value!r:.80}, which Python's own times cannot: convert it to str")
