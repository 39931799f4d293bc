import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.base.errors import InputError
from kubereduce.io.formats.rows import TooSparse
from tests.support.files import WHOLE, batches, frames, pairs, records, save

scalars = (
    st.none() | st.booleans() | st.integers(-(10**40), 10**40) | st.floats() | st.text('aé\n"\\\u2028[', max_size=4)
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner), max_leaves=4)


@given(st.lists(values, max_size=5), st.sampled_from(["\n", "\r\n", "\n \n"]), st.booleans(), st.integers(1, 60))
def test_each_value_is_read_once_and_unchanged(tmp_path, expected, ending, escaped, split_size):
    path = save(tmp_path / "a.ndjson", ending.join(json.dumps(value, ensure_ascii=escaped) for value in expected))
    assert repr(records(path, split_size)) == repr(expected)


@pytest.mark.parametrize("split_size", [1, WHOLE])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a": ', "not one JSON value"),
        (b"{", "set format json"),
        (b"1 2", "not one JSON value"),
        (b'{"a":1}{"a":2}', "not one JSON value"),
        (b'"\xff"', "set encoding"),
        (b"1e999", "too large for a float"),
        pytest.param(b"9" * 4301, "4300 digits", id="digits"),
        pytest.param(b"[" * 201 + b"]" * 201, "nested more than 200 deep", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_skipped(tmp_path, line, cause, split_size):
    path = save(tmp_path / "a.jsonl", b"1\n" + line + b"\n3\n")
    bad = []
    assert records(path, split_size * len(line) // 9 + 1, on_bad=bad.append) == [1, 3]
    [message] = bad
    assert "byte 2: " in message
    assert cause in message
    assert len(message) < len(str(path)) + 300


def test_the_nesting_limit_counts_only_real_depth(tmp_path):
    lines = ["[" * 200 + "]" * 200, json.dumps(['\\"' + "[" * 500, "\\", "{" * 500]), json.dumps([[]] * 500)]
    assert records(save(tmp_path / "a.jsonl", "\n".join(lines))) == list(map(json.loads, lines))
    with pytest.raises(InputError, match="nested more than 200 deep"):
        records(save(tmp_path / "a.jsonl", '{"a":' * 1_000_000))


def test_positions_pass_over_blank_lines(tmp_path):
    path = save(tmp_path / "a.jsonl", "1\n\n2\n")
    assert next(batches(path)).where(1) == f"{path}, line 3, byte 3"


def test_a_frame_has_every_field_and_changes_no_value(tmp_path):
    rows = [{"n": 1, "mixed": 1, "in": {"a": 1}}, {"n": 2.5, "mixed": "1", "in": {"b": "x"}, "late": 10**30}]
    [frame] = frames(save(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows))))
    assert frame["n"].dtype == pl.Float64
    assert frame.to_dict(as_series=False) == {
        "n": [1, 2.5],
        "mixed": [1, "1"],
        "in": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "late": [None, 10**30],
    }


def test_a_frame_keeps_half_of_a_surrogate_pair(tmp_path):
    [frame] = frames(save(tmp_path / "a.jsonl", '{"cut": "\\ud83d"}'))
    assert frame["cut"].to_list() == ["\ud83d"]


def test_records_that_share_no_fields_make_no_single_frame(tmp_path):
    with pytest.raises(TooSparse):
        frames(save(tmp_path / "a.jsonl", "".join(f'{{"{number}":1}}\n' for number in range(5000))))


def test_pairs_names_a_line_that_is_no_pair(tmp_path):
    path = save(tmp_path / "a.jsonl", '[1, 2]\n{"key":"x","value":1,"key_type":"date"}\n{"key":[1,[2]],"value":[3]}\n')
    bad = []
    assert pairs(path, format="pairs", on_bad=bad.append) == [((1, (2,)), [3])]
    assert [message.split(": ")[0] for message in bad] == [f"{path}, line 1, byte 0", f"{path}, line 2, byte 7"]
    assert frames(path, format="pairs", on_bad=bad.append)[0].columns == ["key", "value"]
