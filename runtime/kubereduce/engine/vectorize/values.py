"""What an expression is worth in each of many rows.

Text is a Polars series, and numbers and booleans are NumPy arrays, whose arithmetic is IEEE's as Python's is. Neither
holds None: rows of different types, None among them, are `Mixed`, so a rule only ever sees one type.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kubereduce.base.sizes import MIB
from kubereduce.base.wording import encodable

Array = NDArray[Any]

MOST_ITEMS = 1 << 20
MOST_BYTES = 24 * MIB
DTYPES: dict[type, Any] = {int: np.int64, float: np.float64, bool: np.bool_}
_KINDS = {dtype: kind for kind, dtype in DTYPES.items()}


class Unsupported(Exception):
    """The rows at hand need the interpreter. Its text says why."""


class TooLarge(Exception):
    """So many rows at once would take too much memory."""


@dataclass(frozen=True, eq=False)
class Const:
    value: Any


@dataclass(eq=False)
class Later:
    """A field or variable that may never be read."""

    make: Callable[[], Value]

    @cached_property
    def value(self) -> Value:
        return self.make()


@dataclass(frozen=True, eq=False)
class Compound:
    """Tuples or lists of one length, slices, or dicts with the same `names`."""

    kind: type
    fields: tuple[Value | Later, ...]
    names: tuple[str, ...] = ()

    def items(self) -> list[Value]:
        return list(map(forced, self.fields))


@dataclass(frozen=True, eq=False)
class Lists:
    """Each row is a stretch of `items`. Those of sets may repeat."""

    kind: type
    starts: Array
    lengths: Array
    items: Value
    size: int  # The rows of `items`.

    @staticmethod
    def of(kind: type, lengths: Array, items: Value) -> Lists:
        ends = np.cumsum(lengths, dtype=np.int64)
        return Lists(kind, ends - lengths, lengths.astype(np.int64, copy=False), items, int(lengths.sum()))

    def packed(self) -> Lists:
        """With just the rows' items, in order."""
        packed = Lists.of(self.kind, self.lengths, self.items)
        if packed.size == self.size and np.array_equal(packed.starts, self.starts):
            return self
        require_room(packed.size, max(self.size, MOST_ITEMS))
        places = np.repeat(self.starts - packed.starts, self.lengths) + np.arange(packed.size)
        return replace(packed, items=take(self.items, places))

    def totals(self, numbers: Array) -> Array:
        """For each row, of whole numbers that go with the items. They wrap."""
        before = np.concatenate([[0], np.cumsum(numbers, dtype=np.int64)])
        return np.asarray(before[self.starts + self.lengths] - before[self.starts])

    def owners(self) -> Array:
        """The row of each item, once packed."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


@dataclass(frozen=True, eq=False)
class Stream:
    """Iterators. Each has one use, which it shares with whatever was taken from it."""

    items: Value
    is_spent: Array
    places: Array  # Each row's in that.

    @staticmethod
    def of(items: Value, size: int) -> Stream:
        return Stream(items, np.zeros(size, bool), np.arange(size))

    def spend(self) -> Value:
        if self.is_spent[self.places].any():
            raise Unsupported("an iterator that is used twice")
        self.is_spent[self.places] = True
        return self.items


@dataclass(frozen=True, eq=False)
class Matches:
    """Successful matches of a regular expression."""

    find: Callable[[str], Any]
    pattern: re.Pattern[str]
    text: pl.Series
    groups: Compound


@dataclass(frozen=True, eq=False)
class Objects:
    """Python's own values, of one type that no column holds."""

    kind: type
    items: Array


@dataclass(frozen=True, eq=False)
class Mixed:
    """Each row has a place in the options laid end to end."""

    options: list[Part]
    places: Array

    def split(self) -> Iterator[tuple[Array, Value]]:
        start = 0
        for option, size in self.options:
            rows = np.flatnonzero((self.places >= start) & (self.places < start + size))
            if len(rows):
                yield rows, take(option, self.places[rows] - start)
            start += size


Value = Const | pl.Series | Array | Compound | Lists | Stream | Matches | Objects | Mixed
Part = tuple[Value, int]  # With its number of rows.
NONE = Const(None)


def forced(value: Value | Later) -> Value:
    return value.value if isinstance(value, Later) else value


def require_room(amount: float, most: int) -> None:
    if amount > most:
        raise TooLarge


def text_bytes(text: pl.Series) -> int:
    return int(text.str.len_bytes().to_numpy().sum(dtype=np.int64))


def kind_of(value: Value) -> type:
    """The Python type of each row."""
    match value:
        case Const():
            return type(value.value)
        case pl.Series():
            return str
        case np.ndarray():
            return _KINDS[value.dtype.type]
        case Matches():
            return re.Match
        case Stream() | Mixed():
            return type(value)
    return value.kind


def fits_column(value: Any) -> bool:
    kind = type(value)
    return (
        -(1 << 63) <= value < 1 << 63 if kind is int else kind in DTYPES or (kind is str and encodable(value) == value)
    )


def filled(value: Any, size: int) -> pl.Series | Array:
    """A column that repeats a value that fits one."""
    if type(value) is str:
        return pl.Series([value], dtype=pl.String).new_from_index(0, size)
    return np.full(size, value, DTYPES[type(value)])


def take(value: Value, rows: Array | None) -> Value:
    """None stands for all rows."""
    if rows is None:
        return value
    match value:
        case Const():
            return value
        case pl.Series():
            taken = value[rows]
            if len(rows) > len(value):  # It shares its source's bytes, but what is made from it will not.
                require_room(text_bytes(taken), MOST_BYTES)
            return taken
        case np.ndarray():
            return value[rows]
        case Compound():
            return replace(value, fields=tuple(_taken_later(field, rows) for field in value.fields))
        case Lists():
            return replace(value, starts=value.starts[rows], lengths=value.lengths[rows])
        case Stream():
            return replace(value, items=take(value.items, rows), places=value.places[rows])
        case Matches():
            return replace(value, text=value.text[rows], groups=take(value.groups, rows))  # type: ignore[arg-type]
        case Objects():
            return replace(value, items=value.items[rows])
        case Mixed():
            return replace(value, places=value.places[rows])


def rows_with(value: Value, size: int, test: Callable[[Value], Array | bool | None]) -> Array:
    """The rows in which the test finds something. It returns None to have the insides of a container tested."""
    if isinstance(value, Mixed):
        return np.concatenate([rows_with(*option, test) for option in value.options])[value.places]
    if (found := test(value)) is not None:
        return found if isinstance(found, np.ndarray) else np.full(size, found)
    if isinstance(value, Compound):
        return np.logical_or.reduce([np.zeros(size, bool), *(rows_with(each, size, test) for each in value.items())])  # type: ignore[no-any-return]
    assert isinstance(value, Lists)
    if not (inside := rows_with(value.items, value.size, test)).any():
        return np.zeros(size, bool)
    return value.totals(inside) > 0


def _taken_later(field: Value | Later, rows: Array) -> Value | Later:
    return field if isinstance(field, Const) else Later(lambda: take(forced(field), rows))


def combine(parts: Sequence[tuple[Array, Value]], size: int) -> Value:
    """Each value in its rows. Rows that none covers have been given up, and get any value."""
    parts = [part for part in parts if len(part[0])]
    if not parts:
        raise Unsupported("")
    if len(parts) == 1 and len(parts[0][0]) == size:
        return parts[0][1]
    whole = concat([(value, len(rows)) for rows, value in parts])
    if isinstance(whole, Const):
        return whole
    places, rows = np.zeros(size, np.int64), np.concatenate([rows for rows, _ in parts])
    places[rows] = np.arange(len(rows))
    return take(whole, places)


def choose(mask: Array, yes: Value, no: Value) -> Value:
    sides = (np.flatnonzero(mask), yes), (np.flatnonzero(~mask), no)
    return combine([(rows, take(value, rows)) for rows, value in sides], len(mask))


def concat(parts: Sequence[Part]) -> Value:
    parts = [part for part in parts if part[1]] or parts[:1]
    if len(parts) == 1:
        return parts[0][0]
    by_shape: defaultdict[object, list[tuple[Array, Value]]] = defaultdict(list)
    start = 0
    for value, size in parts:
        for rows, each in value.split() if isinstance(value, Mixed) else [(np.arange(size), value)]:
            by_shape[_shape(each)].append((rows + start, each))
        start += size
    options = [
        (_concat_alike([(each, len(rows)) for rows, each in alike]), sum(len(rows) for rows, _ in alike))
        for alike in by_shape.values()
    ]
    if len(options) == 1 and sum(map(len, by_shape.values())) == len(parts):
        return options[0][0]
    places = np.empty(start, np.int64)
    places[np.concatenate([rows for alike in by_shape.values() for rows, _ in alike])] = np.arange(start)
    return Mixed(options, places) if len(options) > 1 else take(options[0][0], places)


def _shape(value: Value) -> object:
    match value:
        case Const() if not fits_column(value.value):
            return id(value.value)
        case Compound():
            return value.kind, value.names, len(value.fields)
        case Lists() | Objects():
            return type(value), value.kind
        case Matches():
            return value.find
        case Stream():
            raise Unsupported("a choice between iterators")
    return kind_of(value)


def _concat_alike(parts: list[tuple[Any, int]]) -> Value:
    first = parts[0][0]
    if len(parts) == 1 or all(isinstance(each, Const) and each.value is first.value for each, _ in parts):
        return first  # type: ignore[no-any-return]
    match first:
        case Compound():
            fields = zip(*(each.fields for each, _ in parts), strict=True)
            return replace(first, fields=tuple(_concat_later(each, [size for _, size in parts]) for each in fields))
        case Lists():
            lists = [each.packed() for each, _ in parts]
            lengths = np.concatenate([each.lengths for each in lists])
            return Lists.of(first.kind, lengths, concat([(each.items, each.size) for each in lists]))
        case Matches():
            groups = _concat_alike([(each.groups, size) for each, size in parts])
            return replace(first, text=pl.concat([each.text for each, _ in parts]), groups=groups)  # type: ignore[arg-type]
        case Objects():
            return replace(first, items=np.concatenate([each.items for each, _ in parts]))
    columns: list[Any] = [filled(each.value, size) if isinstance(each, Const) else each for each, size in parts]
    return pl.concat(columns, rechunk=True) if kind_of(first) is str else np.concatenate(columns)


def _concat_later(fields: Sequence[Value | Later], sizes: list[int]) -> Later:
    return Later(lambda: concat(list(zip(map(forced, fields), sizes, strict=True))))
