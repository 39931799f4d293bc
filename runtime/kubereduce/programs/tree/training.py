"""C4.5 as rounds of MapReduce. The coordinator holds the tree and never a row.

Workers keep no state between rounds but the cached rows. They find a row's node by walking it down the tree, which
costs less than storing it would, and lets any worker take over from a lost one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import add, itemgetter, mod

import numpy as np

import kubereduce as kr
from kubereduce.programs.tree.arrays import Ints, batches
from kubereduce.programs.tree.counts import Counts, count, first_place, merge_stream
from kubereduce.programs.tree.finishing import FinishedSubtrees, finish, parcels
from kubereduce.programs.tree.growth import may_split, split
from kubereduce.programs.tree.loading import TrainingSet
from kubereduce.programs.tree.model import Model
from kubereduce.programs.tree.nodes import ROOT, Tree, training_errors
from kubereduce.programs.tree.precision import shortest
from kubereduce.programs.tree.pruning import Course, Pruner, TrialTally, collapse, tally
from kubereduce.programs.tree.routing import Journey, paths_to
from kubereduce.programs.tree.rows import CodedRows, Column, Fragments, Table
from kubereduce.programs.tree.schema import Problem, TreeSettings
from kubereduce.programs.tree.search import Offer, best_tests
from kubereduce.programs.tree.thresholds import last_records, merge_records, thresholds

SMALL_ROWS = 50_000  # Too few to be worth sharing between workers.
FRONTIER_ENTRIES = 1 << 21  # Counts that one round may bring back to the coordinator.
OVERLAP_ENTRIES = 1 << 17  # A reducer that merges the blocks' sorted counts holds a chunk from each: this many in all.
PARTITION_ENTRIES = 1 << 18
REBASE_LEVELS = 16


class Trainer:
    def __init__(self, job: kr.Job, data: TrainingSet, settings: TreeSettings) -> None:
        self.job = job
        self.blocks = data.blocks
        self.block_sizes: list[int] = [
            size for _, size in self.blocks.map(lambda _, rows: [(None, len(rows))]).collect()
        ]
        self.problem = Problem(data.schema, settings, int(data.class_weights.sum()), data.has_missing)
        self.shared_problem = job.broadcast(self.problem)
        self.tree = Tree.of_leaves(data.class_weights[None, :])
        # The rows that growth still counts, and the nodes at which they start.
        self.open_blocks, self.open_roots = self.blocks, ROOT

    def train(self, finish_cells: int, local_rows: int | None) -> Model:
        """Subtrees of at most `local_rows` stored rows are finished in one worker. The tree does not depend on it."""
        schema, settings = self.problem.schema, self.problem.settings
        fit = max(2, finish_cells // (len(schema.attributes) + len(schema.classes) + 4))
        if local_rows is None:
            # A quarter at most, so that several workers have a subtree to finish.
            local_rows = min(fit, max(SMALL_ROWS, sum(self.block_sizes) // 4))
        small, sizes, depths = self.grow_top(local_rows)
        finished = self.finish_subtrees(small, sizes, depths, min(fit // 2, max(SMALL_ROWS, local_rows // 4)))

        errors = training_errors(self.tree.counts)
        for nodes, result in finished:
            errors[nodes] = result.errors
        collapse(self.tree, errors)
        top = len(self.tree)
        for nodes, result in finished:
            self.tree.adopt(nodes, self.tree.append(result.subtrees) + np.arange(len(nodes)))
        if settings.pruned:
            settled = np.arange(len(self.tree)) >= top
            settled[small] = True
            Pruner(self.tree, settled, self.problem, self.run_pass).prune()

        self.tree, _ = self.tree.copy(ROOT)
        self.lower_thresholds()
        return Model(schema, settings, self.tree)

    def grow_top(self, local_rows: int) -> tuple[Ints, Ints, Ints]:
        """Grows a level a round. Returns the leaves left for single workers, with their sizes and depths."""
        nodes, sizes, depth = ROOT, np.array([sum(self.block_sizes)]), 0
        left = []
        while len(nodes):
            worthwhile = may_split(self.tree.counts[nodes], depth, self.problem)
            small = worthwhile & (sizes <= local_rows)
            left.append(np.stack([nodes, sizes, np.full(len(nodes), depth)])[:, small])
            nodes, sizes = nodes[worthwhile & ~small], sizes[worthwhile & ~small]
            if depth and depth % REBASE_LEVELS == 0 and len(nodes):
                self.rebase(nodes)
            grown = [np.zeros((2, 0), np.int64)]
            for group in batches(self.offer_entries(sizes), FRONTIER_ENTRIES):
                offers = self.gather_offers(nodes[group], int(sizes[group].sum()))
                grown.append(np.stack(split(self.tree, nodes[group], offers, self.problem)))
            nodes, sizes = np.concatenate(grown, axis=1)
            depth += 1
        nodes, sizes, depths = np.concatenate(left, axis=1)
        return nodes, sizes, depths

    def rebase(self, nodes: Ints) -> None:
        """Caches the rows at the open nodes, so that a deep tree does not cost the square of its depth in walking."""
        paths = self.job.broadcast(paths_to(self.tree, nodes, self.open_roots))

        def advance(_: None, rows: CodedRows) -> Iterator[tuple[None, CodedRows]]:
            for fragments in _fragments_at(rows, *paths.value):
                columns = [Column.concatenate([column.take(fragments.row)]) for column in rows.columns]
                yield None, CodedRows(columns, fragments.weight, root=fragments.node)

        self.open_blocks, self.open_roots = self.open_blocks.map(advance).cache(), nodes

    def offer_entries(self, sizes: Ints) -> Ints:
        """A bound on the counts in the offers for nodes with so many rows."""
        classes = len(self.problem.schema.classes)
        entries = np.zeros(len(sizes), np.int64)
        for attribute in self.problem.schema.attributes:
            entries += np.minimum((attribute.branches + 1) * classes, sizes + 4 * classes)
        return entries

    def gather_offers(self, nodes: Ints, size: int) -> list[Offer]:
        """One round: blocks count; for each attribute, a reducer merges the counts and finds its best tests."""
        problem = self.shared_problem
        paths = self.job.broadcast(paths_to(self.tree, nodes, self.open_roots))
        totals = self.job.broadcast(self.tree.counts[nodes])
        attributes, classes, open_nodes = self.problem.schema.attributes, len(self.problem.schema.classes), len(nodes)
        columns = len(attributes)
        chunk_entries = max(256, OVERLAP_ENTRIES // len(self.block_sizes))

        def count_block(_: None, rows: CodedRows) -> Iterator[tuple[int, Counts]]:
            for fragments in _fragments_at(rows, *paths.value):
                labels = rows.labels().take(fragments.row)
                for index in range(columns):
                    counts = count(rows.column(index), fragments, labels, open_nodes, classes)
                    for chunk in counts.narrowed().chunks(chunk_entries):
                        yield index, chunk

        def search(index: int, chunks: Iterable[Counts]) -> Iterator[tuple[int, Offer]]:
            attribute, min_rows = problem.value.schema.attributes[index], problem.value.settings.min_rows
            yield index, best_tests(attribute, merge_stream(chunks, classes), totals.value, min_rows)

        numeric = sum(attribute.values is None for attribute in attributes)
        partitions = min(columns, 1 + size * numeric // PARTITION_ENTRIES)
        offers = self.open_blocks.map_reduce(
            count_block, search, sort_values=first_place, partitions=partitions, partitioner=mod
        )
        return [offer for _, offer in sorted(offers.collect(), key=itemgetter(0))]

    def finish_subtrees(
        self, nodes: Ints, sizes: Ints, depths: Ints, bundle_rows: int
    ) -> list[tuple[Ints, FinishedSubtrees]]:
        """One round: the nodes' rows go to reducers in bundles, the largest first so that workers end together."""
        if not len(nodes):
            return []
        order = np.argsort(-sizes, kind="stable")
        nodes = nodes[order]
        bundles = batches(sizes[order], bundle_rows)
        bundle_of = np.repeat(np.arange(len(bundles)), [len(bundle) for bundle in bundles])
        problem = self.shared_problem
        routes = self.job.broadcast((*paths_to(self.tree, nodes), bundle_of))
        roots = self.job.broadcast((self.tree.counts[nodes], depths[order]))

        def send(_: None, rows: CodedRows) -> Iterator[tuple[int, Table]]:
            paths, position, bundle_of = routes.value
            for fragments in _fragments_at(rows, paths, position):
                yield from parcels(rows, fragments, bundle_of)

        def build(bundle: int, received: Iterable[Table]) -> Iterator[tuple[int, tuple[Ints, FinishedSubtrees]]]:
            counts, depth = roots.value
            yield bundle, finish(received, counts, depth, problem.value)

        results = self.blocks.map_reduce(send, build, partitions=len(bundles), partitioner=mod).collect()
        return [(nodes[members], finished) for _, (members, finished) in results]

    def run_pass(self, course: Course) -> TrialTally:
        shared, classes = self.job.broadcast(course), len(self.problem.schema.classes)

        def tally_block(_: None, rows: CodedRows) -> Iterator[tuple[None, TrialTally]]:
            yield None, tally(shared.value, rows, classes, sees_all_rows=False)

        total: TrialTally = self.blocks.map(tally_block).reduce(add)
        return total

    def lower_thresholds(self) -> None:
        """Moves each cut down to a value of the training set. No row lies between, so this can wait until the end."""
        nodes = np.flatnonzero((self.tree.branches > 0) & ~np.isnan(self.tree.threshold))
        if not len(nodes):
            return
        tests = self.job.broadcast((self.tree.attribute[nodes], self.tree.threshold[nodes]))
        records = self.blocks.map(lambda _, rows: [(None, last_records(rows, *tests.value))]).reduce(merge_records)
        lowered = thresholds(records)
        float32 = np.array([attribute.float32 for attribute in self.problem.schema.attributes])
        self.tree.threshold[nodes] = np.where(float32[self.tree.attribute[nodes]], shortest(lowered), lowered)


def _fragments_at(rows: CodedRows, paths: Tree, position: Ints) -> Iterator[Fragments]:
    for arrived in Journey(paths, rows).leaves(Fragments.at_root(rows)):
        if len(fragments := arrived.renumbered(position)):
            yield fragments
