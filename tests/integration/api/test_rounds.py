"""What `main` can do: loops, parameters, broadcasts, counters, caches, and several inputs and outputs."""

import json
import os
import random
import signal
import threading
from operator import add
from pathlib import Path

import pytest

import kubereduce as kr
from tests.support import jobs
from tests.support.cli import kubereduce

NUMBERS = [(number % 2, number) for number in range(6)]


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.txt").write_text("b a\na\n")
    return tmp_path / "words.txt"


def counted(name):
    def count(key, value):
        kr.count(name)
        yield key, value

    return count


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loop_runs_until_it_converges(workers):
    def spread(node, sides):
        neighbour, label = sides
        return [(node, label), (neighbour, label)]

    def components(job, edges):
        edges = edges.union(edges.map(lambda a, b: [(b, a)])).cache()
        labels, before = edges.map(lambda node, _: [(node, node)]).reduce_by_key(min).cache(), None
        while before != (before := labels.fold(0, add)):
            labels = edges.join(labels).map(spread).reduce_by_key(min).cache()
        labels.write()

    done = jobs.run_on([(4, 5), (3, 4), (2, 3), (1, 2), (8, 7)], components, **{**jobs.PROCESSES, "workers": workers})
    assert dict(done.pairs) == {1: 1, 2: 1, 3: 1, 4: 1, 5: 1, 7: 7, 8: 7}


def test_a_long_chain_of_steps_and_rounds():
    def chain(data):
        for step in range(1200):
            data = data.map(lambda key, number: [(key, number + 1)])
            data = data.reduce_by_key(add) if step % 10 == 9 else data
        return data

    assert jobs.evaluate([("k", 0)], chain) == [("k", 1200)]


def test_functions_broadcasts_zeros_and_pairs_are_captured_at_the_call():
    def main(job):
        steps, offsets, zero, source = [], [0], [], [(0, [0])]
        data = job.pairs(source)
        for factor in (1, 10):
            shared = job.broadcast(offsets)
            steps.append(data.map(lambda key, _: [(key, [factor, *shared.value])]).fold_by_key(zero, add))  # noqa: B023
            offsets.append(factor)
            zero.append("later")
        source[0][1].clear()
        return [step.collect()[0][1] for step in [*steps, data]]

    assert kr.run(main, workers=0).result == [[1, 0], ["later", 10, 0, 1], [0]]


@pytest.mark.parametrize("workers", [0, 1])
def test_the_globals_of_a_program_are_captured_at_the_call(tmp_path, workers):
    (tmp_path / "program.py").write_text("""
SCALE = 0

def scaled(number):
    return number * SCALE

def mapper(key, number):
    yield key, scaled(number)

def main(job):
    global SCALE
    steps = []
    for SCALE in (2, 3):
        steps.append(job.pairs([(0, 5)]).map(mapper))
    return [step.collect()[0][1] for step in steps]
""")
    assert kr.run(tmp_path / "program.py", workers=workers).result == [10, 15]


class Traveller:
    def __reduce__(self):
        return arrive, ()


def arrive():
    kr.count("arrivals")
    return "here"


def test_a_broadcast_reaches_a_worker_once():
    def main(job, data):
        shared = job.broadcast(Traveller())
        return [data.map(lambda key, _: [(key, shared.value)]).reduce(max) for _ in range(2)]

    done = jobs.run_on(NUMBERS, main, workers=1, split_size=jobs.LINE_BYTES)
    assert (done.result, done.counters) == (["here", "here"], {"arrivals": 1})


def test_parameters_arrive_as_their_annotated_types():
    def main(job, k: int, rate: float, flag: bool, name: str, limit: int | None = None, kept: int = 7):
        return repr((k, rate, flag, name, limit, kept))

    params = {"k": "3", "rate": "1", "flag": "false", "name": "007", "limit": "5"}
    assert kr.run(main, params=params, workers=0).result == "(3, 1.0, False, '007', 5, 7)"


@pytest.mark.parametrize(("params", "named"), [({}, "size"), ({"size": "x"}, "size"), ({"size": 1, "szie": 1}, "szie")])
def test_a_missing_malformed_or_unknown_parameter_is_named(params, named):
    def main(job, size: int):
        return size

    with pytest.raises(kr.UsageError, match=named):
        kr.run(main, params=params, workers=0)


def test_counters_cover_finished_actions_and_count_each_step_once(settings):
    def main(job, data):
        first = data.map(counted("first"))
        second = first.reduce_by_key(add).map(counted("second"))
        seen = [dict(job.counters)]
        for action in (first.count, first.collect, second.count, second.sort_by_key().collect, first.join(first).count):
            action()
            seen.append(dict(job.counters))
        return seen

    done = jobs.run_on(NUMBERS, main, **settings)
    assert done.result == [{}, *[{"first": 6}] * 2, *[{"first": 6, "second": 2}] * 3]
    assert done.counters == {"first": 6, "second": 2}


def test_a_step_that_take_began_is_counted_in_full_by_a_later_action(settings):
    def main(job, data):
        step = data.map(counted("seen"))
        step.take(1)
        step.count()
        step.take(1)

    assert jobs.run_on(NUMBERS, main, **settings).counters == {"seen": 6}


def test_a_step_used_twice_in_one_action_counts_once_and_two_steps_count_twice(settings):
    def main(job, data):
        step, twice = data.map(counted("once")), counted("twice")
        return step.union(step).map(twice).map(twice).count()

    done = jobs.run_on(NUMBERS, main, **settings)
    assert (done.result, done.counters) == (12, {"once": 6, "twice": 24})


def test_reducers_main_and_threads_may_count():
    def in_a_thread(key, values):
        thread = threading.Thread(target=kr.count, args=("thread", 0.5))
        thread.start()
        thread.join()
        kr.count("reducer")

    def main(job, data):
        kr.count("main")
        data.map_reduce(None, in_a_thread).count()

    assert jobs.run_on(NUMBERS, main, **jobs.PROCESSES).counters == {"main": 1, "reducer": 2, "thread": 1.0}


@pytest.mark.parametrize("fault", ["exception", "crash"])
def test_a_failed_attempt_leaves_neither_pairs_nor_counts(tmp_path, fault):
    def fail_once(key, number):
        kr.count("seen")
        yield key, number
        if number == 3 and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            if fault == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError("once")

    done = jobs.run_on(NUMBERS, lambda job, data: data.map(fail_once).reduce(add), **jobs.PROCESSES, max_attempts=2)
    assert (done.result, done.counters) == (15, {"seen": 6})


def draw(key, _):
    yield key, random.SystemRandom().random()


def test_an_uncached_dataset_is_recomputed_and_a_cached_one_is_computed_at_once(tmp_path):
    def main(job, data):
        drawn = data.map(draw)
        cached = drawn.map(counted("cached")).cache()
        return job.counters["cached"], drawn.collect() == drawn.collect(), cached.collect() == cached.collect()

    assert list(jobs.run_on(NUMBERS, main).result) == [6, False, True]


@pytest.mark.parametrize("source", ["from random import random", "from numpy.random import rand as random"])
def test_each_task_draws_its_own_random_numbers(tmp_path, source):
    (tmp_path / "program.py").write_text(f"""
{source}

def main(job):
    job.pairs(enumerate("abcd")).map(lambda key, _: [(random(), key)]).write()
""")
    assert len(dict(kr.run(tmp_path / "program.py", workers=2, split_size=1).pairs)) == 4


def test_a_random_cache_is_the_same_after_its_workers_are_lost():
    def main(job, data):
        cached = data.map(draw).cache()
        before = cached.collect()
        for worker in cached.map(lambda *_: [(None, {os.getpid()})]).reduce(set.union):
            os.kill(worker, signal.SIGKILL)
        return before, cached.collect()

    before, after = jobs.run_on(NUMBERS, main, **jobs.PROCESSES, max_attempts=4).result
    assert len(before) == 6
    assert before == after


def test_several_inputs_and_outputs_commit_together_after_main_returns(tmp_path, words):
    (tmp_path / "table.csv").write_text("n\n1\n")
    out = tmp_path / "out"

    def main(job):
        job.read().map(lambda _, line: [(line, None)]).write("lines", format="text")
        job.read(tmp_path / "table.csv", types={"n": int}).map(lambda _, row: [(None, row)]).write("rows")
        return [str(path) for name in ("_SUCCESS", "lines/part-*", "rows/part-*") for path in out.glob(name)]

    assert kr.run(main, words, out, workers=0).result == []
    assert [part.read_text() for part in out.glob("lines/part-*")] == ["b a\na\n"]
    assert [json.loads(part.read_text()) for part in out.glob("rows/part-*")] == [{"n": 1}]
    assert (out / "_SUCCESS").exists()


def test_a_failure_after_a_write_leaves_no_output(tmp_path, words):
    def main(job):
        job.read().write()
        raise ValueError("late")

    with pytest.raises(kr.JobFailed, match="late"):
        kr.run(main, words, tmp_path / "out", workers=0)
    assert not list(tmp_path.glob("out/*"))


MAPPER = "def mapper(path, line):\n    return [(word, 1) for word in line.split()]\n"
REDUCER = "def reducer(word, counts):\n    yield word, sum(counts)\n"


@pytest.mark.parametrize(
    ("source", "pairs"),
    [
        (MAPPER, [("b", 1), ("a", 1), ("a", 1)]),
        (MAPPER + REDUCER, [("a", 2), ("b", 1)]),
        (MAPPER + REDUCER + "combiner = reducer\n", [("a", 2), ("b", 1)]),
    ],
    ids=["mapper", "and reducer", "and combiner"],
)
def test_the_short_form(tmp_path, words, source, pairs):
    (tmp_path / "program.py").write_text(source)
    assert kr.run(tmp_path / "program.py", words, workers=0).pairs == pairs


@pytest.mark.parametrize("workers", ["0", "2"])
def test_printing_does_not_corrupt_the_data(tmp_path, words, workers):
    (tmp_path / "program.py").write_text("""
import os
print("noise from import")

def mapper(path, line):
    print("noise from print")
    os.system("echo noise from a child")
    yield line, 1

def main(job):
    print("noise from main")
    job.read().map(mapper).write()
    return 7
""")
    done = kubereduce("run", tmp_path / "program.py", "--input", words, "--output-format", "text", "--workers", workers)
    assert done.stdout == "b a\t1\na\t1\n7\n"
    assert all(f"noise from {source}" in done.stderr for source in ("import", "print", "a child", "main"))


@pytest.mark.parametrize("workers", [0, 1])
def test_helpers_and_sibling_modules_reach_the_tasks(tmp_path, words, workers):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/stop.txt").write_text("b")
    (tmp_path / "casing.py").write_text("def shout(word):\n    return word.upper()\n")
    (tmp_path / "program.py").write_text("""
def mapper(path, line):
    import casing
    with open("stop.txt") as stop:
        stopped = stop.read()
    return [(casing.shout(word), 1) for word in line.split() if word != stopped]
""")
    before = Path.cwd()
    done = kr.run(tmp_path / "program.py", words, files=[tmp_path / "elsewhere/stop.txt"], workers=workers)
    assert done.pairs == [("A", 1), ("A", 1)]
    assert Path.cwd() == before
