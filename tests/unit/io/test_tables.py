"""Parquet, ORC, Arrow IPC and Avro: the same rows from each, in any splits, as values and as frames."""

import gzip
import math
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.formats import to_json
from kubereduce.io.formats.readers import avro, avro_bulk
from tests.support.files import WHOLE, batches, frames, pairs, plan, records, save
from tests.support.packing import avro_of, avro_record, table_of

CUT = ["parquet", "orc", "feather", "arrow", "avro"]
STREAMED = ["arrows", "parquet.gz", "orc.gz", "arrow.gz", "arrows.gz", "avro.gz"]
ROWS = [{"n": n, "s": None if n % 7 == 0 else f"é{n}", "x": n / 4} for n in range(800)]
TABLE = pa.Table.from_pylist(ROWS)


def saved(folder, extension, table=TABLE, part_rows=100):
    return save(folder / f"a.{extension}", table_of(extension, table, part_rows))


@pytest.mark.parametrize("extension", CUT + STREAMED)
@pytest.mark.parametrize(("split_size", "batch_bytes"), [(997, WHOLE), (7001, 300), (WHOLE, 5000)])
def test_each_row_is_read_once_in_order(tmp_path, extension, split_size, batch_bytes):
    path = saved(tmp_path, extension)
    assert records(path, split_size, batch_bytes) == ROWS
    assert pl.concat(frames(path, split_size, batch_bytes)).equals(pl.DataFrame(TABLE))
    assert [key[1] for key, _ in pairs(path, split_size, batch_bytes, offsets=True)] == list(range(800))
    *_, last = batches(path, split_size, batch_bytes)
    assert last.where(len(last) - 1) == f"{path}, row 800"


@pytest.mark.parametrize("extension", CUT + STREAMED)
def test_tasks_share_a_file_where_its_format_allows(tmp_path, extension):
    path = saved(tmp_path, extension)
    assert (len(plan(path, 1000)) > 1) == (extension in CUT)
    assert (max(map(len, batches(path, 1000))) < 300) == (extension in CUT)


def test_an_avro_file_cut_at_every_byte(tmp_path):
    path = save(tmp_path / "a.avro", avro_of("long", range(9), sync_interval=2))
    assert records(path, 1) == list(range(9))
    assert pl.concat(frames(path, 1)).to_dict(as_series=False) == {"value": list(range(9))}


@pytest.mark.parametrize("extension", CUT + STREAMED)
def test_a_table_without_rows(tmp_path, extension):
    assert records(saved(tmp_path, extension, TABLE.slice(0, 0)), 100) == []


@pytest.mark.parametrize("name", ["a.parquet.gz", "a.parquet.gzip", "a.parquet.snappy", "a.snappy.parquet"])
def test_a_codec_in_the_name_of_plain_parquet(tmp_path, name):
    pq.write_table(TABLE, tmp_path / name, compression="gzip", row_group_size=100)
    assert len(plan(tmp_path, 5000)) > 1
    assert records(tmp_path, 5000) == records(tmp_path, format="parquet") == ROWS


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avros_codecs(tmp_path, codec):
    data = avro_of(avro_record(n="long", s=["null", "string"], x="double"), ROWS, codec=codec, sync_interval=4000)
    assert records(save(tmp_path / "a.avro", data), 3000) == ROWS


@pytest.mark.parametrize("extension", ["parquet", "orc", "arrow", "arrows"])
def test_values_keep_their_types(tmp_path, extension):
    row = {
        "price": Decimal("1.10"),
        "day": date(2024, 1, 31),
        "at": datetime(2024, 1, 31, 1, 2, 3, 4),
        "raw": b"\xff",
        "nested": {"times": [datetime(2024, 1, 31), None]},
    }
    assert repr(records(saved(tmp_path, extension, pa.Table.from_pylist([row])))) == repr([row])


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def test_avros_types_are_the_same_in_every_frame(tmp_path):
    point = {"type": "record", "name": "Point", "namespace": "geo", "fields": [{"name": "x", "type": "float"}]}
    fields = {
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("1.10"), pl.Decimal(9, 2)),
        "day": (logical("int", "date"), date(2024, 1, 31), pl.Date),
        "at": (logical("long", "timestamp-micros"), datetime(2024, 1, 31, tzinfo=UTC), pl.Datetime("us", "UTC")),
        "id": (logical("string", "uuid"), UUID(int=1), pl.Binary),
        "suit": ({"type": "enum", "name": "Suit", "symbols": ["A"]}, "A", pl.String),
        "start": (point, {"x": 0.5}, pl.Struct({"x": pl.Float32})),
        "path": ({"type": "array", "items": "geo.Point"}, [{"x": 1.0}], pl.List(pl.Struct({"x": pl.Float32}))),
        "tags": ({"type": "map", "values": "int"}, {"a": 1}, pl.Map(pl.String, pl.Int32)),
        "either": ({"type": "array", "items": ["long", "string"]}, [1, "a"], pl.Object),
        "next": ("Row", None, pl.Object),
    }
    rows = [{name: value for name, (_, value, _) in fields.items()}, dict.fromkeys(fields)]
    rows[0]["next"] = rows[1]
    schema = avro_record(**{name: ["null", kind] for name, (kind, _, _) in fields.items()})
    path = save(tmp_path / "a.avro", avro_of(schema, rows))
    assert records(path) == rows
    first, second = (batch.frame() for batch in batches(path, WHOLE, 1, columnar=True))
    assert first.schema == second.schema == {name: kind for name, (_, _, kind) in fields.items()}
    assert first.drop("id", "tags").to_dicts() == [{k: v for k, v in rows[0].items() if k not in ("id", "tags")}]


FLAT_AVRO = [
    *zip(("int", "long", "float", "double", "boolean"), (-(2**31), 2**63 - 1, 0.5, math.nan, True), strict=True),
    ("bytes", b"\xff"),
    ({"type": "string", "avro.java.string": "String"}, "é" * 20),
    ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B"),
    (logical("long", "unknown"), 7),
    (logical("int", "date"), date(1, 1, 1)),
    (logical("int", "time-millis"), time(1, 2, 3, 4000)),
    (logical("long", "time-micros"), time(1, 2, 3, 4)),
    (logical("long", "timestamp-millis"), datetime(9999, 12, 31, tzinfo=UTC)),
    (logical("long", "local-timestamp-micros"), datetime(1969, 1, 31, 0, 0, 0, 1)),
    (logical("bytes", "decimal", precision=38, scale=2), Decimal(f"-{10**35}.10")),
    (logical("fixed", "decimal", name="Price", size=5, precision=9, scale=2), Decimal("-1.10")),
]


@pytest.mark.parametrize(("kind", "value"), FLAT_AVRO, ids=str)
def test_flat_avro_is_the_same_in_bulk_as_one_by_one(tmp_path, monkeypatch, kind, value):
    def read(path):
        return to_json(records(path)), [(frame.schema, to_json(frame.to_dicts())) for frame in frames(path)]

    for schema, values in ((kind, [value] * 2), (["null", kind], [None, value]), ([kind, "null"], [value, None])):
        rows = [{"n": n, "a": each} for n, each in enumerate(values)]
        path = save(tmp_path / "a.avro", avro_of(avro_record(n="long", a=schema), rows, sync_interval=1))
        with monkeypatch.context() as patch:
            patch.setattr(avro, "_one_by_one", None)
            in_bulk = read(path)
        with monkeypatch.context() as patch:
            patch.setattr(avro_bulk, "decoder", lambda *_: None)
            assert in_bulk == read(path)
        assert in_bulk[0] == to_json(rows)


@pytest.mark.parametrize(("count", "message"), [(b"\x02", "more than its count"), (b"\x06", "cannot be read")])
def test_a_wrong_count_in_an_avro_block_loses_and_invents_no_row(tmp_path, count, message):
    data = avro_of(avro_record(n="long"), [{"n": 1}, {"n": 2}]).replace(b"cdef\x04", b"cdef" + count)
    with pytest.raises(InputError, match=message):
        records(save(tmp_path / "a.avro", data))


def test_avros_nanoseconds(tmp_path):
    schema = avro_record(at=logical("long", "local-timestamp-nanos"))
    assert records(save(tmp_path / "a.avro", avro_of(schema, [{"at": 1000}]))) == [
        {"at": datetime(1970, 1, 1, 0, 0, 0, 1)}
    ]
    path = save(tmp_path / "a.avro", avro_of(schema, [{"at": 1001}]))
    assert frames(path)[0]["at"].dt.epoch("ns").to_list() == [1001]
    with pytest.raises(InputError, match="column 'at' has nanoseconds"):
        records(path)


NANOSECONDS = {
    pa.timestamp("ns"): datetime(1970, 1, 1, 0, 0, 0, 2),
    pa.duration("ns"): timedelta(microseconds=2),
    pa.time64("ns"): time(0, 0, 0, 2),
}
NESTINGS = [
    (lambda kind: kind, lambda value: value),
    (pa.list_, lambda value: [None, value]),
    (lambda kind: pa.list_(kind, 1), lambda value: [value]),
    (lambda kind: pa.struct({"a": pa.large_list(kind)}), lambda value: {"a": [value]}),
    (lambda kind: pa.map_(pa.string(), kind), lambda value: {"a": value}),
]


@pytest.mark.parametrize("kind", NANOSECONDS, ids=str)
@pytest.mark.parametrize(("nested_type", "nested"), NESTINGS)
def test_nanoseconds_at_any_depth_become_pythons_times_or_an_error(tmp_path, kind, nested_type, nested):
    def path(count):
        return saved(tmp_path, "arrow", pa.table({"t": pa.array([nested(count)], nested_type(kind))}))

    assert repr(records(path(2000))) == repr([{"t": nested(NANOSECONDS[kind])}])
    with pytest.raises(InputError, match=r"column 't' has nanoseconds.*map_batches"):
        records(path(2001))
    assert frames(path(2001))[0].height == 1


def save_int96(path, column, **settings):
    pq.write_table(pa.table({"at": column}), path, use_deprecated_int96_timestamps=True, store_schema=False, **settings)
    return path


@pytest.mark.parametrize(("nested_type", "nested"), NESTINGS)
def test_int96_times_keep_their_nanoseconds(tmp_path, nested_type, nested):
    counts = [*range(0, 100_000, 1000), -1_700_000_000_000_000_100, 1_700_000_000_000_000_900]
    column = pa.array(map(nested, counts), nested_type(pa.timestamp("ns")))
    path = save_int96(tmp_path / "a.parquet", column, row_group_size=40)
    assert pl.concat(frames(path, 500, 200)).equals(pl.DataFrame(pq.read_table(path)))
    with pytest.raises(InputError, match="column 'at' has nanoseconds"):
        records(path)


def test_int96_times_that_are_far_stay_so_in_frames(tmp_path):
    times = [datetime(1, 1, 1), None, datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    assert frames(save_int96(tmp_path / "a.parquet", times))[0]["at"].to_list() == times


def test_int96_times_that_are_both_far_and_fine_are_refused(tmp_path):
    path = save_int96(tmp_path / "a.parquet", [datetime(9999, 1, 1, 0, 0, 1)], compression="none", use_dictionary=False)
    path.write_bytes(path.read_bytes().replace((10**9).to_bytes(8, "little"), (10**9 + 1).to_bytes(8, "little")))
    with pytest.raises(InputError, match="column 'at' has both nanoseconds and dates outside"):
        frames(path)


def test_a_date_that_python_lacks_names_its_column_and_a_way_on(tmp_path):
    duckdb.sql(f"COPY (SELECT 1 id, 'infinity'::DATE valid_to) TO '{tmp_path}/a.parquet'")
    with pytest.raises(InputError, match=r"column 'valid_to' has a date outside.*map_batches can read it"):
        records(tmp_path)
    assert frames(tmp_path)[0]["valid_to"].clip(upper_bound=date.max).to_list() == [date.max]


def test_far_times_in_orc_name_their_column(tmp_path):
    with pytest.raises(InputError, match="a time in 'until' lies outside the years"):
        records(saved(tmp_path, "orc", pa.table({"n": [1], "until": [datetime(9999, 12, 31)]})))


@pytest.mark.parametrize(
    ("value", "kind"),
    [(Decimal(10**50), pa.decimal256(60)), (datetime(2024, 1, 31, tzinfo=UTC), pa.timestamp("us", "+05:30"))],
)
def test_a_type_that_no_frame_holds_is_read_by_map(tmp_path, value, kind):
    path = saved(tmp_path, "arrow", pa.table({"n": [1], "odd": pa.array([value], kind)}))
    with pytest.raises(InputError, match=r"column 'odd' holds a .*map can read it"):
        frames(path)
    assert records(path) == [{"n": 1, "odd": value}]


@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_what_polars_wrote(tmp_path, write):
    frame = pl.DataFrame({"s": ["a" * 30, None], "times": [[time(1)], []], "kind": ["x", None]})
    write(frame := frame.cast({"kind": pl.Categorical}), tmp_path / "a.arrow")
    assert records(tmp_path) == frame.to_dicts()
    assert frames(tmp_path)[0].equals(frame)


@pytest.mark.parametrize("extension", ["parquet", "feather", "arrows"])
@pytest.mark.parametrize("split_size", [700, WHOLE])
def test_pandas_named_index_is_a_column(tmp_path, extension, split_size):
    frame = pd.DataFrame({"n": range(50)}, index=pd.RangeIndex(300, 150, -3, name="id"))
    path = saved(tmp_path, extension, pa.Table.from_pandas(frame), part_rows=7)
    expected = frame.reset_index().to_dict("records")
    assert records(path, split_size, 30) == pl.concat(frames(path, split_size, 30)).to_dicts() == expected


def test_an_index_without_a_name_or_of_other_rows_is_no_column(tmp_path):
    frame = pd.DataFrame({"n": [5, 6]})
    assert records(saved(tmp_path, "parquet", pa.Table.from_pandas(frame))) == [{"n": 5}, {"n": 6}]
    assert records(saved(tmp_path, "parquet", pa.Table.from_pandas(frame.rename_axis("id"))[1:])) == [{"n": 6}]


FREQUENCIES = ["Y", "Y-MAR", "Q", "Q-JAN", "M", "2M", "D", "B", "h", "min", "s", "ms", "us", "ns"]
FREQUENCIES += [f"W-{day}" for day in ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")]


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype)")
@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_pandas_periods_are_spelled_as_pandas_does(tmp_path, frequency):
    periods = [
        period for start in ("1969-12-20", "2024-02-27") for period in pd.period_range(start, None, 16, frequency)
    ]
    pd.DataFrame({"p": [*periods, None]}, dtype=f"period[{frequency}]").to_parquet(tmp_path / "a.parquet")
    expected = [{"p": text} for text in [*map(str, periods), None]]
    assert records(tmp_path) == pl.concat(frames(tmp_path)).to_dicts() == expected


def test_an_installed_pandas_changes_no_record(tmp_path):
    times = pd.to_datetime(["2024-01-31 01:02:03"]).as_unit("ns")
    frame = pd.DataFrame(
        {
            "at": times.tz_localize("Europe/Paris"),
            "took": pd.to_timedelta([90], unit="s").as_unit("ns"),
            "month": pd.period_range("2024-01", periods=1, freq="M"),
            "span": pd.interval_range(0, 1),
            "kind": pd.Categorical(times),
        }
    ).rename_axis("id")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "b.feather")
    frame[["at"]].reset_index(drop=True).to_orc(tmp_path / "c.orc")
    program = """
import sys
class WithoutPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, WithoutPandas())
from tests.support.files import frames, records
print(records(sys.argv[1]), [frame.schema for frame in frames(sys.argv[1])])
"""
    command = [sys.executable, "-c", program, tmp_path]
    without = subprocess.run(command, cwd=Path(__file__).parents[3], check=True, stdout=subprocess.PIPE, text=True)
    assert without.stdout == f"{records(tmp_path)} {[frame.schema for frame in frames(tmp_path)]}\n"
    assert "'took': datetime.timedelta(seconds=90), 'month': '2024-01', 'span': {'left': 0," in without.stdout


@pytest.mark.parametrize("extension", ["orc", "arrow", "arrows", "avro"])
def test_large_rows_after_small_ones_come_in_small_batches(tmp_path, extension):
    path = saved(tmp_path, extension, pa.table({"s": [""] * 100 + ["x" * 10_000] * 300}), part_rows=400)
    sizes = [sum(len(row["s"]) for row in batch.values) for batch in batches(path, WHOLE, 100_000)]
    assert sum(sizes) == 3_000_000
    assert max(sizes) < 300_000


@pytest.mark.parametrize("extension", CUT + STREAMED)
def test_a_truncated_file_or_one_of_another_format_fails_by_name(tmp_path, extension):
    data = table_of(extension, TABLE, 100)
    other = b"some text\n" * 9
    for content in (data[:-21], data[: len(data) // 2 + 1], data[:9], gzip.compress(other), other):
        for split_size in (3000, WHOLE):
            with pytest.raises(InputError, match=f"a.{extension} (is|cannot)"):
                records(save(tmp_path / f"a.{extension}", content), split_size)


def test_nothing_after_the_end_of_a_table_is_dropped(tmp_path):
    with pytest.raises(InputError, match="more data follows the end of the stream"):
        records(save(tmp_path / "a.arrows", table_of("arrows", TABLE) * 2))
    with pytest.raises(InputError, match="it is truncated"):
        records(save(tmp_path / "a.avro", table_of("avro", TABLE) + b"\x80"))


def test_a_stray_byte_in_avro_text(tmp_path):
    path = save(tmp_path / "a.avro", avro_of("string", ["café"]).replace("é".encode(), b"\xe9s"))
    with pytest.raises(InputError, match="errors=replace"):
        records(path)
    assert records(path, errors="replace") == ["caf\ufffds"]
