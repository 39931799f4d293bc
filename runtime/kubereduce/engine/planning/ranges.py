"""The ranges of a sort, chosen from the fences of the sorted blocks that its map tasks wrote.

The fences are an exact sample, so the input is computed only once. A bound names a block as well as a key, so a key
that fills many blocks is spread over several ranges and still keeps its order.
"""

from bisect import bisect_right
from dataclasses import dataclass, field

from kubereduce.engine.protocol.tasks import Bound, Fence, ReadRange, TaskResult
from kubereduce.io.storage.scratch import Stored


@dataclass
class Range:
    low: Bound | None
    high: Bound | None
    descending: bool
    ordinals: list[int] = field(default_factory=list)
    spans: list[tuple[Stored, int, int]] = field(default_factory=list)  # Of consecutive sections.

    def add(self, ordinal: int, stored: Stored, section: int) -> None:
        self.ordinals.append(ordinal)
        first = section
        if self.spans and self.spans[-1][0] is stored and self.spans[-1][2] == section:
            first = self.spans.pop()[1]
        self.spans.append((stored, first, section + 1))

    @property
    def size(self) -> int:
        return sum(stored.bounds[stop] - stored.bounds[first] for stored, first, stop in self.spans)

    def source(self) -> ReadRange:
        extents = [stored.extent(first, stop) for stored, first, stop in self.spans]
        return ReadRange(extents, self.ordinals, self.low, self.high, self.descending)


def divide(results: list[TaskResult], partitions: int, descending: bool) -> list[Range]:
    blocks = [
        (result.stored, section, fence)
        for result in results
        if result.stored
        for section, fence in enumerate(result.fences or ())
    ]
    bounds = _bounds([fence for _, _, fence in blocks], partitions)
    ranges = [Range(low, high, descending) for low, high in zip([None, *bounds], [*bounds, None], strict=True)]
    for ordinal, (stored, section, fence) in enumerate(blocks):
        first, last = (bisect_right(bounds, Bound(rank, ordinal)) for rank in (fence.first, fence.last))
        for each in ranges[first : last + 1]:
            each.add(ordinal, stored, section)
    return ranges


def _bounds(fences: list[Fence], partitions: int) -> list[Bound]:
    total = sum(fence.pairs for fence in fences)
    bounds: list[Bound] = []
    passed = 0
    for bound, pairs in sorted((Bound(fence.first, ordinal), fence.pairs) for ordinal, fence in enumerate(fences)):
        if passed * partitions >= total * (len(bounds) + 1):
            bounds.append(bound)
        passed += pairs
    return bounds
