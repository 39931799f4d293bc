"""How `kr.count` and `Broadcast.value` find the task or job that they are called in."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from kubereduce.base.errors import ProgramError
from kubereduce.base.wording import encodable

Counts = dict[str, int | float]
RawCounts = defaultdict[Any, Any]  # As `count` leaves them. See `plain_counts`.


class Context:
    def __init__(self, counts: RawCounts | None = None) -> None:
        self._own = self._latest = defaultdict(int) if counts is None else counts
        self._is_left = False  # In a process that the program has forked.
        # A thread counts for the step that started it, whichever step is running meanwhile. None: it is older.
        self._of_threads: WeakKeyDictionary[threading.Thread, RawCounts | None]
        self._of_threads = WeakKeyDictionary(dict.fromkeys(threading.enumerate()))

    @contextmanager
    def counting(self, counts: RawCounts) -> Iterator[None]:
        """For the time that a step of the program runs in this thread."""
        self._adopt_threads()
        outer, earlier = this_thread.counts, self._latest
        this_thread.counts = self._latest = counts
        try:
            yield
        finally:
            self._adopt_threads()
            this_thread.counts = outer
            if earlier is not self._own:  # A pool that the step left working must still count for some step.
                self._latest = earlier

    def _adopt_threads(self) -> None:
        for thread in threading.enumerate():
            self._of_threads.setdefault(thread, self._latest)

    def count_from_thread(self, name: str, n: int | float) -> None:
        """Each thread has entries of its own, so that no update is lost and none needs a lock."""
        if self._is_left:
            raise ProgramError(
                "kr.count would be lost in a process that the program started: return the number instead"
            )
        if (counts := counts_of_call.get()) is None:
            counts = self._of_threads.get(threading.current_thread())
        else:
            self.advance()
        (self._latest if counts is None else counts)[_OfThread(name, threading.get_ident())] += n

    def advance(self) -> None:
        """Note progress that the engine cannot see for itself, so that the task is not taken for stalled."""

    def broadcast_value(self, blob_id: str, number: int) -> Any:
        raise ProgramError("a broadcast can be read only in the job that made it")

    def kept(self, name: Any, version: str, fresh: Any) -> Any:
        """What an earlier task of this process left under this name and version, or else `fresh`."""
        return fresh


class _OfThread(NamedTuple):
    name: str
    thread: int


class _Current(threading.local):
    context: Context | None = None
    counts: RawCounts | None = None


this_thread = _Current()  # Steps that take turns within one `counting` may set its counts.
# Of a call that may yet fail, which leaves its thread's unset. Coroutines share a thread, so this is no thread-local.
counts_of_call: ContextVar[RawCounts | None] = ContextVar("counts_of_call", default=None)
_of_process = [Context()]  # For threads that the program starts. Outside a job, counts go nowhere.


def current() -> Context:
    return this_thread.context or _of_process[-1]


@contextmanager
def entered(context: Context) -> Iterator[None]:
    outer = this_thread.context, this_thread.counts
    this_thread.context, this_thread.counts = context, context._own
    _of_process.append(context)
    try:
        yield
    finally:
        _of_process.remove(context)
        this_thread.context, this_thread.counts = outer


def _leave_job() -> None:
    this_thread.counts = None
    for context in _of_process[1:]:
        context._is_left = True


os.register_at_fork(after_in_child=_leave_job)


def count(name: str, n: int | float = 1) -> None:
    """Add `n` to a counter of the job. Only winning attempts count. Costs one dict update."""
    if type(n) is not int and hasattr(n, "item"):  # NumPy's numbers would wrap, or round to their own width.
        n = n.item()
    if (counts := this_thread.counts) is not None:
        counts[name] += n
    else:
        _of_process[-1].count_from_thread(name, n)


def plain_counts(counts: RawCounts) -> Counts:
    """Counts as built-in types, whatever the program passed. Other threads may be counting meanwhile."""
    totals: Counts = {}
    for key, n in counts.copy().items():
        name = encodable(str(key.name if isinstance(key, _OfThread) else key))
        totals[name] = totals.get(name, 0) + (int(n) if hasattr(n, "__index__") else float(n))
    return totals
