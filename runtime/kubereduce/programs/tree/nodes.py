"""A tree as parallel arrays, so that work goes level by level and no depth can overflow a stack."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from kubereduce.programs.tree.arrays import Flags, Floats, Ints, first_greatest, ranges

NO_NODE = -1
ROOT: Ints = np.zeros(1, np.int64)


@dataclass
class Tree:
    """One tree or several. A node's children are consecutive, and come after it.

    Pruning only unlinks nodes; `copy` leaves the unreachable ones behind.
    """

    parent: Ints  # NO_NODE at a root.
    first_child: Ints
    branches: Ints  # 0 at a leaf, where the other fields of a test mean nothing.
    attribute: Ints
    threshold: Floats  # NaN for a nominal test.
    share: Floats  # The part that comes here of a row that lacks the value the parent tests.
    counts: Floats  # Training weight, by node and class.

    @classmethod
    def of_leaves(cls, counts: Floats) -> Tree:
        size = len(counts)
        return cls(
            parent=np.full(size, NO_NODE),
            first_child=np.zeros(size, np.int64),
            branches=np.zeros(size, np.int64),
            attribute=np.zeros(size, np.int64),
            threshold=np.full(size, np.nan),
            share=np.ones(size),
            counts=counts,
        )

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def roots(self) -> Ints:
        return np.flatnonzero(self.parent == NO_NODE)

    def children(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The children of the nodes, and for each the position of its parent in `nodes`."""
        return ranges(self.first_child[nodes], self.branches[nodes])

    def levels(self) -> list[Ints]:
        """The reachable nodes, by depth."""
        levels = []
        nodes = self.roots
        while len(nodes):
            levels.append(nodes)
            nodes, _ = self.children(nodes)
        return levels

    def ancestors(self, nodes: Ints) -> Flags:
        found = np.zeros(len(self), bool)
        while len(nodes):
            nodes = self.parent[nodes]
            nodes = np.unique(nodes[(nodes != NO_NODE) & ~found[nodes]])
            found[nodes] = True
        return found

    def sum_of_leaves(self, values: Floats) -> Floats:
        """For each node, the sum of `values` over the leaves at or beneath it."""
        totals = values.copy()
        totals[self.branches > 0] = 0
        for nodes in reversed(self.levels()[1:]):
            np.add.at(totals, self.parent[nodes], totals[nodes])
        return totals

    def distributions(self) -> Floats:
        """Class weights by node. A branch that no training row took has its parent's."""
        empty = ~self.counts.any(axis=1)
        return self.counts[np.where(empty, self.parent, np.arange(len(self)))]

    def labels(self) -> Ints:
        return first_greatest(self.distributions())

    def copy(self, roots: Ints, through: Flags | None = None) -> tuple[Tree, Ints]:
        """The subtrees of `roots` in level order, and the node that each new one is a copy of.

        With `through`, only those nodes keep their children. Subtrees that overlap are copied once each.
        """
        branches = self.branches if through is None else self.branches * through
        levels = [roots]
        while len(levels[-1]):
            levels.append(ranges(self.first_child[levels[-1]], branches[levels[-1]])[0])
        origin = np.concatenate(levels)
        copy = Tree(*(getattr(self, field.name)[origin] for field in fields(self)))
        copy.branches = branches[origin]
        copy.link_in_level_order(len(roots))
        return copy, origin

    def link_in_level_order(self, roots: int) -> None:
        """Derives the links from `branches`, for nodes that are stored level by level."""
        self.first_child = roots + np.cumsum(self.branches) - self.branches
        self.parent = np.concatenate([np.full(roots, NO_NODE), np.repeat(np.arange(len(self)), self.branches)])

    def append(self, other: Tree) -> int:
        """Adds the nodes of another tree, unconnected, and returns the new number of its first."""
        offset = len(self)
        for field in fields(self):
            setattr(self, field.name, np.concatenate([getattr(self, field.name), getattr(other, field.name)]))
        self.first_child[offset:] += offset
        self.parent[offset:][other.parent != NO_NODE] += offset
        return offset

    def adopt(self, nodes: Ints, donors: Ints) -> None:
        """Gives each node the test and the children of its donor, which is left unreachable."""
        for array in (self.first_child, self.branches, self.attribute, self.threshold):
            array[nodes] = array[donors]
        self.parent[donors] = nodes
        children, owner = self.children(nodes)
        self.parent[children] = nodes[owner]


def training_errors(counts: Floats) -> Floats:
    """The weight that each node would misclassify as a leaf."""
    return np.asarray(counts.sum(axis=1) - counts.max(axis=1))
