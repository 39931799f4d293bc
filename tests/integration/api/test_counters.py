"""A counter is the exact sum of what was counted, whatever the type of number and whichever thread counted it."""

import enum
import math
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest

import kubereduce as kr
from kubereduce.launch.local.runner import Tuning

AMOUNTS = {
    "int32": (np.int32(2_000_000_000), 2_000_000_000),
    "uint8": (np.uint8(200), 200),
    "int64": (np.int64(2**62), 2**62),
    "bool": (np.True_, 1),
    "array": (np.array(100, "int8"), 100),
    "float16": (np.float16(60_000), 60_000.0),
    "past 64 bits": (2**70 + 1, 2**70 + 1),
    "far below": (-(2**63), -(2**63)),
    "infinite": (math.inf, math.inf),
}


@pytest.mark.parametrize("workers", [0, 1])
def test_no_number_wraps(workers):
    def count_all(*_):
        for name, (amount, _) in AMOUNTS.items():
            kr.count(name, amount)

    def main(job):
        counted = job.pairs([(0, 0)] * 3).map(count_all)
        counted.count(), counted.count(), count_all(), count_all()
        return job.counters

    done = kr.run(main, workers=workers)
    assert repr(done.result) == repr(done.counters) == repr({name: 5 * AMOUNTS[name][1] for name in sorted(AMOUNTS)})


class Name(enum.Enum):
    """Its hash is computed in Python, so a thread can be interrupted in the middle of an update."""

    SEEN = 1


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def test_threads_lose_no_update(eager_switching):
    def count_together(*_):
        def count_many():
            for _ in range(5000):
                kr.count(Name.SEEN)

        with ThreadPoolExecutor(4) as pool:
            for _ in range(4):
                pool.submit(count_many)
            count_many()

    def main(job):
        job.pairs([(0, 0)]).map(count_together).count()
        count_together()

    assert kr.run(main, workers=0).counters == {"Name.SEEN": 50_000}


def seen(pair):
    kr.count("seen")
    return pair


@cache
def lasting_pool():
    return ThreadPoolExecutor(2)


def with_own_pool(pairs):
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(seen, pairs)


def with_lasting_pool(pairs):
    return lasting_pool().map(seen, pairs)


def with_a_thread_that_pulls(pairs):
    with ThreadPool(2) as pool:
        yield from map(seen, pool.imap(tuple, pairs))


@pytest.mark.parametrize("threaded", [with_own_pool, with_lasting_pool, with_a_thread_that_pulls])
def test_a_count_made_while_another_step_runs_is_kept(threaded):
    def main(job):
        data = job.pairs((number, 0) for number in range(3000)).map_partitions(threaded)
        return data.count(), data.count()

    done = kr.run(main, workers=0, tuning=Tuning(batch_pairs=10))
    assert (done.result, done.counters) == ((3000, 3000), {"seen": 3000})


def test_a_thread_counts_for_the_step_that_started_it():
    def first(key, value):
        if started := threading.current_thread().__dict__.get("helper"):
            go, thread = started
            go.set()
            thread.join()
        kr.count("first")
        yield key, value

    def second(pairs):
        go = threading.Event()
        thread = threading.Thread(target=lambda: go.wait() and kr.count("second"))
        thread.start()
        threading.current_thread().helper = go, thread
        yield from pairs
        del threading.current_thread().helper

    def main(job):
        data = job.pairs([(0, 0)]).map(first)
        data.map_partitions(second).count()
        data.count()  # This replaces the first step's counts.

    assert kr.run(main, workers=0).counters == {"first": 1, "second": 1}
