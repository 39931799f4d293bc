"""Steps of one task were each captured with another value of the same globals."""

import shop

STEP = 0


class Rule:
    offset = 0

    @classmethod
    def apply(cls, number):
        return number * shop.FACTOR + cls.offset + STEP


def advance(key, number):
    yield key % 2, Rule.apply(number)


def main(job):
    global STEP
    data = job.pairs(enumerate(range(5)))
    for turn in range(1, 4):
        STEP, Rule.offset, shop.FACTOR = turn, 10 * turn, turn + 1
        data = data.map(advance)
    return data.collect(), data.reduce_by_key(lambda a, b: max(a, b, STEP)).collect()
