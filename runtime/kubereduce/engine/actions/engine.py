"""The actions of the public API, each as one or more stages."""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from kubereduce.base.callables import Constructor, class_of
from kubereduce.base.context import Counts
from kubereduce.base.errors import UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.capture.blobs import Freezer
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.engine.actions import law_checks
from kubereduce.engine.actions.error_folders import ErrorFolders
from kubereduce.engine.actions.inputs import Inputs, read_counter
from kubereduce.engine.actions.runner import Lasting, Runner
from kubereduce.engine.actions.stages import Stages, StartOver
from kubereduce.engine.actions.writes import StagedWrite, Write, Writes
from kubereduce.engine.planning import binding, plan, sizing
from kubereduce.engine.planning.explaining import Explanation
from kubereduce.engine.planning.graph import Reread, Scan, Stage
from kubereduce.engine.planning.passes import Facts, store_only_what_is_new
from kubereduce.engine.planning.pieces import Branch, Held, SourcePiece
from kubereduce.engine.planning.planner import stages_for
from kubereduce.engine.protocol import tasks
from kubereduce.engine.recovery.journal import Journal
from kubereduce.engine.scheduling.tracker import Tracker
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings
from kubereduce.io.commit import Output
from kubereduce.io.storage.scratch import Scratch

if TYPE_CHECKING:
    from kubereduce.pairs.frame import Frame

_TAKE_GROWTH = 4


class Engine:
    def __init__(
        self,
        stages: Stages,
        freezer: Freezer,
        journal: Journal,
        tracker: Tracker,
        scratch: Scratch,
        settings: Settings,
        output: Output | None,
        keep_pairs: bool,
    ) -> None:
        """With `keep_pairs`, a job that has no output collects what it writes."""
        self._stages = stages
        self._freezer = freezer
        self._journal = journal
        self._tracker = tracker
        self._scratch = scratch
        self._settings = settings
        self._output = output
        self._keep_pairs = keep_pairs
        self._ids = itertools.count()
        self._facts = Facts(settings.partitions, settings.tuning, scratch.is_remote)
        self._lasting = Lasting()
        self._models: WeakKeyDictionary[Any, Blob] = WeakKeyDictionary()  # Workers keep them while `main` does.
        self._inputs = Inputs(
            freezer, journal, scratch, settings, stages.hold, tracker.warn, self._on_workers, stages.reuse
        )
        self._writes = Writes(settings, output, journal, self._on_workers)
        is_kept = not is_for_printing(output.url) if output else keep_pairs and settings.output is None
        self._errors = ErrorFolders(tracker.set_aside, self._writes, tracker.warn, is_kept and not settings.is_trial)
        self.written: list[StagedWrite] = []
        self.kept_pairs: dict[str | None, list[tuple[Any, Any]]] = {}

    @property
    def counters(self) -> Counts:
        return self._tracker.counters

    @property
    def warnings(self) -> list[str]:
        """All so far, for a session to show."""
        self._errors.warn()
        self._tracker.warnings_shown = len(self._tracker.progress.warnings)
        return list(self._tracker.progress.warnings)

    def next_id(self) -> int:
        return next(self._ids)

    def capture(self, value: Any, reuse: bool = True) -> Blob:
        if self._settings.is_session:
            self._freezer.note_callers()
        if self._stages.reuse:
            return self._stages.reuse.capture(value, self._freezer.capture, reuse)
        return self._freezer.capture(value)

    def capture_mapper(self, fn: Any, reuse: bool = True) -> Blob:
        if not class_of(fn):
            return self.capture(fn, reuse)
        self._freezer.note_constants()
        blob = self.capture(Constructor(fn, self._freezer.version_of(fn)), reuse)
        if isinstance(fn, partial):
            self._models[fn] = blob
        return blob

    def broadcast(self, value: Any) -> Broadcast[Any]:
        broadcast = self._freezer.broadcast(value)
        if self._stages.reuse:
            self._stages.reuse.note_broadcast(broadcast, value)
        return broadcast

    def read(self, paths: list[str] | None, format: str | None, options: Mapping[str, Any]) -> plan.Node:
        node, urls = self._inputs.read(self.next_id(), paths, format, options)
        if self._output:
            self._output.check(urls)
        if (errors_to := options.get("errors_to")) is not None:
            self._errors.declare(read_counter(node.id), f"{node.label},", errors_to)
        return node

    def tolerate(self, node: plan.Node, max_errors: int, errors_to: str | None) -> None:
        self._errors.declare(str(node.id), node.label, errors_to)
        self._tracker.set_aside.limits[str(node.id)] = max_errors

    def write_errors(self) -> None:
        """Once `main` has returned."""
        self._errors.warn()
        for node, write in self._errors.contents(self.next_id):
            self._write(node, write, write.folder, f"write {write.folder}/")

    def pairs(self, pairs: Iterable[Any], label: str) -> plan.Node:
        return self._inputs.pairs(self.next_id(), pairs, label)

    def columns(self, frame: "Frame", label: str) -> plan.Node:
        return self._inputs.columns(self.next_id(), frame, label)

    def explain(self, node: plan.Node) -> str:
        from kubereduce.engine.actions.inspecting import Inspector  # A run's coordinator does without the translator.

        explanation = Explanation(Inspector(self._freezer.blobs, self._settings.vectorize), self._settings.tuning)
        explanation.add(stages_for(node, "collect", tasks.Collect(), "", self._facts))
        return "\n".join(explanation.lines[:-1])  # Less the action, which is yet to be chosen.

    def cache(self, node: plan.Node, label: str) -> plan.Node:
        if isinstance(node, plan.Cached):
            return node
        with self._stages.action():
            last, products = self._prepare(store_only_what_is_new(node, label), "cache", tasks.Cache(), label)
        parts: list[Held] = []
        count = pairs = 0
        for flow in last.flows:
            origin = flow.origin
            assert isinstance(origin, Scan | Reread)
            parts += binding.parts_of(origin, products)
            if isinstance(origin, Reread):
                count, pairs = count + len(parts[-1].objects), pairs + products[origin.stage].pairs
            elif isinstance(origin.node, plan.Cached):
                count, pairs = count + origin.node.tasks, pairs + origin.node.pairs
        origins = sizing.origins(plan.in_order(node))
        cached = plan.Cached(self.next_id(), (), tuple(parts), count, pairs, origins, label=label)
        self._errors.note_cache(cached, node)
        return cached

    def collect(self, node: plan.Node, limit: int | None, label: str) -> list[tuple[Any, Any]]:
        with self._stages.action():
            if limit is None:
                return self._load(self._run(node, "collect", tasks.Collect(), label).held)
            stage, branches = self._bound(node, "take", tasks.Collect(limit), label)
            pairs: list[tuple[Any, Any]] = []
            start, count = 0, 1
            while len(pairs) < limit and start < sum(len(branch.pieces) for branch in branches):
                stage = replace(stage, sink=tasks.Collect(limit - len(pairs)))
                pairs += self._load(self._stages.run(stage, branches, slice(start, start + count)).held)
                start, count = start + count, count * _TAKE_GROWTH
            return pairs[:limit]

    def blocks(self, node: plan.Node, label: str) -> list[bytes]:
        with self._stages.action():
            return list(self._read(self._run(node, "collect", tasks.CountedBlocks(), label).held))

    def count(self, node: plan.Node, label: str) -> int:
        if isinstance(node, plan.Cached):
            return node.pairs
        with self._stages.action():
            return self._run(node, "count", tasks.Count(), label).pairs

    def partials(self, node: plan.Node, folding: Blob, label: str) -> list[Any]:
        tuning = self._settings.tuning
        with self._stages.action():
            product = self._run(node, "fold", tasks.Fold(folding.id, str(self.next_id())), label)
            unchecked = law_checks.left_to_merging(product.results)
            for level in itertools.count():
                objects = [stored for stored in product.held.objects if stored.size]
                too_large = sum(stored.size for stored in objects) > tuning.merge_bytes
                if len(objects) <= (2 if too_large or unchecked else max(tuning.merge_width, 2)):
                    break
                width = 4 if too_large else max(tuning.merge_width, 2)
                pieces = [binding.pairs_piece(objects[at : at + width]) for at in range(0, len(objects), width)]
                sink = tasks.Fold(folding.id, f"merge-{product.held.objects[0].name}", of_partials=True)
                merging = Stage(f"merge {level}", "merge", (), sink, label)
                product = self._stages.run(merging, [Branch(pieces, needs=(product.held,))])
            return [value for _, value in self._load(product.held)]

    def write(self, node: plan.Node, options: plan.WriteOptions, label: str) -> None:
        with self._writes.replacing(options.name) if self._settings.is_session else nullcontext():
            self._write(node, write := self._writes.planned(options), options.name, label)
        self._errors.note_write(write.folder, node)

    def _write(self, node: plan.Node, write: Write, name: str | None, label: str) -> None:
        if self._settings.is_trial and self._settings.output != STANDARD_OUTPUT:
            self.count(node, label)
        elif self._output or self._settings.output == STANDARD_OUTPUT:
            with self._stages.action():
                staged, _ = self._stage(node, write, label, keep_pairs=False)
            self.written = [*(each for each in self.written if each.folder != staged.folder), staged]
        elif self._settings.is_session:
            raise UsageError("this session has nowhere to write: open it with kr.session(output=...)")
        elif not self._keep_pairs:
            raise UsageError("the program writes output, but the job has none: set spec.output.path")
        elif write.is_chosen:  # The parts go with the scratch folder: they are made only to find what would fail.
            with self._stages.action():
                self.kept_pairs[name] = self._load(self._stage(node, write, label, keep_pairs=True)[1])
        else:
            self.kept_pairs[name] = self.collect(node, None, label)

    def _stage(self, node: plan.Node, write: Write, label: str, keep_pairs: bool) -> tuple[StagedWrite, Held]:
        product = self._run(node, "write", self._writes.sink(write, self._scratch.url("parts"), keep_pairs), label)
        return self._writes.finished(write, [result.part for result in product.results if result.part]), product.held

    def _prepare(self, node: plan.Node, name: str, sink: tasks.Sink, label: str) -> tuple[Stage, binding.Products]:
        return Runner(self._stages, self._facts, self._lasting).prepare(partial(stages_for, node, name, sink, label))

    def _bound(self, node: plan.Node, name: str, sink: tasks.Sink, label: str) -> tuple[Stage, list[Branch]]:
        """An action's last stage, ready to run."""
        stage, products = self._prepare(node, name, sink, label)
        return stage, [binding.branch_of(flow, products) for flow in stage.flows]

    def _run(self, node: plan.Node, name: str, sink: tasks.Sink, label: str) -> binding.Product:
        return self._stages.run(*self._bound(node, name, sink, label))

    def _on_workers(self, function: Callable[[Any, Any], Any], items: list[Any]) -> list[Any]:
        """Work of a format's own, such as finding the row boundaries of a large CSV file."""
        calls = [pickle.dumps((function, item)) for item in items]
        branch = Branch([SourcePiece(partial(tasks.Call, call), call, 0) for call in calls])
        product = self._stages.run(Stage("scan", "scan", (), tasks.Collect()), [branch])
        return [value for _, value in self._load(product.held)]

    def _load(self, held: Held) -> list[tuple[Any, Any]]:
        return [pair for block in self._read(held) for pair in zip(*pickle.loads(block), strict=True)]

    def _read(self, held: Held) -> Iterator[bytes]:
        if any(stored.name in self._journal.past.freed for stored in held.objects):
            raise StartOver
        if not self._settings.is_session:  # It is never replayed.
            self._journal.keep(stored.name for stored in held.objects if stored.inline is None)
        yield from self._scratch.read(stored.extent() for stored in held.objects)
