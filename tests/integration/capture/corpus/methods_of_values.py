"""A later step calls a method of its values, and never names their class."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import add

RATE = 1


@dataclass
class Money:
    amount: int
    notes: list = field(default_factory=list)
    fee = 0

    def __add__(self, other):
        return Money(self.amount + other.amount)

    @cached_property
    def abroad(self):
        return self.amount * RATE - self.fee


def main(job):
    global RATE
    sums = job.pairs([("a", 1), ("b", 2), ("a", 3)]).map(lambda key, n: [(key, Money(n))]).reduce_by_key(add).cache()
    RATE, Money.fee = 3, 1
    return sums.map(lambda key, money: [(key, money.abroad)]).collect()
