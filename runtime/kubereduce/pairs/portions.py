"""Frames as a model wants them: of one size wherever the input allows, with each array column in one piece."""

from collections.abc import Iterable, Iterator

import polars as pl


class Portions:
    """Of `rows` rows, or with None as the frames come. What is left of one frame waits for the next."""

    def __init__(self, rows: int | None) -> None:
        self._rows = rows
        self._frames: list[pl.DataFrame] = []
        self.waiting = 0  # Rows.
        self.source = 0.0  # The bytes that the latest portion keeps alive.

    def of(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for frame in frames:
            if self._frames and frame.schema != self._frames[0].schema:
                yield from self.rest()
            self._frames.append(frame)
            self.waiting += frame.height
            del frame
            yield from self._cut(self._rows) if self._rows else self.rest()

    def rest(self) -> Iterator[pl.DataFrame]:
        if self._frames:
            self.waiting = 0
            yield _for_numpy(self._joined())

    def _cut(self, rows: int) -> Iterator[pl.DataFrame]:
        if self.waiting < rows:
            return
        whole, self.waiting = self._joined(), self.waiting % rows
        for start in range(0, whole.height - self.waiting, rows):
            yield _for_numpy(whole.slice(start, rows))
        self._frames = [whole.tail(self.waiting)] if self.waiting else []

    def _joined(self) -> pl.DataFrame:
        frames, self._frames = self._frames, []
        self.source = sum(frame.estimated_size() for frame in frames)
        return pl.concat(frames, rechunk=False) if len(frames) > 1 else frames[0]


def _for_numpy(frame: pl.DataFrame) -> pl.DataFrame:
    """NumPy can view only a column that is in one piece."""
    scattered = [each.rechunk() for each in frame.iter_columns() if each.n_chunks() > 1 and each.dtype == pl.Array]
    return frame.with_columns(scattered) if scattered else frame
