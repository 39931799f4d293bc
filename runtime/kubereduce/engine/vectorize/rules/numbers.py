"""Rules for numbers. NumPy's differ from Python's past 64 bits, past a float's 53, and at a zero divisor."""

import math
import operator
from typing import Any

import numpy as np

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.engine.vectorize.rules.table import ANY_NUMBER, ANYTHING, BOOLS, FLOATS, INTS, NUMBERS, Guarded, rule
from kubereduce.engine.vectorize.values import Array, Compound, Const, Value, choose, kind_of

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
SAFE_INT = 2.0**62  # A float's estimate of a result below this shows that it has not wrapped.
_EXACT_INT = 1 << 53
_WHOLE = (*INTS, *BOOLS, int, bool)
_ROUNDINGS = {int: np.trunc, math.trunc: np.trunc, round: np.rint, math.floor: np.floor, math.ceil: np.ceil}


def as_number(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(np.int64) if array.dtype == np.bool_ else array


def _is_inexact(array: Array) -> Array:
    """Where it would change on the way to a float."""
    return (array > _EXACT_INT) | (array < -_EXACT_INT) if array.dtype == np.int64 else np.asarray(False)


def _guarded(result: Array, is_unsure: Array) -> Guarded:
    return Guarded(result, np.broadcast_to(is_unsure, result.shape))


@rule([operator.add, operator.sub, operator.mul], ANY_NUMBER, ANY_NUMBER)
def _arithmetic(operation: Any, left: Any, right: Any) -> Value | Guarded:
    left, right = as_number(left), as_number(right)
    if (result := np.asarray(operation(left, right))).dtype != np.int64:
        return result
    return _guarded(result, np.abs(operation(left.astype(float), right)) >= SAFE_INT)


@rule(operator.truediv, ANY_NUMBER, ANY_NUMBER)
def _divide(left: Any, right: Any) -> Guarded:
    left, right = as_number(left), as_number(right)
    return _guarded(left / right, (right == 0) | _is_inexact(left) | _is_inexact(right))


@rule([operator.floordiv, operator.mod], ANY_NUMBER, ANY_NUMBER)
def _floor_divide(operation: Any, left: Any, right: Any) -> Guarded:
    """Both round towards minus infinity."""
    left, right = as_number(left), as_number(right)
    is_extreme = ~(np.abs(left.astype(float)) < SAFE_INT) | ~np.isfinite(right)
    return _guarded(operation(left, right), (right == 0) | is_extreme)


@rule(pow, INTS, int)
def _power(base: Array, exponent: int) -> Guarded | None:
    return _guarded(base**exponent, np.abs(base.astype(float)) ** exponent >= SAFE_INT) if exponent >= 0 else None


@rule([operator.and_, operator.or_, operator.xor], _WHOLE, _WHOLE)
def _bitwise(operation: Any, left: Any, right: Any) -> Value:
    return np.asarray(operation(np.asarray(left), np.asarray(right)))


@rule([operator.neg, abs], NUMBERS)
def _sign(operation: Any, number: Array) -> Guarded:
    number = as_number(number)
    return _guarded(operation(number), number == np.iinfo(np.int64).min)


@rule(COMPARISONS, ANY_NUMBER, ANY_NUMBER)
def _compare(operation: Any, left: Any, right: Any) -> Guarded:
    left, right = as_number(left), as_number(right)
    is_unsure = np.asarray(False) if left.dtype == right.dtype else _is_inexact(left) | _is_inexact(right)
    return _guarded(operation(left, right), is_unsure)


@rule([operator.eq, operator.ne, operator.is_, operator.is_not], ANYTHING, ANYTHING)
def _unlike(operation: Any, left: Value, right: Value) -> Value | None:
    """None and text equal nothing of another type, and `is` needs one type."""
    kinds = {kind_of(left), kind_of(right)}
    by_identity = operation in (operator.is_, operator.is_not)
    if len(kinds) == 2 and (by_identity or type(None) in kinds or (str in kinds and kinds <= SCALAR_TYPES)):
        return Const(operation in (operator.ne, operator.is_not))
    return None


@rule(isinstance, ANYTHING, (type, Compound))
def _is_instance(value: Value, kinds: Any) -> Value | None:
    given: list[Any] = (
        [getattr(each, "value", None) for each in kinds.items()] if isinstance(kinds, Compound) else [kinds]
    )
    are_types = getattr(kinds, "kind", tuple) is tuple and all(isinstance(each, type) for each in given)
    return Const(issubclass(kind_of(value), tuple(given))) if are_types else None


@rule([min, max], ANY_NUMBER, ANY_NUMBER)
def _extreme(function: Any, first: Any, second: Any) -> Guarded:
    """The first wins a tie, and keeps its type."""
    beats, is_unsure = _compare(operator.lt if function is min else operator.gt, second, first)
    first, second = (each if isinstance(each, np.ndarray) else Const(each) for each in (first, second))
    return Guarded(choose(np.asarray(beats), second, first), is_unsure)


@rule(bool, NUMBERS)
def _truth(number: Array) -> Value:
    return np.asarray(number != 0)


@rule(float, NUMBERS)
def _to_float(number: Array) -> Value:
    return number.astype(float)


@rule(list(_ROUNDINGS), NUMBERS)
def _to_int(function: Any, number: Array) -> Value | Guarded:
    if kind_of(number) is not float:
        return as_number(number)
    return _guarded(_ROUNDINGS[function](number).astype(np.int64), ~(np.abs(number) < SAFE_INT))


@rule(round, FLOATS, int)
def _round(number: Array, digits: int) -> Guarded | None:
    """Python rounds the exact value, which scaling can change only near a tie."""
    if not 0 <= digits <= 15:
        return None
    nearest = np.rint(scaled := number * 10.0**digits)
    return _guarded(nearest / 10.0**digits, ~((np.abs(scaled) < 2.0**40) & (np.abs(scaled - nearest) < 0.499)))


@rule(math.sqrt, NUMBERS)
def _root(number: Array) -> Guarded:
    return _guarded(np.sqrt(number.astype(float)), number < 0)


@rule([math.isnan, math.isinf, math.isfinite], NUMBERS)
def _classify(function: Any, number: Array) -> Value:
    return np.asarray(getattr(np, function.__name__)(number))
