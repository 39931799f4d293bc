"""A plan: stages as plain data. Each task reads a piece of one flow, and runs its steps into the stage's sink.

Stages name each other by key. A key stays the same when an action is planned again, so what has run is not run twice.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from kubereduce.base.progress import AS_COMBINER
from kubereduce.engine.planning import plan
from kubereduce.engine.protocol.tasks import Fold, Partition, Sink


@dataclass(frozen=True)
class Scan:
    node: plan.Input | plan.Cached
    for_survey: bool = False  # Only as much as shows the schema.


@dataclass(frozen=True)
class Reread:
    """The pairs that a stage has stored: all, or those of one of its flows."""

    stage: str
    flow: int | None = None


@dataclass(frozen=True)
class Reduce:
    """The far side of a shuffle. A join has two."""

    stages: tuple[str, ...]
    node: plan.Exchange


@dataclass(frozen=True)
class Sampled:
    """Some of the pairs of `whole`. Its one stage has counted those in each piece."""

    stages: tuple[str, ...]
    node: plan.Sample
    whole: Scan | Reread


@dataclass(frozen=True)
class Findings:
    """What these surveys have found."""

    stages: tuple[str, ...]


Origin = Scan | Reread | Reduce | Sampled | Findings


@dataclass(frozen=True)
class Operation:
    node: plan.Transform | plan.MapBatches | plan.BroadcastJoin
    flow: int  # Among those of the node. With its id, this names the counts of the step.
    small: Scan | Reread | None = None  # The side that is sent to every worker.
    after: str | None = None  # The stage that surveys its frames, or weighs that side.

    @property
    def counter(self) -> str:
        return f"{self.node.id}.{self.flow}"


@dataclass(frozen=True)
class Fusion:
    """Neighbouring maps, which a worker may call with no batch between them."""

    operations: tuple[Operation, ...]


@dataclass(frozen=True)
class Flow:
    """Only a union has more than one."""

    origin: Origin
    tasks: int  # About how many. Files are not cut until the stage starts.
    steps: tuple[Operation | Fusion, ...] = ()

    @property
    def operations(self) -> list[Operation]:
        return [each for step in self.steps for each in (step.operations if isinstance(step, Fusion) else [step])]

    @property
    def is_stored(self) -> bool:
        """Whether reading it again computes nothing."""
        return not self.steps and isinstance(self.origin, Scan | Reread)


@dataclass(frozen=True)
class Stage:
    key: str
    name: str  # Of its kind, such as `shuffle` or `write`.
    flows: tuple[Flow, ...]
    sink: Sink
    label: str = ""  # Of its sink.
    lasts_with: plan.Node | None = field(default=None, compare=False)  # Later actions on that node take its results.
    combines: bool = False  # Whether the sink calls a function of the program.
    weighs: int | None = None  # The id of a join's side. If that proves too large, the action is planned again.

    @property
    def tasks(self) -> int:
        return sum(flow.tasks for flow in self.flows)

    @property
    def needs(self) -> list[str]:
        keys: list[str] = []
        for flow in self.flows:
            keys += stages_of(flow.origin)
            for operation in flow.operations:
                keys += [*stages_of(operation.small), *filter(None, [operation.after])]
        return list(dict.fromkeys(keys))

    @property
    def labels(self) -> list[str]:
        """What it runs, in order: the program's functions, or else the operation that it serves."""
        labels = []
        for flow in self.flows:
            labels += [flow.origin.node.label] if isinstance(flow.origin, Reduce | Sampled) else []
            labels += [operation.node.label for operation in flow.operations]
        if self.combines or isinstance(self.sink, Fold) or not any(labels):
            labels.append(self.label or self.name)
        return list(filter(None, dict.fromkeys(labels)))

    def labeller(self) -> Callable[[str], str]:
        """From the `counter` of a task's source, step or sink to its label. It keeps no dataset alive."""
        labels = {each.counter: each.node.label for flow in self.flows for each in flow.operations}
        reduced = [flow.origin.node for flow in self.flows if isinstance(flow.origin, Reduce)]
        labels |= {str(node.id): node.label for node in reduced}
        of_sink = self.label + AS_COMBINER if isinstance(self.sink, Partition) else self.label
        return lambda counter: labels.get(counter, of_sink)


def stages_of(origin: Origin | None) -> tuple[str, ...]:
    return (origin.stage,) if isinstance(origin, Reread) else getattr(origin, "stages", ())
