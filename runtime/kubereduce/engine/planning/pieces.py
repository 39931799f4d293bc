"""A dataset as the tasks that would compute it: pieces of stored data, each followed by steps."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import add, sub

from kubereduce.base.progress import Role
from kubereduce.capture.broadcast import Blob
from kubereduce.engine.protocol.tasks import ReadCache, Sections, Source, Step
from kubereduce.io.storage.scratch import Stored


class Held:
    """Scratch objects. When the last reference to this goes, they are queued for deletion."""

    def __init__(self, objects: Iterable[Stored | None], released: deque[list[Stored]]) -> None:
        self.objects = [stored for stored in objects if stored]
        weakref.finalize(self, released.append, self.objects)


@dataclass(slots=True)
class Stretch:
    """The sections of an object from `first` up to `stop`."""

    stored: Stored
    first: int
    stop: int
    number: int = 0  # What the task that reads it calls the first.

    @property
    def size(self) -> int:
        bounds = self.stored.bounds
        return bounds[self.stop] - bounds[self.first]

    def sections(self) -> Sections:
        bounds = self.stored.bounds[self.first : self.stop + 1]
        return Sections(self.stored.extent(self.first, self.stop), self.number, list(map(sub, bounds[1:], bounds)))


def size_of(stretches: Iterable[Stretch]) -> int:
    return sum(stretch.size for stretch in stretches)


def section_sizes(objects: Iterable[Stored], count: int) -> list[int]:
    """Over all the objects, each of which has `count` sections."""
    ends = [0] * (count + 1)
    for stored in objects:
        ends = list(map(add, ends, stored.bounds))
    return list(map(sub, ends[1:], ends))


@dataclass(slots=True)
class SourcePiece:
    """One task's source. It is built on demand, since a reduce task's names a range of every map task's output."""

    source: Callable[[], Source]
    identity: bytes  # Equal in a replay exactly if the source is.
    size: int
    role: Role = "map"
    rule: int | None = None
    cached: str | None = None
    label: str = ""
    split: str = ""  # The argument that runs only this piece of the input.
    lasting: bytes = b""  # Of input that no task has made: equal in another job only if the pairs are.


@dataclass(frozen=True)
class Branch:
    """Pieces that go through the same steps. Only a union has more than one branch."""

    pieces: list[SourcePiece]
    steps: tuple[Step, ...] = ()
    needs: tuple[Held | Blob, ...] = ()  # Kept alive until the branch has run.
    max_bad_records: tuple[str, int] | None = None  # The counter of its input, and the limit on it.
    for_survey: Callable[[], Branch] | None = None  # Of files: as much of them as shows their schema.


def cached_branch(held: tuple[Held, ...], objects: Iterable[Stored]) -> Branch:
    """The pairs in the first section of each of these objects, which `held` keeps alive."""
    pieces = [
        SourcePiece(partial(ReadCache, each.extent(0, 1)), each.name.encode(), each.size, cached=each.name)
        for each in objects
    ]
    return Branch(pieces, needs=held)
