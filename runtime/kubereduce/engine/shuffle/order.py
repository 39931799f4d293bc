"""The stable sort of one frame by key."""

import numpy as np
import polars as pl

from kubereduce.engine.shuffle.words import WORD_BYTES, byte_lengths, words_of
from kubereduce.pairs.frame import Frame, Indexes

_FEW_ROWS = 2000  # Below this, the fixed costs of being clever are the larger part.


def sort_order(frame: Frame, descending: bool = False) -> Indexes:
    """The rows in key order. Rows of equal keys keep their order, in a descending sort too."""
    *major, least = (frame.table.get_column(name) for name in frame.key_columns)
    order = _column_order(least, descending)
    for column in reversed(major):
        order = order[_column_order(column.gather(order), descending)]
    return order


def sort(frame: Frame, descending: bool = False) -> Frame:
    """One round's output is often the next one's input, and then it is in order already."""
    first, *others = (frame.table.get_column(name) for name in frame.key_columns)
    if not others and not first.has_nulls() and first.is_sorted(descending=descending):
        return frame
    return frame.take(sort_order(frame, descending))


def dense_ranks(frame: Frame) -> Indexes:
    """For each row, the number of distinct keys that come before its key."""
    runs = frame.group_starts()  # Equal neighbours, of which sorted input has many, are ranked as one.
    heads = frame.take(runs)
    order = sort_order(heads)
    starts = heads.take(order).group_starts()
    ranks = np.empty(len(heads), np.int64)
    ranks[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(heads)))
    return np.repeat(ranks, np.diff(runs, append=len(frame)))


def _column_order(column: pl.Series, descending: bool) -> Indexes:
    """Integers sort ten times faster than text, so text sorts by eight bytes first, and in full only where they tie."""
    if column.dtype not in (pl.String, pl.Binary) or len(column) < _FEW_ROWS or column.has_nulls():
        return _polars_order(column, descending)
    text = column.cast(pl.Binary)
    shared = _shared_bytes(text)
    words, rests = words_of(column, shared, 1)[0].byteswap(), byte_lengths(text) - shared
    if rests.max() < WORD_BYTES:  # The last byte is free for the length, which tells a NUL from the padding.
        return _polars_order(pl.Series(words | rests.view(np.uint64)), descending)
    order = _polars_order(pl.Series(words), descending)
    words = words[order]
    tied = words[1:] == words[:-1]
    if not tied.any():
        return order
    text = text.gather(order)
    unresolved = tied & (text[1:] != text[:-1]).to_numpy()
    if unresolved.any():
        group = np.concatenate([[0], np.cumsum(~tied)])
        is_mixed = np.zeros(len(group), bool)
        is_mixed[group[1:][unresolved]] = True
        rows = np.flatnonzero(is_mixed[group])
        order = order.copy()
        order[rows] = order[rows][_polars_order(text.gather(rows), descending)]
    return order


def _shared_bytes(text: pl.Series) -> int:
    """The length of the prefix that all rows have."""
    low, high = text.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    return next((index for index, byte in enumerate(low) if byte != high[index]), len(low))


def _polars_order(column: pl.Series, descending: bool) -> Indexes:
    order = pl.arg_sort_by("key", descending=descending, nulls_last=descending, maintain_order=True)
    return column.to_frame("key").select(order).to_series().to_numpy()
