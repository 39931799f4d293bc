"""The cheaper plans, which give the same answers as the plain ones, are really chosen."""

import operator
import re
import threading

import pytest

import kubereduce as kr
from kubereduce.base.sizes import MIB
from kubereduce.engine.protocol.tasks import MAX_BROADCAST_BYTES
from kubereduce.launch.local.runner import Tuning
from kubereduce.pairs import layout
from kubereduce.pairs.values import weigh
from tests.e2e.harness.waiting import wait_for
from tests.support import jobs


@pytest.mark.parametrize(
    ("small_size", "how", "shuffled"),
    [(3, "inner", False), (3, "left", False), (3, "outer", True), (2000, "left", True)],
)
def test_only_a_small_side_whose_unmatched_pairs_are_dropped_is_broadcast(small_size, how, shuffled):
    large = [(number % 3, number) for number in range(2000)]

    def pipeline(job, data):
        return data.join(job.pairs((key, -key) for key in range(small_size)).cache(), how).collect()

    done = jobs.run_on(large, pipeline, tuning=Tuning(broadcast_over_bytes=1000))
    expected = [(key, (number, -key)) for key, number in large]
    assert sorted(done.result) == sorted(expected)
    assert (done.result == expected) != shuffled
    assert any(stage.role == "reduce" for stage in done.history.stages) == shuffled


@pytest.mark.parametrize(("records", "shuffled"), [(31, False), (33, True)])
def test_the_plan_for_a_side_of_mixed_types_is_the_same_at_any_split_size(records, shuffled):
    """Alone in a task, a record lies in a column and takes no room. Beside a number it is pickled, and takes a MiB."""
    keys = [(key, is_record) for key in range(records) for is_record in (True, False)]
    large = [(1, "a"), (0, "b")]

    def pipeline(job, data):
        small = data.map(lambda key, is_record: [(key, {"n" * MIB: key} if is_record else key)])
        return job.pairs(large).join(small.cache()).map(lambda key, _: [(key, None)]).collect()

    tuning = Tuning(broadcast_over_bytes=0, broadcast_ratio=0)
    for split_size in (jobs.LINE_BYTES, MIB):
        joined = jobs.run_on(keys, pipeline, split_size=split_size, partitions=1, tuning=tuning).result
        assert [key for key, _ in joined] == ([0, 0, 1, 1] if shuffled else [1, 1, 0, 0])


def test_a_side_is_weighed_once_however_often_it_is_joined():
    def pipeline(job, data):
        small = job.pairs([(0, "a")]).cache()
        return [data.join(small).count() for _ in range(3)]

    done = jobs.run_on([(0, 0)] * 20, pipeline, tuning=jobs.SQUEEZED)
    assert done.result == [20] * 3
    assert [stage.name for stage in done.history.stages].count("weigh") == 1


def test_weighing_sees_every_element_and_ends_on_a_cyclic_value():
    cyclic = [0] * 100_000
    cyclic.append(cyclic)
    large = "x" * MAX_BROADCAST_BYTES
    for value in ([0] * 99 + [large], {large: 0}, [[[[[[large]]]]]], bytearray(MAX_BROADCAST_BYTES), cyclic):
        assert weigh([value], MAX_BROADCAST_BYTES) > MAX_BROADCAST_BYTES


@pytest.mark.parametrize(
    ("tuning", "merges"), [(Tuning(), []), (Tuning(merge_width=3), [6, 2]), (Tuning(merge_bytes=1), [4, 1])]
)
def test_many_or_large_partial_results_are_merged_by_tasks(tuning, merges):
    pairs = [(0, letter) for letter in "abcdefghijklmnop"]
    done = jobs.run_on(pairs, lambda _, data: data.reduce(operator.add), split_size=jobs.LINE_BYTES, tuning=tuning)
    assert done.result == "abcdefghijklmnop"
    assert [stage.tasks for stage in done.history.stages] == [16, *merges]


@pytest.mark.parametrize(("op", "expected"), [(operator.add, 499_500), (min, 0), (max, 999)])
def test_a_recognised_operation_on_frames_makes_python_objects_only_of_its_results(monkeypatch, op, expected):
    decode, decoded = layout.decode, []

    def counting(name, source, table):
        decoded.append(table.height)
        return decode(name, source, table)

    monkeypatch.setattr(layout, "decode", counting)

    def pipeline(job, _):
        numbers = job.read().map_batches(lambda frame: frame.select(key=0, value=frame["line"].cast(int)))
        return numbers.reduce_by_key(op).collect()

    assert jobs.run_on([None] * 1000, pipeline, split_size=2000, laws="off").result == [(0, expected)]
    assert set(decoded) == {1}


@pytest.mark.parametrize("tuning", [Tuning(), jobs.SQUEEZED])
def test_the_left_side_spells_a_joined_key_in_either_plan(tuning):
    def pipeline(job, data):
        return job.pairs([(1.0, "small")]).cache().join(data, "right").collect()

    joined = jobs.run_on([(1, "large")] + [(2, "lone")] * 20, pipeline, tuning=tuning).result
    assert repr(joined[:2]) == "[(1.0, ('small', 'large')), (2, (None, 'lone'))]"


def test_unions_that_grow_on_the_right_stay_flat():
    def pipeline(job, _):
        whole = job.pairs([(0, 0)])
        one = job.pairs([(1, 1)])
        for _ in range(1200):
            whole = one.union(whole)
        return whole.take(1)

    assert jobs.run_on([], pipeline).result == [(1, 1)]


def test_a_chain_of_2000_steps_of_every_kind():
    def pipeline(job, data):
        for step in range(2000):
            if step % 100 == 50:
                data = data.union(job.pairs([])).join(job.pairs([(0, 0)])).map(lambda key, pair: [(key, pair[0])])
            if step % 7:
                data = data.map(lambda key, number: [(key, number + 1)])
            else:
                data = data.map_partitions(lambda pairs: ((key, number + 1) for key, number in pairs))
        return data.collect()

    assert jobs.run_on([(0, 0)], pipeline).result == [(0, 2000)]


def test_2000_maps_in_a_row_count_once():
    def step(key, number):
        kr.count("calls")
        yield key, number + 1

    def pipeline(job, data):
        for _ in range(2000):
            data = data.map(step)
        return data.collect(), data.count()

    done = jobs.run_on([(0, 0)], pipeline, workers=1)
    assert (done.result, done.counters) == (([(0, 2000)], 1), {"calls": 2000})


def test_a_loop_of_union_and_cache_computes_each_pair_once():
    def pipeline(job, data):
        for number in range(1, 200):
            new = job.pairs([(number, number)])
            data = (data.union(new) if number % 2 else new.union(data).union(new.map(lambda *_: None))).cache()
        return data.count(), [key for key, _ in data.collect()]

    done = jobs.run_on([(0, 0)], pipeline)
    assert done.result == (200, [*range(198, 0, -2), 0, *range(1, 200, 2)])
    assert sum(stage.pairs_out for stage in done.history.stages if stage.name == "cache") == 200


def test_the_two_sides_of_a_join_run_side_by_side(tmp_path):
    def meet(own, other):
        (tmp_path / own).touch()
        wait_for((tmp_path / other).exists, "the other side to start")
        yield 0, own

    def main(job):
        return job.pairs([("left", "right")]).map(meet).join(job.pairs([("right", "left")]).map(meet)).collect()

    assert kr.run(main, workers=2, max_attempts=1).result == [(0, ("left", "right"))]


def test_a_failure_on_one_side_of_a_join_ends_the_other_and_main_may_go_on():
    def main(job):
        stuck = job.pairs([(0, 0)]).map(lambda *_: threading.Event().wait())
        with pytest.raises(kr.JobFailed, match="division by zero") as raised:
            stuck.join(job.pairs([(0, 0)]).map(lambda key, number: [(key, 1 / number)])).count()
        return raised.value.failure.task, job.pairs([(0, 0)]).count()

    task, count = kr.run(main, workers=2, max_attempts=1).result
    assert re.fullmatch(r"map task 0 of lambda \(test_plans.py:\d+\)", task) and count == 1


@pytest.mark.parametrize("between", ["map", "map_partitions"])
@pytest.mark.parametrize("number, step", [(1, "first"), (2, "second"), (3, "third"), (4, "second")])
def test_a_failure_in_a_long_stage_is_named_after_its_step(number, step, between):
    def first(key, n):
        yield key, n + 0 // (n - 1)

    def second(key, n):
        yield (key, n + 0 // (n - 2)) if n != 4 else "no pair"

    def third(key, n):
        yield key, n + 0 // (n - 3)

    def main(job):
        passed = getattr(job.pairs([(0, number)]).map(first), between)
        passed((lambda key, n: [(key, n)]) if between == "map" else iter).map(second).map(third).count()

    with pytest.raises(kr.KubereduceError) as raised:
        kr.run(main, workers=0, max_attempts=1)
    assert raised.value.failure.task.startswith(f"map task 0 of {step} (test_plans.py:")


def test_progress_is_reported_while_main_is_in_a_long_call():
    heard = threading.Event()

    def main(job):
        job.pairs([(0, 0)]).count()
        kr.count("thinking")
        return heard.wait(60)

    assert kr.run(main, workers=1, watch=lambda progress: "thinking" in progress.counters and heard.set()).result
