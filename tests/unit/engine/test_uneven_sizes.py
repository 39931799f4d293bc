"""Batches and frames stay small when the size of pairs varies."""

import numpy as np
import polars as pl
import pytest

from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Collector, Rows
from kubereduce.pairs.values import snapshot
from kubereduce.shuffle.combine import Combiner
from kubereduce.shuffle.join import match
from kubereduce.sizes import KIB, MIB

LARGE = "x" * MIB


def large_values_in_each_batch(values, is_large):
    return [sum(map(is_large, rows.values)) for rows in Collector().batches(enumerate(values))]


def test_large_values_come_singly_from_the_start():
    assert large_values_in_each_batch(["x" * (3 * MIB)] * 5, bool) == [1] * 5


@pytest.mark.parametrize("shape", [str, lambda text: (1, text), lambda text: {**dict.fromkeys(range(20)), "z": text}])
def test_a_batch_ends_soon_after_values_turn_large(shape):
    values = [shape(str(number)) for number in range(1000)] + [shape(LARGE)] * 500
    counts = large_values_in_each_batch(values, lambda value: value == values[-1])
    assert sum(counts) == 500
    assert max(counts) <= 64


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
