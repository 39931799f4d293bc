"""Reductions as people write them. A lawful one never fails a job, and its broken neighbour does."""

import bisect
import dataclasses
import decimal
import functools
import heapq
import itertools
import json
import logging
import math
import random
import statistics
import time
import uuid
import warnings
import zlib
from array import array
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from operator import add, itemgetter, or_, sub
from random import random as draw

import numpy as np
import pandas as pd
import pytest

from kubereduce.base.errors import BrokenLaw
from kubereduce.engine import laws
from kubereduce.engine.laws import search
from kubereduce.pairs.operations import Folding, Grouping

SEEDS = 4
CENT = Decimal("0.01")
UNSET = object()
CAPTURED, NUMPY = random.Random(1), np.random.default_rng(1)
SERIALS = itertools.count()
score = itemgetter(0)


def floats(rng):
    return rng.uniform(-50, 50)


def prices(rng):
    return round(rng.uniform(0, 20), 3)


def rates(rng):
    return round(10 ** rng.uniform(-2, 2), 3)


def money(rng):
    return Decimal(rng.randrange(1, 20_000)) / 1000


def ints(rng):
    return rng.randrange(1, 500)


def words(rng):
    return rng.choice(["ant", "bee", "cat", "dog", "eel", "fox", "mole", "newt"])


def scored(rng):
    return rng.randrange(2), words(rng)


def weighted(rng):
    return prices(rng), rng.randrange(1, 4)


def wild(rng):
    return rng.choice([1e16, -1e16, 0.1, 1.0, 3e-9])


def one(kind, wrap=lambda value: [value]):
    return lambda rng: wrap(kind(rng))


def combining(function):
    def reducer(key, values):
        yield key, function(list(values))

    return Grouping(reducer, reducer)


def before_another_reducer(function):
    return Grouping(lambda key, values: pytest.fail("the reducer was called"), combining(function).combiner)


def aggregate(zero, add, merge):
    return Folding(merge, (zero,), add)


def mean_of(left, right, rounded=lambda mean: mean):
    count = left[1] + right[1]
    return rounded((left[0] * left[1] + right[0] * right[1]) / count), count


def pooled(left, right):
    count = left[0] + right[0]
    mean = (left[0] * left[1] + right[0] * right[1]) / count
    squares = sum(n * (spread**2 + centre**2) for n, centre, spread in (left, right))
    return count, mean, math.sqrt(max(squares / count - mean**2, 0))


def kahan(state, x):
    corrected = x - state[1]
    total = state[0] + corrected
    return total, (total - state[0]) - corrected


def in_four_digits(left, right):
    with decimal.localcontext(prec=4):
        return left + right


def sparse_sum(left, right):
    totals = {key: left.get(key, 0) + right.get(key, 0) for key in left.keys() | right.keys()}
    return {key: total for key, total in totals.items() if total}


def push(heap, item):
    (heapq.heappush if len(heap) < 2 else heapq.heappushpop)(heap, item)
    return heap


def push_if_better(heap, item):
    if len(heap) < 2:
        heapq.heappush(heap, item)
    elif item[0] > heap[0][0]:
        heapq.heapreplace(heap, item)
    return heap


def insert(items, item):
    bisect.insort(items, item)
    return items[-2:]


def smaller_into_larger(left, right):
    if len(left) < len(right):
        left, right = right, left
    return left + right


def reservoir(state, item, below=random.randrange):
    seen, kept = state
    return seen + 1, [item] if below(seen + 1) == 0 else kept


def merge_reservoirs(left, right, uniform=random.random):
    return left[0] + right[0], left[1] if uniform() * (left[0] + right[0]) < left[0] else right[1]


def frequent(counts, more):
    counts = counts + more
    if len(counts) > 2:
        floor = sorted(counts.values())[-3]
        counts = Counter({word: count - floor for word, count in counts.items() if count > floor})
    return counts


def registers(word):
    sketch = bytearray(8)
    sketch[zlib.crc32(word.encode()) % 8] = len(word)
    return sketch


class Digest:
    """Leaves its buffer for a merge to compact."""

    def __init__(self):
        self.centroids, self.buffer, self.pending = [], [], 0

    def add(self, x):
        self.buffer.append(x)
        self.pending += 1
        return self

    def merge(self, other):
        points = sorted(self.centroids + self.buffer + other.centroids + other.buffer)
        self.centroids, self.buffer, self.pending = points[::2], [], 0
        return self


class Sampler:
    def __init__(self):
        self.source, self.seen, self.kept = np.random.default_rng(0), 0, 0

    def add(self, x):
        self.seen += 1
        self.kept = x if self.source.integers(self.seen) == 0 else self.kept
        return self

    def merge(self, other):
        self.seen += other.seen
        self.kept = other.kept if self.source.integers(self.seen) < other.seen else self.kept
        return self


class Stats:
    def __init__(self, total=0.0, count=0):
        self.total, self.count, self.made = total, count, time.perf_counter()


class Total:
    def __init__(self, amount):
        self.amount = amount


@dataclass
class Player:
    points: int
    name: str


def best_in_array(left, right):
    both = np.concatenate([left, right])
    return both[np.argpartition(both, -2)[-2:]]


def as_row(record):
    return pd.DataFrame({"score": [record[0]], "name": [record[1]]})


LAWFUL = {
    "cancellation": (combining(sum), wild),
    "Kahan's sum": (aggregate((0.0, 0.0), kahan, lambda a, b: kahan(kahan(a, b[0]), -b[1])), wild),
    "weighted mean": (Folding(mean_of), weighted),
    "pooled deviation": (Folding(pooled), lambda rng: (1, 1.7e9 + rng.random(), 0.0)),
    "log-sum-exp": (Folding(np.logaddexp), floats),
    "any of rare events": (Folding(lambda a, b: 1 - (1 - a) * (1 - b)), lambda rng: rng.random() * 1e-12),
    "angles": (Folding(lambda a, b: (a + b) % 1), lambda rng: rng.randrange(1, 10) / 10),
    "over a threshold": (
        Folding(lambda a, b: (a[0] + b[0], a[0] + b[0] > 0.6)),
        lambda rng: (rng.randrange(1, 4) / 10, False),
    ),
    "sparse sum": (Folding(sparse_sum), lambda rng: {"k": rng.choice([0.1, 0.2, -0.3, -0.1])}),
    "rounded sum": (Folding(lambda a, b: round(a + b, 2)), prices),
    "rounded fold": (Folding(lambda a, b: round(a + b, 1), (0,)), prices),
    "rounded combiner": (combining(lambda values: round(sum(values), 2)), prices),
    "rounded early": (before_another_reducer(lambda values: round(sum(values))), prices),
    "rounded product": (Folding(lambda a, b: round(a * b, 2)), rates),
    "rounded to hundreds": (Folding(lambda a, b: round(a + b, -2)), ints),
    "rounded to quarters": (Folding(lambda a, b: round((a + b) * 4) / 4), prices),
    "rounded mean": (Folding(lambda a, b: mean_of(a, b, lambda mean: round(mean, 1))), weighted),
    "rounded by add alone": (aggregate(0.0, lambda total, x: round(total + x, 2), add), prices),
    "rounded by NumPy": (Folding(lambda a, b: np.round(a + b, 1)), one(prices, lambda x: np.array([x, -x]))),
    "truncated": (Folding(lambda a, b: int(a + b)), prices),
    "truncated to cents": (Folding(lambda a, b: int((a + b) * 100) / 100), prices),
    "rounded up": (Folding(lambda a, b: math.ceil((a + b) / 5) * 5), ints),
    "fixed point": (Folding(lambda a, b: a * b // 100), ints),
    "whole mean": (Folding(lambda a, b: mean_of(a, b, math.floor)), weighted),
    "formatted": (Folding(lambda a, b: f"{float(a) + float(b):.2f}"), one(prices, str)),
    "floats in text": (Folding(lambda a, b: f"sum={float(a[4:]) + float(b[4:])}"), one(prices, "sum={}".format)),
    "floats in JSON": (
        Folding(lambda a, b: json.dumps([json.loads(a)[0] + json.loads(b)[0]])),
        one(prices, "[{}]".format),
    ),
    "quantized sum": (Folding(lambda a, b: (a + b).quantize(CENT)), money),
    "quantized product": (Folding(lambda a, b: (a * b).quantize(CENT, decimal.ROUND_UP)), money),
    "Decimal mean": (Folding(mean_of), lambda rng: (money(rng), 1)),
    "few digits": (Folding(in_four_digits), lambda rng: money(rng) * rng.choice([-1, 1])),
    "single precision inside": (Folding(lambda a, b: float(np.float32(a) + np.float32(b))), floats),
    "single precision by name": (combining(lambda values: float(np.array(values, dtype="float32").sum())), floats),
    "half precision": (Folding(add), one(floats, np.float16)),
    "array of singles": (Folding(lambda a, b: array("f", map(add, a, b))), one(floats, lambda x: array("f", [x]))),
    "mean duration": (Folding(mean_of), lambda rng: (timedelta(seconds=ints(rng)), 1)),
    "random choice": (Folding(lambda a, b: random.choice([a, b])), ints),
    "a rare draw": (Folding(lambda a, b: a - b if draw() < 0.999 else b), ints),
    "captured generator": (Folding(lambda a, b: CAPTURED.choice([a, b])), ints),
    "seeded each time": (combining(lambda values: random.Random(0).choice(values)), ints),
    "NumPy's generator": (Folding(lambda a, b: NUMPY.choice([a, b])), ints),
    "NumPy, seeded each time": (combining(lambda values: np.random.default_rng(0).choice(values)), ints),
    "NumPy's noise": (Folding(lambda a, b: a + b + NUMPY.laplace()), ints),
    "reservoir": (aggregate((0, []), reservoir, merge_reservoirs), ints),
    "generator in the accumulator": (aggregate(Sampler(), Sampler.add, Sampler.merge), ints),
    "heap": (aggregate([], push, lambda a, b: functools.reduce(push, b, a)), ints),
    "heap, merged by nlargest": (aggregate([], push, lambda a, b: heapq.nlargest(2, a + b)), ints),
    "heap with ties": (aggregate([], push_if_better, lambda a, b: heapq.nlargest(2, a + b, key=score)), scored),
    "heap with serials": (
        aggregate([], lambda h, x: push(h, (x[0], next(SERIALS))), lambda a, b: sorted(a + b)[-2:]),
        scored,
    ),
    "sorted top": (aggregate([], insert, lambda a, b: sorted(a + b, reverse=True)[:2]), ints),
    "trimmed only by merge": (aggregate([], lambda items, x: [*items, x], lambda a, b: sorted(a + b)[:2]), ints),
    "best with ties": (
        aggregate((-1, ""), lambda a, x: x if x[0] >= a[0] else a, lambda a, b: max(a, b, key=score)),
        scored,
    ),
    "best object with ties": (
        aggregate(
            Player(-1, ""), lambda a, x: x if x.points >= a.points else a, lambda a, b: b if b.points > a.points else a
        ),
        one(scored, lambda record: Player(*record)),
    ),
    "best dict with ties": (
        aggregate({"n": -1}, lambda a, x: x if x["n"] >= a["n"] else a, lambda a, b: max(a, b, key=itemgetter("n"))),
        one(scored, lambda record: {"n": record[0], "name": record[1]}),
    ),
    "longest with ties": (aggregate("", lambda a, x: max(x, a, key=len), lambda a, b: max(a, b, key=len)), words),
    "top of a set": (Folding(lambda a, b: sorted(set(a + b), key=score)[-2:]), one(scored)),
    "top in an array": (Folding(best_in_array), one(ints, lambda n: np.array([n]))),
    "smaller into larger": (Folding(smaller_into_larger), one(ints)),
    "set to list": (Folding(lambda a, b: list(set(a + b))), one(lambda rng: 8 * ints(rng))),
    "set to tuple": (Folding(lambda a, b: tuple({*a, *b})), lambda rng: (8 * ints(rng),)),
    "set to text": (Folding(lambda a, b: ",".join(set(a.split(",")) | set(b.split(",")))), words),
    "any two": (Folding(lambda a, b: list(set(a + b))[:2]), one(lambda rng: 8 * ints(rng))),
    "any one": (combining(lambda values: set(values).pop()), lambda rng: 8 * ints(rng)),
    "Counter": (Folding(add), one(words, lambda word: Counter([word]))),
    "registers": (Folding(lambda a, b: bytearray(map(max, a, b))), one(words, registers)),
    "bit set": (Folding(or_), lambda rng: 1 << ints(rng)),
    "frequent items": (aggregate(Counter(), lambda c, w: frequent(c, Counter([w])), frequent), words),
    "digest": (aggregate(Digest(), Digest.add, Digest.merge), floats),
    "compressed": (
        Folding(lambda a, b: zlib.compress(bytes({*zlib.decompress(a), *zlib.decompress(b)}))),
        lambda rng: zlib.compress(bytes([8 * rng.randrange(32)])),
    ),
    "Series": (Folding(lambda a, b: a.add(b, fill_value=0)), lambda rng: pd.Series({words(rng): floats(rng)})),
    "best rows": (Folding(lambda a, b: pd.concat([b, a], ignore_index=True).nlargest(2, "score")), one(scored, as_row)),
    "no __eq__": (
        aggregate(
            Stats(),
            lambda s, x: Stats(s.total + x, s.count + 1),
            lambda a, b: Stats(a.total + b.total, a.count + b.count),
        ),
        floats,
    ),
    "stamped by merge": (
        aggregate((0, ""), lambda s, x: (s[0] + x, s[1]), lambda a, b: (a[0] + b[0], f"{datetime.now():%F}")),
        ints,
    ),
    "with a uuid": (Folding(lambda a, b: (a[0] + b[0], uuid.uuid4())), lambda rng: (ints(rng), None)),
    "a sentinel zero": (aggregate(UNSET, lambda a, x: x if a is UNSET else a, lambda a, b: a), ints),
    "a zero that is never merged": (aggregate("", lambda a, x: f"{a},{x}" if a else x, lambda a, b: f"{a},{b}"), words),
    "weights of 0": (Folding(mean_of), lambda rng: (prices(rng), rng.randrange(2))),
    "batches for the reducer to flatten": (before_another_reducer(lambda values: values), ints),
}


def mean(values):
    return sum(values) / len(values)


BROKEN = {
    "difference": (Folding(sub), floats),
    "mean of means": (combining(mean), ints),
    "mean before another reducer": (before_another_reducer(mean), ints),
    "exact mean of means": (combining(statistics.mean), ints),
    "mean of parsed means": (combining(lambda values: mean([float(value) for value in values])), one(ints, str)),
    "rounded mean of means": (combining(lambda values: round(mean(values), 2)), lambda rng: rng.randrange(5)),
    "whole mean of means": (Folding(lambda a, b: (a + b) // 2), ints),
    "quantized mean of means": (Folding(lambda a, b: ((a + b) / 2).quantize(CENT)), money),
    "formatted mean of means": (Folding(lambda a, b: f"{(float(a) + float(b)) / 2:.2f}"), one(prices, str)),
    "median of medians": (combining(statistics.median), ints),
    "middle of middles": (combining(lambda values: sorted(values)[len(values) // 2]), ints),
    "count of counts": (combining(len), ints),
    "count before another reducer": (before_another_reducer(len), ints),
    "count of distinct counts": (combining(lambda values: len(set(values))), ints),
    "range of ranges": (combining(lambda values: max(values) - min(values)), ints),
    "squares of squares": (Folding(lambda total, x: total + x * x, (0,)), ints),
    "counting fold": (Folding(lambda count, _: count + 1, (0,)), words),
    "zero added twice": (aggregate(1, add, add), ints),
    "max merged by min": (aggregate(0, max, min), ints),
    "best merged by worst": (aggregate((0, ""), max, min), lambda rng: (ints(rng), words(rng))),
    "merge that drops a side": (aggregate([], push, lambda a, b: a), ints),
    "merge that does not trim": (aggregate([], push, add), ints),
    "merge that overwrites": (aggregate({}, lambda d, w: d | {w: d.get(w, 0) + 1}, or_), lambda rng: rng.choice("ab")),
    "merge that intersects": (aggregate(set(), lambda s, x: s | {x}, set.intersection), ints),
    "merge that forgets the count": (
        aggregate((0, 0), lambda s, x: (s[0] + x, s[1] + 1), lambda a, b: (a[0] + b[0], a[1])),
        ints,
    ),
    "text merged backwards": (aggregate("", add, lambda a, b: b + a), words),
    "lists merged backwards": (aggregate([], lambda items, x: [*items, x], lambda a, b: b + a), ints),
    "arrays": (Folding(lambda a, b: (a + b) / 2), one(floats, lambda x: np.array([x, 1]))),
    "Series": (Folding(sub), lambda rng: pd.Series({"a": floats(rng)})),
    "no __eq__": (Folding(lambda a, b: Total(a.amount - b.amount)), one(ints, Total)),
}


@pytest.fixture
def unhurried(monkeypatch):
    """A job's trials, on a machine of any speed."""
    monkeypatch.setattr(search, "CHEAP", dataclasses.replace(search.CHEAP, cpu_seconds=60, seconds=60))


def enforce(operation, kind, seed, level="fail", values=14):
    rng, found = random.Random(seed), []
    groups = [(key, [kind(rng) for _ in range(values)]) for key in range(2)]
    laws.enforce(operation, groups, level, found.append, of_partials=False)
    return found


@pytest.mark.parametrize(("operation", "kind"), LAWFUL.values(), ids=LAWFUL)
def test_a_lawful_reduction_never_fails_a_job(operation, kind):
    for seed in range(SEEDS):
        assert all(isinstance(warning, laws.Doubt) for warning in enforce(operation, kind, seed, values=14 << seed * 2))


@pytest.mark.parametrize(("operation", "kind"), BROKEN.values(), ids=BROKEN)
def test_a_broken_reduction_fails_with_its_counterexample(operation, kind):
    for seed in range(SEEDS):
        with pytest.raises(BrokenLaw, match=r"on .* where the sequential answer is .*--laws warn"):
            enforce(operation, kind, seed)


def at_least(threshold):
    def reducer(key, counts):
        if (total := sum(counts)) >= threshold:
            yield key, total

    return Grouping(reducer, reducer)


def tally(counts, word):
    counts[word] = counts.get(word, 0) + 1
    return counts


BROKEN_AMONG_MANY = {
    **{f"a threshold of {least}": (at_least(least), lambda rng: 1) for least in (5, 100, 1000)},
    "counts merged by update": (aggregate({}, tally, lambda a, b: {**a, **b}), words),
    "counts merged by union": (aggregate(Counter(), tally, or_), words),
    "counts merged by |": (aggregate({}, tally, lambda a, b: a | b), words),
    "a merge that lacks the cap": (aggregate(0, lambda n, _: min(n + 1, 30), add), words),
}


@pytest.mark.parametrize(("operation", "kind"), BROKEN_AMONG_MANY.values(), ids=BROKEN_AMONG_MANY)
def test_a_fault_that_takes_many_values_fails_too(operation, kind, unhurried):
    with pytest.raises(BrokenLaw, match=r"on the [\d,]+ values .* the first 2 .* where the sequential answer is"):
        enforce(operation, kind, 0, values=200)


def test_a_sum_that_is_dropped_at_zero_may_round_either_way():
    def unless_zero(key, values):
        if total := sum(values):
            yield key, total

    for seed in range(16):
        assert enforce(Grouping(unless_zero, unless_zero), lambda rng: rng.choice([0.1, 0.2, -0.3, -0.1]), seed) == []


def test_a_top_ten_whose_merge_does_not_trim_is_doubted():
    [found] = enforce(aggregate([], lambda best, x: sorted([*best, x])[:10], add), ints, 0)
    assert isinstance(found, laws.Doubt)


def test_full_sketches_may_merge_differently():
    rng = random.Random(0)
    sketches = [Counter({word: ints(rng) for word in rng.sample("abcde", 2)}) for _ in range(12)]
    found = []
    laws.enforce(Folding(frequent), [(None, sketches)], "full", found.append, of_partials=True)
    assert [type(finding) for finding in found] == [laws.Doubt]


def test_a_decimal_context_of_few_digits_is_rounding_too():
    with decimal.localcontext(prec=3):
        assert [enforce(Folding(add), money, seed) for seed in range(SEEDS)] == [[]] * SEEDS


def test_a_check_leaves_no_trace(caplog, recwarn):
    def noisy(left, right):
        logging.getLogger().error("adding")
        warnings.warn("adding", stacklevel=1)
        return round(left + right + random.random() + np.random.rand(), 1)

    before = random.getstate(), repr(np.random.get_state()), round
    assert enforce(Folding(noisy), prices, 0) == enforce(*LAWFUL["rounded sum"], 0) == []
    assert (random.getstate(), repr(np.random.get_state()), round) == before
    assert (caplog.records, recwarn.list) == ([], [])


def test_a_slow_first_call_does_not_end_the_check_before_it_could_find_anything(monkeypatch):
    monkeypatch.setattr(search, "CHEAP", dataclasses.replace(search.CHEAP, cpu_seconds=0))
    with pytest.raises(BrokenLaw):
        enforce(Folding(sub), floats, 0)
