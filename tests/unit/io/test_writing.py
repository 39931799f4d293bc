import io
import math
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from kubereduce.base.errors import OutputError, UsageError
from kubereduce.io.formats import concatenate, output_format, to_json
from kubereduce.io.formats.writers import jsonl, text
from kubereduce.io.formats.writers.columns import jsonl_lines, text_lines
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows
from tests.support.files import pairs, records, save, write_parts

scalars = st.none() | st.booleans() | st.integers(-(10**40), 10**40) | st.floats() | st.text('a\n"é', max_size=3)
typed = (
    st.binary(max_size=3)
    | st.decimals()
    | st.dates()
    | st.datetimes().map(lambda at: at.replace(fold=0))
    | st.just(timedelta(1, 2, 3))
)
keys = st.recursive(scalars | typed, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=4)


def query(sql):
    return duckdb.connect(config={"threads": 1}).sql(sql).fetchall()


def written(tmp_path, format, part):
    return write_parts(tmp_path, format, [part])[0].read_bytes()


@given(st.lists(st.tuples(keys, scalars | st.lists(scalars, max_size=2)), max_size=4))
def test_jsonl_read_as_pairs_gives_the_same_keys_and_values(tmp_path, part):
    assert repr(pairs(write_parts(tmp_path, "jsonl", [part]), format="pairs")) == repr(part)


def test_jsonl_lines(tmp_path):
    part = [("é", 1), (None, {"a": None}), (("a", date(2024, 1, 31)), {"a": 1}), (None, 2)]
    assert written(tmp_path, "jsonl", part).decode().splitlines() == [
        '{"key":"é","value":1}',
        '{"a":null}',
        '{"key":["a","2024-01-31"],"value":{"a":1},"key_type":[null,"date"]}',
        '{"key":null,"value":2}',
    ]


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        ([math.nan, None, {"a": (-math.inf, 2**70)}], '[NaN,null,{"a":[-Infinity,1180591620717411303424]}]'),
        ([b"\xff", Decimal("1.10"), {1}, {1: 2}], '["/w==","1.10",[1],{"1":2}]'),
        (datetime(2024, 1, 31, 1, 2, 3, tzinfo=UTC), '"2024-01-31T01:02:03Z"'),
        ([np.int64(1), np.float64("nan"), np.array([0.5]), np.str_("a")], '[1,NaN,[0.5],"a"]'),
        (np.array(["2024-01-31T01:02", "NaT"], "datetime64[ns]"), '["2024-01-31T01:02:00",null]'),
        ({None: 1, True: None, 0.5: math.nan}, '{"null":1,"true":null,"0.5":NaN}'),
        ({False: 1}, '{"false":1}'),
        ([Counter("aa"), namedtuple("Point", "x y")(1, math.inf)], '[{"a":2},[1,Infinity]]'),
    ],
)
def test_json_spellings(value, spelling):
    assert to_json(value).decode() == spelling


def test_text_lines(tmp_path):
    part = [
        ("a", 1),
        ("b", "x\ty"),
        ("k\tk", None),
        (None, "v"),
        ((1, "a"), [0.5]),
        (b"\xff", True),
        ("", ""),
        (0, 0.0),
    ]
    assert written(tmp_path, "text", part) == b'a\t1\nb\tx\ty\nk\tk\nv\n[1,"a"]\t[0.5]\n\xff\ttrue\n\t\n0\t0.0\n'


@given(st.lists(st.tuples(*[st.text('a ,;|"\n\r\té', max_size=3)] * 2), min_size=1, max_size=4))
def test_csv_is_read_back_as_written(tmp_path, part):
    def shielded(text):
        return "'" + text if len(text) > 1 and text[0] in "\t\r" else text

    expected = [{"key": shielded(key), "value": shielded(value)} for key, value in part]
    assert records(write_parts(tmp_path, "csv", [part])) == expected


def test_csv_text_stays_text_in_a_spreadsheet(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "\t=1", "a;=1", "-5", "-", -5, -math.inf, Decimal("-1E+3"), None]
    assert written(tmp_path, "csv", [(None, {"=name": cell}) for cell in cells]).decode().splitlines() == [
        *["'=name", "'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", '"\'\t=1"', '"a;=1"'],
        *["-5", "-", "-5", "-Infinity", "-1E+3", '""'],
    ]


@pytest.mark.parametrize("format", ["jsonl", "jsonl.gz", "jsonl.zst", "csv", "csv.gz", "csv.zst", "parquet"])
def test_duckdb_reads_all_parts_as_one_table(tmp_path, format):
    parts = [
        [],
        [{"id": 1, "note": None, "score": 1}],
        [{"note": 'a,"b"\nc', "id": 2**53 + 1, "score": 0.1}, {"id": 3, "note": None, "score": math.inf}],
        [],
    ]
    write_parts(tmp_path, format, [[(None, row) for row in part] for part in parts])
    assert query(f"SELECT id, note, score FROM '{tmp_path}/*.{format}' ORDER BY id") == [
        (1, None, 1.0),
        (3, None, math.inf),
        (2**53 + 1, 'a,"b"\nc', 0.1),
    ]


@pytest.mark.parametrize("format", ["jsonl", "text", "csv", "csv.bz2", "csv.zst", "text.xz", "jsonl.gz", "parquet"])
@pytest.mark.parametrize("rows", [[], [{"a\nb": "1", "c": "2"}, {"a\nb": "3", "c": "4"}]])
def test_parts_concatenate_to_one_file(tmp_path, format, rows):
    parts = write_parts(tmp_path / "parts", format, [[], *([(None, row)] for row in rows), []])
    whole = io.BytesIO()
    concatenate(output_format(format), (io.BytesIO(part.read_bytes()) for part in parts), whole)
    path = save(tmp_path / parts[0].name, whole.getvalue())
    assert records(path, format="jsonl" if "text" in format else None) == rows


@pytest.mark.parametrize("batch_length", [1, 10])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, 1, 2**63 - 1], None),
        ([1, None, 10**37], [Decimal(1), None, Decimal(10**37)]),
        ([1, 0.1, math.nan], [1.0, 0.1, math.nan]),
        ([Decimal("1.5"), Decimal("100.25"), 3], [Decimal("1.50"), Decimal("100.25"), Decimal("3.00")]),
        ([b"\xff", None], None),
        ([date(2024, 1, 31), None], None),
        ([None, datetime(2024, 1, 31, 1, 2, 3, 4)], None),
        ([[], None, [None], [1]], None),
        ([("a", 1), None], [{"_1": "a", "_2": 1}, None]),
        ([{}, {"b": 1}, {"a": "x", "b": None}], [{"b": None, "a": None}, {"b": 1, "a": None}, {"b": None, "a": "x"}]),
        ([{}, None], [{"_": None}, None]),
        ([np.int32(1), 2], [1, 2]),
        ([np.datetime64("2024-01-31", "ns")], [datetime(2024, 1, 31)]),
        ([None, UUID(int=0), UUID(int=1)], None),
    ],
)
def test_parquet_types_do_not_depend_on_batches_or_parts(tmp_path, values, expected, batch_length):
    part = [("k", value) for value in values]
    for parts in ([part], [[pair] for pair in part]):
        paths = write_parts(tmp_path, "parquet", parts, batch_length)
        assert repr([row["value"] for row in records(paths)]) == repr(expected or values)
        assert len({str(pq.read_schema(path)) for path in paths}) == 1


@pytest.mark.parametrize(
    ("format", "part", "message"),
    [
        ("text", [("a", "x\ny")], "a line break.*jsonl"),
        ("text", [("a\tb", 1)], "a tab in a key.*jsonl"),
        ("csv", [(None, {"a": 1}), (None, {"b": 1})], "same columns.*jsonl"),
        ("csv", [(None, {"a": 1}), (None, {"a": 1, "b": 1})], "same columns.*jsonl"),
        ("csv", [(None, {"a": 1}), ("key", 1)], "same columns.*jsonl"),
        ("csv", [(None, {1: 1})], "names that are str.*jsonl"),
        ("parquet", [("a", 1), ("b", "x")], "column 'value': it mixes.*jsonl"),
        ("parquet", [("a", 1.5), ("b", True)], "mixes.*jsonl"),
        ("parquet", [("a", "x"), ("b", b"x")], "mixes.*jsonl"),
        ("parquet", [("a", 10**38)], "more than 38 digits.*jsonl"),
        ("parquet", [("a", 10**37), ("b", Decimal("0.25"))], "column 'value'.*jsonl"),
        ("parquet", [("a", 2**53 + 1), ("b", 0.5)], "column 'value'.*jsonl"),
        ("parquet", [("a", datetime(2024, 1, 1)), ("b", datetime(2024, 1, 1, tzinfo=UTC))], "jsonl"),
        ("parquet", [("a", {1: 2})], "keys that are not str.*jsonl"),
        *((format, [("a", np.datetime64(1, "ns"))], "nanoseconds") for format in ("jsonl", "parquet")),
        ("jsonl", [("a", {(1, 2): 3})], "list of its items"),
        *((format, [("a", 1j)], "holds a complex") for format in ("jsonl", "text", "csv", "parquet")),
        *((format, [("a", "\ud800")], "surrogate.*jsonl") for format in ("text", "csv", "parquet")),
    ],
)
def test_what_a_format_cannot_hold_is_an_error(tmp_path, format, part, message):
    for parts in ([part], [[pair] for pair in part]):
        with pytest.raises(OutputError, match=message):
            write_parts(tmp_path, format, parts)


@pytest.mark.parametrize("name", ["xml", "csv.zip", "parquet.gz", "files.gz"])
def test_unknown_output_formats(name):
    with pytest.raises(UsageError, match=name):
        output_format(name)


words = st.text("aé ", max_size=2)
texts = words | st.sampled_from(['"', "\\", "\t", "\r", "\n", "\0", "\x7f", "{}"])
columns = st.recursive(
    st.sampled_from([words, texts, st.integers(-(2**63), 2**63 - 1), st.booleans(), st.none(), st.dates(), scalars]),
    lambda inner: st.lists(inner, min_size=1, max_size=2).flatmap(
        lambda fields: st.sampled_from(
            [st.tuples(*fields), st.fixed_dictionaries(dict(zip(['{}"', "b"], fields, strict=False)))]
        )
    ),
    max_leaves=3,
)


@pytest.mark.parametrize("writer", [text, jsonl])
@settings(max_examples=400)
@given(st.tuples(columns, columns).flatmap(lambda kinds: st.lists(st.tuples(*kinds), min_size=1, max_size=2)))
@example([(None, {"a": "x", "b": None})])
@example([("k\tk", None)])
@example([("k\tk", "v")])
@example([('"', ("x", 1))])
@example([(1e15, 1e-4), (-0.0, 0.1 + 0.2)])
@example([("k", (1e15, 1e-4)), ("k", (-0.0, 100.0))])
@example([("k", 1e16), ("k", 9e-5)])
@example([("k", "a\tb\0"), ("k\0", "")])
def test_a_frame_is_written_exactly_as_its_pairs_are(writer, part):
    def outcome(batch):
        try:
            writer.write([batch], target := io.BytesIO())
        except OutputError as error:
            return str(error)
        return target.getvalue()

    assume(not any("{" in repr(key) and not isinstance(key, str) for key, _ in part))  # A dict is no key.
    rows = Rows(*map(list, zip(*part * 500, strict=True)))
    assert outcome(Frame.of(rows)) == outcome(rows)


def test_plain_cells_are_spelled_without_leaving_their_columns():
    frame = Frame.of(Rows(["é"] * 500, [("a", -1, 0.5, True, None, {"b": ""})] * 500))
    assert text_lines(frame) == 'é\t["a",-1,0.5,true,null,{"b":""}]\n'.encode() * 500
    assert jsonl_lines(frame) == '{"key":"é","value":["a",-1,0.5,true,null,{"b":""}]}\n'.encode() * 500
