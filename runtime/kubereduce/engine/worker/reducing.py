"""A Grouping or a Folding after the shuffle, and a fold of all values."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from kubereduce.engine import vectorize
from kubereduce.engine.protocol.tasks import Fold, ReadGroups
from kubereduce.engine.shuffle.combine import fold_columns, fold_values
from kubereduce.engine.shuffle.groups import Grouper, Groups, with_value_order
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import Step, feeding, small
from kubereduce.engine.worker.checking import check_laws
from kubereduce.engine.worker.combining import lifted
from kubereduce.engine.worker.cutting import REREAD, own_records, rereads
from kubereduce.engine.worker.translating import Translator, is_worthwhile, translated
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, buffers
from kubereduce.pairs.operations import Folding, Grouping, Operation, as_reducer


def reduce(attempt: Attempt, operation: Operation, frames: Iterable[Frame]) -> Iterator[Batch]:
    source = attempt.task.source
    assert isinstance(source, ReadGroups)
    with_check = partial(check_laws, attempt, source.code, operation, by_key=True, of_partials=True)
    # What was combined has been counted already, as it was yielded.
    hot = None
    if isinstance(operation, Grouping) and not operation.combiner:
        frames, op = lifted(attempt, source.code, operation, frames)
        hot = None if op else attempt.hot_keys["reduced"]
    vet: Callable[[], Any]
    if isinstance(operation, Folding):
        chunks = buffers(frames, attempt.spill.budget)
        whole, fits = next(chunks, (None, True))
        if whole is None:
            return
        if fits and (folded := fold_columns(whole, operation.merge)):
            attempt.result.pairs_in = len(whole)
            if is_worthwhile(attempt, whole.size):
                attempt.modes[source.counter].in_columns += len(whole)
            whole = folded
            if operation.add or not operation.zero:  # Otherwise the zero is still to be applied.
                yield from own_records(attempt, [sort(folded)])
                return
        frames = chain([whole], (frame for frame, _ in chunks))
        del whole
        vet = partial(vectorize.vetted_fold, operation.merge, None if operation.add else operation.zero)
        operation = Grouping(as_reducer(operation.finish))
    else:
        vet = partial(vectorize.vetted_as, operation.reducer, "reduce")
    if operation.sort_values:
        frames = (with_value_order(Frame.of(frame), operation.sort_values) for frame in small(frames))
    lengths: list[int] = []
    in_order = sorted_frames(_measured(frames, lengths), attempt.spill)
    in_order = attempt.step(REREAD if rereads(attempt) else None, in_order)
    groups = Grouper(with_check(in_order), bool(operation.sort_values), hot)
    if operation.reducer:
        total = cache(partial(sum, lengths))  # Known once the first group is.
        own = own_records(attempt, groups, lambda: total() / groups.pairs - 1)
        yield from translated(attempt, source.counter, operation.reducer, vet)(own)
    else:
        yield from own_records(attempt, groups.plain_frames())
    attempt.result.pairs_in = groups.pairs


def _measured(frames: Iterable[Frame], lengths: list[int]) -> Iterator[Frame]:
    for frame in frames:
        lengths.append(len(frame))
        yield frame


def fold(attempt: Attempt, folding: Folding, sink: Fold, batches: Iterable[Batch]) -> Iterator[Any]:
    """Partial results, in order, that together cover all values."""
    zero, add = (folding.zero, folding.add) if folding.add and not sink.of_partials else (None, None)
    step = Step(None, sink.counter, attempt.scopes.current, partial(vectorize.vetted_fold, folding.merge, zero, add))
    translator = Translator(attempt, [step])

    def in_columns(batch: Batch) -> Frame | None:
        if not isinstance(batch, Frame):
            return None
        if not add and is_worthwhile(attempt, batch.size) and (folded := fold_values(batch, folding.merge)):
            attempt.modes[sink.counter].in_columns += len(batch)
            return folded
        if runner := translator.runner_for(batch):
            [(_, outcome)] = runner.outcomes(Groups(batch.slice(0, 1), batch, np.array([len(batch)])))
            return outcome.frame if outcome else None
        return None

    for is_folded, run in groupby(((batch, in_columns(batch)) for batch in batches), lambda each: bool(each[1])):
        if is_folded:
            yield from (folded.values[0] for _, folded in run if folded)
            continue
        with feeding(attempt) as feed:
            values = chain.from_iterable(feed.open(batch)[1] for batch in small(batch for batch, _ in run))
            for first in values:  # Once, unless there are no values.
                yield (folding.combine if sink.of_partials else folding.start)(chain([first], values))
