"""Blobs, which a worker fetches at most once, and the side data that travels as one."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

from kubereduce.base import context
from kubereduce.capture.constants import is_immutable

T = TypeVar("T")


@dataclass(eq=False)
class Blob:
    id: str  # Of its content.
    data: bytes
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
        value: T = thaw(self._blob.data)[0] if self._blob else context.current().broadcast_value(self._id, self._number)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Broadcast, (self._id, self._number)


def thaw(data: bytes) -> tuple[Any, list[Any]]:
    """A broadcast's value, and the random generators in it."""
    return pickle.loads(data)  # type: ignore[no-any-return]


class Copier:
    """Gives each task its own copy of a broadcast, in the cheapest way that shares nothing mutable."""

    def __init__(self, data: bytes) -> None:
        self._data: bytes | None = data
        self._copy: Callable[[], Any] | None = None

    def copy(self) -> tuple[Any, list[Any]]:
        if self._copy is None:
            assert self._data
            value, generators = thaw(self._data)
            if is_immutable([value]):
                self._data, self._copy = None, lambda: value
            elif _are_flat([value]):
                self._data, self._copy = None, value.copy
            elif type(value) is list and _are_flat(value):
                self._data, self._copy = None, lambda: _copies(value)
            elif type(value) is dict and is_immutable(value) and _are_flat(rows := list(value.values())):
                self._data, self._copy = None, lambda: dict(zip(value, _copies(rows), strict=True))
            else:
                return value, generators
        return self._copy(), []


def _are_flat(containers: list[Any]) -> bool:
    """Whether they are distinct lists, sets or dicts, all of one kind, with nothing mutable inside."""
    kinds = set(map(type, containers))
    if kinds not in ({list}, {set}, {dict}) or len(set(map(id, containers))) < len(containers):
        return False
    values = map(dict.values, containers) if kinds == {dict} else ()
    return is_immutable(list(chain(*containers, *values)))


def _copies(containers: list[Any]) -> list[Any]:
    return list(map(type(containers[0]).copy, containers))
