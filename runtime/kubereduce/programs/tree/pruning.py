"""Collapsing, and pessimistic pruning with subtree raising.

C4.5 decides children first. A decision needs a trial: the node's rows sent through its heaviest branch's subtree.
A pass over the rows is dear, so each makes the trials of all nodes that are ready, and of some levels above them in
the hope that nothing is raised in between. Cutting a subtree down to a leaf spoils no trial, which has counts for
every node.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from kubereduce.programs.tree.arrays import TOLERANCE, Flags, Floats, Ints, sums
from kubereduce.programs.tree.nodes import NO_NODE, Tree, training_errors
from kubereduce.programs.tree.routing import Journey, paths_to, shares
from kubereduce.programs.tree.rows import CodedRows, Fragments
from kubereduce.programs.tree.schema import Problem

COLLAPSE_SLACK = 1e-3
PRUNE_SLACK = 0.1 + TOLERANCE
NEGLIGIBLE_WEIGHT = 1e-8
LOOKAHEAD = 4  # Levels tried in one pass. It doubles while nothing is raised.
TRIAL_CELLS = 1 << 20  # But only while the trials are sure to have no more counts than this.


def collapse(tree: Tree, leaf_errors: Floats) -> Floats:
    """Cuts off subtrees that make no fewer training errors than a leaf. Returns the errors beneath each node before."""
    errors = tree.sum_of_leaves(leaf_errors)
    tree.branches[errors >= training_errors(tree.counts) - COLLAPSE_SLACK] = 0
    return errors


def estimated_errors(counts: Floats, confidence: float) -> Floats:
    """For each node as a leaf, the upper confidence limit of its errors."""
    occupied = counts.sum(axis=1) >= TOLERANCE
    weight = np.where(occupied, counts.sum(axis=1), 1.0)
    errors = training_errors(counts)
    z = NormalDist().inv_cdf(1 - confidence)

    # The normal approximation fails below one error, so there the limit is interpolated from the exact one at none.
    whole = np.maximum(errors, 1.0)
    rate = np.minimum((whole + 0.5) / weight, 1.0)
    spread = z * np.sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
    limit = weight * (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight)
    extra = np.maximum(limit - whole, 0.0)
    extra_at_none = weight * (1 - confidence ** (1 / weight))
    extra = np.where(errors < 1, extra_at_none + errors * (extra - extra_at_none), extra)
    return np.where(occupied, errors + extra, 0.0)


@dataclass
class Course:
    """What one pass sends rows through: paths to the nodes on trial, then, from node `start`, their trial subtrees."""

    tree: Tree
    detour: Ints
    start: int


def _course(tree: Tree, sources: Ints, trials: Ints, copies: Tree) -> Course:
    """Sends the rows at each source to the root, among the copies, of its trial."""
    paths, position = paths_to(tree, sources)
    start = paths.append(replace(copies, counts=copies.counts[:, :0]))
    detour = np.full(len(paths), NO_NODE)
    detour[:start] = np.where(position == NO_NODE, NO_NODE, start + trials[position])
    return Course(paths, detour, start)


@dataclass
class TrialTally:
    """What rows did in the trial subtrees: weight by leaf and class, and by node the weight that lacked its value."""

    counts: Floats
    undecided: Floats

    def __add__(self, other: "TrialTally") -> "TrialTally":
        return TrialTally(self.counts + other.counts, self.undecided + other.undecided)


def tally(course: Course, rows: CodedRows, classes: int, sees_all_rows: bool) -> TrialTally:
    size = len(course.tree)
    labels = rows.labels()
    counts, undecided = np.zeros(size * classes), np.zeros(size)
    walk = Journey(course.tree, rows, course.detour, sees_all_rows)
    for arrived in walk.leaves(Fragments.at_root(rows)):
        np.add.at(counts, arrived.node * classes + labels.take(arrived.row), arrived.weight)
    for nodes, weight in walk.undecided:
        undecided[nodes] += weight
    return TrialTally(counts.reshape(size, classes)[course.start :], undecided[course.start :])


@dataclass
class _Trials:
    """Copies of the heaviest branches of `nodes`, with the counts and shares that all the nodes' rows give them."""

    nodes: Ints
    copies: Tree
    origin: Ints  # By copied node: the node it is a copy of.
    owner: Ints  # By copied node: the position in `nodes` of its trial.
    changed: Flags  # By copied node: whether its rows may differ from those of its origin.


class Pruner:
    """Prunes a tree in place. `run_pass` tallies all training rows over a course.

    Nodes marked in `settled` were pruned already, with the rows that they have now.
    """

    def __init__(self, tree: Tree, settled: Flags, problem: Problem, run_pass: Callable[[Course], TrialTally]) -> None:
        self._tree = tree
        self._confidence = problem.settings.confidence
        self._has_missing = problem.has_missing
        self._run_pass = run_pass
        self._settled = settled | (tree.branches == 0)
        self._as_leaf = estimated_errors(tree.counts, self._confidence)
        self._as_subtree = tree.sum_of_leaves(self._as_leaf)  # Valid at settled nodes.
        self._reachable = np.zeros(len(tree), bool)
        self._reachable[np.concatenate(tree.levels())] = True

    def prune(self) -> None:
        lookahead = LOOKAHEAD
        self._decide_all(None)
        while len(waiting := self._next_to_decide(lookahead)):
            self._decide_all(self._try(waiting[self._tree.branches[self._heaviest(waiting)] > 0]))
            affordable = max(LOOKAHEAD, TRIAL_CELLS // self._tree.counts.size)
            lookahead = min(2 * lookahead, affordable) if self._settled[waiting].all() else LOOKAHEAD

    def _next_to_decide(self, levels: int) -> Ints:
        """The nodes with fewer than `levels` levels of undecided nodes beneath them."""
        undecided = np.flatnonzero(self._reachable & ~self._settled)
        above: Ints = undecided
        for _ in range(levels):
            above = self._tree.parent[above]
            above = above[above != NO_NODE]
        too_high = np.zeros(len(self._tree), bool)
        too_high[above] = True
        return undecided[~too_high[undecided]]

    def _heaviest(self, nodes: Ints) -> Ints:
        """The heaviest child of each node; the last, of equals."""
        children, family = self._tree.children(nodes)
        weight = self._tree.counts[children].sum(axis=1)
        top = np.zeros(len(nodes))
        np.maximum.at(top, family, weight)
        heavy = weight > top[family] - TOLERANCE
        heaviest = np.zeros(len(nodes), np.int64)
        np.maximum.at(heaviest, family[heavy], children[heavy])
        return heaviest

    def _try(self, nodes: Ints) -> _Trials:
        tree = self._tree
        heaviest = self._heaviest(nodes)
        copies, origin = tree.copy(heaviest)
        if self._has_missing:
            course, counted = _course(tree, nodes, np.arange(len(nodes)), copies), np.zeros_like(copies.counts)
        else:
            # The rows of the heaviest branch would land where they are, so only the others need travel.
            children, trial = tree.children(nodes)
            lighter = children != heaviest[trial]
            course, counted = _course(tree, children[lighter], trial[lighter], copies), copies.counts
        inner, family = slice(len(nodes), None), copies.parent[len(nodes) :]
        share = course.tree.share[course.start :][inner]

        # Blocks cannot know a node's new shares until all have been counted, so passes repeat with the last ones found.
        # Each makes one more level exact, and without missing values the first is the last.
        levels = copies.levels()
        for _ in levels:
            result = self._run_pass(course)
            copies.counts = copies.sum_of_leaves(counted + result.counts)
            undecided = result.undecided[family]
            found = shares(copies.counts[inner].sum(axis=1) - share * undecided, family)
            misplaced = np.abs(found - share) * undecided
            share[:] = found
            if misplaced.max() < NEGLIGIBLE_WEIGHT:
                break

        # A trial only adds weight, unless shares moved above; so otherwise equal counts mean equal rows.
        owner = np.arange(len(copies))
        shifted = np.zeros(len(copies), bool)
        shifted[inner] = np.abs(share - copies.share[inner]) * undecided > NEGLIGIBLE_WEIGHT
        for level in levels[1:]:
            owner[level] = owner[copies.parent[level]]
            shifted[level] |= shifted[copies.parent[level]]
        copies.share[inner] = share
        grew = np.abs(copies.counts - tree.counts[origin]).sum(axis=1) > NEGLIGIBLE_WEIGHT
        changed = shifted | grew
        return _Trials(nodes, copies, origin, owner, changed | copies.ancestors(np.flatnonzero(changed)))

    def _decide_all(self, trials: _Trials | None) -> None:
        """Decides, bottom up, the nodes that need no further pass."""
        tree = self._tree
        on_trial = np.full(len(tree), NO_NODE)
        if trials is not None:
            on_trial[trials.nodes] = np.arange(len(trials.nodes))
            trial_errors = estimated_errors(trials.copies.counts, self._confidence)
        while True:
            ready = self._next_to_decide(1)
            heaviest = self._heaviest(ready)
            # A heaviest branch that is a leaf would take all the rows, and so be the node as a leaf.
            trivial = tree.branches[heaviest] == 0
            decidable = trivial | (on_trial[ready] != NO_NODE)
            nodes, heaviest, trivial = ready[decidable], heaviest[decidable], trivial[decidable]
            if not len(nodes):
                return
            children, family = tree.children(nodes)
            as_subtree = sums(family, self._as_subtree[children], len(nodes))
            as_leaf = as_branch = self._as_leaf[nodes]
            if trials is not None:
                is_leaf = self._reachable[trials.origin] & (tree.branches[trials.origin] == 0)
                by_trial = sums(trials.owner, trial_errors * is_leaf, len(trials.nodes))
                as_branch = np.where(trivial, as_leaf, by_trial[on_trial[nodes]])

            cut = (as_leaf < as_subtree + PRUNE_SLACK) & (as_leaf < as_branch + PRUNE_SLACK)
            raised = ~cut & (as_branch < as_subtree + PRUNE_SLACK)
            self._as_subtree[nodes] = np.where(cut, as_leaf, as_subtree)
            self._settled[nodes[~raised]] = True
            self._unlink(children[cut[family] | (raised[family] & (children != heaviest[family]))])
            tree.branches[nodes[cut]] = 0
            if trials is not None and raised.any():
                self._raise(nodes[raised], heaviest[raised], on_trial, trials, trial_errors)

    def _raise(self, nodes: Ints, heaviest: Ints, on_trial: Ints, trials: _Trials, trial_errors: Floats) -> None:
        """Replaces nodes by their heaviest branches, and reopens whatever thereby gets other rows."""
        tree = self._tree
        tree.adopt(nodes, heaviest)
        self._reachable[heaviest] = False
        moved = np.isin(trials.owner, on_trial[nodes]) & self._reachable[trials.origin]
        origin = trials.origin[moved]
        tree.counts[origin] = trials.copies.counts[moved]
        tree.share[origin] = trials.copies.share[moved]
        self._as_leaf[origin] = trial_errors[moved]
        leaves = origin[tree.branches[origin] == 0]
        self._as_subtree[leaves] = self._as_leaf[leaves]
        self._settled[origin] = ~trials.changed[moved] | (tree.branches[origin] == 0)
        on_trial[origin] = on_trial[nodes] = NO_NODE
        on_trial[tree.ancestors(nodes)] = NO_NODE

    def _unlink(self, nodes: Ints) -> None:
        while len(nodes):
            self._reachable[nodes] = False
            nodes, _ = self._tree.children(nodes)
