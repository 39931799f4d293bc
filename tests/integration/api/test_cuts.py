"""A slow task is cut for other workers, and nothing in the answer shows where."""

import os
import time
from collections import Counter
from operator import add
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kubereduce as kr
from kubereduce.base import context
from kubereduce.engine.actions.cuts import slots_for
from kubereduce.engine.shuffle.key_ranges import even_bounds, is_below
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.worker.pacing import key_ranges
from kubereduce.launch.local.runner import Tuning
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows
from tests.integration.api import test_random_pipelines as pipelines
from tests.support import jobs
from tests.support.cuts import PAIRS, forced_cuts, tasks_of, with_and_without_cuts
from tests.support.reference import key_order


@hypothesis.settings(max_examples=pipelines.EXAMPLES // 4)
@given(pipelines.datasets, pipelines.runs_of_pairs, pipelines.steps, pipelines.actions, pipelines.cuts, st.integers())
def test_random_pipelines_give_the_reference_answer(pairs, others, steps, action, settings, seed):
    with forced_cuts(seed):
        pipelines.require_the_reference_answer(pairs, others, steps, action, settings)


@hypothesis.settings(max_examples=pipelines.EXAMPLES // 2)
@given(pipelines.datasets | st.lists(st.tuples(pipelines.ANY_KEY, st.none()), min_size=1), st.data())
def test_a_range_of_keys_ends_where_a_sort_would_put_its_bound(pairs, data):
    keys = [key for key, _ in pairs]
    bound = data.draw(st.sampled_from(keys) | pipelines.ANY_KEY)
    below = is_below(Frame.of(Rows(keys, keys)), bound)
    assert below.to_list() == [key_order(key) < key_order(bound) for key in keys]


@pytest.mark.parametrize("rows", [500, 70_000])
def test_ranges_of_keys_are_even_and_come_from_a_sample_of_bounded_size(monkeypatch, rows):
    sorted_rows = []
    monkeypatch.setattr(
        "kubereduce.engine.shuffle.key_ranges.sort", lambda frame: sorted_rows.append(len(frame)) or sort(frame)
    )
    keys = list(range(280_000))
    frames = (Frame.of(Rows(keys[at : at + rows], keys[at : at + rows])) for at in range(0, len(keys), rows))
    assert even_bounds(frames, 4) == pytest.approx([70_000, 140_000, 210_000], abs=100)
    assert sorted_rows < [20_000]


@pytest.mark.parametrize(
    "pairs, size, ranges", [(10**6, 10**7, 1), (10**7, 10**7, 8), (10**7, 2 * 10**8, 5), (10**7, 10**10, 0)]
)
def test_a_reduce_gets_no_more_ranges_of_keys_than_are_worth_reading_it_for(pairs, size, ranges):
    assert key_ranges(pairs, size, slots=8) == ranges


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "pipeline",
    [
        lambda data: data,
        lambda data: data.map_reduce(None, lambda key, values: [(key, str(list(values)))], partitions=3),
        lambda data: data.map_reduce(None, None, partitions=3).cache().map_partitions(lambda pairs: [next(pairs)]),
        lambda data: data.sort_by_key(),
        lambda data: data.sample(0.5).map(lambda key, value: [(key, -value)], concurrency=2),
        lambda data: data.map_batches(lambda frame: frame.with_columns(value=len(frame)), batch_size=7),
    ],
)
def test_the_part_files_are_the_same(tmp_path, pipeline, format):
    def run():
        options = {"output": tmp_path / "out", "overwrite": True, "partitions": 2}
        done = jobs.run_on(PAIRS, lambda job, data: pipeline(data).write(format=format), **options)
        return done, [(Path(file).name[:10], Path(file).read_text()) for file in done.files]

    (cut, cut_parts), (whole, parts) = with_and_without_cuts(run)
    assert cut_parts == parts
    assert tasks_of(cut)[0] > tasks_of(whole)[0]
    assert len(parts) != 3 or tasks_of(cut)[1] > 3
    for name in ("pairs_in", "pairs_out"):
        assert getattr(cut.history.stages[-1], name) == getattr(whole.history.stages[-1], name)


def test_counters_are_exact_when_a_dataset_is_cut_otherwise_at_each_use(tmp_path):
    def counted(name, value):
        kr.count(name)
        return value

    def main(job):
        rows = job.read(max_bad_records=10).map(lambda path, row: [(row["n"] % 7, counted("mapped", row["n"]))])
        totals = rows.map_reduce(
            None, lambda key, values: [counted("keys", (key, sum(values)))], sort_values=lambda n: counted("sorted", n)
        )
        return totals.count(), totals.cache().count(), rows.count()

    (tmp_path / "in.jsonl").write_text("".join(f'{{"n": {n}}}\n' if n % 5 else "{\n" for n in range(50)))
    for seed in range(3):
        with forced_cuts(seed):
            done = kr.run(main, input=tmp_path / "in.jsonl", workers=0)
        assert done.counters == {"mapped": 40, "keys": 7, "sorted": 40, "kubereduce.bad_records": 10}
        assert min(tasks_of(done)) > 1
        assert done.history.progress.map.done_bytes == done.history.progress.map.total_bytes


@pytest.mark.parametrize(
    "pipeline",
    [
        lambda data: data.map_partitions(lambda pairs: [(0, len(list(pairs)))]).collect(),
        lambda data: data.take(50),
        lambda data: data.map_batches(lambda frame: frame, {"key": pl.Int64, "value": pl.Int64}, batch_size=7).count(),
        lambda data: data.map(lambda key, value: [(key, "x" * 2000)] * 9).cache().count(),
    ],
    ids=["a function of the whole task", "take", "frames of what a map makes", "more pairs than can be held back"],
)
def test_what_is_not_cut(pipeline):
    with forced_cuts(0, eagerness=1):
        assert tasks_of(jobs.run_on(PAIRS, lambda job, data: pipeline(data), tuning=Tuning(buffer_bytes=9000))) == [1]


def test_an_error_in_a_portion_names_its_record_and_the_task_that_was_cut():
    with forced_cuts(0, eagerness=1), pytest.raises(kr.JobFailed) as raised:
        jobs.evaluate(PAIRS[:50], lambda data: data.map(lambda key, value: [(key, 1 / (value - 47))]))
    assert raised.value.failure.task.startswith("map task 0 ")
    assert "numbers.txt, line 48" in raised.value.failure.message


def test_a_slow_map_after_one_in_columns_is_cut(tmp_path):
    def main(job):
        return job.read().map(lambda path, row: [(row["n"], 1)]).map(lambda n, one: [(n, id(one) and one)]).collect()

    (tmp_path / "in.jsonl").write_text("".join(f'{{"n": {n}, "unused": 0}}\n' for n in range(50)))
    with forced_cuts(0, eagerness=1):
        done = kr.run(main, input=tmp_path / "in.jsonl", workers=0, tuning=Tuning(vectorize_bytes=0))
    assert done.result == [(n, 1) for n in range(50)]
    assert tasks_of(done) > [1]


def test_every_worker_process_gets_a_share_of_a_slow_map_and_of_its_reduce(tmp_path):
    def work(role, number):
        if number < 10:  # Enough for the task to judge the rest by.
            time.sleep(0.05)
        if number in (1000, 2500, 3999):
            (tmp_path / f"{role}-{os.getpid()}").touch()
            deadline = time.monotonic() + 60
            while len(list(tmp_path.glob(f"{role}-*"))) < 3:
                assert time.monotonic() < deadline, f"a worker had no share of the {role}"
                time.sleep(0.01)
        return [(number, 1)]

    def main(job):
        both = (lambda _, line: work("map", int(line)), lambda key, _: work("reduce", key))
        return job.read().map_reduce(*both).collect()

    (tmp_path / "in.txt").write_text("".join(f"{number}\n" for number in range(4000)))
    assert kr.run(main, input=tmp_path / "in.txt", workers=3).result == [(number, 1) for number in range(4000)]


@pytest.fixture
def counted_time(monkeypatch):
    """Eight slots, and a task's clock that shows what it has counted as `seconds`."""

    def monotonic():
        return sum(counts.get("seconds", 0) for counts in context.current().step_counts.values())

    monkeypatch.setattr("kubereduce.engine.worker.pacing.time", SimpleNamespace(monotonic=monotonic))
    monkeypatch.setattr("kubereduce.engine.actions.cuts.slots_for", lambda *stage: slots_for(*stage[:-1], 8))


@pytest.mark.parametrize(
    "records, seconds, tasks",
    [
        (400, lambda number: 0.05, 1 + 16),
        (400, lambda number: 0.05 * (number > 150), 1 + 8),
        (400, lambda number: 0.001, 1),
        (400, lambda number: 60 * (number == 0), 1),
        (10, lambda number: 60, 1 + 8),
    ],
    ids=["slow", "slow later", "quick", "slow to start", "few and very slow"],
)
def test_tasks_follow_the_time_that_records_take(counted_time, records, seconds, tasks):
    def pipeline(job, data):
        return data.map(lambda key, value: kr.count("seconds", seconds(key)) or [(key, value)]).fold(0, add)

    done = jobs.run_on([(number, 1) for number in range(records)], pipeline)
    assert (done.result, tasks_of(done)) == (records, [tasks])


@pytest.mark.parametrize("concurrency", [1, 4])
def test_slow_calls_behind_a_filter_are_shared_out(counted_time, concurrency):
    def pipeline(job, data):
        kept = data.filter(lambda key, value: key % 3 == 0)
        return kept.map(lambda *pair: kr.count("seconds", 0.25) or [pair], concurrency=concurrency).collect()

    pairs = [(number, 1) for number in range(600)]
    done = jobs.run_on(pairs, pipeline)
    assert done.result == pairs[::3]
    assert tasks_of(done) > [8]


def test_ranges_are_even_though_one_task_yielded_the_keys_in_order(monkeypatch):
    def main(job):
        pairs = job.pairs([(0, 0)]).map(lambda *_: ((number, "x") for number in range(8000)))
        return pairs.map_reduce(None, lambda key, values: [(context.current().name, 1)]).collect()

    monkeypatch.setattr("kubereduce.engine.actions.cuts.slots_for", lambda *_: 4)
    monkeypatch.setattr("kubereduce.engine.worker.pacing.key_ranges", lambda *_: 4)
    done = kr.run(main, workers=0, tuning=Tuning(buffer_bytes=9000))
    shares = Counter(task for task, _ in done.result).values()
    assert (len(shares), sum(shares)) == (4, 8000)
    assert max(shares) < 2500


@pytest.mark.parametrize("reading, tasks", [(0, 1 + 24), (0.003, 1 + 8), (0.01, 1)])
def test_a_reduce_is_cut_as_far_as_reading_it_again_pays(counted_time, reading, tasks):
    def main(job):
        pairs = job.pairs([(0, 0)]).map(lambda *_: ((number % 100, number) for number in range(1000)))
        return pairs.map_reduce(
            None,
            lambda key, values: kr.count("seconds", 0.25) or [(key, sum(values))],
            sort_values=lambda number: kr.count("seconds", reading) or number,
        ).collect()

    done = kr.run(main, workers=0)
    assert done.result == [(key, 10 * key + 4500) for key in range(100)]
    assert tasks_of(done) == [1, tasks]


@pytest.mark.parametrize(
    "size, stage_size, stage_tasks, slots, expected",
    [
        (20, 20, 1, 1, 0),
        (20, 20, 1, 8, 8),
        (10, 20, 2, 2, 0),
        (10, 70, 7, 8, 2),
        (90, 100, 16, 4, 4),
        (1, 100, 16, 4, 0),
    ],
)
def test_a_task_may_be_cut_only_if_slots_would_stand_idle(size, stage_size, stage_tasks, slots, expected):
    assert slots_for(size, stage_size, stage_tasks, slots) == expected
