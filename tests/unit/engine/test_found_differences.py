"""Programs whose translation once differed from Python, each with the right answer."""

from math import nan

import pytest

from tests.support.in_columns import folded

PLAIN_GROUP = ("plain", [1.0] * 9)  # So that most values still go through columns.

CASES = {
    "a NaN makes a maximum depend on the order": (
        folded,
        lambda a, b: a if a > b else b,
        [("k", [5.0, 0.0, nan, 1.0]), PLAIN_GROUP],
        [("k", 1.0), ("plain", 1.0)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_pythons_answer(name):
    run, function, records, expected = CASES[name]
    pairs, _, mode = run(function, records)
    assert (repr(pairs), mode.in_columns > 0) == (repr(expected), True)
