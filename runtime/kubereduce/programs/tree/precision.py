"""A number and its float32 are one value: 1234.56 must not pass a threshold for being stored as 1234.56005859375."""

import numpy as np
from numpy.typing import NDArray

from kubereduce.programs.tree.arrays import TOLERANCE, Flags, Floats

_LARGEST = float(np.finfo(np.float32).max)


def as_float32(values: Floats) -> Floats:
    """Each value at the precision of a float32. Those beyond its range are left as they are."""
    return np.where(np.abs(values) < _LARGEST, _narrowed(values), values)


def shortest(values: Floats) -> Floats:
    """For each float32, the number with the fewest digits that rounds to it."""
    return np.where(np.abs(values) < _LARGEST, _narrowed(values).astype(str).astype(np.float64), values)


def looks_widened(values: Floats) -> Flags:
    """Whether each is exactly a float32 and has over six decimals, as when one was written out as a double."""
    narrowed = _narrowed(values)
    with np.errstate(over="ignore"):
        return np.asarray((narrowed == values) & (np.rint(narrowed * 64) != narrowed * 64))


def lowest_alike(values: Floats, is_float32: bool) -> Floats:
    """The values, lowered so that a float32 passes no threshold that rounds to it."""
    if is_float32:
        values = as_float32(values)
    affected = np.flatnonzero(np.abs(values) < _LARGEST if is_float32 else looks_widened(values))
    narrowed = values[affected].astype(np.float32)
    half_step = (values[affected] - np.nextafter(narrowed, np.float32(-np.inf))) * 0.500001
    lowered = values.copy()
    lowered[affected] -= np.maximum(half_step - TOLERANCE, 0)  # The test itself allows the tolerance.
    return lowered


def highest_alike(thresholds: Floats) -> Floats:
    """The thresholds, raised so that one that was a float32 is passed by no value that rounds to it."""
    return -lowest_alike(-thresholds, is_float32=False)


def _narrowed(values: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32)
