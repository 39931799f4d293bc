"""Combining on the map side. Only neighbouring values of a key are ever joined, so their order survives."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import polars as pl

from kubereduce.engine.shuffle.groups import repeated_groups, unordered_groups
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import VALUE, Frame, coalesce, concat
from kubereduce.pairs.operations import earlier

_MAX_INT64 = (1 << 63) - 1

Grouped = Callable[[list[Frame] | None], Iterable[Batch]]


@dataclass
class Combiner:
    """One pass over the groups of a frame. Its results stream, since they may be far larger than the frame."""

    apply: Callable[[Iterable[Batch]], Iterable[Frame]]
    groups: Callable[..., Iterable[Batch]] = unordered_groups
    op: Any = None  # If the pass is a plain reduction, its operation.
    changes_type: bool = False  # Otherwise a key's only value has nothing to gain from the pass, and skips it.
    layouts: tuple[str, ...] | None = None  # If given, the only values that Polars may reduce.
    hot: HotKeys | None = None  # Told how often each key occurs.

    def run(self, frame: Frame) -> Iterable[Frame]:
        may_fold = self.layouts is None or frame.value_layout in self.layouts
        folded = fold_columns(frame, self.op, self.hot) if may_fold else None
        return [folded.apart_from(frame.size)] if folded else self.over(partial(self.groups, frame, hot=self.hot))

    def over(self, groups: Grouped) -> Iterator[Frame]:
        alone: list[Frame] = []
        yield from self.apply(groups(None if self.changes_type else alone))
        yield from alone


def combined(batches: Iterable[Batch], first: Combiner, again: Combiner, budget: int) -> Iterator[Frame]:
    """Apply `first` to the pairs, and `again` to its results for as long as that keeps them small."""
    held: list[Frame] = []
    size = 0
    repeats = False  # Whether a key may be held twice, which takes two passes.
    for frames in _first_passes(batches, first, budget):
        is_later_pass = bool(held)
        for frame in frames:
            held.append(frame)
            size, repeats = size + frame.size, repeats or is_later_pass
            if size > budget:  # The pass makes more than it was given, so holding on would save nothing.
                yield from _released(held, again if repeats else None)
                size, repeats, is_later_pass = 0, False, False
        del frames
        if size > budget // 2:
            held, repeats = list(_released(held, again if repeats else None)), False
            if (size := _size(held)) > budget // 4:
                yield from _released(held, None)
                size = 0
    yield from _released(held, again if repeats else None)


def _released(held: list[Frame], again: Combiner | None) -> Iterable[Frame]:
    """Empties `held`."""
    frames = again.run(concat(held)) if again else held.copy()
    held.clear()
    return frames


def _first_passes(batches: Iterable[Batch], first: Combiner, budget: int) -> Iterator[Iterable[Frame]]:
    """While every value is the same integer, as in any job that counts, only a count of each key need be kept."""
    counts: list[Frame] = []
    counted = 0
    for buffer in coalesce(batches, budget, contiguous=False):
        value = None if _is_known(first.op) else _only_value(buffer)
        if _size(counts) > budget // 2:
            counts = [_totals(counts)]
        if counts and (value != counted or (len(counts) == 1 and _size(counts) > budget // 3)):
            yield first.over(partial(repeated_groups, _totals(counts), counted))
            counts = []
        if value is None:
            yield first.run(buffer)
        else:
            lengths = buffer.grouped(pl.len().cast(pl.Int64).alias(VALUE))
            counts.append(buffer.with_table(lengths.select(buffer.table.columns)).apart_from(buffer.size))
            counted = value
            if first.hot:
                first.hot.add(counts[-1], lengths[VALUE].to_numpy())
        del buffer
    if counts:
        yield first.over(partial(repeated_groups, _totals(counts), counted))


def _totals(counts: list[Frame]) -> Frame:
    totals = counts[0] if len(counts) == 1 else fold_columns(concat(counts), operator.add)
    assert totals
    return totals


def _only_value(frame: Frame) -> int | None:
    if frame.value_layout != "int" or frame.table[VALUE].has_nulls():
        return None
    low, high = _extremes(frame)
    return low if low == high else None


def _extremes(frame: Frame) -> tuple[int, int]:
    column = frame.table.get_column(VALUE)
    return cast(tuple[int, int], (column.min(), column.max()))


def _is_known(op: Any) -> bool:
    return op is operator.add or op is min or op is max or op is earlier


def _size(frames: list[Frame]) -> int:
    return sum(frame.size for frame in frames)


def fold_columns(frame: Frame, op: Any, hot: HotKeys | None = None) -> Frame | None:
    """One value a key, computed by Polars. None unless that is certain to give what `op` itself would."""
    if (folded := _aggregate(frame, op)) is None:
        return None
    if op is operator.add and (value := _only_value(frame)) is not None:
        grouped = frame.grouped(pl.len()).with_columns((pl.col("len").cast(pl.Int64) * value).alias(VALUE))
    else:
        hot = None if hot and hot.passes_over(frame) else hot
        grouped = frame.grouped(folded, pl.len()) if hot else frame.grouped(folded)
    if hot:
        hot.add(frame.with_table(grouped), grouped["len"].to_numpy())
    return frame.with_table(grouped.select(frame.table.columns))


def fold_values(frame: Frame, op: Any) -> Frame | None:
    """Like `fold_columns`, for all values as one. The result has no key."""
    return None if (folded := _aggregate(frame, op)) is None else frame.with_table(frame.table.select(folded))


def _aggregate(frame: Frame, op: Any) -> pl.Expr | None:
    """UTF-8 sorts by code point, as Python's text does."""
    if op is earlier:
        return pl.col([name for name in frame.table.columns if name.startswith(VALUE)]).first()
    types = ("int", "float") if op is operator.add else ("int", "float", "str", "bytes", "date")
    if frame.value_layout not in types or not _is_known(op):
        return None
    column = frame.table.get_column(VALUE)
    if column.has_nulls():
        return None
    if frame.value_layout == "float":
        if (column.is_nan() | (1 / column == float("-inf"))).any():  # NaN and -0.0 depend on the order.
            return None
    elif op is operator.add:
        low, high = _extremes(frame)
        if max(-low, high) * len(column) > _MAX_INT64:
            return None
    value = pl.col(VALUE)
    return value.sum() if op is operator.add else value.min() if op is min else value.max()
