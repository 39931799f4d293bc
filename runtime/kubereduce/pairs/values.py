"""Copying, pickling and weighing the values that programs yield.

`weigh` is the one measure of a value's size: its contents, plus 16 bytes for it and for each of its elements. Frames
and `weighed_copy` count by the same rule, from what they have in hand anyway.
"""

import io
import pickle
from collections.abc import Collection
from functools import lru_cache
from itertools import chain, repeat
from operator import rshift
from typing import Any

from kubereduce.base.errors import ProgramError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.pickling import Pickler, plain_dumps

ITEM_BYTES = 16
FLAT_TYPES = SCALAR_TYPES - {str, bytes}
_CLASSES = 256
_are_flat = FLAT_TYPES.issuperset
_FEW = 16


def dumps(value: Any) -> bytes:
    try:
        return plain_dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        pass  # Lambdas, and classes defined in a function or a notebook, need the slower pickler.
    try:
        _Pickler(stream := io.BytesIO()).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ProgramError(f"a {type(value).__name__} cannot be a value: {error}") from None
    return stream.getvalue()


class _Pickler(Pickler):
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
    Pickler(stream := io.BytesIO()).dump(kind)
    return stream.getvalue()


@lru_cache(_CLASSES)
def _defined(definition: bytes) -> Any:
    return pickle.loads(definition)


def snapshot(value: Any) -> Any:
    """A value equal to this one that shares nothing mutable with it."""
    return weighed_copy(value)[0]


def weighed_copy(value: Any) -> tuple[Any, int]:
    """A snapshot, and the bytes of its contents. One that is copied by pickling weighs what its pickle does."""
    kind = type(value)
    if kind in SCALAR_TYPES:
        return value, 0 if kind in FLAT_TYPES else len(value)
    if kind is object:  # A sentinel.
        return value, 0
    if kind is tuple or kind is list or kind is dict or kind is set:
        size = ITEM_BYTES * len(value)
        items = value.values() if kind is dict else value
        for item in () if len(value) > _FEW and _are_flat(map(type, items)) else items:
            if type(item) not in FLAT_TYPES:
                if type(item) is not str and type(item) is not bytes:
                    break
                size += len(item)
        else:
            return value if kind is tuple else value.copy(), size
        if kind is tuple:
            return _weighed_copies(value)
    elif kind.__module__ == "numpy":  # Known by name, so that only programs that use NumPy import it.
        if kind.__name__ == "ndarray" and not value.dtype.hasobject:
            return value.copy("K"), value.nbytes
        if kind.__name__.startswith(("int", "uint", "float", "bool")):
            return value, 0
    pickled = dumps(value)
    return pickle.loads(pickled), len(pickled)


def _weighed_copies(items: tuple[Any, ...]) -> tuple[Any, int]:
    copies, total = [], 0
    for item in items:
        if type(item) not in FLAT_TYPES:
            item, size = weighed_copy(item)
            total += size
        copies.append(item)
    return tuple(copies), total + ITEM_BYTES * len(items)


def weigh(values: Collection[Any], limit: int) -> int:
    """The bytes of these values, every element seen. It stops once past `limit`, as it must in a cyclic value.

    Up to that limit it rests on the values alone, and is the same however they are divided or stored.
    """
    total = ITEM_BYTES * len(values)
    while values and total <= limit:
        kinds = set(map(type, values))
        elements: list[Any] = []
        for kind in kinds:
            alike: Collection[Any] = values if len(kinds) == 1 else [value for value in values if type(value) is kind]
            if issubclass(kind, (tuple, list, set, frozenset, dict)):
                total += ITEM_BYTES * sum(map(len, alike))
                if total <= limit:
                    elements += chain.from_iterable(alike)
                    elements += chain.from_iterable(map(dict.values, alike)) if issubclass(kind, dict) else ()
            else:
                total += _contents(kind, alike)
        values = elements
    return total


def _contents(kind: type, values: Collection[Any]) -> int:
    if issubclass(kind, str) and not all(map(str.isascii, values)):
        return sum(len(text.encode(errors="surrogatepass")) for text in values)
    if issubclass(kind, (str, bytes)):
        return sum(map(len, values))
    if issubclass(kind, int):
        return sum(map(rshift, map(int.bit_length, values), repeat(3)))
    return 0 if kind in FLAT_TYPES else sum(map(len, map(dumps, values)))
