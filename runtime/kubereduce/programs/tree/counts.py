"""Weights by (node, value, class) for one attribute: all that growing a tree needs to know of the rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kubereduce.programs.tree.arrays import Flags, Floats, Ints, run_starts, sum_by_key
from kubereduce.programs.tree.rows import Column, Fragments

MERGE_ENTRIES = 1 << 16


@dataclass
class Counts:
    """Sparse entries in order of node, then value."""

    node: Ints
    value: Floats
    label: Ints
    weight: Floats
    size: Ints  # Stored rows, which says how much memory a node's rows would take.

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, index: slice | Ints | Flags) -> Counts:
        return Counts(self.node[index], self.value[index], self.label[index], self.weight[index], self.size[index])

    @classmethod
    def concatenate(cls, pieces: Sequence[Counts]) -> Counts:
        return cls(*(np.concatenate([getattr(piece, field.name) for piece in pieces]) for field in fields(cls)))

    def chunks(self, entries: int) -> Iterator[Counts]:
        for start in range(0, len(self), entries):
            yield self[start : start + entries]

    def narrowed(self) -> Counts:
        """The same in fewer bytes, for the shuffle."""
        node, label, size = (a.astype(np.min_scalar_type(a.max())) for a in (self.node, self.label, self.size))
        return Counts(node, self.value, label, self.weight, size)

    def places(self) -> NDArray[np.complex128]:
        """(node, value) as one sortable array: numpy orders complex numbers by real part, then imaginary."""
        places = np.empty(len(self), np.complex128)
        places.real, places.imag = self.node, self.value
        return places


def count(column: Column, fragments: Fragments, labels: Ints, nodes: int, classes: int) -> Counts:
    """Counts one column, whose levels must be ascending. `labels` has the class of each fragment."""
    levels = len(column.levels)
    keys = (fragments.node * levels + column.codes.take(fragments.row)) * classes + labels
    keys, weight, size = sum_by_key(keys, nodes * levels * classes, fragments.weight)
    place = keys // classes
    node = place // levels
    return Counts(node, column.levels.take(place - node * levels), keys - place * classes, weight, size)


def merge(pieces: Sequence[Counts], classes: int) -> Counts:
    """Adds up counts from different rows."""
    entries = Counts.concatenate(pieces)
    places = entries.places()
    order = np.argsort(places, kind="stable")  # The stable sort merges runs that are already in order.
    starts = run_starts(places[order])
    distinct = order[starts]
    keys = (np.cumsum(starts) - 1) * classes + entries.label[order]
    keys, weight, size = sum_by_key(keys, len(distinct) * classes, entries.weight[order], entries.size[order])
    place = keys // classes
    source = distinct[place]
    return Counts(entries.node[source].astype(np.int64), entries.value[source], keys - place * classes, weight, size)


def first_place(chunk: Counts) -> tuple[Any, ...]:
    return int(chunk.node[0]), float(chunk.value[0])


def merge_stream(chunks: Iterable[Counts], classes: int) -> Iterator[Counts]:
    """Merges chunks that arrive in order of `first_place` into one ordered stream, holding only those that overlap.

    Entries of one place may be divided between consecutive results.
    """
    held: list[Counts] = []
    entries, limit = 0, MERGE_ENTRIES
    for chunk in chunks:
        if entries > limit:
            merged = merge(held, classes)
            final = int(np.searchsorted(merged.places(), complex(*first_place(chunk)), side="right"))
            yield merged[:final]
            held, entries = [merged[final:]], len(merged) - final
            limit = max(MERGE_ENTRIES, 3 * entries)
        held.append(chunk)
        entries += len(chunk)
    if held:
        yield merge(held, classes)
