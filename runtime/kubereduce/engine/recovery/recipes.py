"""What a task's result depends on, as plain data that is the same in every job that would compute the same.

As in the journal, a task's input is known by the attempts that made it, so old results are never mixed with new ones.
But its functions are known by their fingerprints, and the numbers that a job gives its steps are left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.capture.fingerprint import Fingerprint
from kubereduce.engine.protocol import tasks
from kubereduce.io.storage.scratch import Extent
from kubereduce.io.storage.shelf import is_kept

_LABELS = ("counter", "join")


@dataclass
class KnownCode:
    """A captured function, Grouping or Folding."""

    whole: Fingerprint
    before_shuffle: Fingerprint  # Without the reducer, so that a new one finds the maps done.
    lifted: str = "nothing"  # Of a reducer without a combiner: what may combine its values early, if anything may.
    partitions_itself: bool = False
    is_opted_out: bool = False


@dataclass
class Recipe:
    source: Any = None
    settings: Any = None
    code: list[tuple[str, Fingerprint]] = field(default_factory=list)  # Each with the `counter` of its step.
    labels: list[str] = field(default_factory=list)  # What this job calls the steps, in their results.
    lifted: str = "nothing"
    obstacle: tuple[str, str] | None = None  # The `counter` of a step, and why the result is not to be kept.

    @property
    def essence(self) -> Any:
        return self.source, self.settings, [fingerprint.digest for _, fingerprint in self.code]


def recipe_of(task: tasks.Task, lasting_source: bytes, known: Mapping[str, KnownCode]) -> Recipe:
    """`lasting_source` names input that no task has made: files, or pairs from `main`."""
    describer = _Describer(known)
    recipe, source = describer.recipe, task.source
    if isinstance(source, tasks.ReadSample):
        recipe.source, source = (source.first, source.fraction, source.seed), source.whole
    reading = describer.described(replace(source, split=b"")) if isinstance(source, tasks.ReadSplit) else None
    recipe.source = recipe.source, lasting_source or describer.described(source)
    if isinstance(source, tasks.ReadSplit | tasks.Call) and not lasting_source:
        recipe.obstacle = "", "reuse=False" if reading else ""
    recipe.settings = reading, describer.described(task.steps), describer.described(_general(task.sink, known))
    return recipe


def _general(sink: tasks.Sink, known: Mapping[str, KnownCode]) -> tasks.Sink:
    """Without what its result does not depend on. Partition counts follow the size of the whole input."""
    match sink:
        case tasks.Partition() if sink.width == 1:
            code = known.get(sink.code or "")
            return sink if code and code.partitions_itself else replace(sink, partitions=0)
        case tasks.SortRuns():
            return replace(sink, partitions=0, min_blocks=0)
        case tasks.WritePart():
            return replace(sink, staging="")
    return sink


class _Describer:
    """A field that it does not know counts as it is, which at worst makes a result look new."""

    def __init__(self, known: Mapping[str, KnownCode]) -> None:
        self._known = known
        self.recipe = Recipe()

    def described(self, item: Any) -> Any:
        if type(item) is Extent:
            if not is_kept(item.name):
                self.recipe.obstacle = self.recipe.obstacle or ("", "its input comes from a step that is not kept")
            return item.name, item.start, item.end
        if isinstance(item, Struct):
            return type(item).__name__, [self._field(item, name) for name in item.__struct_fields__]
        return list(map(self.described, item)) if type(item) in (list, tuple) else item

    def _field(self, owner: Struct, name: str) -> Any:
        value, recipe = getattr(owner, name), self.recipe
        if name in _LABELS:
            recipe.labels.append(value)
            return bool(value)
        if type(value) is not str:
            return self.described(value)
        counter = getattr(owner, "counter", "")
        if (code := self._known.get(value)) is None:
            recipe.obstacle = (counter, "its code is not known") if name == "code" else recipe.obstacle
            return value
        if code.is_opted_out:
            recipe.obstacle = counter, "reuse=False"
        if isinstance(owner, tasks.Partition):
            recipe.lifted = code.lifted
        recipe.code.append((counter, code.before_shuffle if isinstance(owner, tasks.Partition) else code.whole))
        return True
