"""The mappers and reducers behind the verbs. They are written to be translated, with the program's function inlined."""

from collections.abc import Callable, Iterator
from typing import Any

from kubereduce.pairs.equality import value_as_key

Pairs = Iterator[tuple[Any, Any]]
Step = Callable[[Any, Any], Pairs]


def filtering(fn: Callable[[Any, Any], object]) -> Step:
    def keep(key: Any, value: Any) -> Pairs:
        if fn(key, value):
            yield key, value

    return keep


def mapping_values(fn: Callable[[Any], Any]) -> Step:
    def change(key: Any, value: Any) -> Pairs:
        yield key, fn(value)

    return change


def keying(fn: Callable[[Any], Any]) -> Step:
    def rekey(key: Any, value: Any) -> Pairs:
        yield fn(value), value

    return rekey


def ranking(fn: Callable[[Any], Any] | None) -> Step:
    def by_value(key: Any, value: Any) -> Pairs:
        yield value, (key, value)

    def by_result(key: Any, value: Any) -> Pairs:
        yield fn(value), (key, value)  # type: ignore[misc]

    return by_value if fn is None else by_result


def ones(key: Any, value: Any) -> Pairs:
    yield key, 1


def listed(key: Any, values: Iterator[Any]) -> Pairs:
    yield key, list(values)


def keyed_by_pair(key: Any, value: Any) -> Pairs:
    yield (key, value_as_key(value)), value


def under_own_key(pair: tuple[Any, Any], value: Any) -> Pairs:
    yield pair[0], value


def matched(key: Any, sides: tuple[Any, Any]) -> Pairs:
    yield key, sides[0]


def unmatched(key: Any, sides: tuple[Any, Any]) -> Pairs:
    if sides[1] is None:
        yield key, sides[0]
