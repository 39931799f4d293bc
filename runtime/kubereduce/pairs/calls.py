"""Frames as a model wants them: of one size wherever the input allows, with each array column in one piece."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from kubereduce.pairs.batch import Batch


@dataclass
class Calls:
    """The frames for some calls in a row. Its length and slices count calls, so no cut changes a frame."""

    table: pl.DataFrame
    rows: int  # For each.
    held_bytes: float  # What the table keeps alive.
    first: Batch  # Its rows come from this batch,
    last: Batch  # up to this one.

    def __len__(self) -> int:
        return max(-(-self.table.height // self.rows), 1)

    def slice(self, start: int, stop: int) -> "Calls":
        return replace(self, table=self.table[start * self.rows : stop * self.rows])

    def frames(self) -> Iterator[pl.DataFrame]:
        return (_for_numpy(self.table.slice(number * self.rows, self.rows)) for number in range(len(self)))


class Batcher:
    """Makes calls of `rows` rows, or with None of the frames as they come. What is left of one waits for the next."""

    def __init__(self, rows: int | None) -> None:
        self._rows = rows
        self._waiting: list[tuple[pl.DataFrame, Batch]] = []
        self._height = 0

    def add(self, frames: Iterable[pl.DataFrame], origin: Batch) -> Iterator[Calls]:
        for frame in frames:
            if self._waiting and frame.schema != self._waiting[0][0].schema:
                yield from self.rest()
            self._waiting.append((frame, origin))
            self._height += frame.height
            del frame
            if self._height >= (self._rows or 0):
                yield self._take(leaving=self._height % self._rows if self._rows else 0)

    def rest(self) -> Iterator[Calls]:
        if self._waiting:
            yield self._take(leaving=0)

    def _take(self, leaving: int) -> Calls:
        frames, origins = zip(*self._waiting, strict=True)
        whole = pl.concat(frames, rechunk=False) if len(frames) > 1 else frames[0]
        self._waiting, self._height = [(whole.tail(leaving), origins[-1])] if leaving else [], leaving
        held_bytes = sum(frame.estimated_size() for frame in frames)
        rows = self._rows or max(whole.height, 1)
        return Calls(whole.head(whole.height - leaving), rows, held_bytes, origins[0], origins[-1])


def _for_numpy(frame: pl.DataFrame) -> pl.DataFrame:
    """NumPy can view only a column that is in one piece."""
    scattered = [each.rechunk() for each in frame.iter_columns() if each.n_chunks() > 1 and each.dtype == pl.Array]
    return frame.with_columns(scattered) if scattered else frame
