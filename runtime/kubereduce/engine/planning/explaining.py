"""A plan as text."""

from collections.abc import Sequence
from typing import Literal, Protocol

from kubereduce.base.progress import AFTER_THE_INTERPRETER, StageRecord
from kubereduce.base.sizes import format_size
from kubereduce.base.wording import counted, step_name
from kubereduce.engine.planning import merging, plan
from kubereduce.engine.planning.graph import Findings, Flow, Fusion, Operation, Reduce, Reread, Sampled, Scan, Stage
from kubereduce.engine.protocol import tasks
from kubereduce.engine.settings import Tuning

Use = Literal["map", "combine", "reduce"]

_FLOWS_SHOWN = 8


class Functions(Protocol):
    """What is known of a captured function, Grouping or Folding."""

    def obstacle(self, blob_id: str, use: Use) -> str | None:
        """What keeps it out of columns, or else nothing. None if no function of the program has that use."""

    def lifted(self, blob_id: str) -> str:
        """What combines the values of a Grouping that has no combiner, if anything does."""


class Explanation:
    """Numbers the stages of one action after another."""

    def __init__(self, functions: Functions, tuning: Tuning) -> None:
        self._functions = functions
        self._tuning = tuning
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
            self._say(*_sink(stage, self._functions))
            if merging.may_pay(stage.tasks, getattr(stage.sink, "partitions", 0), self._tuning):
                self._say("merge", "in a stage of its own, if the ranges are very many, or small and in a bucket")

    def add_reuse(self, stages: Sequence[StageRecord], is_complete: bool) -> None:
        """Of the stages that an action gets to with kept results alone."""
        self.lines.append("reuse:")
        for stage in stages:
            self._say(f"{stage.reused:,} of {stage.tasks:,} kept", stage.changed or step_name(stage.steps))
        if not is_complete:
            self._say("the rest", "runs again, as far as its input is new")

    def name_of(self, key: str) -> str:
        return f"stage {self._numbers[key]}"

    def _add_flow(self, flow: Flow, verb: str) -> None:
        origin = flow.origin
        assert not isinstance(origin, Findings)
        obstacle = None  # Of the latest step.
        if isinstance(origin, Sampled):
            self._say(verb, self._stored(origin.whole))
            self._say("sample", f"{origin.node.label}, by the positions that {self.name_of(origin.stages[0])} counts")
        elif isinstance(origin, Reduce) and isinstance(origin.node, plan.Repartition):
            self._say(verb, f"the pairs of {self.name_of(origin.stages[0])}, in even parts")
        elif isinstance(origin, Reduce):
            self._say(verb, f"the shuffle of {' and '.join(map(self.name_of, origin.stages))}")
            if isinstance(node := origin.node, plan.Shuffle):
                obstacle = self._functions.obstacle(node.operation.id, "reduce")
            verb = {plan.Shuffle: "reduce", plan.Sort: "merge", plan.Join: "join"}[type(node)]
            self._say(verb, node.label + _mode(obstacle))
        else:
            self._say(verb, self._stored(origin))
            if isinstance(origin, Scan) and isinstance(origin.node, plan.Input) and origin.node.is_from_memory:
                obstacle = "its pairs are Python's objects"
        for step in flow.steps:
            may_be_followed = False
            for operation in step.operations if isinstance(step, Fusion) else [step]:
                obstacle = self._obstacle(operation.node, follows_interpreter=bool(obstacle))
                is_plain = not getattr(operation.node, "calls", None)
                self._add_operation(operation, obstacle, is_fused=may_be_followed and is_plain)
                may_be_followed = is_plain

    def _obstacle(self, node: plan.Node, follows_interpreter: bool) -> str | None:
        if not isinstance(node, plan.Transform):
            return None
        if node.how == "map_partitions":
            return "map_partitions is never translated"
        return self._functions.obstacle(node.function.id, "map") or AFTER_THE_INTERPRETER * follows_interpreter

    def _add_operation(self, operation: Operation, obstacle: str | None, is_fused: bool) -> None:
        match node := operation.node:
            case plan.Transform():
                mode = _mode(obstacle) if node.how == "map" else ""
                self._say("  fused with" if is_fused else node.how, node.label + mode)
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


def _mode(obstacle: str | None) -> str:
    return "" if obstacle is None else f", in the interpreter: {obstacle}" if obstacle else ", in columns"


def _combining(stage: Stage, code: str, functions: Functions) -> str:
    if stage.combines:
        return f", combined by {stage.label}{_mode(functions.obstacle(code, 'combine'))}"
    return f", combined by the reducer's {lifted}" if (lifted := functions.lifted(code)) else ""


def _sink(stage: Stage, functions: Functions) -> tuple[str, str]:
    match sink := stage.sink:
        case tasks.SortRuns(limit=int(limit)):
            return "keep", f"the best {limit:,} of each buffer, for {stage.label}"
        case tasks.CountedBlocks():
            return stage.name, f"for {stage.label}"
        case tasks.Partition() | tasks.SortRuns():
            code = sink.code if isinstance(sink, tasks.Partition) else None
            combining = _combining(stage, code, functions) if code else ""
            return stage.name, f"into {counted(sink.partitions, 'partition')}{combining}"
        case tasks.Fold():
            return stage.name, stage.label + _mode(functions.obstacle(sink.code, "combine"))
        case tasks.SurveyColumns():
            return "find schema", f"for {stage.label}" + (", keeping the pairs" if sink.pairs == "keep" else "")
        case tasks.Weigh():
            return "weigh", f"for {stage.label}"
        case _:
            return stage.name, stage.label.removeprefix(f"{stage.name} ") if stage.label != stage.name else ""
