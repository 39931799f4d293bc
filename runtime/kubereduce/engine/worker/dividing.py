"""Divides a reduce with very many pairs into ranges of keys before any is sorted, so that workers share the sort."""

import pickle
from collections.abc import Iterator
from itertools import islice, pairwise

from kubereduce.engine.protocol.tasks import Portion
from kubereduce.engine.shuffle.key_ranges import even_bounds, is_below
from kubereduce.engine.worker import pacing
from kubereduce.engine.worker.attempt import Attempt
from kubereduce.io.storage.scratch import Extent
from kubereduce.pairs.frame import Frame

_SAMPLED_EXTENTS = 8


def own_frames(attempt: Attempt, extents: list[Extent]) -> Iterator[Frame]:
    """The pairs of a partition that this task is to reduce. It has none if it leaves them all to portions."""
    blocks = attempt.worker.scratch.read(extents)
    if attempt.task.portion:
        yield from filter(None, (_in_range(Frame.from_bytes(block), attempt.task.portion) for block in blocks))
        return
    for block in islice(blocks, 1):
        first = Frame.from_bytes(block)
        if attempt.may_cut and (ranges := _ranges(attempt, extents, first, len(block))):
            attempt.result.rest = ranges
            return
        yield first
    yield from map(Frame.from_bytes, blocks)


def _ranges(attempt: Attempt, extents: list[Extent], first: Frame, stored: int) -> list[Portion]:
    size, slots = sum(extent.end - extent.start for extent in extents), attempt.task.slots
    if (count := pacing.key_ranges(len(first) * size // stored, size, slots)) < 2:
        return []
    # Whole extents, since a map task may have yielded its keys in order.
    sampled = attempt.worker.scratch.read(extents[:: len(extents) // _SAMPLED_EXTENTS + 1])
    bounds = list(map(pickle.dumps, even_bounds(map(Frame.from_bytes, sampled), count)))
    count = len(bounds) + 1
    each_has = -(-slots // count) if slots > count else 0
    return [Portion(1 / count, *ends, slots=each_has) for ends in pairwise([None, *bounds, None])] if bounds else []


def _in_range(frame: Frame, portion: Portion) -> Frame:
    size = frame.size
    if portion.high:
        frame = frame.with_table(frame.table.filter(is_below(frame, pickle.loads(portion.high))))
    if portion.low and len(frame):
        frame = frame.with_table(frame.table.filter(~is_below(frame, pickle.loads(portion.low))))
    return frame.apart_from(size) if len(frame) else frame
