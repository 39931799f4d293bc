"""Frames as a model wants them: of one size wherever the input allows, with each array column in one piece."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from kubereduce.pairs.batch import Batch
from kubereduce.pairs.rows import between


@dataclass
class FramesToCall:
    """The frames for some calls in a row. Its length and slices count calls, so no cut changes a frame."""

    table: pl.DataFrame
    rows: int  # For each.
    held_bytes: float  # What the table keeps alive.
    origins: list[Batch]  # Its rows are theirs,
    skip: int  # but for so many at the start.

    def __len__(self) -> int:
        return max(-(-self.table.height // self.rows), 1)

    def slice(self, start: int, stop: int) -> "FramesToCall":
        return replace(self, table=self.table[start * self.rows : stop * self.rows], skip=self.skip + start * self.rows)

    def frame(self, number: int) -> pl.DataFrame:
        return _for_numpy(self.table.slice(number * self.rows, self.rows))

    def place(self, number: int) -> str:
        """Where that call's rows came from."""
        last_row = max(min((number + 1) * self.rows, self.table.height) - 1, 0)
        return between(self._where(number * self.rows), self._where(last_row))

    def _where(self, row: int) -> str:
        origins, index = _without_passed(self.origins, self.skip + row)
        return origins[0].where(index)


class Batcher:
    """Makes calls of `rows` rows, or with None of the frames as they come. What is left of one waits for the next."""

    def __init__(self, rows: int | None) -> None:
        self._rows = rows
        self._waiting: list[pl.DataFrame] = []
        self._origins: list[Batch] = []
        self._height = self._skip = 0

    def add(self, frames: Iterable[pl.DataFrame], origin: Batch) -> Iterator[FramesToCall]:
        """The frames have the rows of `origin`."""
        self._origins, self._skip = _without_passed([*self._origins, origin], self._skip)
        for frame in frames:
            if self._waiting and frame.schema != self._waiting[0].schema:
                yield from self.rest()
            self._waiting.append(frame)
            self._height += frame.height
            del frame
            if self._height >= (self._rows or 0):
                yield self._take(leaving=self._height % self._rows if self._rows else 0)

    def rest(self) -> Iterator[FramesToCall]:
        if self._waiting:
            yield self._take(leaving=0)

    def _take(self, leaving: int) -> FramesToCall:
        frames, taken = self._waiting, self._height - leaving
        whole = pl.concat(frames, rechunk=False) if len(frames) > 1 else frames[0]
        held_bytes = sum(frame.estimated_size() for frame in frames)
        calls = FramesToCall(whole.head(taken), self._rows or max(taken, 1), held_bytes, self._origins, self._skip)
        self._waiting, self._height, self._skip = [whole.tail(leaving)] if leaving else [], leaving, self._skip + taken
        return calls


def _without_passed(batches: list[Batch], index: int) -> tuple[list[Batch], int]:
    """The batches from the one that has this row of them all, and the row's index there."""
    passed = 0
    while passed < len(batches) - 1 and index >= len(batches[passed]):
        index, passed = index - len(batches[passed]), passed + 1
    return batches[passed:], index


def _for_numpy(frame: pl.DataFrame) -> pl.DataFrame:
    """NumPy can view only a column that is in one piece."""
    scattered = [each.rechunk() for each in frame.iter_columns() if each.n_chunks() > 1 and each.dtype == pl.Array]
    return frame.with_columns(scattered) if scattered else frame
