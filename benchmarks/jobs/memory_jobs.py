"""Jobs whose data is many times a worker's memory. Each makes its own input and checks its own answer.

kubereduce run memory_jobs.py --param name=JOB [--param scale=0.1] --memory 300Mi
"""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from operator import add
from typing import Any

import kubereduce as kr

Pairs = Iterator[tuple[Any, Any]]
TASKS = 8


def generated(job: kr.Job, count: int, make: Callable[[range, random.Random], Pairs]) -> kr.Dataset[Any, Any]:
    shares = [range(count * task // TASKS, count * (task + 1) // TASKS) for task in range(TASKS)]
    return job.pairs(enumerate(shares)).map(lambda task, share: make(share, random.Random(task)))


def hot_key(job: kr.Job, scale: float) -> bool:
    """3 GB of values under one key, which must arrive in order."""
    count = round(3_000_000 * scale)

    def values(share: range, source: random.Random) -> Pairs:
        return (("hot", (number, source.randbytes(1000))) for number in share)

    def in_order(key: str, values: Iterable[tuple[int, bytes]]) -> Pairs:
        yield key, sum(number == position for position, (number, _) in enumerate(values))

    return generated(job, count, values).map_reduce(None, in_order).collect() == [("hot", count)]


def distinct_keys(job: kr.Job, scale: float) -> bool:
    """20M keys, each once, through a combiner that can do nothing for them."""
    count = round(20_000_000 * scale)

    def keys(share: range, _: random.Random) -> Pairs:
        return ((f"visitor-{number * 7919 % count:012}", 1) for number in share)

    def total(key: str, numbers: Iterable[int]) -> Pairs:
        yield key, sum(numbers)

    return generated(job, count, keys).map_reduce(None, total, total).count() == count


def sort(job: kr.Job, scale: float) -> bool:
    """4 GB in records of 400 bytes."""
    count = round(10_000_000 * scale)

    def records(share: range, source: random.Random) -> Pairs:
        return ((source.getrandbits(62), source.randbytes(392)) for _ in share)

    def extent(pairs: Iterator[tuple[int, bytes]]) -> Pairs:
        first = last = None
        ascents = 0
        for key, _ in pairs:
            first = key if first is None else first
            ascents += last is None or last <= key
            last = key
        if ascents:
            yield first, (last, ascents)

    parts = generated(job, count, records).sort_by_key().map_partitions(extent).collect()
    joined_up = all(last <= first for (_, (last, _)), (first, _) in pairwise(parts))
    return joined_up and sum(ascents for _, (_, ascents) in parts) == count


def skewed_join(job: kr.Job, scale: float) -> bool:
    """Two sides of 1 GB. Each has one key with nine tenths of its rows, which the other side has twice."""
    count = round(200_000 * scale) * 10

    def side(hot: str, rare: str) -> kr.Dataset[Any, Any]:
        def rows(share: range, source: random.Random) -> Pairs:
            return ((hot if number % 10 else str(number), source.randbytes(500)) for number in share)

        return generated(job, count, rows).union(job.pairs([(rare, b"1"), (rare, b"2")]))

    return side("a", "b").join(side("b", "a")).count() == count // 10 + 2 * 2 * (count * 9 // 10)


def expanding_gzip(job: kr.Job, scale: float) -> bool:
    """The job's input: lines of 100 KB, 2 GB of them in 2 MB."""
    lengths = job.read().map(lambda _, line: [(len(line), 1)]).reduce_by_key(add)
    return lengths.collect() == [(99_999, round(20_000 * scale))]


def main(job: kr.Job, name: str, scale: float = 1) -> str:
    if not globals()[name.replace("-", "_")](job, scale):
        raise AssertionError(f"{name} gave the wrong answer")
    return "right"
