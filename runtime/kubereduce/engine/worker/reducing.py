"""A Grouping or a Folding, applied before the shuffle (combining, partitioning) and after it (reducing)."""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, repeat
from typing import Any

import numpy as np

from kubereduce.base.errors import ProgramError
from kubereduce.engine import vectorize
from kubereduce.engine.protocol.tasks import Fold, ReadGroups
from kubereduce.engine.shuffle.combine import Combiner, combined, fold_columns
from kubereduce.engine.shuffle.groups import Grouper, Groups, with_value_order
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import Step, checked, feeding, map_pairs, small
from kubereduce.engine.worker.checking import check_laws
from kubereduce.engine.worker.translating import Translator, is_worthwhile
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, Indexes, buffers
from kubereduce.pairs.keys import collate
from kubereduce.pairs.operations import Folding, Grouping, PairFunction
from kubereduce.pairs.rows import brief, require_pair
from kubereduce.pairs.values import ITEM_BYTES

Operation = Grouping | Folding


def combine(attempt: Attempt, operation: Operation | None, counter: str, batches: Iterable[Batch]) -> Iterable[Batch]:
    if isinstance(operation, Folding):
        merge, zero, add = operation.merge, operation.zero if operation.add else None, operation.add
        first = Combiner(
            _applier(attempt, counter, _as_reducer(operation.start), partial(vectorize.vetted_fold, merge, zero, add))
        )
        again = Combiner(
            _applier(attempt, counter, _as_reducer(operation.combine), partial(vectorize.vetted_fold, merge))
        )
        first.op, first.changes_type, again.op = None if add else merge, bool(add), merge
    elif operation and operation.combiner:
        vet = partial(vectorize.vetted_as, operation.combiner, "combine")
        first = again = Combiner(_applier(attempt, counter, _keeping_key(operation.combiner), vet))
        batches, head = _with_head(attempt, batches)
        if operation.sort_values:
            first.groups = partial(_sorted_groups, operation.sort_values)
        elif head:
            first.op = vectorize.plain_reduction(operation.combiner)
    elif operation and operation.reducer and not operation.sort_values:
        batches, head = _with_head(attempt, batches)
        op = head and vectorize.lifted(operation.reducer)
        if not head or not op or head.value_layout not in (("int",) if op is operator.add else ("int", "float", "str")):
            return batches  # A sum of floats would round differently.
        first = again = Combiner(partial(_in_python, attempt, _unchanged), op=op)
    else:
        return batches
    attempt.result.combined = True
    return combined(
        _noted(attempt, counter, first.op, batches),
        replace(first, hot=attempt.hot_keys["yielded"]),
        again,
        attempt.spill.budget,
    )


def reduce(attempt: Attempt, operation: Operation, frames: Iterable[Frame]) -> Iterator[Batch]:
    source = attempt.task.source
    assert isinstance(source, ReadGroups)
    with_check = partial(check_laws, attempt, source.code, operation, by_key=True, of_partials=True)
    # What was combined has been counted already, as it was yielded.
    hot = None if isinstance(operation, Folding) or operation.combiner else attempt.hot_keys["reduced"]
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
                yield sort(folded)
                return
        frames = chain([whole], (frame for frame, _ in chunks))
        del whole
        vet = partial(vectorize.vetted_fold, operation.merge, None if operation.add else operation.zero)
        operation = Grouping(_as_reducer(operation.finish))
    else:
        vet = partial(vectorize.vetted_as, operation.reducer, "reduce")
    if operation.sort_values:
        frames = (with_value_order(Frame.of(frame), operation.sort_values) for frame in small(frames))
    in_order = with_check(attempt.step(None, sorted_frames(frames, attempt.spill)))
    groups = Grouper(in_order, bool(operation.sort_values), hot)
    if operation.reducer:
        yield from _translated(attempt, source.counter, operation.reducer, vet)(groups)
    else:
        yield from groups.plain_frames()
    attempt.result.pairs_in = groups.pairs


def assigner(operation: Operation | None, partitions: int) -> Callable[[Frame], Indexes]:
    if not isinstance(operation, Grouping) or not (partitioner := operation.partitioner):
        return partial(partitions_of, partitions=partitions)
    try:
        inspect.signature(partitioner).bind(None, partitions)
        takes_count = True
    except (TypeError, ValueError):
        takes_count = False

    def partition_of(key: Any) -> int:
        chosen = partitioner(key, partitions) if takes_count else partitioner(key)
        if not hasattr(chosen, "__index__") or (takes_count and not 0 <= chosen < partitions):
            raise ProgramError(
                f"the partitioner returned {brief(chosen)} for the key {brief(key)}: "
                f"it must be a whole number from 0 to {partitions - 1}"
            )
        return operator.index(chosen) % partitions

    return lambda frame: np.concatenate([[partition_of(key) for key in piece.keys] for piece in small([frame])])


def fold(attempt: Attempt, folding: Folding, sink: Fold, batches: Iterable[Batch]) -> Iterator[Any]:
    """Partial results, in order, that together cover all values."""
    zero, add = (folding.zero, folding.add) if folding.add and not sink.of_partials else (None, None)
    step = Step(None, sink.counter, attempt.scopes.current, partial(vectorize.vetted_fold, folding.merge, zero, add))
    translator = Translator(attempt, [step])

    def in_columns(batch: Batch) -> Frame | None:
        if isinstance(batch, Frame) and translator.accepts(batch) and translator.columns:
            [(_, outcome)] = translator.columns.outcomes(Groups(batch.slice(0, 1), batch, np.array([len(batch)])))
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


def _translated(
    attempt: Attempt, counter: str, function: PairFunction, vet: Callable[[], Any]
) -> Callable[[Iterable[Batch]], Iterable[Batch]]:
    translator = Translator(attempt, [Step(function, counter, attempt.scopes.current, vet)])
    return partial(
        translator.run, interpret=lambda first, groups: groups if first else map_pairs(attempt, function, groups)
    )


def _applier(
    attempt: Attempt, counter: str, function: PairFunction, vet: Callable[[], Any]
) -> Callable[[Iterable[Batch]], Iterable[Frame]]:
    run = _translated(attempt, counter, function, vet)
    return lambda groups: map(Frame.of, run(groups))


def _in_python(attempt: Attempt, function: PairFunction, groups: Iterable[Batch]) -> Iterator[Frame]:
    return map(Frame.of, map_pairs(attempt, function, groups))


def _unchanged(key: Any, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(repeat(key), values)


def _with_head(attempt: Attempt, batches: Iterable[Batch]) -> tuple[Iterable[Batch], Frame | None]:
    """The same pairs, and the first of them if there are enough to be worth a look at the function."""
    least, rest = attempt.worker.vectorize_bytes, iter(batches)
    if least is None:
        return rest, None
    head, is_all = next(buffers(rest, least), (None, True))
    return chain([head] if head else [], rest), None if is_all or not is_worthwhile(attempt, least) else head


def _noted(attempt: Attempt, counter: str, op: Any, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Polars' own reductions need no translation."""
    pairs = 0
    for batch in batches:
        pairs += len(batch)
        yield batch
    if (
        op in (operator.add, min, max)
        and counter not in attempt.modes
        and is_worthwhile(attempt, 2 * ITEM_BYTES * pairs)
    ):
        attempt.modes[counter].in_columns += pairs


def _sorted_groups(sort_values: Any, frame: Frame, alone: list[Frame] | None, hot: HotKeys | None) -> Iterable[Batch]:
    return Grouper([sort(with_value_order(frame, sort_values))], ordered=True, hot=hot)


def _as_reducer(fold: Callable[[Any], Any]) -> PairFunction:
    def reducer(key: Any, values: Any) -> Iterator[tuple[Any, Any]]:
        yield key, fold(values)

    return reducer


def _keeping_key(combiner: PairFunction) -> PairFunction:
    call = checked(combiner)

    def guarded(key: Any, values: Any) -> Iterator[tuple[Any, Any]]:
        for pair in call(key, values):
            if type(pair) is not tuple or len(pair) != 2:
                require_pair(pair)
            if pair[0] is key:
                yield pair
            elif collate(pair[0]) == collate(key):
                yield key, pair[1]
            else:
                raise ProgramError(
                    f"the combiner changed the key {brief(key)} to {brief(pair[0])}: it may run any number of times, "
                    "so it must keep its key"
                )

    return guarded
