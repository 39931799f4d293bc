"""A plan as text."""

from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted
from kubereduce.engine.planning import plan
from kubereduce.engine.planning.graph import Findings, Flow, Fusion, Operation, Reduce, Reread, Scan, Stage
from kubereduce.engine.protocol import tasks

_FLOWS_SHOWN = 8


class Explanation:
    """Numbers the stages of one action after another."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._count = 0
        self._numbers: dict[str, int] = {}

    def add(self, stages: list[Stage]) -> None:
        for stage in stages:
            if isinstance(origin := stage.flows[0].origin, Findings):  # It runs only if the surveys disagree.
                self._numbers[stage.key] = self._numbers[origin.stages[-1]]
                continue
            self._numbers[stage.key] = self._count = self._count + 1
            self.lines.append(f"stage {self._count}: {counted(stage.tasks, 'task')}")
            for number, flow in enumerate(stage.flows[:_FLOWS_SHOWN]):
                self._add_flow(flow, "union with" if number else "from")
            if (hidden := len(stage.flows) - _FLOWS_SHOWN) > 0:
                self._say("union with", f"{hidden:,} more")
            self._say(*_sink(stage))

    def name_of(self, key: str) -> str:
        return f"stage {self._numbers[key]}"

    def _add_flow(self, flow: Flow, verb: str) -> None:
        origin = flow.origin
        assert not isinstance(origin, Findings)
        if isinstance(origin, Reduce):
            self._say(verb, f"the shuffle of {' and '.join(map(self.name_of, origin.stages))}")
            self._say(
                {plan.Shuffle: "reduce", plan.Sort: "merge", plan.Join: "join"}[type(origin.node)], origin.node.label
            )
        else:
            self._say(verb, self._stored(origin))
        for step in flow.steps:
            for number, operation in enumerate(step.operations if isinstance(step, Fusion) else [step]):
                self._add_operation(operation, is_fused=number > 0)

    def _add_operation(self, operation: Operation, is_fused: bool) -> None:
        match node := operation.node:
            case plan.Transform():
                self._say("  fused with" if is_fused else node.how, node.label)
            case plan.MapBatches():
                found = f", in the schema that {self.name_of(operation.after)} finds" if operation.after else ""
                self._say("map_batches", node.label + found)
            case plan.BroadcastJoin():
                assert operation.small and operation.after
                small, scale = self._stored(operation.small), self.name_of(operation.after)
                self._say(
                    "join", f"{node.label}, with {small} in every worker. It is shuffled if {scale} finds it too large"
                )

    def _stored(self, origin: Scan | Reread) -> str:
        if isinstance(origin, Reread):
            return f"the pairs of {self.name_of(origin.stage)}"
        if isinstance(node := origin.node, plan.Input):
            return f"{node.label}: {format_size(node.size)} in {counted(node.tasks, 'split')}"
        return node.label

    def _say(self, verb: str, what: str) -> None:
        self.lines.append(f"  {verb:<15} {what}".rstrip())


def _sink(stage: Stage) -> tuple[str, str]:
    match sink := stage.sink:
        case tasks.Partition() | tasks.SortRuns():
            combiner = f", combined by {stage.label}" if stage.combines else ""
            return stage.name, f"into {counted(sink.partitions, 'partition')}{combiner}"
        case tasks.SurveyColumns():
            return "find schema", f"for {stage.label}" + (", keeping the pairs" if sink.pairs == "keep" else "")
        case tasks.Weigh():
            return "weigh", f"for {stage.label}"
        case _:
            return stage.name, stage.label.removeprefix(f"{stage.name} ") if stage.label != stage.name else ""
