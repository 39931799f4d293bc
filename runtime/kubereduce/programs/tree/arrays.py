"""Array idioms that let one numpy call serve every node of a level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

# J48 takes numbers this close as equal. That also makes a tree independent of the order in which weights were summed.
TOLERANCE = 1e-6


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The members of the ranges end to end, and the position in `starts` of the range that each belongs to."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner], owner


def run_starts(values: NDArray[Any]) -> Flags:
    """True where a run of equal values begins."""
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def sums(index: Ints, weights: NDArray[Any], length: int) -> Floats:
    """The total weight at each index below `length`."""
    return np.bincount(index, weights, length).astype(np.float64, copy=False)


def sum_by_key(keys: Ints, key_space: int, weights: Floats, sizes: Ints | None = None) -> tuple[Ints, Floats, Ints]:
    """The distinct keys in order, each with its total weight and total size. A size is 1 unless given."""
    if key_space <= 4 * len(keys):
        size = np.bincount(keys, sizes, key_space)
        present = np.flatnonzero(size)
        return present, sums(keys, weights, key_space)[present], size[present].astype(np.int64, copy=False)
    keys, order = _sort(keys, key_space)
    starts = run_starts(keys)
    group = np.cumsum(starts) - 1
    size = np.bincount(group, None if sizes is None else sizes[order])
    return keys[starts], sums(group, weights[order], 0), size.astype(np.int64, copy=False)


def _sort(keys: Ints, key_space: int) -> tuple[Ints, Ints]:
    position_bits = len(keys).bit_length()
    if key_space.bit_length() + position_bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    # numpy's sort is several times faster than its argsort, so positions ride in the low bits.
    packed = (keys << position_bits) | np.arange(len(keys))
    packed.sort()
    return packed >> position_bits, packed & ((1 << position_bits) - 1)


def first_greatest(weights: Floats) -> Ints:
    """For each row, the first column that no later one beats by more than the tolerance."""
    return np.asarray(np.argmax(weights >= weights.max(axis=1, keepdims=True) - TOLERANCE, axis=1))


def batches(costs: Ints, budget: int) -> list[Ints]:
    """Consecutive positions, grouped so that a group costs at most `budget` plus the cost of one member."""
    if not len(costs):
        return []
    group = (np.cumsum(costs) - costs) // budget
    return np.split(np.arange(len(costs)), np.flatnonzero(run_starts(group))[1:])
