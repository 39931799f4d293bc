"""Runs many calls of a mapper at once, on threads or an event loop, and gives their pairs in input order.

Calls go in waves, and a wave ends before any other step has its turn, since that puts other globals in place. A wave
is many times longer than the number of calls at once, so little is lost while its last calls end.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from itertools import chain, repeat
from typing import Any

from kubereduce.engine.worker.attempt import Attempt, Feed
from kubereduce.engine.worker.calling import Call, map_traced, small, stops_early
from kubereduce.engine.worker.guarding import Guard, Try
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.rows import FIRST_PAIRS, Rows
from kubereduce.pairs.values import weigh

_FIRST_TURNS, _TURNS_A_WAVE = (2, 2, 2, 8), 32

Record = tuple[Any, Any]


class Wave:
    """Hands out records in order, until their results fill its room or the task is sure to fail."""

    def __init__(self, waiting: deque[Record], most: int, room: int, errors_left: int) -> None:
        self.tries: dict[int, Try] = {}
        self._waiting, self._most, self._room, self._errors_left = waiting, most, room, errors_left
        self._begun = 0
        self._lock = threading.Lock()

    def begin(self) -> tuple[int, Record] | None:
        with self._lock:
            if not self._waiting or self._begun >= self._most:
                return None
            self._begun += 1
            return self._begun - 1, self._waiting.popleft()

    def end(self, place: int, last: Try) -> None:
        with self._lock:
            self.tries[place] = last
            self._room -= last.weight
            self._errors_left -= last.error is not None
            if self._room < 0 or self._errors_left < 0 or last.is_fatal:
                self.close()

    def close(self) -> None:
        self._most = 0


def map_overlapped(attempt: Attempt, guard: Guard, batches: Iterable[Batch]) -> Iterator[Rows]:
    waiting: deque[Record] = deque()
    room, lanes = attempt.spill.budget // 2, guard.calls.concurrency
    is_sparing = stops_early(attempt)  # A call may cost money, and `take` may need very few.
    run = _on_loop(attempt, guard) if guard.is_async else _on_threads(attempt, guard)

    def in_waves() -> Iterator[Try]:
        most = FIRST_PAIRS
        while True:
            wave = Wave(waiting, most if is_sparing else len(waiting), room, guard.errors_left)
            run(wave, min(lanes, len(waiting)))
            yield from map(wave.tries.pop, range(len(wave.tries)))
            most *= 8

    def caller(feed: Feed) -> Call:
        tries = in_waves()
        return lambda key, value: guard.accepted(next(tries), feed)

    sizes = repeat(1) if is_sparing else _wave_sizes(attempt, lanes)
    return map_traced(attempt, caller, _read_ahead(batches, waiting, sizes, room))


def _wave_sizes(attempt: Attempt, lanes: int) -> Iterator[int]:
    """A task is timed and cut between waves, so while it may be, the first few are short."""
    for turns in chain(_FIRST_TURNS, repeat(_TURNS_A_WAVE)):
        attempt.least_slice = lanes * (turns if attempt.may_cut else _TURNS_A_WAVE)
        yield attempt.least_slice


def _read_ahead(batches: Iterable[Batch], waiting: deque[Record], sizes: Iterator[int], room: int) -> Iterator[Batch]:
    """The same batches, each once enough records wait with its own."""
    held: list[Batch] = []
    weight, size = 0, next(sizes)
    for batch in small(batches):
        held.append(batch)
        keys, values = batch.keys, batch.values
        waiting.extend(zip(keys, values, strict=True))
        weight += weigh(keys, room) + weigh(values, room)
        if len(waiting) >= size or weight >= room:
            yield from held
            held, weight, size = [], 0, next(sizes)
    yield from held


def _on_threads(attempt: Attempt, guard: Guard) -> Callable[[Wave, int], None]:
    pool = attempt.cleanup.enter_context(ThreadPoolExecutor(guard.calls.concurrency))

    def lane(wave: Wave) -> None:
        try:
            for place, record in iter(wave.begin, None):
                wave.end(place, guard.tried(*record))
        finally:
            wave.close()

    def run(wave: Wave, lanes: int) -> None:
        try:
            # The decimal context and NumPy's error mode are context variables.
            for future in wait([pool.submit(copy_context().run, lane, wave) for _ in range(lanes)]).done:
                future.result()
        except BaseException:
            wave.close()
            guard.interrupted.set()
            raise

    return run


def _on_loop(attempt: Attempt, guard: Guard) -> Callable[[Wave, int], None]:
    import asyncio

    async def lane(wave: Wave) -> None:
        try:
            for place, record in iter(wave.begin, None):
                wave.end(place, await guard.awaited(*record))
        finally:
            wave.close()

    async def run(wave: Wave, lanes: int) -> None:
        for escaped in await asyncio.gather(*(lane(wave) for _ in range(lanes)), return_exceptions=True):
            if escaped:
                raise escaped

    return lambda wave, lanes: attempt.worker.residents.awaited(run(wave, lanes))
