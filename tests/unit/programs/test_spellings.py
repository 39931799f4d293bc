"""One value is one value, however a file or a format spells it."""

import json
import random
from datetime import datetime

import polars as pl
import pytest

import kubereduce as kr
from tests.support.files import save
from tests.support.tables import text_of, train


@pytest.fixture
def predict(tmp_path):
    def run(model, path):
        stored = save(tmp_path / "model.json", json.dumps(model if isinstance(model, dict) else model.to_data()))
        return kr.run("tree-predict", input=path, params={"model": stored}, workers=0)

    return run


def write(path, frame):
    (frame.write_parquet if path.suffix == ".parquet" else frame.write_csv)(path)
    return path


def test_classes_that_pandas_turned_into_floats(tmp_path, predict, capfd):
    whole = save(tmp_path / "whole.csv", "plan,class\n" + "1,0\n2,1\n" * 4)
    floats = save(tmp_path / "floats.csv", "plan,class\n1,\n" + "1,0.0\n2,1.0\n" * 4)
    assert predict(train(whole), floats).result["confusion"] == {"0": {"0": 4, "1": 0}, "1": {"0": 0, "1": 4}}
    assert predict(train(floats), whole).result["accuracy"] == 1
    for run in ({}, {"split_size": 16}):
        assert text_of(train([floats, whole], run=run)) == ["plan <= 1: 0 (8.0)", "plan > 1: 1 (8.0)"]
    assert train(floats, schema={"class": [1, 0]}).schema.classes == ("1", "0")
    assert "In 'class', '0.0' is taken as '0'" in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [
        ([True, False], ["True", "FALSE"]),
        ([1.0, 1e-7], ["1", "1e-07"]),
        (pl.Series([0.1, 2.5], dtype=pl.Float32), ["0.10000000149011612", "2.50"]),
        ([datetime(2025, 1, 31), datetime(2025, 1, 31, 6)], ["2025-01-31", "2025-01-31T06:00:00"]),
    ],
)
def test_a_nominal_value_across_formats(tmp_path, predict, typed, spelled):
    paths = [
        write(tmp_path / name, pl.concat([pl.DataFrame({"x": cells, "class": ["a", "b"]})] * 4))
        for name, cells in (("a.parquet", typed), ("a.csv", spelled))
    ]
    for learnt, fresh in (paths, paths[::-1]):
        assert predict(train(learnt, schema={"x": "nominal"}), fresh).result["accuracy"] == 1
    assert len(train(paths, schema={"x": "nominal"}).schema.attributes[0].values) == 2


def test_codes_and_listed_spellings_stay_apart(tmp_path, predict):
    path = save(tmp_path / "a.csv", "x,code,class\n" + "3.1,7,a\n3.10,007,b\n3.10,2E3,b\n3.1,2000,a\n" * 3)
    assert train(path, schema={"code": "nominal"}).schema.attributes[1].values == ("007", "2000", "2E3", "7")
    assert predict(train(path, schema={"x": ["3.1", "3.10"]}, ignore=["code"]), path).result["accuracy"] == 1


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64, pl.String])
def test_a_missing_mark_in_another_spelling(tmp_path, kind):
    frame = pl.DataFrame(
        {"x": pl.Series([1.0] * 6 + [2.0] * 2 + [-9.0, -99.9]).cast(kind), "class": list("aaaaaabbaa")}
    )
    model = train(write(tmp_path / "a.parquet", frame), missing=["-9", "-99.90"])
    assert text_of(model) == ["x <= 1: a (7.5)", "x > 1: b (2.5/0.5)"]


@pytest.mark.parametrize("scale", [30, 3000, -3e6, 3e12])
def test_a_number_and_its_float32_take_the_same_branch(tmp_path, predict, scale):
    rng = random.Random(1)
    values = [(step + rng.random() / 2) * scale / 12 for step in range(12)]
    frame = pl.concat([pl.DataFrame({"x": values, "class": list("abcdefghijkl")})] * 3)
    narrow = frame.cast({"x": pl.Float32})
    paths = [write(tmp_path / "double.csv", frame), write(tmp_path / "single.parquet", narrow)]
    if 0 < scale < 10_000:
        paths.append(write(tmp_path / "widened.csv", narrow.cast({"x": pl.Float64})))
    for learnt in [*paths, paths[:2]]:
        assert predict(train(learnt), paths).result["accuracy"] == 1


def test_float32_gives_the_thresholds_that_were_written(tmp_path):
    frame = pl.DataFrame({"x": pl.Series([1234.56, 2000.5] * 2, dtype=pl.Float32), "class": ["a", "b"] * 2})
    assert text_of(train(write(tmp_path / "a.parquet", frame))) == ["x <= 1234.56: a (2.0)", "x > 1234.56: b (2.0)"]


def test_doubles_keep_their_precision(tmp_path, predict):
    path = save(tmp_path / "a.csv", "x,class\n" + "1699999999,a\n1700000000,b\n1700000001,c\n" * 3)
    assert predict(train(path), path).result["accuracy"] == 1


def test_a_model_of_the_first_release_keeps_the_spellings_that_it_told_apart(tmp_path, predict):
    model = {
        "format": "kubereduce-tree",
        "version": 1,
        "schema": {"attributes": [{"name": "x", "values": ["1", "1.0"]}], "label": "y", "classes": ["0", "0.0"]},
        "settings": {},
        "attribute": [0, None, None],
        "threshold": [None] * 3,
        "weights": [[2, 2], [2, 0], [0, 2]],
    }
    outcome = predict(model, save(tmp_path / "a.csv", "x,y\n1,0\n1.0,0.0\n"))
    assert [row["prediction"] for _, row in outcome.pairs] == ["0", "0.0"]
    assert outcome.result["accuracy"] == 1
