"""Types that are kept, types that are declared, and formats that are checked although nothing is stored."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kubereduce as kr
from kubereduce.base.errors import OutputError, UsageError
from tests.support.table_jobs import QUICK, file_schema, parts, read_rows, write_frame, write_rows

SCHEMA = pa.schema(
    {
        "f32": pa.float32(),
        "i8": pa.int8(),
        "u64": pa.uint64(),
        "money": pa.decimal128(10, 2),
        "at": pa.timestamp("ms", "Europe/Paris"),
        "counts": pa.map_(pa.int16(), pa.float32()),
        "tags": pa.list_(pa.struct({"n": pa.uint8(), "by": pa.map_(pa.string(), pa.int32())})),
        "never": pa.int16(),
    }
)
ROWS = [
    {
        "f32": 0.5,
        "i8": -128,
        "u64": 2**64 - 1,
        "money": Decimal("1.50"),
        "at": datetime(2025, 1, 1, tzinfo=UTC),
        "counts": {1: 0.25, 2: None},
        "tags": [{"n": 255, "by": {"a": 1}}, None],
        "never": None,
    },
    dict.fromkeys(SCHEMA.names),
]


def stored(folder):
    return pq.read_table(folder).to_pylist(maps_as_pydicts="strict")


@pytest.fixture
def source(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS, SCHEMA), tmp_path / "in.parquet")
    return str(tmp_path / "in.parquet")


@pytest.mark.parametrize("later_steps", ["none", "map_batches", "sort"])
def test_map_batches_keeps_every_type_and_after_a_shuffle_a_schema_does(tmp_path, source, later_steps):
    def main(job):
        rows = job.read().map_batches(lambda frame: frame.select(key=None, value=pl.struct(pl.all())))
        if later_steps == "sort":
            rows.sort_by_key().write(format="parquet", schema=SCHEMA)
        elif later_steps == "map_batches":
            narrow = pl.Struct(pl.read_parquet_schema(source))
            rows.map_batches(lambda frame: frame.with_columns(pl.col("value").cast(narrow))).write(format="parquet")
        else:
            rows.write(format="parquet")

    kr.run(main, source, tmp_path / "t", **QUICK)
    assert file_schema(tmp_path / "t") == SCHEMA
    assert stored(tmp_path / "t") == ROWS


def test_a_plain_read_and_write_keeps_every_type(tmp_path):
    schema = SCHEMA.append(pa.field("id", pa.uuid())).append(pa.field("fine", pa.timestamp("ns")))
    table = pa.Table.from_pylist([row | {"id": UUID(int=7).bytes, "fine": 1} for row in ROWS], schema)
    pq.write_table(table, source := tmp_path / "in.parquet")
    kr.run(lambda job: job.read().write(format="parquet"), source, tmp_path / "t", **QUICK)
    copy = pq.read_table(tmp_path / "t")
    assert copy["key"].to_pylist() == [str(source)] * 2
    assert pa.Table.from_struct_array(copy["value"]) == table


def test_a_plain_copy_of_a_partitioned_table_keeps_every_type(tmp_path):
    rows = [row | {"day": day} for day, row in enumerate(ROWS)]
    write_rows(rows, tmp_path / "t", partition_by="day", schema=SCHEMA.append(pa.field("day", pa.int8())))
    kr.run(lambda job: job.read().write(format="parquet", partition_by="i8"), tmp_path / "t", tmp_path / "u", **QUICK)
    expected = SCHEMA.remove(SCHEMA.get_field_index("i8")).append(pa.field("day", pa.int8()))
    assert file_schema(tmp_path / "u").field("value").type == pa.struct(expected)
    assert [row["value"] | {"i8": row["i8"]} for row in read_rows(tmp_path / "u")] == rows


@pytest.mark.parametrize("schema", [SCHEMA, pl.from_arrow(SCHEMA.empty_table()).schema], ids=["arrow", "polars"])
@pytest.mark.parametrize("rows", [ROWS, ROWS[1:], [{"i8": None}], []], ids=["values", "nones", "sparse", "no rows"])
def test_a_declared_schema_is_the_files(tmp_path, schema, rows):
    write_rows(rows, tmp_path, schema=schema, split_size=1)
    assert file_schema(tmp_path) == SCHEMA
    assert stored(tmp_path) == [dict.fromkeys(SCHEMA.names) | row for row in rows]


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(
    ("declared", "value", "kind", "expected"),
    [
        (int | None, 1, pa.int64(), 1),
        (float, 1, pa.float64(), 1.0),
        (np.float32, 0.1, pa.float32(), float(np.float32(0.1))),
        ("decimal(5, 2)", 7, pa.decimal128(5, 2), Decimal("7.00")),
        (date, date(2025, 1, 1), pa.date32(), date(2025, 1, 1)),
        (UUID, UUID(int=1), pa.uuid(), UUID(int=1)),
        (list[int], (1, 2), pa.list_(pa.int64()), [1, 2]),
        ("list<float32>", np.array([1.0]), pa.list_(pa.float32()), [1.0]),
        (dict[str, np.int8], {"a": 1, "b": None}, pa.map_(pa.string(), pa.int8()), {"a": 1, "b": None}),
        ("map<date, str>", {}, pa.map_(pa.date32(), pa.string()), {}),
        ({"x": pl.Int16, "y": str}, {"y": "a"}, pa.struct({"x": pa.int16(), "y": pa.string()}), {"x": None, "y": "a"}),
    ],
)
def test_ways_to_declare_a_type(tmp_path, declared, value, kind, expected, cached):
    def main(job):
        pairs = job.pairs([(None, {"c": value})])
        (pairs.cache() if cached else pairs).write(format="parquet", schema={"c": declared})

    kr.run(main, output=tmp_path, **QUICK)
    assert file_schema(tmp_path).types == [kind]
    assert stored(tmp_path) == [{"c": expected}]


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("int8", 128, "'c' must be int8, but a value does not fit"),
        (int, 1.0, "'c' must be int64, but it holds float64"),
        (int, "1", "'c' must be int64, but it holds string"),
        (int, True, "'c' must be int64, but it holds bool"),
        (str, 1, "'c' must be string, but it holds int64"),
        (float, 2**53 + 1, "'c' must be float64, but a value does not fit"),
        ("float32", 1e300, "'c' must be float32, but a value is too large"),
        ("decimal(5, 1)", Decimal("1.25"), r"'c' must be decimal\(5, 1\), but a value does not fit"),
        (date, datetime(2025, 1, 1, 1), "'c' must be date, but it holds timestamp"),
        (datetime, datetime(2025, 1, 1, tzinfo=UTC), r"but it holds timestamp\[us, UTC\]"),
        ("timestamp[ms]", datetime(2025, 1, 1, microsecond=1), "a value does not fit"),
        (list[str], "ab", "'c' must be list<string>, but it holds a str"),
        (dict[str, int], {None: 1}, "one of its keys is None"),
        ({"x": int}, {"y": 1}, "there is no column 'c.y'"),
        (int, object(), "'c' must be int64"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_column(tmp_path, format, declared, value, message):
    with pytest.raises(OutputError, match=message):
        write_rows([{"c": value}], tmp_path, format, schema={"c": declared})
    assert list(tmp_path.iterdir()) == []


def test_a_frame_takes_the_declared_types_and_order(tmp_path):
    def make():
        return pl.DataFrame({"b": [[1, 2], None, [3]], "a": [0.5, 1.5, None]})

    write_frame(make, tmp_path / "t", schema={"a": "float32", "b": "list<uint8>", "c": str})
    assert file_schema(tmp_path / "t") == pa.schema({"a": pa.float32(), "b": pa.list_(pa.uint8()), "c": pa.string()})
    assert stored(tmp_path / "t") == make().with_columns(c=None).to_dicts()
    with pytest.raises(OutputError, match="do not fit the schema: there is no column 'b'"):
        write_frame(make, tmp_path / "u", schema={"a": float})


def test_integers_wider_than_arrows_become_decimals(tmp_path):
    write_frame(lambda: pl.DataFrame({"l": pl.Series([[2**100]], dtype=pl.List(pl.Int128))}), tmp_path / "l")
    write_frame(lambda: pl.DataFrame({"n": pl.Series([2**100], dtype=pl.Int128)}), tmp_path / "n")
    assert stored(tmp_path / "l") + stored(tmp_path / "n") == [{"l": [2**100]}, {"n": 2**100}]


def test_tasks_with_different_widths_share_the_wider_type(tmp_path):
    def main(job):
        narrow = job.pairs([(0, 0)]).map_batches(lambda frame: frame.cast({"key": pl.Int8, "value": pl.Float32}))
        narrow.union(job.pairs([(300, 0.1)])).write(format="parquet")

    kr.run(main, output=tmp_path, **QUICK)
    assert file_schema(tmp_path) == pa.schema({"key": pa.int64(), "value": pa.float64()})
    assert stored(tmp_path) == [{"key": 0, "value": 0.0}, {"key": 300, "value": 0.1}]


@pytest.mark.parametrize(
    ("format", "rows", "text"),
    [("csv", [{"b": "x"}], "a,b\n,x\n"), ("csv", [], "a,b\n"), ("jsonl", [{"b": "x"}], '{"a":null,"b":"x"}\n')],
)
def test_text_has_the_declared_columns_in_order(tmp_path, format, rows, text):
    write_rows(rows, tmp_path, format, schema={"a": int, "b": str})
    assert [part.read_text() for part in parts(tmp_path)] == [text]


@pytest.mark.parametrize(
    "schema", [{}, ["a"], {"a": "integer"}, {"a": Decimal}, {"a": 3}, {"a": "timestamp[us, Mars]"}]
)
def test_a_wrong_schema_is_refused_before_any_work(schema):
    with pytest.raises(UsageError, match="schema"):
        write_rows([], None, schema=schema)


@pytest.mark.parametrize("output", [None, "-"])
@pytest.mark.parametrize(
    ("format", "rows", "message"),
    [
        ("parqet", [{"a": 1}], "unknown output format"),
        ("parquet", [{"a": 1}, {"a": "x"}], "parquet cannot hold column 'a'"),
        ("csv", [{"a": 1}, {"b": 1}], "csv needs the same columns"),
        ("text", ["a\nb"], "cannot hold a line break"),
        ("jsonl", [object()], "no output format holds"),
    ],
)
def test_the_format_is_checked_when_pairs_are_only_shown(output, format, rows, message):
    with pytest.raises((OutputError, UsageError), match=message):
        write_rows(rows, output, format, split_size=1)


def test_checked_pairs_are_returned_as_they_were_and_computed_once(tmp_path):
    def mapper(key, value):
        with (tmp_path / "calls").open("a") as calls:
            calls.write("x")
        yield key, value

    pairs = [((1, "a"), {"day": date(2025, 1, 1), "n": (1, 2)})]
    result = kr.run(lambda job: job.pairs(pairs).map(mapper).write(format="csv", partition_by="day"), **QUICK)
    assert result.pairs == pairs
    assert (tmp_path / "calls").read_text() == "x"
