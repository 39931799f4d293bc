"""A sorted stream of frames as batches of `(key, values)`, where one key's values may be larger than memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from kubereduce.base.errors import ProgramError
from kubereduce.base.sizes import MIB
from kubereduce.engine.shuffle.hot_keys import HotKeys
from kubereduce.pairs import layout
from kubereduce.pairs.frame import KEY, VALUE, Frame, Indexes
from kubereduce.pairs.layout import COLLATED, Record
from kubereduce.pairs.rows import Rows

_DECODE_BYTES = MIB  # Decoded, this is several times as much in Python objects.
_BATCH_BYTES = 8 * MIB
_GROUP, _ORDER = f"{KEY}.0", f"{KEY}.1"


class Values(Struct, eq=False, gc=False):
    """A key's values, in order. They stream, so there is only one pass over them.

    There is one for every key, and a Struct is built without running any Python.
    """

    _items: Iterator[Any]
    _started: bool = False

    def __iter__(self) -> Iterator[Any]:
        if self._started:
            raise ProgramError("a key's values can be looped over only once: start with `values = list(values)`")
        self._started = True
        return self._items

    def __next__(self) -> Any:
        return next(self._items)

    def __repr__(self) -> str:
        return "<values>"

    def __reduce__(self) -> Any:
        raise ProgramError("a key's values are a stream, which cannot be yielded: yield `list(values)`")


@dataclass
class Groups:
    """A batch of `(key, values)` that is still in columns."""

    heads: Frame  # Its keys are the groups'.
    pairs: Frame  # Its values are theirs, group after group.
    lengths: Indexes

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def size(self) -> int:
        return self.pairs.size

    @property
    def keys(self) -> list[Any]:
        return self.heads.keys

    @property
    def values(self) -> list[Any]:
        if len(self) == 1:
            return [Values(_streamed([self.pairs]))]
        items = self.pairs.values
        return [Values(iter(items[start:stop])) for start, stop in pairwise([0, *self.lengths.cumsum().tolist()])]

    def where(self, index: int) -> str:
        return ""

    def slice(self, start: int, stop: int) -> Groups:
        first, lengths = int(self.lengths[:start].sum()), self.lengths[start:stop]
        return Groups(self.heads.slice(start, stop), self.pairs.slice(first, first + int(lengths.sum())), lengths)

    def pieces(self, max_bytes: int) -> Iterator[Groups]:
        """A group that is larger has a piece of its own."""
        ends = self.lengths.cumsum()
        for start, stop in _stretches(ends, max_bytes * len(self.pairs) // (self.size + 1) + 1):
            piece = self.slice(start, stop)
            yield from piece.pieces(max_bytes) if piece.size > 2 * max_bytes and len(piece) < len(self) else [piece]


def _stretches(ends: Indexes, step: int) -> Iterator[tuple[int, int]]:
    """Neighbouring groups with about `step` values in all, or one with more."""
    crossing = np.searchsorted(ends, np.arange(0, ends[-1] if len(ends) else 0, step), side="right")
    large = np.flatnonzero(np.diff(ends, prepend=0) > step)
    return pairwise(np.unique(np.concatenate([crossing, large, large + 1, [len(ends)]])).tolist())


def _streamed(frames: Iterable[Frame]) -> Iterator[Any]:
    return chain.from_iterable(piece.values for frame in frames for piece in frame.pieces(_DECODE_BYTES))


def with_value_order(frame: Frame, sort_values: bool | Callable[[Any], Any]) -> Frame:
    """Turn each key into `(key, what its value sorts by)`. `Grouper(ordered=True)` takes them apart again."""
    orders: list[pl.Series]
    if sort_values is True and _sorts_as_a_key(frame.value_layout):
        order_layout = frame.value_layout
        orders = [
            frame.table[name].alias(_ORDER + name[len(VALUE) :]) for name, _ in layout.leaves(VALUE, order_layout)
        ]
    else:
        items = [sort_values(value) for value in frame.values] if callable(sort_values) else frame.values
        try:
            order_layout, orders = layout.encode(_ORDER, items, COLLATED)
            if not _sorts_as_a_key(order_layout, COLLATED):
                raise ProgramError("a dict cannot be a key")
        except ProgramError as error:
            raise ProgramError(
                f"sort_values needs values, or a key function's results, that are keys: {error}"
            ) from None
    renames = {name: _GROUP + name[len(KEY) :] for name in frame.table.columns if name.startswith(KEY)}
    table = frame.table.rename(renames)
    table = pl.DataFrame([*table[:, : len(renames)], *orders, *table[:, len(renames) :]])
    return Frame(Record((frame.key_layout, order_layout)), frame.value_layout, table)


def _sorts_as_a_key(source: layout.Layout, *also: str) -> bool:
    if isinstance(source, Record):
        return source.names is None and all(_sorts_as_a_key(field, *also) for field in source.fields)
    return source in layout.DTYPES or source in also


def _without_value_order(frame: Frame) -> Frame:
    assert isinstance(frame.key_layout, Record)
    table = frame.table.drop(name for name in frame.table.columns if name.startswith(_ORDER))
    table = table.rename({name: KEY + name[len(_GROUP) :] for name in table.columns if name.startswith(_GROUP)})
    return Frame(frame.key_layout.fields[0], frame.value_layout, table)


class Grouper:
    """Iterate over it once. Each batch must be used up before the next is asked for."""

    def __init__(self, frames: Iterable[Frame], ordered: bool = False, hot: HotKeys | None = None) -> None:
        plain = map(_without_value_order, frames) if ordered else frames
        plain = hot.watch_sorted(plain) if hot else plain
        self._frames = (piece for frame in plain for piece in frame.pieces(_BATCH_BYTES))
        self._head: Frame | None = None
        self.pairs = 0

    def plain_frames(self) -> Iterator[Frame]:
        """Instead of iterating: the sorted pairs, ungrouped."""
        return self._frames

    def __iter__(self) -> Iterator[Rows | Groups]:
        self._advance()
        while frame := self._head:
            starts, rank = frame.group_starts(), frame.rank(len(frame) - 1)
            groups = Groups(frame.take(starts), frame, np.diff(starts, append=len(frame)))
            if not (following := self._advance()) or following.rank(0) != rank:
                yield groups
                continue
            if last := len(groups) - 1:
                yield Groups(groups.heads.slice(0, last), frame.slice(0, int(starts[last])), groups.lengths[:last])
            parts = self._rest_of(rank, frame.slice(int(starts[last])))
            yield Rows(groups.heads.slice(last).keys, [Values(_streamed(parts))])
            deque(parts, 0)

    def _rest_of(self, rank: bytes, first: Frame) -> Iterator[Frame]:
        """A group that goes on in the frames that follow."""
        yield first
        while (frame := self._head) and frame.rank(0) == rank:
            starts = frame.group_starts()
            end = int(starts[1]) if len(starts) > 1 else len(frame)
            yield frame.slice(0, end)
            self._head = frame.slice(end) if end < len(frame) else self._advance()

    def _advance(self) -> Frame | None:
        self._head = next(self._frames, None)
        self.pairs += len(self._head or ())
        return self._head


def unordered_groups(frame: Frame, alone: list[Frame] | None = None, hot: HotKeys | None = None) -> Iterator[Groups]:
    """The groups of one unsorted frame, in no particular order. Much cheaper than sorting it.

    If `alone` is given, the pairs whose key occurs once go there instead.
    """
    values = [name for name, _ in layout.leaves(VALUE, frame.value_layout)]
    grouped = frame.grouped(*values, pl.len())
    if hot:
        hot.add(frame.with_table(grouped), grouped["len"].to_numpy())
    if alone is not None:
        single, grouped = _split_off_single(grouped, "len")
        if single.height:
            alone.append(frame.with_table(single.explode(values).select(frame.table.columns)).apart_from(frame.size))
    lengths = grouped["len"].to_numpy().astype(np.int64)
    for start, stop in _stretches(lengths.cumsum(), _BATCH_BYTES * len(frame) // frame.size + 1):
        part = grouped[start:stop]
        yield Groups(frame.with_table(part), frame.with_table(part.select(values).explode(values)), lengths[start:stop])


def repeated_groups(counts: Frame, value: int, alone: list[Frame] | None = None) -> Iterator[Rows]:
    """Like `unordered_groups`, for each key of `counts` with `value` as many times as its count says."""
    table = counts.table
    if alone is not None:
        single, table = _split_off_single(table, VALUE)
        if single.height:
            alone.append(counts.with_table(single.with_columns(pl.col(VALUE) * value)).apart_from(counts.size))
    for piece in counts.with_table(table).pieces(_DECODE_BYTES // 4):
        yield Rows(piece.keys, list(map(Values, map(repeat, repeat(value), piece.values))))


def _split_off_single(table: pl.DataFrame, count: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_single = table[count] == 1
    return table.filter(is_single), table.filter(~is_single)
