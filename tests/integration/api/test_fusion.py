"""Neighbouring maps run with no copy between them, wherever no program could tell."""

import copy
import decimal
import itertools
import json
import random
import threading
from collections import defaultdict

import numpy as np
import pytest

import kubereduce as kr
from kubereduce.engine.worker import fusing
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.launch.local.runner import Tuning

LIMIT = 5
WANTED = {0, 1, 2, 3, 5, 8}
DEFAULT = {"n": 1, "in": {"seen": [7]}}


def parse(_, line):
    row = json.loads(line)
    yield row["n"], row


def same(key, row):
    yield key, row


def listed(key, row):
    return [(key, row)] if key != 4 else None


def small(key, row):
    if row["n"] % 7 < LIMIT:
        yield key, row


def wanted(key, row):
    if key % 10 in WANTED:
        yield key, row


def counted(key, row):
    kr.count("before")
    yield key, row


def counted_after(key, row):
    yield key, row
    kr.count("after")


def append(key, row):
    row["in"]["seen"].append(key)
    yield key + 1, row


def add_in_place(key, row):
    seen = row["in"]["seen"]
    seen += [-key]
    return [(key, row)]


def _stamp(row):
    row["n"] = len(row["in"]["seen"])


def through_helper(key, row):
    _stamp(row)
    yield key, row


def twice(key, row):
    yield key, row
    yield key + 1, row


def twice_listed(key, row):
    return [(key, row), (key + 2, row)]


def reuse(key, row):
    for number in range(2):
        row["in"]["seen"].append(number)
        yield key, row


def spoil_afterwards(key, row):
    try:
        yield key, row
    finally:
        row["in"]["seen"].clear()


def default(key, row):
    yield key, DEFAULT if key % 2 else row


def default_argument(key, row, shared={"n": 2, "in": {"seen": []}}):  # noqa: B006
    yield key, shared if key % 3 else row


def keep_previous(key, row, kept=[]):  # noqa: B006
    kept.append(row)
    yield key, {"n": sum(len(each["in"]["seen"]) for each in kept[-2:]), "in": row["in"]}


def with_defaultdict(key, row):
    row["in"] = defaultdict(list, row["in"])
    yield key, row


def look_up(key, row):
    if "defaultdict" in repr(row["in"]) and row["in"][f"at {key}"]:
        return
    yield key, row


MAPS = [same, listed, small, wanted, counted, counted_after, append, add_in_place, through_helper, twice, twice_listed]
MAPS += [reuse, spoil_afterwards, default, default_argument, keep_previous, with_defaultdict, look_up]
LINES = [json.dumps({"n": number, "in": {"seen": [number]}}) for number in range(12)]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "rows.txt").write_text("\n".join(LINES))

    def run(pipeline, **settings):
        answers = []

        def main(job):
            answers.append(pipeline(job.read()))

        done = kr.run(main, input=str(tmp_path / "rows.txt"), **{"workers": 0, "max_attempts": 1, **settings})
        return answers[-1], done.counters

    return run


@pytest.fixture
def lengths(monkeypatch):
    """Of the chains that tasks have run."""
    seen, chains = [], fusing.chains

    def noted(*arguments):
        found = chains(*arguments)
        seen.extend(map(len, found))
        return found

    monkeypatch.setattr(fusing, "chains", noted)
    return seen


def mapped(data, functions):
    for function in functions:
        data = data.map(function)
    return data


def sequential(functions):
    pairs, counters = [(None, line) for line in LINES], defaultdict(int)
    for function in functions:
        if name := {counted: "before", counted_after: "after"}.get(function):
            counters[name] += len(pairs)
        own = type(function)(function.__code__, function.__globals__, argdefs=copy.deepcopy(function.__defaults__))
        pairs = [copy.deepcopy(made) for pair in pairs for made in own(*pair) or ()]
    return pairs, {name: count for name, count in counters.items() if count}


def test_any_chain_of_maps_gives_what_copying_every_value_would(run, lengths):
    generator = random.Random(0)
    neighbours = [[first, second, append] for first, second in itertools.product(MAPS, repeat=2)]
    for functions in generator.sample(neighbours, 100) + [generator.choices(MAPS, k=6) for _ in range(100)]:
        functions = [parse, *functions]
        tuning = Tuning(batch_pairs=generator.choice([1, 3, None]))
        assert run(lambda data: mapped(data, functions).collect(), tuning=tuning) == sequential(functions), functions  # noqa: B023
    assert {1, 2, 3, 4, 5} <= set(lengths)


@pytest.mark.parametrize(
    ("functions", "expected"),
    [
        ([same] * 5, [6]),
        ([small, listed, append, add_in_place, through_helper, counted, small, reuse], [9]),
        ([wanted, small, wanted, same], [5]),
        ([wanted, append], [2, 1]),
        ([default, same, append], [3, 1]),
        ([default_argument, through_helper], [2, 1]),
        ([twice, same, same], [2, 2]),
        ([twice, twice, small, same], [2, 3]),
        ([twice, reuse, append], [2, 1, 1]),
        ([twice, spoil_afterwards, add_in_place], [2, 1, 1]),
        ([with_defaultdict, twice, twice, look_up], [3, 1, 1]),
        ([same] * 40, [32, 9]),
    ],
)
def test_a_chain_ends_only_where_a_copy_could_be_seen(run, lengths, functions, expected):
    assert run(lambda data: mapped(data, [parse, *functions]).collect()) == sequential([parse, *functions])
    assert lengths == expected


def test_a_tuple_of_one_container_passes_as_the_container_would(run, lengths):
    def unwrap(key, value):
        value[0]["in"]["seen"].append(key)
        yield key + value[1], value[0]

    answer, _ = run(lambda data: mapped(data, [parse, lambda key, row: [(key, (row, 1))], unwrap]).collect())
    assert (answer, lengths) == (sequential([parse, append])[0], [3])


def test_the_items_of_a_tuple_are_parted(run):
    def append_to_first(key, rows):
        rows[0]["in"]["seen"].append(-1)
        yield key, rows[1]["in"]["seen"]

    answer, _ = run(lambda data: mapped(data, [parse, lambda key, row: [(key, (row, row))], append_to_first]).take(1))
    assert answer == [(0, [0])]


def test_each_map_keeps_the_globals_and_settings_that_it_was_captured_with(run, monkeypatch):
    def add_limit(key, row):
        yield key, [*row, LIMIT]

    def add_third(key, row):
        yield key, [*row, str(decimal.Decimal(1) / 3)]

    def pipeline(data):
        data = data.map(lambda key, _: [(0, [])])
        for limit in (1, 1.0, 2, 2):
            monkeypatch.setitem(globals(), "LIMIT", limit)
            data = data.map(add_limit)
        for digits in (1, 2):
            with decimal.localcontext(prec=digits):
                data = data.map(add_third)
        return data.collect()

    assert repr(run(pipeline)[0]) == repr([(0, [1, 1.0, 2, 2, "0.3", "0.33"])] * len(LINES))


def test_a_map_that_two_actions_share_counts_once(run, lengths):
    def parse_and_count(_, line):
        thread = threading.Thread(target=kr.count, args=["in a thread"])
        thread.start()
        thread.join()
        for _ in range(3):
            kr.count("first")
            yield 0, json.loads(line)

    def pipeline(data):
        shared = mapped(data, [parse_and_count, counted])
        return [shared.map(counted_after).count(), shared.map(same).map(counted_after).count()]

    _, counters = run(pipeline, tuning=Tuning(batch_pairs=2))
    assert counters == {"in a thread": 12, "first": 36, "before": 36, "after": 72}
    assert lengths == [3, 4]


def test_a_key_is_pythons_own_by_the_next_map(run, lengths):
    functions = [lambda _, line: [(np.int64(1), 0), ((np.int64(2), "a"), 0)], lambda key, _: [(0, repr(key))]]
    assert run(lambda data: mapped(data, functions).take(2))[0] == [(0, "1"), (0, "(2, 'a')")]
    assert lengths == [2]


def divide(key, row):
    yield key, row if 1 / (key - 3) else None


def no_pair(key, row):
    yield "ab" if key == 3 else (key, row)


def bad_key(key, row):
    yield [key] if key == 3 else key, row


@pytest.mark.parametrize("after", [0, 2])
@pytest.mark.parametrize(
    ("function", "fault"),
    [(divide, "ZeroDivisionError"), (no_pair, "expected a .* pair"), (bad_key, "a list cannot be a key")],
)
def test_a_fault_names_the_pair_that_its_map_was_given(run, lengths, function, fault, after):
    def shift(key, row):
        yield key - 2, row

    with pytest.raises(kr.KubereduceError, match=rf"{fault}.*at the pair \(3, .*'n': 5.*rows.txt.*\b6\b") as caught:
        run(lambda data: mapped(data, [parse, shift, function, *[shift] * after]).count())
    assert lengths == [3 + after]
    assert "in shift" not in caught.value.failure.traceback


def test_a_fault_in_the_first_map_names_its_line(run):
    with pytest.raises(kr.KubereduceError, match=r"KeyError: 'm' \(at .*rows.txt.*\b1\b"):
        run(lambda data: mapped(data, [lambda _, line: [(0, json.loads(line)["m"])], same]).count())


def endless(key, line):
    for number in itertools.count():
        yield number, None


def test_take_stops_though_a_later_map_lets_no_more_through(run, lengths):
    answer, _ = run(lambda data: mapped(data, [endless, lambda key, value: [(key, value)] if key < 2 else []]).take(2))
    assert (answer, lengths) == ([(0, None), (1, None)], [2])


def test_each_pair_that_a_later_map_takes_is_progress(run, lengths, monkeypatch):
    positions, attempts, start = [], [], Attempt.__init__
    monkeypatch.setattr(Attempt, "__init__", lambda self, *given: (attempts.append(self), start(self, *given))[1])
    monkeypatch.setattr(fusing, "as_key", lambda key: positions.append(repr(attempts[-1].position())))
    run(lambda data: mapped(data, [lambda _, line: [(np.int64(1), 0)] * 20, lambda key, value: None]).count())
    assert len(set(positions)) == 20 * len(LINES)
    assert lengths == [2]
