"""Keys group as in a dict and sort in one order. Values keep their types, and share nothing."""

import dataclasses
import enum
import math
import operator
import os
import subprocess
import sys
from collections import Counter, OrderedDict, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kubereduce as kr
from tests.support import jobs
from tests.support.reference import exactly

Span = namedtuple("Span", "start end")
NOON = datetime(2024, 3, 4, 12)
NANOSECOND = np.timedelta64(1, "ns")
ORDERED_KEYS = [
    None,
    *[-math.inf, -(10**400), -(2**63) - 1, -(2**63), -1.5, False, Decimal("0.1"), 0.1, True, 2, 9, 10],
    *[2**53, 2**53 + 1, 2**63 - 1, 2**63, 10**400, math.inf, math.nan],
    *["", "\0", "10", "9", "B", "a", "a\0", "é", "\ud800", "\uffff", "😀"],
    *[b"", b"\0", b"a", b"\xff"],
    *[date.min, date(2024, 3, 4), date.max, datetime.min, pd.Timestamp(-1), NOON, pd.Timestamp(NOON) + NANOSECOND],
    *[np.datetime64(NOON) + 999 * NANOSECOND, NOON.replace(microsecond=1), pd.Timestamp(np.datetime64("12000-01-01"))],
    *[NOON.replace(tzinfo=UTC), pd.Timestamp(NOON, tz="UTC") + NANOSECOND, pd.NaT],
    *[(), (None,), (1,), (1, None), (1, 0), (1, "a"), (1, ()), (2,), ("a",), (NOON, UUID(int=1))],
    *[(pd.Timestamp(NOON) + NANOSECOND, None), ((),)],
    *[time.min, time.max, time(1, tzinfo=timezone(timedelta(hours=2))), time(0, tzinfo=UTC)],
    *[timedelta.min, pd.Timedelta(-1), timedelta(0), NANOSECOND, timedelta.max, UUID(int=0), UUID(int=2**127)],
]


class Colour(enum.IntEnum):
    RED = 1


@dataclasses.dataclass
class Point:
    x: int


def listed(key, values):
    yield key, list(values)


def test_keys_have_one_total_order(evaluate):
    pairs = [(key, None) for key in ORDERED_KEYS[1::2] + ORDERED_KEYS[::2][::-1]]
    backwards = evaluate(pairs, lambda data: data.sort_by_key(reverse=True))
    assert exactly([key for key, _ in backwards]) == exactly(ORDERED_KEYS[::-1])
    assert exactly([key for key, _ in evaluate(pairs, lambda data: data.sort_by_key())]) == exactly(ORDERED_KEYS)
    grouped = evaluate(pairs, lambda data: data.map_reduce(None, listed, partitions=1))
    assert exactly([key for key, _ in grouped]) == exactly(ORDERED_KEYS)


EQUAL_KEYS = {
    "ones": [1, 1.0, True, Decimal("1.00"), Colour.RED, np.float64(1)],
    "zeros": [-0.0, 0.0, 0, False, Decimal("-0")],
    "float zeros": [-0.0, 0.0, -0.0],
    "NaNs": [math.nan, float("nan"), -math.nan, Decimal("NaN")],
    "float NaNs": [math.nan, -math.nan, math.inf - math.inf],
    "halves": [0.5, Decimal("0.50")],
    "past 64 bits": [2**70, 2.0**70, Decimal(2**70)],
    "tuples": [(1, "a"), (1.0, "a"), Span(True, "a")],
    "tuples with NaN": [(float("nan"), 0.0), (float("nan"), -0.0)],
    "tuples with zeros": [(-0.0, False), (0.0, False)],
    "instants": [NOON.replace(tzinfo=UTC), NOON.replace(hour=13, tzinfo=timezone(timedelta(hours=1)))],
    "timestamps": [pd.Timestamp(NOON), NOON, np.datetime64(NOON, "ns"), np.datetime64(NOON, "s")],
    "nanoseconds": [np.datetime64(1, "ns"), pd.Timestamp(1)],
    "zoned nanoseconds": [pd.Timestamp(1, tz="Asia/Tokyo"), pd.Timestamp(1, tz="UTC")],
    "durations": [pd.Timedelta(seconds=-90), timedelta(seconds=-90), np.timedelta64(-90 * 10**9, "ns")],
    "NaTs": [pd.NaT, np.datetime64("NaT", "D"), np.timedelta64("NaT", "ns")],
    "times of day": [time(12, tzinfo=UTC), time(13, tzinfo=timezone(timedelta(hours=1)))],
}
GROUPINGS = {
    "reducer": lambda data: data.map_reduce(None, lambda key, values: [(key, "".join(values))]),
    "combiner": lambda data: data.map_reduce(None, *[lambda key, values: [(key, "".join(values))]] * 2),
    "operation": lambda data: data.reduce_by_key(operator.add),
}


@pytest.mark.parametrize("grouping", GROUPINGS.values(), ids=GROUPINGS)
@pytest.mark.parametrize("keys", EQUAL_KEYS.values(), ids=EQUAL_KEYS)
def test_equal_keys_are_one_group_named_by_the_first(evaluate, keys, grouping):
    letters = "abcdef"[: len(keys)]
    assert exactly(evaluate(list(zip(keys, letters, strict=True)), grouping)) == exactly([(keys[0], letters)])


@pytest.mark.parametrize(
    "keys",
    [[2**53 + 1, 2.0**53], [0.1, Decimal("0.1")], ["a", b"a"], [None, 0, "", (), (None,)], [NOON.date(), NOON]],
    ids=repr,
)
def test_unequal_keys_stay_apart(evaluate, keys):
    counts = evaluate([(key, 1) for key in keys * 2], lambda data: data.reduce_by_key(operator.add))
    assert dict(counts) == dict.fromkeys(keys, 2)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ([1], "list"),
        ({}, "dict"),
        (frozenset(), "frozenset"),
        ((1, [2]), "list"),
        (np.timedelta64(1, "M"), "timedelta64"),
        (np.arange(2), "ndarray"),
        (1j, "complex"),
    ],
)
@pytest.mark.parametrize("grouping", GROUPINGS.values(), ids=GROUPINGS)
def test_anything_else_is_refused_as_a_key_by_its_type(key, name, grouping):
    with pytest.raises(kr.KubereduceError, match=f"{name} cannot be a key"):
        jobs.evaluate([(1, "a"), (key, "b")], grouping)


@pytest.mark.parametrize("grouping", GROUPINGS.values(), ids=GROUPINGS)
def test_numpy_scalars_are_keys_as_pythons_are(grouping):
    numpy_keys = [np.int64(1), 1, np.float32(0.5), np.str_("a"), ("b", 2), ("b", np.uint8(2)), np.bool_(False)]
    python_keys = [1, 1, 0.5, "a", ("b", 2), ("b", 2), False]
    numpy_keys += [np.datetime64(NOON.date()), np.datetime64(NOON), np.timedelta64(2, "h")]
    python_keys += [NOON.date(), NOON, timedelta(hours=2)]

    got, wanted = (jobs.evaluate([(key, "x") for key in keys], grouping) for keys in (numpy_keys, python_keys))

    assert exactly(got) == exactly(wanted)


def test_times_and_uuids_join_whichever_library_made_them(evaluate):
    left = [pd.Timestamp(1), pd.Timestamp(2), NOON, pd.NaT, UUID(int=7), time(9), timedelta(days=1)]
    right = [
        np.datetime64(1, "ns"),
        pd.Timestamp(3),
        pd.Timestamp(NOON),
        pd.NaT,
        UUID(int=7),
        time(9),
        pd.Timedelta("1D"),
    ]

    def matches(data):
        sides = [data.map(lambda _, n, keys=keys: [(keys[n], n)]) for keys in (left, right)]
        return sorted(both for _, both in sides[0].join(sides[1]).collect())

    assert evaluate([(0, n) for n in range(7)], matches) == [(n, n) for n in (0, 2, 3, 4, 5, 6)]


def test_times_and_uuids_are_the_same_keys_when_read_back_as_pairs(tmp_path):
    keys = [UUID(int=7), ("a", UUID(int=8)), time(9, tzinfo=UTC), timedelta(seconds=-1.5), None]
    theirs = [pd.Timestamp(NOON), np.datetime64(NOON, "ns"), pd.Timedelta("1D"), (pd.NaT, np.timedelta64(1000, "ns"))]
    ours = [NOON, NOON, timedelta(days=1), (np.datetime64("NaT", "ns"), timedelta.resolution)]
    kr.run(lambda job: job.pairs((key, 0) for key in keys + theirs).write(), output=tmp_path / "out", workers=0)
    back = []
    kr.run(lambda job: back.extend(job.read(format="pairs").collect()), tmp_path / "out", workers=0)
    assert exactly([key for key, _ in back]) == exactly(keys + ours)


def test_a_join_of_uuids_with_their_text_is_refused():
    with pytest.raises(kr.ProgramError, match="left keys are of type UUID, and its right keys str"):
        jobs.evaluate([(UUID(int=1), 0)], lambda data: data.join(data.map(lambda key, _: [(str(key), 0)])))


def test_partitions_are_the_same_in_every_process():
    script = """
import kubereduce as kr
keys = [None, "a", "b", "word", b"c", ("a", None), ("b", 1.5), float("nan"), *"defghijk"]
kr.run(lambda job: print(job.pairs((key, 1) for key in keys).map_reduce(None, None, partitions=5).collect()), workers=0)
"""
    runs = [
        subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}, capture_output=True)
        for seed in "12"
    ]
    assert b"('word', 1)" in runs[0].stderr, runs[0].stderr
    assert runs[0].stderr == runs[1].stderr


VALUES = [
    *[(1, 2), [1, 2], Span(1, 2), (), [], {}, {1: "int key"}, {"b": 1, "a": (2,)}, {"a": (2,), "b": 1}, {"s"}],
    *[True, 1, 1.0, -0.0, math.nan, 2**64, None, "\ud800", b"\xff", bytearray(b"a"), Decimal("1.10"), Fraction(1, 3)],
    *[NOON, NOON.date(), Colour.RED, Point(1), Counter("aab"), OrderedDict(a=1), np.float32(1.5), np.arange(3)],
    *[pd.Timestamp(NOON), pd.Timestamp(1, tz="Asia/Tokyo"), pd.Timedelta(1), pd.NaT, UUID(int=1), time(9)],
    *[np.datetime64(1, "ns"), np.datetime64("NaT", "D"), NANOSECOND],
]
JOURNEYS = {
    "collect": lambda data: data,
    "cache": lambda data: data.cache(),
    "shuffle": lambda data: data.map_reduce(None, None),
    "sort": lambda data: data.sort_by_key(),
    "join": lambda data: data.join(data.map(lambda key, _: [(key, 0)])).map(lambda key, both: [(key, both[0])]),
    "operation": lambda data: data.reduce_by_key(operator.add),
}


@pytest.mark.parametrize("journey", JOURNEYS.values(), ids=JOURNEYS)
def test_values_keep_their_types(evaluate, journey):
    pairs = list(enumerate(VALUES))
    assert exactly(sorted(evaluate(pairs, journey), key=lambda pair: pair[0])) == exactly(pairs)


def test_plain_values_keep_their_types_through_a_frame(evaluate):
    pairs = list(enumerate(value for value in VALUES if type(value).__module__ in ("builtins", "datetime", "decimal")))
    assert exactly(evaluate(pairs, lambda data: data.map_batches(lambda frame: frame))) == exactly(pairs)


def test_tuples_and_dicts_with_a_field_of_mixed_types_pass_through_a_frame(evaluate):
    pairs = [((1, 1), {"a": 1}), ((1, "b"), {"a": "b"})]
    assert evaluate(pairs, lambda data: data.map_batches(lambda frame: frame)) == pairs


def test_a_value_may_be_an_integer_too_long_to_print(evaluate, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)  # Polars tries to print it.
    assert evaluate([("k", 10**5000)] * 2, lambda data: data.reduce_by_key(operator.add)) == [("k", 2 * 10**5000)]


def test_values_keep_their_types_between_processes():
    pairs = list(enumerate(VALUES))
    assert exactly(jobs.evaluate(pairs, JOURNEYS["sort"], **jobs.PROCESSES)) == exactly(pairs)


@pytest.mark.parametrize("columnar", [False, True], ids=["records", "batches"])
@pytest.mark.parametrize("values", [[2**62] * 9, [-(2**63), -1, -1], [2**63 - 1, 1, -5], [True, True]], ids=repr)
def test_integer_sums_never_wrap(evaluate, values, columnar):
    def sums(data):
        data = data.map_batches(lambda frame: frame) if columnar else data
        return data.reduce_by_key(operator.add).collect(), data.reduce(operator.add), data.fold(0, operator.add)

    total = sum(values)
    assert exactly(evaluate([("k", value) for value in values], sums)) == exactly(([("k", total)], total, total))


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Int32, pl.UInt64, pl.Int128], ids=str)
def test_narrow_and_wide_integer_columns_never_wrap(evaluate, dtype):
    top = pl.select(dtype.max()).item()
    total = evaluate(
        [("k", 0)] * 3,
        lambda data: data.map_batches(lambda frame: frame.with_columns(value=dtype.max())).reduce_by_key(operator.add),
    )
    assert total == [("k", 3 * top)]


@pytest.mark.parametrize("column", ["key", "value"])
def test_nanoseconds_in_a_frame_are_not_dropped_without_a_word(column, monkeypatch):
    def sums(nanoseconds):
        frame = pl.DataFrame({"key": [1, 2], "value": [1, 1]})
        frame = frame.with_columns(pl.Series(column, nanoseconds, pl.Datetime("ns")))
        return jobs.evaluate([(0, 0)], lambda data: data.map_batches(lambda _: frame).reduce_by_key(max))

    assert len(sums([1000, 2000])) == 2
    assert [pair[column == "value"] for pair in sums([1, 2])] == [pd.Timestamp(1), pd.Timestamp(2)]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(kr.ProgramError, match="nanoseconds"):
        sums([1, 2])


@pytest.mark.parametrize("op", [operator.add, min, max])
@pytest.mark.parametrize(
    "values", [[True], [False, True], [1, 1.0], [1.0, 1], [0.0, -0.0], [-0.0], [math.nan, 1.0], ["b", "a"]], ids=repr
)
def test_columnar_operations_give_what_python_gives(evaluate, op, values):
    answer = evaluate([("k", v) for v in values], lambda data: data.map_batches(lambda frame: frame).reduce_by_key(op))
    assert exactly(answer) == exactly([("k", op(*values) if len(values) == 2 else values[0])])


@pytest.mark.parametrize("op", [operator.add, min, max])
def test_columnar_operations_do_not_skip_none(evaluate, op):
    with pytest.raises(kr.JobFailed, match="NoneType"):
        evaluate([("k", 1), ("k", None)], lambda data: data.map_batches(lambda frame: frame).reduce_by_key(op))


@pytest.mark.parametrize("journey", JOURNEYS.values(), ids=JOURNEYS)
def test_a_mapper_may_reuse_the_object_that_it_yields(evaluate, journey):
    def reuse(key, _):
        box = {"items": []}
        for number in range(3):
            box["items"].append(number)
            yield (key, number), box
        box.clear()

    pairs = evaluate([("a", 0), ("b", 0)], lambda data: journey(data.map(reuse)))
    assert dict(pairs) == {(key, n): {"items": list(range(n + 1))} for key in "ab" for n in range(3)}


def test_a_reducer_and_a_combiner_may_reuse_the_object_that_they_yield(evaluate):
    box = []

    def gather(key, lists):
        box[:] = [item for items in lists for item in items]
        yield key, box

    pairs = evaluate([(n % 2, [n]) for n in range(6)], lambda data: data.map_reduce(None, gather, combiner=gather))
    assert dict(pairs) == {0: [0, 2, 4], 1: [1, 3, 5]}


def test_one_object_yielded_under_many_keys_is_not_shared(evaluate):
    def to_both(_, number):
        shared = [number]
        return [("a", shared), ("b", shared)]

    pairs = evaluate([(0, n) for n in range(5)], lambda data: data.map(to_both).reduce_by_key(operator.iadd))
    assert dict(pairs) == {"a": [0, 1, 2, 3, 4], "b": [0, 1, 2, 3, 4]}


def test_changing_a_received_value_changes_nothing_else(evaluate):
    def spoil(key, value):
        value.append("spoilt")
        yield key, value

    def use_twice(data):
        cached = data.cache()
        cached.collect()[0][1].clear()
        return cached.map(spoil).collect(), cached.map(spoil).collect(), cached.collect()

    assert evaluate([("k", [1])], use_twice) == ([("k", [1, "spoilt"])], [("k", [1, "spoilt"])], [("k", [1])])


def test_a_value_joined_to_many_is_not_shared(evaluate):
    def spoil(key, sides):
        for side in sides:
            side.append("spoilt")
        yield key, tuple(map(len, sides))

    assert evaluate([("k", []), ("k", [])], lambda data: data.join(data).map(spoil)) == [("k", (1, 1))] * 4
