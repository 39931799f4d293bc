"""Functions and classes in a table, in a broadcast and among the pairs."""

import math
from abc import ABC, abstractmethod

BASE = 1


class Shape(ABC):
    __slots__ = ("side",)

    def __init__(self, side):
        self.side = side

    @abstractmethod
    def area(self): ...


class Square(Shape):
    __slots__ = ()

    def __init__(self, side):
        super().__init__(side + BASE)

    def area(self):
        return self.side**2 * BASE


def shifted(number):
    return number + BASE


STEPS = {"root": math.isqrt, "shift": shifted, "area": lambda number: Square(number).area()}


def main(job):
    global BASE
    BASE = 3
    shared = job.broadcast([shifted, lambda number: number * BASE])
    by_name = job.pairs((name, 9) for name in STEPS).map(lambda name, n: [(name, STEPS[name](n))])
    given = job.pairs([(0, shifted), (1, Square)]).map(lambda key, make: [(key, str(type(make(1)).__name__))])
    return by_name.map(lambda name, n: [(name, [each(n) for each in shared.value])]).collect(), given.collect()
