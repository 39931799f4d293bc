"""Instances that serve as constants cross a shuffle, beside one that is a zero and must be copied."""

import enum


class Tier:
    def __init__(self, name):
        self.name = name


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Tally:
    def __init__(self):
        self.seen = 0


GOLD, BASIC = Tier("gold"), Tier("basic")
DISCOUNT = {GOLD: 20, BASIC: 0}
EMPTY = Tally()


def count(tally, _):
    tally.seen += 1
    return tally


def merge(left, right):
    left.seen += right.seen
    return left


def summary(key, values):
    yield key, [(tier == GOLD, DISCOUNT[tier], colour is Colour.RED) for tier, colour in values]


def main(job):
    tiers = job.pairs(enumerate("aba")).map(
        lambda _, c: [(c, (GOLD, Colour.RED) if c == "a" else (BASIC, Colour.BLUE))]
    )
    counts = [(key, tally.seen) for key, tally in tiers.aggregate_by_key(EMPTY, count, merge).collect()]
    return tiers.map_reduce(None, summary).collect(), tiers.collect()[0][1][0] is GOLD, counts
