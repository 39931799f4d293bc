"""A map task's output as the sections of one scratch object: a section a partition, or a section a sorted block."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from kubereduce.base.sizes import KIB, MIB
from kubereduce.engine.protocol.tasks import FENCE_BYTES, Bound, Fence
from kubereduce.engine.shuffle.merge import rows_before
from kubereduce.engine.shuffle.order import sort
from kubereduce.engine.shuffle.spill import Span, Spill
from kubereduce.pairs.batch import Batch
from kubereduce.pairs.frame import Frame, Indexes, buffers, coalesce, concat

_CACHED_BYTES, _SHARE_BYTES = 2 * MIB, 128 * KIB


def partitioned(
    batches: Iterable[Batch], partitions: int, assign: Callable[[Frame], Indexes], spill: Spill
) -> Iterator[Iterable[bytes]]:
    """The blocks of each partition, with pairs in the order they came."""
    spilled: list[list[Span]] = [[] for _ in range(partitions)]
    held: defaultdict[int, list[Frame]] = defaultdict(list)
    size = 0

    def released(partition: int) -> Iterable[bytes]:
        return spill.blocks(concat(held.pop(partition), contiguous=False)) if partition in held else ()

    # Pairs are divided while they are still in the CPU's cache, unless that would make tiny shares.
    steps = max(spill.budget // max(_CACHED_BYTES, partitions * _SHARE_BYTES), 1)
    for frame in coalesce(batches, -(-spill.budget // steps)):
        for partition, share in (_divide(frame, assign(frame)) if partitions > 1 else {0: frame}).items():
            held[partition].append(share)
        size += frame.size
        del frame, share
        if size >= spill.budget:
            spill.count, size = spill.count + 1, 0
            for partition in list(held):
                spilled[partition] += spill.write(released(partition))
    for partition, spans in enumerate(spilled):
        yield chain(spill.read(spans), released(partition))


def _divide(frame: Frame, assigned: Indexes) -> dict[int, Frame]:
    counts = np.bincount(assigned)
    if counts[-1] == len(frame):
        return {len(counts) - 1: frame}
    narrow = assigned.astype(np.min_scalar_type(len(counts)))  # NumPy sorts 8 and 16 bits by radix.
    grouped = frame.take(np.argsort(narrow, kind="stable"))
    bounds = pairwise([0, *counts.cumsum().tolist()])
    return {partition: grouped.slice(start, stop) for partition, (start, stop) in enumerate(bounds) if start < stop}


def sorted_runs(
    batches: Iterable[Batch], descending: bool, min_blocks: int, spill: Spill, fences: list[Fence]
) -> Iterator[list[bytes]]:
    """Sorted runs, a block a section. Adds each block's fence to `fences`, the sample that ranges come from."""
    for frame, is_last in buffers(batches, spill.budget):
        spill.count += not is_last
        frame = sort(frame, descending)
        for block in frame.pieces(min(spill.block_bytes, frame.size // min_blocks + 1)):
            first, last = block.rank(0, descending), block.rank(len(block) - 1, descending)
            fences.append(Fence(first[:FENCE_BYTES], last[: FENCE_BYTES + 1], len(block)))
            yield [block.to_bytes()]
        del frame


def within(block: Frame, ordinal: int, low: Bound | None, high: Bound | None, descending: bool) -> Frame:
    """The rows of a sorted block that lie in a range."""

    def position(bound: Bound) -> int:
        return rows_before(block, bound.rank, descending, inclusive=ordinal < bound.block)

    return block.slice(position(low) if low else 0, position(high) if high else len(block)).apart_from(block.size)
