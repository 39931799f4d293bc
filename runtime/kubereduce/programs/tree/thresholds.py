"""Lowers each cut to a value of the training set, as J48 does.

J48 reads the column in order, and takes a value at or below the cut if it beats the last one taken by more than the
tolerance. Only a record, a value greater than all before it, can be taken, and one that beats the previous record by
that much always is. So each block reports its last few records for each cut, and the scan is made over those.
"""

import numpy as np

from kubereduce.programs.tree.arrays import TOLERANCE, Floats, Ints
from kubereduce.programs.tree.rows import CodedRows

RECORDS = 16


def last_records(rows: CodedRows, attributes: Ints, cuts: Floats) -> Floats:
    """A row a cut, ascending, and padded on the left with -inf."""
    records = np.full((len(cuts), RECORDS), -np.inf)
    for attribute in np.unique(attributes):
        tested = np.flatnonzero(attributes == attribute)
        levels = np.concatenate([[-np.inf], rows.column(attribute).levels])
        first_seen = np.concatenate([[0], rows.first_seen[attribute]])
        top = np.searchsorted(levels, cuts[tested] + TOLERANCE, side="right") - 1
        top -= levels[top] - cuts[tested] >= TOLERANCE
        records[tested, -1] = levels[top]

        lowest = np.searchsorted(levels, levels[top] - RECORDS * TOLERANCE)
        crowded = (lowest < top) & np.isfinite(levels[top])
        for cut, low, high in zip(tested[crowded], lowest[crowded], top[crowded], strict=True):
            descending, seen = levels[high : low - 1 : -1], first_seen[high : low - 1 : -1]
            found = descending[seen == np.minimum.accumulate(seen)][:RECORDS]
            records[cut, -len(found) :] = found[::-1]
    return records


def merge_records(earlier: Floats, later: Floats) -> Floats:
    still_records = np.where(later > earlier[:, -1:], later, -np.inf)
    return np.sort(np.hstack([earlier, still_records]), axis=1)[:, -RECORDS:]


def thresholds(records: Floats) -> Floats:
    taken = np.full(len(records), -np.finfo(np.float64).max)
    for values in records.T:
        with np.errstate(over="ignore"):
            taken = np.where(values - taken > TOLERANCE, values, taken)
    return taken
