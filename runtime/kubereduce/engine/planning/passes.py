"""The passes that rewrite a dataset's recipe before it is cut into stages. Each is a pure function of the graph.

Partition counts and the kind of a join decide the order of the output, so they rest on the data alone, and never on the
split size or the workers.
"""

from dataclasses import dataclass, field, replace
from itertools import groupby

from kubereduce.base.errors import UsageError
from kubereduce.engine.planning import plan, sizing
from kubereduce.engine.planning.plan import Cached, Input, Node, rewritten
from kubereduce.engine.settings import Tuning

MAX_STEPS = 64  # In one task. Each takes a few frames of a worker's stack.


@dataclass(frozen=True)
class Facts:
    """All that planning knows beside the graph."""

    partitions: int | None = None  # As the user chose them.
    tuning: Tuning = field(default_factory=Tuning)
    pays_by_request: bool = False  # Whether scratch is in a bucket.
    too_large: frozenset[int] = frozenset()  # Sides of joins that looked small, and were weighed. By id.


def size_shuffles(root: Node, facts: Facts) -> Node:
    """Chooses partition counts, and finds the sides of joins that look small. It must see the graph as it was built."""
    leaves: dict[Node, frozenset[Node]] = {}

    def rule(node: Node) -> Node:
        sides = [leaves[parent] for parent in node.parents] or [frozenset([node])]
        own = sides[0] if len(sides) == 1 else frozenset().union(*sides)
        if isinstance(node, plan.Shuffle | plan.Sort | plan.Join) and not node.partitions:
            if facts.partitions == 0:
                raise UsageError("partitions must be 1 or more: 0, for no reducer, is for Hadoop Streaming")
            node = replace(node, partitions=facts.partitions or sizing.partitions(sizing.size_of(own)))
        if isinstance(node, plan.Join):
            node = replace(node, small_side=_small_side(node, [sizing.size_of(side) for side in sides], facts.tuning))
        leaves[node] = own
        return node

    return rewritten(root, rule)


def _small_side(node: plan.Join, sizes: list[int], tuning: Tuning) -> int | None:
    """It cannot be one whose unmatched pairs are kept."""
    for side, is_kept in ((1, node.keep_right), (0, node.keep_left)):
        small = node.parents[side]
        pairs = small.pairs if isinstance(small, Cached) else node.most_right_pairs if side else None
        size = sizes[side] if pairs is None else sizing.PAIR_BYTES * pairs
        fits = size <= sizing.PAIR_BYTES * tuning.broadcast_pairs
        if fits and not is_kept and sizes[1 - side] >= max(tuning.broadcast_over_bytes, tuning.broadcast_ratio * size):
            return side
    return None


def broadcast_small_sides(root: Node, facts: Facts) -> Node:
    """Such a side is stored and weighed. If it proves too large, the next plan shuffles what was stored."""

    def rule(node: Node) -> Node:
        if not isinstance(node, plan.Join) or node.small_side is None:
            return node
        small, large = _stored(node.parents[node.small_side]), node.parents[1 - node.small_side]
        if small.id in facts.too_large:
            return replace(node, parents=(large, small) if node.small_side else (small, large))
        keep_large = node.keep_left or node.keep_right
        return plan.BroadcastJoin(node.id, (large, small), node.small_side == 0, keep_large, label=node.label)

    return rewritten(root, rule)


def refuse_too_many_tasks(root: Node, facts: Facts) -> Node:
    """Before any stage is spelled out, since a union that doubles in a loop has more flows than would fit."""
    tasks: dict[Node, int] = {}
    for node in plan.in_order(root):
        if isinstance(node, Input | Cached):
            tasks[node] = node.tasks
        elif isinstance(node, plan.Exchange):
            tasks[node] = node.partitions
        else:
            read = node.parents if isinstance(node, plan.Union) else node.parents[:1]
            tasks[node] = sum(tasks[parent] for parent in read)
    sizing.require_few_enough(max(tasks.values()))
    return root


def cut_long_chains(root: Node, facts: Facts) -> Node:
    steps: dict[Node, int] = {}

    def rule(node: Node) -> Node:
        if isinstance(node, plan.Union):
            steps[node] = max(steps.get(parent, 0) for parent in node.parents)
        elif isinstance(node, plan.Transform | plan.MapBatches | plan.BroadcastJoin):
            if steps.get(node.parents[0], 0) >= MAX_STEPS:
                node = replace(node, parents=(_stored(node.parents[0]), *node.parents[1:]))
            steps[node] = steps.get(node.parents[0], 0) + 1
        return node

    return rewritten(root, rule)


def survey_schemas(root: Node, facts: Facts) -> Node:
    """`map_batches` needs one schema for a whole dataset. Text and a single table have one already."""

    def rule(node: Node) -> Node:
        if not isinstance(node, plan.MapBatches) or node.declared:
            return node
        [parent] = node.parents
        if isinstance(parent, Input) and (parent.typing == "one" or (node.by_file and parent.typing == "by file")):
            return node
        return replace(node, parents=(plan.Surveyed(node.id, (parent,), node.by_file, label=node.label),))

    return rewritten(root, rule)


def store_before_sampling(root: Node, facts: Facts) -> Node:
    """A sample goes by position, so its pairs are counted first. No function runs twice for that."""

    def rule(node: Node) -> Node:
        if not isinstance(node, plan.Sample) or isinstance(node.parents[0], Input):
            return node
        return replace(node, parents=(_stored(node.parents[0]),))

    return rewritten(root, rule)


PASSES = (
    size_shuffles,
    broadcast_small_sides,
    refuse_too_many_tasks,
    cut_long_chains,
    survey_schemas,
    store_before_sampling,
)


def store_only_what_is_new(root: Node, label: str) -> Node:
    """For `cache`. The sides of a union that are cached already are not copied, so a loop of both takes linear time."""
    sides: list[Node] = []
    for is_cached, run in groupby(root.parents if isinstance(root, plan.Union) else [root], _is_cached):
        group = tuple(run)
        if is_cached:
            sides += group
        else:
            sides.append(plan.Store(-1 - len(sides), (plan.Union(root.id, group),), label=label))
    return plan.Union(root.id, tuple(sides))


def _is_cached(node: Node) -> bool:
    return isinstance(node, Cached)


def _stored(node: Node) -> Node:
    return node if isinstance(node, Cached | plan.Store) else plan.Store(node.id, (node,))
