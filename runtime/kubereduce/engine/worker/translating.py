"""Chooses between columns and the interpreter for each batch. A small task never even loads the rules."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from kubereduce.base.progress import AFTER_THE_INTERPRETER
from kubereduce.engine import vectorize
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import Interpret, Step, map_pairs, stops_early
from kubereduce.io.formats.parsed import InputBatch, Wanted
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows

if TYPE_CHECKING:
    from kubereduce.engine.worker.columns import ColumnRunner

_MANY_ROWS = 4096


class Translator:
    """Of neighbouring steps. Those before the first that cannot be translated run in columns as one."""

    def __init__(self, attempt: Attempt, steps: list[Step]) -> None:
        self._attempt, self._steps = attempt, steps
        self._takes_columns = False

    def fields(self) -> Wanted | None:
        """What to read of each record, where the first step is fed from files. All their batches then come here."""
        self._takes_columns = bool(self._runner)
        self._attempt.may_cut &= len(self._vetted) < len(self._steps)  # Slices of files would be interpreted.
        wanted: Wanted = "all"
        keeps_failed = any(step.guarded for step in self._steps[1:])  # What those set aside must be whole.
        for step in reversed(self._vetted[:1] if keeps_failed else self._vetted):
            wanted = vectorize.fields_of(step, later=wanted)
        return wanted if self._runner else None

    def run(self, batches: Iterable[Batch], interpret: Interpret) -> Iterator[Batch]:
        for runner, run in groupby(batches, self.runner_for):
            if runner:
                yield from runner.run(run, interpret)
            else:
                yield from interpret(0, run)

    def runner_for(self, batch: Batch) -> ColumnRunner | None:
        """None if the interpreter is to have it."""
        is_large = isinstance(batch, Frame | Groups) and is_worthwhile(self._attempt, batch.size)
        if (is_large or (self._takes_columns and isinstance(batch, InputBatch))) and self._runner:
            return self._runner
        modes, counter = self._attempt.modes, self._steps[0].counter
        if isinstance(batch, Rows) and len(batch) >= _MANY_ROWS and is_worthwhile(self._attempt, sys.maxsize):
            modes[counter].reason = modes[counter].reason or AFTER_THE_INTERPRETER
        if counter in modes and modes[counter].reason:
            modes[counter].interpreted += len(batch.pairs if isinstance(batch, Groups) else batch)
        return None

    @cached_property
    def _runner(self) -> ColumnRunner | None:
        if not self._vetted:
            return None
        from kubereduce.engine.worker.columns import ColumnRunner

        return ColumnRunner(self._attempt, self._steps, self._vetted)

    @cached_property
    def _vetted(self) -> list[Any]:
        vetted: list[Any] = []
        for place, step in enumerate(self._steps):
            self._attempt.scopes.enter(step.scope)
            try:
                found = step.vet()
            except vectorize.Untranslatable as why:
                self._attempt.modes[step.counter].reason = str(why)
                continue
            if len(vetted) == place:
                vetted.append(found)
            else:
                self._attempt.modes[step.counter].reason = AFTER_THE_INTERPRETER
        return vetted


def translated(
    attempt: Attempt, counter: str, function: Any, vet: Callable[[], Any]
) -> Callable[[Iterable[Batch]], Iterable[Batch]]:
    """One function, whose state is in place, for any number of passes."""
    translator = Translator(attempt, [Step(function, counter, attempt.scopes.current, vet)])
    return partial(translator.run, interpret=lambda done, rest: rest if done else map_pairs(attempt, function, rest))


def is_worthwhile(attempt: Attempt, size: int) -> bool:
    """`take` must not run ahead of what it needs, and a task that has run out of memory is given every chance."""
    least = attempt.worker.vectorize_bytes
    return least is not None and size >= least and not stops_early(attempt) and not attempt.is_short_of_memory
