"""Prediction, against the plain reference and on input that training never saw."""

from collections import Counter

import pytest

import kubereduce as kr
from tests.support.c45 import C45
from tests.support.tables import random_table, write_csv


@pytest.fixture
def predict(tmp_path):
    def run(schema, training_rows, columns, rows, **params):
        training = write_csv(tmp_path / "training.csv", schema, training_rows)
        params |= {"label": "class", "schema": schema}
        kr.run("tree-train", input=training, output=tmp_path / "model", params=params, workers=0)
        path = write_csv(tmp_path / "new.csv", columns, rows)
        return kr.run("tree-predict", input=path, params={"model": tmp_path / "model"}, workers=0, split_size=2048)

    return run


@pytest.fixture
def predict_colours(predict):
    schema = {"colour": ["red", "blue", "green"], "unused": "numeric", "class": ["a", "b"]}
    training_rows = [["red", 1, "a"]] * 4 + [["blue", 1, "b"]] * 12
    return lambda columns, rows: predict(schema, training_rows, columns, rows)


@pytest.mark.parametrize("seed", range(6))
def test_classes_probabilities_and_confusion_match_the_reference(predict, seed):
    schema, rows = random_table(seed, 500, 0.15)
    training_rows, fresh = rows[:300], rows[300:]
    outcome = predict(schema, training_rows, schema, fresh, unpruned=seed % 2 == 0)
    classes, probabilities = zip(*map(C45(schema, training_rows, seed % 2 == 0).predict, fresh), strict=True)
    assert [row["prediction"] for _, row in outcome.pairs] == list(classes)
    assert [row["probability"] for _, row in outcome.pairs] == pytest.approx(probabilities, abs=1e-6)

    pairs = Counter((row[-1], predicted) for row, predicted in zip(fresh, classes, strict=True) if row[-1])
    assert outcome.result == {
        "labelled": pairs.total(),
        "accuracy": sum(pairs[name, name] for name in schema["class"]) / pairs.total(),
        "confusion": {actual: {name: pairs[actual, name] for name in schema["class"]} for actual in schema["class"]},
    }


def test_unseen_missing_and_untrained_values_fall_back_on_the_node(predict_colours):
    outcome = predict_colours(["colour"], [["red"], ["purple"], [None], ["green"]])
    assert [tuple(row.values()) for _, row in outcome.pairs] == [
        ("red", "a", 1.0),
        ("purple", "b", 0.75),
        ("?", "b", 0.75),
        ("green", "b", 0.75),
    ]
    assert outcome.result is None
    assert outcome.counters["cells with a value unseen in training"] == 1


def test_cells_that_training_took_as_missing_are_missing_here_too(predict):
    schema, training_rows = {"x": "numeric", "class": ["a", "b"]}, [[1, "a"]] * 4 + [[2, "b"]] * 12
    outcome = predict(schema, training_rows, schema, [["NA", "b"], [1, "NA"]], missing=["NA"])
    assert [tuple(row.values()) for _, row in outcome.pairs] == [("NA", "b", "b", 0.75), ("1", "NA", "a", 1.0)]
    assert (outcome.result["labelled"], outcome.result["accuracy"]) == (1, 1)


def test_an_unseen_class_counts_as_a_miss(predict_colours):
    score = predict_colours(["colour", "class"], [["red", "a"], ["red", "z"], ["red", None]]).result
    assert (score["labelled"], score["accuracy"], score["confusion"]["z"]) == (2, 0.5, {"a": 1, "b": 0})


def test_a_column_named_prediction_is_kept(predict_colours):
    [(_, row)] = predict_colours(["prediction", "colour"], [["mine", "red"]]).pairs
    assert row == {"prediction": "mine", "colour": "red", "prediction_": "a", "probability": 1.0}


def test_a_tested_column_must_be_there(predict_colours):
    with pytest.raises(kr.InputError, match="tested column 'colour' is not in the input, which has: color"):
        predict_colours(["color"], [["red"]])


def test_a_leaf_predicts_for_any_table(predict):
    outcome = predict({"class": ["a", "b"]}, [["b"]], ["other"], [["x"]])
    assert outcome.pairs == [(None, {"other": "x", "prediction": "b", "probability": 1.0})]
