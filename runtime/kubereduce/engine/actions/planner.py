"""Turns a plan into branches. Steps are fused into the task before them; a shuffle runs its map side on the spot."""

import hashlib
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from kubereduce.base.errors import UsageError
from kubereduce.capture.broadcast import Blob
from kubereduce.engine.actions.schemas import Schemas
from kubereduce.engine.actions.stages import Stages, require_few_enough
from kubereduce.engine.planning import broadcast, plan, ranges, sizing
from kubereduce.engine.planning.pieces import Branch, Cached, Held, Input, Piece, cached_branch
from kubereduce.engine.protocol import tasks
from kubereduce.engine.settings import Settings
from kubereduce.io.storage.scratch import Extent

_SORT_BLOCKS_A_RANGE = 8


class Planner:
    def __init__(self, stages: Stages, settings: Settings, weigh: Callable[[Cached], int]) -> None:
        """`weigh` runs `broadcast.weigh` over a dataset, and adds up the answers."""
        self._stages = stages
        self._settings = settings
        self._weigh = weigh
        self._schemas = Schemas(stages)
        self._weights: WeakKeyDictionary[Cached, int] = WeakKeyDictionary()
        self._task_counts: WeakKeyDictionary[plan.Node, int] = WeakKeyDictionary()
        self._join_sides: WeakKeyDictionary[plan.Node, dict[int, Held]] = WeakKeyDictionary()

    def branches(self, node: plan.Node) -> list[Branch]:
        line = []  # Walked, not recursed into, since a loop in the program can make it long.
        while isinstance(node, plan.Transform | plan.MapBatches | plan.Shuffle | plan.Sort):
            line.append(node)
            node = node.parents[0]
        require_few_enough(self._task_count(node))
        branches = self._start(node)
        for each in reversed(line):
            match each:
                case plan.Transform():
                    branches = [
                        branch.then(tasks.Apply(each.how, each.function.id, f"{each.id}.{number}"), each.function)
                        for number, branch in enumerate(branches)
                    ]
                case plan.MapBatches():
                    branches = self._schemas.apply(each, branches)
                case plan.Shuffle():
                    branches = [self._shuffle(each, branches)]
                case plan.Sort():
                    branches = [self._sort(each, branches)]
        return branches

    def cache(self, node: plan.Node, node_id: int) -> Cached:
        if isinstance(node, Cached):
            return node
        results = self._stages.run("cache", self.branches(node), tasks.Cache())
        held = self._stages.hold(result.stored for result in results)
        return Cached(node_id, (), held, sum(result.pairs for result in results), sizing.origins(node))

    def _start(self, node: plan.Node) -> list[Branch]:
        match node:
            case Input():
                return [node.branch()]
            case Cached():
                return [cached_branch(node.held, node.held.objects)]
            case plan.Join():
                return self._join(node)
            case _:
                return [branch for parent in node.parents for branch in self.branches(parent)]

    def _task_count(self, node: plan.Node) -> int:
        """Of the stage that would read `node`, before any work is done for it. A join may have any number."""
        while isinstance(node, plan.Transform | plan.MapBatches):
            node = node.parents[0]
        match node:
            case Input():
                return node.tasks
            case Cached():
                return len(node.held.objects)
            case plan.Join():
                return 1
            case _ if node in self._task_counts:
                return self._task_counts[node]
            case plan.Union():
                count = sum(map(self._task_count, node.parents))
            case _:
                count = getattr(node, "partitions", None) or self._partitions(node)
        return self._task_counts.setdefault(node, count)

    def _partitions(self, node: plan.Node) -> int:
        if self._settings.partitions == 0:
            raise UsageError("partitions must be 1 or more: 0, for no reducer, is for Hadoop Streaming")
        return self._settings.partitions or sizing.partitions(node)

    def _shuffle(self, node: plan.Shuffle, branches: list[Branch]) -> Branch:
        count = node.partitions or self._partitions(node)
        held = self._partition(branches, tasks.Partition(count, node.operation.id, f"{node.id}-combine"))
        code, counter = node.operation.id, str(node.id)
        return _reduce_side(count, [held], lambda extents: tasks.ReadGroups(extents, code, counter), node.operation)

    def _partition(self, branches: list[Branch], sink: tasks.Partition) -> Held:
        results = self._stages.run("shuffle", branches, sink, reducers=sink.partitions)
        return self._stages.hold(result.stored for result in results)

    def _sort(self, node: plan.Sort, branches: list[Branch]) -> Branch:
        count = self._partitions(node)
        sink = tasks.SortRuns(node.descending, min(_SORT_BLOCKS_A_RANGE * (count - 1) + 1, max(count, 128)))
        results = self._stages.run("sort", branches, sink, reducers=count)
        held = self._stages.hold(result.stored for result in results)
        identity = _identity([held], f"sort {count}")
        pieces = [
            Piece(each.source, identity + b"%d" % index, each.size, "reduce")
            for index, each in enumerate(ranges.divide(results, count, node.descending))
        ]
        return Branch(pieces, needs=(held,))

    def _join(self, node: plan.Join) -> list[Branch]:
        sides = list(node.parents)
        small_side = broadcast.candidate(node, self._settings.tuning)
        if small_side is not None:
            small = sides[small_side] = self.cache(sides[small_side], node.id)
            if self._fits_in_a_worker(small):
                extents = [stored.extent() for stored in small.held.objects]
                step = tasks.Lookup(extents, small_side == 0, node.keep_left or node.keep_right, str(node.id))
                return [branch.then(step, small.held) for branch in self.branches(sides[1 - small_side])]
        count = self._partitions(node)
        shuffled = [self._join_side(side, count) for side in sides]
        source = partial(tasks.ReadJoin, keep_left=node.keep_left, keep_right=node.keep_right, join=str(node.id))
        return [_reduce_side(count, shuffled, source, variant=f"{node.keep_left} {node.keep_right}")]

    def _join_side(self, side: plan.Node, count: int) -> Held:
        """A cached side is shuffled once, however many rounds join it."""
        known = self._join_sides.setdefault(side, {}) if isinstance(side, Cached) else {}
        if count not in known:
            known[count] = self._partition(self.branches(side), tasks.Partition(count, None))
        return known[count]

    def _fits_in_a_worker(self, side: Cached) -> bool:
        if not 0 < side.pairs <= self._settings.tuning.broadcast_pairs:
            return False
        if side not in self._weights:
            self._weights[side] = self._weigh(side)
        return self._weights[side] <= broadcast.MAX_BYTES


def _reduce_side(
    count: int, sides: list[Held], source: Callable[..., tasks.Source], code: Blob | None = None, variant: str = ""
) -> Branch:
    """A piece for each partition. `source` is given that partition's extents on each side."""

    def build(partition: int) -> tasks.Source:
        return source(*(_extents(held, partition) for held in sides))

    identity = _identity(sides, f"{code and code.id} {variant}")
    sizes = [sum(each) for each in zip(*(held.section_sizes(count) for held in sides), strict=True)]
    pieces = [Piece(partial(build, index), identity + b"%d" % index, sizes[index], "reduce") for index in range(count)]
    return Branch(pieces, needs=(*sides, *([code] if code else [])))


def _extents(held: Held, partition: int) -> list[Extent]:
    extents = (stored.extent(partition, partition + 1) for stored in held.objects)
    return [extent for extent in extents if extent.start < extent.end]


def _identity(sides: list[Held], variant: str) -> bytes:
    names = [[stored.name for stored in held.objects] for held in sides]
    return hashlib.sha256(repr((names, variant)).encode()).digest()[:12]
