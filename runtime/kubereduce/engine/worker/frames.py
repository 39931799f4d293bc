"""Calling a function of frames, and the survey beforehand that gives all of its frames one schema."""

import hashlib
import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from kubereduce.base.errors import InputError, ProgramError
from kubereduce.engine.protocol import tasks
from kubereduce.engine.worker import cutting
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import small
from kubereduce.io.formats.parsed import InputBatch
from kubereduce.io.formats.reading import Heads
from kubereduce.io.formats.rows import TooSparse, records_frame
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.calls import Batcher, FramesToCall
from kubereduce.pairs.columns import Draft
from kubereduce.pairs.conforming import FrameMisfit, Schema, conformed, declared_schema
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.returned import Returned
from kubereduce.pairs.rows import brief, span_of
from kubereduce.pairs.survey import Survey
from kubereduce.pairs.tables import handed_on, widened

MAX_COLUMNS = 10_000
_COLUMNS_OF_PAIRS = (
    "after any step but read, a frame has the columns key and value, and frame.unnest('value') gives a record's fields"
)

Surveys = dict[str, Survey]  # By group. There is only one, unless files keep their own columns.


class Surveyor:
    def __init__(self, attempt: Attempt, by_file: bool) -> None:
        self._attempt = attempt
        self._by_file = by_file
        self._surveys: Surveys = {}

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            for piece in small([batch]):
                for draft in _drafts(piece):
                    self.add({_group(batch, self._by_file): Survey.of(draft, isinstance(batch, Heads))})
            yield batch

    def watch_returned(self, batches: Iterable[Batch]) -> Iterator[Frame]:
        """By their columns' types, which say more than their values: text that is all null is still text."""
        for batch in batches:
            assert isinstance(batch, Returned)
            table = widened(handed_on(batch.table))
            self.add({"": Survey.of(Draft(dict(table.to_dict()), table.height, of_pairs=False))})
            yield batch.encoded.apart_from(math.inf)

    def add(self, surveys: Surveys) -> None:
        for group, survey in surveys.items():
            self._surveys[group] = pooled = self._surveys[group] | survey if group in self._surveys else survey
            if len(pooled.columns) > MAX_COLUMNS and not pooled.is_sample:
                raise InputError(
                    f"the records have over {MAX_COLUMNS:,} different fields between them, too sparse for a frame: "
                    "name those that you need with schema=, or use map rather than map_batches"
                )

    def findings(self) -> Iterator[bytes]:
        """As a block of one pair. Its digest goes in the report, so that equal findings need no merging."""
        block = pickle.dumps(([None], [self._surveys]))
        self._attempt.result.survey = hashlib.sha256(block).digest()[:12] if self._surveys else None
        yield block


def map_frames(attempt: Attempt, step: tasks.MapFrames, batches: Iterable[Batch], as_returned: bool) -> Iterator[Batch]:
    """With `as_returned`, the results stay the tables that they are."""
    function = attempt.worker.mapper(step.code)
    all_calls = _calls(attempt, step, batches)
    for calls in cutting.own_records(attempt, all_calls) if step is attempt.task.steps[0] else all_calls:
        for number in range(len(calls)):
            with _blaming(attempt, calls.origins[-1], partial(calls.place, number)):
                returned = function(calls.frame(number))
                attempt.advance()
                if returned is not None and (table := _as_table(returned)).height:
                    result = Returned(table, calls.origins[-1])
                    yield result if as_returned else result.encoded.apart_from(calls.held_bytes)
        del calls


def _calls(attempt: Attempt, step: tasks.MapFrames, batches: Iterable[Batch]) -> Iterator[FramesToCall]:
    schemas = _schemas(attempt, step)
    batcher = Batcher(step.batch_size if isinstance(step, tasks.MapFewRows) else None)
    for batch in batches:
        with _blaming(attempt, batch, partial(span_of, batch)):
            yield from batcher.add(_frames(attempt, step, batch, schemas), batch)
    yield from batcher.rest()


@contextmanager
def _blaming(attempt: Attempt, origin: Batch, place: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        attempt.blame(error)
        attempt.place = place()
        if isinstance(error, pl.exceptions.ColumnNotFoundError) and not isinstance(origin, InputBatch):
            attempt.place = "; ".join(filter(None, [attempt.place, _COLUMNS_OF_PAIRS]))
        raise


def _schemas(attempt: Attempt, step: tasks.MapFrames) -> dict[str, Schema]:
    if step.declared:
        return {"": declared_schema(attempt.worker.load(step.declared))}
    if step.survey:
        [(_, [surveys])] = map(pickle.loads, attempt.worker.scratch.read([step.survey]))
        return {group: survey.schema() for group, survey in surveys.items()}
    return {}


def _frames(
    attempt: Attempt, step: tasks.MapFrames, batch: Batch, schemas: dict[str, Schema]
) -> Iterator[pl.DataFrame]:
    if (schema := schemas.get(_group(batch, step.by_file))) is None:
        yield _table(batch)
        return
    if not isinstance(batch, InputBatch) and schema.keys().isdisjoint(("key", "value")):
        raise ProgramError(f"pairs have the columns key and value, but the schema names {brief(list(schema))}")
    try:
        for draft in _drafts(batch):
            yield from conformed(draft, schema)
    except FrameMisfit as error:
        advice = "the input's files disagree, so give the column a wider type with schema="
        if step.declared:
            advice = "change schema=, or give a CSV column its type with types="
        raise ProgramError(f"{error}: {advice}; pl.Object holds anything") from None


def _group(batch: Batch, by_file: bool) -> str:
    return repr(batch.shape) if by_file and isinstance(batch, InputBatch) else ""


def _table(batch: Batch) -> pl.DataFrame:
    if isinstance(batch, InputBatch):
        return batch.frame()
    assert isinstance(batch, Returned)
    return handed_on(batch.table)


def _drafts(batch: Batch) -> Iterable[Draft]:
    if not isinstance(batch, (InputBatch, Returned)):
        return [Frame.of(batch).draft()]
    try:
        return [Draft.of_table(_table(batch))]
    except TooSparse:
        return _halves(batch.values)


def _halves(records: list[Any]) -> Iterator[Draft]:
    for half in (records[: len(records) // 2], records[len(records) // 2 :]):
        try:
            table = records_frame(half)
        except TooSparse:
            yield from _halves(half)
        else:
            yield Draft.of_table(table)


def _as_table(returned: Any) -> pl.DataFrame:
    table = returned.collect() if isinstance(returned, pl.LazyFrame) else returned
    if not isinstance(table, pl.DataFrame):
        raise ProgramError(f"a map_batches function must return a Polars frame, not a {type(table).__name__}")
    if sorted(table.columns) != ["key", "value"]:
        raise ProgramError(f"a map_batches function must return the columns key and value, not {brief(table.columns)}")
    return table
