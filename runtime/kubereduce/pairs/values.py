"""Copying, pickling and weighing the values that programs yield."""

import pickle
from itertools import islice
from typing import Any

import cloudpickle

from kubereduce.errors import ProgramError
from kubereduce.pairs.keys import SCALAR_TYPES

_all_scalar = SCALAR_TYPES.issuperset
_SAMPLE = 8


def dumps(value: Any) -> bytes:
    try:
        return pickle.dumps(value, 5)
    except (pickle.PicklingError, AttributeError, TypeError):
        pass  # Lambdas, and classes defined in a function or a notebook, need the slower pickler.
    try:
        return cloudpickle.dumps(value, 5)  # type: ignore[no-any-return]
    except (pickle.PicklingError, TypeError) as error:
        raise ProgramError(f"a {type(value).__name__} cannot be a value: {error}") from None


def snapshot(value: Any) -> Any:
    """A value equal to this one that shares nothing mutable with it."""
    kind = type(value)
    if kind is tuple:
        for item in value:
            if type(item) not in SCALAR_TYPES:
                return tuple(map(snapshot, value))
        return value
    if kind in SCALAR_TYPES:
        return value
    if kind is dict:
        if _all_scalar(map(type, value.values())):
            return value.copy()
    elif (kind is list or kind is set) and _all_scalar(map(type, value)):
        return value.copy()
    return pickle.loads(dumps(value))


def weigh(value: Any, depth: int = 4) -> int:
    """Roughly the bytes that a value occupies, judged from a few elements of each container."""
    if isinstance(value, (str, bytes, bytearray)):
        return 48 + len(value)
    if type(value) in SCALAR_TYPES or not depth:
        return 32
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, (tuple, list, set, frozenset)):
        return getattr(value, "nbytes", 0) or len(dumps(value))
    sample = [weigh(item, depth - 1) + 8 for item in islice(value, _SAMPLE)]
    return 56 + sum(sample) * len(value) // max(len(sample), 1)
