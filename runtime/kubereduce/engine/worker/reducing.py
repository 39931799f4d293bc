"""A Grouping or a Folding, applied before the shuffle (combining, partitioning) and after it (reducing)."""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from kubereduce.base.errors import ProgramError
from kubereduce.engine.protocol.tasks import ReadGroups
from kubereduce.engine.shuffle.combine import Combiner, combined, fold_columns
from kubereduce.engine.shuffle.groups import Grouper, with_value_order
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import checked, map_pairs, small
from kubereduce.engine.worker.checking import check_laws
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, Indexes, buffers
from kubereduce.pairs.keys import collate
from kubereduce.pairs.operations import Folding, Grouping, PairFunction
from kubereduce.pairs.rows import Rows, brief, require_pair

Operation = Grouping | Folding


def combine(attempt: Attempt, operation: Operation | None, batches: Iterable[Batch]) -> Iterable[Batch]:
    if isinstance(operation, Folding):
        first = Combiner(partial(_apply, attempt, _as_reducer(operation.start)), changes_type=bool(operation.add))
        again = Combiner(partial(_apply, attempt, _as_reducer(operation.combine)), op=operation.merge)
        first.op = None if operation.add else operation.merge
    elif operation and operation.combiner:
        first = again = Combiner(partial(_apply, attempt, _keeping_key(operation.combiner)))
        if operation.sort_values:
            first.groups = partial(_sorted_groups, operation.sort_values)
    else:
        return batches
    attempt.result.combined = True
    return combined(batches, replace(first, hot=attempt.hot_keys["yielded"]), again, attempt.spill.budget)


def reduce(attempt: Attempt, operation: Operation, frames: Iterable[Frame]) -> Iterator[Batch]:
    source = attempt.task.source
    assert isinstance(source, ReadGroups)
    with_check = partial(check_laws, attempt, source.code, operation, by_key=True, of_partials=True)
    # What was combined has been counted already, as it was yielded.
    hot = None if isinstance(operation, Folding) or operation.combiner else attempt.hot_keys["reduced"]
    if isinstance(operation, Folding):
        chunks = buffers(frames, attempt.spill.budget)
        whole, fits = next(chunks, (None, True))
        if whole is None:
            return
        if fits and (folded := fold_columns(whole, operation.merge)):
            attempt.result.pairs_in = len(whole)
            whole = folded
            if operation.add or not operation.zero:  # Otherwise the zero is still to be applied.
                yield sort(folded)
                return
        frames = chain([whole], (frame for frame, _ in chunks))
        del whole
        operation = Grouping(_as_reducer(operation.finish))
    if operation.sort_values:
        frames = (with_value_order(Frame.of(frame), operation.sort_values) for frame in small(frames))
    in_order = with_check(attempt.step(None, sorted_frames(frames, attempt.spill)))
    groups = Grouper(in_order, bool(operation.sort_values), hot)
    yield from map_pairs(attempt, operation.reducer, groups) if operation.reducer else groups.plain_frames()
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


def _apply(attempt: Attempt, function: PairFunction, groups: Iterable[Rows]) -> Iterator[Frame]:
    return map(Frame.of, map_pairs(attempt, function, groups))


def _sorted_groups(sort_values: Any, frame: Frame, alone: list[Frame] | None, hot: HotKeys | None) -> Iterable[Rows]:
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
