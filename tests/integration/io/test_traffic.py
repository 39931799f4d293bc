"""What a job says that it asked of the store, beside what a proxy saw."""

import kubereduce as kr
from kubereduce.base.progress import Traffic
from kubereduce.cli.local import _headline
from kubereduce.engine.settings import Tuning
from kubereduce.io.storage import Storage, StorageConfig, traffic
from tests.support.s3_proxy import Reply, once, tally


def as_seen(requests):
    seen = tally(requests)
    return Traffic(seen.requests, seen.throttled, seen.bytes_down, seen.bytes_up)


def test_a_job_counts_its_workers_requests_and_its_own_and_spreads_its_scratch(s3, proxy):
    text, counted = s3.put("in.txt", b"some words\n" * 4), []
    proxy.fault = once(Reply(503, "SlowDown"), lambda request: request.key == "in.txt" and request.method == "GET")
    result = kr.run(
        "wordcount",
        text,
        s3.url("out"),
        storage=StorageConfig(proxy.endpoint),
        scratch=s3.url("scratch"),
        tuning=Tuning(inline_bytes=0),
        split_size=11,
        partitions=2,
        workers=0,
        watch=lambda progress: progress.phase == "Succeeded" and counted.append(as_seen(proxy.requests)),
    )
    assert [result.history.progress.traffic] == counted and counted[0].throttled == 1
    assert f"{counted[0].requests} S3 requests (" in _headline(result, "out")
    shuffled = [request.key for request in proxy.requests if request.is_write and "/data/" in request.key]
    assert len({key.rpartition("/")[0] for key in shuffled}) == len(shuffled) == 4


def test_one_throttled_request_slows_the_others_until_enough_have_succeeded(s3, proxy, monkeypatch):
    gaps, wait = [], traffic.Pace.wait
    monkeypatch.setattr(traffic.Pace, "wait", lambda pace: gaps.append(pace.gap) or wait(pace))
    storage = Storage(StorageConfig(proxy.endpoint))
    proxy.fault = once(Reply(503, "SlowDown"), lambda request: True)
    for _ in range(18):
        storage.stat(s3.url("absent"))
    assert gaps[0] == 0 < gaps[3] < gaps[1] and gaps[-1] == 0


def test_a_worker_that_was_not_throttled_keeps_the_jobs_pace(s3, proxy, monkeypatch):
    gaps, wait, follow = [], traffic.Pace.wait, traffic.Pace.follow
    monkeypatch.setattr(traffic.Pace, "wait", lambda pace: gaps.append(pace.gap) or wait(pace))

    def as_another_process(pace, gap):
        pace.gap = 0.0
        follow(pace, gap)
        gaps.append("task")

    monkeypatch.setattr(traffic.Pace, "follow", as_another_process)
    proxy.fault = once(Reply(503, "SlowDown"), lambda request: "task" in gaps)
    text = s3.put("in.txt", b"some words\n" * 2)
    kr.run(lambda job: job.read().count(), text, storage=StorageConfig(proxy.endpoint), split_size=11, workers=0)
    first, second = [gaps[at + 1] for at, entry in enumerate(gaps) if entry == "task"]
    assert first == 0 < second


def test_requests_that_were_throttled_together_slow_a_process_once():
    pace = traffic.Pace()
    for began in [pace.wait() - 1 for _ in range(16)]:
        pace.answered(began, throttled=True)
    first = pace.gap
    pace.answered(float("inf"), throttled=True)
    assert pace.gap == 2 * first == 0.004
