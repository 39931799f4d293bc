"""Frames lose nothing, and sort and partition a key alike whatever their layout."""

import random
from collections import namedtuple
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kubereduce.engine.shuffle.combine import fold_columns
from kubereduce.engine.shuffle.groups import unordered_groups
from kubereduce.engine.shuffle.join import match
from kubereduce.engine.shuffle.merge import sorted_frames
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.engine.shuffle.runs import partitioned
from kubereduce.engine.shuffle.spill import Spill
from kubereduce.pairs.frame import Frame, concat
from kubereduce.pairs.keys import collate
from kubereduce.pairs.layout import ListOf
from kubereduce.pairs.rows import Rows
from kubereduce.pairs.values import weigh

LZ4_MAGIC = b"\x04\x22\x4d\x18"
SCALARS = [
    st.none(),
    st.booleans(),
    st.integers(-3, 3),
    st.integers(),
    st.floats(),
    st.text(max_size=3),
    st.sampled_from(["\ud800", "a\0", "a"]),
    st.binary(max_size=3),
    st.decimals(),
    st.dates(),
    st.datetimes(),
    st.times(),
    st.timedeltas(),
    st.uuids(),
]
any_key = st.recursive(st.one_of(SCALARS), lambda inner: st.lists(inner, max_size=2).map(tuple), max_leaves=3)
uniform = st.sampled_from(SCALARS).flatmap(lambda kind: st.sampled_from([kind, st.tuples(kind, kind | st.none())]))
key_lists = (uniform | st.just(any_key)).flatmap(lambda kind: st.lists(kind, min_size=1, max_size=6))


def frame_of(keys, first=0):
    return Frame.of(Rows(keys, list(range(first, first + len(keys)))))


@given(st.lists(key_lists, min_size=1, max_size=3))
@example([[2**63], [1.0, True]])
def test_keys_and_values_come_back_as_they_went_in(batches):
    frames = [Frame.of(Rows(keys, [{"a": key, "b": [key]} for key in keys])) for keys in batches]
    whole = Frame.from_bytes(concat(frames).to_bytes())
    keys = [key for batch in batches for key in batch]
    assert repr(whole.keys) == repr(keys)
    assert repr(whole.values) == repr([{"a": key, "b": [key]} for key in keys])


@given(key_lists, st.integers(2, 1000))
@example([1, 2**63 - 1, -(2**63), 0], 7)
def test_a_key_has_one_partition_in_every_layout(keys, partitions):
    typed = partitions_of(frame_of(keys), partitions).tolist()
    general = partitions_of(frame_of([*keys, Decimal("0.5"), "x"]), partitions).tolist()
    assert typed == general[: len(keys)]
    assert all(0 <= each < partitions for each in typed)


@pytest.mark.parametrize(
    "equal", [[1, 1.0, True, Decimal("1.00")], [0, -0.0, False], [2**70, 2.0**70], [0.5, Decimal("0.5")]]
)
def test_equal_keys_share_a_partition(equal):
    assert len({partitions_of(frame_of([key]), 1000).item() for key in equal}) == 1
    assert len({partitions_of(frame_of([("a", key)]), 1000).item() for key in equal}) == 1


@pytest.mark.parametrize("keys", [[n * 1024 for n in range(4000)], [f"user{n}" for n in range(4000)]])
def test_regular_keys_spread_evenly(keys):
    assigned = partitions_of(frame_of(keys), 16).tolist()
    assert max(map(assigned.count, range(16))) < 1.25 * 4000 / 16


@settings(max_examples=60)
@given(st.lists(key_lists, min_size=1, max_size=4), st.booleans(), st.sampled_from([1, 200, 10**6]))
def test_the_external_sort_is_stable(batches, descending, budget):
    keys = [key for batch in batches for key in batch]
    frames = [frame_of(batch, sum(map(len, batches[:index]))) for index, batch in enumerate(batches)]
    spill = Spill(budget)
    rows = [row for frame in sorted_frames(frames, spill, descending) for row in frame.values]
    spill.close()
    assert rows == sorted(range(len(keys)), key=lambda row: collate(keys[row]), reverse=descending)


def test_more_runs_than_one_merge_takes():
    keys = [random.Random(index).randrange(20) for index in range(140)]
    spill = Spill(1)
    frames = [frame_of(keys[start : start + 2], start) for start in range(0, 140, 2)]
    rows = [row for frame in sorted_frames(frames, spill) for row in frame.values]
    spill.close()
    assert rows == sorted(range(140), key=keys.__getitem__)
    assert spill.count > 70


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("prefix", ["", "https://example.org/"])
@pytest.mark.parametrize("shape", [str, str.encode, lambda text: (text[-1:], text)])
def test_many_texts_sort_as_python_does(descending, prefix, shape):
    chance = random.Random(1)
    parts = ["", "\0", "a", "é", "\U0001f600", "abcdefgh"]
    keys = [shape(prefix + "".join(chance.choices(parts, k=4))) for _ in range(5000)]
    assert sort(frame_of(keys), descending).values == sorted(range(5000), key=keys.__getitem__, reverse=descending)


def test_numpy_scalars_in_a_named_tuple_share_a_partition_with_their_python_values():
    Cell = namedtuple("Cell", "row weight flag")
    keys = [(7, 2.0, True), Cell(7, 2.0, True), Cell(np.int64(7), np.float32(2), np.True_)]
    assert len(set(partitions_of(frame_of(keys), 1000).tolist())) == 1


def test_keys_keep_the_partitions_that_they_have_always_had():
    noon = datetime(2024, 3, 4, 12)
    keys = [
        None,
        7,
        0.5,
        Decimal("0.1"),
        "a",
        "a" * 20,
        b"b",
        date(2024, 3, 4),
        noon,
        noon.replace(tzinfo=UTC),
        (1, noon),
    ]
    assert partitions_of(frame_of(keys), 1000).tolist() == [0, 326, 712, 836, 381, 750, 824, 654, 5, 444, 725]


value_lists = st.sampled_from(SCALARS).flatmap(lambda kind: st.lists(st.lists(kind | st.none()), min_size=1))


@settings(max_examples=60)
@given(st.lists(value_lists, min_size=1, max_size=3))
@example([[[]], [[None, None], []], [[date(2024, 3, 4)]]])
@example([[[1]], [[True]], [None]])
def test_lists_come_back_as_they_went_in(batches):
    whole = concat([Frame.of(Rows([0] * len(values), values)) for values in batches])
    values = [value for batch in batches for value in batch]
    assert repr(Frame.from_bytes(whole.to_bytes()).values) == repr(values)
    assert repr(whole.apart_from(float("inf")).values) == repr(values)
    assert repr([list(group) for rows in unordered_groups(whole) for group in rows.values]) == repr([values])


@pytest.mark.parametrize(
    ("values", "dtype", "stored"),
    [
        ([["a"], []], pl.Categorical, ListOf("str")),
        ([[1, None]], pl.UInt8, ListOf("int")),
        ([[], [None]], pl.Null, ListOf("none")),
        ([[1], None], pl.Int64, "pickled"),
        ([[[1]]], pl.List(pl.Int64), "pickled"),
    ],
)
def test_lists_of_one_simple_type_take_a_column(values, dtype, stored):
    table = pl.DataFrame({"key": range(len(values)), "value": pl.Series(values, dtype=pl.List(dtype))})
    for frame in Frame.from_table(table), Frame.of(Rows([0] * len(values), values)):
        assert (frame.value_layout, frame.values) == (stored, values)


@pytest.mark.parametrize(("width", "count"), [(0, 10**6), (10**6, 100)])
def test_a_huge_list_takes_no_more_room_than_its_pickle(width, count):
    assert Frame.of(Rows([0], [["x" * width] * count])).size < 3 * 10**6


def test_a_few_lists_weigh_and_store_only_their_own_items():
    values = [[random.Random(row).randbytes(50).hex()] * 10 for row in range(1000)]
    few = Frame.of(Rows([0] * 1000, values)).slice(5, 7)
    assert 1 <= few.size / weigh(values[5:7], 10**6) < 1.1
    assert len(few.to_bytes()) < 2 * few.size


def test_a_long_list_that_matches_many_rows_is_copied_for_few_at_a_time(monkeypatch):
    right = Frame.of(Rows(list(range(5000)), [[0] * 100_000, *[[0]] * 4999]))
    sizes, take = [], Frame.take
    monkeypatch.setattr(Frame, "take", lambda *given: sizes.append((taken := take(*given)).size) or taken)
    assert sum(map(len, match(frame_of([0] * 20), right, False, False))) == 20
    assert max(sizes) < 3 * right.size


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("longest", [0, 7, 8, 9, 16, 17, 90])
def test_texts_of_any_length_sort_and_partition_as_they_do_one_by_one(descending, longest):
    chance = random.Random(longest)
    keys = ["".join(chance.choices("\0a", k=chance.randint(0, longest))) for _ in range(2500)]
    assert sort(frame_of(keys), descending).values == sorted(range(2500), key=keys.__getitem__, reverse=descending)
    general = partitions_of(frame_of([*keys, 0.5]), 1000).tolist()
    assert partitions_of(frame_of(keys), 1000).tolist() == general[:-1]


@pytest.mark.parametrize(("value", "is_compressed"), [(lambda: random.randbytes(99), False), (lambda: bytes(99), True)])
def test_a_block_is_compressed_only_where_that_pays(value, is_compressed):
    frame = Frame.of(Rows(list(map(str, range(5000))), [value() for _ in range(5000)]))
    block = frame.to_bytes()
    assert (LZ4_MAGIC in block[:2000]) == is_compressed
    assert Frame.from_bytes(block).table.equals(frame.table)


@given(
    st.sampled_from([st.text(), st.binary(), st.dates(), st.just(-3)]).flatmap(lambda kind: st.lists(kind, min_size=1))
)
@example(["\uffff", "\U00010000", "é", "z", "", "a\0", "a" * 13 + "b", "a" * 13])
@settings(max_examples=40)
def test_columns_fold_as_python_does(values):
    frame = Frame.of(Rows([row % 2 for row in range(len(values))], values))
    for op in [min, max, add] if values[0] == -3 else [min, max]:
        assert sort(fold_columns(frame, op)).values == [
            reduce(op, each) for each in (values[::2], values[1::2]) if each
        ]


@pytest.mark.parametrize("budget", [1 << 18, 3 << 20, 8 << 20, 1 << 30])
def test_partitions_keep_the_order_of_their_pairs(budget):
    rows = np.arange(300_000)
    frames = Frame("int", "int", pl.DataFrame({"k": rows % 3, "v": rows})).pieces(1 << 20)
    spill = Spill(budget)
    sections = partitioned(frames, 4, lambda frame: frame.table["k"].to_numpy(), spill)
    found = [[row for block in blocks for row in Frame.from_bytes(block).values] for blocks in sections]
    spill.close()
    assert found == [*(rows[start::3].tolist() for start in range(3)), []]
    assert bool(spill.count) == (budget < 1 << 30)


@pytest.mark.parametrize(("is_local", "plain"), [(True, 17), (False, 0)])
def test_only_the_first_blocks_on_a_local_disk_are_left_uncompressed(is_local, plain):
    spill, frame = Spill(1 << 24, is_local=is_local), frame_of([0] * 5000)
    blocks = [block for _ in range(20) for block in spill.blocks(frame)]
    assert [LZ4_MAGIC in block for block in blocks] == [False] * plain + [True] * (20 - plain)
