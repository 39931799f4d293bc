"""A helper's large table stays in the worker until `main` changes it."""

import shop


def main(job):
    keys = job.pairs(enumerate([5, 200_000]))
    before = keys.map(lambda key, n: [(key, shop.SQUARES[n])]).collect()
    shop.SQUARES[5] = -1
    return before, keys.map(lambda key, n: [(key, shop.SQUARES[n])]).collect()
