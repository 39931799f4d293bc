"""Jobs for the cluster, each of which is this one file: a word count of `rounds` rounds, or empty rounds."""

import statistics
import time
from operator import add

import kubereduce as kr


def words(path, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


def halves(word, count):
    """Gives a later round something to add up, and leaves its answer as it was."""
    yield word, count // 2
    yield word, count - count // 2


def empty_round_seconds(job):
    started = time.perf_counter()
    job.pairs([("", "word")]).map(words).reduce_by_key(add).count()
    return time.perf_counter() - started


def main(job: kr.Job, rounds: int = 1, empty: bool = False):
    if empty:
        return statistics.median(empty_round_seconds(job) for _ in range(rounds))
    counts = job.read().map_reduce(words, total, combiner=total)
    for _ in range(rounds - 1):
        counts = counts.cache().map_reduce(halves, total)
    return counts.write()
