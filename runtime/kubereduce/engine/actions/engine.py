"""The actions of the public API, each as one or more stages."""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from kubereduce.base.context import Counts
from kubereduce.base.errors import UsageError
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.engine.actions import law_checks
from kubereduce.engine.actions.inputs import Inputs
from kubereduce.engine.actions.planner import Planner
from kubereduce.engine.actions.stages import Stages, StartOver
from kubereduce.engine.actions.writes import Write, Writes, Written
from kubereduce.engine.planning import broadcast, plan
from kubereduce.engine.planning.pieces import Branch, Cached, Held, Piece
from kubereduce.engine.protocol import tasks
from kubereduce.engine.recovery import pickles
from kubereduce.engine.scheduling.hub import Hub
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings
from kubereduce.io.commit import Output
from kubereduce.io.storage.scratch import Scratch

_TAKE_GROWTH = 4


class Engine:
    def __init__(self, hub: Hub, scratch: Scratch, settings: Settings, output: Output | None, keep_pairs: bool) -> None:
        """With `keep_pairs`, a job that has no output collects what it writes."""
        self._hub = hub
        self._scratch = scratch
        self._settings = settings
        self._output = output
        self._keep_pairs = keep_pairs
        self._ids = itertools.count()
        self._stages = Stages(hub, settings)
        self._planner = Planner(self._stages, settings, self._weigh)
        self._inputs = Inputs(hub, self._stages, scratch, settings, self._on_workers)
        self._writes = Writes(settings, output, hub.journal, self._on_workers)
        self.written: list[Written] = []
        self.kept_pairs: dict[str | None, list[tuple[Any, Any]]] = {}

    @property
    def counters(self) -> Counts:
        return self._hub.tracker.counters

    def next_id(self) -> int:
        return next(self._ids)

    def capture(self, value: Any) -> Blob:
        return self._hub.blobs.capture(value)

    def broadcast(self, value: Any) -> Broadcast[Any]:
        return self._hub.blobs.broadcast(value)

    def read(self, paths: list[str] | None, format: str | None, options: Mapping[str, Any]) -> plan.Node:
        node, urls = self._inputs.read(self.next_id(), paths, format, options)
        if self._output:
            self._output.check(urls)
        return node

    def pairs(self, pairs: Iterable[Any]) -> plan.Node:
        return self._inputs.pairs(self.next_id(), pairs)

    def cache(self, node: plan.Node) -> plan.Node:
        with self._action():
            return self._planner.cache(node, self.next_id())

    def collect(self, node: plan.Node, limit: int | None) -> list[tuple[Any, Any]]:
        with self._action():
            branches = self._planner.branches(node)
            if limit is None:
                return self._load(self._store("collect", branches, tasks.Collect()))
            pairs: list[tuple[Any, Any]] = []
            start, count = 0, 1
            while len(pairs) < limit and start < sum(len(branch.pieces) for branch in branches):
                sink = tasks.Collect(limit - len(pairs))
                pairs += self._load(self._store("take", branches, sink, slice(start, start + count)))
                start, count = start + count, count * _TAKE_GROWTH
            return pairs[:limit]

    def count(self, node: plan.Node) -> int:
        if isinstance(node, Cached):
            return node.pairs
        with self._action():
            return sum(
                result.pairs for result in self._stages.run("count", self._planner.branches(node), tasks.Count())
            )

    def partials(self, node: plan.Node, folding: Blob) -> list[Any]:
        tuning = self._settings.tuning
        with self._action():
            branches = self._planner.branches(node)
            results = self._stages.run("fold", branches, tasks.Fold(folding.id, str(self.next_id())))
            held = self._stages.hold(result.stored for result in results)
            unchecked = law_checks.left_to_merging(results)
            while True:
                objects = [stored for stored in held.objects if stored.size]
                too_large = sum(stored.size for stored in objects) > tuning.merge_bytes
                if len(objects) <= (2 if too_large or unchecked else max(tuning.merge_width, 2)):
                    return [value for _, value in self._load(held)]
                width = 4 if too_large else max(tuning.merge_width, 2)
                groups = [objects[start : start + width] for start in range(0, len(objects), width)]
                pieces = [
                    Piece(
                        partial(tasks.ReadPairs, [stored.extent() for stored in group]),
                        " ".join(stored.name for stored in group).encode(),
                        sum(stored.size for stored in group),
                    )
                    for group in groups
                ]
                sink = tasks.Fold(folding.id, f"merge-{held.objects[0].name}", of_partials=True)
                held = self._store("merge", [Branch(pieces, needs=(held,))], sink)

    def write(self, node: plan.Node, options: plan.WriteOptions) -> None:
        write = self._writes.planned(options)
        if self._settings.is_trial and self._settings.output != STANDARD_OUTPUT:
            self.count(node)
        elif self._output or self._settings.output == STANDARD_OUTPUT:
            with self._action():
                self.written.append(self._stage(node, write, keep_pairs=False)[0])
        elif not self._keep_pairs:
            raise UsageError("the program writes output, but the job has none: set spec.output.path")
        elif write.is_chosen:  # The parts go with the scratch folder: they are made only to find what would fail.
            with self._action():
                self.kept_pairs[options.name] = self._load(self._stage(node, write, keep_pairs=True)[1])
        else:
            self.kept_pairs[options.name] = self.collect(node, None)

    def _stage(self, node: plan.Node, write: Write, keep_pairs: bool) -> tuple[Written, Held]:
        staging = self._output.staging if self._output else self._scratch.url("parts")
        sink = tasks.WritePart(pickle.dumps((write.format, write.shape)), staging, keep_pairs)
        results = self._stages.run("write", self._planner.branches(node), sink)
        staged = [(result.part.url, pickles.loads(result.part.written)) for result in results if result.part]
        return self._writes.finished(write, staged), self._stages.hold(result.stored for result in results)

    def _on_workers(self, function: Callable[[Any, Any], Any], items: list[Any]) -> list[Any]:
        """Work of a format's own, such as finding the row boundaries of a large CSV file."""
        calls = [pickle.dumps((function, item)) for item in items]
        branch = Branch([Piece(partial(tasks.Call, call), call, 0) for call in calls])
        held = self._stages.hold(result.stored for result in self._stages.run("scan", [branch], tasks.Collect()))
        return [value for _, value in self._load(held)]

    def _weigh(self, side: Cached) -> int:
        code = self.capture(broadcast.weigh)
        step = tasks.Apply("map_partitions", code.id, counter="")
        branches = [branch.then(step, code) for branch in self._planner.branches(side)]
        return sum(size for _, size in self._load(self._store("weigh", branches, tasks.Collect())))

    def _store(self, name: str, branches: list[Branch], sink: tasks.Sink, window: slice | None = None) -> Held:
        return self._stages.hold(result.stored for result in self._stages.run(name, branches, sink, window))

    def _load(self, held: Held) -> list[tuple[Any, Any]]:
        if any(stored.name in self._hub.journal.past.freed for stored in held.objects):
            raise StartOver
        self._hub.journal.keep(stored.name for stored in held.objects if stored.inline is None)
        blocks = self._scratch.read(stored.extent() for stored in held.objects)
        return [pair for block in blocks for pair in zip(*pickle.loads(block), strict=True)]

    @contextmanager
    def _action(self) -> Iterator[None]:
        finished = False
        try:
            yield
            finished = True
        finally:
            self._hub.tracker.ledger.settle(finished)
