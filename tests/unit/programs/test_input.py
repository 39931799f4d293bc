"""Type inference, missing values, Parquet, and what training says of bad input."""

import datetime
from unittest.mock import Mock

import polars as pl
import pytest

import kubereduce as kr
from kubereduce.programs.tree import loading
from kubereduce.programs.tree.text import schema_lines
from tests.support.tables import random_table, text_of, train, write_csv

SMALL_SPLITS = {"split_size": 64}


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def types_of(model):
    return {attribute.name: attribute.values for attribute in model.schema.attributes}


def test_types_are_inferred_over_the_whole_input(table):
    path = table("code,size,late,class\n" + "01,1.5,?,a\n1,2e3,,b\n" * 30 + "x, 7 ,yes,a\n")
    assert types_of(train(path, run=SMALL_SPLITS)) == {"code": ("01", "1", "x"), "size": None, "late": ("yes",)}


def test_a_value_first_seen_deep_in_a_batch(table):
    path = table("n,word,class\n" + "1,p,a\n" * 2000 + "many,q,b\n")
    assert types_of(train(path)) == {"n": ("1", "many"), "word": ("p", "q")}


def test_a_partial_schema_leaves_the_rest_to_inference(table):
    path = table("grade,rank,size,class\n1,2,3,0\n2,1,4,1\n")
    model = train(path, schema={"grade": "nominal", "rank": [2, 1, 0]})
    assert types_of(model) == {"grade": ("1", "2"), "rank": ("2", "1", "0"), "size": None}
    assert model.schema.classes == ("0", "1")


@pytest.mark.parametrize("missing", ["?", "", " ? ", "NaN"])
def test_a_missing_number_goes_down_both_branches(table, missing):
    path = table("x,class\n" + "1,a\n" * 6 + "2,b\n" * 2 + f"{missing},a\n")
    assert text_of(train(path)) == ["x <= 1: a (6.75)", "x > 1: b (2.25/0.25)"]


def test_other_cells_may_be_named_as_missing(table):
    path = table("x,class\n" + "1,a\n" * 6 + "2,b\n" * 2 + " NA ,a\n-9,a\n5,NA\n")
    assert text_of(train(path, missing=["NA", "-9"])) == ["x <= 1: a (7.5)", "x > 1: b (2.5/0.5)"]


def test_a_column_that_is_nearly_numeric_is_pointed_out(table):
    model = train(table("x;size;y;class\n1;s;1,5;a\n2.5;m;2;a\n-3e2;1;2;b\nNA;2;2;b\n"))
    assert list(schema_lines(model.schema))[:3] == [
        "x: nominal, 4 values (-3e2, 1, 2.5, NA); all numbers but 'NA': see --missing",
        "size: nominal, 4 values (1, 2, m, s)",
        "y: nominal, 2 values (1,5, 2); if these are numbers, see the options types and decimal_mark",
    ]


def test_values_that_differ_only_in_case_are_pointed_out(table):
    assert list(schema_lines(train(table("by,class\nvan,no\nVan,No\nvan,yes\n")).schema)) == [
        "by: nominal, 2 values (Van, van); 'Van' and 'van' differ only in case, and count as two",
        "class: label, 3 values (No, no, yes); 'No' and 'no' differ only in case, and count as two",
    ]


@pytest.mark.parametrize(("memory", "block_bytes"), [(None, 7 << 20), ("256Mi", 1 << 20)])
def test_blocks_are_sized_by_the_workers_memory(table, monkeypatch, memory, block_bytes):
    load = Mock(wraps=loading.load)
    monkeypatch.setattr(loading, "load", load)
    train(table("x,class\n1,a\n"), run={"memory": memory})
    assert load.call_args.args[-1] == block_bytes


def test_rows_without_a_label_are_dropped_and_counted(table):
    path = table("x,class\n1,a\ntext,?\n2,\n3,a\n")
    assert types_of(train(path)) == {"x": None}
    outcome = kr.run("tree-train", input=path, params={"label": "class"}, workers=0)
    assert (outcome.result["rows"], outcome.counters["rows without a label"]) == (2, 2)


def test_the_label_may_be_any_column_and_ignored_ones_are_not_tested(table):
    path = table("class,leak,x\n" + "a,a,p\nb,b,q\n" * 4)
    assert text_of(train(path, ignore=["leak"])) == ["x = p: a (4.0)", "x = q: b (4.0)"]


@pytest.mark.parametrize(
    "text", ["x,class\n1,a\n2,a\n3,a\n4,a\n5,a\n", "class\na\na\na\na\na\n", "x,class\n" + "?,a\n" * 5]
)
def test_one_class_gives_a_leaf(table, text):
    assert text_of(train(table(text))) == [": a (5.0)"]


@pytest.mark.parametrize("text", ["class\na\nb\nb\nb\na\n", "x,class\n?,a\n?,b\n?,b\n?,b\n?,a\n"])
@pytest.mark.parametrize("local_rows", [0, None])
def test_nothing_to_test_gives_a_leaf(table, text, local_rows):
    assert text_of(train(table(text), local_rows=local_rows)) == [": b (5.0/2.0)"]


def test_files_may_order_their_columns_differently(table):
    paths = [table("x,y,class\n" + "p,1,a\n" * 6, "1.csv"), table("class,y,x\n" + "b,1,q\n" * 6, "2.csv")]
    assert text_of(train(paths)) == ["x = p: a (6.0)", "x = q: b (6.0)"]
    with pytest.raises(kr.InputError, match="different columns: 'z'"):
        train([*paths, table("x,y,z,class\np,1,1,a\n", "3.csv")])


def test_parquet_gives_the_tree_that_csv_does(tmp_path):
    schema, rows = random_table(3, 400, 0.1)
    pl.DataFrame(rows, schema=list(schema), orient="row").write_parquet(tmp_path / "table.parquet", row_group_size=150)
    from_csv = text_of(train(write_csv(tmp_path / "table.csv", schema, rows)))
    assert len(from_csv) > 2
    assert text_of(train(tmp_path / "table.parquet", run={"split_size": 1024})) == from_csv


def test_parquet_column_types(tmp_path):
    path = tmp_path / "table.parquet"
    columns = {"flag": [True, None], "n": [1, None], "day": [datetime.date(2020, 1, 2)] * 2, "tags": [[1], [2]]}
    pl.DataFrame(columns | {"kind": pl.Series(["p", "q"], dtype=pl.Categorical), "class": [0, 1]}).write_parquet(path)
    expected = {"flag": ("true",), "n": None, "day": ("2020-01-02",), "kind": ("p", "q")}
    assert types_of(train(path, ignore=["tags"])) == expected
    with pytest.raises(kr.InputError, match=r"'tags' holds List.*ignore it"):
        train(path)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"label": "Class"}, kr.UsageError, "label 'Class' is not in the input, which has: x, word, class"),
        ({"ignore": ["y"]}, kr.UsageError, "ignored column 'y' is not in the input"),
        ({"ignore": ["class"]}, kr.UsageError, "cannot be ignored"),
        ({"schema": {"y": "numeric"}}, kr.UsageError, "schema's column 'y' is not in the input"),
        ({"schema": {"x": "real"}}, kr.UsageError, "a schema maps columns to"),
        ({"schema": {"word": ["p", "p"]}}, kr.UsageError, "each of them once"),
        ({"schema": {"class": "numeric"}}, kr.UsageError, "predicts classes"),
        ({"schema": "absent.json"}, kr.UsageError, "cannot read the schema absent.json"),
        ({"schema": {"word": ["p"]}}, kr.InputError, "'word' holds 'q', which the schema does not list"),
        ({"schema": {"word": "numeric"}}, kr.InputError, "'word' is numeric, but holds 'p'"),
        ({"schema": {"x": "numeric"}}, kr.InputError, "holds 'inf', which is not a finite number"),
        ({"confidence": 0.6}, kr.UsageError, "at most 0.5"),
        ({"min_rows": 0}, kr.UsageError, "at least 1"),
        ({"max_depth": -1}, kr.UsageError, "cannot be negative"),
    ],
)
def test_a_mistake_is_named(table, params, error, message):
    with pytest.raises(error, match=message):
        train(table("x,word,class\n1,p,a\ninf,q,b\n"), **params)


@pytest.mark.parametrize("text", ["", "x,class\n", "x,class\n1,?\n"])
def test_no_rows_is_an_error(table, text):
    with pytest.raises(kr.InputError, match="nothing to learn from"):
        train(table(text))


def test_text_input_is_told_to_give_a_format(table):
    with pytest.raises(kr.UsageError, match="give its format"):
        train(table("x,class\n1,a\n", "table.data"))


@pytest.mark.parametrize("run", [{}, SMALL_SPLITS])
def test_too_many_values_or_classes_are_refused(table, monkeypatch, run):
    monkeypatch.setattr(loading, "MAX_VALUES", 40)
    monkeypatch.setattr(loading, "MAX_CLASSES", 30)
    path = table("id,class\n" + "".join(f"id{n},a\n" for n in range(50)))
    with pytest.raises(kr.InputError, match=r"'id' is not all numbers, and has over 40 values.*ignore it"):
        train(path, run=run)
    with pytest.raises(kr.InputError, match="'id' has over 30 classes"):
        train(path, "id", run=run)
