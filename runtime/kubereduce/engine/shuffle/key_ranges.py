"""Ranges of keys, picked out of frames that are not sorted."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from kubereduce.engine.shuffle.order import sort
from kubereduce.pairs.frame import Frame, concat
from kubereduce.pairs.rows import Rows

_SAMPLED_ROWS = 512  # Of a frame.


def even_bounds(frames: Iterable[Frame], count: int) -> list[Any]:
    """The keys that would cut these frames into `count` ranges of as many pairs, or into fewer if some keys are hot."""
    sample = sort(concat(list(map(_some_keys, frames))))
    starts = sample.group_starts()
    chosen = starts[np.searchsorted(starts, np.arange(1, count) * len(sample) // count, side="right") - 1]
    return sample.take(np.unique(chosen[chosen > 0])).keys


def _some_keys(frame: Frame) -> Frame:
    return frame.only_keys().take(np.arange(0, len(frame), len(frame) // _SAMPLED_ROWS + 1)).apart_from(frame.size)


def is_below(frame: Frame, key: Any) -> pl.Series:
    """For each row, whether a sort would put it before this key."""
    both = concat([Frame.of(Rows([key], [None])), frame.only_keys()], contiguous=False)
    below = pl.lit(False)
    for column in map(pl.col, reversed(both.key_columns)):
        bound = column.first()
        is_less = (column < bound).fill_null(column.is_null() & bound.is_not_null())
        below = is_less | (column.eq_missing(bound) & below)
    return both.table.select(below).to_series()[1:]
