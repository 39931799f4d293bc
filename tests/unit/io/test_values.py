"""A value is written by the same rules wherever it stands, and in every format."""

import json
import math
import re
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.base.errors import OutputError
from kubereduce.io.formats import to_json
from tests.support.files import pairs, records, write_parts

FORMATS = ["jsonl", "text", "csv", "parquet"]
NOON = datetime(2024, 1, 31, 12, 0, 0, 5)
Colour = Enum("Colour", {"RED": 'r"ed', "NONE": None, "PAIR": (1, 2), "DAY": NOON.date(), "RATE": 0.5})
Word = Enum("Word", {"A": "a"}, type=str)
Level = IntEnum("Level", {"LOW": 1})


class Moment(datetime):
    pass


@dataclass
class Box:
    content: object


class Crate(msgspec.Struct):
    content: object


def outcome(folder, format, part):
    try:
        return write_parts(folder, format, [part])[0].read_bytes()
    except OutputError as error:
        return str(error)


PLACES = [
    lambda value: ("k", value),
    lambda value: ("k", [value, None]),
    lambda value: ("k", (math.nan, {"a": [value]})),
    lambda value: (None, {"n": 1, "a": value}),
]
KEY_PLACES = [lambda key: (None, {key: 1}), lambda key: ("k", {key: 1}), lambda key: ("k", [{key: math.nan}])]
SCALARS = [
    *((member, member.value) for member in (*Colour, Word.A, Level.LOW)),
    (pd.Timestamp(NOON), NOON),
    (pd.Timestamp(NOON, tz="Europe/Paris"), NOON.replace(tzinfo=ZoneInfo("Europe/Paris"))),
    (pd.Timedelta(seconds=-90.5), timedelta(seconds=-90.5)),
    (pd.Period("2024-01"), "2024-01"),
    (Moment(2024, 1, 31, tzinfo=UTC), datetime(2024, 1, 31, tzinfo=UTC)),
    *((missing, None) for missing in (pd.NaT, pd.NA, np.datetime64("NaT", "D"), np.timedelta64("NaT", "ns"))),
    (np.datetime64(NOON, "ns"), NOON),
    (np.timedelta64(2 * 10**6, "ps"), timedelta(microseconds=2)),
    (np.True_, True),
    (np.str_('"a'), '"a'),
    (np.bytes_(b"\xff"), b"\xff"),
]
ARRAYS = [
    (np.array([(1, NOON)], "i4, M8[ns]"), [(1, NOON)]),
    (np.array([(1, NOON)], "O, M8[ns]")[0], (1, NOON)),
    (np.array([pd.Timestamp(NOON)], object), [NOON]),
    (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("value", "plain"), SCALARS + ARRAYS, ids=repr)
def test_a_value_is_written_as_what_it_stands_for(tmp_path, format, value, plain):
    for place in PLACES:
        assert outcome(tmp_path, format, [place(value)]) == outcome(tmp_path, format, [place(plain)])
    assert to_json(value) == to_json(plain)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("key", "plain"), SCALARS, ids=repr)
def test_so_is_a_key_of_a_dict(tmp_path, format, key, plain):
    for place in KEY_PLACES:
        assert outcome(tmp_path, format, [place(key)]) == outcome(tmp_path, format, [place(plain)])


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_enum_members_name_columns(tmp_path, format):
    parts = [[], [(None, {Word.A: Colour.RED, Colour.RED: Word.A})], [(None, {"a": "x", 'r"ed': "y"})]]
    assert records(write_parts(tmp_path, format, parts)) == [{"a": 'r"ed', 'r"ed': "a"}, {"a": "x", 'r"ed': "y"}]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("value", "message"),
    [
        *((fine, "nanoseconds") for fine in (pd.Timestamp(1), pd.Timedelta(-1), np.timedelta64(1, "ps"))),
        *((np.array([1], kind), "nanoseconds") for kind in ("M8[ns]", "m8[10ns]", [("at", "M8[ns]")])),
        (np.array([np.datetime64(1, "ns")], object), "nanoseconds"),
        *((far, "Python's own times") for far in (np.datetime64("12000-01-01"), np.timedelta64(1, "M"))),
        (pd.Timestamp(np.datetime64("12000-01-01", "s")), "Python's own times"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_time_that_python_cannot_hold_is_an_error_at_any_depth(tmp_path, format, value, message):
    for place in PLACES:
        with pytest.raises(OutputError, match=message):
            write_parts(tmp_path, format, [[place(value)]])


@pytest.mark.parametrize(
    "keys",
    [
        (1, "1"),
        (None, "null"),
        ("true", True),
        (Decimal("0.1"), 0.1),
        (date(2024, 1, 31), "2024-01-31"),
        (b"a", "YQ=="),
        (float("nan"), float("nan")),
        (Colour.RED, 'r"ed'),
        (Level.LOW, "1"),
        (np.int64(1), "1"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("wrap", [dict, OrderedDict, lambda row: [("{", {"a": row})], Box, Crate, np.array])
def test_keys_that_collide_as_json_are_an_error(tmp_path, keys, wrap):
    message = re.escape(f"the keys {keys[0]!r} and {keys[1]!r}, which would both be written as")
    for content in (1, math.nan, "\ud83d"):
        value = wrap(dict.fromkeys(keys, content))
        with pytest.raises(OutputError, match=message):
            to_json([{1: 1}, value])
    for format in ("jsonl", "text", "csv"):
        with pytest.raises(OutputError, match=message):
            write_parts(tmp_path, format, [[(None, {"key": 0, "value": 0}), ("k", value)]])


@pytest.mark.parametrize("format", FORMATS)
def test_an_enum_member_beside_its_value_is_an_error(tmp_path, format):
    for place in PLACES[0], lambda row: (None, row):
        with pytest.raises(OutputError, match=r"the keys <Colour\.RED"):
            write_parts(tmp_path, format, [[place({Colour.RED: 1, 'r"ed': 2})]])


texts = st.text(st.sampled_from('1é😀"\\{\n\ud83d'), max_size=3)
documents = st.recursive(
    st.none() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts | st.sampled_from([1, 11]), inner, max_size=3),
    max_leaves=5,
)


def distinct(fields):
    if len(dict(fields)) < len(fields):
        raise KeyError
    return dict(fields)


@given(st.lists(st.tuples(texts, documents), max_size=2))
def test_json_output_agrees_with_the_standard_library(tmp_path, part):
    try:
        expected = [(key, json.loads(json.dumps(value), object_pairs_hook=distinct)) for key, value in part]
    except KeyError:
        assert "would both be written as" in outcome(tmp_path, "jsonl", part)
    else:
        assert repr(pairs(write_parts(tmp_path, "jsonl", [part]), format="pairs")) == repr(expected)


def test_half_an_emoji_changes_the_spelling_of_nothing_else():
    rest = [1e22, "é\x7f\x01", b"\xff", NOON]
    assert to_json(["\ud83d é", rest]) == '["\\ud83d é",'.encode() + to_json(rest) + b"]"
