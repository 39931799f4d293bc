"""Ranges of keys, picked out of frames that are not sorted."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from kubereduce.engine.shuffle.order import sort
from kubereduce.pairs.frame import Frame, concat
from kubereduce.pairs.rows import Rows

_SAMPLED_ROWS = 8192  # In all, give or take a factor of two.


def even_bounds(frames: Iterable[Frame], count: int) -> list[Any]:
    """The keys that would cut these frames into `count` ranges of as many pairs, or into fewer if some keys are hot."""
    sample = sort(_sampled_keys(frames))
    starts = sample.group_starts()
    chosen = starts[np.searchsorted(starts, np.arange(1, count) * len(sample) // count, side="right") - 1]
    return sample.take(np.unique(chosen[chosen > 0])).keys


def _sampled_keys(frames: Iterable[Frame]) -> Frame:
    """Evenly spaced. The spacing doubles whenever they grow too many, so their memory does not follow the input."""
    taken: list[Frame] = []
    spacing, seen = 1, 0
    for frame in frames:
        if len(rows := np.arange(-seen % spacing, len(frame), spacing)):
            taken.append(frame.only_keys().take(rows).apart_from(math.inf))
        seen += len(frame)
        while seen > 2 * _SAMPLED_ROWS * spacing:
            sample, spacing = concat(taken), 2 * spacing
            taken = [sample.take(np.arange(0, len(sample), 2)).apart_from(math.inf)]
    return concat(taken)


def is_below(frame: Frame, key: Any) -> pl.Series:
    """For each row, whether a sort would put it before this key."""
    both = concat([Frame.of(Rows([key], [None])), frame.only_keys()], contiguous=False)
    below = pl.lit(False)
    for column in map(pl.col, reversed(both.key_columns)):
        bound = column.first()
        is_less = (column < bound).fill_null(column.is_null() & bound.is_not_null())
        below = is_less | (column.eq_missing(bound) & below)
    return both.table.select(below).to_series()[1:]
