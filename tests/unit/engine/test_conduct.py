"""What bytecode shows of a function, which must be the same in every version of Python."""

import contextlib
import functools
import json
import math
import re
from collections import defaultdict
from datetime import date

import pytest

import kubereduce as kr
from kubereduce.capture.conduct import conduct_of

TABLE = {"a": [1]}
COUNTS = defaultdict(int)
WORD = re.compile(r"\w+")
CALLS = 0


def passes(key, row):
    yield key, row


def branches(key, row):
    if key is None:
        return
    if key > 1:
        yield key, row
    elif key < 0:
        yield -key, row


def first_match(key, row):
    for item in row:
        if item:
            yield key, item
            return


def parses(key, line):
    try:
        row = json.loads(line)
    except ValueError:
        kr.count("bad")
        return
    yield date.fromisoformat(row["day"]), math.sqrt(len(WORD.findall(row["text"])))


def loops(key, row):
    for item in row:
        yield item, row


def delegates(key, row):
    yield from row


def cleans_up(key, row):
    try:
        yield key, row
    finally:
        row.clear()


def assigns(key, row):
    row["a"] = 1
    yield key, row


def assigns_a_slice(key, row):
    row[key:] = ()
    yield key, row


def extends(key, row):
    row += [1]
    yield key, row


def changes_in_a_comprehension(key, row):
    yield key, [item.pop() for item in row]


def numbers(key, row):
    yield key, {"items": enumerate(row)}


def within(key, row):
    with contextlib.nullcontext():
        yield key, row


def tallies(key, row):
    global CALLS
    CALLS += 1
    yield key, row


def imports(key, row):
    import sys

    yield key, sys


def remembering():
    last = None

    def remember(key, row):
        nonlocal last
        last = row
        yield key, row

    return remember


@pytest.mark.parametrize(
    ("function", "facts"),
    [
        (passes, "gives_one"),
        (branches, "gives_one"),
        (first_match, "gives_one opens"),
        (parses, "gives_one opens counts"),
        (loops, "opens"),
        (delegates, "opens"),
        (cleans_up, "changes opens"),
        (assigns, "gives_one changes"),
        (assigns_a_slice, "gives_one changes"),
        (extends, "gives_one changes"),
        (changes_in_a_comprehension, "gives_one changes opens"),
        (numbers, "gives_one makes_iterators"),
        (lambda key, row: [(key, row)], "gives_one"),
        (lambda key, row: [(key, row)] if key else [], "gives_one"),
        (lambda key, row: [(key, row["a"])] if key else None, "gives_one opens"),
        (lambda key, row: [(key, row), (key, row)], ""),
        (lambda key, row: row if key else [(key, row)], ""),
        (lambda key, row: row or [(key, row)], ""),
        (lambda key, row: [(key, row)] * 2, ""),
        (lambda key, row: [(item, row) for item in row], "opens"),
        (lambda key, row: [*row], "opens"),
        (lambda key, row: [(key, TABLE)], "gives_one has_state"),
        (lambda key, row, kept=([],): [(key, kept)], "gives_one has_state"),
        (lambda key, row: assigns(key, row), "changes"),
    ],
)
def test_what_is_known_of_a_function(function, facts):
    found = {name for name, holds in vars(conduct_of(function, ())).items() if holds}
    assert found == {"is_known", *facts.split()}


@pytest.mark.parametrize("name", ["add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove"])
def test_a_method_that_changes_its_container_is_seen(name):
    function = lambda row: row.get()  # noqa: E731
    function.__code__ = function.__code__.replace(co_names=(name,))
    assert conduct_of(function, ()).changes


@pytest.mark.parametrize(
    "function",
    [
        within,
        tallies,
        imports,
        remembering(),
        functools.partial(passes),
        lambda key, row: [(key, COUNTS[key])],
        lambda key, row: [(key, row.registry)],
        lambda key, row: [(key, next(row))],
        lambda key, row: [(key, getattr(row, key))],
        lambda key, row, keep=[].append: keep(row),
    ],
)
def test_anything_else_is_unknown(function):
    conduct = conduct_of(function, ())
    assert (conduct.is_known, conduct.hands_over, conduct.changes) == (False, False, True)
    assert conduct.holds_context == (function is within)


def test_state_that_only_the_data_leads_to_counts_too():
    assert not conduct_of(passes, [TABLE]).hands_over
