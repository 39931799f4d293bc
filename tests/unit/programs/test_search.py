"""The pieces that keep a reducer's memory bounded give what the whole column at once would."""

import random
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.programs.tree import counts, routing
from kubereduce.programs.tree.arrays import TOLERANCE, sum_by_key
from kubereduce.programs.tree.nodes import Tree
from kubereduce.programs.tree.rows import MISSING, CodedRows, Column, Fragments
from kubereduce.programs.tree.search import _scan
from kubereduce.programs.tree.thresholds import last_records, merge_records, thresholds


@given(st.lists(st.tuples(st.integers(0, 9), st.lists(st.integers(0, 12), min_size=1)), min_size=1, max_size=4))
def test_the_best_cut_is_the_one_a_scan_with_tolerance_ends_on(segments):
    step = 0.37 * TOLERANCE
    gains = np.array([gain for _, gains in segments for gain in gains]) * step
    lengths = np.array([len(gains) for _, gains in segments])
    heads = np.cumsum(lengths) - lengths
    expected = {}
    for segment, (best, _) in enumerate(segments):
        best *= step
        for position in range(heads[segment], heads[segment] + lengths[segment]):
            if gains[position] - best > TOLERANCE:
                best, expected[segment] = gains[position], position
    found = _scan(gains, heads, lengths, np.array([best for best, _ in segments]) * step)
    assert dict(zip(*found, strict=True)) == expected


@pytest.mark.parametrize("key_space", [8, 10**6, 2**62])
def test_keys_are_summed_alike_in_a_table_and_by_sorting(key_space):
    keys = np.array([key_space - 1, 2, key_space - 1, 0])
    found = sum_by_key(keys, key_space, np.array([0.5, 1, 2, 4]))
    assert [array.tolist() for array in found] == [[0, 2, key_space - 1], [4, 1, 2.5], [1, 1, 2]]


def test_a_reducer_merges_a_long_column_in_short_ordered_pieces(monkeypatch):
    monkeypatch.setattr(counts, "MERGE_ENTRIES", 500)
    rng = np.random.default_rng(0)
    blocks = []
    for _ in range(5):
        column = Column.concatenate([Column.of_values(rng.random(4000).round(4))])
        fragments = Fragments(np.arange(4000), rng.integers(3, size=4000), np.ones(4000))
        blocks.append(counts.count(column, fragments, rng.integers(2, size=4000), nodes=3, classes=2))
    chunks = sorted((chunk for block in blocks for chunk in block.narrowed().chunks(50)), key=counts.first_place)

    pieces = list(counts.merge_stream(chunks, classes=2))
    places = [place for piece in pieces for place in zip(piece.node, piece.value, strict=True)]
    assert max(map(len, pieces)) < 1000
    assert places == sorted(places)
    assert sum(piece.weight.sum() for piece in pieces) == 20_000


def test_rows_that_go_down_every_branch_arrive_in_bounded_groups(monkeypatch):
    monkeypatch.setattr(routing, "MAX_FRAGMENTS", 1000)
    tree = Tree.of_leaves(np.ones((201, 1)))
    tree.branches[0], tree.share[1:] = 200, 1 / 200
    tree.link_in_level_order(roots=1)
    rows = CodedRows([Column(np.zeros(100, np.uint8), np.array([MISSING]))], np.ones(100))

    groups = list(routing.Journey(tree, rows).leaves(Fragments.at_root(rows)))
    assert max(map(len, groups)) <= 1000
    assert sorted(node for group in groups for node in set(group.node)) == list(range(1, 201))
    assert sum(group.weight.sum() for group in groups) == pytest.approx(100)


@pytest.mark.parametrize("spacing", [0.013, 0.07, 0.37, 1.7])
@pytest.mark.parametrize("blocks", [1, 2, 7])
def test_a_threshold_among_crowded_values_is_the_one_a_scan_of_the_column_ends_on(spacing, blocks):
    rng = random.Random(blocks)
    values = np.array([rng.randrange(300) * spacing * TOLERANCE for _ in range(200)] + [MISSING] * 5)
    rng.shuffle(values)
    cuts = np.array(rng.sample(sorted(values)[5:], 40))
    expected = np.full(len(cuts), -1.0)
    for value in values:
        expected[(value - expected > TOLERANCE) & (value - cuts < TOLERANCE)] = value

    records = []
    for part in np.array_split(values, blocks):
        column = Column.concatenate([Column.of_values(part)])
        rows = CodedRows([column], np.ones(len(part)), first_seen=[column.first_rows()])
        records.append(last_records(rows, np.zeros(len(cuts), int), cuts))
    from_the_right = reduce(lambda later, earlier: merge_records(earlier, later), reversed(records))
    assert from_the_right.tolist() == reduce(merge_records, records).tolist()
    assert thresholds(from_the_right).tolist() == expected.tolist()
