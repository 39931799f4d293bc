"""The merge level, which keeps a shuffle's cost from growing as maps times partitions.

The partitions are cut into bands of neighbours. A merge task reads one band of some neighbouring map tasks, in one
request each, and stores it by partition. So a reducer reads a range of a few merge tasks, still in input order.

It is planned from the map tasks' results alone, so a replay plans the same.
"""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from operator import ne

import msgspec

from kubereduce.base.sizes import KIB, MIB
from kubereduce.engine.planning import ranges
from kubereduce.engine.planning.binding import Product
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.passes import Facts
from kubereduce.engine.planning.pieces import Branch, SourcePiece, Stretch, section_sizes, size_of
from kubereduce.engine.protocol.tasks import Merge, Partition, ReadBand, SortRuns
from kubereduce.engine.settings import Tuning
from kubereduce.io.storage.scratch import Stored

_SMALL_READ_BYTES = 256 * KIB  # Larger ranges cost less to ask for than to store again.
_RUN_BYTES = 64 * MIB  # About how much input makes one sorted run.
_LEAST_FENCES = 4  # Of a task.
_USUAL_TASKS = 1024  # Requests grow with the root of their number, so beyond it tasks grow instead,
_MOST_GROWTH = 16  # up to this factor.
_MOST_READS = 1024  # Of a task.

Band = tuple[ReadBand, list[Stretch]]  # What its tasks have in common, and what they read between them.


def within_bounds(stage: Stage, branches: list[Branch], tuning: Tuning) -> Stage:
    """If its tasks would report too many sections, they store fewer and wider ones, which only a merge can divide."""
    tasks = max(sum(len(branch.pieces) for branch in branches), 1)
    match sink := stage.sink:
        case Partition() if tasks * sink.partitions > tuning.most_offsets:
            sink = msgspec.structs.replace(sink, width=math.ceil(sink.partitions / tuning.wide_sections))
        case SortRuns():
            runs = max(tasks, sum(piece.size for branch in branches for piece in branch.pieces) // _RUN_BYTES)
            if runs * sink.min_blocks > tuning.most_fences:
                sink = msgspec.structs.replace(sink, sections=max(tuning.most_fences // tasks, _LEAST_FENCES))
    return replace(stage, sink=sink)


def level_after(stage: Stage, product: Product, facts: Facts) -> tuple[Stage, list[Branch]] | None:
    """The stage that merges what this one stored, with a branch a band, if that is needed or pays."""
    sink, objects, tuning = stage.sink, product.held.objects, facts.tuning
    if not isinstance(sink, Partition | SortRuns):
        return None
    is_needed = sink.width > 1 if isinstance(sink, Partition) else sink.sections > 0
    if not (is_needed or (facts.pays_by_request and may_pay(len(objects), sink.partitions, tuning))):
        return None
    size = sum(stored.size for stored in objects)
    task_bytes = min(max(size // _USUAL_TASKS, tuning.merge_task_bytes), _MOST_GROWTH * tuning.merge_task_bytes)
    # Merging reads maps * bands ranges, and reducing tasks / bands * partitions. Their sum is least at this.
    count = max(round(math.sqrt(size / task_bytes * sink.partitions / max(len(objects), 1))), 1)
    bands = _of_partitions(sink, objects, count) if isinstance(sink, Partition) else _of_ranges(sink, product, count)
    tasks = [(band, _shares(stretches, task_bytes)) for band, stretches in bands]
    if not is_needed:
        direct = _direct_reads(sink, product)
        merged = sum(_reads(share) + band.partitions for band, shares in tasks for share in shares)
        if direct - merged < tuning.merge_saves_reads or size > direct * _SMALL_READ_BYTES:
            return None
    identity = hashlib.sha256(repr([stored.name for stored in objects]).encode()).digest()[:12]
    branches = [
        Branch([_piece(identity, band, share) for share in shares], needs=(product.held,)) for band, shares in tasks
    ]
    label = f"merge for {stage.label}" if stage.label else "merge"
    return Stage(stage.key, "merge", (), Merge(sink.partitions), label, stage.lasts_with), branches


def may_pay(maps: int, partitions: int, tuning: Tuning) -> bool:
    return maps * partitions - maps - partitions >= tuning.merge_saves_reads


def _of_partitions(sink: Partition, objects: list[Stored], count: int) -> list[Band]:
    width = sink.width
    bands = []
    for first, stop in even_cuts(section_sizes(objects, math.ceil(sink.partitions / width)), count):
        band = ReadBand([], first * width, min(stop * width, sink.partitions) - first * width, is_labelled=width > 1)
        stretches = (Stretch(stored, first, stop, first) for stored in objects)
        bands.append((band, [stretch for stretch in stretches if stretch.size]))
    return bands


def _of_ranges(sink: SortRuns, product: Product, count: int) -> list[Band]:
    results = product.results
    bounds = ranges.bounds_of(results, sink.partitions)
    if sink.sections:
        count = min(count, sink.sections // 2)  # A section that lies in two bands is read twice.
        # If few tasks had pairs, there may be too few fences. The number of parts must not depend on that.
        bounds += bounds[-1:] * (min(sink.partitions, product.pairs) - 1 - len(bounds))
    cuts = even_cuts([1] * (len(bounds) + 1), count)
    edges = [None, *bounds, None]
    divided = ranges.divide(results, [bounds[first - 1] for first, _ in cuts[1:]])
    return [
        (ReadBand([], first, stop - first, edges=edges[first : stop + 1], descending=sink.descending), stretches)
        for (first, stop), stretches in zip(cuts, divided, strict=True)
    ]


def _direct_reads(sink: Partition | SortRuns, product: Product) -> int:
    """The requests that reducers would make with no merge."""
    if isinstance(sink, SortRuns):
        return sum(map(_reads, ranges.divide(product.results, ranges.bounds_of(product.results, sink.partitions))))
    return sum(sum(map(ne, each.bounds, each.bounds[1:])) for each in product.held.objects if each.inline is None)


def _reads(stretches: Iterable[Stretch]) -> int:
    return sum(stretch.stored.inline is None for stretch in stretches)


def _shares(stretches: list[Stretch], task_bytes: int) -> list[list[Stretch]]:
    """Of one band, for each of its tasks. Each band is cut for itself, since sorted input fills it from few maps."""
    weights = [max(stretch.size, task_bytes / _MOST_READS) for stretch in stretches]
    return [stretches[first:stop] for first, stop in even_cuts(weights, round(sum(weights) / task_bytes))]


def even_cuts(weights: list[int] | list[float], count: int) -> list[tuple[int, int]]:
    """At least one run of neighbours and at most `count`, of about equal weight."""
    ends: list[float] = list(accumulate(weights))
    inner = {bisect_left(ends, ends[-1] * number / count) + 1 for number in range(1, count)}
    return list(pairwise([0, *sorted(inner - {len(ends)}), len(ends)]))


def _piece(identity: bytes, band: ReadBand, share: list[Stretch]) -> SourcePiece:
    source: Callable[[], ReadBand] = partial(_source, band, share)
    return SourcePiece(
        source, identity + b"%d %d %d" % (band.first, band.partitions, len(share)), size_of(share), "reduce"
    )


def _source(band: ReadBand, share: list[Stretch]) -> ReadBand:
    return msgspec.structs.replace(band, sections=[stretch.sections() for stretch in share])
