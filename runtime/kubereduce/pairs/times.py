"""The times of pandas and NumPy, which can hold nanoseconds or be NaT. Neither library is imported for this."""

from typing import Any, Literal, NamedTuple

_NAMES = {"Timestamp", "Timedelta", "NaTType", "datetime64", "timedelta64"}
_NOT_A_TIME = -(1 << 63)
_SECOND = 10**9
_DAY = 86_400 * _SECOND
_UNITS = {
    "W": 7 * _DAY,
    "D": _DAY,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    "s": _SECOND,
    "ms": 10**6,
    "us": 1000,
    "ns": 1,
}


class FineTime(NamedTuple):
    kind: Literal["naive", "aware", "duration", "NaT"]
    nanoseconds: int  # Since 1970 began, unless it is a duration.


def is_fine_time(kind: type) -> bool:
    return kind.__name__ in _NAMES and kind.__module__.partition(".")[0] in ("pandas", "numpy")


def fine_time(value: Any) -> FineTime | None:
    """None unless it is such a time and counts whole nanoseconds, which a duration in months does not."""
    if not is_fine_time(type(value)):
        return None
    stamp = getattr(value, "asm8", value)  # What pandas' times wrap, in UTC.
    count = int(stamp.view("int64"))
    if count == _NOT_A_TIME:
        return FineTime("NaT", 0)
    unit = _UNITS.get(stamp.dtype.name.partition("[")[2].removesuffix("]"))
    if unit is None:
        return None
    if stamp.dtype.kind == "m":
        return FineTime("duration", count * unit)
    return FineTime("aware" if getattr(value, "tzinfo", None) else "naive", count * unit)
