"""An engine that plans each action and runs none."""

from typing import Any, NoReturn

from kubereduce.capture.broadcast import Blob
from kubereduce.engine.actions.engine import Engine
from kubereduce.engine.planning import plan, sizing
from kubereduce.engine.planning.explaining import Explanation
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.passes import store_only_what_is_new
from kubereduce.engine.planning.planner import stages_for
from kubereduce.engine.protocol import tasks


class ResultNeeded(BaseException):
    """`main` cannot go on. No Exception, so that it lets this pass."""


class ExplainingEngine(Engine):
    def __init__(self, explanation: Explanation, *parts: Any) -> None:
        super().__init__(*parts)
        self.explanation = explanation

    def cache(self, node: plan.Node, label: str) -> plan.Node:
        if isinstance(node, plan.Cached):
            return node
        *stages, last = self._plan(store_only_what_is_new(node, label), "cache", tasks.Cache(), label)
        self.explanation.add(stages)
        origins = sizing.origins(plan.in_order(node))
        # How many pairs it will hold is not known, so it is taken to be as large as its input.
        pairs = sum(origins.values()) // sizing.PAIR_BYTES
        return plan.Cached(self.next_id(), (), (), last.tasks, pairs, origins, label=label)

    def write(self, node: plan.Node, options: plan.WriteOptions, label: str) -> None:
        self._writes.planned(options)
        self.explanation.add(self._plan(node, "write", tasks.Count(), label))

    def write_errors(self) -> None:
        pass

    def collect(self, node: plan.Node, limit: int | None, label: str) -> NoReturn:
        self._stop_after(node, "collect" if limit is None else "take", tasks.Collect(limit), label)

    def blocks(self, node: plan.Node, label: str) -> NoReturn:
        self._stop_after(node, "collect", tasks.Collect(), label)

    def count(self, node: plan.Node, label: str) -> NoReturn:
        self._stop_after(node, "count", tasks.Count(), label)

    def partials(self, node: plan.Node, folding: Blob, label: str) -> NoReturn:
        self._stop_after(node, "fold", tasks.Fold(folding.id, ""), label)

    def _stop_after(self, node: plan.Node, name: str, sink: Any, label: str) -> NoReturn:
        self.explanation.add(self._plan(node, name, sink, label))
        self.explanation.lines.append(f"The plan ends here: main needs the result of {label} to go on.")
        raise ResultNeeded

    def _plan(self, node: plan.Node, name: str, sink: tasks.Sink, label: str) -> list[Stage]:
        return stages_for(node, name, sink, label, self._facts)
