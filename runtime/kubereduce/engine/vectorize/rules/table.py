"""The table of rules. A rule computes one of Python's functions in columns, for arguments of certain sorts.

It returns the result, with a mask of the rows for which that is not certain to be Python's, or None to decline. A
constant reaches it as the plain value.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from kubereduce.engine.vectorize.values import DTYPES, Array, Const, Value, fits_column

F = TypeVar("F", bound=Callable[..., Any])
Sorts = tuple[type, ...]

TEXT: Sorts = (pl.Series,)
INTS: Sorts = (np.int64,)
FLOATS: Sorts = (np.float64,)
BOOLS: Sorts = (np.bool_,)
NUMBERS: Sorts = (*INTS, *FLOATS, *BOOLS)
ANY_TEXT: Sorts = (*TEXT, str)
ANY_NUMBER: Sorts = (*NUMBERS, int, float, bool)
ANYTHING: Sorts = ()  # Even a constant then stays a `Value`.


class Guarded(NamedTuple):
    value: Value
    is_unsure: Array | None


class Rule(NamedTuple):
    takes: tuple[Sorts, ...]
    compute: Callable[..., Value | Guarded | None]
    is_told: bool


RULES: defaultdict[Any, list[Rule]] = defaultdict(list)


def rule(functions: Any, *takes: Sorts | type) -> Callable[[F], F]:
    """A rule for a list of functions is first told which. Arguments for which it has defaults may be left out."""

    def register(compute: F) -> F:
        sorts = tuple(each if isinstance(each, tuple) else (each,) for each in takes)
        for function in functions if isinstance(functions, list) else [functions]:
            for count in range(len(sorts) - len(compute.__defaults__ or ()), len(sorts) + 1):
                RULES[function].append(Rule(sorts[:count], compute, isinstance(functions, list)))
        return compute

    return register


def result(function: Any, arguments: Sequence[Value]) -> Guarded | None:
    if all(isinstance(each, Const) for each in arguments):
        return None
    for takes, compute, is_told in RULES.get(function, ()):
        pairs = list(zip(arguments, takes, strict=False))
        if len(takes) == len(arguments) and all(not sorts or _sort_of(each) in sorts for each, sorts in pairs):
            given = [each.value if sorts and isinstance(each, Const) else each for each, sorts in pairs]
            if (found := compute(function, *given) if is_told else compute(*given)) is not None:
                return found if isinstance(found, Guarded) else Guarded(found, None)
    return None


def _sort_of(value: Value) -> type:
    if isinstance(value, Const):
        is_too_wide = type(value.value) in (*DTYPES, str) and not fits_column(value.value)
        return Const if is_too_wide else type(value.value)
    return value.dtype.type if isinstance(value, np.ndarray) else type(value)
