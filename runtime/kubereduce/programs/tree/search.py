"""The best test on one attribute, for many nodes at once.

Entropies are kept multiplied by their weight, as sums of x log x, so that no probabilities are formed.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kubereduce.programs.tree.arrays import TOLERANCE, Flags, Floats, Ints, run_starts, sums
from kubereduce.programs.tree.counts import Counts, merge
from kubereduce.programs.tree.rows import MISSING
from kubereduce.programs.tree.schema import Attribute

MIN_GAP = 1e-5  # Numbers closer than this are never separated.
MAX_SIDE = 25  # Caps the tenth of a class that a cut must leave on each side; in J48, even below `min_rows`.
MAX_GAIN = 32  # In bits; more than any number of classes allows.
SLICE_CELLS = 1 << 17  # Entries x classes scored at a time: small enough to stay in the processor's cache.


@dataclass
class Offer:
    """What a test on one attribute would bring at each node."""

    valid: Flags
    gain: Floats
    ratio: Floats
    cut: Floats  # The midpoint of a numeric cut; NaN for a nominal test.
    outcome: Counts  # Of the valid nodes. A value is the number of a branch, or MISSING.


def best_tests(attribute: Attribute, stream: Iterable[Counts], totals: Floats, min_rows: int) -> Offer:
    """Scores an ordered stream of counts. `totals` has the weight of each node by class."""
    classes = totals.shape[1]
    if attribute.values is not None:
        pieces = list(stream)
        return _nominal_tests(pieces[0] if len(pieces) == 1 else merge(pieces, classes), totals, min_rows)
    search = _CutSearch(totals, min_rows)
    for piece in stream:
        for chunk in piece.chunks(max(1, SLICE_CELLS // classes)):
            search.feed(chunk)
    return search.offer()


def _x_log_x(weights: Floats) -> Floats:
    terms = np.where(weights < TOLERANCE, 1.0, weights)
    np.log2(terms, out=terms)
    terms *= weights
    return terms


def _disorder(weights: Floats) -> Floats:
    """Entropy times weight, of distributions that run down the first axis."""
    return np.asarray(_x_log_x(weights.sum(axis=0)) - _x_log_x(weights).sum(axis=0))


def _ratio(gain: Floats, weight: Floats, known: Floats, branch_terms: Floats) -> Floats:
    """Gain over split information, in which the missing weight is one more branch."""
    information = _x_log_x(weight) - _x_log_x(weight - known) - branch_terms
    return np.where(information < TOLERANCE, 0.0, gain * weight / np.maximum(information, TOLERANCE))


def _nominal_tests(entries: Counts, totals: Floats, min_rows: int) -> Offer:
    nodes, classes = totals.shape
    known = entries[entries.value != MISSING]
    starts = run_starts(known.node) | run_starts(known.value)
    branch_weight = sums(np.cumsum(starts) - 1, known.weight, 0)
    branch_node = known.node[starts]
    valid = sums(branch_node, branch_weight > min_rows - TOLERANCE, nodes) >= 2

    by_class = sums(known.label * nodes + known.node, known.weight, classes * nodes).reshape(classes, nodes)
    branch_terms = sums(branch_node, _x_log_x(branch_weight), nodes)
    weight = totals.sum(axis=1)
    gain = (_disorder(by_class) - branch_terms + sums(known.node, _x_log_x(known.weight), nodes)) / weight
    ratio = _ratio(gain, weight, by_class.sum(axis=0), branch_terms)
    return Offer(valid, gain, ratio, np.full(nodes, np.nan), entries[valid[entries.node]])


class _CutSearch:
    """Tries every cut of a numeric attribute, holding only running totals between chunks of its sorted counts.

    Weights here are by class, then node: sums over the classes are then sums of whole rows.
    """

    def __init__(self, totals: Floats, min_rows: int) -> None:
        nodes = len(totals)
        self.min_rows = min_rows
        self.weight = totals.sum(axis=1)
        self.totals = np.ascontiguousarray(totals.T)
        self.missing = np.zeros_like(self.totals)
        self.missing_size = np.zeros(nodes)
        self.seen = np.zeros_like(self.totals)
        self.seen_size = np.zeros(nodes)
        self.last_value = np.full(nodes, np.inf)
        self.candidates = np.zeros(nodes)
        self.gain = np.zeros(nodes)
        self.cut = np.full(nodes, np.nan)
        self.left = np.zeros_like(self.totals)
        self.left_size = np.zeros(nodes)

    def feed(self, entries: Counts) -> None:
        if (lacking := entries.value == MISSING).any():
            missing, entries = entries[lacking], entries[~lacking]
            np.add.at(self.missing, (missing.label, missing.node), missing.weight)
            np.add.at(self.missing_size, missing.node, missing.size.astype(np.float64))
        if not len(entries):
            return
        first = np.flatnonzero(run_starts(entries.node))
        last = np.append(first[1:], len(entries)) - 1
        nodes = entries.node[first]
        below = np.concatenate([[0.0], entries.value[:-1]])
        below[first] = self.last_value[nodes]
        self.last_value[nodes] = entries.value[last]

        # A group is a run of entries that no cut can separate. Each is scored for the cut just before it.
        after_gap = below + MIN_GAP < entries.value
        opens = after_gap.copy()
        opens[first] = True
        group = np.cumsum(opens) - 1
        group_start = np.flatnonzero(opens)
        heads = group[first]
        lengths = group[last] - heads + 1

        left = self._weight_before(entries, group, nodes, heads, lengths)
        known = self.totals[:, nodes] - self.missing[:, nodes]
        candidate = after_gap[group_start] & self._leaves_enough(left, known, lengths)
        self.candidates[nodes] += np.add.reduceat(candidate, heads, dtype=np.int64)
        streak = np.cumsum(run_starts(entries.label) | run_starts(entries.node), dtype=np.int64)[group_start]
        gain = _gains(left, known, self.weight[nodes], lengths, candidate, streak)
        improved, winner = _scan(gain, heads, lengths, self.gain[nodes])
        size_before = np.concatenate([[0], np.cumsum(entries.size)])
        won, entry = nodes[improved], group_start[winner]
        self.gain[won] = gain[winner]
        self.left[:, won] = left[:, winner]
        self.left_size[won] = self.seen_size[won] + size_before[entry] - size_before[first[improved]]
        self.seen_size[nodes] += size_before[last + 1] - size_before[first]
        middle = below[entry] / 2 + entries.value[entry] / 2
        self.cut[won] = np.where(middle == entries.value[entry], below[entry], middle)

    def _weight_before(self, entries: Counts, group: Ints, nodes: Ints, heads: Ints, lengths: Ints) -> Floats:
        classes, groups = len(self.totals), int(group[-1]) + 1
        within = sums(entries.label * groups + group, entries.weight, classes * groups).reshape(classes, groups)
        running = np.cumsum(within, axis=1)
        offset = self.seen[:, nodes] - running[:, heads] + within[:, heads]
        self.seen[:, nodes] = running[:, heads + lengths - 1] + offset
        running -= within
        running += np.repeat(offset, lengths, axis=1)
        return running

    def _leaves_enough(self, left: Floats, known: Floats, lengths: Ints) -> Flags:
        """Whether a cut has enough weight on both sides. J48 also demands twice as many rows, which then follows."""
        weight, left_weight = known.sum(axis=0), left.sum(axis=0)
        tenth = 0.1 * weight / len(known)
        least = np.where(tenth < self.min_rows + TOLERANCE, self.min_rows, np.minimum(tenth, MAX_SIDE))
        lighter = np.minimum(left_weight, np.repeat(weight, lengths) - left_weight)
        return np.asarray(lighter > np.repeat(least - TOLERANCE, lengths))

    def offer(self) -> Offer:
        # Choosing among many cuts flatters an attribute, so it pays for the bits that name its cut.
        gain = self.gain - np.log2(np.maximum(self.candidates, 1)) / self.weight
        valid = gain > TOLERANCE
        right = np.maximum(self.seen - self.left, 0)
        branch_terms = _x_log_x(self.left.sum(axis=0)) + _x_log_x(right.sum(axis=0))
        ratio = _ratio(gain, self.weight, self.seen.sum(axis=0), branch_terms)

        weight = np.stack([self.missing, self.left, right]).transpose(2, 0, 1)[valid]
        size = np.zeros(weight.shape, np.int64)
        size[:, :, 0] = np.stack([self.missing_size, self.left_size, self.seen_size - self.left_size], axis=1)[valid]
        cells = node, side, label = np.nonzero(weight + size)
        branch = np.array([MISSING, 0, 1])[side]
        outcome = Counts(np.flatnonzero(valid)[node], branch, label, weight[cells], size[cells])
        return Offer(valid, gain, ratio, self.cut, outcome)


def _gains(left: Floats, known: Floats, weight: Floats, lengths: Ints, candidate: Flags, streak: Ints) -> Floats:
    """The gain of each cut, or -1 for one that is no candidate or cannot beat an earlier cut of its node.

    Gain is convex along a streak of rows of one class. So the cuts inside a streak, which in a nearly pure node are
    nearly all, need scoring only if the cut at its end is the best so far.
    """
    node = np.repeat(np.arange(len(lengths)), lengths)
    before = _disorder(known)
    gain = np.full(len(node), -1.0)

    def score(cuts: Ints) -> None:
        at, below = node.take(cuts), left.take(cuts, axis=1)
        gain[cuts] = (before.take(at) - _disorder(below) - _disorder(known.take(at, axis=1) - below)) / weight.take(at)

    inside = np.zeros(len(node), bool)
    inside[1:-1] = (streak[:-2] == streak[2:]) & candidate[:-2] & candidate[1:-1] & candidate[2:]
    is_end = candidate & ~inside
    ends, inner = np.flatnonzero(is_end), np.flatnonzero(inside)
    score(ends)
    lifted = gain[ends] + MAX_GAIN * node[ends]  # One running maximum then serves all nodes.
    best_so_far = lifted > np.maximum.accumulate(lifted) - TOLERANCE
    score(inner[best_so_far[np.cumsum(is_end)[inner]]])
    return gain


def _scan(gain: Floats, heads: Ints, lengths: Ints, best_so_far: Floats) -> tuple[Ints, Ints]:
    """The segments of `gain` that improve on `best_so_far`, and the position that wins in each.

    J48 goes left to right and takes a cut only if it beats the last one taken by more than the tolerance. That is the
    first cut near the maximum, unless near ties lead up to it, in which case the scan is really made.
    """

    def first_within_tolerance_of(target: Floats) -> Ints:
        near = np.flatnonzero(gain >= np.repeat(target - TOLERANCE, lengths))
        return near[np.searchsorted(near, heads)]

    top = np.maximum.reduceat(gain, heads)
    improved = top > best_so_far + TOLERANCE
    winner = first_within_tolerance_of(top)
    contested = (first_within_tolerance_of(gain[winner]) < winner) | (gain[winner] <= best_so_far + TOLERANCE)
    for segment in np.flatnonzero(improved & contested):
        head, bar = heads[segment], float(best_so_far[segment]) + TOLERANCE
        highest = np.maximum.accumulate(gain[head : head + lengths[segment]])
        for record in highest[run_starts(highest)].tolist():
            if record > bar:
                taken, bar = record, record + TOLERANCE
        winner[segment] = head + np.searchsorted(highest, taken)
    return np.flatnonzero(improved), winner[improved]
