"""Pairs as Python lists, and the loop that collects them from a user's function.

This loop is the only code of the engine that runs once a pair, so it does the least that keeps two promises:
only real pairs get in, and changing an object after it was yielded changes nothing.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any

from kubereduce.base.errors import BadKeyInBatch, ProgramError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.base.sizes import MIB
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.keys import are_plain, as_key
from kubereduce.pairs.values import FLAT_TYPES, ITEM_BYTES, weighed_copy

MAX_PAIRS = 8192  # Few enough that a batch's objects stay in the CPU's cache.
FIRST_PAIRS = 8
NO_PAIR = "expected a (key, value) pair"
_TARGET_BYTES = MIB  # As Python's objects, they take a few times as much.
_STRIDE = 64  # Pairs between two looks at a key,
_FLAT_STRIDE = 256  # and where keys have no size to speak of, or are text beside plain numbers.
_LARGE_KEY = 1024
_SMALL = 256  # Characters or elements.
_CONTAINERS = frozenset({tuple, list, dict})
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
    behind: Sequence[int] = ()  # The place in `origin` of each pair's record, if that was traced.

    def __len__(self) -> int:
        return len(self.keys)

    def where(self, index: int) -> str:
        if self.origin and len(self.behind):
            return self.origin.where(self.behind[index])
        return span_of(self.origin) if self.origin else ""


def span_of(batch: Batch) -> str:
    """Where a whole batch came from."""
    return between(batch.where(0), batch.where(len(batch) - 1))


def between(first: str, last: str) -> str:
    return first if first == last else f"between {first} and {last}"


class Collector:
    """Cuts a stream of pairs into batches. The first are short, since `take` may need no more."""

    def __init__(self, max_pairs: int = MAX_PAIRS) -> None:
        self._max_pairs = max_pairs
        self._limit = min(FIRST_PAIRS, max_pairs)

    def batches(self, pairs: Iterator[Any], origin: Batch | None = None) -> Iterator[Rows]:
        while rows := _take(pairs, self._limit):
            rows.origin = origin
            _check_keys(rows)
            self._limit = min(self._limit * 8, self._max_pairs)
            yield rows


def _take(pairs: Iterator[Any], limit: int) -> Rows:
    """A key is examined only if its type differs from the last one's, and so is an immutable value.

    Sizes may change at any point, so each value is weighed as it is taken unless a glance shows it to be small. Small
    values, and keys that are no long text, are judged after each short stride, by its last pair.
    """
    keys: list[Any] = []
    values: list[Any] = []  # Stays empty while every value is `shared`.
    shared = _UNSEEN
    key_types: set[type] = set()
    key_type = flat_type = None
    text_type: Any = None
    one_value_type, is_text = True, False
    pair: Any = (None, None)
    stride, room, last_weighed = 1, _TARGET_BYTES, 0
    try:
        while stride > 0:
            start = len(keys)
            for pair in islice(pairs, stride):
                key, value = pair
                if type(key) is not key_type:
                    require_pair(pair)
                    key = as_key(key)
                    key_types.add(key_type := type(key))
                    is_text = key_type is str or key_type is bytes
                if is_text and len(key) > _LARGE_KEY and (room := room - len(key)) < 0:
                    require_pair(pair)
                    values = [*(values or [shared] * len(keys)), weighed_copy(value)[0]]
                    keys.append(key)
                    one_value_type = False
                    break
                keys.append(key)
                if value is shared:
                    continue
                if type(pair) is not tuple:
                    require_pair(pair)
                if type(value) is flat_type:
                    values.append(value)
                    continue
                if type(value) is text_type:
                    if len(value) < _SMALL:
                        values.append(value)
                        continue
                elif values:
                    one_value_type = False
                    if type(value) in _CONTAINERS and len(value) < _SMALL:
                        for item in value.values() if type(value) is dict else value:
                            if type(item) not in FLAT_TYPES and (type(item) is not str or len(item) >= _SMALL):
                                break
                        else:
                            values.append(value if type(value) is tuple else value.copy())
                            continue
                elif len(keys) == 1 and type(value) in SCALAR_TYPES:
                    shared = value
                    continue
                else:
                    if len(keys) > 1:
                        values = [shared] * (len(keys) - 1)
                        flat_type, text_type = (
                            (type(shared), None) if type(shared) in FLAT_TYPES else (None, type(shared))
                        )
                    one_value_type, shared = type(value) is type(shared), _UNSEEN
                weighed, size = weighed_copy(value)
                values.append(weighed)
                last_weighed = len(keys)
                if (room := room - size) < 0:
                    break
            if (taken := len(keys) - start) == 0:
                break
            each = _rest_of(key, value, last_weighed == len(keys))
            room -= taken * each
            widest = _FLAT_STRIDE if key_type in FLAT_TYPES or (is_text and (flat_type or not values)) else _STRIDE
            stride = min(stride * 8, widest, limit - len(keys), room // each)
    except (TypeError, ValueError):
        require_pair(pair)
        raise
    value_type = flat_type or text_type
    value_types = {value_type} if value_type and one_value_type else None
    return Rows(keys, values or [shared] * len(keys), None, not values, key_types, value_types, _TARGET_BYTES - room)


def _rest_of(key: Any, value: Any, was_weighed: bool) -> int:
    """The bytes of a pair that were not counted as it was taken."""
    size = 2 * ITEM_BYTES + (len(key) if type(key) is str else weighed_copy(key)[1])
    if type(value) is int:
        return size + value.bit_length() // 8
    if not was_weighed:
        size += weighed_copy(value)[1]
    return size + sum(map(length_hint, value)) if type(value) is dict else size


def _check_keys(rows: Rows) -> None:
    assert rows.key_types
    if not are_plain(rows.keys, rows.key_types):
        try:
            rows.keys = list(map(as_key, rows.keys))
        except ProgramError as error:
            raise BadKeyInBatch(str(error)) from None


def require_pair(pair: Any) -> None:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ProgramError(f"{NO_PAIR}, but got the {type(pair).__name__} {brief(pair)}") from None


def brief(value: Any) -> str:
    """A repr that fits in a message."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 120
    return shortener.repr(value)[:300]
