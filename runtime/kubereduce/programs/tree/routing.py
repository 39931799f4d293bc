"""Sends rows down a tree, a level at a time, for growing, pruning and prediction alike.

Rows with missing values multiply on the way. A level that would hold too many fragments is taken in parts, depth
first, so memory stays bounded; all fragments of one node always arrive together.
"""

from collections.abc import Iterator

import numpy as np

from kubereduce.programs.tree.arrays import TOLERANCE, Floats, Ints, ranges, sums
from kubereduce.programs.tree.nodes import NO_NODE, Tree
from kubereduce.programs.tree.rows import MISSING, CodedRows, Fragments

MAX_FRAGMENTS = 1 << 20


def shares(known: Floats, family: Ints) -> Floats:
    """Each branch's part of the known weight of its family. A negligible part is none."""
    share = known / np.maximum(np.bincount(family, known)[family], TOLERANCE)
    return np.where(share > TOLERANCE, share, 0.0)


class Journey:
    """The journey of one block of rows.

    Rows that reach a node with a `detour` also start again from the node it names. `sees_all_rows` says that no other
    block exists: the tree's shares are then set from the rows as they pass, and not merely read.
    """

    def __init__(self, tree: Tree, rows: CodedRows, detour: Ints | None = None, sees_all_rows: bool = False) -> None:
        self._tree = tree
        self._rows = rows
        self._detour = detour
        self._sees_all_rows = sees_all_rows
        self.undecided: list[tuple[Ints, Floats]] = []  # Nodes, and the weight at each that lacked the tested value.

    def levels(self, fragments: Fragments) -> Iterator[Fragments]:
        """Yields the fragments after every step. The caller may split a leaf they are at, and they will go on."""
        waiting: list[tuple[Fragments, Fragments, Ints]] = []
        while True:
            if self._detour is not None:
                fragments = Fragments.concatenate([fragments, fragments.renumbered(self._detour)])
            yield fragments
            moving = fragments.where(self._tree.branches.take(fragments.node) > 0)
            if len(moving):
                waiting.append(self._test(moving))
            if not waiting:
                return
            fragments = self._arrive(waiting)

    def leaves(self, fragments: Fragments) -> Iterator[Fragments]:
        for level in self.levels(fragments):
            if len(arrived := level.where(self._tree.branches.take(level.node) == 0)):
                yield arrived

    def _test(self, moving: Fragments) -> tuple[Fragments, Fragments, Ints]:
        """Fragments that moved to a child, those that lack the value (by node), and the children these must go to."""
        tree = self._tree
        value = self._rows.values(moving.row, tree.attribute.take(moving.node))
        threshold = tree.threshold.take(moving.node)
        lacking = value == MISSING
        value[lacking] = 0
        with np.errstate(over="ignore"):
            branch = np.where(np.isnan(threshold), value, value - threshold >= TOLERANCE).astype(np.int64)
        moved = Fragments(moving.row, tree.first_child.take(moving.node) + branch, moving.weight).where(~lacking)

        stuck = np.flatnonzero(lacking)
        stuck = stuck[np.argsort(moving.node[stuck], kind="stable")]
        undecided = Fragments(moving.row[stuck], moving.node[stuck], moving.weight[stuck])
        if not len(stuck):
            return moved, undecided, stuck
        parents, position = np.unique(undecided.node, return_inverse=True)
        self.undecided.append((parents, sums(position, undecided.weight, len(parents))))
        children, family = tree.children(parents)
        if self._sees_all_rows:
            tree.share[children] = shares(sums(moved.node, moved.weight, len(tree))[children], family)
        return moved, undecided, np.sort(children[tree.share[children] > 0])

    def _arrive(self, waiting: list[tuple[Fragments, Fragments, Ints]]) -> Fragments:
        """Completes the last waiting step, or as much of it as fits."""
        moved, undecided, children = waiting.pop()
        while len(children):
            parents = self._tree.parent[children]
            first = np.searchsorted(undecided.node, parents)
            copies = np.searchsorted(undecided.node, parents, side="right") - first
            if len(children) == 1 or len(moved) + copies.sum() <= MAX_FRAGMENTS:
                source, position = ranges(first, copies)
                child = children[position]
                spread = Fragments(undecided.row[source], child, undecided.weight[source] * self._tree.share[child])
                return Fragments.concatenate([moved, spread])
            children, later = np.array_split(children, 2)
            waiting.append((moved.where(moved.node >= later[0]), undecided, later))
            moved = moved.where(moved.node < later[0])
        return moved


def paths_to(tree: Tree, nodes: Ints, roots: Ints | None = None) -> tuple[Tree, Ints]:
    """The least of a tree that leads rows to `nodes`, and for each node of it the position in `nodes`, or NO_NODE."""
    paths, origin = tree.copy(tree.roots if roots is None else roots, through=tree.ancestors(nodes))
    paths.counts = paths.counts[:, :0]
    position = np.full(len(tree), NO_NODE)
    position[nodes] = np.arange(len(nodes))
    return paths, position[origin]
