from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.base.errors import InputError
from tests.support.files import WHOLE, batches, frames, pairs, plan, records, save


@pytest.fixture
def numbers(tmp_path):
    pq.write_table(pa.table({"n": range(1000)}), tmp_path / "a.parquet", row_group_size=125)
    return tmp_path / "a.parquet"


@pytest.mark.parametrize("split_size", [101, 5000, WHOLE])
def test_each_row_is_read_once_with_its_number(numbers, split_size):
    assert pairs(numbers, split_size, offsets=True) == [((str(numbers), n), {"n": n}) for n in range(1000)]
    assert pl.concat(frames(numbers, split_size))["n"].to_list() == list(range(1000))


def test_a_split_of_one_byte(tmp_path):
    pq.write_table(pa.table({"n": [1, 2]}), tmp_path / "a.parquet", row_group_size=1, store_schema=False)
    assert records(tmp_path, split_size=1) == [{"n": 1}, {"n": 2}]


def test_row_groups_are_shared_evenly(numbers):
    assert len(plan(numbers, numbers.stat().st_size)) == 4
    assert [len(batch) for batch in batches(numbers, numbers.stat().st_size)] == [250] * 4


def test_values_written_by_duckdb_keep_their_types(tmp_path):
    duckdb.sql(f"""
        COPY (SELECT 18446744073709551615::UBIGINT big, 'NaN'::DOUBLE nan, 1.10::DECIMAL(5, 2) price, NULL::INT gap,
              DATE '2024-01-31' "day", TIMESTAMP_NS '2024-01-31 01:02:03' "at", '\\xFF'::BLOB raw, [1, NULL] items,
              {{'a': 'x'}} nested, MAP {{1: 'one'}} names) TO '{tmp_path}/a.parquet'""")
    expected = {
        "big": 2**64 - 1,
        "nan": float("nan"),
        "price": Decimal("1.10"),
        "gap": None,
        "day": date(2024, 1, 31),
        "at": datetime(2024, 1, 31, 1, 2, 3),
        "raw": b"\xff",
        "items": [1, None],
        "nested": {"a": "x"},
        "names": {1: "one"},
    }
    assert repr(records(tmp_path)) == repr([expected])


def test_nanoseconds_are_not_rounded_away(tmp_path):
    pq.write_table(pa.table({"at": pa.array([1000], pa.timestamp("ns", "UTC"))}), tmp_path / "a.parquet")
    assert records(tmp_path) == [{"at": datetime(1970, 1, 1, 0, 0, 0, 1, UTC)}]
    pq.write_table(pa.table({"at": pa.array([1001], pa.timestamp("ns"))}), tmp_path / "a.parquet")
    assert frames(tmp_path)[0]["at"].cast(pl.Int64).to_list() == [1001]
    with pytest.raises(InputError, match="column 'at' has nanoseconds"):
        records(tmp_path)


def test_sparks_far_dates_do_not_wrap(tmp_path):
    rows = [{"at": datetime(9999, 12, 31)}]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert records(tmp_path) == rows


def test_a_repeated_long_value_still_comes_in_small_batches(tmp_path):
    pq.write_table(pa.table({"s": ["x" * 10_000] * 1000}), tmp_path / "a.parquet")
    lengths = [len(batch) for batch in batches(tmp_path, batch_bytes=200_000)]
    assert sum(lengths) == 1000
    assert 15 <= max(lengths) <= 40


def test_faults_name_the_file(tmp_path, numbers):
    with pytest.raises(InputError, match=r"cut\.parquet is truncated, damaged or not Parquet"):
        records(save(tmp_path / "cut.parquet", numbers.read_bytes()[:-20]))
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "twice.parquet")
    with pytest.raises(InputError, match=r"twice\.parquet has duplicate column names: 'a'"):
        records(tmp_path / "twice.parquet")
