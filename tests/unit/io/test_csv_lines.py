"""Every line of a CSV file is a record, the header, or skipped and counted. A refusal names the way on."""

import gzip
import re
from collections import Counter

import pytest

from kubereduce.base.errors import InputError
from kubereduce.io.formats.readers import csv as csv_reader
from kubereduce.io.formats.readers import csv_top
from tests.support.files import WHOLE, frames, pairs, records, save


@pytest.fixture(autouse=True)
def shortcuts_at_any_size(monkeypatch):
    monkeypatch.setattr(csv_reader, "SMALLEST_FRAME", 0)
    monkeypatch.setattr(csv_reader, "_FEW_BYTES", 9)


def read(path, **options):
    """The header and the rows with `|` between cells, and the lines skipped. All ways of reading must agree."""
    outcomes = []
    for sizes in (WHOLE, WHOLE), (7 + sum(file.stat().st_size for file in path.parent.rglob("*.*")) // 99, 5):
        by_rows, by_frames = Counter(), Counter()
        outcomes.append((records(path, *sizes, skipped=by_rows, **options), by_rows))
        found = frames(path, *sizes, skipped=by_frames, **options)
        outcomes.append(([row for frame in found for row in frame.to_dicts()], by_frames))
    assert outcomes == outcomes[:1] * 4
    rows, skipped = outcomes[0]
    return ["|".join(cells) for cells in [*rows[:1], *map(dict.values, rows)]], skipped


@pytest.mark.parametrize(
    ("content", "table", "skipped"),
    [
        ("name,city\nAnn,Oslo\nBo,Rome\n", ["name|city", "Ann|Oslo", "Bo|Rome"], {}),
        ("col1,col2\nval1,val2\n", ["col1|col2", "val1|val2"], {}),
        ("name,city\r\r\nAnn,Oslo\r\r\nBo,Rome\r\r\n", ["name|city", "Ann|Oslo", "Bo|Rome"], {"blank": 3}),
        ('name, n, city\nAnn, 3, "Oslo, NO"\nBo, 4, Rome\n', ["name|n|city", "Ann|3|Oslo, NO", "Bo|4|Rome"], {}),
        ('name, "city, land"\nAnn, Oslo\n', ["name|city, land", "Ann|Oslo"], {}),
        ('a,b, "c\nx,y,z\nu,v,w"\n', ['a|b|"c', "x|y|z", 'u|v|w"'], {}),
        ("#,name\n1,Ann\n", ["#|name", "1|Ann"], {}),
        ("## tool 1\n#id,name\n1,Ann\n", ["#id|name", "1|Ann"], {"above_header": 1}),
        ("# At 50.1, 8.6\nday,mm\n2024-01-01,1\n", ["day|mm", "2024-01-01|1"], {"above_header": 1}),
        ("# note\n" * 3000 + "name,city\nAnn,Oslo\n", ["name|city", "Ann|Oslo"], {"above_header": 3000}),
        ("Report\n" * 300 + "name;n\nAnn;1\nBo;2\n", ["name|n", "Ann|1", "Bo|2"], {"above_header": 300}),
        ("\nsep=;\nname;n\nAnn;1\n", ["name|n", "Ann|1"], {"above_header": 2}),
        ("\n,,\n# nothing\n", [], {"above_header": 3}),
        ("word,n\na,1\ntotal,5\nzoo,2\n", ["word|n", "a|1", "total|5", "zoo|2"], {}),
        ("film,year\nAlien,1979\nTotal Recall,1990\n", ["film|year", "Alien|1979", "Total Recall|1990"], {}),
        ("k,v\na,1\nb,oops\nc,2\nd,3\ne,4\n", ["k|v", "a|1", "b|oops", "c|2", "d|3", "e|4"], {}),
        ("a,b\n1,x\n,\n\n3,z\n", ["a|b", "1|x", "3|z"], {"blank": 2}),
        ("score\n1\n\n3\n", ["score", "1", "3"], {"blank": 1}),
        ("kind,sum,check\nDEBIT,-4.50,,\nCHECK,-2.00,17,\n", ["kind|sum|check", "DEBIT|-4.50|", "CHECK|-2.00|17"], {}),
        ('id,t\n1,"say \\"hi\\""\n2,C:\\tmp\n3,"a\\\\b, c"\n', ["id|t", '1|say "hi"', "2|C:\\tmp", "3|a\\b, c"], {}),
        ('id,t\n1,"5\\""\n2,"a\\",\n\\"b"\n', ["id|t", '1|5"', '2|a",\n"b'], {}),
        ('id,t\n1,"C:\\"\n2,"a\\""b"\n', ["id|t", "1|C:\\", '2|a\\"b'], {}),
        ('id\tt\n1\t"two\nlines"\n2\t"a\tb"\n', ["id|t", "1|two\nlines", "2|a\tb"], {}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_files_that_need_no_option(tmp_path, content, table, skipped):
    assert read(save(tmp_path / "a.csv", content)) == (table, skipped)


ABOVE = {"above_header": 1}
DOUBTFUL = [
    # A header is not dropped as a title.
    ("name,\nAnn,Oslo\nBo,Rome\n", {"columns": "a,b", "skip_lines": 1}, ["a|b", "Ann|Oslo", "Bo|Rome"], ABOVE),
    ("name,city\n\nAnn,Oslo,\nBo,Rome,\n", {"skip_lines": 0}, ["name|city", "Ann|Oslo", "Bo|Rome"], {"blank": 1}),
    ("genres\n\nA|B\nC|B\nD|E\n", {"skip_lines": 0}, ["genres", "A|B", "C|B", "D|E"], {"blank": 1}),
    ("# name,city\nAnn,Oslo\n", {"skip_lines": 0}, ["# name|city", "Ann|Oslo"], {}),
    ("a,b,c\r\r\nx,y\r\r\nv,w\r\r\n", {"pad_rows": "true"}, ["a|b|c", "x|y|", "v|w|"], {"blank": 3}),
    # A comment or a title is not taken for the header.
    ("# by crm, keep\nname,city\nAnn,Oslo\n", {"skip_lines": 1}, ["name|city", "Ann|Oslo"], ABOVE),
    ("#by,crm\nname,city\nAnn,Oslo\n", {"columns": "a,b", "skip_lines": 2}, ["a|b", "Ann|Oslo"], {"above_header": 2}),
    ("Sales,Q1\nregion,amount\nN,10\nS,20\n", {"skip_lines": 1}, ["region|amount", "N|10", "S|20"], ABOVE),
    ("Staff,May\n\nname,city\nAnn,Oslo\n", {"skip_lines": 2}, ["name|city", "Ann|Oslo"], {"above_header": 2}),
    ("#a\n#b\n", {"columns": "tag", "skip_lines": 0}, ["tag", "#a", "#b"], {}),
    ("Source,WDI,\n\nland,1960,1961,\nTD,3,4,\n", {"skip_lines": 2}, ["land|1960|1961", "TD|3|4"], {"above_header": 2}),
    # Quotes do not merge rows.
    ('n\tt\n1\t"Go\n2\ton\n3\tthen."\n', {"quoting": "false"}, ["n|t", '1|"Go', "2|on", '3|then."'], {}),
    ('n\tt\n1\t"Go\n2\ton"\n', {"quoting": "true"}, ["n|t", "1|Go\n2\ton"], {}),
    # Other lines are not data, unless the user says so.
    ("id,name\n--,----\n1,Ann\n", {"keep_rules": "false"}, ["id|name", "1|Ann"], {"rules": 1}),
    ("a,b\nx,y\n-,-\n", {"keep_rules": "true"}, ["a|b", "x|y", "-|-"], {}),
    ('"a","b"\n"x","y"\n\ufeff"a","b"\n"v","w"\n', {"keep_headers": "false"}, ["a|b", "x|y", "v|w"], {"headers": 1}),
    ("name\nAnn\nname\nBo\n", {"keep_headers": "true"}, ["name", "Ann", "name", "Bo"], {}),
    ("# v1\na,n\nx,1\n# end, ok\n", {"keep_comments": "false"}, ["a|n", "x|1"], ABOVE | {"comments": 1}),
    ('a,n\nx,1\nSum,"$1,200.50"\n\n', {"keep_totals": "false"}, ["a|n", "x|1"], {"totals": 1, "blank": 1}),
    ("a,b,n\nSubtotal,,3 €\nx,y,1\nTotal sales,,4\n", {"keep_totals": "false"}, ["a|b|n", "x|y|1"], {"totals": 2}),
    ("name\nAnn\nBo\n(2 rows)\n", {"keep_totals": "false"}, ["name", "Ann", "Bo"], {"totals": 1}),
    ("a,n\nx,1\n(1 row affected)\ny,2\n", {"keep_totals": "false"}, ["a|n", "x|1", "y|2"], {"totals": 1}),
    ("a,n\n,kg\nx,1\n", {"keep_units": "false"}, ["a|n", "x|1"], {"units": 1}),
]


@pytest.mark.parametrize(("content", "options", "table", "skipped"), DOUBTFUL, ids=lambda value: ascii(value)[:30])
def test_a_refusal_names_the_options_that_work(tmp_path, content, options, table, skipped):
    path = save(tmp_path / "a.csv", content)
    with pytest.raises(InputError) as refusal:
        records(path, **({"columns": "tag"} if content.startswith("#a") else {}))
    advice = ["set columns="] if "columns" in options else [f"set {name}={value}" for name, value in options.items()]
    assert all(each in str(refusal.value) for each in advice)
    assert read(path, **options) == (table, skipped)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-01T10:00:00.000Z", "2024-01-01T10:00:05.000Z"],
        ["2024-01-01 10:00:00", "2024-01-02 11:00:00"],
        ["31 Jan 2024", "1 Feb 2024"],
        ["$3.50", "$4.00"],
        ["USD 3", "USD 12"],
        ["3", "NA", "4"],
        ["3", "\\N", "4"],
        ["NULL", "Oslo"],
        ["true", "false"],
        ["u-17", "u-18"],
        ["ann@a.org", "bo@b.org"],
        ["Oslo", "Rome", "Oslo"],
    ],
    ids=str,
)
def test_a_file_without_a_header_keeps_its_first_row(tmp_path, cells):
    rows = [f"{name}|{cell}" for name, cell in zip(["ann", "bo", "cy"], cells, strict=False)]
    path = save(tmp_path / "a.csv", "\n".join(rows).replace("|", ","))
    with pytest.raises(InputError, match=r"the first row looks like data.*set columns="):
        records(path)
    assert read(path, columns="a,b") == (["a|b", *rows], {})


@pytest.mark.parametrize("split_size", [4, WHOLE])
@pytest.mark.parametrize("names", [("0.csv", "1.csv", "2.csv"), ("d=1/0.csv", "d=2/0.csv", "d=3/0.csv")])
def test_parts_with_different_first_rows_have_no_header(tmp_path, names, split_size):
    for name, content in zip(names, ["", "ann,oslo\nbo,rome\n", "cy,bern\n"], strict=True):
        save(tmp_path / name, content)
    with pytest.raises(InputError, match=r"starts with another row, so both may be data.*set columns="):
        records(tmp_path, split_size)
    assert [row["a"] for row in records(tmp_path, split_size, columns="a,b")] == ["ann", "bo", "cy"]


def test_files_of_one_folder_may_differ_where_their_headers_are_plain(tmp_path):
    contents = ["name,city\nAnn,Oslo\nAl,Bonn\n", "City;Name\nRome;Bo\n", "who,n\nCy,1\n", "a,b,c\nx,y,z\n"]
    for number, content in enumerate(contents):
        save(tmp_path / f"{number}.csv", content)
    assert len(records(tmp_path)) == 5


def test_an_option_for_units_does_not_make_a_title_the_header(tmp_path):
    path = save(tmp_path / "a.csv", "Sales,Q1\nregion,amount\nN,10\nS,20\n")
    with pytest.raises(InputError, match="If line 2 is the header, set skip_lines=1"):
        records(path, keep_units=False)
    assert read(path, keep_units=False, skip_lines=1) == (["region|amount", "N|10", "S|20"], ABOVE)


def test_one_column_of_decimal_commas(tmp_path):
    path = save(tmp_path / "a.csv", "price\n1,5\n2,5\n")
    with pytest.raises(InputError, match="set delimiter if it is not ','"):
        records(path, skip_lines=0)
    assert read(path, skip_lines=0, delimiter=";") == (["price", "1,5", "2,5"], {})


def test_words_under_the_header_are_not_dropped_as_units_unless_it_is_confirmed(tmp_path):
    path = save(tmp_path / "a.csv", "name,mass\nid,tonnes\nx,5\ny,6\n")
    with pytest.raises(InputError, match=r"set skip_lines=1.*set skip_lines=0"):
        records(path, keep_units=False)
    assert read(path, keep_units=False, skip_lines=0) == (["name|mass", "x|5", "y|6"], {"units": 1})
    assert read(path, keep_units=True) == (["name|mass", "id|tonnes", "x|5", "y|6"], {})


@pytest.mark.parametrize(
    ("content", "options", "table", "skipped"),
    [
        ("a,b\n1,x\n,\n\n3,z\n,\n", {}, ["a|b", "1|x", "|", "3|z", "|"], {"blank": 1}),
        ("score\n1\n\n3\n", {}, ["score", "1", "", "3"], {}),
        (",\n1,x\n", {"columns": "a,b"}, ["a|b", "|", "1|x"], {}),
    ],
)
def test_rows_of_nulls_can_be_kept(tmp_path, content, options, table, skipped):
    path = save(tmp_path / "a.csv", content)
    assert read(path, keep_blank=True, **options) == (table, skipped)
    assert len(pairs(path, keep_blank=True, offsets=True, **options)) == len(table) - 1


def test_a_row_is_not_taken_to_end_with_a_delimiter_if_the_others_do_not(tmp_path):
    with pytest.raises(InputError, match="the row has 4 cells"):
        records(save(tmp_path / "a.csv", "id,name,note\n1,Ann,x\n2,Bo,\n3,Ng, Al,\n"))


@pytest.mark.parametrize("split_size", [30_000, WHOLE])
def test_backslashes_below_the_top_of_a_file(tmp_path, monkeypatch, split_size):
    monkeypatch.setattr(csv_top, "_TOP_BYTES", 0)
    top = "id,t\n" + "1,plain text of some length\n" * 3000
    assert records(save(tmp_path / "a.csv", top + '2,"a \\"b\\", c"\n'), split_size)[-1]["t"] == 'a "b", c'
    path = save(tmp_path / "a.csv", top + '2,"5\\""\n3,"6\\""\n')
    with pytest.raises(InputError, match="set backslashes=true"):
        records(path, split_size)
    assert [row["t"] for row in records(path, split_size, backslashes=True)[-2:]] == ['5"', '6"']


@pytest.mark.parametrize(("name", "pack"), [("a.tsv", bytes), ("a.tsv.gz", gzip.compress)])
@pytest.mark.parametrize("split_size", [100, WHOLE])
@pytest.mark.parametrize("rows", ['7\t"Go on\n8\tleft."\n', '12"\t"Go on\n8\tleft."\n'])
def test_merged_rows_are_not_skipped_as_one_bad_record(tmp_path, name, pack, split_size, rows):
    path = save(tmp_path / name, pack(("id\ttext\n" + "1\tplain\n" * 200 + rows).encode()))
    for reader in records, frames:
        with pytest.raises(InputError, match=re.escape("set quoting=false")):
            reader(path, split_size, on_bad=[].append)
    assert len(records(path, split_size, quoting=False)) == 202
