"""A loop's small shuffles, which pass through the coordinator's memory and seldom reach the store.

Such an output is freed a moment after it was made, so storing it would be wasted. The journal names it as if it were
stored, and is held back while one is in use. When the journal must be written all the same, those that are still in use
are stored first. So a replacement coordinator finds each either stored or freed, like any other object.
"""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from kubereduce.io.storage import concurrently
from kubereduce.io.storage.scratch import Scratch

T = TypeVar("T")

_HOLD_SECONDS = 10.0  # The most work that a crash costs for this.


class Relay:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._in_use: dict[str, bytes] = {}
        self._due: dict[str, bytes] = {}  # To be stored before the journal is next written.
        self._never_stored: list[str] = []
        self._held = 0.0
        self._changing = threading.Lock()

    def add(self, name: str, data: bytes) -> None:
        with self._changing:
            self._in_use[name] = data

    def drop(self, names: Iterable[str] | None = None) -> None:
        """These, or all."""
        with self._changing:
            for name in list(self._in_use) if names is None else names:
                if self._in_use.pop(name, None) is not None:
                    self._never_stored.append(name)

    def holds_back(self, seconds: float) -> bool:
        """Whether the journal should wait, now that these seconds more have passed."""
        self._held += seconds
        return bool(self._in_use) and self._held < _HOLD_SECONDS

    def settle(self, note: Callable[[list[str]], T]) -> T:
        """Stores what is in use. Before that, and while nothing changes, `note` is given what never will be stored."""
        with self._changing:
            noted = note(self._never_stored)
            self._due |= self._in_use
            self._in_use, self._never_stored, self._held = {}, [], 0.0
        concurrently(lambda name: self._scratch.storage.put(self._scratch.url(name), self._due[name]), self._due)
        self._due = {}
        return noted
