"""What the engine may conclude from a function's source: the fields to read, and the reduction to do early."""

import operator

import pytest

from kubereduce.engine import vectorize
from kubereduce.engine.settings import Tuning
from tests.support.jobs import evaluate

COLUMN = "c"


def price(row):
    return row["price"]


def from_zero(key, values):
    total = 0
    for value in values:
        total += value
    yield key, total


def from_a_tenth(key, values):
    total = 0.1
    for value in values:
        total += value
    yield key, total


def with_the_last(key, values):
    total = 0
    for value in values:
        total += value
    yield key, (total, value)


@pytest.mark.parametrize(
    ("mapper", "fields"),
    [
        (lambda _, row: [(row["a"], row.get("b", 0))] if COLUMN in row else None, {"a", "b", "c"}),
        (lambda _, row: [(row["a"], price(row))], {"a", "price"}),
        (lambda path, row: [(path, 1)], set()),
        (lambda _, row: [(row["a"], row)], None),
        (lambda _, row: [(row["a"], len(row))], None),
        (lambda path, row: [(row[path], 1)], None),
        (lambda _, row: [(row["a"], [row["b"] for row in row["rows"]])], None),
    ],
)
def test_only_fields_that_are_named_are_read(mapper, fields):
    found = vectorize.fields_of(vectorize.vetted_as(mapper, "map"))
    assert (None if found == "all" else set(found)) == fields


@pytest.mark.parametrize(
    ("reducer", "operation"),
    [
        (lambda key, values: [(key, sum(values))], operator.add),
        (lambda key, values: [(key, -min(values))], min),
        (lambda key, values: [(max(values), key)], max),
        (from_zero, operator.add),
        (from_a_tenth, None),
        (with_the_last, None),
        (lambda key, values: [(key, sum(1 for _ in values))], None),
        (lambda key, values: [(key, max(values, key=abs))], None),
        (lambda key, values: [(key, next(values) + sum(values))], None),
        (lambda key, values, sum=list: [(key, sum(values))], None),
    ],
)
def test_only_a_plain_reduction_is_lifted(reducer, operation):
    assert vectorize.lifted(reducer) is operation


def test_floats_that_follow_whole_numbers_are_not_summed_early():
    def total(key, values):
        yield key, sum(values)

    pairs = [("whole", 1)] * 40 + [("float", number) for number in [1e16, 1.0, -1e16, 0.1, 0.7] * 20]
    answer = evaluate(pairs, lambda data: data.map_reduce(None, total), tuning=Tuning(buffer_bytes=200, batch_pairs=4))
    assert dict(answer) == {"whole": 40, "float": sum(value for _, value in pairs[40:])}
