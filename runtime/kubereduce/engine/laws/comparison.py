"""Whether two results are the same answer. Where that cannot be told they are, since a difference fails the job."""

import array
import cmath
import copy
import dataclasses
import decimal
import math
import operator
import re
import sys
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Set
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Complex, Integral
from typing import Any

from kubereduce.engine.laws.habits import Habit

_SEQUENCES = (list, tuple, deque)
_NUMBERS = (Complex, Decimal)
_SCALARS = (*_NUMBERS, str, datetime, timedelta, type(None))
_ROUNDINGS = 64  # More than a trial of a few values makes.
_ROUNDINGS_A_VALUE = 8
_CUTS = 4  # Units of the last digit that cutting digits may lose, in the few steps of a job's trial.
_SINGLE_EPSILON = 2.0**-23
_NEAR_OVERFLOW = 1e150
_MAX_REORDERINGS = 500
_NUMBER_IN_TEXT = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d{1,3}(?!\d))?)")


class Comparison:
    """Equality that allows for the rounding of arithmetic, and on request for more.

    Cancellation makes the error of a float large beside the result, but never beside the operands. So the tolerance
    grows with the largest and least precise numbers that `observe` has been shown.
    """

    def __init__(self, values: int = 0) -> None:
        self._roundings = max(_ROUNDINGS, _ROUNDINGS_A_VALUE * values)
        self._magnitude = 0.0
        self._epsilon = sys.float_info.epsilon
        self._decimal_step = 0.0
        self._reorderings = 0
        self._habits = Habit.NONE
        self._given: set[Any] = set()
        self._trusts_objects = False

    def allowing(self, habits: Habit, given: Any, trusts_objects: bool = False) -> "Comparison":
        """One that also passes what functions with these habits may do to the values `given`.

        With `trusts_objects`, it passes whatever is not plain data, since one content may have many layouts.
        """
        lenient = copy.copy(self)
        lenient._habits, lenient._given, lenient._trusts_objects = habits, set(_leaves(given)), trusts_objects
        if Habit.NARROWS_FLOATS in habits:
            lenient._epsilon = max(self._epsilon, _SINGLE_EPSILON)
        return lenient

    @property
    def may_select(self) -> bool:
        """Whether the functions sort, compare or use sets, and so may reorder or drop items on purpose."""
        return bool(self._habits & (Habit.REORDERS | Habit.USES_SETS))

    def cannot_forget(self, *results: Any) -> bool:
        """Whether they are no sketches, which may drop different items once they are full."""
        if all(isinstance(result, Mapping) for result in results):  # For which `|` is no sign of a set.
            return Habit.REORDERS not in self._habits
        return is_numbers(results) or not self.may_select

    def observe(self, value: Any) -> None:
        self._epsilon = max(self._epsilon, _epsilon_of(value))
        value = _plain(value)
        if isinstance(value, int):
            self._magnitude = max(self._magnitude, min(abs(value), sys.float_info.max))
        elif isinstance(value, _NUMBERS):
            if cmath.isfinite(value):
                self._magnitude = max(self._magnitude, abs(complex(value)))
                if isinstance(value, Decimal):
                    self._decimal_step = max(self._decimal_step, _last_digit(value, value))
        elif isinstance(value, Mapping):
            self.observe(list(value.values()))
        elif isinstance(value, (*_SEQUENCES, Set)):
            for item in value:
                self.observe(item)
        elif fields := _fields(value):
            self.observe(fields)

    def same(self, left: Any, right: Any) -> bool:
        if self._trusts_objects and _is_opaque(left):
            return True
        left, right = _plain(left), _plain(right)
        if _plainly_equal(left, right):
            return True
        if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
            return self._same_number(left, right)
        if isinstance(left, str) and isinstance(right, str):
            return self._same_text(left, right)
        if isinstance(left, datetime | timedelta) and type(left) is type(right):
            gap: timedelta = operator.sub(left, right)
            allowed = timedelta(microseconds=self._roundings)
            return not (gap > allowed or -gap > allowed)  # So that pandas' NaT equals itself.
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            keys = left.keys() | right.keys()  # A sparse sum drops what came to 0, and rounding decides whether it did.
            if all(self.same(left.get(key, 0), right.get(key, 0)) for key in keys):
                return True
            if left.keys() == right.keys():
                return self._tied(left, right)
            return self.same_items(list(left.items()), list(right.items()))
        if isinstance(left, Set) and isinstance(right, Set):
            return self.same_items(list(left), list(right))
        if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
            if self.may_select:
                return self.same_items(list(left), list(right)) or self._tied(left, right)
            return self._same_in_order(list(left), list(right))
        if type(left) is not type(right):
            return False
        if fields := _fields(left):
            return self.same(fields, _fields(right)) or self._tied(left, right)
        return not _has_equality(left)

    def same_items(self, left: list[Any], right: list[Any]) -> bool:
        """Whether two lists hold the same items, in any order."""
        if self._same_in_order(left, right):
            return True
        self._reorderings += 1
        if self._reorderings > _MAX_REORDERINGS:  # Each level of nesting doubles them.
            return True
        left, right = sorted(left, key=repr), sorted(right, key=repr)
        return self._same_in_order(left, right) or self._other_choice(left, right)

    def _same_in_order(self, left: list[Any], right: list[Any]) -> bool:
        return len(left) == len(right) and all(map(self.same, left, right))

    def _other_choice(self, left: list[Any], right: list[Any]) -> bool:
        """Whether the lists keep as many items, and each that only one keeps has an equal rival in the other."""
        if len(left) != len(right) or not self.may_select:
            return False
        ours, theirs = _missing_from(right, left), _missing_from(left, right)
        if Habit.USES_SETS in self._habits and self._given.issuperset(_leaves([ours, theirs])):
            return True  # Any few of a set's.
        return all(any(self._tied(item, rival) for rival in theirs) for item in ours)

    def _tied(self, left: Any, right: Any) -> bool:
        """Whether these are two of the given records, and could have the same score."""
        if Habit.REORDERS not in self._habits:
            return False
        pairs = list(zip(_leaves(left), _leaves(right), strict=False))
        if not all({ours, theirs} <= self._given for ours, theirs in pairs if ours != theirs):
            return False
        if isinstance(left, str) and isinstance(right, str):
            return len(left) == len(right)
        return any(ours == theirs for ours, theirs in pairs) and not any(
            ours != ours for pair in pairs for ours in pair
        )

    def _same_text(self, left: str, right: str) -> bool:
        if self.may_select and Counter(left) == Counter(right):
            return True
        ours, theirs = _NUMBER_IN_TEXT.split(left), _NUMBER_IN_TEXT.split(right)
        if ours[::2] == theirs[::2] and (Habit.CUTS_DIGITS in self._habits or "." in left):
            return all(map(self._same_number, map(Decimal, ours[1::2]), map(Decimal, theirs[1::2])))
        return self._tied(left, right)

    def _same_number(self, left: Any, right: Any) -> bool:
        cuts_digits = Habit.CUTS_DIGITS in self._habits
        if isinstance(left, Integral) and isinstance(right, Integral) and not cuts_digits:
            return False
        if self._magnitude > _NEAR_OVERFLOW or (cmath.isnan(left) and cmath.isnan(right)):
            return True
        error = self._roundings * self._epsilon
        allowed = error * self._magnitude
        if Habit.MULTIPLIES | Habit.SUBTRACTS in self._habits:
            # It may cancel what we never see: the squares in a variance, or the ones in (1 + a) * (1 + b) - 1.
            allowed = max(error, allowed * self._magnitude, math.sqrt(error) * self._magnitude)
        if cuts_digits and cmath.isfinite(left) and cmath.isfinite(right):
            scale = max(self._magnitude, 1) if Habit.MULTIPLIES in self._habits else 1
            allowed += _CUTS * max(_last_digit(left, right), self._decimal_step) * scale
        return cmath.isclose(left, right, rel_tol=max(1e-9, error), abs_tol=allowed)


def is_numbers(value: Any) -> bool:
    """Whether it is a number, or a tuple or an array of them, which have only one layout."""
    if _is_a(value, "numpy", "ndarray"):
        return bool(value.dtype.kind in "iufc")
    return all(map(is_numbers, value)) if isinstance(value, tuple) else isinstance(value, _NUMBERS)


def _last_digit(left: Any, right: Any) -> float:
    """The coarsest step, such as 0.01, 0.25 or 100, that both may have been rounded to."""
    if isinstance(left, Decimal) and isinstance(right, Decimal):
        return 10.0 ** max(int(each.as_tuple().exponent) for each in (left, right))
    unit = 10**30
    whole = [round(Fraction(f"{float(abs(each)):.14g}") * unit) for each in (left, right)]
    return math.gcd(*whole, unit**2) / unit


def _missing_from(items: list[Any], others: list[Any]) -> list[Any]:
    return [other for other in others if not any(_plainly_equal(other, item) for item in items)]


def _leaves(value: Any) -> Iterator[Any]:
    value = _plain(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from (
                _leaves(item) if isinstance(key, str) and not isinstance(value, Counter) else _leaves([key, item])
            )
    elif isinstance(value, (*_SEQUENCES, Set)):
        for item in value:
            yield from _leaves(item)
    elif fields := _fields(value):
        yield from _leaves(list(fields.values()))
    else:
        yield value if value.__hash__ else None


def _is_a(value: Any, module: str, *names: str) -> bool:
    library = sys.modules.get(module)  # If it was never imported, no value is one of its.
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in names))


def _epsilon_of(value: Any) -> float:
    if isinstance(value, Decimal):
        return 10.0 ** (1 - decimal.getcontext().prec)
    if isinstance(value, array.array) and value.typecode == "f":
        return _SINGLE_EPSILON
    if _is_a(value, "pandas", "Series"):
        value = value.to_numpy()
    if _is_a(value, "numpy", "ndarray", "generic") and value.dtype.kind in "fc":
        return float(sys.modules["numpy"].finfo(value.dtype).eps)
    return 0.0


def _plain(value: Any) -> Any:
    if _is_a(value, "numpy", "ndarray", "generic") or isinstance(value, array.array):
        return value.tolist()
    if _is_a(value, "pandas", "Series"):
        return value.to_dict()
    if _is_a(value, "pandas", "DataFrame"):
        return dict(value.items())
    return value


def _is_opaque(value: Any) -> bool:
    if isinstance(value, (*_SCALARS, *_SEQUENCES, Set, Mapping)) or dataclasses.is_dataclass(value):
        return False
    if _is_a(value, "numpy", "ndarray", "generic") or _is_a(value, "pandas", "Series"):
        return False
    attributes = _attributes(value)
    return not attributes or not all(isinstance(item, _SCALARS) for item in attributes.values())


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


def _attributes(value: Any) -> dict[str, Any]:
    slots = getattr(type(value), "__slots__", ())
    return dict(getattr(value, "__dict__", None) or {name: getattr(value, name, None) for name in slots})


def _fields(value: Any) -> dict[str, Any]:
    """The attributes by which an object can be judged."""
    if isinstance(value, (type, *_SCALARS)):
        return {}
    if dataclasses.is_dataclass(value) and _defines_equality(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    attributes = _attributes(value)
    if _defines_equality(value):
        return attributes
    # A heap or a sketch may lay out the same contents in many ways, so only its plain public facts count.
    return {name: item for name, item in attributes.items() if name[0] != "_" and isinstance(item, (*_NUMBERS, str))}
