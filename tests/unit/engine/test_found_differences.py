"""Programs on which columns and Python easily differ, each with the right answer."""

from math import nan

import pytest

from tests.support.in_columns import folded, mapped

PLAIN_GROUP = ("plain", [1.0] * 9)  # So that most values still go through columns.


def number_or_none(key, text):
    try:
        yield key, int(text)
    except ValueError:
        yield key, None


def spelled_twice(key, line):
    text = ""
    for word in line.split():
        for part in word.split("-"):
            text += part
            text += part.upper()
    yield key, text


CASES = {
    "the terms of an inner loop are added turn by turn": (
        mapped,
        spelled_twice,
        [(0, "a-b c"), (1, "d")],
        [(0, "aAbBcC"), (1, "dD")],
    ),
    "int refuses thousands of digits": (
        mapped,
        number_or_none,
        [(0, "0" * 4400), (1, "007"), (2, "8")],
        [(0, None), (1, 7), (2, 8)],
    ),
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


def test_a_generator_sees_the_variables_of_the_turn_that_uses_it():
    def shifted(key, numbers):
        later = iter([0])
        for number in numbers:
            yield key, next(later)
            later = (number for _ in "a")

    assert mapped(shifted, [("k", (1, 2, 3))])[0] == [("k", 0), ("k", 2), ("k", 3)]


def test_a_fold_misses_no_field_that_is_missing():
    with pytest.raises(KeyError, match="n"):
        folded(lambda a, b: {"n": b["n"]}, [("k", [{"n": 1}, {"n": 2}, {}, {"n": 4}])])
