"""Partition folders as columns, and `where` and `select`."""

import csv
import json
import pickle
import random
import zipfile
from datetime import date
from decimal import Decimal

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import feather, orc

import kubereduce as kr
from kubereduce.base.errors import InputError, UsageError
from kubereduce.io import formats
from kubereduce.io.commit.partition_names import NULL
from kubereduce.io.formats.readers.parquet import record_batches
from tests.support.files import LOCAL, frames, pairs, records, save

FORMATS = ["csv", "json", "jsonl", "parquet", "orc", "arrow", "avro"]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(rows)
    match path.suffix:
        case ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        case ".json":
            path.write_text(json.dumps(rows))
        case ".jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        case ".avro":
            schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": "string"} for name in rows[0]]}
            with path.open("wb") as file:
                fastavro.writer(file, schema, rows)
        case suffix:
            {".parquet": pq.write_table, ".orc": orc.write_table, ".arrow": feather.write_feather}[suffix](table, path)


def both_ways(path, **options):
    """The rows that `map` gets, once they have proven to be those of `map_batches`."""
    rows = records(path, **options)
    assert repr([row for frame in frames(path, **options) for row in frame.to_dicts()]) == repr(rows)
    return rows


def table_of(folder, *partitions):
    for partition in partitions:
        save(folder / partition / "a.jsonl", "{}\n")
    return folder


def wanted(path, where, **options):
    files = formats.list_input(LOCAL, [str(path)], formats.read_options(None, options), formats.Where(where))
    return [{cell.name: cell.value for cell in file.partition} for file in files]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("length", [2, 3000])
def test_folders_are_columns_in_every_format(tmp_path, format, length):
    rows = [{"a": f"a{number}", "b": "text"} for number in range(length)]
    folders = {"year=2024/_k=a%2Fb c": (2024, "a/b c"), f"year={NULL}/_k=007": (None, "007")}
    for folder in folders:
        write(tmp_path / folder / f"x.{format}", rows)
    expected = [row | {"year": year, "_k": k} for year, k in folders.values() for row in rows]
    assert repr(both_ways(tmp_path)) == repr(expected)
    assert {frame.schema["year"] for frame in frames(tmp_path)} == {pl.Int64}
    for select in (["_k", "a"], ["b", "a"], ["year"]):
        assert repr(both_ways(tmp_path, select=select)) == repr([{n: row[n] for n in select} for row in expected])
    assert both_ways(tmp_path, types={"year": str}, select="year")[0] == {"year": "2024"}


@pytest.mark.parametrize("seed", range(4))
def test_rows_are_those_that_pyarrow_reads(tmp_path, seed):
    rng = random.Random(seed)
    choices = {"day": ["2025-01-01", "2025-01-02"], "n": [-1, 0, 12, None], "k": ["a/b", "é %41+", "..", "x=y", None]}
    columns = rng.sample(list(choices), rng.randint(1, 3))
    rows = [{"id": number} | {name: rng.choice(choices[name]) for name in columns} for number in range(40)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, columns)
    assert both_ways(tmp_path) == ds.dataset(tmp_path, partitioning="hive").to_table().to_pylist()


@pytest.mark.parametrize(
    ("folders", "values"),
    [
        (["k=1", "k=20", f"k={NULL}"], [1, 20, None]),
        (["k=007", "k=12"], ["007", "12"]),
        (["k=01", "k=12"], ["01", "12"]),
        (["k=1", "k=x"], ["1", "x"]),
        (["a/k=1", "b/c/k=x"], ["1", "x"]),
        (["k=1", "k=99999999999999999999"], ["1", "99999999999999999999"]),
        (["k=", "k=1.5"], ["", "1.5"]),
        (["y=1/month=09", "y=2/month=10"], [9, 10]),
    ],
)
def test_a_column_has_one_type_whatever_is_ruled_out(tmp_path, folders, values):
    rows = both_ways(table_of(tmp_path, *folders))
    assert repr([list(row.values())[-1] for row in rows]) == repr(values)
    for row in rows:
        assert repr(wanted(tmp_path, lambda p, row=row: all(p[name] == row[name] for name in row))) == repr([row])


def test_inner_folders_that_disagree_on_a_type_ask_for_one(tmp_path):
    table_of(tmp_path, "y=1/zip=01234", "y=2/zip=90210")
    with pytest.raises(InputError, match=r"'zip' is a number in .*90210 and text in .*01234.* zip:str"):
        records(tmp_path)
    assert wanted(tmp_path, lambda p: p["y"] == 2, types="zip:str") == [{"y": 2, "zip": "90210"}]


def test_declared_types(tmp_path):
    table_of(tmp_path, "day=2025-01-31/price=1.50/ok=true/n=007")
    types = {"day": date, "price": Decimal, "ok": bool, "n": int}
    assert both_ways(tmp_path, types=types) == [
        {"day": date(2025, 1, 31), "price": Decimal("1.50"), "ok": True, "n": 7}
    ]
    with pytest.raises(InputError, match=r"day=2025-01-31: '2025-01-31' is not of the type int.*day:str"):
        records(tmp_path, types="day:int")
    with pytest.raises(UsageError, match="types is for CSV and for partition columns"):
        records(tmp_path, types="other:int")


def test_the_folder_wins_over_the_file_and_takes_its_type(tmp_path):
    write(tmp_path / "t/day=2025-01-02/a.parquet", [{"day": date(1999, 1, 1), "n": 1}])
    assert repr(both_ways(tmp_path / "t")) == repr([{"day": date(2025, 1, 2), "n": 1}])
    assert both_ways(tmp_path / "t", types="day:str") == [{"day": "2025-01-02", "n": 1}]
    write(tmp_path / "c/day=new/a.csv", [{"day": "old", "n": "x"}])
    assert both_ways(tmp_path / "c") == [{"day": "new", "n": "x"}]


def test_a_column_that_a_path_lacks_is_none_unless_the_file_has_it(tmp_path):
    table_of(tmp_path, "region=eu/_src=a", "region=us")
    save(tmp_path / "z.jsonl", '{"region": "own"}\n')
    expected = [{"region": "eu", "_src": "a"}, {"region": "us", "_src": None}, {"region": "own", "_src": None}]
    assert both_ways(tmp_path) == expected
    assert wanted(tmp_path, lambda p: p["_src"] == "a") == expected[:1]


def test_only_folders_below_the_path_or_in_a_glob_count(tmp_path):
    table_of(tmp_path, "env=test/y=1/m=2")
    assert records(tmp_path / "env=test/y=1") == [{"m": 2}]
    assert (
        records(f"{tmp_path}/env=test/y=*/m=2/*.jsonl")
        == records(f"{tmp_path}/env=test/y={{1,2}}")
        == [{"y": 1, "m": 2}]
    )
    assert records(tmp_path / "env=test/y=1/m=2/a.jsonl") == [{}]


def test_records_without_columns_stay_as_they_are(tmp_path):
    save(tmp_path / "t/_year=2020/k=1/a.txt", "line\n")
    save(tmp_path / "t/_year=2020/k=x/a.txt", "line\n")
    assert records(tmp_path / "t") == ["line", "line"]
    save(tmp_path / "j/k=1/a.jsonl", '5\n{"key": 1, "value": 2}\n{"a": 1}\n')
    assert records(tmp_path / "j") == [5, {"key": 1, "value": 2, "k": 1}, {"a": 1, "k": 1}]
    assert pairs(tmp_path / "j", format="pairs", on_bad=print) == [(1, 2), (None, {"a": 1, "k": 1})]


def catching(p):
    try:
        return p["m"] == 2
    except BaseException:
        return False


@pytest.mark.parametrize(
    "where",
    [
        lambda p: p["m"] == 2,
        lambda p: p.get("m", 0) == 2,
        lambda p: "m" in p and p["m"] > 1,
        lambda p: 2 in p.values(),
        lambda p: p == {"y": 1, "m": 2},
        lambda p: "{y}-{m}".format(**p) == "1-2",
        lambda p: pickle.loads(pickle.dumps(dict(p))) == {"y": 1, "m": 2},
        lambda p: isinstance(p, dict) and json.dumps(p) == '{"y": 1, "m": 2}',
        catching,
    ],
)
def test_where_may_use_its_dict_in_any_way(tmp_path, where):
    assert wanted(table_of(tmp_path, "y=1/m=1", "y=1/m=2", "y=3/m=1"), where) == [{"y": 1, "m": 2}]


@pytest.mark.parametrize("types", [None, "day:date", "day:datetime"])
def test_a_day_compares_with_text_whatever_its_type(tmp_path, types):
    table_of(tmp_path, "day=2024-12-31", "day=2025-01-01")
    [found] = wanted(tmp_path, lambda p: p["day"] >= "2025-01", types=types)
    assert str(found["day"]).startswith("2025-01-01")


@pytest.mark.parametrize("kind", [date.fromisoformat, str])
def test_a_set_of_dates_or_of_their_text_holds_a_day(tmp_path, kind):
    table_of(tmp_path, *(f"day=2025-01-0{day}/n={n}" for day in (1, 2, 3) for n in (1, 2)))
    done = {kind("2025-01-01"), kind("2025-01-03")}
    left = wanted(tmp_path, lambda p: p["day"] not in done and p["n"] in {2, 3}, types="day:date")
    assert left == [{"day": date(2025, 1, 2), "n": 2}]
    assert len(wanted(tmp_path, lambda p: p["day"] in done, types="day:date")) == 4


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (lambda p: p["year"] == "2025", "year, which is the int '2025', with '2025'.* types year:str"),
        (lambda p: p["day"] != date(2025, 1, 1), "day, which is the str .* types day:date"),
        (lambda p: p["Year"] > 1, "asks for 'Year', but the partition columns are year, day"),
        (lambda p: p["day"] > "2025", "failed on the partition .*'day': None.* test for None"),
        ("year > 1", "where takes a function"),
    ],
)
def test_a_mistake_in_where_is_named(tmp_path, where, message):
    with pytest.raises(UsageError, match=message):
        wanted(table_of(tmp_path, "year=2025/day=2025-01-01", f"year=2025/day={NULL}"), where)


def test_ruling_everything_out_is_not_a_missing_input(tmp_path):
    assert wanted(table_of(tmp_path, "y=1"), lambda p: p["y"] > 1) == []
    with pytest.raises(InputError, match="no input matches"):
        wanted(tmp_path / "missing", lambda p: p["y"] > 1)


@pytest.mark.parametrize("format", ["csv", "parquet", "orc", "arrow", "avro"])
def test_select_names_a_column_that_is_not_there(tmp_path, format):
    write(tmp_path / f"k=1/x.{format}", [{"a": "x", "b": "y"}])
    with pytest.raises(InputError, match="no column 'c', which select names; it has 'a', 'b', 'k'"):
        records(tmp_path, select="a,c")


def test_select_in_json_and_in_text(tmp_path):
    assert both_ways(save(tmp_path / "a.jsonl", '{"a": 1, "b": 2}\n{"b": 3}\n'), select="a") == [{"a": 1}, {"a": None}]
    with pytest.raises(InputError, match=r"line 2.*not an object"):
        records(save(tmp_path / "b.jsonl", "{}\n[1]\n"), select="a")
    with pytest.raises(UsageError, match="select is for tables"):
        records(save(tmp_path / "a.txt", "line\n"), select="a")


def test_a_column_that_is_not_selected_is_never_read(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"spoilt": ["x" * 100] * 2, "n": [1, 2]}), path, compression="none")
    path.write_bytes(b"PAR1" + bytes(100) + path.read_bytes()[104:])
    assert both_ways(path, select="n") == [{"n": 1}, {"n": 2}]
    with pytest.raises(InputError, match="cannot be read"):
        records(path)


@pytest.mark.parametrize("length", [1, 5000])
def test_a_csv_cell_that_is_not_selected_is_not_converted(tmp_path, length):
    path = save(tmp_path / "a.csv", "n,price\n" + "1,free\n" * length)
    assert both_ways(path, select="n", types="n:int,price:float") == [{"n": 1}] * length


def test_folders_inside_an_archive(tmp_path):
    (tmp_path / "y=1").mkdir()
    with zipfile.ZipFile(tmp_path / "y=1/t.zip", "w") as archive:
        archive.writestr("t/_k=7/a.jsonl", "{}\n")
    assert both_ways(tmp_path) == [{"y": 1, "_k": "7"}]
    assert both_ways(tmp_path, types="_k:int") == [{"y": 1, "_k": 7}]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_value_that_no_frame_holds_is_named(tmp_path, format):
    write(tmp_path / f"k={1 << 70}/a.{format}", [{"a": "x"}])
    assert records(tmp_path, types="k:int") == [{"a": "x", "k": 1 << 70}]
    with pytest.raises(InputError, match="no frame can hold the value of a partition folder"):
        frames(tmp_path, types="k:int")


def test_numbers_of_any_type_compare_with_each_other_and_not_with_text(tmp_path):
    table_of(tmp_path, "price=1.50", "price=2")
    for kind in ("float", "decimal"):
        assert wanted(tmp_path, lambda p: 1 < p["price"] <= 1.5, types=f"price:{kind}") == [{"price": 1.5}]
        with pytest.raises(UsageError, match="where compares price"):
            wanted(tmp_path, lambda p: p["price"] != "2", types=f"price:{kind}")


def test_frames_have_one_schema_though_most_files_are_alike(tmp_path):
    for folder in ("k=1", "k=2", "k=2.25", f"k={NULL}"):
        write(tmp_path / folder / "a.parquet", [{"a": 1}])
    write(tmp_path / "k=2/late.parquet", [{"a": 1, "b": "x"}])

    def main(job):
        described = job.read(types="k:decimal").map_batches(lambda f: f.select(key=pl.lit(str(f.schema)), value="k"))
        schemas, values = zip(*described.collect(), strict=True)
        return len(set(schemas)), "'b'" in schemas[0], list(map(str, values))

    assert kr.run(main, input=tmp_path, workers=0).result == (1, True, ["1.00", "2.25", "2.00", "2.00", "None"])


@pytest.mark.parametrize("ordered", [False, True])
def test_a_small_file_is_one_run_of_rows(tmp_path, ordered):
    kind = pa.dictionary(pa.int8(), pa.string(), ordered)
    table = pa.table({"n": range(1000), "c": pa.array([None if n % 7 else str(n // 10) for n in range(1000)], kind)})
    pq.write_table(table, tmp_path / "a.parquet", dictionary_pagesize_limit=64, write_batch_size=50)
    assert [len(batch) for batch in record_batches(pq.ParquetFile(tmp_path / "a.parquet"), 0, 1 << 20)] == [1000]
    assert both_ways(tmp_path) == table.to_pylist()
