"""Copying, pickling and weighing the values that programs yield."""

import io
import pickle
from functools import lru_cache
from itertools import islice
from typing import Any

import cloudpickle

from kubereduce.errors import ProgramError
from kubereduce.pairs.keys import SCALAR_TYPES

_all_scalar = SCALAR_TYPES.issuperset
_SAMPLE = 8
_FIELDS = 64
_CLASSES = 256


def dumps(value: Any) -> bytes:
    try:
        return pickle.dumps(value, 5)
    except (pickle.PicklingError, AttributeError, TypeError):
        pass  # Lambdas, and classes defined in a function or a notebook, need the slower pickler.
    try:
        _Pickler(stream := io.BytesIO(), 5).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ProgramError(f"a {type(value).__name__} cannot be a value: {error}") from None
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Values are pickled one by one, so a class is taken apart and rebuilt once rather than for each instance."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and (definition := _definition(item)):
            return _defined, (definition,)
        return super().reducer_override(item)


@lru_cache(_CLASSES)
def _definition(kind: type) -> bytes | None:
    """None for a class that can be imported."""
    try:
        if kind.__module__ != "__main__" and pickle.dumps(kind):
            return None
    except (pickle.PicklingError, AttributeError):
        pass
    return cloudpickle.dumps(kind, 5)  # type: ignore[no-any-return]


@lru_cache(_CLASSES)
def _defined(definition: bytes) -> Any:
    return pickle.loads(definition)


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
        for item in value.values():
            if type(item) not in SCALAR_TYPES:
                return pickle.loads(dumps(value))
        return value.copy()
    if (kind is list or kind is set) and _all_scalar(map(type, value)):
        return value.copy()
    if kind.__module__ == "numpy":  # Known by name, so that only programs that use NumPy import it.
        if kind.__name__ == "ndarray" and not value.dtype.hasobject:
            return value.copy("K")
        if kind.__name__.startswith(("int", "uint", "float", "bool")):
            return value
    return pickle.loads(dumps(value))


def weigh(value: Any, depth: int = 4) -> int:
    """Roughly the bytes that a value occupies, judged from a few elements of each container."""
    if isinstance(value, (str, bytes, bytearray)):
        return 48 + len(value)
    if type(value) in SCALAR_TYPES or not depth:
        return 32
    # The fields of a record differ in size as the elements of a list seldom do.
    count = _FIELDS if depth > 2 and isinstance(value, (dict, tuple)) else _SAMPLE
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, (tuple, list, set, frozenset)):
        return getattr(value, "nbytes", 0) or len(dumps(value))
    sample = [weigh(item, depth - 1) + 8 for item in islice(value, count)]
    return 56 + sum(sample) * len(value) // max(len(sample), 1)
