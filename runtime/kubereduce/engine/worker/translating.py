"""Chooses between columns and the interpreter for each batch. A small task never even loads the translator."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from kubereduce.base.progress import AFTER_THE_INTERPRETER
from kubereduce.engine import vectorize
from kubereduce.engine.protocol import tasks
from kubereduce.engine.shuffle.groups import Groups
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import Interpret, Step
from kubereduce.io.formats.parsed import Wanted
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame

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
        self._takes_columns = bool(self.columns)
        return vectorize.fields_of(self._vetted[0]) if self.columns else None

    def run(self, batches: Iterable[Batch], interpret: Interpret) -> Iterator[Batch]:
        for in_columns, run in groupby(batches, self.accepts):
            way = (
                partial(self.columns.run, interpret=interpret) if in_columns and self.columns else partial(interpret, 0)
            )
            yield from way(run)

    def accepts(self, batch: Batch) -> bool:
        is_columnar = self._takes_columns or isinstance(batch, Frame | Groups)
        if is_columnar and (self._takes_columns or is_worthwhile(self._attempt, batch.size)) and self.columns:  # type: ignore[attr-defined]
            return True
        counter = self._steps[0].counter
        if not is_columnar and len(batch) >= _MANY_ROWS and is_worthwhile(self._attempt, sys.maxsize):
            self._attempt.modes[counter].reason = self._attempt.modes[counter].reason or AFTER_THE_INTERPRETER
        if counter in self._attempt.modes and self._attempt.modes[counter].reason:
            self._attempt.modes[counter].interpreted += len(batch.pairs if isinstance(batch, Groups) else batch)
        return False

    @cached_property
    def columns(self) -> ColumnRunner | None:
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


def is_worthwhile(attempt: Attempt, size: int) -> bool:
    """`take` must not run ahead of what it needs, and a task that has run out of memory is given every chance."""
    sink, least = attempt.task.sink, attempt.worker.vectorize_bytes
    stops_early = isinstance(sink, tasks.Collect) and sink.limit is not None
    return least is not None and size >= least and not stops_early and not attempt.is_short_of_memory
