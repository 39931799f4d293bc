"""What one task does to its state reaches no other, and each draws its own random numbers."""

import decimal
import os
import random
from operator import add

import numpy as np
import pytest

import kubereduce as kr

BOTH = pytest.mark.parametrize("workers", [0, 1])
ONE_EACH = {"split_size": 1, "max_attempts": 1}


@BOTH
def test_a_task_changes_only_its_own_copy_of_a_broadcast(workers):
    def main(job):
        shared = [job.broadcast(each) for each in ([1], [1], {"a": [1]}, np.array([1]), {1}, {"a": 1})]

        def spoil(key, _):
            flat, twin, nested, array, members, table = (each.value for each in shared)
            yield key, (list(flat), list(nested["a"]), int(array[0]), len(members), table["a"])
            flat.append(2), nested["a"].append(2), members.add(2), table.clear(), array.fill(9)
            yield key, twin

        return [value for _, value in job.pairs(enumerate("abc")).map(spoil).collect()]

    assert kr.run(main, workers=workers, **ONE_EACH).result == [([1], [1], 1, 1, 1), [1]] * 3


@pytest.mark.parametrize("rows", [[[1], [2]], [{"a": 1}, {"a": 2}], [{1}, {2}], [[1]] * 2, [[[1]], [[2]]]])
@pytest.mark.parametrize("table", [list, lambda rows: dict(enumerate(rows))])
def test_a_task_changes_only_its_own_rows_of_a_broadcast_table(table, rows):
    def main(job):
        shared = job.broadcast(table(rows))

        def spoil(key, _):
            yield key, (repr(shared.value), shared.value[0] is shared.value[1])
            first = shared.value[0]
            (first[0] if first == [[1]] else first).clear()

        return [value for _, value in job.pairs(enumerate("ab")).map(spoil).collect()]

    assert kr.run(main, workers=0, **ONE_EACH).result == [(repr(table(rows)), rows[0] is rows[1])] * 2


@pytest.mark.parametrize(("kind", "other"), [(bytes, bytearray), (bytes, memoryview), (bytearray, bytes)])
def test_bytes_that_a_task_converts_in_a_broadcast_keep_their_type_for_the_next(kind, other):
    def main(job):
        shared = job.broadcast({"rows": [kind(b"abc")]})

        def convert(key, _):
            rows = shared.value["rows"]
            yield key, type(rows[0]).__name__
            rows[0] = other(rows[0])

        return [value for _, value in job.pairs(enumerate("abc")).map(convert).collect()]

    assert kr.run(main, workers=0, **ONE_EACH).result == [kind.__name__] * 3


def test_a_task_is_told_that_its_totals_are_its_own():
    def main(job):
        totals = {"rows": 0}
        job.pairs([(0, 0)]).map(lambda *_: totals.update(rows=1)).count()

    assert "`totals`" in kr.run(main, workers=0).warnings[0]


@BOTH
def test_a_task_changes_only_its_own_globals_and_settings_and_is_told_so(tmp_path, workers):
    (tmp_path / "tally.py").write_text("seen = []\nclass Box:\n    items = set()\n")
    (tmp_path / "program.py").write_text("""
import decimal
import numpy as np
import tally

def note(key, letter):
    yield letter, (len(tally.seen), len(tally.Box.items), decimal.getcontext().prec, np.geterr()["divide"])
    tally.seen.append(letter)
    tally.Box.items.add(letter)
    decimal.getcontext().prec = 2
    np.seterr(divide="raise")

def main(job):
    return job.pairs(enumerate("ab")).map(note).collect(), tally.seen
""")
    done = kr.run(tmp_path / "program.py", workers=workers, **ONE_EACH)
    assert done.result == ([("a", (0, 0, 28, "warn")), ("b", (0, 0, 28, "warn"))], [])
    assert [warning.split("`")[1] for warning in done.warnings] == ["items", "seen"]
    assert (decimal.getcontext().prec, np.geterr()["divide"]) == (28, "warn")


@BOTH
def test_a_cached_function_runs_once_in_a_worker(tmp_path, workers):
    (tmp_path / "program.py").write_text("""
import functools, threading
import kubereduce as kr

@functools.cache
def model():
    kr.count("loads")
    return threading.Lock()

def main(job):
    for _ in range(2):
        job.pairs(enumerate("abc")).map(lambda key, _: [(key, model().locked())]).count()
""")
    assert kr.run(tmp_path / "program.py", workers=workers, **ONE_EACH).counters == {"loads": 1}


def draws(job, marker=None):
    random.seed(5)
    np.random.seed(5)
    own, arrays = random.Random(1), np.random.default_rng(1)

    def draw(key, _):
        numbers = [own.random(), arrays.random(), random.random(), np.random.random()]
        if marker and key == 1 and not os.path.exists(marker):
            os.mkdir(marker)
            raise OSError("once")
        yield key, numbers

    return job.pairs(enumerate("abc")).map(draw).fold([], add), random.random(), own.random()


def test_seeded_streams_are_the_same_in_a_retry_and_in_any_process(tmp_path):
    usual = kr.run(draws, workers=0, **ONE_EACH).result
    assert len(set(usual[0])) == 12
    assert usual[1:] == (random.Random(5).random(), random.Random(1).random())
    assert kr.run(draws, params={"marker": str(tmp_path / "failed")}, workers=2, split_size=1).result == usual
    assert (tmp_path / "failed").exists()


def test_the_decimal_context_does_not_change_how_keys_group():
    def main(job):
        keys = [decimal.Decimal(text) for text in ("1.00001", "1.00002", "1.000010")]
        with decimal.localcontext(prec=2):
            return job.pairs((key, 1) for key in keys).map(lambda *pair: [pair]).reduce_by_key(add).collect()

    assert [(str(key), n) for key, n in kr.run(main, workers=0).result] == [("1.00001", 2), ("1.00002", 1)]


def test_a_variable_that_cannot_be_sent_is_named():
    def main(job):
        with open(os.devnull, "w") as log:
            job.pairs([(0, 0)]).map(lambda *pair: print(pair, file=log))

    with pytest.raises(kr.ProgramError, match="`log`, which <lambda> uses, cannot be sent"):
        kr.run(main, workers=0)


def test_a_spawned_process_finds_the_programs_functions(tmp_path):
    (tmp_path / "program.py").write_text("""
import multiprocessing

def square(number):
    return number * number

def main(job):
    def total(key, count):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield key, sum(pool.map(square, range(count)))

    return job.pairs([(0, 4)]).map(total).collect()
""")
    assert kr.run(tmp_path / "program.py", workers=1, task_timeout=30, **ONE_EACH).result == [(0, 14)]


def test_a_count_in_a_child_process_is_refused_rather_than_lost(tmp_path):
    (tmp_path / "program.py").write_text("""
import multiprocessing
import kubereduce as kr

def main(job):
    def counting(key, name):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(kr.count, [name])

    job.pairs([(0, "seen")]).map(counting).count()
""")
    with pytest.raises(kr.ProgramError, match=r"kr\.count .* process that the program started"):
        kr.run(tmp_path / "program.py", workers=1, **ONE_EACH)
