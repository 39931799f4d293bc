"""Reading for columns gives what reading record by record gives: values, types, places, faults and counts."""

import gzip
import json
import random
import shutil
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyarrow import feather, orc

from kubereduce.base.errors import InputError
from kubereduce.io.formats.readers import csv, csv_fields, jsonl, jsonl_fields, text
from kubereduce.pairs.columns import ABSENT, Fields
from tests.support.files import batches, save

SEEDS = range(45)
CHOICES = [("a",), ("c", "a"), ("b", "day", "nowhere"), ("a", "b", "c"), (), ('q"',), "all"]


@pytest.fixture
def small_blocks_count(monkeypatch):
    for reader in (csv, jsonl, text):
        monkeypatch.setattr(reader, "SMALLEST_FRAME", 1)
    monkeypatch.setattr(csv_fields, "_BYTES_AN_ODD_RECORD", 1)
    monkeypatch.setattr(jsonl_fields, "_PART_BYTES", 300)


def values_of(column, height):
    if isinstance(column, Fields):
        assert not column.are_tuples
        fields = {name: values_of(each, height) for name, each in column.columns.items()}
        return [{name: each[at] for name, each in fields.items() if each[at] is not ABSENT} for at in range(height)]
    assert len(column) == height
    if isinstance(column, list):
        return column
    assert column.dtype in (pl.String, pl.Int64, pl.Float64, pl.Boolean)
    return column.to_list()


def seen(record, fields):
    is_pruned = fields != "all" and type(record) is dict
    return repr({name: record[name] for name in fields if name in record} if is_pruned else record)


def outcome(path, fields, in_columns, **options):
    found, bad, skipped = [], [], Counter()
    try:
        for batch in batches(
            path, on_bad=bad.append, skipped=skipped, fields=fields if in_columns else None, **options
        ):
            keys, values, last = batch.keys, batch.values, len(batch) - 1
            if in_columns:
                keys, values = batch.key_column(), values_of(batch.value_column(), len(batch))
                keys = [keys] * len(batch) if isinstance(keys, str) else values_of(keys, len(batch))
                assert repr(batch.value_at(last)) == repr(batch.values[last])
            places = [place.where() for run in batch._runs for place in run.places()]
            found += zip(keys, [seen(value, fields) for value in values], map(repr, batch.values), places, strict=True)
    except InputError as error:
        return str(error), bad
    return found, bad, skipped


def assert_same(path, fields, **options):
    assert outcome(path, fields, True, **options) == outcome(path, fields, False, **options), (fields, options)


def lines_of(rng, usual, odd):
    rate, ending = rng.choice([0, 0.03, 0.2]), rng.choice([b"\n", b"\n", b"\r\n"])
    lines = [rng.choice(odd) if rng.random() < rate else usual() for _ in range(rng.randint(20, 60))]
    data = b"".join(line + (rng.choice([b"\r", b"\r\n", b"\n"]) if rng.random() < rate else ending) for line in lines)
    return data if rng.random() < 0.8 else data.rstrip()


def assert_same_files(rng, folder, name, content, **options):
    for place in rng.choice([[""], [""], ["day=1", "day=2"], ["a=x/day=2024-01-31", "a=y"]]):
        data = content()
        save(folder / place / name, gzip.compress(data) if name.endswith(".gz") else data)
    options |= rng.choice([{}, {}, {}, {"errors": "replace"}, {"encoding": "cp1252"}, {"offsets": True}])
    sizes = {"batch_bytes": rng.choice([400, 1 << 20]), "split_size": rng.choice([700, 1 << 20])}
    assert_same(folder, rng.choice(CHOICES), **sizes, **options)


JSON_VALUES = [
    [b"1", b"-0", b"9223372036854775807", b"null"],
    [b'"x"', b'""', '"é\\n\\u00e9"'.encode(), b'"3e456"', b"null"],
    [b"1.0", b"-0.0", b"1e22", b"2.5E-320"],
    [b"true", b"false"],
    [b'{"x":1,"y":{"z":"s"}}', b'{"x":2,"y":{"z":null}}'],
    [b'{"x":1,"y":2}', b'{"y":2,"x":1}', b"{}"],
    [b"1", b"1.0", b"true", b'"1"', b"[1]", b"9223372036854775808", b'"\\ud800"', b"NaN", b"-Infinity"],
]
BAD_JSON = [b"1e999", b"-1.5E+0400 ", b"9" * 400 + b".0", b"9" * 5000, b'"\xff"', b'"\x01"', b"01", b"[1,]", b'"\\x"']
ODD_JSON = [
    *(b'{"a":1,"%s":%s}' % (name, value) for name in (b"a", b"z") for value in BAD_JSON),
    *(b'{"z":' + b"[" * depth + b"]" * depth + b"}" for depth in (199, 200, 3000)),
    *(b"", b" \t", b"\x0c", b"{}", b'{"a":1}{"a":2}', b'{"a":\n1}', b'{"a":1,"a":"2"}', b'{"\\u0061":7}', b' {"c":1} '),
    *(b'{"day":5,"q\\"":1}', b'{"a":1', b"[1]", b'{"z":1e308}', '{"a":"\ufffd"}'.encode(), b'{"key":[1],"value":2}'),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_json_lines(tmp_path, small_blocks_count, seed):
    rng = random.Random(seed)

    def content():
        kinds = {name: rng.choice(JSON_VALUES) for name in (b"a", b"b", b"c")}
        return lines_of(
            rng, lambda: b"{%s}" % b",".join(b'"%s":%s' % (n, rng.choice(v)) for n, v in kinds.items()), ODD_JSON
        )

    options = rng.choice([{}, {}, {}, {"select": "c,a,day"}, {"format": "pairs"}])
    assert_same_files(rng, tmp_path, rng.choice(["x.jsonl", "x.jsonl.gz", "x.json"]), content, **options)


CSV_CELLS = [
    [b"x", b"", b" y\x1f", "é".encode(), b"\0", b"'=1"],
    [b'"x"', b'""', b'"a,b"', b'"say ""hi"""', b"plain"],
    [b'"two\nlines"', b'"cr\r\nlf\r"', b'"\n1,2,3\n"', b'"\n\na,b,c\n"', b"x"],
]
CSV_NUMBERS = [[b"1", b"-0", b"007", b"", b'"12"'], [b"1", b" 2", b"+3", b"1_0", b"9" * 20], [b"1.5", b"-0", b"1e22"]]
ODD_CSV = [
    *(b"", b" ", b",,", b"a,b,c", b"---,---,---", b"Total,,5", b"(3 rows)", b"# note", b"x,1", b"x,1,2,3", b"x"),
    *(
        b'5" nail,1,2',
        b'"x"y,1,2',
        b'"a\\"b",1,2',
        b"\xff,1,2",
        b"x,NA,NA",
        b"x,nan,inf",
        b'x,1,"2" ',
        b"\xef\xbb\xbfx,1,2",
    ),
]
CSV_OPTIONS = [
    *({}, {}, {"types": "b:int"}, {"types": "b:float,c:float"}, {"types": "b:int,c:decimal", "missing": "NA,1"}),
    *({"select": "c,a"}, {"pad_rows": True}, {"keep_blank": True}, {"quoting": False}, {"backslashes": True}),
    *({"trim": True}, {"keep_headers": False, "keep_totals": False, "keep_rules": True}, {"max_record_size": 300}),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_csv(tmp_path, small_blocks_count, seed):
    rng = random.Random(seed)
    delimiter, width = rng.choice([b",", b",", b",", b"\t", b"|", b" "]), rng.choice([3, 3, 3, 3, 1])

    def content():
        kinds = [rng.choice(CSV_CELLS), rng.choice(CSV_NUMBERS), rng.choice(CSV_NUMBERS + CSV_CELLS)][:width]
        gap, end = rng.choice([(b",", b"")] * 3 + [(b", ", b""), (b",", b",")])
        rows = lines_of(rng, lambda: gap.join(map(rng.choice, kinds)) + end, ODD_CSV)
        return (b"a,b,c"[: 2 * width - 1] + b"\n" + rows).replace(b",", delimiter)

    name = rng.choice(["x.csv", "x.csv", f"part-00000-{'0' * 18}.csv"])
    options = {"skip_lines": 0, "delimiter": delimiter.decode()} | rng.choice(CSV_OPTIONS) | rng.choice(CSV_OPTIONS)
    options |= {"trim": True} if rng.random() < 0.15 else {}
    assert_same_files(rng, tmp_path, name, content, **options)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_text(tmp_path, small_blocks_count, seed):
    rng = random.Random(seed)
    odd = [b"", b"\xff", b"\xed\xa0\x80", "é\u2028\x0c".encode(), b"\0", b'"', b"x^", b"\xef\xbb\xbf"]
    assert_same_files(rng, tmp_path, "x.txt", lambda: lines_of(rng, lambda: b"some words", odd))


ARRAYS = [
    *(pa.array([1, None, 127], kind) for kind in ("int8", "int32", "int64")),
    *(pa.array([0.1, None, float("nan")], kind) for kind in ("float32", "float64")),
    pa.array(["é", None, "a string of more than twelve bytes"]),
    pa.array([True, None, False]),
    pa.array([{"x": 1, "*": {"z": "s"}}, {"x": None, "*": {"z": "t"}}, {"x": 3, "*": {"z": None}}]),
    pa.array([{"x": 1}, None, {"x": None}]),
    pa.array([[1], [], None]),
    pa.array([date(2024, 1, 31), None, date(1, 1, 1)]),
    pa.array([Decimal("1.50"), None, Decimal(0)]),
    pa.array([b"x", None, b""]),
]
NOT_IN_ORC = [
    *(pa.array([1, None, most], "uint64") for most in (2**63 - 1, 2**63)),
    *(pa.array(["x", None, "x"], kind) for kind in ("large_string", "string_view")),
    pa.array(["x", None, "y"]).dictionary_encode(),
    pa.array([datetime(2024, 1, 31), None, None], pa.timestamp("ns")),
    pa.array([[("k", 1)], [("k", 2)], [("k", 3)]], pa.map_(pa.string(), pa.int64())),
    pa.nulls(3),
]
WRITERS = {
    "parquet": lambda table, path: pq.write_table(table, path, row_group_size=25),
    "arrow": lambda table, path: feather.write_feather(table, path, chunksize=25),
    "orc": orc.write_table,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_tables(tmp_path, seed):
    rng = random.Random(seed)
    format = rng.choice(list(WRITERS))

    def content():
        arrays = ARRAYS if format == "orc" else ARRAYS + NOT_IN_ORC
        table = pa.table({name: pa.concat_arrays([rng.choice(arrays)] * 20) for name in "abc"})
        WRITERS[format](table, sink := pa.BufferOutputStream())
        return sink.getvalue().to_pybytes()

    assert_same_files(rng, tmp_path, f"x.{format}", content, **rng.choice([{}, {}, {"select": "c,a"}]))


@pytest.mark.parametrize("fields", CHOICES)
def test_avro_a_pandas_index_and_delta(tmp_path, fields):
    kinds = [{"name": "a", "type": ["null", "float"]}, {"name": "b", "type": "string"}]
    with (tmp_path / "x.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": kinds}, [{"a": 0.1, "b": "x"}] * 50)
    index = {"index_columns": [{"kind": "range", "name": "a", "start": 5, "stop": 105, "step": 2}]}
    table = pa.table({"b": range(50)})
    pq.write_table(table.replace_schema_metadata({"pandas": json.dumps(index)}), tmp_path / "x.parquet", 20)
    write_deltalake(tmp_path / "delta", pa.table({"a": [1, 2], "day": ["x", "y"]}), partition_by="day")
    later = pa.table({"a": [3], "day": ["x"], "c": [0.5]})
    write_deltalake(tmp_path / "delta", later, mode="append", schema_mode="merge")
    for name in ("x.avro", "x.parquet", "delta"):
        assert_same(tmp_path / name, fields, batch_bytes=200)


@pytest.mark.parametrize("name", ["x.csv", "x.jsonl"])
def test_a_few_odd_lines_leave_the_other_fields_unparsed(tmp_path, name):
    header, row = ("a,b\n", '"x, y",1\r\n') if name == "x.csv" else ("", '{"a":"x, y","b":1}\r\n')
    path, bad = save(tmp_path / name, header + (row * 1000 + "\n" + row * 1000 + "oops\n") * 2), []
    [batch] = batches(path, fields=("a",), on_bad=bad.append)
    assert [list(run.records.column.columns) for run in batch._runs] == [["a"]]
    assert batch.value_column().columns["a"].to_list() == ["x, y"] * 4000
    assert len(bad) == 2


def test_a_byte_order_mark_that_starts_the_first_row_is_kept(tmp_path, small_blocks_count):
    path = save(tmp_path / "x.csv", "a,b\n\ufeffx,1\ny,2\n")
    [batch], [framed] = batches(path, fields=("a",)), batches(path, columnar=True)
    assert batch.value_column().columns["a"].to_list() == framed.frame()["a"].to_list() == ["\ufeffx", "y"]


@pytest.mark.parametrize("rows", [10, 100_000])
def test_a_whole_record_of_an_archive_that_has_been_read_to_its_end(tmp_path, rows):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"a": range(rows), "b": range(rows)}), tmp_path / "in/x.parquet", compression="none")
    shutil.make_archive(tmp_path / "outer/inner", "zip", tmp_path / "in")
    first, *_ = batches(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "outer"), fields=("a",))
    assert first.value_at(3) == {"a": 3, "b": 3}


def test_a_table_column_that_is_not_wanted_is_not_read(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": pa.array([1], pa.timestamp("ns"))}), tmp_path / "x.parquet")
    [batch] = batches(tmp_path / "x.parquet", fields=("a",))
    assert values_of(batch.value_column(), 1) == [{"a": 1}]
    with pytest.raises(InputError, match="'b' has nanoseconds"):
        list(batches(tmp_path / "x.parquet", fields=("b",)))
