"""Finishes subtrees whose rows fit in one worker: the rows are shuffled there once, and no more rounds are needed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kubereduce.programs.tree.arrays import Floats, Ints, run_starts
from kubereduce.programs.tree.growth import grow
from kubereduce.programs.tree.nodes import Tree, training_errors
from kubereduce.programs.tree.pruning import Pruner, collapse, tally
from kubereduce.programs.tree.rows import CodedRows, Column, Fragments, Table, join_tables, merge_duplicates
from kubereduce.programs.tree.schema import Problem


@dataclass
class FinishedSubtrees:
    """Subtrees after pruning, and the training errors that each made before, on which collapsing above depends."""

    subtrees: Tree
    errors: Floats


def parcels(rows: CodedRows, fragments: Fragments, bundle_of: Ints) -> Iterator[tuple[int, Table]]:
    """The rows of the fragments, by the bundle of their node, which is added as a last column."""
    bundle = bundle_of[fragments.node]
    order = np.argsort(bundle, kind="stable")
    for members in np.split(order, np.flatnonzero(run_starts(bundle[order]))[1:]):
        nodes, codes = np.unique(fragments.node[members], return_inverse=True)
        subtree = Column(codes.astype(np.min_scalar_type(len(nodes))), nodes.astype(np.float64))
        columns = [column.take(fragments.row[members]) for column in rows.columns]
        yield int(bundle[members[0]]), ([*columns, subtree], fragments.weight[members])


def finish(received: Iterable[Table], counts: Floats, depth: Ints, problem: Problem) -> tuple[Ints, FinishedSubtrees]:
    """Builds the subtrees of one bundle. `counts` and `depth` cover all bundles; returns which of them these were."""
    (*columns, subtree), weight = merge_duplicates(*join_tables(list(received)))
    rows = CodedRows(columns, weight, root=subtree.codes)
    del columns
    members = subtree.levels.astype(np.int64)

    tree = Tree.of_leaves(counts[members])
    grow(tree, rows, depth[members], problem)
    errors = collapse(tree, training_errors(tree.counts))[: len(members)]
    if problem.settings.pruned:
        classes = len(problem.schema.classes)
        Pruner(
            tree,
            settled=np.zeros(len(tree), bool),
            problem=problem,
            run_pass=lambda course: tally(course, rows, classes, sees_all_rows=True),
        ).prune()
    return members, FinishedSubtrees(tree.copy(tree.roots)[0], errors)
