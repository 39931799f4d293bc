"""A Grouping or a Folding before the shuffle: what combines its pairs, and what partitions them."""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np

from kubereduce.base.errors import ProgramError
from kubereduce.engine import vectorize
from kubereduce.engine.protocol.tasks import Partition, Recombine
from kubereduce.engine.shuffle.combine import Combiner, combined
from kubereduce.engine.shuffle.groups import Grouper, with_value_order
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.engine.worker.calling import checked, map_pairs, small
from kubereduce.engine.worker.translating import is_worthwhile, translated
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, Indexes, coalesce
from kubereduce.pairs.keys import collate
from kubereduce.pairs.operations import Folding, Grouping, Operation, PairFunction, as_reducer
from kubereduce.pairs.rows import brief, require_pair
from kubereduce.pairs.values import ITEM_BYTES

B = TypeVar("B", bound=Batch)

# The values that a reducer's own operation combines unasked. A sum of floats would round differently.
_LIFTED: dict[Any, tuple[str, ...]] = {
    operator.add: ("int",),
    min: ("int", "float", "str"),
    max: ("int", "float", "str"),
}


def combine(
    attempt: Attempt, operation: Operation | None, sink: Partition, batches: Iterable[Batch]
) -> Iterable[Batch]:
    counter = sink.counter

    def combiner(function: PairFunction, vet: Callable[[], Any], op: Any = None) -> Combiner:
        run = translated(attempt, counter, function, vet)
        return Combiner(lambda groups: map(Frame.of, run(groups)), op=op)

    if isinstance(operation, Folding):
        merge, add = operation.merge, operation.add
        first = again = combiner(as_reducer(operation.combine), partial(vectorize.vetted_fold, merge), merge)
        if add and not isinstance(sink, Recombine):
            first = combiner(as_reducer(operation.start), partial(vectorize.vetted_fold, merge, operation.zero, add))
            first.changes_type = True
    elif operation and operation.combiner:
        vet = partial(vectorize.vetted_as, operation.combiner, "combine")
        first = again = combiner(_keeping_key(operation.combiner), vet)
        batches, head = _with_head(attempt, batches)
        if operation.sort_values:
            first.groups = partial(_sorted_groups, operation.sort_values)
        elif head and is_worthwhile(attempt, head.size):
            first.op = vectorize.plain_reduction(operation.combiner)
    elif operation and sink.code:
        batches, op = lifted(attempt, sink.code, operation, batches)
        if not op:
            return batches
        unchanged = partial(map_pairs, attempt, _unchanged)
        first = again = Combiner(lambda groups: map(Frame.of, unchanged(groups)), op=op, layouts=_LIFTED[op])
    else:
        return batches
    attempt.result.combined = True
    if isinstance(sink, Recombine):
        return combined(batches, again, again, attempt.spill.budget)
    batches = _noted(attempt, counter, batches) if any(first.op is op for op in _LIFTED) else batches
    return combined(batches, replace(first, hot=attempt.hot_keys["yielded"]), again, attempt.spill.budget)


def lifted(attempt: Attempt, code: str, grouping: Grouping, batches: Iterable[B]) -> tuple[Iterable[B | Frame], Any]:
    """The same pairs, and the reducer's own operation if that is to combine them."""
    may_lift = attempt.worker.vectorize_bytes is not None and not grouping.sort_values
    known = attempt.worker.reductions
    if may_lift and code not in known:
        known[code] = grouping.reducer and vectorize.lifted(grouping.reducer)
    if not may_lift or not (op := known[code]):
        return batches, None
    pairs, head = _with_head(attempt, batches)
    return pairs, op if head and head.value_layout in _LIFTED[op] else None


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


def _unchanged(key: Any, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(repeat(key), values)


def _with_head(attempt: Attempt, batches: Iterable[B]) -> tuple[Iterable[B | Frame], Frame | None]:
    """The same pairs, and the first of them."""
    head = next(coalesce(rest := iter(batches), min(attempt.worker.vectorize_bytes or 1, attempt.spill.budget)), None)
    return chain([head] if head else [], rest), head


def _noted(attempt: Attempt, counter: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Polars' own reductions need no translation."""
    pairs = 0
    for batch in batches:
        pairs += len(batch)
        yield batch
    if counter not in attempt.modes and is_worthwhile(attempt, 2 * ITEM_BYTES * pairs):
        attempt.modes[counter].in_columns += pairs


def _sorted_groups(sort_values: Any, frame: Frame, alone: list[Frame] | None, hot: HotKeys | None) -> Iterable[Batch]:
    return Grouper([sort(with_value_order(frame, sort_values))], ordered=True, hot=hot)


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
