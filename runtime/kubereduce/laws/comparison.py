"""Whether two results are the same answer. Where that cannot be told they are, since a false alarm teaches users to
ignore real ones.
"""

import cmath
import dataclasses
import sys
from collections import Counter, deque
from collections.abc import Mapping, Set
from decimal import Decimal
from numbers import Complex, Integral
from typing import Any

_SEQUENCES = (list, tuple, deque)
_NUMBERS = (Complex, Decimal)
_ROUNDINGS = 64  # More than any one trial makes.
_NEAR_OVERFLOW = 1e150
_MAX_REORDERINGS = 500


class Comparison:
    """Equality that allows for rounding.

    Cancellation makes the error of a float large beside the result, but never beside the operands. So the tolerance
    grows with the largest and least precise numbers that `observe` has been shown.
    """

    def __init__(self, *, ordered: bool) -> None:
        self._ordered = ordered  # Whether lists that differ only in order are different.
        self._reorderings = 0
        self._magnitude = 0.0
        self._epsilon = sys.float_info.epsilon

    def observe(self, value: Any) -> None:
        if _is_numpy(value):
            if value.dtype.kind in "fc":
                self._epsilon = max(self._epsilon, float(sys.modules["numpy"].finfo(value.dtype).eps))
            self.observe(value.tolist())
        elif isinstance(value, int):
            self._magnitude = max(self._magnitude, min(abs(value), sys.float_info.max))
        elif isinstance(value, _NUMBERS):
            if cmath.isfinite(value):
                self._magnitude = max(self._magnitude, abs(complex(value)))
        elif isinstance(value, Mapping):
            self.observe(list(value.values()))
        elif isinstance(value, (*_SEQUENCES, Set)):
            for item in value:
                self.observe(item)
        elif fields := _fields(value):
            self.observe(fields)

    def same(self, left: Any, right: Any) -> bool:
        left, right = _plain(left), _plain(right)
        if _plainly_equal(left, right):
            return True
        if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
            return self._same_number(left, right)
        if isinstance(left, Counter) and isinstance(right, Counter):
            return all(self.same(left[key], right[key]) for key in left.keys() | right.keys())
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            if left.keys() == right.keys():
                return all(self.same(left[key], right[key]) for key in left)
            return self.same_items(list(left.items()), list(right.items()))  # Keys may be NaN.
        if isinstance(left, Set) and isinstance(right, Set):
            return self.same_items(list(left), list(right))
        if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
            if isinstance(left, list) and not self._ordered:
                return self.same_items(left, list(right))
            return self._same_in_order(list(left), list(right))
        if type(left) is not type(right):
            return False
        if fields := _fields(left):
            return self.same(fields, _fields(right))
        return not _has_equality(left)

    def same_items(self, left: list[Any], right: list[Any]) -> bool:
        """Whether two lists hold the same items, in any order."""
        if self._same_in_order(left, right):
            return True
        self._reorderings += 1
        if self._reorderings > _MAX_REORDERINGS:  # Each level of nesting doubles them.
            return True
        return self._same_in_order(sorted(left, key=repr), sorted(right, key=repr))

    def _same_in_order(self, left: list[Any], right: list[Any]) -> bool:
        return len(left) == len(right) and all(map(self.same, left, right))

    def _same_number(self, left: Any, right: Any) -> bool:
        if isinstance(left, Integral) and isinstance(right, Integral):
            return False
        if self._magnitude > _NEAR_OVERFLOW or (cmath.isnan(left) and cmath.isnan(right)):
            return True
        error = _ROUNDINGS * self._epsilon
        return cmath.isclose(left, right, rel_tol=max(1e-9, error), abs_tol=error * self._magnitude)


def _is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")  # If it was never imported, no value is an array.
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def _plain(value: Any) -> Any:
    if not _is_numpy(value):
        return value
    return tuple(value.tolist()) if value.ndim else value.tolist()


def _plainly_equal(left: Any, right: Any) -> bool:
    try:
        return (left == right) is True
    except Exception:  # A container of arrays, for one.
        return False


def _defines_equality(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is not object.__eq__


def _has_equality(value: Any) -> bool:
    """False for a data frame, whose `==` gives another frame, as well as for an object that has only its identity."""
    return _defines_equality(value) and _plainly_equal(value, value)


def _fields(value: Any) -> dict[str, Any]:
    """The attributes by which an object can be judged."""
    if dataclasses.is_dataclass(value) and _defines_equality(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    slots = getattr(type(value), "__slots__", ())
    attributes = getattr(value, "__dict__", None) or {name: getattr(value, name, None) for name in slots}
    if _defines_equality(value):
        return dict(attributes)
    # A heap or a sketch may lay out the same contents in many ways, so only its plain public facts count.
    return {name: item for name, item in attributes.items() if name[0] != "_" and isinstance(item, (*_NUMBERS, str))}
