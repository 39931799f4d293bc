"""The trees that Weka's J48 printed for public data sets, line for line, weights included."""

import json

import pytest

from tests.support.c45 import C45
from tests.support.tables import read_csv, text_of, train

SETS = ["breast-cancer", "contact-lenses", "iris", "labor", "mushroom", "vote", "weather.nominal", "weather.numeric"]


@pytest.fixture(params=[(name, form) for name in SETS for form in ("pruned", "unpruned")], ids="-".join)
def case(request, shared_data):
    name, form = request.param
    folder = shared_data / "c45"
    schema = json.loads((folder / f"{name}.schema.json").read_text())
    return folder / f"{name}.csv", schema, form == "unpruned", (folder / f"{name}.{form}.txt").read_text().splitlines()


@pytest.mark.parametrize(("splits", "local_rows"), [(1, None), (3, 0), (5, 20)])
def test_the_tree_is_j48s(case, splits, local_rows):
    path, schema, unpruned, expected = case
    run = {"split_size": path.stat().st_size // splits + 1}
    model = train(path, list(schema)[-1], run, schema=schema, unpruned=unpruned, local_rows=local_rows)
    assert text_of(model) == expected


def test_the_plain_reference_is_j48_too(case):
    path, schema, unpruned, expected = case
    assert list(C45(schema, read_csv(path, schema), unpruned).lines()) == expected


def test_without_a_schema_only_observed_values_get_branches(shared_data):
    schema = json.loads((shared_data / "c45" / "mushroom.schema.json").read_text())
    assert train(shared_data / "c45" / "mushroom.csv", list(schema)[-1]).summary()["leaves"] == 24
