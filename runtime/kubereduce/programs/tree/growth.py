"""Chooses among the attributes' offers and splits leaves. The coordinator and the workers grow by the same rules."""

from collections.abc import Sequence

import numpy as np

from kubereduce.programs.tree.arrays import TOLERANCE, Flags, Floats, Ints, sums
from kubereduce.programs.tree.counts import Counts, count
from kubereduce.programs.tree.nodes import NO_NODE, Tree, training_errors
from kubereduce.programs.tree.routing import Journey, shares
from kubereduce.programs.tree.rows import MISSING, CodedRows, Fragments
from kubereduce.programs.tree.schema import Problem
from kubereduce.programs.tree.search import Offer, best_tests

AVERAGE_SLACK = 1e-3
MANY_VALUES = 0.3  # Declared values per training row.
NO_ATTRIBUTE = -1


def may_split(counts: Floats, depth: Ints | int, problem: Problem) -> Flags:
    settings = problem.settings
    worthwhile = (counts.sum(axis=1) >= 2 * settings.min_rows - TOLERANCE) & (training_errors(counts) >= TOLERANCE)
    allowed = settings.max_depth is None or depth < settings.max_depth
    return np.asarray(worthwhile & allowed & bool(problem.schema.attributes))


def choose_attributes(offers: Sequence[Offer], problem: Problem) -> Ints:
    """For each node, the attribute of highest gain ratio among those of at least average gain, or NO_ATTRIBUTE."""
    many = MANY_VALUES * problem.training_rows - TOLERANCE
    ordinary = [attribute.values is None or len(attribute.values) < many for attribute in problem.schema.attributes]
    averaged = [offer for offer, counted in zip(offers, ordinary, strict=True) if counted] or offers
    voters = np.sum([offer.valid for offer in averaged], axis=0)
    average = np.sum([offer.gain * offer.valid for offer in averaged], axis=0) / np.maximum(voters, 1)

    chosen = np.full(len(voters), NO_ATTRIBUTE)
    best = np.zeros(len(voters))
    for attribute, offer in enumerate(offers):
        better = offer.valid & (voters > 0) & (offer.gain >= average - AVERAGE_SLACK) & (offer.ratio > best + TOLERANCE)
        chosen[better], best[better] = attribute, offer.ratio[better]
    return chosen


def split(tree: Tree, nodes: Ints, offers: Sequence[Offer], problem: Problem) -> tuple[Ints, Ints]:
    """Gives children to the leaves that have a good test. Returns the children, and the stored rows of each."""
    chosen = choose_attributes(offers, problem)
    outcomes = []
    for attribute in np.unique(chosen[chosen != NO_ATTRIBUTE]):
        offer, takers = offers[attribute], chosen == attribute
        tree.attribute[nodes[takers]] = attribute
        tree.threshold[nodes[takers]] = offer.cut[takers]
        tree.branches[nodes[takers]] = problem.schema.attributes[attribute].branches
        outcomes.append(offer.outcome[takers[offer.outcome.node]])
    if not outcomes:
        return nodes[:0], nodes[:0]

    branches = tree.branches[nodes]
    first = np.cumsum(branches) - branches
    family = np.repeat(np.arange(len(nodes)), branches)
    outcome = Counts.concatenate(outcomes)
    known, missing = outcome[outcome.value != MISSING], outcome[outcome.value == MISSING]
    classes = tree.counts.shape[1]
    counts, sizes = _totals(first[known.node] + known.value.astype(np.int64), known, len(family), classes)
    missing_counts, missing_sizes = _totals(missing.node, missing, len(nodes), classes)
    share = shares(counts.sum(axis=1), family)

    children = Tree.of_leaves(counts + share[:, None] * missing_counts[family])
    children.share = share
    offset = tree.append(children)
    tree.parent[offset:] = nodes[family]
    tree.first_child[nodes] = offset + first
    return np.arange(offset, len(tree)), (sizes + (share > 0) * missing_sizes[family]).astype(np.int64)


def _totals(index: Ints, entries: Counts, length: int, classes: int) -> tuple[Floats, Floats]:
    counts = sums(index * classes + entries.label, entries.weight, length * classes)
    return counts.reshape(length, classes), sums(index, entries.size, length)


def grow(tree: Tree, rows: CodedRows, depth: Ints, problem: Problem) -> None:
    """Grows a tree of bare roots, at the given depths, to the full from rows that are all in memory."""
    labels = rows.labels()
    classes = len(problem.schema.classes)
    for level in Journey(tree, rows).levels(Fragments.at_root(rows)):
        nodes = np.flatnonzero(np.bincount(level.node))
        nodes = nodes[may_split(tree.counts[nodes], depth[nodes], problem)]
        if not len(nodes):
            continue
        position = np.full(len(tree), NO_NODE)
        position[nodes] = np.arange(len(nodes))
        fragments = level.renumbered(position)
        fragment_labels, totals = labels.take(fragments.row), tree.counts[nodes]
        offers = []
        for index, attribute in enumerate(problem.schema.attributes):
            counts = count(rows.column(index), fragments, fragment_labels, len(nodes), classes)
            offers.append(best_tests(attribute, [counts], totals, problem.settings.min_rows))
        children, _ = split(tree, nodes, offers, problem)
        depth = np.concatenate([depth, depth[tree.parent[children]] + 1])
