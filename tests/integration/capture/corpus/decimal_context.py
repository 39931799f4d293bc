"""The top level and `main` each set a part of the decimal context."""

import decimal
from decimal import Decimal

decimal.getcontext().rounding = decimal.ROUND_HALF_UP


def cents(key, text):
    yield key, str((Decimal(text) / 1).quantize(Decimal("0.01")))


def main(job):
    prices = job.pairs(enumerate(["2.665", "0.125", "7.105"]))
    rounded = prices.map(cents)
    decimal.getcontext().prec = 5
    return rounded.collect(), rounded.map(lambda key, text: [(key, str(Decimal(text) / 7))]).collect()
