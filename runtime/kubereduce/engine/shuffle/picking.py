"""Some of a stream's pairs, in columns where they are: a sample, a slice, or the largest."""

from collections.abc import Iterable, Iterator

import numpy as np

from kubereduce.engine.shuffle.order import sort_order
from kubereduce.engine.shuffle.words import Words
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import Rows

_STEP = np.uint64(0x9E3779B97F4A7C15)


def sampled(batches: Iterable[Batch], first: int, fraction: float, seed: int) -> Iterator[Batch]:
    """Each position has its own draw, from SplitMix64. A library's generator might change between versions."""
    origin = _mixed(np.array([seed], np.uint64))
    for batch in batches:
        draws = _mixed(origin + np.arange(first + 1, first + 1 + len(batch), dtype=np.uint64) * _STEP)
        first += len(batch)
        rows = np.flatnonzero((draws >> np.uint64(11)) < fraction * (1 << 53))
        if not len(rows):
            continue
        if isinstance(batch, Frame):
            yield batch.take(rows).apart_from(batch.size)
        else:
            keys, values = (list(map(items.__getitem__, rows.tolist())) for items in (batch.keys, batch.values))
            yield Rows(keys, values)


def _mixed(words: Words) -> Words:
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def sliced(frames: Iterable[Frame], skip: int, length: int) -> Iterator[Frame]:
    for frame in frames:
        if piece := frame.slice(skip, skip + length):
            yield piece.apart_from(frame.size)
        skip, length = max(skip - len(frame), 0), length - len(piece)


def largest(frame: Frame, count: int) -> Frame:
    """The start of its descending sort. Only the rows that the key's first column cannot rule out are sorted."""
    if count < len(frame):
        column = frame.table.get_column(frame.key_columns[0])
        bar = column.top_k(count).sort(nulls_last=False)[:1]
        if not bar.has_nulls():
            frame = frame.take(np.flatnonzero((column >= bar).fill_null(False).to_numpy()))
    return frame.take(sort_order(frame, descending=True)[:count])
