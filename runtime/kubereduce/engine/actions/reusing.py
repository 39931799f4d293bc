"""Finds the kept results of a stage's tasks, has the other tasks keep theirs, and says why those must run."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from kubereduce.base.errors import KeptResultLost
from kubereduce.base.wording import encodable, step_name
from kubereduce.capture.sources import digest_of
from kubereduce.engine.planning.graph import Stage
from kubereduce.engine.planning.pieces import SourcePiece
from kubereduce.engine.protocol import tasks
from kubereduce.engine.recovery import kept
from kubereduce.engine.recovery.recipes import Recipe, recipe_of
from kubereduce.engine.recovery.reuse import Reuse
from kubereduce.io.storage import join
from kubereduce.io.storage.scratch import Stored

_PLACE = re.compile(r" \([^()]*:\d+\)")
_CHANGES_SHOWN = 3
_UNMET = {
    kept.RANDOM: "it draws random numbers, and their seed or its place among the tasks has changed",
    kept.CONSTANTS: "its pairs hold an object that is known by its identity",
    kept.SET_ASIDE: "it set records aside, so they are tried again",
    kept.LIFTED: "the earlier reducer combined the values early, which this one does not allow",
}


class _Note(msgspec.Struct):
    """How a stage looked when it last had tasks to run."""

    parts: dict[str, str]
    names: set[str]


@dataclass
class _Lookup:
    keeping: tasks.Keeping
    piece: SourcePiece
    unmet: str = ""
    repartition: tasks.ReadFrames | None = None


class StageReuse:
    def __init__(
        self, reuse: Reuse, stage: Stage, pieces: Sequence[SourcePiece], build: Callable[[int], tasks.Task]
    ) -> None:
        """It asks the folder, so hold no lock."""
        self.results: dict[int, tasks.TaskResult] = {}  # By task.
        self._reuse = reuse
        self._sink = stage.sink
        self._label_of = stage.labeller()
        self._steps = _PLACE.sub("", step_name(stage.labels))
        self._lookups: dict[int, _Lookup] = {}
        self._parts: dict[str, str] = {}
        self._obstacle = ""
        recipes: dict[tuple[str, ...], Recipe] = {}  # One for each flow.
        for index, piece in enumerate(pieces):
            recipe = recipe_of(task := build(index), piece.lasting, reuse.code)
            if recipe.obstacle:
                step, why = recipe.obstacle
                self._obstacle = self._obstacle or (why and f"{self._name_of(step)}: {why}")
                continue
            recipes.setdefault(tuple(recipe.labels), recipe)
            keeping = tasks.Keeping(reuse.name(*recipe.essence), recipe.labels, _conditions(task, recipe))
            self._lookups[index] = _Lookup(keeping, piece)
        for recipe in recipes.values():
            self._note_parts(recipe)
        topic = stage.name, [_PLACE.sub("", label) for label in stage.labels]
        self._note = reuse.shelf.name(("stage", reuse.program, topic, reuse.occurrence(repr(topic))))
        if self._lookups:
            self._look_up()
        self.changed = "; ".join(filter(None, [self._obstacle, self._why_missed()]))

    @property
    def reused(self) -> int:
        return len(self.results) + sum(bool(each.repartition) for each in self._lookups.values())

    def keeps(self, index: int) -> bool:
        return index in self._lookups

    def prepared(self, index: int, task: tasks.Task) -> tasks.Task:
        if (lookup := self._lookups.get(index)) is None:
            return task
        if lookup.repartition:
            assert isinstance(task.sink, tasks.Partition)
            task = tasks.Task(lookup.repartition, [], tasks.Partition(task.sink.partitions, None), task.inline_limit)
        return replace(task, keeping=lookup.keeping)

    def _look_up(self) -> None:
        names = [lookup.keeping.name for lookup in self._lookups.values()]
        self._reuse.announce([*names, self._note])
        for (index, lookup), found in zip(self._lookups.items(), self._reuse.results(names), strict=True):
            if found is None:
                continue
            keeping = lookup.keeping
            if unmet := [name for name, value in found.conditions.items() if keeping.conditions.get(name) != value]:
                lookup.unmet = _UNMET[unmet[0]]
                continue
            result = found.under(keeping.labels)
            if (stored := result.stored) and _has_other_partitions(stored, self._sink):
                lookup.repartition = tasks.ReadFrames([stored.extent()])
                keeping.conditions, keeping.earlier = found.conditions, replace(result, stored=None)
                keeping.divides_anew = True
            else:
                self.results[index] = result
        if isinstance(self._sink, tasks.WritePart) and not self._reuse.looks_only:
            restored = zip(self.results, self._reuse.each(self._restored, self.results.values()), strict=True)
            self.results = {index: result for index, result in restored if result}

    def _restored(self, result: tasks.TaskResult) -> tasks.TaskResult | None:
        """With its files in this job's staging folder. They are verified on the way, so no store can copy them."""
        part, scratch = result.part, self._reuse.scratch
        assert part and part.copy and isinstance(self._sink, tasks.WritePart)
        url = join(self._sink.staging, f"reused-{os.urandom(8).hex()}")
        try:
            for section, file in enumerate(kept.files_of(self._sink, url, part)):
                with scratch.storage.create(file) as target:
                    for block in scratch.read([part.copy.extent(section, section + 1)]):
                        target.write(block)
        except KeptResultLost:
            return None
        return replace(result, part=tasks.StagedPart(url, part.size, part.written))

    def _note_parts(self, recipe: Recipe) -> None:
        settings = digest_of(msgspec.msgpack.encode(recipe.settings))
        found = [(f"{self._steps}: a setting, a read option or the schema", settings)]
        for counter, code in recipe.code:
            found += [(f"{self._name_of(counter)}: {what}", digest) for what, digest in code.parts.items()]
        for what, digest in found:
            self._parts[what] = digest_of(f"{self._parts.get(what)} {digest}".encode())

    def _why_missed(self) -> str:
        missed = [each for index, each in self._lookups.items() if index not in self.results and not each.repartition]
        if not missed:
            return ""
        parts = self._parts | {f"{self._steps}: {what}": it for what, it in self._reuse.surroundings.parts.items()}
        content = self._reuse.read_note(self._note)
        names = {lookup.keeping.name for lookup in self._lookups.values()}
        self._reuse.write_note(self._note, msgspec.msgpack.encode(_Note(parts, names)))
        if unmet := next((each.unmet for each in missed if each.unmet), ""):
            return f"{self._steps}: {unmet}"
        if content is None:
            return f"{self._steps}: no earlier job has run it"
        before = msgspec.msgpack.decode(content, type=_Note)
        if changes := _changes(before.parts, parts):
            return changes
        if not (new := [each.piece for each in missed if each.keeping.name not in before.names]):
            return f"{self._steps}: its results were never finished, or are dropped or damaged"
        where = f", in {len(new):,} splits, first that of" if len(new) > 1 else ", in the split of"
        return f"{self._steps}: its input changed" + (f"{where} {new[0].label}" if new[0].label else "")

    def _name_of(self, counter: str) -> str:
        is_read = counter.startswith("read-")
        return (counter and not is_read and _PLACE.sub("", self._label_of(counter))) or self._steps


def _has_other_partitions(stored: Stored, sink: tasks.Sink) -> bool:
    return isinstance(sink, tasks.Partition) and sink.width == 1 and len(stored.bounds) - 1 != sink.partitions


def _conditions(task: tasks.Task, recipe: Recipe) -> dict[str, str]:
    return {
        kept.RANDOM: digest_of(repr((task.stream, task.shared_states)).encode()),
        kept.CONSTANTS: repr([code.constants for _, code in recipe.code]),
        kept.LIFTED: recipe.lifted,
    }


def _changes(before: dict[str, str], now: dict[str, str]) -> str:
    """Files come first, since a change to one usually brings the others with it."""
    changed = [what for what in now if what in before and before[what] != now[what]]
    changed = changed or [what for what in now | before if (what in before) != (what in now)]
    changed.sort(key=lambda what: not what.endswith(".py`"))
    return encodable("; ".join(f"{what} changed" for what in changed[:_CHANGES_SHOWN]))
