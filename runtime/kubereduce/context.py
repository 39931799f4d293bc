"""How `kr.count` and `Broadcast.value` find the task or job that they are called in."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kubereduce.errors import ProgramError

Counts = dict[str, int | float]


class Context:
    def __init__(self) -> None:
        self.counts: defaultdict[str, int | float] = defaultdict(int)

    def advance(self) -> None:
        """Note progress that the engine cannot see for itself, so that the task is not taken for stalled."""

    def broadcast_value(self, blob_id: str, number: int) -> Any:
        raise ProgramError("a broadcast can be read only in the job that made it")

    def kept(self, name: Any, version: str, fresh: Any) -> Any:
        """What an earlier task of this process left under this name and version, or else `fresh`."""
        return fresh


class _Current(threading.local):
    context: Context | None = None


_of_thread = _Current()
_of_process = [Context()]  # For threads that the program starts. Outside a job, counts go nowhere.


def current() -> Context:
    return _of_thread.context or _of_process[-1]


@contextmanager
def entered(context: Context) -> Iterator[None]:
    outer, _of_thread.context = _of_thread.context, context
    _of_process.append(context)
    try:
        yield
    finally:
        _of_process.remove(context)
        _of_thread.context = outer


class _Uncountable(defaultdict[str, int | float]):
    def __missing__(self, name: str) -> int:
        raise ProgramError("kr.count would be lost in a process that the program started: return the number instead")


def _leave_job() -> None:
    for context in _of_process[1:]:
        context.counts = _Uncountable()


os.register_at_fork(after_in_child=_leave_job)


def count(name: str, n: int | float = 1) -> None:
    """Add `n` to a counter of the job. Only winning attempts count. Costs one dict update."""
    (_of_thread.context or _of_process[-1]).counts[name] += n


def plain_counts(counts: dict[Any, Any]) -> Counts:
    """Counts as built-in types, whatever the program passed (numpy's integers, say)."""
    return {str(name): int(n) if hasattr(n, "__index__") else float(n) for name, n in counts.items()}
