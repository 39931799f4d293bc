"""A queue in which a key stands at most once, and is never handed to two workers at a time.

An urgent key goes to any free worker. The others wait while `room` keys are being worked on, which keeps workers, and
the API server, free for the urgent.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from math import inf
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class WorkQueue(Generic[Key]):
    def __init__(self, goes_first: Callable[[Key], bool], room: Callable[[], float] = lambda: inf) -> None:
        self._goes_first = goes_first
        self._room = room
        self._urgent, self._ordinary = deque[Key](), deque[Key]()
        self._changed = asyncio.Event()
        self._waiting: set[Key] = set()  # A key that is also being worked on is not yet in line.
        self._working: dict[Key, float] = {}  # Since when.
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: Key) -> None:
        if key not in self._waiting:
            self._waiting.add(key)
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
        while not (self._urgent or (self._ordinary and len(self._working) < self._room())):
            self._changed.clear()
            await self._changed.wait()
        key = (self._urgent or self._ordinary).popleft()
        self._waiting.remove(key)
        self._working[key] = time.monotonic()
        try:
            yield key
        finally:
            del self._working[key]
            self._changed.set()
            if key in self._waiting:
                self._line_up(key)

    def longest_turn(self) -> float:
        """The seconds for which a key has been worked on. A long line is no fault: a restart would only lengthen it."""
        now = time.monotonic()
        return now - min(self._working.values(), default=now)

    def _line_up(self, key: Key) -> None:
        (self._urgent if self._goes_first(key) else self._ordinary).append(key)
        self._changed.set()
