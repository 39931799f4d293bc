"""Each transformation and action of a dataset."""

import math
import operator
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import kubereduce as kr
from tests.support import jobs

PAIRS = [(letter, position) for position, letter in enumerate("mississippi")]


def test_a_mapper_may_yield_return_a_list_or_return_none(evaluate):
    def yields(key, value):
        yield key, value

    def maps(data):
        return [data.map(fn).collect() for fn in (yields, lambda key, value: [(key, value)], lambda key, value: None)]

    assert evaluate(PAIRS, maps) == [PAIRS, PAIRS, []]


@pytest.mark.parametrize("returned", [("ab", "cd"), (("a", 1), ("b", 2)), "ab", {"ab": 1}, (), "", 0], ids=repr)
@pytest.mark.parametrize("role", ["mapper", "reducer"])
def test_a_return_that_would_unpack_wrongly_is_refused(returned, role):
    functions = (lambda *_: returned, None) if role == "mapper" else (None, lambda *_: returned)
    with pytest.raises(kr.KubereduceError, match=type(returned).__name__):
        jobs.evaluate(PAIRS, lambda data: data.map_reduce(*functions))


@pytest.mark.parametrize("item", ["ab", {"a": 1, "b": 2}, {1, 2}, (1, 2, 3), 5, None], ids=repr)
@pytest.mark.parametrize(
    "then", [lambda data: data, lambda data: data.reduce_by_key(max), lambda data: data.map(lambda *pair: [pair])]
)
def test_yielding_something_other_than_a_pair_is_refused(item, then):
    with pytest.raises(kr.KubereduceError, match="pair"):
        jobs.evaluate(PAIRS, lambda data: then(data.map(lambda *_: [("x", "b"), item])))


def test_stop_iteration_in_a_function_does_not_end_the_data_silently():
    def stop(*_):
        return next(iter([]))

    for pipeline in (
        lambda data: data.map(stop),
        lambda data: data.map_batches(stop),
        lambda data: data.map_reduce(None, stop),
        lambda data: data.reduce_by_key(stop),
        lambda data: data.map_reduce(None, None, sort_values=stop),
        lambda data: data.map_reduce(None, None, partitions=2, partitioner=stop),
    ):
        with pytest.raises(kr.JobFailed, match="StopIteration"):
            jobs.evaluate(PAIRS, pipeline)


def test_map_partitions_runs_once_a_task_to_its_end():
    def framed(pairs):
        yield "open", None
        yield from pairs
        yield "close", None

    pairs = jobs.evaluate(PAIRS[:3], lambda data: data.map_partitions(framed), split_size=2 * jobs.LINE_BYTES)
    assert [key for key, _ in pairs if len(key) == 1] == ["m", "i", "s"]
    assert [key for key, _ in pairs if len(key) > 1] == ["open", "close"] * 2


@pytest.mark.parametrize(("name", "text", "columns"), [("a.txt", "x\n", ["line"]), ("a.csv", "p,q\n1,2\n", ["p", "q"])])
def test_map_batches_sees_the_columns_of_its_input(tmp_path, name, text, columns):
    def names(frame):
        return pl.DataFrame({"key": frame.columns, "value": None})

    def main(job):
        direct, mapped = job.read(), job.read().map(lambda path, record: [(1, 2)])
        return [[key for key, _ in data.map_batches(names).collect()] for data in (direct, mapped)]

    (tmp_path / name).write_text(text)
    assert kr.run(main, tmp_path / name, workers=0).result == [columns, ["key", "value"]]


@pytest.mark.parametrize("returned", [pl.DataFrame({"key": [1]}), [(1, 2)]], ids=["no value column", "a list"])
def test_map_batches_must_return_keys_and_values(returned):
    with pytest.raises(kr.KubereduceError, match="map_batches function must return"):
        jobs.evaluate(PAIRS, lambda data: data.map_batches(lambda frame: returned))


def test_columnar_and_per_record_keys_meet(evaluate):
    def both(data):
        floats = data.map_batches(lambda frame: frame.select(key=pl.col("value").cast(pl.Float32), value=1))
        return floats.union(data.map(lambda _, position: [(position, 10), (str(position), 0)])).reduce_by_key(
            operator.add
        )

    assert dict(evaluate(PAIRS, both)) == {**dict.fromkeys(range(11), 11), **dict.fromkeys(map(str, range(11)), 0)}


def test_a_round_is_ordered_by_partition_and_then_by_key(evaluate):
    pairs = evaluate(
        [(n, None) for n in (5, 2, 7, 4, 0, 3)],
        lambda data: data.map_reduce(None, None, partitions=3, partitioner=lambda key, partitions: key % partitions),
    )
    assert [key for key, _ in pairs] == [0, 3, 4, 7, 2, 5]


@pytest.mark.parametrize("partition", [-1, 3, 1.5, "0", None])
def test_a_partitioner_must_name_a_partition(partition):
    with pytest.raises(kr.KubereduceError, match="partitioner"):
        jobs.evaluate(PAIRS, lambda data: data.map_reduce(None, None, partitions=3, partitioner=lambda *_: partition))


def test_the_default_order_depends_on_neither_splits_nor_workers():
    pairs = [(f"key {number}", number) for number in range(40)]
    orders = [
        jobs.evaluate(pairs, lambda data: data.reduce_by_key(max), **settings)
        for settings in ({}, {"split_size": jobs.LINE_BYTES}, {"workers": 2, "split_size": 50, "memory": "512Mi"})
    ]
    assert orders[0] == orders[1] == orders[2]


def test_input_is_ordered_by_argument_then_path_then_position(tmp_path, settings):
    for name in ("b/2", "b/10", "a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name} first\n{name} second\n")
    pairs = kr.run(lambda job: job.read().write(), [tmp_path / "b", tmp_path / "a"], **settings).pairs
    assert pairs == [
        (str(tmp_path / name), f"{name} {line}") for name in ("b/10", "b/2", "a") for line in ("first", "second")
    ]


LEFT = [(1, "a"), (None, "b"), (2, "c"), (1.0, "d"), (math.inf, "e")]
RIGHT = [(True, "x"), (3, "y"), (None, "z"), (1, "w")]
MATCHED = [(1, ("a", "x")), (1, ("a", "w")), (1, ("d", "x")), (1, ("d", "w"))]
LEFT_ONLY = [(None, ("b", None)), (2, ("c", None)), (math.inf, ("e", None))]
RIGHT_ONLY = [(3, (None, "y")), (None, (None, "z"))]
JOINS = {
    "inner": MATCHED,
    "left": MATCHED + LEFT_ONLY,
    "right": MATCHED + RIGHT_ONLY,
    "outer": MATCHED + LEFT_ONLY + RIGHT_ONLY,
}


def join_of(evaluate, left, right, how):
    def side(data, name):
        return data.map(lambda tag, pair: [pair] if tag == name else None)

    tagged = [("left", pair) for pair in left] + [("right", pair) for pair in right]
    return evaluate(tagged, lambda data: side(data, "left").join(side(data, "right"), how))


@pytest.mark.parametrize("how", JOINS)
def test_joins_match_as_sql_does(evaluate, how):
    assert Counter(join_of(evaluate, LEFT, RIGHT, how)) == Counter(JOINS[how])


def test_a_join_with_an_empty_side(evaluate):
    assert join_of(evaluate, [(1, "a")], [], "outer") == [(1, ("a", None))]
    assert join_of(evaluate, [], [(1, "a")], "left") == []


@pytest.mark.parametrize(("left", "right"), [("42", 42), (("a", "1"), ("a", 1)), ("a", b"a")], ids=repr)
@pytest.mark.parametrize("how", ["inner", "outer"])
def test_a_join_whose_keys_can_never_meet_is_an_error(evaluate, left, right, how):
    with pytest.raises(kr.KubereduceError, match="str"):
        join_of(evaluate, [(left, 0), (None, 0)], [(right, 0), (None, 0)], how)


def test_a_join_needs_only_one_comparable_type(evaluate):
    assert join_of(evaluate, [("a", 0), ("b", 0), (42, 0)], [(42.0, 1)], "inner") == [(42, (0, 1))]


def test_an_unknown_kind_of_join_is_refused():
    with pytest.raises(kr.KubereduceError, match="cross"):
        jobs.evaluate(PAIRS, lambda data: data.join(data, how="cross"))


def test_a_union_is_left_then_right(evaluate):
    def united(data):
        summed = data.reduce_by_key(operator.add).sort_by_key()
        return summed.union(data).union(summed)

    sums = [("i", 22), ("m", 0), ("p", 17), ("s", 16)]
    assert evaluate(PAIRS, united) == sums + PAIRS + sums


@pytest.mark.parametrize("reverse", [False, True])
def test_sorting_is_stable_in_both_directions(evaluate, reverse):
    expected = sorted(PAIRS, key=lambda pair: pair[0], reverse=reverse)
    assert evaluate(PAIRS, lambda data: data.sort_by_key(reverse=reverse)) == expected


def test_sorted_parts_are_in_order_and_even_despite_a_hot_key(tmp_path):
    def skew(_, task):
        return [(500 if n % 4 else n, task) for n in range(1000)]

    pairs = [(None, task) for task in range(8)]
    settings = {"output": tmp_path, "output_format": "text", "partitions": 4, "split_size": jobs.LINE_BYTES}
    done = jobs.run_on(pairs, lambda job, data: data.map(skew).sort_by_key().write(), **settings)
    parts = [Path(file).read_text().splitlines() for file in done.files]
    expected = sorted((pair for pair in pairs for pair in skew(*pair)), key=lambda pair: pair[0])
    assert [line for part in parts for line in part] == [f"{key}\t{task}" for key, task in expected]
    assert sum(1 for part in parts if part) > 1


def test_take_and_count(evaluate):
    answer = evaluate(PAIRS, lambda data: [data.count(), *(data.take(n) for n in (0, 1, 5, 99))])
    assert answer == [11, [], PAIRS[:1], PAIRS[:5], PAIRS]


def test_take_reads_no_more_than_it_needs():
    def endless(key, value):
        while True:
            yield key, value

    assert jobs.evaluate(PAIRS, lambda data: data.map(endless).take(2)) == [("m", 0)] * 2
