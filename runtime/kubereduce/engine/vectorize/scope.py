"""The rows that have come one way through a function, and their variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from kubereduce.engine.vectorize.values import (
    Array,
    Const,
    Later,
    Mixed,
    Stream,
    Unsupported,
    Value,
    combine,
    forced,
    take,
)

UNBOUND = Const(object())


@dataclass
class Notes:
    """What is noted about one batch of records as it is evaluated."""

    is_odd: Array  # The records that the interpreter must do instead.
    reasons: Counter[str] = field(default_factory=Counter)
    counts: list[tuple[int, RowScope, Value, Value]] = field(default_factory=list)  # A step's calls of `kr.count`.
    step: int = 0
    place: Callable[[], str] = str
    python_calls: int = 0  # Values that no rule covered.


@dataclass(eq=False)
class RowScope:
    notes: Notes
    size: int
    parent: RowScope | None = None
    rows: Array | None = None  # The parent's row for each of ours, ascending. None if they are the same.
    repeats: bool = False  # Whether it may have one of them twice.
    is_call: bool = False  # The parent's variables are another function's.
    assigned: dict[str, Value | Later] = field(default_factory=dict)
    _inherited: dict[str, Value] = field(default_factory=dict)

    def within(self, rows: Array | None = None, repeats: bool = False, is_call: bool = False) -> RowScope:
        if rows is not None and len(rows) == self.size and not repeats:
            rows = None
        return RowScope(self.notes, self.size if rows is None else len(rows), self, rows, repeats, is_call)

    def where(self, mask: Array | bool) -> RowScope | None:
        rows = np.flatnonzero(np.broadcast_to(mask, self.size))
        return self.within(rows) if len(rows) else None

    def rows_in(self, ancestor: RowScope | None) -> Array:
        """None stands for the batch's records."""
        rows, scope = None, self
        while scope is not ancestor and scope.parent:
            if scope.rows is not None:
                rows = scope.rows if rows is None else scope.rows[rows]
            scope = scope.parent
        return np.arange(self.size) if rows is None else rows

    def find(self, name: str) -> Value:
        if name in self.assigned:
            return forced(self.assigned[name])
        if self.is_call or not self.parent:
            return UNBOUND
        if name not in self._inherited:
            self._inherited[name] = take(self.parent.find(name), self.rows)
        if self.repeats and isinstance(self._inherited[name], Stream):
            raise Unsupported("an iterator that is used inside a loop")
        return self._inherited[name]

    def load(self, name: str) -> Value:
        value = self.find(name)
        if isinstance(value, Mixed) and any(option is UNBOUND for option, _ in value.options):
            parts = list(value.split())
            self.give_up(next((rows for rows, each in parts if each is UNBOUND), []), f"{name} may have no value")
            return combine([part for part in parts if part[1] is not UNBOUND], self.size)
        if value is UNBOUND:
            raise Unsupported(f"{name} may have no value")
        return value

    def joined(self, ways: Sequence[RowScope | None]) -> RowScope | None:
        """The rows of some descendants as one child, with what each has assigned."""
        parts = [(way, way.rows_in(self)) for way in ways if way]
        if not parts:
            return None
        is_here = np.zeros(self.size, bool)
        for _, rows in parts:
            is_here[rows] = True
        child = self.within(np.flatnonzero(is_here))
        if child.rows is not None:
            places = np.cumsum(is_here) - 1
            parts = [(way, places[rows]) for way, rows in parts]

        def merged(name: str, size: int = child.size) -> Later:  # Not the child: a cycle would keep its columns alive.
            return Later(lambda: combine([(rows, way.find(name)) for way, rows in parts], size))

        child.assigned = {name: merged(name) for way, _ in parts for name in way._names_below(self)}
        return child

    def give_up(self, rows: Array | list[int] | None, why: str) -> None:
        """Their records go to the interpreter. They stay in the scope, with values that no longer matter."""
        if rows is not None and not len(rows):
            return
        records = self.rows_in(None) if rows is None else self.rows_in(None)[rows]
        if fresh := int(np.count_nonzero(~self.notes.is_odd[records])):
            self.notes.reasons[": ".join(filter(None, (self.notes.place(), why)))] += fresh
            self.notes.is_odd[records] = True

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except Unsupported as why:
            self.give_up(None, str(why))

    def _names_below(self, ancestor: RowScope) -> Iterator[str]:
        scope = self
        while scope is not ancestor and scope.parent:
            yield from scope.assigned
            scope = scope.parent
