"""The stable sort of one frame by key."""

import numpy as np
import polars as pl

from kubereduce.shuffle.frame import Frame, Indexes


def sort_order(frame: Frame, descending: bool = False) -> Indexes:
    """The rows in key order. Rows of equal keys keep their order, in a descending sort too."""
    order = pl.arg_sort_by(frame.key_columns, descending=descending, nulls_last=descending, maintain_order=True)
    return frame.table.select(order).to_series().to_numpy()


def sort(frame: Frame, descending: bool = False) -> Frame:
    return frame.take(sort_order(frame, descending))


def dense_ranks(frame: Frame) -> Indexes:
    """For each row, the number of distinct keys that come before its key."""
    order = sort_order(frame)
    starts = frame.take(order).group_starts()
    ranks = np.empty(len(frame), np.int64)
    ranks[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(frame)))
    return ranks
