"""A task whose functions keep state is not cut, or is run again in one piece."""

import logging
import random
import re
from functools import cache

import numpy as np
import polars as pl
import pytest

import kubereduce as kr
from kubereduce.capture import randomness
from tests.support import jobs
from tests.support.cuts import PAIRS, forced_cuts, tasks_of, with_and_without_cuts


def remembering(first):
    seen = []

    def mapper(key, value):
        seen.extend([value] * (value >= first))
        yield key, len(seen)

    return mapper


def carrying(first):
    section = "none"

    def mapper(key, value):
        nonlocal section
        section = "found" if value == first else section
        yield key, section

    return mapper


def drawing(first):
    return lambda key, value: [(key, value >= first and random.random())]


def drawing_from_its_own(first):
    own = random.Random(1)
    return lambda key, value: [(key, value >= first and own.random())]


def setting_an_item(first):
    calls = {"nested": [0]}

    def mapper(key, value):
        calls["nested"][0] += value >= first
        yield key, calls["nested"][0]

    return mapper


def filling_an_array(first):
    def mapper(key, value, totals=np.zeros(13, int)):  # noqa: B008
        totals[key] += value >= first
        yield key, int(totals[key])

    return mapper


class Numbering:
    def __init__(self, first):
        self.first, self.number = first, 0

    def __call__(self, key, value):
        self.number += value >= self.first
        yield key, self.number


@pytest.mark.parametrize(
    "mapper", [remembering, carrying, drawing, drawing_from_its_own, setting_an_item, filling_an_array, Numbering]
)
@pytest.mark.parametrize("first", [0, 30])
def test_a_task_with_state_gives_what_it_would_in_one_piece(mapper, first):
    def pipeline(job, data):
        random.seed(1)
        return data.map(mapper(first)).map(lambda key, value: kr.count("pairs") or [(key, value)]).collect()

    cut, whole = with_and_without_cuts(lambda: jobs.run_on(PAIRS, pipeline))
    assert (cut.result, cut.counters) == (whole.result, {"pairs": 60})
    assert (tasks_of(cut) == [1]) == (first == 0)


@pytest.mark.parametrize("first", [0, 30, 60])
@pytest.mark.parametrize("held", [{"n": 0}, {"n": 0, "more": [{1, 2}]}])
def test_a_task_that_changes_its_copy_of_a_broadcast_stays_whole(held, first):
    def pipeline(job, data):
        def mapper(key, value):
            shared.value["n"] += value >= first
            yield key, shared.value["n"]

        shared = job.broadcast(held)
        return data.map(mapper).collect()

    with forced_cuts(0, eagerness=1):
        done = jobs.run_on(PAIRS, pipeline)
    assert done.result == [(key, max(value - first + 1, 0)) for key, value in PAIRS]
    assert (tasks_of(done) == [1]) == (first == 0)


def test_what_a_function_only_reads_does_not_keep_its_task_whole():
    held = [
        np.arange(60),
        pl.DataFrame({"n": range(60)}),
        re.compile("1"),
        logging.getLogger("a"),
        cache(abs),
        {"x", 1},
    ]

    def mapper(key, value):
        array, frame, pattern, log, absolute, members = held
        log.debug("%s", value)
        yield key, int(array[value]) + frame["n"][value] + bool(pattern.match("1")) + absolute(-1) + (1 in members)

    with forced_cuts(0, eagerness=1):
        done = jobs.run_on(PAIRS, lambda job, data: data.map(mapper).collect())
    with forced_cuts(0, eagerness=1):
        plain = jobs.run_on(PAIRS, lambda job, data: data.map(lambda *pair: [pair]).collect())
    assert done.result == [(key, 2 * value + 3) for key, value in PAIRS]
    assert tasks_of(done) == tasks_of(plain) > [1]


@pytest.mark.parametrize("seeds", [False, True])
def test_random_numbers_that_nobody_seeded_do_not_keep_a_task_whole(monkeypatch, seeds):
    def pipeline(job, data):
        if seeds:
            random.seed(1)
        return data.map(drawing(0)).collect()

    random.seed()
    monkeypatch.setattr(randomness, "_unseeded", [])
    randomness.note_unseeded()
    with forced_cuts(0, eagerness=1):
        done = jobs.run_on(PAIRS, pipeline)
    assert len({number for _, number in done.result}) == len(PAIRS)
    assert (tasks_of(done) == [1]) == seeds
