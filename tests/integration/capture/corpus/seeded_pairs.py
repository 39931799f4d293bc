"""Generators that are data, or are seeded for each record, are left as they are."""

import random

dice = random.Random()


def roll(key, own):
    dice.seed(key)
    yield key, (own.random(), dice.random())


def main(job):
    return job.pairs((n, random.Random(n + 10)) for n in range(3)).map(roll).collect()
