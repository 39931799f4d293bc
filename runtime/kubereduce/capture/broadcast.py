"""Blobs, which a worker fetches at most once, and the side data that travels as one."""

from __future__ import annotations

import gc
import hashlib
import io
import marshal
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from kubereduce.base import context
from kubereduce.capture.constants import is_immutable

T = TypeVar("T")
_CONTAINERS = {list, tuple, dict, set, frozenset}


@dataclass(eq=False)
class Blob:
    id: str  # Of its content.
    data: bytes  # A broadcast's holds its value, and the random generators in that.
    uses: list[Blob]  # The broadcasts that it mentions, kept alive.


class Broadcast(Generic[T]):
    """Side data. Made by `Job.broadcast`."""

    def __init__(self, blob_id: str, number: int, blob: Blob | None = None) -> None:
        self._id = blob_id
        self._number = number  # Tells apart two broadcasts of equal content.
        self._blob = blob

    @cached_property
    def value(self) -> T:
        """The data. Each task has a copy of its own."""
        value: T = (
            pickle.loads(self._blob.data)[0]
            if self._blob
            else context.current().broadcast_value(self._id, self._number)
        )
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self._id, self._number)


class Copier:
    """Gives each task its own copy of a broadcast, in the cheapest way that shares nothing mutable.

    Nested lists and dicts take far longer to copy than to check, so a copy that comes back unchanged is used again.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._copy: Callable[[], Any] | None = None
        self._spares: list[Any] = []
        self._digest: bytes | None = None

    def copy(self) -> tuple[Any, list[Any]]:
        """With the random generators in it."""
        if self._copy:
            return self._copy(), []
        if self._spares and _digest(self._spares[-1]) == self._digest:
            return self._spares.pop(), []
        self._spares.clear()
        unpickler = _Unpickler(io.BytesIO(self._data))
        (value, generators), has_classes = unpickler.load(), unpickler.has_classes
        del unpickler  # What it refers to would be marshalled differently.
        if is_immutable([value]):
            self._data, self._copy = b"", lambda: value
        elif type(value) in (list, set, dict) and is_immutable(
            [*value, *(value.values() if type(value) is dict else ())]
        ):
            self._data, self._copy = b"", value.copy
        else:
            self._digest = None if has_classes or _holds_bytes(value) else _digest(value)
            return value, generators
        return self._copy(), []

    def take_back(self, value: Any) -> None:
        self._spares += [value] if self._digest else []


class _Unpickler(pickle.Unpickler):
    has_classes = False

    def find_class(self, module: str, name: str) -> Any:
        self.has_classes |= (module, name) != ("builtins", "list")  # That one makes the list of generators.
        return super().find_class(module, name)


def _holds_bytes(value: Any) -> bool:
    """marshal writes all buffers alike, so a digest would miss bytes that a task has turned into an array."""
    level, seen = [value], set[int]()
    while level:
        if not {bytes, bytearray}.isdisjoint(map(type, level)):
            return True
        unseen = {id(each): each for each in level if type(each) in _CONTAINERS and id(each) not in seen}
        seen.update(unseen)
        level = gc.get_referents(*unseen.values())
    return False


def _digest(value: Any) -> bytes | None:
    try:
        return hashlib.sha256(marshal.dumps([value])).digest()
    except ValueError:  # It holds an instance of a class, or is nested very deep.
        return None
