"""Batches and frames stay small when the size of pairs varies."""

from contextlib import closing
from itertools import chain
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from kubereduce.base.sizes import KIB, MIB
from kubereduce.engine.shuffle import merge
from kubereduce.engine.shuffle.combine import Combiner, combined
from kubereduce.engine.shuffle.join import match
from kubereduce.engine.shuffle.spill import Spill
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Collector, Rows
from kubereduce.pairs.values import ITEM_BYTES, snapshot, weigh, weighed_copy

LARGE = "x" * MIB


def large_values_in_each_batch(values, is_large):
    return [sum(map(is_large, rows.values)) for rows in Collector().batches(enumerate(values))]


def test_large_values_come_singly_from_the_start():
    assert large_values_in_each_batch(["x" * (3 * MIB)] * 5, bool) == [1] * 5


SHAPES = {
    "text": str,
    "bytes": str.encode,
    "tuple": lambda text: (1, text),
    "last field": lambda text: {**dict.fromkeys(range(100)), "z": text},
    "last item": lambda text: [0] * 300 + [text],
    "nested": lambda text: (0, [{"a": [[[text]]]}]),
    "object": lambda text: SimpleNamespace(text=text),
    "array": lambda text: np.zeros(len(text), np.uint8),
    "long list": lambda text: [0.5] * (len(text) // 16),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("small", [None, lambda _: None, len, str], ids=["alike", "None", "numbers", "texts"])
def test_a_batch_ends_as_soon_as_values_turn_large(small, shape):
    values = [(small or shape)(str(number)) for number in range(1000)] + [shape(LARGE)] * 20
    counts = [sum(key >= 1000 for key in rows.keys) for rows in Collector().batches(enumerate(values))]
    assert sum(counts) == 20
    assert max(counts) <= 2


@pytest.mark.parametrize(
    "pair",
    [lambda text: (text, 1), lambda text: ((1, text), None), lambda text: ("k", {text: 1})],
    ids=["key", "tuple key", "name in a dict"],
)
def test_a_batch_ends_soon_after_keys_turn_large(pair):
    pairs = [pair(str(number)) for number in range(1000)] + [pair(LARGE)] * 500
    counts = [list(zip(r.keys, r.values, strict=True)).count(pairs[-1]) for r in Collector().batches(iter(pairs))]
    assert sum(counts) == 500
    assert max(counts) <= 64


@pytest.mark.parametrize("value", ["abc", 0.5, (1, "ab", (b"c", None)), [0.5] * 99, ["a", 2], {1: "abc"}], ids=repr)
def test_a_copy_weighs_what_its_value_does(value):
    copy, contents = weighed_copy(value)
    assert copy == value
    assert ITEM_BYTES + contents == weigh([value], MIB)


def test_weight_does_not_depend_on_how_values_are_divided():
    values = [None, 2**12, 2**13, "é", ("a", [b"bc", {"d": {1.5}}]), SimpleNamespace(), [[]] * 3]
    assert weigh(values, MIB) == sum(weigh([value], MIB) for value in values)
    assert weigh(["é", {"ab": 2**16}], MIB) == (16 + 2) + (16 + 16 + 2 + 2)


def test_results_leave_the_combiner_before_its_pass_ends():
    made = []

    def swell(groups):
        for key in chain.from_iterable(rows.keys for rows in groups):
            made.append(key)
            yield Frame.of(Rows([key], [LARGE]))

    keys = list(range(100))
    frames = combined([Rows(keys, keys)], Combiner(swell, changes_type=True), Combiner(swell), budget=4 * MIB)
    assert max(len(made) - taken for taken, _ in enumerate(frames)) <= 5
    assert sorted(made) == keys


def test_runs_of_large_pairs_are_merged_a_few_at_a_time(monkeypatch):
    widths, merge_runs = [], merge.merge

    def counting(runs, descending):
        widths.append(len(runs := list(runs)))
        return merge_runs(runs, descending)

    monkeypatch.setattr(merge, "merge", counting)
    with closing(Spill(2 * MIB)) as spill:
        frames = merge.sorted_frames((Frame.of(Rows([-key], [LARGE])) for key in range(24)), spill)
        assert [key for frame in frames for key in frame.keys] == list(range(-23, 1))
    assert max(widths) <= 4


def test_rare_large_texts_are_all_weighed():
    values = [LARGE if number % 128 == 30 else str(number) for number in range(12_800)]
    counts = large_values_in_each_batch(values, lambda value: value is LARGE)
    assert sum(counts) == 100
    assert max(counts) <= 2


def test_a_large_row_that_matches_often_is_joined_in_small_batches():
    right = Frame.of(Rows(list(range(5000)), ["x" * (256 * KIB)] + [""] * 4999))
    left = Frame.of(Rows([0] * 200, list(range(200))))
    batches = [[number for number, _ in rows.values] for rows in match(left, right, False, False)]
    assert [number for batch in batches for number in batch] == list(range(200))
    assert max(map(len, batches)) <= 16


def test_what_a_combiner_leaves_does_not_keep_its_input_alive():
    frame = Frame.of(Rows(["a key that occurs once"] + ["k" * KIB] * 1000, [b"a value of some length"] * 1001))
    (alone,) = Combiner(lambda groups: [] if list(groups) else None).run(frame)
    assert alone.keys == ["a key that occurs once"]
    for column in alone.table:
        assert column.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < KIB


def test_a_yielded_array_is_copied_even_if_it_holds_objects():
    numbers, lists = np.zeros(2), np.array([[0], None], object)
    copies = snapshot(numbers), snapshot(lists)
    numbers[0] = lists[0][0] = 1
    assert [copy.tolist() for copy in copies] == [[0, 0], [[0], None]]


@pytest.mark.parametrize("large", ["x" * 2**20, b"x" * 2**20], ids=["str", "bytes"])
@pytest.mark.parametrize("values", [[1], [1, 2], ["a", [1]]], ids=repr)
def test_a_large_key_ends_its_batch_wherever_it_stands(large, values):
    keys = [large[:1]] * 700 + [large, large[:1]] * 20 + [large] * 20
    pairs = [(key, values[at % len(values)]) for at, key in enumerate(keys)]
    batches = list(Collector().batches(iter(pairs)))
    assert max(rows.keys.count(large) for rows in batches) == 1
    assert [pair for rows in batches for pair in zip(rows.keys, rows.values, strict=True)] == pairs
