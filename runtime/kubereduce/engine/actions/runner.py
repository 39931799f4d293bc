"""Runs a plan: every stage whose needs are met, side by side. What no later stage needs is let go at once."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from graphlib import TopologicalSorter
from weakref import WeakKeyDictionary

from kubereduce.engine.actions import recombining
from kubereduce.engine.actions.stages import StageRun, Stages
from kubereduce.engine.planning import binding, merging, plan
from kubereduce.engine.planning.binding import Product
from kubereduce.engine.planning.graph import Findings, Stage
from kubereduce.engine.planning.passes import Facts
from kubereduce.engine.protocol.tasks import MAX_BROADCAST_BYTES, TaskResult

Planning = Callable[[Facts], list[Stage]]
Lasting = WeakKeyDictionary[plan.Node, dict[str, Product]]  # What later actions on a node may take, by stage.


class Runner:
    """Of one action."""

    def __init__(self, stages: Stages, facts: Facts, lasting: Lasting) -> None:
        self._stages = stages
        self._facts = facts
        self._lasting = lasting
        self._products: dict[str, Product] = {}
        self._running: dict[StageRun, Stage] = {}
        self._newer: dict[StageRun, list[TaskResult]] = {}  # The map results that a recombination leaves as they are.

    def prepare(self, planning: Planning) -> tuple[Stage, dict[str, Product]]:
        """Runs all of a plan but its last stage. Returns that one, and what it needs."""
        try:
            while (side := self._run(stages := planning(self._facts))) is not None:
                self._facts = replace(self._facts, too_large=self._facts.too_large | {side})
            return stages[-1], self._products
        finally:
            for run in self._running:
                self._stages.end(run)

    def _run(self, stages: list[Stage]) -> int | None:
        """Stops early with the id of a join's side, if that proves too large for this plan."""
        begun = {stage.key for stage in self._running.values()}  # By an earlier plan.
        todo = _still_needed(stages, {*self._products, *begun})
        users = Counter(key for stage in todo.values() for key in stage.needs)
        order = TopologicalSorter[str]({key: [] for key in begun})
        for stage in todo.values():
            order.add(stage.key, *(key for key in stage.needs if key not in self._products))
        order.prepare()
        known: deque[tuple[Stage, Product]] = deque()
        while stages[-1].key not in (ready := order.get_ready()):
            for stage in filter(None, map(todo.get, ready)):
                known += self._start(stage)
                self._let_go(stage.needs, users)
            stage = self._keep(*(known.popleft() if known else self._next_to_finish()))
            if stage.weighs is not None and not self._fits_in_a_worker(self._products[stage.key]):
                return stage.weighs
            order.done(stage.key)
        return None

    def _start(self, stage: Stage) -> list[tuple[Stage, Product]]:
        """Returns it with its product, if that takes no task."""
        if stage.lasts_with and (product := self._lasting.get(stage.lasts_with, {}).get(stage.key)):
            return [(stage, product)]
        origin = stage.flows[0].origin
        if isinstance(origin, Findings) and len(found := binding.findings_of(origin, self._products)) < 2:
            return [(stage, found[0] if found else Product([], self._stages.hold([])))]
        branches = [binding.branch_of(flow, self._products) for flow in stage.flows]
        stage = merging.within_bounds(stage, branches, self._facts.tuning)
        self._running[self._stages.start(stage, branches)] = stage
        return []

    def _let_go(self, used: list[str], users: Counter[str]) -> None:
        users.subtract(used)
        for key in used:
            if not users[key]:
                del self._products[key]

    def _next_to_finish(self) -> tuple[Stage, Product]:
        """A stage with a merge level has not finished until that has. The level takes its key and its place."""
        while True:
            run = self._stages.first_to_end(self._running)
            stage, product = self._running.pop(run), self._stages.finish(run)
            if (newer := self._newer.pop(run, None)) is not None:
                results = [*product.results, *newer]
                product = Product([results], self._stages.hold(result.stored for result in results))
            elif again := recombining.plan(self._stages.reuse, stage, product, self._facts.tuning):
                run = self._stages.start(again.stage, again.branches)
                self._running[run], self._newer[run] = again.stage, again.newer
                continue
            if not (level := merging.level_after(stage, product, self._facts)):
                return stage, product
            self._running[self._stages.start(*level)] = level[0]

    def _keep(self, stage: Stage, product: Product) -> Stage:
        self._products[stage.key] = product
        if stage.lasts_with:
            self._lasting.setdefault(stage.lasts_with, {})[stage.key] = product
        return stage

    def _fits_in_a_worker(self, weighed: Product) -> bool:
        size = sum(result.weight for result in weighed.results)
        return 0 < weighed.pairs <= self._facts.tuning.broadcast_pairs and size <= MAX_BROADCAST_BYTES


def _still_needed(stages: list[Stage], begun: set[str]) -> dict[str, Stage]:
    """Those that the last one waits for, directly or not, and the last one itself."""
    wanted, todo = {stages[-1].key}, []
    for stage in reversed(stages):
        if stage.key in wanted and stage.key not in begun:
            wanted.update(stage.needs)
            todo.append(stage)
    return {stage.key: stage for stage in reversed(todo)}
