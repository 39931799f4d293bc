"""The state of one attempt at a task: its counters, its place in the data, and what it will report."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import cached_property
from operator import length_hint
from typing import Any, TypeVar

from kubereduce.base.context import Context, RawCounts
from kubereduce.base.errors import BadKeyInBatch, InputError
from kubereduce.base.progress import Mode
from kubereduce.base.wording import encodable
from kubereduce.capture import constants
from kubereduce.capture.checksum import checksum
from kubereduce.capture.scope import Scopes
from kubereduce.engine.protocol.messages import Assign
from kubereduce.engine.protocol.tasks import TaskResult
from kubereduce.engine.shuffle.groups import Values
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.engine.shuffle.spill import Spill
from kubereduce.engine.worker.sampling import Samples
from kubereduce.engine.worker.state import WorkerState
from kubereduce.io.storage import is_remote
from kubereduce.io.storage.shelf import new_object
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.quoting import quote_key, quote_record
from kubereduce.pairs.rows import Rows, span_of

T = TypeVar("T")


class Feed:
    """Hands records to a user's function. The position is read off the list iterator, so it costs nothing a record."""

    def __init__(self, counter: str | None = None) -> None:
        self.counter = counter  # Of its function, if that shares a step with others.
        self._batch: Batch | None = None
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._rest: Iterator[Any] = iter(())

    def open(self, batch: Batch) -> tuple[list[Any], Iterator[Any]]:
        self._batch, self._keys, self._values = batch, batch.keys, batch.values
        self._rest = iter(self._values)
        return self._keys, self._rest

    @property
    def taken(self) -> int:
        return len(self._values) - length_hint(self._rest)

    def where(self) -> str:
        """The file and position of the record at hand."""
        return self._batch.where(self.taken - 1) if self._batch and self.taken else ""

    def record(self) -> tuple[Any, Any]:
        """The pair at hand. The function may have been given only the fields that it uses."""
        key, value = self._keys[self.taken - 1], self._values[self.taken - 1]
        if self._batch and hasattr(self._batch, "whole_value") and not self._is_of_pairs:
            with suppress(InputError):
                value = self._batch.whole_value(self.taken - 1)
        return key, value

    @property
    def _is_of_pairs(self) -> bool:
        return isinstance(getattr(self._batch, "origin", self._batch), Frame) or isinstance(self._batch, Rows)

    def place(self, error: BaseException) -> str:
        if self._batch is None or not self.taken:
            return ""
        if isinstance(error, BadKeyInBatch):
            return span_of(self._batch)
        key, value, where = self._keys[self.taken - 1], self._values[self.taken - 1], self.where()
        if isinstance(value, Values):
            return f"at the key {quote_key(key)}"
        if self._is_of_pairs:
            return at_pair(key, value, where, error)
        return f"at {where}: {quote_record(self.record()[1], error)}"


def at_pair(key: Any, value: Any, where: str, error: BaseException) -> str:
    return f"at the pair ({quote_key(key)}, {quote_record(value, error)})" + (f", from {where}" if where else "")


class Attempt(Context):
    def __init__(self, assignment: Assign, worker: WorkerState) -> None:
        worker.storage.meter.pace.follow(assignment.gap)
        super().__init__()
        self.name = assignment.attempt
        self.task = assignment.task
        self.worker = worker
        budget = max(worker.buffer_bytes >> assignment.shrink, 1)
        self.spill = Spill(budget, is_local=not is_remote(worker.scratch.folder))
        self.is_short_of_memory = assignment.shrink > 0
        self.may_cut = self.task.slots > 0
        self.least_slice = 1  # The records that its steps work on at once. It is cut no finer.
        self.result = TaskResult()
        self.has_drawn = False  # Random numbers. It is noted once the task has run.
        self.constants_pickled = constants.times_pickled  # Before it ran.
        self.cleanup = ExitStack()
        self.step_counts: defaultdict[str, RawCounts] = defaultdict(lambda: defaultdict(int))
        self.key_kinds: set[tuple[str, bool, Any]] = set()
        self.hot_keys: defaultdict[str, HotKeys] = defaultdict(HotKeys)
        self.modes: defaultdict[str, Mode] = defaultdict(Mode)  # By the `counter` of the step.
        self.samples = Samples()
        self.error: BaseException | None = None
        self.interruption: BaseException | None = None  # Set by another thread, to be raised between two batches.
        self.place = ""
        self.failed_step: str | None = None  # The `counter` of the step that raised the error.
        self._feeds: list[Feed] = []
        self._ticks = 0
        self.scopes = Scopes(self.task.stream, self.task.shared_states, self.may_cut or bool(self.task.portion))
        self._broadcasts: dict[tuple[str, int], Any] = {}
        self._copying = threading.RLock()

    @cached_property
    def object_name(self) -> str:
        """Of what its sink stores. A task that is cut stores only pairs, for the task that gathers them."""
        return new_object(self.task.keeping.name) if self.task.keeping and not self.result.rest else self.name

    def advance(self) -> None:
        self._ticks += 1

    def broadcast_value(self, blob_id: str, number: int) -> Any:
        with self._copying:
            if (blob_id, number) not in self._broadcasts:
                copier = self.worker.broadcast(blob_id)
                self._broadcasts[blob_id, number], generators = copier.copy()
                self.cleanup.callback(copier.take_back, self._broadcasts[blob_id, number])
                self.scopes.reseed(generators, f"broadcast {number}")
        return self._broadcasts[blob_id, number]

    def has_changed_a_broadcast(self) -> bool:
        copies = [(own, self.worker.broadcast(blob_id).copy()[0]) for (blob_id, _), own in self._broadcasts.items()]
        return any(own is not fresh and checksum(own) != checksum(fresh) for own, fresh in copies)

    def kept(self, name: Any, version: str, fresh: Any) -> Any:
        if self.worker.cached_functions.get(name, ("",))[0] != version:
            self.worker.cached_functions[name] = version, fresh
        return self.worker.cached_functions[name][1]

    def watch(self, feed: Feed) -> None:
        self._feeds.append(feed)

    def release(self, feed: Feed) -> None:
        self._feeds.remove(feed)

    def position(self) -> Any:
        """Changes whenever the task makes progress. Another thread may ask."""
        counts = [list(counts.values()) for counts in list(self.step_counts.values())]
        return self._ticks, [feed.taken for feed in list(self._feeds)], counts

    def warn(self, message: str) -> None:
        self.result.warnings = [*(self.result.warnings or ()), encodable(message)]

    def blame(self, error: BaseException, feed: Feed | None = None) -> None:
        """Note where an error arose. The innermost step sees it first, and knows best."""
        if error is not self.error:
            self.error, self.place = error, feed.place(error) if feed else ""
            self.failed_step = feed.counter if feed else None

    def counting_for(self, counter: str | None) -> AbstractContextManager[None]:
        return self.counting(self.step_counts[counter]) if counter else nullcontext()

    def step(self, counter: str | None, items: Iterable[T]) -> Iterator[T]:
        """`items`, with its progress and its errors noted, even if the program catches them.

        What is counted while it produces an item belongs to `counter`, or to the current step if there is none.
        A function that it loads has its own state in place whenever it runs.
        """
        iterator, scope = iter(items), None
        while True:
            outer_scope = self.scopes.current
            self.scopes.enter(scope or outer_scope)
            try:
                with self.counting_for(counter):
                    item = next(iterator)
            except StopIteration:
                return
            except Exception as error:
                self.blame(error)
                if self.failed_step is None:
                    self.failed_step = counter or ""
                raise
            finally:
                scope = self.scopes.current
                self.scopes.enter(outer_scope)
            if self.interruption:
                raise self.interruption
            self._ticks += 1
            yield item
