import copy
import functools
import heapq
import math
import operator
import random
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from operator import add, mul, sub

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.engine.laws import Doubt, check_aggregate, check_combiner, check_operation

both_efforts = pytest.mark.parametrize("thorough", [False, True], ids=["cheap", "thorough"])


class Total:
    def __init__(self, amount):
        self.amount = amount

    def absorb(self, other):
        self.amount += other.amount
        return self


class Largest:
    def __init__(self, *items):
        self.heap = list(items)

    def absorb(self, other):
        for item in other.heap:
            heapq.heappush(self.heap, item)
        return self


@dataclass
class Point:
    x: float
    y: float


def add_counts(left, right):
    for key, count in right.items():
        left[key] += count
    return left


def add_to_moments(moments, x):
    count, mean, spread = moments
    new_mean = mean + (x - mean) / (count + 1)
    return count + 1, new_mean, spread + (x - mean) * (x - new_mean)


def merge_moments(left, right):
    count, gap = left[0] + right[0], right[1] - left[1]
    return count, left[1] + gap * right[0] / count, left[2] + right[2] + gap * gap * left[0] * right[0] / count


def join_spans(left, right):
    assert left[1] == right[0]
    return left[0], right[1]


def total(key, values):
    yield key, sum(values)


def mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)


LAWFUL_OPERATIONS = {
    "not commutative": (add, list("abcdef")),
    "no zero exists": (lambda a, b: min(a, b, key=len), ["ccc", "a", "bb", "d"]),
    "keeps the last": (lambda a, b: b, [1, 2, 3, 4]),
    "defined only for neighbours": (join_spans, [(n, n + 1) for n in range(9)]),
    "rounding": (add, [0.1, 0.2, 0.3, 0.4]),
    "cancellation": (add, [1e20, -1e20, 1.0, 1e20, -1e20]),
    "overflow": (mul, [1e200, 1e200, 1e-200]),
    "NaN": (add, [1.0, math.nan, math.inf, -math.inf, 2.0]),
    "NaN in sets": (operator.or_, [{math.nan}, {1.0}, {2.0}]),
    "NaN as a key": (operator.or_, [{math.nan: 1}, {1.0: 2}, {2.0: 3}]),
    "complex": (mul, [0.1 + 0.2j, 0.3 - 0.7j, 1.1 + 0.9j]),
    "Decimal": (add, [Decimal("1e30"), Decimal("-1e30"), Decimal(1) / 3]),
    "huge integers": (mul, [10**400, 3, 10**400]),
    "arrays": (add, [np.array([0.1, math.nan]) * n for n in range(1, 6)]),
    "single precision": (add, [np.float32([x, 1]) for x in (1e8, -1e8, 1.1, 0.3, 0.7)]),
    "matrices": (operator.matmul, list(np.random.default_rng(0).normal(size=(5, 2, 2)))),
    "arrays in tuples": (lambda a, b: (a[0] + b[0], a[1] + b[1]), [(np.ones(3) / n, 1) for n in range(1, 6)]),
    "sets": (operator.or_, [{8}, {0}, {16, 1}]),
    "Counters": (add, [Counter(a=0.1), Counter(a=0.2, b=1), Counter(a=0.3)]),
    "a local factory": (add_counts, [defaultdict(lambda: 0, {n % 2: n / 10}) for n in range(5)]),
    "no __eq__": (Total.absorb, [Total(x) for x in (0.1, 0.2, 0.3)]),
    "a heap inside an object": (Largest.absorb, [Largest(n) for n in (5, 4, 3, 2, 1)]),
    "dataclasses": (lambda a, b: Point(a.x + b.x, a.y + b.y), [Point(n / 10, 1) for n in range(1, 6)]),
    "mutates its left argument": (operator.iadd, [[1], [2], [3], [4]]),
    "random on purpose": (lambda a, b: random.choice([a, b]), list(range(20))),
    "always raises": (lambda a, b: 1 / 0, [1, 2, 3]),
    "exits": (lambda a, b: sys.exit(3), [1, 2, 3]),
    "values that cannot be copied": (lambda a, b: a, [(n for n in [1])] * 3),
    "no values": (sub, []),
}


@both_efforts
@pytest.mark.parametrize(("op", "values"), LAWFUL_OPERATIONS.values(), ids=LAWFUL_OPERATIONS)
def test_a_lawful_operation_raises_no_alarm(op, values, thorough):
    assert check_operation(op, values, thorough=thorough) == []


@given(st.lists(st.floats(), max_size=6), st.sampled_from([add, mul]))
def test_no_floats_make_a_sum_or_product_look_broken(values, op):
    assert check_operation(op, values, thorough=True) == []


BROKEN_OPERATIONS = {
    "a mean of means": (lambda a, b: (a + b) / 2, [1.0, 2.0, 4.0]),
    "tiny floats": (sub, [1e-30, 2e-30, 4e-30]),
    "a small field beside a large one": (lambda a, b: (b[0], a[1] - b[1]), [(1.7e9, n / 100) for n in (1, 2, 3)]),
    "integers that differ by little": (sub, [10**30, 1, 1]),
    "integers too long to print": (sub, [10**5000, 10**5000, 1]),
    "max with NaN": (max, [1.0, math.nan, 2.0]),
    "arrays": (sub, [np.ones(2)] * 3),
    "sets": (sub, [{1, 2}, {1}, {1}]),
    "nesting": (lambda a, b: [a, b], [1, 2, 3]),
    "no __eq__": (lambda a, b: Total(a.amount - b.amount), [Total(1)] * 3),
    "late in the sample": (lambda a, b: (a + b) / 2, [1] * 9 + [5]),
}


@both_efforts
@pytest.mark.parametrize(("op", "values"), BROKEN_OPERATIONS.values(), ids=BROKEN_OPERATIONS)
def test_a_broken_operation_is_found(op, values, thorough):
    (finding,) = check_operation(op, values, thorough=thorough)
    assert "is not associative" in finding


@both_efforts
def test_the_smallest_counterexample_is_shown(thorough):
    assert check_operation(sub, [10**9, 10**6, 1, 2, 3], thorough=thorough) == [
        "The operation `sub` is not associative: "
        "on 1, 2 and 3, op(1, op(2, 3)) gives 2 where the sequential answer is -4."
    ]


def test_braces_in_values_are_shown_as_they_are():
    (finding,) = check_operation(lambda a, b: f"({a}{b})", ["{0}", "{", "}"], thorough=False)
    assert "on '{0}', '{' and '}'" in finding


@both_efforts
def test_the_zero_of_a_fold_need_not_be_neutral(thorough):
    assert check_operation(add, [1, 2, 3], zero=100, thorough=thorough) == []
    assert check_operation(lambda a, b: a * b % 45, [2, 7, 11], zero=10, thorough=thorough) == []


@both_efforts
def test_a_fold_that_should_be_an_aggregate_is_told_so(thorough):
    (counting,) = check_operation(lambda count, _: count + 1, [7, 8], zero=0, thorough=thorough)
    assert "op(zero, op(7, 8)) gives 1 where the sequential answer is 2" in counting
    (measuring,) = check_operation(lambda size, word: size + len(word), ["a", "b"], zero=0, thorough=thorough)
    assert "raises TypeError" in measuring
    assert "use aggregate" in measuring


@both_efforts
def test_a_merge_that_disagrees_with_add(thorough):
    disagreement, zero = check_aggregate(0.0, add, mul, [2, 3], thorough=thorough)
    assert "on 2 and 3, merging [2] with [3] gives 6.0 where the sequential answer is 5.0" in disagreement
    assert zero.startswith("The zero 0.0 is not neutral")


@both_efforts
def test_the_zero_of_an_aggregate_must_be_neutral(thorough):
    disagreement, zero = check_aggregate(1, add, add, [5], thorough=thorough)
    assert "merging [5] with [5] gives 12 where the sequential answer is 11" in disagreement
    assert "gives 7 where the sequential answer is 6" in zero


@both_efforts
def test_lawful_aggregates_raise_no_alarm(thorough):
    times = [1.7e9 + n / 7 for n in range(12)]
    assert check_aggregate((0, 0.0, 0.0), add_to_moments, merge_moments, times, thorough=thorough) == []
    assert check_aggregate(math.inf, min, min, times, thorough=thorough) == []
    assert check_aggregate([], lambda acc, x: acc.append(x) or acc, operator.iadd, times, thorough=thorough) == []


def test_only_a_thorough_check_mentions_the_order_of_a_heap():
    heap = ([], lambda acc, x: heapq.heappush(acc, x) or acc, lambda a, b: heapq.nlargest(5, a + b), [1, 2])
    assert check_aggregate(*heap, thorough=False) == []
    (finding,) = check_aggregate(*heap, thorough=True)
    assert isinstance(finding, Doubt)
    assert "gives [2, 1] where the sequential answer is [1, 2]" in finding


def distinct(key, values):
    return [(key, value) for value in set(values)]


def reusing(key, values):
    box = [0]
    for box[0] in (value[0] for value in values):
        yield key, box


def sum_parts(key, parts):
    yield key, tuple(map(sum, zip(*parts, strict=True)))


def variance(key, parts):
    ((_, (count, first, second)),) = sum_parts(key, parts)
    yield key, second / count - (first / count) ** 2


LAWFUL_COMBINERS = {
    "sum": (total, total, [0.1, 0.2, 0.3, 1e20, -1e20]),
    "distinct": (distinct, distinct, [8, 0, 16, 8, 24]),
    "only the reducer sorts": (
        lambda key, lists: [(key, [x for items in lists for x in items][::-1])],
        lambda key, lists: [(key, sorted(x for items in lists for x in items))],
        [[3], [1], [2], [5]],
    ),
    "cancellation in the reducer": (sum_parts, variance, [(1, x, x * x) for x in (1e9 + n / 7 for n in range(9))]),
    "reuses what it yields": (reusing, lambda key, boxes: [(key, [box[0] for box in boxes])], [[1], [2], [3]]),
    "returns None": (total, lambda key, values: None, [1, 2, 3]),
}


@both_efforts
@pytest.mark.parametrize(("combiner", "reducer", "values"), LAWFUL_COMBINERS.values(), ids=LAWFUL_COMBINERS)
def test_a_lawful_combiner_raises_no_alarm(combiner, reducer, values, thorough):
    assert check_combiner(combiner, reducer, [("k", values), (math.nan, values)], thorough=thorough) == []


def count(key, values):
    yield key, sum(1 for _ in values)


BROKEN_COMBINERS = {
    "mean": (mean, mean, "on 1, 2 and 6, combining [1] and [2, 6] apart gives [('k', 2.5)]"),
    "count": (count, count, "on 1 and 2, one combiner pass gives [('k', 1)] where the sequential answer is [('k', 2)]"),
    "must run": (lambda key, values: [(key, str(sum(values)))], total, "on 1, one combiner pass raises TypeError"),
    "filters": (lambda key, values: [(key, n) for n in [sum(values)] if n > 1], total, "gives []"),
    "changes its key": (lambda key, values: [(key.upper(), sum(values))], total, "turns the key 'k' into 'K'"),
}


@both_efforts
@pytest.mark.parametrize(("combiner", "reducer", "message"), BROKEN_COMBINERS.values(), ids=BROKEN_COMBINERS)
def test_a_broken_combiner_is_found(combiner, reducer, message, thorough):
    (finding,) = check_combiner(combiner, reducer, [("k", [1, 2, 6])], thorough=thorough)
    assert message in finding


@both_efforts
def test_a_check_changes_neither_its_arguments_nor_the_random_state(thorough):
    def scramble(left, right):
        left.append(random.random())
        right.clear()
        return left

    zero, values, state = [0], [[1], [2], [3]], random.getstate()
    before = copy.deepcopy((zero, values))
    check_operation(scramble, values, zero, thorough=thorough)
    check_aggregate(zero, scramble, scramble, values, thorough=thorough)
    check_combiner(lambda key, lists: [(key, scramble(next(lists), []))], None, [("k", values)], thorough=thorough)
    assert (zero, values) == before
    assert random.getstate() == state


@pytest.mark.parametrize("huge", [list(range(10**6)), "é" * 10**6, np.zeros(10**6)], ids=["list", "str", "array"])
def test_the_cheap_check_leaves_huge_values_alone(huge):
    calls = []
    assert check_operation(lambda a, b: calls.append(1), [huge] * 5, thorough=False) == []
    assert calls == []


def test_deep_nesting_does_not_stall_the_cheap_check():
    def nest(left, right):
        return functools.reduce(lambda inner, _: [inner], range(20), sorted([left, right], key=repr))

    assert check_operation(nest, [1, 2, 3], thorough=False) == []
    assert check_operation(nest, [1, 2, 3], thorough=True) != []


def test_the_cheap_check_makes_few_calls():
    calls = []
    check_operation(lambda a, b: calls.append(1) or a + b, list(range(100_000)), thorough=False)
    assert 0 < len(calls) <= 30


def test_the_checks_import_no_large_library():
    script = "import sys, kubereduce.engine.laws; print({'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
