"""The programming model on plain lists, one pair at a time: what every run of the engine must equal.

It shares no code with the engine. The model leaves open only which partition a key belongs to, so that is passed in.
"""

import copy
import functools
from datetime import date, datetime
from decimal import Decimal

import polars as pl


def key_order(key):
    """Sorts as keys do, and is equal and hashes alike exactly for keys that group together."""
    if key is None:
        return (0,)
    if isinstance(key, int | float | Decimal):
        return (2,) if key != key else (1, key)
    if isinstance(key, datetime):
        return (6 if key.tzinfo is None else 7, key)
    if isinstance(key, tuple):
        return (8, tuple(map(key_order, key)))
    return ({str: 3, bytes: 4, date: 5}[type(key)], key)


def exactly(value):
    """A form that tells 1 from 1.0 from True, 0.0 from -0.0 and a tuple from a list, and in which NaN equals itself."""
    if isinstance(value, list | tuple):
        return type(value).__name__, [exactly(item) for item in value]
    if isinstance(value, dict):
        return type(value).__name__, [exactly(item) for item in value.items()]
    if isinstance(value, set | frozenset):
        return type(value).__name__, sorted(map(repr, value))
    return repr(value)


def _equality(value):
    """Equal exactly for values that `distinct` takes for one."""
    if isinstance(value, dict):
        return {name: _equality(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), list(map(_equality, value))
    return key_order(value)


def _draw(seed, position):
    """SplitMix64's number at this position, from 0 up to 1."""

    def mixed(word):
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            word = (word ^ word >> shift) * factor % 2**64
        return word ^ word >> 31

    return (mixed((mixed(seed) + (position + 1) * 0x9E3779B97F4A7C15) % 2**64) >> 11) / 2**53


def _copied(pairs):
    return [(key, copy.deepcopy(value)) for key, value in pairs or ()]


def _left_fold(op, pairs, *zero):
    return functools.reduce(op, (value for _, value in pairs), *copy.deepcopy(zero))


class Job:
    def __init__(self, partitions, partition_of):
        self.partitions, self.partition_of = partitions, partition_of

    def pairs(self, pairs):
        return Dataset(self, pairs)


class Dataset:
    def __init__(self, job, pairs):
        self._job, self._pairs = job, _copied(pairs)

    def _groups(self, partitions=None, partitioner=None):
        """The pairs of each key, under the first of its equal spellings, as in a dict."""
        groups = {}
        for key, value in self.collect():
            groups.setdefault(key_order(key), (key, []))[1].append((key, value))
        place, count = partitioner or self._job.partition_of, partitions or self._job.partitions
        return sorted(groups.values(), key=lambda group: (place(group[0], count), key_order(group[0])))

    def map(self, fn):
        return self._job.pairs(pair for key, value in self.collect() for pair in fn(key, value) or ())

    def map_partitions(self, fn):
        return self._job.pairs(fn(iter(self.collect())))

    def map_batches(self, fn):
        """For pairs of plain scalars, as one frame."""
        frame = fn(pl.DataFrame(self.collect(), ["key", "value"], orient="row"))
        return self._job.pairs(frame.select("key", "value").rows())

    def filter(self, fn):
        return self._job.pairs(pair for pair in self.collect() if fn(*pair))

    def map_values(self, fn):
        return self._job.pairs((key, fn(value)) for key, value in self.collect())

    def key_by(self, fn):
        return self._job.pairs((fn(value), value) for _, value in self.collect())

    def sample(self, fraction, seed=0):
        return self._job.pairs(pair for at, pair in enumerate(self._pairs) if _draw(seed, at) < fraction)

    def repartition(self, n):
        return self

    def distinct(self):
        """In the order of first sight, which the engine does not promise."""
        forms = list(map(_equality, self._pairs))
        return self._job.pairs(pair for at, pair in enumerate(self._pairs) if forms[at] not in forms[:at])

    def count_by_key(self):
        return self._job.pairs((key, len(pairs)) for key, pairs in self._groups())

    def group_by_key(self):
        return self._job.pairs((key, [value for _, value in pairs]) for key, pairs in self._groups())

    def top(self, n, key=None):
        return sorted(self.collect(), key=lambda pair: key_order(key(pair[1]) if key else pair[1]), reverse=True)[:n]

    def map_reduce(self, mapper, reducer, combiner=None, sort_values=False, partitions=None, partitioner=None):
        reduced = []
        for _, pairs in (self.map(mapper) if mapper else self)._groups(partitions, partitioner):
            if sort_values:
                pairs.sort(key=lambda pair: key_order(pair[1] if sort_values is True else sort_values(pair[1])))
            reduced += _copied(reducer(pairs[0][0], (value for _, value in pairs))) if reducer else pairs
        return self._job.pairs(reduced)

    def reduce_by_key(self, op):
        return self._job.pairs((key, _left_fold(op, pairs)) for key, pairs in self._groups())

    def fold_by_key(self, zero, op):
        return self._job.pairs((key, _left_fold(op, pairs, zero)) for key, pairs in self._groups())

    def aggregate_by_key(self, zero, add, merge):
        return self.fold_by_key(zero, add)

    def reduce(self, op):
        return _left_fold(op, self.collect())

    def fold(self, zero, op):
        return _left_fold(op, self.collect(), zero)

    def aggregate(self, zero, add, merge):
        return self.fold(zero, add)

    def join(self, other, how="inner"):
        """Left pairs in order, each with its matches in order, then the right pairs that matched nothing."""

        def match(left_key, right_key):
            return left_key is not None and key_order(left_key) == key_order(right_key)

        if how in ("semi", "anti"):
            return self.filter(lambda key, _: any(match(key, each) for each, _ in other._pairs) == (how == "semi"))
        joined = []
        for key, left in self._pairs:
            rights = [right for right_key, right in other._pairs if match(key, right_key)]
            joined += [(key, (left, right)) for right in rights or [None] * (how in ("left", "outer"))]
        if how in ("right", "outer"):
            lonely = [pair for pair in other._pairs if not any(match(key, pair[0]) for key, _ in self._pairs)]
            joined += [(key, (None, right)) for key, right in lonely]
        return self._job.pairs(joined)

    def union(self, other):
        return self._job.pairs(self._pairs + other._pairs)

    def sort_by_key(self, reverse=False):
        return self._job.pairs(sorted(self._pairs, key=lambda pair: key_order(pair[0]), reverse=reverse))

    def cache(self):
        return self

    def collect(self):
        return _copied(self._pairs)

    def take(self, n):
        return self.collect()[:n]

    def count(self):
        return len(self._pairs)
