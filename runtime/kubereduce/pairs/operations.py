"""The two ways in which a program reduces values. Map tasks, reduce tasks and the coordinator all apply these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from kubereduce.pairs.values import snapshot

Binary = Callable[[Any, Any], Any]
PairFunction = Callable[[Any, Any], Any]


@dataclass
class Grouping:
    """A reducer that sees all of a key's values, and what shapes them on the way."""

    reducer: PairFunction | None = None
    combiner: PairFunction | None = None
    sort_values: bool | Callable[[Any], Any] = False
    partitioner: Callable[..., int] | None = None


@dataclass
class Folding:
    """`reduce`, `fold` or `aggregate`: runs of neighbouring values become partial results, which merge in order."""

    merge: Binary
    zero: tuple[Any] | None = None  # Boxed, since None is a fine zero.
    add: Binary | None = None

    def start(self, values: Iterable[Any]) -> Any:
        if self.add and self.zero:
            return reduce(self.add, values, snapshot(self.zero[0]))
        return reduce(self.merge, values)

    def combine(self, partials: Iterable[Any]) -> Any:
        return reduce(self.merge, partials)

    def finish(self, partials: Iterable[Any]) -> Any:
        """A fold's zero enters here and nowhere else, so it need not be neutral."""
        if self.zero and not self.add:
            return reduce(self.merge, partials, snapshot(self.zero[0]))
        return reduce(self.merge, partials)


Operation = Grouping | Folding


def earlier(first: Any, second: Any) -> Any:
    """An operation that Polars can do for values of any type."""
    return first


def as_reducer(fold: Callable[[Any], Any]) -> PairFunction:
    def reducer(key: Any, values: Any) -> Iterator[tuple[Any, Any]]:
        yield key, fold(values)

    return reducer
