"""Training against the plain reference, on seeded random tables and on cases built for one rule each."""

import random

import pytest

import kubereduce as kr
from kubereduce.programs.tree import counts, memory, routing, search, training
from kubereduce.programs.tree.arrays import TOLERANCE
from tests.support.c45 import C45
from tests.support.tables import random_table, text_of, train, write_csv

TWO_CLASSES = {"class": ["a", "b"]}


@pytest.fixture
def agreed(tmp_path):
    """The text of the tree, which the reference, one worker's memory, rounds alone and a mix must all give."""

    def check(schema, rows, **settings):
        path = write_csv(tmp_path / "table.csv", schema, rows)
        expected = list(C45(schema, rows, **settings).lines())
        for splits, local_rows in [(1, None), (2, 0), (3, len(rows) // 4)]:
            run = {"split_size": path.stat().st_size // splits + 1}
            assert text_of(train(path, run=run, schema=schema, local_rows=local_rows, **settings)) == expected
        return expected

    return check


@pytest.mark.parametrize("seed", range(30))
def test_random_tables(agreed, seed):
    rng = random.Random(seed)
    agreed(
        *random_table(seed),
        unpruned=seed % 5 == 0,
        confidence=rng.choice([0.25, 0.25, 0.05, 0.5]),
        min_rows=rng.choice([2, 2, 1, 5]),
        max_depth=rng.choice([None, None, None, 3]),
    )


@pytest.mark.parametrize(("seed", "missing"), [(30, 0), (12, 0), (38, 0), (30, 0.1), (26, 0.1), (38, 0.1)])
def test_subtree_raising(agreed, seed, missing):
    schema, rows = random_table(seed, 600, missing)
    assert C45(schema, rows).raised >= 3
    agreed(schema, rows)


@pytest.mark.parametrize("seed", [3, 4])
def test_memory_bounds_do_not_change_the_tree(agreed, monkeypatch, seed):
    monkeypatch.setattr(routing, "MAX_FRAGMENTS", 60)
    monkeypatch.setattr(search, "SLICE_CELLS", 64)
    monkeypatch.setattr(counts, "MERGE_ENTRIES", 16)
    monkeypatch.setattr(memory, "MAX_BLOCK_BYTES", 1000)
    monkeypatch.setattr(training, "FRONTIER_ENTRIES", 600)
    monkeypatch.setattr(training, "PARTITION_ENTRIES", 100)
    monkeypatch.setattr(training, "SMALL_ROWS", 10)
    monkeypatch.setattr(training, "REBASE_LEVELS", 2)
    assert len(agreed(*random_table(seed, 400, 0.15), unpruned=seed % 2 == 0)) > 10


def test_a_wide_frontier_is_counted_in_several_rounds(tmp_path, monkeypatch):
    widths = []
    gather = training.Trainer.gather_offers
    monkeypatch.setattr(training, "FRONTIER_ENTRIES", 200)
    monkeypatch.setattr(
        training.Trainer,
        "gather_offers",
        lambda self, nodes, size: widths.append(len(nodes)) or gather(self, nodes, size),
    )
    rows = [[f"g{n}", side, "ab"[(n % 2) ^ (side == "x")]] for n in range(100) for side in "xxxxxxyy"]
    model = train(write_csv(tmp_path / "table.csv", ["group", "side", "class"], rows), local_rows=0, unpruned=True)
    assert model.summary()["leaves"] == 200
    assert sum(widths) == 101
    assert max(widths) < 20


def test_training_takes_one_round_a_level(tmp_path):
    path = write_csv(tmp_path / "table.csv", *random_table(3, 400, 0))

    def rounds(depth):
        params = {"label": "class", "unpruned": True, "local_rows": 0, "max_depth": depth, "ignore": ["close1"]}
        return kr.run("tree-train", input=path, params=params, workers=0).history.progress.round

    assert [rounds(2), rounds(3)] == [rounds(1) + 1, rounds(1) + 2]


def test_a_many_valued_attribute_stays_out_of_the_average_gain(agreed):
    # The group has the higher gain, and the hint the higher ratio. Were they averaged, the hint would fall below.
    rows = [[f"g{n // 2}", "xy"[(n // 2 + (n < 2)) % 2], "ab"[n // 2 % 2]] for n in range(40)]
    groups = [f"g{n}" for n in range(20)]
    schema = {"group": groups, "hint": ["x", "y"]} | TWO_CLASSES
    assert agreed(schema, rows, unpruned=True)[0].startswith("hint")
    assert agreed(schema, rows * 2, unpruned=True)[0].startswith("group")


def test_many_valued_attributes_alone_are_averaged_but_beside_a_useless_one_make_a_leaf(agreed):
    groups = [f"g{n}" for n in range(10)]
    rows = [[group, "ab"[n % 2]] for n, group in enumerate(groups)] * 3
    assert len(agreed({"group": groups} | TWO_CLASSES, rows, unpruned=True)) == 10
    with_constant = [[1.0, *row] for row in rows]
    assert agreed({"one": "numeric", "group": groups} | TWO_CLASSES, with_constant) == [": a (30.0/15.0)"]


@pytest.mark.parametrize(("rows", "first_cut"), [(40, 2), (200, 9), (1000, 24)])
def test_a_cut_leaves_a_tenth_of_the_rows_a_class_on_each_side_up_to_25(agreed, rows, first_cut):
    table = [[float(n), "ab"[n > first_cut * 2 // 3 + (rows == 40)]] for n in range(rows)]
    assert agreed({"x": "numeric"} | TWO_CLASSES, table, unpruned=True)[0].split(":")[0] == f"x <= {first_cut}"


def test_a_threshold_is_a_value_from_the_whole_training_set(agreed):
    rows = [["p", 0.0, "a"], ["p", 10.0, "b"]] * 6 + [["q", 4.0, "c"], ["q", 6.0, "c"]] * 3 + [["q", -1.0, "c"]] * 9
    schema = {"side": ["p", "q"], "x": "numeric", "class": ["a", "b", "c"]}
    assert "|   x <= 4: a (6.0)" in agreed(schema, rows)


@pytest.mark.parametrize("close", [(1.0000004, 1.0000008), (1.0000008, 1.0000004)])
def test_of_values_within_the_tolerance_the_first_in_the_input_is_the_threshold(agreed, close):
    rows = [[value, "a"] for value in close for _ in range(9)] + [[3.0, "b"]] * 9
    assert close[1] - close[0] < TOLERANCE
    assert agreed({"x": "numeric"} | TWO_CLASSES, rows)[0] == f"x <= {round(close[0], 6):.7g}: a (18.0)"


def test_near_ties_between_cuts_go_as_in_a_scan_from_the_left(agreed):
    # With this many rows, neighbouring cuts near the best differ in gain by less than the tolerance.
    rng = random.Random(1)
    rows = [[float(n), "ab"[rng.random() < 0.45 + n / 300_000]] for n in range(30_000)]
    assert len(agreed({"x": "numeric"} | TWO_CLASSES, rows, unpruned=True, max_depth=1)) == 2


def test_a_tree_that_peels_off_a_few_rows_a_level(agreed):
    rows = [[float(n), "ab"[n // 30 % 2]] for n in range(1080)]
    assert max(line.count("|") for line in agreed({"x": "numeric"} | TWO_CLASSES, rows)) > 2 * training.REBASE_LEVELS


def test_numbers_at_the_ends_of_the_float_range(tmp_path):
    rows = [[-1.7e308, "a"], [1.6e308, "b"], [1.7e308, "c"]] * 5
    model = train(write_csv(tmp_path / "table.csv", ["x", "class"], rows))
    assert sorted(model.tree.threshold[model.tree.branches > 0]) == [-1.7e308, 1.6e308]
