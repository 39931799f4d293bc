"""From a dataset and a sink to a graph of stages, by pure functions: rewrite the recipe, cut it at shuffles, fuse."""

from dataclasses import replace
from itertools import groupby

from kubereduce.engine.planning import passes, plan
from kubereduce.engine.planning.graph import Findings, Flow, Fusion, Operation, Reduce, Reread, Sampled, Scan, Stage
from kubereduce.engine.protocol import tasks

RESULT = "result"  # The key of a plan's last stage.

_SORT_BLOCKS_A_RANGE = 8

Flows = tuple[Flow, ...]


def stages_for(root: plan.Node, name: str, sink: tasks.Sink, label: str, facts: passes.Facts) -> list[Stage]:
    """Each comes after those that it needs. The last one runs the pairs of `root` into `sink`."""
    for rewrite in passes.PASSES:
        root = rewrite(root, facts)
    return [fuse_maps(stage) for stage in cut_into_stages(root, name, sink, label)]


def fuse_maps(stage: Stage) -> Stage:
    def fused(flow: Flow) -> Flow:
        steps: list[Operation | Fusion] = []
        for is_map, run in groupby(flow.operations, lambda each: getattr(each.node, "how", None) == "map"):
            operations = tuple(run)
            steps += [Fusion(operations)] if is_map and len(operations) > 1 else operations
        return replace(flow, steps=tuple(steps))

    return replace(stage, flows=tuple(map(fused, stage.flows)))


def cut_into_stages(root: plan.Node, name: str, sink: tasks.Sink, label: str) -> list[Stage]:
    cutter = _Cutter()
    for node in plan.in_order(root):
        cutter.flows[node] = cutter.flows_of(node)
    return [*cutter.stages.values(), Stage(RESULT, name, cutter.flows[root], sink, label)]


class _Cutter:
    def __init__(self) -> None:
        self.flows: dict[plan.Node, Flows] = {}
        self.stages: dict[str, Stage] = {}
        self._surveys: dict[plan.Node, str] = {}

    def flows_of(self, node: plan.Node) -> Flows:
        sides = [self.flows[parent] for parent in node.parents]
        match node:
            case plan.Input() | plan.Cached():
                return (Flow(Scan(node), node.tasks),)
            case plan.Transform() | plan.MapBatches():
                return _followed_by(sides[0], Operation(node, 0, after=self._surveys.get(node.parents[0])))
            case plan.BroadcastJoin():
                return _followed_by(sides[0], self._look_up(node, sides[1]))
            case plan.Store():
                stage = self._add(Stage(f"cache {node.id}", "cache", sides[0], tasks.Cache(), node.label))
                return (Flow(Reread(stage.key), stage.tasks),)
            case plan.Shuffle() | plan.Sort() | plan.Join() | plan.Repartition():
                keys = [self._add(_map_side(node, *side)).key for side in zip(node.parents, sides, strict=True)]
                return (Flow(Reduce(tuple(keys), node), node.partitions),)
            case plan.Sample():
                return (self._sample(node, *sides[0]),)
            case plan.Surveyed():
                return self._survey(node, sides[0])
            case _:
                return tuple(flow for side in sides for flow in side)

    def _add(self, stage: Stage) -> Stage:
        return self.stages.setdefault(stage.key, stage)

    def _look_up(self, node: plan.BroadcastJoin, flows: Flows) -> Operation:
        small, origin = node.parents[1], flows[0].origin
        assert isinstance(origin, Scan | Reread)
        lasts_with = small if isinstance(small, plan.Cached) else None
        weighing = Stage(f"weigh {small.id}", "weigh", flows, tasks.Weigh(), node.label, lasts_with, weighs=small.id)
        return Operation(node, 0, origin, self._add(weighing).key)

    def _sample(self, node: plan.Sample, flow: Flow) -> Flow:
        """A stage that stores pairs has counted them too."""
        origin = flow.origin
        assert isinstance(origin, Scan | Reread)
        if isinstance(origin, Reread):
            return Flow(Sampled((origin.stage,), node, origin), flow.tasks)
        counting = Stage(f"count {origin.node.id}", "count", (flow,), tasks.Count(), f"for {node.label}", origin.node)
        return Flow(Sampled((self._add(counting).key,), node, origin), flow.tasks)

    def _survey(self, node: plan.Surveyed, flows: Flows) -> Flows:
        """Tables show their schema in their first rows, and other stored data in all. Pairs that have to be computed
        are stored as they are surveyed, and the function then reads them back."""
        [parent] = node.parents
        stored = tuple(_for_survey(flow) for flow in flows if flow.is_stored)
        computed = tuple(flow for flow in flows if not flow.is_stored)
        leaves = [flow.origin.node for flow in stored if isinstance(flow.origin, Scan)]
        lasts_with = leaves[0] if len(leaves) == len(flows) else None
        key = f"schema {node.by_file} {[leaf.id for leaf in leaves] if lasts_with else parent.id}"
        surveys = [
            self._add(Stage(f"{key} {sink.pairs}", "schema", alike, sink, node.label, lasts_with)).key
            for alike, sink in (
                (stored, tasks.SurveyColumns("drop", node.by_file)),
                (computed, tasks.SurveyColumns("keep", node.by_file, isinstance(parent, plan.MapBatches))),
            )
            if alike
        ]
        merging = (Flow(Findings(tuple(surveys)), 1),)
        self._add(Stage(key, "schema", merging, tasks.SurveyColumns("merge", node.by_file), node.label, lasts_with))
        self._surveys[node] = key
        numbers = iter(range(len(computed)))
        return tuple(flow if flow.is_stored else Flow(Reread(surveys[-1], next(numbers)), flow.tasks) for flow in flows)


def _followed_by(flows: Flows, operation: Operation) -> Flows:
    return tuple(
        Flow(flow.origin, flow.tasks, (*flow.steps, replace(operation, flow=number)))
        for number, flow in enumerate(flows)
    )


def _map_side(node: plan.Exchange, parent: plan.Node, flows: Flows) -> Stage:
    count = node.partitions
    match node:
        case plan.Shuffle():
            partition = tasks.Partition(count, node.operation.id, f"{node.id}-combine")
            label = node.combiner or node.label
            return Stage(f"shuffle {node.id}", "shuffle", flows, partition, label, combines=bool(node.combiner))
        case plan.Sort():
            blocks = min(_SORT_BLOCKS_A_RANGE * (count - 1) + 1, max(count, 128))
            runs = tasks.SortRuns(node.descending, blocks, count, limit=node.limit)
            return Stage(f"sort {node.id}", "sort", flows, runs, node.label)
        case plan.Repartition():
            return Stage(f"store {node.id}", "store", flows, tasks.CountedBlocks(), node.label)
        case plan.Join():  # A cached side is shuffled once, however many rounds join it.
            key, lasts_with = (
                f"side {type(parent).__name__} {parent.id} {count}",
                parent if isinstance(parent, plan.Cached) else None,
            )
            return Stage(key, "shuffle", flows, tasks.Partition(count, None), node.label, lasts_with)


def _for_survey(flow: Flow) -> Flow:
    return replace(flow, origin=replace(flow.origin, for_survey=True)) if isinstance(flow.origin, Scan) else flow
