"""Lowers each cut to a value of the training set, as J48 does.

J48 reads the column in order, and takes a value at or below the cut if it beats the last one taken by more than the
tolerance. So of the greatest values, when they are that close together, the one that comes first in the input wins.
Each block therefore reports its few greatest values for each cut, in order of first appearance.
"""

import numpy as np

from kubereduce.tree.arrays import TOLERANCE, Floats, Ints
from kubereduce.tree.rows import Rows

CONTENDERS = 8


def contenders(rows: Rows, attributes: Ints, cuts: Floats) -> Floats:
    """A row a cut, padded with -inf."""
    found = np.empty((len(cuts), CONTENDERS))
    for attribute in np.unique(attributes):
        tested = attributes == attribute
        levels = np.concatenate([[-np.inf], rows.column(attribute).levels])
        top = np.searchsorted(levels, cuts[tested] + TOLERANCE, side="right") - 1
        top -= levels[top] - cuts[tested] >= TOLERANCE
        near = np.maximum(top[:, None] - np.arange(CONTENDERS), 0)
        order = np.argsort(rows.first_seen[attribute][near - 1], axis=1)
        found[tested] = np.take_along_axis(levels[near], order, axis=1)
    return found


def merge_contenders(earlier: Floats, later: Floats) -> Floats:
    values = np.hstack([earlier, later])
    by_value = np.argsort(-values, axis=1, kind="stable")
    descending = np.take_along_axis(values, by_value, axis=1)
    new = np.ones(values.shape, bool)
    new[:, 1:] = descending[:, 1:] != descending[:, :-1]
    kept = np.zeros(values.shape, bool)
    np.put_along_axis(kept, by_value, new & (new.cumsum(axis=1) <= CONTENDERS) & (descending > -np.inf), axis=1)
    kept_first = np.argsort(~kept, axis=1, kind="stable")[:, :CONTENDERS]
    return np.take_along_axis(np.where(kept, values, -np.inf), kept_first, axis=1)


def winners(found: Floats) -> Floats:
    taken = np.full(len(found), -np.finfo(np.float64).max)
    for values in found.T:
        with np.errstate(over="ignore"):
            taken = np.where(values - taken > TOLERANCE, values, taken)
    return taken
