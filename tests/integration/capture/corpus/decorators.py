"""Decorated functions, one that dispatches on types, function attributes and a shared closure."""

import contextlib
import functools


def doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return 2 * function(*arguments)

    return wrapper


@doubled
def weight(number):
    return number + weight.extra


@functools.singledispatch
def kind(value):
    return "other"


@kind.register
def _(value: int):
    return "whole"


@contextlib.contextmanager
def quietly():
    with contextlib.suppress(ZeroDivisionError):
        yield


def main(job):
    weight.extra, last = 1, None
    kind(1)

    def remember(value):
        nonlocal last
        last = str(value)

    def describe(key, value):
        remember(value)
        with quietly():
            yield key, (weight(value), kind(value), last, 1 // value)

    return job.pairs(enumerate([1, 0, 2.5])).map(describe).collect()
