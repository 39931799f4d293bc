"""Runs a plan: every stage whose needs are met, side by side. What no later stage needs is let go at once."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from kubereduce.engine.actions.stages import StageRun, Stages
from kubereduce.engine.planning import binding, plan
from kubereduce.engine.planning.binding import Product
from kubereduce.engine.planning.graph import Findings, Stage
from kubereduce.engine.planning.passes import Facts
from kubereduce.engine.planning.planner import WEIGH
from kubereduce.engine.protocol.tasks import MAX_BROADCAST_BYTES

Planning = Callable[[Facts], list[Stage]]


class Runner:
    def __init__(self, stages: Stages, facts: Facts) -> None:
        self._stages = stages
        self._facts = facts
        self._lasting: WeakKeyDictionary[plan.Node, dict[str, Product]] = WeakKeyDictionary()

    def prepare(self, planning: Planning) -> tuple[Stage, dict[str, Product]]:
        """Runs all of a plan but its last stage. Returns that one, and what it needs."""
        facts = self._facts
        products: dict[str, Product] = {}
        running: dict[StageRun, Stage] = {}
        try:
            while True:
                stages = planning(facts)
                if (side := self._run(stages, products, running)) is None:
                    return stages[-1], products
                facts = replace(facts, too_large=facts.too_large | {side})
        finally:
            for run in running:
                self._stages.end(run)

    def _run(self, stages: list[Stage], products: dict[str, Product], running: dict[StageRun, Stage]) -> int | None:
        """Stops early with the id of a join's side, if that proves too large for this plan."""
        todo = _still_needed(stages, {*products, *(stage.key for stage in running.values())})
        needs = {stage.key: stage.needs for stage in todo}
        users = Counter(key for keys in needs.values() for key in keys)
        blocked = {stage.key: sum(key not in products for key in needs[stage.key]) for stage in todo}
        followers = defaultdict(list)
        for stage in todo:
            for key in needs[stage.key]:
                followers[key].append(stage)
        ready = deque(stage for stage in todo if not blocked[stage.key])
        finished: deque[tuple[Stage, Product]] = deque()
        while blocked[stages[-1].key]:
            while ready:
                stage = ready.popleft()
                if product := self._known(stage, products):
                    finished.append((stage, product))
                else:
                    running[self._stages.start(stage, [binding.branch_of(flow, products) for flow in stage.flows])] = (
                        stage
                    )
                users.subtract(needs[stage.key])
                for key in needs[stage.key]:
                    if not users[key]:
                        del products[key]
            if not finished:
                finished.append(self._next_to_finish(running))
            stage, product = finished.popleft()
            products[stage.key] = product
            if stage.lasts_with:
                self._lasting.setdefault(stage.lasts_with, {})[stage.key] = product
            if stage.key.startswith(WEIGH) and not self._fits_in_a_worker(product):
                return int(stage.key.removeprefix(WEIGH))
            for follower in followers[stage.key]:
                blocked[follower.key] -= 1
                ready += [] if blocked[follower.key] else [follower]
            del product
        return None

    def _next_to_finish(self, running: dict[StageRun, Stage]) -> tuple[Stage, Product]:
        run = self._stages.first_to_end(running)
        return running.pop(run), self._stages.finish(run)

    def _known(self, stage: Stage, products: dict[str, Product]) -> Product | None:
        """Its product, if that takes no task."""
        if stage.lasts_with and (product := self._lasting.get(stage.lasts_with, {}).get(stage.key)):
            return product
        if (
            isinstance(origin := stage.flows[0].origin, Findings)
            and len(found := binding.findings_of(origin, products)) < 2
        ):
            return found[0] if found else Product([], self._stages.hold([]))
        return None

    def _fits_in_a_worker(self, weighed: Product) -> bool:
        size = sum(result.weight for result in weighed.results)
        return 0 < weighed.pairs <= self._facts.tuning.broadcast_pairs and size <= MAX_BROADCAST_BYTES


def _still_needed(stages: list[Stage], begun: set[str]) -> list[Stage]:
    """Those that the last one waits for, directly or not, and the last one itself."""
    wanted, todo = {stages[-1].key}, []
    for stage in reversed(stages):
        if stage.key in wanted and stage.key not in begun:
            wanted.update(stage.needs)
            todo.append(stage)
    return todo[::-1]
