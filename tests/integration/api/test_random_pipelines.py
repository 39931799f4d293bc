"""Random pipelines equal the sequential reference, however the work is cut, spilled or spread."""

import math
import os
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import add

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from kubereduce.engine.shuffle.partition import partitions_of
from kubereduce.launch.local.runner import Tuning
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows
from tests.support import jobs, reference
from tests.support.reference import exactly, key_order

EXAMPLES = int(os.environ.get("KUBEREDUCE_TEST_EXAMPLES", 200))

# Few distinct keys, so that they collide. A run of one kind makes a typed batch, and a mixture makes a general one.
INTS = st.sampled_from([0, 1, -1, 2, 10, 2**53 + 1, 2**63 - 1, -(2**63)])
FLOATS = st.sampled_from([0.0, -0.0, 1.0, 0.5, 2.0**53, 2.0**63, math.nan, -math.nan, math.inf])
TEXTS = st.sampled_from(["", "a", "a\0", "b", "é", "😀", "\uffff", "x" * 300, "x" * 300 + "y"])
RARE = st.sampled_from(
    [2**63, Decimal(1), Decimal("0.50"), "\ud800", (), datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)]
)
SCALAR_KINDS = [INTS, FLOATS, TEXTS, st.booleans(), TEXTS.map(str.encode), st.sampled_from([date.min, date.max])]
SCALAR_KINDS += [st.none() | kind for kind in SCALAR_KINDS[:3]] + [st.one_of(RARE, *SCALAR_KINDS)]
scalar_kinds = st.sampled_from(SCALAR_KINDS)
kinds = scalar_kinds | st.lists(scalar_kinds, min_size=1, max_size=2).map(lambda fields: st.tuples(*fields))
value_kinds = kinds | scalar_kinds.map(lambda kind: st.fixed_dictionaries({"a": kind}))
runs_of_pairs = st.tuples(kinds, value_kinds).flatmap(lambda both: st.lists(st.tuples(*both), min_size=1, max_size=12))
datasets = st.lists(runs_of_pairs, min_size=1, max_size=3).map(lambda runs: [pair for run in runs for pair in run])


def fingerprint(value):
    return zlib.crc32(ascii(value).encode())


def texts(data):
    return data.map(lambda key, value: [(key, f"{fingerprint(value):x},")])


def numbers(data, scale):
    return data.map(lambda key, value: [(key, (fingerprint(value) - 2**31) * scale)])


def concatenate(key, values):
    yield key, "".join(values)


def two_smallest(key, values):
    return [(key, value) for value in sorted(values)[:2]]


def extend(items, item):
    items.append(item)
    return items


def through_frames(data):
    # Polars spells instants and decimals in its own way.
    plain = data.map(
        lambda key, value: [(key, value)] if not any(map(ascii((key, value)).count, ("Dec", "tz"))) else []
    )
    return plain if isinstance(data, reference.Dataset) else plain.map_batches(lambda frame: frame)


def joined(job, left, right, how):
    """A join's order, and which side spells a matched key, depend on its form, so they are settled here."""
    common = job.pairs([(0, 0)])
    matches = left.union(common).join(right.union(common), how)
    return texts(matches).map(lambda key, value: [((spelling(key), value), None)]).sort_by_key()


def in_a_known_order(data):
    """Every key and value keeps its spelling."""
    return data.map(lambda key, value: [(ascii((key, value)), (key, value))]).sort_by_key().map(lambda _, pair: [pair])


def filtered(job, left, right, how):
    common = job.pairs([(0, 0)])
    return in_a_known_order(left.union(common).join(right.union(right).union(common), how))


def as_a_key(value):
    """With many ties."""
    return value["a"] if isinstance(value, dict) else len(value) if isinstance(value, list | tuple) else value


def spelling(key):
    """The same text for all equal keys."""
    if isinstance(key, tuple):
        return ",".join(map(spelling, key))
    return f"{Decimal(key) + 0:.1f}".lstrip("-") if isinstance(key, int | float | Decimal) else ascii(key)


STEPS = {
    "filter": lambda job, data, other: data.map(lambda key, value: [(key, value)] * (fingerprint(value) % 3)),
    "filter verb": lambda job, data, other: data.filter(lambda key, value: fingerprint(value) % 3),
    "map_values": lambda job, data, other: data.map_values(lambda value: [value, {"a": value}]),
    "key_by": lambda job, data, other: data.key_by(as_a_key),
    "distinct": lambda job, data, other: in_a_known_order(data.union(other).union(data).distinct()),
    "count_by_key": lambda job, data, other: data.count_by_key(),
    "group_by_key": lambda job, data, other: data.group_by_key(),
    "sample": lambda job, data, other: data.union(data).sample(0.6, seed=7),
    "sample of a cache": lambda job, data, other: data.cache().sample(0.8),
    "repartition": lambda job, data, other: data.repartition(4),
    "semi": lambda job, data, other: filtered(job, data, other, "semi"),
    "anti": lambda job, data, other: filtered(job, data, other, "anti"),
    "rekey": lambda job, data, other: data.map(lambda key, value: [(fingerprint(value) % 4, (key, value))]),
    "map_partitions": lambda job, data, other: data.map_partitions(lambda pairs: ((k, [v]) for k, v in pairs)),
    "map_batches": lambda job, data, other: through_frames(data),
    "shuffle": lambda job, data, other: data.map_reduce(None, None),
    "group": lambda job, data, other: data.map_reduce(None, lambda key, values: [(key, tuple(values))]),
    "first": lambda job, data, other: data.map_reduce(None, lambda key, values: [(key, next(values))], partitions=2),
    "combine": lambda job, data, other: texts(data).map_reduce(None, concatenate, concatenate),
    "top": lambda job, data, other: texts(data).map_reduce(None, two_smallest, two_smallest),
    "sort_values": lambda job, data, other: texts(data).map_reduce(None, concatenate, sort_values=True),
    "sort_values by": lambda job, data, other: data.map_reduce(None, None, sort_values=lambda v: fingerprint(v) % 2),
    "partitioner": lambda job, data, other: data.map_reduce(None, None, partitioner=lambda k, n: key_order(k)[0] % n),
    "sum": lambda job, data, other: through_frames(numbers(data, 1)).reduce_by_key(add),
    "large sum": lambda job, data, other: numbers(data, 2**32).fold_by_key(7, add),
    "exact float sum": lambda job, data, other: numbers(data, 0.25).reduce_by_key(add),
    "min": lambda job, data, other: numbers(data, 1).reduce_by_key(min),
    "max": lambda job, data, other: numbers(data, 1.0).aggregate_by_key(-math.inf, max, max),
    "concatenate": lambda job, data, other: texts(data).fold_by_key(">", add),
    "lists": lambda job, data, other: texts(data).aggregate_by_key([], extend, add),
    "sort": lambda job, data, other: data.sort_by_key(),
    "reverse": lambda job, data, other: data.sort_by_key(reverse=True),
    "cache": lambda job, data, other: data.cache(),
    "union": lambda job, data, other: other.union(data),
    "inner": lambda job, data, other: joined(job, data, other, "inner"),
    "left": lambda job, data, other: joined(job, data, other, "left"),
    "right": lambda job, data, other: joined(job, other, data, "right"),
    "outer": lambda job, data, other: joined(job, data, other, "outer"),
}
ACTIONS = {
    "collect": lambda data: data.collect(),
    "take": lambda data: data.take(7),
    "top": lambda data: (data.top(3, key=as_a_key), data.map(lambda key, value: [(0, key)]).top(2)),
    "count and reduce": lambda data: data.count() and (data.count(), texts(data).reduce(add)),
    "fold": lambda data: texts(data).fold(">", add),
    "aggregate": lambda data: data.aggregate([], extend, add),
}

steps = st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=4)
actions = st.just("collect") | st.sampled_from(list(ACTIONS))
tunings = st.builds(
    Tuning,
    buffer_bytes=st.sampled_from([150, 600, None]),
    batch_pairs=st.sampled_from([1, 3, None]),
    inline_bytes=st.sampled_from([0, 1 << 16]),
    merge_width=st.sampled_from([2, 64]),
    broadcast_over_bytes=st.sampled_from([0, 1 << 30]),
    broadcast_ratio=st.just(0),
    vectorize_bytes=st.sampled_from([0, 1 << 18]),
)
cuts = st.fixed_dictionaries(
    {
        "split_size": st.sampled_from([2, 5, 13, 1000]).map(lambda pairs: pairs * jobs.LINE_BYTES - 1),
        "partitions": st.sampled_from([1, 2, 5]),
        "tuning": tunings,
    }
)


def partition_of(key, partitions):
    return int(partitions_of(Frame.of(Rows([key], [None])), partitions)[0])


def require_the_reference_answer(pairs, others, steps, action, settings):
    def pipeline(job, data):
        other = job.pairs(others).cache()
        for step in steps:
            data = STEPS[step](job, data, other)
        return exactly(ACTIONS[action](data))

    sequential = reference.Job(settings["partitions"], partition_of)
    done = jobs.run_on(pairs, pipeline, **settings)
    assert done.result == pipeline(sequential, sequential.pairs(pairs))
    assert done.warnings == []


@hypothesis.settings(max_examples=EXAMPLES)
@given(datasets, runs_of_pairs, steps, actions, cuts)
def test_in_one_process(pairs, others, steps, action, settings):
    require_the_reference_answer(pairs, others, steps, action, settings)


@hypothesis.settings(max_examples=EXAMPLES // 25)
@given(datasets, runs_of_pairs, steps, actions, cuts, st.integers(1, 3))
def test_in_worker_processes(pairs, others, steps, action, settings, workers):
    require_the_reference_answer(pairs, others, steps, action, {**settings, "workers": workers})


@given(runs_of_pairs, st.integers(2, 100_000))
def test_a_key_has_one_partition_in_typed_and_general_batches(pairs, partitions):
    keys = [key for key, _ in pairs]
    typed = partitions_of(Frame.of(Rows(keys, keys)), partitions)
    general = partitions_of(Frame.of(Rows([*keys, (), 0], [*keys, 0, 0])), partitions)
    assert typed.tolist() == general.tolist()[:-2]


ANY_KEY = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(),
        st.text(max_size=3),
        st.binary(max_size=3),
        st.dates(),
        st.decimals().filter(lambda number: not number.is_snan()),
        st.datetimes(timezones=st.none() | st.just(UTC)),
        st.integers(-3, 3).map(lambda step: 2**53 + step),
        st.floats(allow_nan=False).map(Decimal),
    ),
    lambda keys: st.lists(keys, max_size=3).map(tuple),
    max_leaves=4,
)


@hypothesis.settings(max_examples=EXAMPLES // 4)
@given(st.lists(ANY_KEY, max_size=30), st.booleans(), cuts)
def test_any_keys_sort_in_the_documented_order(keys, reverse, settings):
    pairs = [(key, position) for position, key in enumerate(keys)]
    expected = sorted(pairs, key=lambda pair: key_order(pair[0]), reverse=reverse)
    assert exactly(jobs.evaluate(pairs, lambda data: data.sort_by_key(reverse), **settings)) == exactly(expected)
