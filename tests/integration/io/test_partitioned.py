"""`write(partition_by=...)`: the layout, as kubereduce, DuckDB, pandas and pyarrow read it."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kubereduce as kr
from kubereduce.base.errors import OutputError, UsageError
from kubereduce.base.sizes import MIB
from kubereduce.io.formats.writers import spool
from tests.support.table_jobs import QUICK, file_schema, parts, query, read_rows, write_frame, write_rows

HOSTILE = [
    *("../x", "a/b", "..", ".", "/etc", "_SUCCESS", ".hidden", "a=b", "50%", "%2F", "a b ", "a+b", "é😀", "a\nb"),
    *("*", "NULL", "__HIVE_DEFAULT_PARTITION__", "part-files-1234567/x", "=1+1", "", None),
]
READERS = {"parquet": "read_parquet", "csv": "read_csv", "jsonl": "read_json"}


def folders(root):
    return sorted({str(part.parent.relative_to(root)) for part in parts(root)})


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl", "csv.gz", "jsonl.zst"])
def test_hostile_values_stay_values(tmp_path, format):
    rows = [{"n": n, "text": f'"line"\n{n},', "day": day} for n, day in enumerate(HOSTILE * 2)]
    write_rows(rows, out := tmp_path / "in" / "out", format, ["day"], split_size=2000)

    assert {path.parent.parent for path in parts(tmp_path)} == {out}
    assert len(folders(out)) == len(HOSTILE)
    types = {"types": {"n": int}} if "csv" in format else {}
    assert sorted(read_rows(out, **types), key=itemgetter("n")) == rows
    source = f"{READERS[format.partition('.')[0]]}(?, hive_partitioning = true)"
    found = query(f"SELECT n, text, day FROM {source} ORDER BY n", f"{out}/*/part-*")
    assert found == [tuple(row.values()) for row in rows]


def test_pandas_and_pyarrow_read_it(tmp_path):
    days = [day for day in HOSTILE if day not in (None, "__HIVE_DEFAULT_PARTITION__")]
    rows = [{"n": n, "year": 2024 + n % 2, "day": day} for n, day in enumerate(days * 2)]
    write_rows(rows, tmp_path / "t", partition_by=["year", "day"], split_size=2000)
    assert pd.read_parquet(tmp_path / "t").sort_values("n").to_dict("records") == rows

    write_rows(
        more := [{"n": 99, "year": None, "day": None}], tmp_path / "t", partition_by=["year", "day"], append=True
    )
    assert ds.dataset(tmp_path / "t", partitioning="hive").to_table().sort_by("n").to_pylist() == rows + more
    assert len(pd.read_parquet(tmp_path / "t", partitioning=ds.partitioning(flavor="hive"))) == len(rows + more)


@pytest.mark.parametrize(
    "values",
    [
        ["007", "7", "2025-01-01"],
        [-1, 2**40],
        [False, True],
        [0.1, 1e300],
        [date(2025, 1, 1)],
        [datetime(2025, 1, 1, 2, 3, 4, 5)],
        [datetime(2025, 1, 1, tzinfo=timezone(timedelta(hours=2)))],
        [Decimal("1.25"), Decimal("100.0")],
        [UUID(int=5)],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_partition_columns_come_back_with_their_types(tmp_path, values):
    rows = [{"n": n, "p": value} for n, value in enumerate([*values, None])]
    write_rows(rows, tmp_path / "t", partition_by="p", split_size=1)
    found = sorted(read_rows(tmp_path / "t"), key=itemgetter("n"))
    assert found == rows
    assert [type(row["p"]) for row in found] == [type(row["p"]) for row in rows]


def test_equal_values_share_a_folder(tmp_path):
    noon = datetime(2025, 1, 1, 12, tzinfo=UTC)
    rows = [
        {"n": 1, "d": Decimal("1.50"), "f": 0.0, "t": noon},
        {"n": 2, "d": Decimal("1.5"), "f": -0.0, "t": noon.astimezone(timezone(timedelta(hours=3)))},
    ]
    write_rows(rows, tmp_path / "t", partition_by=["d", "f", "t"], split_size=1)
    assert folders(tmp_path / "t") == ["d=1.5/f=0.0/t=2025-01-01 12%3A00%3A00+00%3A00"]


cells = st.fixed_dictionaries(
    {"a": st.none() | st.integers(0, 3), "b": st.sampled_from(["x", "y/z", None]), "v": st.none() | st.text(max_size=3)}
)


@settings(max_examples=25, deadline=None)
@given(st.lists(cells, max_size=30), st.sampled_from(["parquet", "jsonl"]), st.booleans(), st.sampled_from([600, MIB]))
def test_each_partition_has_its_rows_in_order(tmp_path_factory, rows, format, cached, split_size):
    rows = [{"n": n} | row for n, row in enumerate(rows)]
    out = tmp_path_factory.mktemp("t")

    def main(job):
        pairs = job.pairs([(None, row) for row in rows])
        (pairs.cache() if cached else pairs).write(format=format, partition_by=["a", "b"])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "_BUFFER_BYTES", 1)
        kr.run(main, output=str(out), split_size=split_size, **QUICK)

    def place(row):
        return repr((row["a"], row["b"]))

    assert sorted(read_rows(out), key=place) == sorted(rows, key=place)
    if rows and format == "parquet":
        assert file_schema(out).names == ["n", "v"]


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_frames_are_partitioned_with_their_own_types(tmp_path, format):
    def make():
        return pl.DataFrame({"n": range(1000), "hour": pl.Series([n % 3 for n in range(1000)], dtype=pl.Int8)})

    write_frame(make, tmp_path / "t", format, ["hour"])
    assert json.loads((tmp_path / "t/_SUCCESS").read_text())["tables"][""]["partition_by"] == {"hour": "int8"}
    found = query(f"SELECT n, hour FROM {READERS[format]}(?)", f"{tmp_path}/t/*/part-*")
    assert found == sorted(make().rows(), key=itemgetter(1))


def test_pairs_are_partitioned_by_their_key_or_by_a_field_of_their_value(tmp_path):
    def main(job):
        job.pairs([("a", 1), ("b", 2)]).write("counts", partition_by="key")
        job.pairs([("a", {"day": 1, "n": 2})]).write("rows", partition_by="day")

    kr.run(main, output=str(tmp_path), **QUICK)
    assert read_rows(tmp_path / "counts") == [{"value": 1, "key": "a"}, {"value": 2, "key": "b"}]
    assert read_rows(tmp_path / "rows") == [{"key": "a", "value": {"n": 2}, "day": 1}]


@pytest.mark.parametrize("output", ["folder", "-", None])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"dya": 1, "n": 1}], "cannot partition by 'day': a row lacks it"),
        ([7], "cannot partition by 'day': the pairs have only the columns key and value"),
        ([{"day": 1}], "needs at least one other"),
        ([{"day": [1], "n": 1}], "'day', which holds lists or dicts"),
        ([{"day": b"x", "n": 1}], "'day', which holds a bytes"),
        ([{"day": 1, "n": 1}, {"day": "1", "n": 1}], "cannot partition by 'day': it mixes"),
        ([{"day": 1, "n": 1}, {"day": 1.0, "n": 1}], "cannot partition by 'day': it mixes"),
        ([{"day": "x" * 300, "n": 1}], "has a name of over 255 bytes"),
    ],
)
def test_what_cannot_be_partitioned_is_refused_wherever_it_goes(tmp_path, monkeypatch, rows, message, output):
    monkeypatch.chdir(tmp_path)
    for split_size in (1, MIB)[-len(rows) :]:
        with pytest.raises(OutputError, match=message):
            write_rows(rows, output, "jsonl", ["day"], split_size=split_size)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "text", "partition_by": "day"}, "partition_by is for tables, not for text"),
        ({"partition_by": ["day", "day"]}, "has a column twice"),
        ({"partition_by": [1]}, "must be a list of column names"),
        ({"partition_by": "day", "schema": {"day": int}}, "a file needs another"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(UsageError, match=message):
        write_rows([], None, **arguments)


def test_printed_rows_keep_their_partition_columns(capfd):
    write_rows([{"day": 2, "n": 1}, {"day": 1, "n": 2}], "-", "csv", ["day"], {"n": int})
    assert capfd.readouterr().out == "n,day\n1,2\n2,1\n"


def test_a_write_cannot_go_into_a_partition_of_another(tmp_path):
    def main(job):
        job.pairs([(None, {"n": 1})]).write("day=1")
        job.pairs([(None, {"day": 1, "n": 1})]).write(partition_by="day")

    with pytest.raises(OutputError, match="day=1 is a partition of the table in"):
        kr.run(main, output=str(tmp_path), **QUICK)


MANY_PARTITIONS = """
import os, resource, sys
import polars, pyarrow.parquet
from kubereduce.io.formats import output_format, write_part
from kubereduce.io.formats.output_formats import Shape
from tests.support.files import LOCAL, ListBatch
from tests.support.memory import watch_growth

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
growth = watch_growth()
rows = ([{"p": (n * 400 + i) % 10_000, "text": "x" * 10_000} for i in range(400)] for n in range(60))
batches = (ListBatch([None] * 400, batch) for batch in rows)
written = write_part(LOCAL, output_format(sys.argv[1]), batches, sys.argv[2], Shape(partition_by={"p": "null"}))
print(len(written.files), growth())
"""


@pytest.mark.parametrize("format", ["parquet", "jsonl.zst"])
def test_ten_thousand_partitions_take_bounded_memory_and_few_files(tmp_path, format):
    """The rows hold 240 MB, and each partition's are spread over all of them."""
    command = [sys.executable, "-c", MANY_PARTITIONS, format, str(tmp_path)]
    output = subprocess.run(command, cwd=Path(__file__).parents[3], check=True, stdout=subprocess.PIPE).stdout
    files, growth = map(int, output.split())
    assert files == len(list(tmp_path.iterdir())) == 10_000
    assert growth < 130 * MIB
    last = (
        ds.dataset(tmp_path / "9999").to_table()["text"].to_pylist()
        if format == "parquet"
        else [json.loads(line)["text"] for line in pa.input_stream(tmp_path / "9999", "zstd").read().splitlines()]
    )
    assert last == ["x" * 10_000] * 2
