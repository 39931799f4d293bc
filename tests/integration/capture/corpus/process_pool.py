"""A mapper hands work to processes of its own, which read a global, a broadcast and what their initializer set."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

POWER = 1
SHARED = None
offset = None


def start(value):
    global offset
    offset = value


def raised(number):
    return number**POWER + offset + SHARED.value[0]


def total(key, count):
    forking = multiprocessing.get_context("fork")
    with forking.Pool(2, start, (100,)) as pool:
        yield key, sum(pool.map(raised, range(count)))
    with ProcessPoolExecutor(1, forking, start, (0,)) as pool:
        yield key, sum(pool.map(raised, range(count)))


def main(job):
    global POWER, SHARED
    POWER, SHARED = 2, job.broadcast([1000])
    return job.pairs(enumerate([3, 4])).map(total).collect()
