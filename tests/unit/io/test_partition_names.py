"""Values to the names of partition folders, and back."""

from datetime import UTC, date, datetime

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.layout import is_plain_path
from kubereduce.io.commit.partition_names import NULL, folder_name, kind_of, parse_folder, value_of

TEXT = st.text(st.characters(), max_size=9)
VALUES = st.one_of(
    TEXT,
    st.booleans(),
    st.integers(),
    st.floats(),
    st.decimals(-1000, 1000, places=3),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.sampled_from([None, UTC])),
    st.uuids(),
)


@given(TEXT.filter(bool), VALUES)
@example("_a", NULL)
@example(".", "../\ud83d%41")
def test_a_value_comes_back_from_one_plain_name(column, value):
    name = folder_name(column, value)
    assert is_plain_path(name) and "/" not in name
    found, text = parse_folder(name)
    back = value_of(text, kind_of(value))
    assert (found, type(back), str(back)) == (column, type(value), str(value))


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (None, f"k={NULL}"),
        (True, "k=true"),
        (date(2025, 1, 1), "k=2025-01-01"),
        (datetime(2025, 1, 1, 6), "k=2025-01-01 06%3A00%3A00"),
        ("são a/b", "k=são a%2Fb"),
    ],
)
def test_names_are_those_of_spark(value, name):
    assert folder_name("k", value) == name


def test_pyarrow_and_duckdb_read_the_names(tmp_path):
    values = ["../x", "a/b", "a=b", "100%", "%41", "é +", "", "NULL", "a\nb", None]
    for number, value in enumerate(values):
        (folder := tmp_path / folder_name("k", value)).mkdir()
        pq.write_table(pa.table({"n": [number]}), folder / "a.parquet")
    assert ds.dataset(tmp_path, partitioning="hive").to_table().sort_by("n")["k"].to_pylist() == values
    assert [k for (k,) in duckdb.sql(f"SELECT k FROM '{tmp_path}/*/*.parquet' ORDER BY n").fetchall()] == values


@pytest.mark.parametrize(("value", "cause"), [([1], "holds a list"), ("x" * 300, "over 255 bytes")])
def test_a_value_that_no_folder_can_hold_is_refused(value, cause):
    with pytest.raises(OutputError, match=f"'k'.*{cause}"):
        folder_name("k", value)
