"""A cache, a recursive one, one on a method, and one that `main` clears after changing what it reads."""

import functools

SCALE = 1


@functools.cache
def scaled(number):
    return number * SCALE


@functools.lru_cache(maxsize=100)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Shapes:
    @staticmethod
    @functools.cache
    def square(n):
        return n * n * SCALE


def main(job):
    global SCALE

    @functools.cache
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    numbers, answers = job.pairs(enumerate([3, 60, 3])), []
    for SCALE in (2, 5):  # noqa: B007
        scaled.cache_clear()
        Shapes.square.cache_clear()
        answers += numbers.map(
            lambda key, n: [(key, (scaled(n), fibonacci(n), factorial(4), Shapes.square(n)))]
        ).collect()
    return answers
