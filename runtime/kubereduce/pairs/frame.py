"""Pairs in columns. Everything that is buffered, sorted, shuffled or cached is a `Frame`."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kubereduce.base.sizes import KIB
from kubereduce.pairs import layout, tables
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.columns import Draft, from_layout
from kubereduce.pairs.conforming import settled
from kubereduce.pairs.keys import collate, reverse
from kubereduce.pairs.layout import COLLATED, PICKLED, Layout, ListOf, Record
from kubereduce.pairs.rows import Rows
from kubereduce.pairs.values import ITEM_BYTES, dumps

KEY, VALUE = "k", "v"
Indexes = NDArray[np.integer[Any]]

_SMALL_PART = 2
_WORTH_A_SAMPLE, _SAMPLE_BYTES = 256 * KIB, 16 * KIB
_POOR_RATIO = 0.8


@dataclass(frozen=True)
class Frame:
    key_layout: Layout
    value_layout: Layout
    table: pl.DataFrame

    @staticmethod
    def of(batch: Batch) -> Frame:
        if isinstance(batch, Frame):
            return batch
        rows = batch if isinstance(batch, Rows) else Rows(batch.keys, batch.values)
        key_layout, keys = layout.encode(KEY, rows.keys, COLLATED, rows.key_types)
        if rows.constant:
            value_layout, values = _repeated(dumps(rows.values[0]), len(rows))
        else:
            value_layout, values = layout.encode(VALUE, rows.values, PICKLED, rows.value_types)
        return Frame(key_layout, value_layout, pl.DataFrame(keys + values))

    @staticmethod
    def from_table(table: pl.DataFrame) -> Frame:
        """From what a `map_batches` function returned."""
        table = tables.handed_on(table)
        key_layout, keys = tables.from_series(KEY, table.get_column("key"), COLLATED)
        value_layout, values = tables.from_series(VALUE, table.get_column("value"), PICKLED)
        return Frame(key_layout, value_layout, pl.DataFrame(keys + values))

    @staticmethod
    def from_bytes(block: bytes) -> Frame:
        stream = io.BytesIO(block)
        key_layout, value_layout = pickle.load(stream)
        return Frame(key_layout, value_layout, pl.read_ipc_stream(block[stream.tell() :]))

    def to_bytes(self, compress: bool = True) -> bytes:
        """Long text is left uncompressed anyway if a sample shows that little would be saved."""
        if (
            compress
            and self.size > max(_WORTH_A_SAMPLE, 2 * ITEM_BYTES * self._items)
            and (rows := len(self) * _SAMPLE_BYTES // self.size)
        ):
            sample = self.slice(0, rows)
            compress = len(sample._written(compressed=True)) <= _POOR_RATIO * len(sample._written(compressed=False))
        return self._written(compress)

    def _written(self, compressed: bool) -> bytes:
        stream = io.BytesIO()
        pickle.dump((self.key_layout, self.value_layout), stream)
        # The newest form of text compresses better. But in it, a few lists would take all their source's text along.
        form = pl.CompatLevel.newest() if compressed and not self._list_columns else pl.CompatLevel.oldest()
        self.table.rechunk().write_ipc_stream(
            stream, compression="lz4" if compressed else "uncompressed", compat_level=form
        )
        return stream.getvalue()

    @property
    def keys(self) -> list[Any]:
        return layout.decode(KEY, self.key_layout, self.table)

    @property
    def values(self) -> list[Any]:
        return layout.decode(VALUE, self.value_layout, self.table)

    def __len__(self) -> int:
        return self.table.height

    def frame(self) -> pl.DataFrame:
        return settled(self.draft())

    def draft(self) -> Draft:
        keys, values = from_layout(KEY, self.key_layout, self.table), from_layout(VALUE, self.value_layout, self.table)
        return Draft({"key": keys, "value": values}, len(self), of_pairs=True)

    def where(self, index: int) -> str:
        return ""

    @cached_property
    def size(self) -> int:
        """Bytes in memory."""
        return int(self.table.estimated_size()) + ITEM_BYTES * self._items

    @property
    def _items(self) -> int:
        return self.table.width * len(self) + (int(self.list_items.sum()) if self._list_columns else 0)

    @cached_property
    def list_items(self) -> Indexes:
        """How many items the lists of each row hold. Taking a row copies those, whereas it shares any text."""
        lengths = (self.table.get_column(name).list.len().to_numpy() for name in self._list_columns)
        return sum(lengths, np.zeros(len(self), np.int64))

    @property
    def _list_columns(self) -> list[str]:
        return [name for name, leaf in layout.leaves(VALUE, self.value_layout) if isinstance(leaf, ListOf)]

    @property
    def is_typed(self) -> bool:
        """Whether no key or value is held as a pickle."""
        leaves = *layout.leaves(KEY, self.key_layout), *layout.leaves(VALUE, self.value_layout)
        return all(leaf not in (PICKLED, COLLATED) for _, leaf in leaves)

    @property
    def key_columns(self) -> list[str]:
        return [name for name, _ in layout.leaves(KEY, self.key_layout)]

    def with_table(self, table: pl.DataFrame) -> Frame:
        return Frame(self.key_layout, self.value_layout, table)

    def slice(self, start: int, stop: int | None = None) -> Frame:
        return self.with_table(self.table.slice(start, None if stop is None else stop - start))

    def take(self, indexes: Indexes) -> Frame:
        if len(indexes) and int(indexes[-1]) - int(indexes[0]) == len(indexes) - 1 and (np.diff(indexes) == 1).all():
            return self.slice(int(indexes[0]), int(indexes[-1]) + 1)
        return self.with_table(self.table[indexes])

    def apart_from(self, source_bytes: float) -> Frame:
        """A copy, if this is a small part of its source. Slices and texts keep all of their source's buffers alive."""
        if _SMALL_PART * self.size > source_bytes:
            return self
        copy = self.table[np.arange(len(self))]
        texts = [_rewritten(pl.col(name), dtype) for name, dtype in copy.schema.items() if _holds_text(dtype)]
        return self.with_table(copy.with_columns(texts) if texts else copy)

    def only_keys(self) -> Frame:
        keys = layout.convert(KEY, self.key_layout, self.key_layout, self.table)
        nothing = layout.nulls(len(self), layout.DTYPES[layout.NONE]).alias(VALUE)
        return Frame(self.key_layout, layout.NONE, pl.DataFrame([*keys, nothing]))

    def without_keys(self) -> Frame:
        """Only for its values, whose rows are then cheaper to take."""
        return self.with_table(self.table.drop(name for name in self.table.columns if name.startswith(KEY)))

    def with_values_of(self, frames: Sequence[Frame]) -> Frame:
        """These keys, each with a tuple of the values in the same row of `frames`."""
        columns = layout.convert(KEY, self.key_layout, self.key_layout, self.table)
        for index, frame in enumerate(frames):
            values = layout.convert(VALUE, frame.value_layout, frame.value_layout, frame.table)
            columns += [each.alias(f"{VALUE}.{index}{each.name.removeprefix(VALUE)}") for each in values]
        return Frame(self.key_layout, Record(tuple(frame.value_layout for frame in frames)), pl.DataFrame(columns))

    def grouped(self, *aggregates: str | pl.Expr) -> pl.DataFrame:
        """A row for each key, in no particular order. Of equal keys, such as 1 and 1.0, the first stands for all."""
        # Grouping may turn -0.0 into 0.0, so floats are grouped by a copy.
        floats = [name for name, leaf in layout.leaves(KEY, self.key_layout) if leaf == "float"]
        keys = [pl.col(name).alias(f"{name} copy" if name in floats else name) for name in self.key_columns]
        originals = [name for name in self.table.columns if name in floats or name.endswith(layout.ORIGINAL)]
        query = self.table.lazy().group_by(keys).agg(*(pl.col(name).first() for name in originals), *aggregates)
        gathers_lists = any(isinstance(each, str) for each in aggregates)
        return query.collect(engine="in-memory" if gathers_lists else "streaming")

    def pieces(self, max_bytes: int) -> Iterator[Frame]:
        """Even slices of about this size or less."""
        count = self.size // max_bytes + 1
        if count == 1 or len(self) == 1:
            yield self
            return
        rows = -(-len(self) // count)
        for start in range(0, len(self), rows):
            piece = self.slice(start, start + rows)
            # Rows differ in size, so a slice may still be far too large.
            yield from piece.pieces(max_bytes) if piece.size > 2 * max_bytes else [piece]

    def rank(self, row: int, descending: bool = False) -> bytes:
        """Bytes that compare as this row's key does in a sort."""
        collated = collate(self.slice(row, row + 1).keys[0])
        return reverse(collated) if descending else collated

    def group_starts(self) -> Indexes:
        """The first row of each run of equal keys."""
        changed = np.zeros(len(self), bool)
        changed[0] = True
        for name in self.key_columns:
            column = self.table.get_column(name)
            changed[1:] |= column[1:].ne_missing(column[:-1]).to_numpy()
        return np.flatnonzero(changed)


def _holds_text(dtype: Any) -> bool:
    return (dtype.inner if isinstance(dtype, pl.List) else dtype) in (pl.String, pl.Binary)


def _rewritten(texts: pl.Expr, dtype: Any) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return texts.list.eval(_rewritten(pl.element(), dtype.inner))
    return texts + ("" if dtype == pl.String else b"")


@lru_cache(1)
def _repeated(pickled: bytes, count: int) -> layout.Encoded:
    """A job that counts has the same column of values in every batch, so they share one."""
    value_layout, (value,) = layout.encode(VALUE, [pickle.loads(pickled)], PICKLED)
    return value_layout, [value.new_from_index(0, count)]


def concat(frames: Sequence[Frame], contiguous: bool = True) -> Frame:
    """Contiguous columns cost a copy, which pays if rows are to be picked from them."""
    if len(frames) == 1:
        return frames[0]
    keys = reduce(partial(layout.common, opaque=COLLATED), [frame.key_layout for frame in frames])
    values = reduce(partial(layout.common, opaque=PICKLED), [frame.value_layout for frame in frames])
    return Frame(keys, values, pl.concat([_laid_out(frame, keys, values) for frame in frames], rechunk=contiguous))


def _laid_out(frame: Frame, keys: Layout, values: Layout) -> pl.DataFrame:
    if (frame.key_layout, frame.value_layout) == (keys, values):
        return frame.table
    return pl.DataFrame(
        layout.convert(KEY, frame.key_layout, keys, frame.table)
        + layout.convert(VALUE, frame.value_layout, values, frame.table)
    )


def buffers(batches: Iterable[Batch], min_bytes: int, contiguous: bool = True) -> Iterator[tuple[Frame, bool]]:
    """The same pairs in frames of at least this size, and whether each is the smaller rest that ends them."""
    held: list[Frame] = []
    size = 0
    for batch in batches:
        held.append(Frame.of(batch))
        size += held[-1].size
        if size >= min_bytes:
            size = 0
            yield _drain(held, contiguous), False
    if held:
        yield _drain(held, contiguous), True


def coalesce(batches: Iterable[Batch], min_bytes: int, contiguous: bool = True) -> Iterator[Frame]:
    return map(itemgetter(0), buffers(batches, min_bytes, contiguous))


def _drain(frames: list[Frame], contiguous: bool) -> Frame:
    """Concatenate and let go of the parts, so that only one copy is alive while the consumer works."""
    whole = concat(frames, contiguous)
    frames.clear()
    return whole
