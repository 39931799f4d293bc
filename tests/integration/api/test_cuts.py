"""A slow task is cut for other workers, and nothing in the answer shows where."""

import logging
import os
import random
import re
import time
from collections import Counter
from functools import cache
from itertools import pairwise
from operator import add
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kubereduce as kr
from kubereduce.base import context
from kubereduce.capture import randomness
from kubereduce.engine.actions.cuts import slots_for
from kubereduce.engine.shuffle.key_ranges import even_bounds, is_below
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.worker.pacing import key_ranges
from kubereduce.launch.local.runner import Tuning
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows
from tests.integration.api import test_random_pipelines as pipelines
from tests.support import jobs
from tests.support.cuts import forced_cuts
from tests.support.reference import key_order

PAIRS = [(number % 13, number) for number in range(60)]


def tasks_of(run):
    return [stage.tasks for stage in run.history.stages]


def with_and_without_cuts(run):
    with forced_cuts(0, eagerness=1):
        cut = run()
    return cut, run()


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


class Scorer:
    """Its answers show where each frame begins and ends."""

    def __call__(self, frame):
        kr.count("calls")
        numbers = frame["n"].cast(pl.Float32)
        vector = pl.concat_arr(pl.lit(numbers / 3), pl.lit(numbers - numbers.mean()))
        return frame.select(key=pl.col("n").cast(pl.Int16), value=pl.struct(vector=vector, rows=pl.len()))


def as_objects(frame):
    numbers = frame["n"].cast(pl.Int16)
    values = [{"rows": len(frame)} if n % 2 else {"first": numbers[0]} for n in numbers]
    return pl.DataFrame({"key": numbers, "value": pl.Series(values, dtype=pl.Object)})


def numbered_files(folder, format):
    """Of 23, 3 and 40 rows, so that frames span files."""
    folder.mkdir()
    for start, stop in pairwise([0, 23, 26, 66]):
        getattr(pl.DataFrame({"n": range(start, stop)}), f"write_{format}")(folder / f"{start:02}.{format}")
    return folder


@pytest.mark.parametrize("function", [Scorer, as_objects])
@pytest.mark.parametrize("given, written", [("csv", "parquet"), ("ndjson", "jsonl"), ("parquet", "csv")])
def test_a_model_that_is_shared_out_writes_the_same_files(tmp_path, function, given, written):
    def run():
        def main(job):
            job.read().map_batches(function, batch_size=5).write(format=written)

        done = kr.run(main, input=folder, output=tmp_path / "out", overwrite=True, workers=0)
        return done, [Path(file).read_bytes() for file in done.files]

    folder = numbered_files(tmp_path / "in", given)
    (cut, cut_parts), (whole, parts) = with_and_without_cuts(run)
    assert (cut_parts, cut.counters) == (parts, whole.counters)
    assert sum(tasks_of(cut)) > sum(tasks_of(whole)) + 2


@pytest.mark.parametrize(
    "then",
    [
        lambda data: data,
        lambda data: data.filter(lambda key, value: key % 3).sort_by_key(reverse=True),
        lambda data: data.map_batches(lambda frame: frame.with_columns(value=pl.lit(str(frame.schema)))),
        lambda data: data.cache().map_batches(lambda frame: frame.with_columns(value=pl.len()), batch_size=4),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_model_is_given_the_same_frames_wherever_its_task_is_cut(tmp_path, then, seed):
    def run():
        return kr.run(lambda job: then(job.read().map_batches(Scorer, batch_size=5)).collect(), input=folder, workers=0)

    folder = numbered_files(tmp_path / "in", "csv")
    with forced_cuts(seed, eagerness=0.8):
        cut = run()
    whole = run()
    assert (cut.result, cut.counters) == (whole.result, {"calls": 14})
    assert sum(tasks_of(cut)) > sum(tasks_of(whole))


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


@pytest.mark.parametrize("eagerness", [0, 1])
def test_an_error_names_the_rows_of_its_frame(tmp_path, eagerness):
    def model(frame):
        assert "24" not in frame["n"]

    folder = numbered_files(tmp_path / "in", "csv")
    with forced_cuts(0, eagerness), pytest.raises(kr.JobFailed, match=r"00\.csv, line 22, .* and .*23\.csv, line 3,"):
        kr.run(lambda job: job.read().map_batches(model, batch_size=5).count(), input=folder, workers=0)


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
