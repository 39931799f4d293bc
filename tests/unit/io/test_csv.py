import csv
import gzip
import io
import itertools
import json
import re
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubereduce.base.errors import InputError, UsageError
from kubereduce.io.formats.readers import csv as csv_reader
from kubereduce.io.formats.readers import csv_quotes, csv_top
from tests.support.files import WHOLE, batches, frames, pairs, plan, records, save

sizes = st.integers(1, 12) | st.just(WHOLE)
cells = st.lists(
    st.sampled_from(["a", "a7", "é", " ", ",", ";", '"', "\n", "\r\n", "\r", "\ufeff", "x^", "\0"]), max_size=4
)
soup = st.lists(st.sampled_from(["a", ",", ",", '"', '"', '""', "\n", "\n", "\r\n", "\r", " ", "1,2\n"]), max_size=30)


@pytest.fixture(autouse=True)
def shortcuts_at_any_size(monkeypatch):
    monkeypatch.setattr(csv_quotes, "_TAIL_BYTES", 3)
    monkeypatch.setattr(csv_reader, "SMALLEST_FRAME", 0)


@pytest.fixture
def only_the_header_is_examined(monkeypatch):
    monkeypatch.setattr(csv_top, "_SAMPLE_LINES", 1)


def frame_rows(*args, **options):
    return [row for frame in frames(*args, **options) for row in frame.to_dicts()]


def plain_reading(body, trim):
    """The good rows and the number of bad ones, by the csv module in one pass; None if a quote is left open."""
    lines = [*io.StringIO(body, newline=""), "end"]
    reader = csv.reader(lines, skipinitialspace=trim)
    ends = [reader.line_num for _ in reader]
    if [0, *ends][-2] != len(lines) - 1:
        return None
    rows, bad = [], 0
    for start, end in zip([0, *ends], ends[:-1], strict=False):
        if "".join(lines[start:end]).strip(", \r\n"):
            try:
                [(x, y)] = csv.reader(lines[start:end], skipinitialspace=trim, strict=True)
                rows.append({"x": x.strip(), "y": y.strip()} if trim else {"x": x, "y": y})
            except (csv.Error, ValueError):
                bad += 1
    return rows, bad


@settings(max_examples=200)
@given(
    st.lists(st.tuples(cells.map("".join), cells.map("".join), st.sampled_from(["z", '"', "\n"])), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    sizes,
    sizes,
)
def test_each_row_is_read_once(tmp_path, rows, delimiter, quoting, split_size, batch_bytes):
    names = ("id", "two\nlines", "last")
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter, quoting=quoting).writerows([names, *rows])
    path = save(tmp_path / "a.csv", content.getvalue())
    expected = [dict(zip(names, row, strict=True)) for row in rows]
    assert records(path, split_size, batch_bytes) == expected
    assert frame_rows(path, split_size, batch_bytes) == expected


@pytest.mark.usefixtures("only_the_header_is_examined")
@settings(max_examples=600)
@given(soup.map("".join), st.booleans(), sizes, sizes, st.sampled_from([records, frame_rows]))
def test_stray_quotes_and_ragged_rows_are_read_as_in_one_pass(tmp_path, body, trim, split_size, batch_bytes, read):
    path = save(tmp_path / "a.csv", "x,y\n" + body)
    bad = []
    options = {"on_bad": bad.append, "trim": trim, "skip_lines": 0}
    if (expected := plain_reading(body, trim)) is None:
        with pytest.raises(InputError, match="a quote is never closed"):
            read(path, split_size, batch_bytes, **options)
    else:
        assert (read(path, split_size, batch_bytes, **options), len(bad)) == expected


NUMBERS = [
    "1",
    "-0",
    "+7",
    "007",
    "",
    " ",
    " 5",
    "5 ",
    "1.5",
    "1e3",
    "1.",
    ".5",
    "1x",
    "0x10",
    "-",
    "nan",
    "inf",
    '"3"',
]


@pytest.mark.usefixtures("only_the_header_is_examined")
@settings(max_examples=200)
@given(
    st.lists(st.tuples(*[st.sampled_from([*NUMBERS, '""', "0.1234567890123456789", str(2**63 - 1)])] * 2), max_size=3)
)
def test_typed_frames_agree_with_typed_dicts(tmp_path, rows):
    path = save(tmp_path / "a.csv", "i,f\n" + "".join(f"{i},{f}\n" for i, f in rows))
    bad_dicts, bad_frames = [], []
    as_dicts = records(path, on_bad=bad_dicts.append, types={"i": int, "f": float})
    as_frames = frame_rows(path, on_bad=bad_frames.append, types={"i": int, "f": float})
    assert [(row["i"], repr(row["f"])) for row in as_frames] == [(row["i"], repr(row["f"])) for row in as_dicts]
    assert bad_frames == bad_dicts


@pytest.mark.parametrize("kind", [int, float])
def test_numbers_are_read_as_python_reads_them(tmp_path, kind):
    for cell in [*NUMBERS, "1,2", "null", "1e999", "4.9e-324", "9007199254740993", str(2**64 + 2**11 + 1), "9" * 400]:
        try:
            expected = [{"n": kind(cell) if cell.strip() else None, "s": "x"}]
        except ValueError:
            expected = []
        path = save(tmp_path / "a.csv", 'n,s\n"{}",x\n'.format(cell.replace('"', '""')))
        assert repr(records(path, on_bad=[].append, types={"n": kind})) == repr(expected)


@pytest.mark.usefixtures("only_the_header_is_examined")
@pytest.mark.parametrize("read", [records, frame_rows])
def test_every_short_arrangement_of_quotes_in_a_row(tmp_path, read):
    for characters in itertools.product('a",', repeat=6):
        body = "".join(characters) + '\n"1","2"\n'
        if expected := plain_reading(body, trim=False):
            bad = []
            assert (read(save(tmp_path / "a.csv", "x,y\n" + body), on_bad=bad.append), len(bad)) == expected, body


def test_a_large_file_with_quoted_newlines_is_cut_evenly(tmp_path):
    path = save(tmp_path / "a.csv", "id,note\n" + '1,"a\nb,c\n"\n2,5" nail\n' * 5000)
    sizes = [split.size for split in plan(path, split_size=14000)]
    assert len(sizes) == 8
    assert max(sizes) - min(sizes) < 30


@pytest.mark.parametrize("body", ["1,a\n2,\n", '1,"a,\n""b"""\r\n2,""\r\n'])
def test_regular_rows_become_frames_without_python_objects(tmp_path, monkeypatch, body):
    monkeypatch.delattr(csv_reader, "_rows")
    [frame] = frames(save(tmp_path / "a.csv", "n,s\n" + body), types={"n": int})
    assert frame.schema == {"n": pl.Int64, "s": pl.String}
    assert frame.row(1) == (2, "")


CLEAN = [{"id": "007", "name": "Zoë", "price": "1.5"}, {"id": "8", "name": "Al", "price": ""}]
SAVED_AS = {
    "semicolons": "id;name;price\n007;Zoë;1.5\n8;Al;\n",
    "tabs": "id\tname\tprice\n007\tZoë\t1.5\n8\tAl\t\n",
    "pipes": "id|name|price\n007|Zoë|1.5\n8|Al|",
    "bom and quotes": '\ufeff"id","name","price"\r\n"007","Zoë","1.5"\r\n"8","Al",""\r\n',
    "old mac": "id,name,price\r007,Zoë,1.5\r8,Al,\r",
    "blank rows": "\n,,\nid,name,price\n\n007,Zoë,1.5\n,,\n  \n8,Al,\n,,\n\n",
    "title": "Price list\nid,name,price\n007,Zoë,1.5\n8,Al,\n",
    "padded title": "Price list,,\nMarch,,\n,,\nid,name,price\n007,Zoë,1.5\n8,Al,\n",
    "title with a comma": "Prices, March\n\nid,name,price\n007,Zoë,1.5\n8,Al,\n",
    "title with a comma over semicolons": "Prices, March\nid;name;price\n007;Zoë;1.5\n8;Al;\n",
    "sep line": "sep=;\nid;name;price\n007;Zoë;1.5\n8;Al;\n",
    "spaces after commas": 'id, name, price\n007, "Zoë", 1.5\n8, Al, \n',
    "padded names": "id ,name,price \n007,Zoë,1.5\n8,Al,\n",
    "trailing delimiters": "id,name,price,,\n007,Zoë,1.5,,\n8,Al,,,\n",
    "empty first column": ",id,name,price\n,007,Zoë,1.5\n,8,Al,\n",
    "other order": "price,id,name\n1.5,007,Zoë\n,8,Al\n",
}


@pytest.mark.parametrize("split_size", [1, 11, WHOLE])
@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(tmp_path, way, split_size):
    save(tmp_path / "a.csv", "id,name,price\n007,Zoë,1.5\n8,Al,\n")
    save(tmp_path / "b.CSV", SAVED_AS[way])
    assert records(tmp_path, split_size) == frame_rows(tmp_path, split_size) == CLEAN * 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,5;2,5\n", [{"a": "1,5", "b": "2,5"}]),
        ('a;"b,c"\n1;"2,5"\n', [{"a": "1", "b,c": "2,5"}]),
        ("name\nAl\nx;y\nBo\nCy\n", [{"name": name} for name in ("Al", "x;y", "Bo", "Cy")]),
        ("Account\n\nday;sum\n1.1.;-1,5\n2.1.;3,0\n", [{"day": "1.1.", "sum": "-1,5"}, {"day": "2.1.", "sum": "3,0"}]),
        (",a\n0,x\n1,y\n", [{"": "0", "a": "x"}, {"": "1", "a": "y"}]),
        ('a,b\n"",""\n', [{"a": "", "b": ""}]),
        ("id,2024\n1,2\n", [{"id": "1", "2024": "2"}]),
        ("a,b\n", []),
        ("\n\n", []),
    ],
)
def test_look_alikes(tmp_path, content, expected):
    assert records(save(tmp_path / "a.csv", content)) == expected


@pytest.mark.parametrize("split_size", [3, WHOLE])
@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("a,b;c\n1,2;3\n", "set delimiter", {"delimiter": ";"}, [{"a,b": "1,2", "c": "3"}]),
        ("People\nfirst,last\nAl,Ng\n", "set skip_lines=1", {"skip_lines": 1}, [{"first": "Al", "last": "Ng"}]),
        ("tags\na;b\nc;d\n", "set skip_lines=0", {"skip_lines": 0}, [{"tags": "a;b"}, {"tags": "c;d"}]),
        ("a,a\n1,2\n", "duplicate column names, ['a']", {"skip_lines": 1, "columns": "a,b"}, [{"a": "1", "b": "2"}]),
        (
            "Al,7\nBo,8\n",
            "set columns=",
            {"columns": "n,x"},
            [{"n": "Al", "x": "7"}, {"n": "Bo", "x": "8"}],
        ),
        ("land,2024\nDE,8\n", "is the header, set skip_lines=0", {"skip_lines": 0}, [{"land": "DE", "2024": "8"}]),
        ("Account:,DE1\n\nwho,sum\nAl,3\n", "set skip_lines=2", {"skip_lines": 2}, [{"who": "Al", "sum": "3"}]),
        ("By:,Al,\nx,y,z\n1,2,3\n", "column 3 has values but no name", {"skip_lines": 1}, [dict(x="1", y="2", z="3")]),  # noqa: C408
        ('a\tb\n"Big" hit\t1\n', "quoting=false", {"quoting": False}, [{"a": '"Big" hit', "b": "1"}]),
        ('a,b\n"open,1\n', "byte 4: a quote is never closed", {"quoting": "false"}, [{"a": '"open', "b": "1"}]),
        (b"caf\xe9\n1\n", "set encoding", {"encoding": "cp1252"}, [{"café": "1"}]),
        ("a\tb\r\n1\té\r\n".encode("utf-16"), "set encoding", {"encoding": "utf-16"}, [{"a": "1", "b": "é"}]),
    ],
)
def test_a_doubtful_file_names_the_option_that_settles_it(tmp_path, content, message, options, expected, split_size):
    path = save(tmp_path / "a.csv", content)
    with pytest.raises(InputError, match=re.escape(message)):
        records(path, split_size)
    assert records(path, split_size, **options) == expected


@pytest.mark.parametrize("read", [records, frame_rows])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3", "the row has 1 cell but the header has 2"),
        ("3,4,", "the row has 3 cells but the header has 2"),
        ("a,b", "the header is repeated"),
        ("\ufeffa,b", "the header is repeated"),
        ("x,4", "'x' in column 'a' is not an int"),
        ('3,"4\n5,"6"', "in a row that spans 2 lines, text follows a closing quote"),
    ],
)
def test_a_bad_row_is_named_and_its_neighbours_are_kept(tmp_path, row, cause, read):
    path = save(tmp_path / "a.csv", f"a,b\n1,2\n{row}\n7,8\n")
    bad = []
    assert read(path, on_bad=bad.append, types={"a": int}) == [{"a": 1, "b": "2"}, {"a": 7, "b": "8"}]
    [message] = bad
    assert message.startswith(f"{path}, line 3, byte 8: {cause}")
    assert message.endswith(repr(row))


@pytest.mark.parametrize("read", [records, frame_rows])
@pytest.mark.parametrize("split_size", [1, WHOLE])
@pytest.mark.parametrize(
    "totals", ["Total,,12", '"GRAND TOTAL:","","1,200.5"\r\n', "Total,1,12", "total,1,12\n,,\n\n", ",Total,12\n"]
)
def test_a_row_of_totals_is_not_taken_for_data(tmp_path, read, split_size, totals):
    path = save(tmp_path / "a.csv", f"firm,year,n\nTotal,2024,5\nTotal,,x\nTotal Ltd,,7\n{totals}")
    bad = []
    assert [row["n"] for row in read(path, split_size, on_bad=bad.append)] == ["5", "x", "7"]
    [message] = bad
    assert "a row of totals (to skip it, set keep_totals=false; if it is data, set keep_totals=true)" in message
    assert len(read(path, split_size, keep_totals=False)) == 3
    assert len(read(path, split_size, keep_totals=True)) == 4


@given(sizes, sizes, st.booleans())
def test_only_the_last_of_several_full_rows_is_totals(tmp_path, split_size, batch_bytes, compressed):
    content = b"firm,n,\nTotal,5,\n\n,,\nTotal,7,\nTotal,12,\n,,\n\n"
    path = save(tmp_path / "a.csv.gz", gzip.compress(content)) if compressed else save(tmp_path / "a.csv", content)
    bad = []
    assert [row["n"] for row in records(path, split_size, batch_bytes, on_bad=bad.append)] == ["5", "7"]
    assert len(bad) == 1


@pytest.mark.parametrize("read", [records, frame_rows])
@pytest.mark.parametrize("split_size", [1, 9, WHOLE])
@pytest.mark.parametrize(
    ("units", "masses"),
    [(",kg", "5"), ("text,[t]", "55"), ("-,°C", "56"), (",m/s", "5"), (',"[metric\ntons]"', "567")],
)
def test_a_row_of_units_is_not_taken_for_data(tmp_path, read, split_size, units, masses):
    rows = "".join(f"x,{mass}\n" for mass in masses)
    save(tmp_path / "clean.csv", f"name,mass\n{rows}")
    path = save(tmp_path / "units.csv", f"name,mass\n{units}\n{rows}")
    with pytest.raises(
        InputError, match=r"units.csv, (line 2, )?byte 10: .*this looks like a row of units.*keep_units"
    ):
        read(tmp_path, split_size)
    expected = [{"name": "x", "mass": int(mass)} for mass in masses]
    assert read(tmp_path, split_size, keep_units=False, types={"mass": int}) == expected * 2
    assert len(read(path, split_size, keep_units=True)) == 1 + len(masses)


@pytest.mark.parametrize("options", [{}, {"skip_lines": 2}, {"skip_lines": 3, "columns": "name,mass"}])
def test_a_row_of_units_is_found_under_a_title(tmp_path, options):
    path = save(tmp_path / "a.csv", "Weights\n\nname;mass\n;kg\n\nx;1,5\n")
    with pytest.raises(InputError, match="line 4, byte 19: this looks like a row of units"):
        records(path, **options)
    assert records(path, keep_units="false", **options) == [{"name": "x", "mass": "1,5"}]


@pytest.mark.parametrize("first", ["x,", "x,NA", "x,#N/A", "x,?", "x,-", "x,(null)", "x,<5", "x,$5", "1,kg"])
def test_a_first_row_that_only_lacks_a_number_is_data(tmp_path, first):
    assert len(records(save(tmp_path / "a.csv", f"name,mass\n{first}\nx,5\nx,6\nx,7\n"))) == 4


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.txt", {"skip_lines": 1}, "skip_lines is for CSV, but .*a.txt is read as text"),
        ("a.csv", {"decimal_mark": ","}, "also set types"),
        ("a.csv", {"missing": "NA"}, "also set types"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, name, options, message):
    with pytest.raises(UsageError, match=message):
        records(save(tmp_path / name, "a;b\nNA;1,5\n"), **options)


def test_types(tmp_path):
    path = save(
        tmp_path / "a.csv.gz", gzip.compress(f"i,f,b,d,day,s\n{10**30},.1,TRUE,1.10,2024-01-31,007\n,,,,,x\n".encode())
    )
    types = {"i": int, "f": float, "b": bool, "d": Decimal, "day": date}
    expected = [
        {"i": 10**30, "f": 0.1, "b": True, "d": Decimal("1.10"), "day": date(2024, 1, 31), "s": "007"},
        dict.fromkeys(types) | {"s": "x"},
    ]
    assert records(path, types=types) == expected
    with pytest.raises(InputError, match="past a frame's 64 bits: give it the type decimal"):
        frame_rows(path, types=types)
    assert frame_rows(path, types=types | {"i": Decimal}) == expected
    assert records(path, types="i:int,f:float,b:bool,d:decimal,day:date") == expected
    with pytest.raises(InputError, match="has no column 'id', which types names"):
        records(path, types={"id": int})


@pytest.mark.parametrize("read", [records, frame_rows])
@pytest.mark.parametrize(
    ("cell", "kind", "options", "expected"),
    [
        ("NA", float, {"missing": "NA,NULL"}, None),
        ("\\N", date, {"missing": ["\\N"]}, None),
        ("-1.234.567,5", float, {"decimal_mark": ","}, -1234567.5),
        ("1\u00a0234,50", Decimal, {"decimal_mark": ","}, Decimal("1234.50")),
        ("1,234", float, {"decimal_mark": ","}, 1.234),
        ("1,234", float, {"decimal_mark": "."}, 1234.0),
        ("1.234", int, {"decimal_mark": ","}, 1234),
    ],
)
def test_other_spellings_of_a_cell_need_their_option(tmp_path, read, cell, kind, options, expected):
    path = save(tmp_path / "a.csv", f"land;n\nNA;{cell}\n")
    with pytest.raises(InputError, match=next(iter(options))):
        read(path, types={"n": kind})
    assert repr(read(path, types={"n": kind}, **options)) == repr([{"land": "NA", "n": expected}])


@pytest.mark.parametrize("read", [records, frame_rows])
@pytest.mark.parametrize(
    ("cell", "mark"), [("1.5", ","), ("0.123", ","), ("1,5", "."), ("1,234 567", "."), ("1,2,3", ",")]
)
def test_a_number_that_contradicts_the_decimal_mark_is_refused(tmp_path, read, cell, mark):
    with pytest.raises(InputError, match="is not a float"):
        read(save(tmp_path / "a.csv", f"id;n\nx;{cell}\n"), types={"n": float}, decimal_mark=mark)


def test_a_sentinel_number_can_stand_for_no_value(tmp_path):
    path = save(tmp_path / "a.csv", "id,n\nx,-999\ny,5\n")
    options = {"types": {"n": int}, "missing": "-999"}
    assert records(path, **options) == frame_rows(path, **options) == [{"id": "x", "n": None}, {"id": "y", "n": 5}]


def test_positions_pass_over_blank_rows_and_quoted_newlines(tmp_path):
    path = save(tmp_path / "a.csv", 'a,b\n1,"x\ny"\n\n2,z\n')
    assert [key for key, _ in pairs(path, split_size=2, offsets=True)] == [(str(path), 4), (str(path), 13)]
    assert next(batches(path)).where(1) == f"{path}, line 5, byte 13"


@given(sizes, sizes)
def test_the_record_limit_covers_a_row_of_many_lines(tmp_path, split_size, batch_bytes):
    path = save(tmp_path / "a.csv", 'a,b\n1,"' + "x\n" * 20 + '"\n2,y\n')
    assert len(records(path, split_size, batch_bytes, max_record_size=44)) == 2
    with pytest.raises(InputError, match="byte 4: a record is larger than 43 B"):
        records(path, split_size, batch_bytes, max_record_size=43)


def test_wide_rows_and_long_cells(tmp_path):
    row = {f"c{index}": str(index) for index in range(3000)} | {"long": "x," * 200_000}
    content = io.StringIO()
    csv.writer(content).writerows([row, row.values(), row.values()])
    assert records(save(tmp_path / "a.csv", content.getvalue()), split_size=300_000) == [row, row]


@pytest.mark.parametrize("split_size", [1, 7, WHOLE])
def test_csv_spectrum(shared_data, split_size):
    paths = sorted((shared_data / "csv-spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((shared_data / f"csv-spectrum/json/{path.stem}.json").read_text())
        assert records(path, split_size) == frame_rows(path, split_size) == expected
