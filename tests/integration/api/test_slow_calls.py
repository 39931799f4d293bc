"""`concurrency` and `retries`. Calls wait for one another, never for a time."""

import asyncio
import decimal
import random
import sys
import threading
from collections import Counter
from types import ModuleType

import pytest

import kubereduce as kr
from kubereduce.engine.worker import guarding
from kubereduce.launch.local.runner import Tuning
from tests.support import jobs

NUMBERS = [(n, n) for n in range(24)]
SUFFIX = ""


@pytest.fixture(autouse=True)
def outside(monkeypatch):
    """A service that calls share, since what a function can reach is copied for each task."""
    monkeypatch.setattr(guarding, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setitem(sys.modules, "outside", service := ModuleType("outside"))
    service.tries = Counter()
    return service


def run(pipeline, pairs=NUMBERS, **settings):
    return kr.run(lambda job: pipeline(job.pairs(pairs)), **{"workers": 0, "max_attempts": 1, **settings})


def service():
    return __import__("outside")


def test_threads_run_so_many_calls_at_once(outside):
    outside.barrier, outside.threads = threading.Barrier(8), set()

    def call(key, n):
        service().barrier.wait(60)
        service().threads.add(threading.get_ident())
        yield key, n

    assert run(lambda data: data.map(call, concurrency=8).collect()).result == NUMBERS
    assert len(outside.threads) == 8


def test_coroutines_that_end_last_to_first_keep_their_order_and_their_number(outside):
    outside.running, outside.most = [], 0

    async def call(key, n):
        (running := service().running).append(n)
        service().most = max(service().most, len(running))
        while n % 8 < 7 and n < 8 and max(running) < 23 and not service().tries[23]:
            await asyncio.sleep(0)
        service().tries[n] += 1
        running.remove(n)
        return [(key, n)]

    assert run(lambda data: data.map(call, concurrency=8).collect()).result == NUMBERS
    assert outside.most == 8 and next(iter(outside.tries)) == 7


def flaky(key, row):
    """It fails so many times, after it has yielded, counted and changed its record."""
    service().tries[key] += 1
    kr.count("calls")
    yield key, (failures := row.pop("failures"))
    if service().tries[key] <= failures:
        raise ConnectionError(key)
    yield key, row
    row["later"] = True


async def flaky_stream(key, row):
    for pair in flaky(key, row):
        await asyncio.sleep(0)
        yield pair


async def flaky_in_a_thread(key, row):
    return await asyncio.to_thread(lambda: [(key, str(value)) for key, value in flaky(key, row)])


@pytest.mark.parametrize("concurrency", [1, 5])
@pytest.mark.parametrize("call", [flaky, flaky_stream, flaky_in_a_thread])
def test_only_a_records_last_try_counts(outside, call, concurrency):
    chance = random.Random(concurrency)
    failures = [chance.choice([0, 0, 1, 2, 3]) for _ in range(200)]
    options = {"concurrency": concurrency, "retries": 2, "max_errors": failures.count(3), "errors_to": "failed"}
    pairs = [(key, {"failures": n}) for key, n in enumerate(failures)]
    done = run(lambda data: data.map(call, **options).collect(), pairs, tuning=Tuning(buffer_bytes=4000, batch_pairs=7))
    expected = [(key, str(value)) for key, n in enumerate(failures) if n < 3 for value in (n, {})]
    assert [(key, str(value)) for key, value in done.result] == expected
    assert [(row["key"], row["value"]) for _, row in done.writes["failed"]] == [
        p for p in pairs if p[1]["failures"] == 3
    ]
    assert done.counters == {"calls": len(expected) // 2, "kubereduce.failed_records": failures.count(3)}
    assert outside.tries == {key: min(n + 1, 3) for key, n in enumerate(failures)}


@pytest.mark.parametrize("call", [flaky, flaky_stream])
def test_a_service_that_is_down_is_not_called_for_every_record(outside, call):
    pairs = [(key, {"failures": 9}) for key in range(500)]
    with pytest.raises(kr.JobFailed, match=r"ConnectionError: 0 \(at the pair \(0, .*tried 2 times") as raised:
        run(lambda data: data.map(call, concurrency=4, retries=1).count(), pairs)
    assert isinstance(raised.value.__cause__, ConnectionError)
    assert len(outside.tries) <= 4


def test_take_makes_few_calls(outside):
    pairs = [(key, {"failures": 0}) for key in range(500)]
    assert run(lambda data: data.map(flaky, concurrency=100).take(1), pairs).result == [(0, 0)]
    assert len(outside.tries) <= 8


def test_large_results_are_passed_on_before_more_calls_begin(outside):
    outside.most = 0

    def download(key, n):
        service().tries[key] = 1
        yield key, bytes(600_000)

    def consume(key, data):
        service().most = max(service().most, len(service().tries) - key)

    pairs = [(n, n) for n in range(60)]
    run(lambda data: data.map(download, concurrency=3).map(consume).count(), pairs, tuning=Tuning(buffer_bytes=1 << 20))
    assert len(outside.tries) == 60 and outside.most <= 6


@pytest.mark.parametrize("kind", ["threads", "async"])
def test_calls_see_the_globals_and_settings_of_their_own_step(kind, settings):
    def tag(key, text):
        return [(key, f"{text}{SUFFIX}{decimal.Decimal(1) / 3}")]

    async def tag_later(key, text):
        await asyncio.sleep(0)
        return tag(key, text)

    def chain(data):
        global SUFFIX
        for SUFFIX in "ab":
            with decimal.localcontext(prec=1 + (SUFFIX == "b")):
                data = data.map(tag if kind == "threads" else tag_later, concurrency=3)
        return data

    assert jobs.evaluate(NUMBERS, chain, **settings) == [(n, f"{n}a0.3b0.33") for n in range(24)]


def test_counts_and_tries_are_progress_while_a_call_runs():
    def call(key, n):
        attempt = kr.base.context.current()
        before = attempt.position()
        kr.count("pages")
        yield key, attempt.position() != before

    assert run(lambda data: data.map(call, concurrency=2).collect(), NUMBERS[:1]).result == [(0, True)]


def test_async_calls_run_where_the_caller_has_a_loop_of_its_own():
    async def double(key, n):
        yield key, 2 * n

    async def notebook():
        return run(lambda data: data.map(double).take(2)).result

    assert asyncio.run(notebook()) == [(0, 0), (1, 2)]


def test_pauses_double_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(guarding, "FIRST_PAUSE_SECONDS", 0.25)
    for tries, longest in [(1, 0.25), (2, 0.5), (5, 4), (5000, 30)]:
        assert longest / 2 <= guarding.pause_after(tries) <= longest


def test_a_call_that_awaits_something_cancelled_is_tried_again_and_set_aside(outside):
    async def fetch(key, n):
        import outside

        outside.tries[n] += 1
        if n == 2 or (n == 1 and outside.tries[n] == 1):
            (request := asyncio.get_running_loop().create_future()).cancel()
            await request
        yield key, n

    def main(job):
        return job.pairs(NUMBERS[:4]).map(fetch, concurrency=2, retries=1, max_errors=1).collect()

    done = kr.run(main, workers=0)
    assert done.result == [(0, 0), (1, 1), (3, 3)] and outside.tries == {0: 1, 1: 2, 2: 2, 3: 1}
    assert "CancelledError (at the pair (2, 2))" in done.warnings[0]
