"""The folders of `errors_to`. Each is written once `main` has returned, and so is committed with the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from kubereduce.base.sizes import MIB
from kubereduce.base.wording import counted
from kubereduce.engine.actions.inputs import read_counter
from kubereduce.engine.actions.writes import Write, Writes
from kubereduce.engine.planning import binding, plan
from kubereduce.engine.planning.pieces import Branch
from kubereduce.engine.scheduling.set_aside import SetAsideBook
from kubereduce.io.commit import checked_folder_name
from kubereduce.io.storage.scratch import Stored

_PART_BYTES = 64 * MIB


@dataclass
class ErrorFolders:
    _book: SetAsideBook
    _writes: Writes
    _warn: Callable[[str], None]
    _is_kept: bool  # Whether there is anywhere to put them. Among printed pairs is no place.
    _steps: list[tuple[str, str, str | None]] = field(default_factory=list)  # Each with its label and folder.
    _planned: dict[str, Write] = field(default_factory=dict)
    _behind_cache: WeakKeyDictionary[plan.Node, set[str]] = field(default_factory=WeakKeyDictionary)
    _behind_write: dict[str, set[str]] = field(default_factory=dict)  # By its folder.
    _ever_written: set[str] = field(default_factory=set)

    def declare(self, step: str, label: str, name: str | None) -> None:
        """Refuses now what is wrong with the folder. Steps may share one."""
        folder = None if name is None else checked_folder_name(name)
        self._steps.append((step, label, folder))
        if folder and folder not in self._planned and self._is_kept:
            self._planned[folder] = self._writes.planned(plan.WriteOptions(folder, "jsonl", None, None, None))
            self._planned[folder].of_errors = True

    def note_cache(self, cached: plan.Node, of: plan.Node) -> None:
        self._behind_cache[cached] = self._behind(of)

    def note_write(self, folder: str, of: plan.Node) -> None:
        """In a session it may replace an earlier one, whose failed records then go too."""
        self._behind_write[folder] = self._behind(of)
        self._ever_written |= self._behind_write[folder]

    def _behind(self, root: plan.Node) -> set[str]:
        """The declared steps that lead up to it."""
        nodes = plan.in_order(root) if self._steps else []
        names = {name for node in nodes for name in (str(node.id), read_counter(node.id))}
        steps = {step for step, _, _ in self._steps if step in names}
        return steps.union(*(self._behind_cache.get(node, ()) for node in nodes))

    def warn(self) -> None:
        for step, label, folder in self._steps:
            if count := sum(piece.count for piece in self._book.pieces(step)):
                fate = f"set aside in {folder}/" if folder in self._planned else "skipped"
                example = self._book.example(step)
                self._warn(
                    f"{counted(count, 'record')} of {label} failed, {fate}"
                    + (f": {example.message}" if example else "")
                )

    def contents(self, next_id: Callable[[], int]) -> Iterator[tuple[plan.Node, Write]]:
        replaced = self._ever_written.difference(*self._behind_write.values())
        for name, write in self._planned.items():
            steps = [step for step, _, folder in self._steps if folder == name and step not in replaced]
            objects = [piece.stored for step in steps for piece in self._book.pieces(step) if piece.stored]
            yield _dataset(next_id(), objects), write


def _dataset(node_id: int, objects: list[Stored]) -> plan.Input:
    parts: list[list[Stored]] = [[]]
    size = 0
    for stored in objects:
        parts += [[]] if size >= len(parts) * _PART_BYTES else []
        parts[-1].append(stored)
        size += stored.size
    branch = Branch(list(map(binding.pairs_piece, parts)))
    return plan.Input(node_id, (), size, lambda: branch, len(parts), is_from_memory=True)
