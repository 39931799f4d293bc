"""The ranges of a sort, chosen from the fences of the sorted sections that its map tasks wrote.

The fences are an exact sample, so the input is computed only once. A bound names a section as well as a key, so a key
that fills many sections is spread over several ranges and still keeps its order.
"""

from bisect import bisect_right
from itertools import count

from kubereduce.engine.planning.pieces import Stretch
from kubereduce.engine.protocol.tasks import Bound, TaskResult


def bounds_of(results: list[TaskResult], partitions: int) -> list[Bound]:
    """Where each range but the first starts."""
    fences = [fence for result in results for fence in result.fences or ()]
    total = sum(fence.pairs for fence in fences)
    bounds: list[Bound] = []
    passed = 0
    for ordinal in sorted(range(len(fences)), key=lambda ordinal: fences[ordinal].first):
        if passed * partitions >= total * (len(bounds) + 1):
            bounds.append(Bound(fences[ordinal].first, ordinal))
        passed += fences[ordinal].pairs
    return bounds


def divide(results: list[TaskResult], bounds: list[Bound]) -> list[list[Stretch]]:
    """For each range, the sections that may hold rows of it."""
    ranges: list[list[Stretch]] = [[] for _ in range(len(bounds) + 1)]
    ordinals = count()
    for result in results:
        for section, fence in enumerate(result.fences or ()):
            assert result.stored
            ordinal = next(ordinals)
            first, last = (bisect_right(bounds, Bound(rank, ordinal)) for rank in (fence.first, fence.last))
            for stretches in ranges[first : last + 1]:
                if stretches and stretches[-1].stored is result.stored and stretches[-1].stop == section:
                    stretches[-1].stop += 1
                else:
                    stretches.append(Stretch(result.stored, section, section + 1, ordinal))
    return ranges
