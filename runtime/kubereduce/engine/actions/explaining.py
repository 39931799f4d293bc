"""An engine that plans each action and runs none. With a reuse folder, it goes on with the results that are kept."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from kubereduce.capture.broadcast import Blob
from kubereduce.engine.actions.engine import Engine
from kubereduce.engine.actions.stages import LostResult, WouldRun
from kubereduce.engine.planning import plan, sizing
from kubereduce.engine.planning.explaining import Explanation
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.passes import store_only_what_is_new
from kubereduce.engine.planning.planner import stages_for
from kubereduce.engine.protocol import tasks

T = TypeVar("T")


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
        with suppress(WouldRun):
            return self._kept(node, partial(super().cache, node, label))
        origins = sizing.origins(plan.in_order(node))
        # How many pairs it will hold is not known, so it is taken to be as large as its input.
        pairs = sum(origins.values()) // sizing.PAIR_BYTES
        return plan.Cached(self.next_id(), (), (), last.tasks, pairs, origins, label=label)

    def write(self, node: plan.Node, options: plan.WriteOptions, label: str) -> None:
        sink = self._writes.sink(self._writes.planned(options), "", keep_pairs=False)
        self.explanation.add(self._plan(node, "write", tasks.Count(), label))
        with suppress(WouldRun):
            self._kept(node, partial(self._write_nothing, node, sink, label))

    def write_errors(self) -> None:
        pass

    def collect(self, node: plan.Node, limit: int | None, label: str) -> list[tuple[Any, Any]]:
        self.explanation.add(self._plan(node, "collect" if limit is None else "take", tasks.Collect(limit), label))
        return self._needed(node, label, partial(super().collect, node, limit, label))

    def blocks(self, node: plan.Node, label: str) -> list[bytes]:
        self.explanation.add(self._plan(node, "collect", tasks.Collect(), label))
        return self._needed(node, label, partial(super().blocks, node, label))

    def count(self, node: plan.Node, label: str) -> int:
        self.explanation.add(self._plan(node, "count", tasks.Count(), label))
        return self._needed(node, label, partial(super().count, node, label))

    def partials(self, node: plan.Node, folding: Blob, label: str) -> list[Any]:
        self.explanation.add(self._plan(node, "fold", tasks.Fold(folding.id, ""), label))
        return self._needed(node, label, partial(super().partials, node, folding, label))

    def _needed(self, node: plan.Node, label: str, action: Callable[[], T]) -> T:
        with suppress(WouldRun):
            return self._kept(node, action)
        self.explanation.lines.append(f"The plan ends here: main needs the result of {label} to go on.")
        raise ResultNeeded

    def _kept(self, node: plan.Node, action: Callable[[], T]) -> T:
        """Its result, or WouldRun if that takes a task. It says how far the reuse folder goes."""
        if not self._stages.reuse:
            raise WouldRun
        before = len(self._tracker.stages)
        if all(each.parts for each in plan.in_order(node) if isinstance(each, plan.Cached)):
            with suppress(WouldRun, LostResult):
                result = action()
                self.explanation.add_reuse(self._tracker.stages[before:], is_complete=True)
                return result
        self.explanation.add_reuse(self._tracker.stages[before:], is_complete=False)
        raise WouldRun

    def _write_nothing(self, node: plan.Node, sink: tasks.Sink, label: str) -> None:
        with self._stages.action():
            self._run(node, "write", sink, label)

    def _plan(self, node: plan.Node, name: str, sink: tasks.Sink, label: str) -> list[Stage]:
        return stages_for(node, name, sink, label, self._facts)
