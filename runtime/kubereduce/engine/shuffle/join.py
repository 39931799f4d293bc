"""Joins of frames. Output is in key order, then left order, then right order, and never has to fit in memory."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kubereduce.base.sizes import MIB
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.engine.shuffle.merge import Cursor, frontiers
from kubereduce.engine.shuffle.order import dense_ranks
from kubereduce.engine.shuffle.spill import Spill
from kubereduce.pairs import layout
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import KEY, Frame, Indexes, buffers, concat
from kubereduce.pairs.keys import collate, kind_of
from kubereduce.pairs.rows import Rows
from kubereduce.pairs.values import ITEM_BYTES

_OUTPUT_BYTES = 2 * MIB
_MISSING = -1


def merge_join(
    lefts: Iterable[Frame], rights: Iterable[Frame], keep_left: bool, keep_right: bool, spill: Spill
) -> Iterator[Batch]:
    """Join two sorted streams. `keep_left` and `keep_right` keep the pairs of that side that have no match."""
    left, right = Cursor(lefts), Cursor(rights)
    if left.has_all() and right.has_all():
        yield from _match_sorted(left.head, right.head, keep_left, keep_right)
        return
    for rank in frontiers([left, right]):
        yield from _match_sorted(left.take_below(rank), right.take_below(rank), keep_left, keep_right)
        # One key may have any number of rows on both sides.
        left_rows, right_rows = left.take_equal(rank), right.take_equal(rank)
        first_left = next(left_rows, None)
        if first_left and rank != collate(None):
            yield from _join_one_key(chain([first_left], left_rows), right_rows, keep_left, spill)
            continue
        for frame in chain([first_left], left_rows):
            yield from _match_sorted(frame, None, keep_left, keep_right)
        for frame in right_rows:
            yield from _match_sorted(None, frame, keep_left, keep_right)


def _join_one_key(lefts: Iterable[Frame], rights: Iterable[Frame], keep_left: bool, spill: Spill) -> Iterator[Batch]:
    chunks = buffers(rights, spill.budget // 2)
    first, fits = next(chunks, (None, True))
    if fits or first is None:
        for frame in lefts:
            yield from _match_sorted(frame, first, keep_left, False)
        return
    spans = spill.write_frames(chain([first], (frame for frame, _ in chunks)))
    for frame in lefts:
        for row in range(len(frame)):
            for right in spill.read_frames(spans):
                yield from _match_sorted(frame.slice(row, row + 1), right, False, False)


def _match_sorted(left: Frame | None, right: Frame | None, keep_left: bool, keep_right: bool) -> Iterator[Batch]:
    if left and right:
        yield from match(left, right, keep_left, keep_right)
    elif (lone := left or right) and (keep_left if left else keep_right):
        for piece in lone.pieces(_OUTPUT_BYTES):
            yield piece.with_values_of([piece, piece.only_keys()][:: 1 if left else -1])


def match(
    left: Frame, right: Frame, keep_left: bool, keep_right: bool, swap: bool = False, hot: HotKeys | None = None
) -> Iterator[Batch]:
    """Join two frames in the order of `left`, which need not be sorted unless `keep_right` is set. `right` is sorted.

    With `swap`, values come out as `(right, left)`. `hot` is told of the keys of `left`.
    """
    keys = concat([left.only_keys(), right.only_keys()])
    ranks = dense_ranks(keys)
    left_ranks, right_ranks = ranks[: len(left)], ranks[len(left) :]
    if hot:
        hot.add_ranked(left, left_ranks)
    none_rank = 0 if keys.rank(int(ranks.argmin())) == collate(None) else _MISSING
    right_counts = np.bincount(right_ranks, minlength=int(ranks.max()) + 1)
    matches = np.where(left_ranks == none_rank, 0, right_counts[left_ranks])

    # The plan has an entry for each kept row: a left row, the first right row, and how many pairs they make.
    left_rows = np.arange(len(left)) if keep_left else np.flatnonzero(matches)
    first_right = np.where(matches, (right_counts.cumsum() - right_counts)[left_ranks], _MISSING)[left_rows]
    counts = np.maximum(matches[left_rows], 1)
    if keep_right:
        in_left = np.bincount(left_ranks, minlength=len(right_counts))[right_ranks] > 0
        lone = np.flatnonzero(~in_left | (right_ranks == none_rank))
        at = np.searchsorted(left_ranks[left_rows], right_ranks[lone], side="right")
        left_rows, first_right = np.insert(left_rows, at, _MISSING), np.insert(first_right, at, lone)
        counts = np.insert(counts, at, 1)

    ends = counts.cumsum()
    total = int(counts.sum())
    sides = [left.without_keys(), right.without_keys()]
    step = _OUTPUT_BYTES // (left.size // len(left) + right.size // len(right)) + 1
    start, width = 0, step
    while start < total:
        stop = min(start + width, total)
        if total == len(ends):
            rows = [left_rows[start:stop], first_right[start:stop]]
        else:
            positions = np.arange(start, stop)
            entries = np.searchsorted(ends, positions, side="right")
            rows = [left_rows[entries], first_right[entries] + positions - (ends[entries] - counts[entries])]
        # Of equal keys, such as 1 and 1.0, the one that comes out on the left gives the spelling.
        spelled_by_right = rows[1] != _MISSING if swap else rows[0] == _MISSING
        key_rows = np.where(spelled_by_right, len(left) + rows[1], rows[0])
        taken = _taken([keys, *sides], [key_rows, *rows], 2 * _OUTPUT_BYTES if width > 1 else math.inf)
        if not taken:  # A large row may match many times.
            width //= 2
            continue
        joined = _paired(taken[0], list(zip(taken[1:], rows, strict=True))[:: -1 if swap else 1])
        share = max(left.size + right.size, _OUTPUT_BYTES) * len(joined) / total
        yield joined.apart_from(share) if isinstance(joined, Frame) else joined
        start, width = stop, min(2 * width, step)


def _taken(frames: list[Frame], rows: list[Indexes], max_bytes: float) -> list[Frame] | None:
    """The rows that are not missing, or None if they are too large. Lists are weighed before they are copied."""
    wanted = [(frame, each[each != _MISSING]) for frame, each in zip(frames, rows, strict=True)]
    if ITEM_BYTES * sum(frame.list_items[each].sum() for frame, each in wanted) > max_bytes:
        return None
    taken = [frame.take(each) for frame, each in wanted]
    return taken if sum(frame.size for frame in taken) <= max_bytes else None


def _paired(keys: Frame, sides: list[tuple[Frame, Indexes]]) -> Batch:
    """A side is the rows that were asked for, after a frame of those that are not missing. Only scalars can be null."""
    if all(len(side) == len(keys) or side.value_layout in layout.DTYPES for side, _ in sides):
        return keys.with_values_of(
            [side if len(side) == len(keys) else _with_nulls(side, rows) for side, rows in sides]
        )
    return Rows(keys.keys, list(zip(*(_values_at(side, rows) for side, rows in sides), strict=True)))


def _with_nulls(taken: Frame, rows: Indexes) -> Frame:
    is_present = rows != _MISSING
    return taken.with_table(pl.concat([taken.table.clear(1), taken.table])).take(is_present.cumsum() * is_present)


def _values_at(taken: Frame, rows: Indexes) -> list[Any]:
    found = iter(taken.values)
    return [next(found) if is_present else None for is_present in (rows != _MISSING).tolist()]


def key_kinds(frame: Frame) -> set[Any]:
    """The kinds of key in a frame, None aside."""
    columns = [frame.table.get_column(name) for name in frame.key_columns]
    if any(leaf == layout.COLLATED for _, leaf in layout.leaves(KEY, frame.key_layout)):
        return set(map(kind_of, frame.keys)) - {"None"}
    # Rows of a typed frame differ in kind only by their nulls, so the fullest row speaks for all.
    present = [column.is_not_null().to_numpy() for column in columns if column.has_nulls()]
    fullest = int(np.sum(present, axis=0).argmax()) if present else 0
    return {kind_of(frame.slice(fullest, fullest + 1).keys[0])} - {"None"}
