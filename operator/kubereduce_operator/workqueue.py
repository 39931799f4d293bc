"""A queue in which a key stands at most once, and is never handed to two workers at a time."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from math import inf
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class WorkQueue(Generic[Key]):
    def __init__(self, goes_first: Callable[[Key], bool]) -> None:
        self._goes_first = goes_first
        self._tickets = itertools.count()
        self._ready: asyncio.PriorityQueue[tuple[bool, int, Key]] = asyncio.PriorityQueue()
        self._waiting: dict[Key, float] = {}  # Since when. A key that is also being worked on is not yet in `_ready`.
        self._working: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: Key) -> None:
        if key not in self._waiting:
            self._waiting[key] = time.monotonic()
            if key not in self._working:
                self._line_up(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Replaces the key's earlier timer. Infinity only cancels it."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if seconds < inf:
            self._timers[key] = asyncio.get_running_loop().call_later(max(seconds, 0), self.add, key)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Key]:
        _, _, key = await self._ready.get()
        del self._waiting[key]
        self._working[key] = time.monotonic()
        try:
            yield key
        finally:
            del self._working[key]
            if key in self._waiting:
                self._line_up(key)

    def longest_wait(self) -> float:
        """The seconds for which the oldest key has been waiting or worked on."""
        now = time.monotonic()
        return now - min((*self._waiting.values(), *self._working.values()), default=now)

    def _line_up(self, key: Key) -> None:
        self._ready.put_nowait((not self._goes_first(key), next(self._tickets), key))
