"""Runs steps on a batch in columns, and puts the pairs of the records that needed the interpreter in their places."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from polars.exceptions import PanicException

from kubereduce.engine.shuffle.groups import Groups, Values
from kubereduce.engine.vectorize import translation
from kubereduce.engine.vectorize.converting import from_column, from_layout, to_python
from kubereduce.engine.vectorize.values import Array, Later, Lists, Stream, TooLarge, Value, forced, take
from kubereduce.engine.vectorize.vetting import Untranslatable, VettedFold
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import Interpret, Step, feeding, small, traced
from kubereduce.engine.worker.racing import Race
from kubereduce.io.formats.parsed import InputBatch
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import KEY, VALUE, Frame, concat
from kubereduce.pairs.rows import Collector, Rows

_DECODE_BYTES = 256 << 10
_RACE_BYTES = 256 << 10
_FEWEST_ROWS = 16  # If even so many are too large at once, the interpreter streams what they give.
_BATCHES_AFTER_A_MISS = 3


@dataclass
class Records:
    """Some of a batch's records, in columns. The interpreter can take them too."""

    origin: InputBatch | Frame | Groups
    rows: Array
    key: Value | Later
    value: Value

    @staticmethod
    def of(batch: InputBatch | Frame | Groups) -> Records:
        rows = np.arange(len(batch))
        if isinstance(batch, InputBatch):
            return Records(
                batch, rows, Later(lambda: from_column(batch.key_column())), from_column(batch.value_column())
            )
        keys, values = (batch.heads, batch.pairs) if isinstance(batch, Groups) else (batch, batch)
        value = from_layout(VALUE, values.value_layout, values.table)
        value = Lists.of(list, batch.lengths, value) if isinstance(batch, Groups) else value
        return Records(batch, rows, Later(partial(from_layout, KEY, keys.key_layout, keys.table)), value)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def keys(self) -> list[Any]:
        return to_python(forced(self.key), len(self))

    @property
    def values(self) -> list[Any]:
        values = to_python(self.value, len(self))
        return list(map(Values, map(iter, values))) if isinstance(self.origin, Groups) else values

    def where(self, index: int) -> str:
        return self.origin.where(int(self.rows[index]))

    def whole_value(self, index: int) -> Any:
        assert isinstance(self.origin, InputBatch)
        return self.origin.value_at(int(self.rows[index]))

    @cached_property
    def weights(self) -> Array:
        """How many pairs each stands for."""
        return self.origin.lengths[self.rows] if isinstance(self.origin, Groups) else np.ones(len(self), np.int64)

    def picked(self, rows: Array) -> Records:
        return Records(
            self.origin, self.rows[rows], Later(lambda: take(forced(self.key), rows)), take(self.value, rows)
        )

    def cut(self, most: int) -> Iterator[Records]:
        if len(self) <= most:
            yield self
        else:
            yield from map(self.picked, np.array_split(np.arange(len(self)), -(-len(self) // most)))

    def for_interpreter(self) -> Iterable[Batch]:
        if not isinstance(self.origin, InputBatch) and len(self) == len(self.origin):
            return [self.origin]
        return self.cut(_DECODE_BYTES * len(self.origin) // (self.origin.size + 1) + 1)


class ColumnRunner:
    """The steps of one task that could be vetted, each with what is translated for it."""

    def __init__(self, attempt: Attempt, steps: list[Step], vetted: list[translation.Step]) -> None:
        self._attempt, self._steps, self._vetted = attempt, steps[: len(vetted)], vetted
        self._next = steps[len(vetted)] if len(vetted) < len(steps) else None  # The first that is interpreted.
        self._is_traced = any(step.needs_sources for step in steps[len(vetted) :])
        self._most_rows = 1 << 62
        self._misses, self._to_skip = 0, 0.0
        # A fold groups its values otherwise in columns, so the choice would show in the rounding of floats.
        self._may_race = not any(isinstance(each, VettedFold) for each in vetted)
        self._race: Race | None = None

    def run(self, batches: Iterable[Any], interpret: Interpret) -> Iterator[Batch]:
        outcomes = chain.from_iterable(map(self.outcomes, batches))
        for is_translated, run in groupby(outcomes, lambda each: each[1] is not None):
            if is_translated:
                made = chain.from_iterable(self._handed_on(*each) for each in run)  # type: ignore[arg-type]
                yield from interpret(len(self._steps), made)
            else:
                yield from interpret(0, chain.from_iterable(records.for_interpreter() for records, _ in run))

    def _handed_on(self, records: Records, outcome: translation.Outcome) -> Iterator[Batch]:
        for frame, behind in self._merged(records, outcome):
            if self._next:
                self._attempt.modes[self._next.counter].interpreted += len(frame)
            if not self._is_traced:
                yield frame
                continue
            for piece in small([frame]):
                yield Rows(piece.keys, piece.values, records, behind=behind[: len(piece)].tolist())
                behind = behind[len(piece) :]

    def outcomes(self, batch: InputBatch | Frame | Groups) -> Iterator[tuple[Records, translation.Outcome | None]]:
        """Its parts. Those that are better left to the interpreter have no outcome."""
        pending = self._parts(Records.of(batch))[::-1]
        while pending:
            records = pending.pop()
            if len(records) > self._most_rows:
                pending += list(records.cut(self._most_rows))[::-1]
                continue
            self._to_skip -= 1
            try:
                outcome, reason = self._tried(records) if self._to_skip < 0 else (None, "")
            except TooLarge:
                self._most_rows = len(records) // 2 + 1
                pending.append(records)
                continue
            if not outcome and reason:
                self._misses += 1
                self._to_skip = max(self._to_skip, _BATCHES_AFTER_A_MISS * (self._misses - 1))
            self._note(records, outcome, reason)
            yield records, outcome

    def _parts(self, records: Records) -> list[Records]:
        """A race starts on a little of the first batch, so that to lose it costs little."""
        if self._race or not self._may_race or records.origin.size < _RACE_BYTES or len(records) < 64:
            return [records]
        self._race = Race()
        return list(map(records.picked, np.split(np.arange(len(records)), [len(records) // 64, len(records) // 8])))

    def _tried(self, records: Records) -> tuple[translation.Outcome | None, str]:
        value = Stream.of(records.value, len(records)) if isinstance(records.origin, Groups) else records.value
        try:
            if self._race and self._race.is_lost:
                raise Untranslatable("it proved faster there")
            with self._race.lap(int(records.weights.sum())) if self._race else nullcontext():
                outcome = translation.evaluate(self._vetted, records.key, value, len(records), self._enter)
        except TooLarge:
            if len(records) > _FEWEST_ROWS:
                raise
            return None, "a few records give more than a batch can hold"
        except Untranslatable as why:
            self._to_skip = float("inf")
            return None, str(why)
        except (Exception, PanicException) as error:  # The interpreter will name the fault, if there is one.
            return None, f"the translation failed with {error!r}"
        finally:
            gc.collect(0)  # An exception's frames may hold whole columns in a cycle, too small to set this off.
        if 2 * records.weights[outcome.is_odd].sum() > records.weights.sum():
            return None, outcome.reason
        if self._race and self._race.pace is None:
            sample = records.picked(np.flatnonzero(~outcome.is_odd)[: len(records.origin) // 64 + 1])
            self._race.set_pace(self._steps, self._enter, small(sample.for_interpreter()), int(sample.weights.sum()))
        return outcome, outcome.reason

    def _enter(self, step: int) -> None:
        self._attempt.scopes.enter(self._steps[step].scope)

    def _note(self, records: Records, outcome: translation.Outcome | None, reason: str) -> None:
        first, *later = modes = [self._attempt.modes[step.counter] for step in self._steps]
        total = int(records.weights.sum())
        odd = int(records.weights[outcome.is_odd].sum()) if outcome else total
        first.in_columns, first.interpreted = first.in_columns + total - odd, first.interpreted + odd
        for mode, taken in zip(later, outcome.taken if outcome else (), strict=False):
            mode.in_columns += taken
        for mode in modes:
            mode.reason = reason if reason and (not outcome or not mode.reason) else mode.reason

    def _merged(self, records: Records, outcome: translation.Outcome) -> Iterator[tuple[Frame, Array]]:
        """Its pairs in order, with the record behind each."""
        for step, counts in zip(self._steps, outcome.counts, strict=True):
            for name, n in counts.items():
                self._attempt.step_counts[step.counter][name] += n
        frame, done = outcome.frame, 0
        for rows, behind in self._interpreted(records, np.flatnonzero(outcome.is_odd)):
            before = int(np.searchsorted(outcome.records, behind[-1]))
            if frame and before > done:
                behind = np.concatenate([outcome.records[done:before], behind])
                order = np.argsort(behind, kind="stable")
                yield concat([frame.slice(done, before), Frame.of(rows)]).take(order), behind[order]
            else:
                yield Frame.of(rows), behind
            done = before
        if frame and done < len(frame):
            yield frame.slice(done) if done else frame, outcome.records[done:]

    def _interpreted(self, records: Records, odd: Array) -> Iterable[tuple[Any, Any]]:
        """Batches of pairs, with the record behind each pair."""
        parts = list(records.picked(odd).for_interpreter()) if len(odd) else []
        stream: Iterable[tuple[Any, Any]] = zip(parts, np.split(odd, np.cumsum(list(map(len, parts)))), strict=False)
        for step in self._steps if parts else ():
            stream = self._attempt.step(step.counter, self._traced(step, stream))
        return stream

    def _traced(self, step: Step, stream: Iterable[tuple[Batch, Array]]) -> Iterator[tuple[Rows, Array]]:
        collector = Collector(self._attempt.worker.batch_pairs)
        self._attempt.scopes.enter(step.scope)
        with feeding(self._attempt) as feed:
            call = step.caller(feed)
            for batch, records in stream:
                for rows in traced(collector, map(call, *feed.open(batch)), batch):
                    yield rows, records[rows.behind]
