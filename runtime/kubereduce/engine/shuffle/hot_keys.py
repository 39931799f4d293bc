"""Notes the most frequent keys, from counts that grouping has made anyway. Only those few keys are ever decoded."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from kubereduce.base.progress import KeyCounts
from kubereduce.pairs.frame import KEY, Frame, Indexes
from kubereduce.pairs.quoting import quote_key

_CANDIDATES = 32  # Of each frame. A key that is not among them in every frame is counted short.
_LEAST_SHARE = 0.001
_KEY_WIDTH = 400
_SAMPLE, _SLICES = 20_000, 40


class HotKeys:
    def __init__(self) -> None:
        self._pairs = 0
        self._counts: Counter[str] = Counter()

    def counts(self) -> KeyCounts:
        hottest = self._counts.most_common(_CANDIDATES)
        return KeyCounts(self._pairs, {key: count for key, count in hottest if count >= _LEAST_SHARE * self._pairs})

    def add(self, frame: Frame, sizes: Indexes, rows: Indexes | None = None, edges: Iterable[int] = ()) -> None:
        """`sizes` are of groups, and `rows` has a row of `frame` for each, unless that has one row a group."""
        pairs = int(sizes.sum())
        large = np.flatnonzero(sizes >= _LEAST_SHARE * pairs)
        chosen = np.array(sorted({*large[np.argsort(sizes[large])[-_CANDIDATES:]].tolist(), *edges}), np.int64)
        self._pairs += pairs
        if not len(chosen):
            return
        keys = frame.with_table(frame.table[[name for name in frame.table.columns if name.startswith(KEY)]])
        for key, size in zip(keys.take(chosen if rows is None else rows[chosen]).keys, sizes[chosen], strict=True):
            self._counts[quote_key(key, _KEY_WIDTH)] += int(size)
        if len(self._counts) > 16 * _CANDIDATES:
            self._counts = Counter(dict(self._counts.most_common(8 * _CANDIDATES)))

    def passes_over(self, frame: Frame) -> bool:
        """Counting costs most among many rare keys, so a large frame is spared it if a sample finds no other kind."""
        if len(frame) < 10 * _SAMPLE:
            return False
        starts = np.random.default_rng(0).integers(len(frame), size=_SLICES).tolist()  # Picking rows would copy all.
        sample = frame.with_table(pl.concat([frame.table.slice(start, _SAMPLE // _SLICES) for start in starts]))
        if sample.grouped(pl.len())["len"].to_numpy().max() > _LEAST_SHARE * _SAMPLE / 3:
            return False
        self._pairs += len(frame)
        return True

    def add_ranked(self, frame: Frame, ranks: Indexes) -> None:
        """Rows with equal keys have equal `ranks`."""
        sizes = np.bincount(ranks)
        rows = np.zeros(len(sizes), np.int64)
        rows[ranks] = np.arange(len(ranks))
        self.add(frame, sizes, rows)

    def watch_sorted(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The first and last group of a frame always count, since they may be parts of a larger one."""
        for frame in frames:
            starts = frame.group_starts()
            self.add(frame, np.diff(starts, append=len(frame)), starts, (0, len(starts) - 1))
            yield frame
