"""The instrument that other tests and the benchmarks measure with."""

import threading

from kubereduce.io.storage import Storage, StorageConfig, concurrently
from tests.support.s3_proxy import Request, tally, throttle


def test_it_counts_kinds_bytes_and_requests_in_a_row(bucket, proxy):
    storage = Storage(StorageConfig(endpoint=proxy.endpoint))
    storage.put(f"{bucket.url}/a", b"12345")
    together = threading.Barrier(3)
    proxy.fault = lambda request: together.wait(30) and None
    concurrently(storage.read, [f"{bucket.url}/a"] * 3)

    counted = tally(proxy.requests)
    assert counted.kinds == {"PutObject": 1, "GetObject": 3}
    assert (counted.bytes_up, counted.bytes_down) == (5, 15)
    assert [request.kind for request in counted.chain] == ["PutObject", "GetObject"]


def test_each_prefix_is_throttled_by_itself():
    times = iter([0, 0.1, 0.2, 0.3, 1.05])
    fault = throttle(per_second=2, clock=lambda: next(times))
    replies = [fault(Request("GET", key, "", None)) for key in ["a/1", "a/2", "a/3", "b/1", "a/3"]]
    assert [reply and reply.code for reply in replies] == [None, None, "SlowDown", None, None]
