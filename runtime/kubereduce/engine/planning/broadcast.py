"""Whether a join sends one side to every worker instead of shuffling both.

The choice decides the order of the join's output, so it rests on the data alone. The bytes that a side takes in columns
will not do: they depend on which pairs share a batch, and so on the split size.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from kubereduce.base.sizes import MIB
from kubereduce.engine.planning import plan, sizing
from kubereduce.engine.planning.pieces import Cached
from kubereduce.engine.settings import Tuning
from kubereduce.pairs import values
from kubereduce.pairs.rows import Collector

MAX_BYTES = 32 * MIB


def candidate(node: plan.Join, tuning: Tuning) -> int | None:
    """The side that looks small enough. It cannot be one whose unmatched pairs are kept."""
    for side, is_kept in ((1, node.keep_right), (0, node.keep_left)):
        small, large = node.parents[side], sizing.size_of(node.parents[1 - side])
        size = sizing.PAIR_BYTES * small.pairs if isinstance(small, Cached) else sizing.size_of(small)
        fits = size <= sizing.PAIR_BYTES * tuning.broadcast_pairs
        if fits and not is_kept and large >= max(tuning.broadcast_over_bytes, tuning.broadcast_ratio * size):
            return side
    return None


def weigh(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[None, int]]:
    """Runs in a task, and yields the bytes of its pairs. It stops once past MAX_BYTES."""
    total = 0
    for rows in Collector().batches(iter(pairs)):
        total += values.weigh(rows.keys, MAX_BYTES) + values.weigh(rows.values, MAX_BYTES)
        if total > MAX_BYTES:
            break
    yield None, total
