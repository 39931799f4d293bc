"""Pairs as Python lists, and the loop that collects them from a user's function.

This loop is the only code of the engine that runs once a pair, so it does the least that keeps two promises:
only real pairs get in, and changing an object after it was yielded changes nothing.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any

from kubereduce.errors import BadKeyInBatch, ProgramError
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.keys import SCALAR_TYPES, are_plain, as_key
from kubereduce.pairs.values import snapshot, weigh
from kubereduce.sizes import MIB

MAX_PAIRS = 8192  # Few enough that a batch's objects stay in the CPU's cache.
_TARGET_BYTES = 2 * MIB
_STRIDE = 64  # Pairs between two weighings,
_FLAT_STRIDE = 1024  # and where values have no size to speak of.
_FLAT_TYPES = frozenset({type(None), bool, int, float})
_UNSEEN = object()


@dataclass
class Rows:
    keys: list[Any]
    values: list[Any]
    origin: Batch | None = None  # The batch that these were made from.
    constant: bool = False  # Whether every value is one and the same immutable object.
    key_types: set[type] | None = None  # Where they are known without looking.
    value_types: set[type] | None = None
    weight: int = 0  # Roughly their bytes, if a Collector gathered them.

    def __len__(self) -> int:
        return len(self.keys)

    def where(self, index: int) -> str:
        return span_of(self.origin) if self.origin else ""


def span_of(batch: Batch) -> str:
    """Where a whole batch came from."""
    first, last = batch.where(0), batch.where(len(batch) - 1)
    return first if first == last else f"between {first} and {last}"


class Collector:
    """Cuts a stream of pairs into batches. The first are short, since `take` may need no more."""

    def __init__(self, max_pairs: int = MAX_PAIRS) -> None:
        self._max_pairs = max_pairs
        self._limit = min(8, max_pairs)

    def batches(self, pairs: Iterator[Any], origin: Batch | None = None) -> Iterator[Rows]:
        while rows := _take(pairs, self._limit):
            rows.origin = origin
            _check_keys(rows)
            self._limit = min(self._limit * 8, self._max_pairs)
            yield rows


def _take(pairs: Iterator[Any], limit: int) -> Rows:
    """A key is examined only if its type differs from the last one's, and so is an immutable value.

    Pairs are taken in strides and weighed after each, since their size may change at any point.
    """
    keys: list[Any] = []
    values: list[Any] = []  # Stays empty while every value is `shared`.
    shared = _UNSEEN
    key_types: set[type] = set()
    key_type = value_type = None
    one_value_type = True
    pair: Any = (None, None)
    stride, weight = 1, 0
    try:
        while stride > 0:
            start = len(keys)
            for pair in islice(pairs, stride):
                key, value = pair
                if value is not shared:
                    if type(pair) is not tuple:
                        require_pair(pair)
                    if type(value) is value_type:
                        values.append(value)
                    elif values:
                        one_value_type = False
                        values.append(value if type(value) in SCALAR_TYPES else snapshot(value))
                    elif not keys and type(value) in SCALAR_TYPES:
                        shared = value
                    else:
                        values = [shared] * len(keys) + [snapshot(value)]
                        value_type, one_value_type = type(shared) if keys else None, type(value) is type(shared)
                        shared = _UNSEEN
                if type(key) is not key_type:
                    key = as_key(key)
                    key_types.add(key_type := type(key))
                keys.append(key)
            if (taken := len(keys) - start) == 0:
                break
            added = taken * (weigh(key) + weigh(value))
            if values and isinstance(value, (str, bytes)):  # Texts are cheap to measure one by one.
                added += sum(map(len if one_value_type else length_hint, values[start:])) - taken * len(value)
            weight += added
            widest = _FLAT_STRIDE if type(value) in _FLAT_TYPES else _STRIDE
            stride = min(stride * 8, widest, limit - len(keys), (_TARGET_BYTES - weight) * taken // added)
    except (TypeError, ValueError):
        require_pair(pair)
        raise
    value_types = {value_type} if value_type and one_value_type else None
    return Rows(keys, values or [shared] * len(keys), None, not values, key_types, value_types, weight)


def _check_keys(rows: Rows) -> None:
    assert rows.key_types
    if not are_plain(rows.keys, rows.key_types):
        try:
            rows.keys = list(map(as_key, rows.keys))
        except ProgramError as error:
            raise BadKeyInBatch(str(error)) from None


def require_pair(pair: Any) -> None:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ProgramError(f"expected a (key, value) pair, but got the {type(pair).__name__} {brief(pair)}") from None


def brief(value: Any) -> str:
    """A repr that fits in a message."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 120
    return shortener.repr(value)[:300]
