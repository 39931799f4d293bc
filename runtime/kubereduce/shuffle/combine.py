"""Combining on the map side. Only neighbouring values of a key are ever joined, so their order survives."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from kubereduce.batch import Batch
from kubereduce.shuffle import layout
from kubereduce.shuffle.frame import VALUE, Frame, buffers, concat

Pass = Callable[[Frame], list[Frame]]

_MAX_INT64 = (1 << 63) - 1


def combined(batches: Iterable[Batch], first: Pass, again: Pass, budget: int) -> Iterator[Frame]:
    """Apply `first` to each buffer of pairs, and `again` to its results for as long as that keeps them small."""
    held: list[Frame] = []
    passes = 0
    for buffer, _ in buffers(batches, budget):
        held += first(buffer)
        passes += 1
        del buffer
        if _size(held) > budget // 2:
            if passes > 1:
                held, passes = again(concat(held)), 1
            if _size(held) > budget // 4:
                yield from held
                held, passes = [], 0
    yield from again(concat(held)) if held and passes > 1 else held


def _size(frames: list[Frame]) -> int:
    return sum(frame.size for frame in frames)


def fold_columns(frame: Frame, op: Any) -> Frame | None:
    """One value a key, computed by Polars. None unless that is certain to give what `op` itself would."""
    if frame.value_layout not in ("int", "float") or not any(op is known for known in (operator.add, min, max)):
        return None
    column = frame.table.get_column(VALUE)
    if column.has_nulls():
        return None
    if frame.value_layout == "float":
        if (column.is_nan() | (1 / column == float("-inf"))).any():  # NaN and -0.0 depend on the order.
            return None
    elif op is operator.add:
        low, high = frame.table.select(low=pl.col(VALUE).min(), high=pl.col(VALUE).max()).row(0)
        if max(-low, high) * len(column) > _MAX_INT64:
            return None
    value = pl.col(VALUE)
    folded = value.sum() if op is operator.add else value.min() if op is min else value.max()
    originals = [pl.col(name).first() for name in frame.table.columns if name.endswith(layout.ORIGINAL)]
    table = frame.table.lazy().group_by(frame.key_columns).agg(*originals, folded).collect(engine="streaming")
    return frame.with_table(table.select(frame.table.columns))
