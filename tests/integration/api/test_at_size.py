"""Tens of thousands of pairs equal the sequential reference, on the paths that only full batches take."""

import random
from collections import defaultdict
from operator import add

import pytest

from kubereduce.launch.local.runner import Tuning
from tests.support import jobs, reference
from tests.support.reference import exactly, key_order

PAIRS = 20_000
KEYS = {
    "skewed words": lambda chance: f"w{int(chance.paretovariate(0.3))}",
    "long texts with one prefix": lambda chance: f"https://example.com/é/{chance.randrange(15_000):x}",
    "tuples": lambda chance: (chance.choice(["a", "", None]), chance.randrange(-2000, 2000)),
    "ints with a rare stranger": lambda chance: (
        chance.randrange(3000) if chance.random() > 0.0003 else chance.choice([7.0, 0.5, 2**70, None])
    ),
}
CUTS = {
    "roomy": {"split_size": 60_000, "partitions": 2},
    "spilling": {"split_size": 45_000, "partitions": 3, "tuning": Tuning(buffer_bytes=60_000, inline_bytes=0)},
}


def total(key, numbers):
    yield key, sum(numbers)


def in_order(key, numbers):
    yield key, list(numbers)


def reductions(data):
    texts = data.map(lambda key, number: [(key, f"{number},")])
    return {
        "combiner": data.map_reduce(lambda key, _: [(key, 1)], total, total),
        "sum": data.reduce_by_key(add),
        "concatenation": texts.fold_by_key(">", add),
        "group": data.map_reduce(None, in_order),
        "secondary sort": data.map_reduce(None, in_order, sort_values=lambda number: -number % 10),
    }


def by_key(pairs):
    return exactly(sorted(pairs, key=lambda pair: key_order(pair[0])))


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("kind", KEYS)
def test_reductions_a_sort_and_a_join(kind, cut):
    chance = random.Random(kind)
    pairs = [(KEYS[kind](chance), number) for number in range(PAIRS)]
    found = {}

    def pipeline(job, data):
        found.update((name, dataset.collect()) for name, dataset in reductions(data).items())
        found["sort"] = data.sort_by_key().collect()
        found["join"] = data.join(data.reduce_by_key(min), "left").collect()

    jobs.run_on(pairs, pipeline, **CUTS[cut])

    for name, expected in reductions(reference.Job(1, lambda key, count: 0).pairs(pairs)).items():
        assert by_key(found[name]) == by_key(expected.collect()), name
    assert exactly(found["sort"]) == by_key(pairs)
    numbers = defaultdict(list)
    for key, number in pairs:
        numbers[key].append(number)
    joined = [(key, (number, None if key is None else numbers[key][0])) for key, number in pairs]
    assert sorted(found["join"], key=lambda pair: pair[1][0]) == joined
