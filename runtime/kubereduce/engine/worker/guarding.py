"""Calls a mapper so that each try is all or nothing: what a failed one yielded or counted is dropped.

The record is then tried again, set aside, or fails the task.
"""

import random
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from kubereduce.base import context, tracebacks
from kubereduce.base.callables import is_async
from kubereduce.base.errors import KubereduceError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.conduct import Conduct
from kubereduce.engine.protocol import tasks
from kubereduce.engine.worker.attempt import Attempt, Feed
from kubereduce.engine.worker.calling import Call, as_pairs, checked
from kubereduce.engine.worker.setting_aside import Rejects
from kubereduce.pairs.rows import require_pair
from kubereduce.pairs.values import ITEM_BYTES, snapshot, weighed_copy

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 30.0
_NOT_THE_RECORDS_FAULT = KubereduceError, MemoryError, SystemExit
_jitter = random.SystemRandom()  # The shared generator is the program's, and forked workers must not keep in step.


class Try:
    """One call. As a context, it takes the call's counts and its exception."""

    __slots__ = ("_outer", "counts", "error", "pairs", "weight")

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []
        self.weight = 0
        self.counts: context.RawCounts = defaultdict(int)
        self.error: BaseException | None = None

    def __enter__(self) -> "Try":
        self._outer = context.this_thread.counts, context.counts_of_call.set(self.counts)
        context.this_thread.counts = None
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        context.this_thread.counts = self._outer[0]
        context.counts_of_call.reset(self._outer[1])
        if isinstance(error, (Exception, SystemExit)):
            self.error, self.pairs = error, []
        return self.error is not None

    def take(self, pairs: Iterable[Any]) -> None:
        for pair in pairs:
            require_pair(pair)
            value, weight = weighed_copy(pair[1])
            self.pairs.append((pair[0], value))
            self.weight += weight + 2 * ITEM_BYTES + (len(pair[0]) if type(pair[0]) in (str, bytes) else 0)

    @property
    def is_fatal(self) -> bool:
        return isinstance(self.error, _NOT_THE_RECORDS_FAULT)


class Guard:
    """Of one step in one attempt. Any thread may ask for tries, and the task's own accepts them, in input order."""

    def __init__(self, attempt: Attempt, counter: str, function: Any, calls: tasks.Calls, conduct: Conduct) -> None:
        self.calls, self.is_async = calls, is_async(function)
        self.interrupted = threading.Event()
        self._attempt, self._function, self._call = attempt, function, checked(function)
        self._counts = attempt.step_counts[counter]
        self._needs_original = bool(calls.retries) or (conduct.changes and calls.keeps_failed)
        self._leaves_no_trace = not (calls.retries or conduct.changes or conduct.counts)
        self._rejects = Rejects(attempt, counter) if calls.max_errors else None
        if calls.max_errors:
            self._counts[tasks.FAILED_RECORDS] = 0

    @property
    def errors_left(self) -> int:
        return self.calls.max_errors - (self._rejects.count if self._rejects else 0)

    def caller(self, feed: Feed) -> Call:
        """For one record after another, as `feed` hands them over."""
        if not self._leaves_no_trace:
            return lambda key, value: self.accepted(self.tried(key, value), feed)

        def call(key: Any, value: Any) -> list[Any]:
            """A few times faster, since there is nothing to copy or to take back."""
            try:
                return list(self._call(key, value))
            except Exception as error:
                failed = Try()
                failed.error = error
            return self.accepted(failed, feed)

        return call

    def tried(self, key: Any, value: Any) -> Try:
        """The record's last try."""
        for tries in range(1, self.calls.retries + 2):
            with Try() as latest:
                latest.take(self._call(key, self._given(value)))
            if self._is_last(latest, tries) or self.interrupted.wait(pause_after(tries)):
                break
        return latest

    async def awaited(self, key: Any, value: Any) -> Try:
        """The same, for an `async def`."""
        import asyncio

        for tries in range(1, self.calls.retries + 2):
            with Try() as latest, _cancellation_as_error():
                made = self._function(key, self._given(value))
                if hasattr(made, "__aiter__"):
                    async for pair in made:
                        latest.take([pair])
                else:
                    latest.take(as_pairs(await made, self._function))
            if self._is_last(latest, tries):
                break
            await asyncio.sleep(pause_after(tries))
        return latest

    def accepted(self, last: Try, feed: Feed) -> list[tuple[Any, Any]]:
        """The pairs of the record that `feed` is at."""
        if last.error is None:
            for name, n in context.plain_counts(last.counts).items() if last.counts else ():
                self._counts[name] += n
        elif self._rejects and self.errors_left and not last.is_fatal:
            self._set_aside(self._rejects, last.error, feed)
        else:
            self._attempt.blame(last.error, feed)
            self._attempt.place += "" if last.is_fatal else "".join(self._remarks())
            raise last.error
        return last.pairs

    def _given(self, value: Any) -> Any:
        return snapshot(value) if self._needs_original and type(value) not in SCALAR_TYPES else value

    def _is_last(self, latest: Try, tries: int) -> bool:
        self._attempt.advance()
        return latest.error is None or latest.is_fatal or tries > self.calls.retries

    def _set_aside(self, rejects: Rejects, error: BaseException, feed: Feed) -> None:
        rejects.count += 1
        self._counts[tasks.FAILED_RECORDS] += 1
        rejects.first = rejects.first or tracebacks.describe(error, feed.place(error))
        if self.calls.keeps_failed:
            failure = tracebacks.describe(error)
            rejects.keep(feed.where(), *feed.record(), failure.message, failure.traceback)

    def _remarks(self) -> Iterator[str]:
        if self.calls.retries:
            yield f"; it was tried {self.calls.retries + 1} times"
        if self.calls.max_errors or self.calls.keeps_failed:
            yield f"; that is more than max_errors={self.calls.max_errors}"


@contextmanager
def _cancellation_as_error() -> Iterator[None]:
    """Unless the task itself is being stopped, the call has awaited something that was cancelled."""
    import asyncio

    try:
        yield
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("the call raised CancelledError") from error


def pause_after(tries: int) -> float:
    """It doubles. The jitter spreads out calls that a service has refused together."""
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(tries - 1, 32), LONGEST_PAUSE_SECONDS) * _jitter.uniform(0.5, 1)
