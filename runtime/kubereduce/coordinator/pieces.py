"""A dataset as the tasks that would compute it: pieces of stored data, each followed by steps."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from operator import add, sub

from kubereduce import plan
from kubereduce.protocol.progress import Role
from kubereduce.protocol.tasks import Source, Step
from kubereduce.scratch import Stored
from kubereduce.usercode.broadcast import Blob


class Held:
    """Scratch objects. When the last reference to this goes, they are queued for deletion."""

    def __init__(self, objects: Iterable[Stored | None], released: deque[list[Stored]]) -> None:
        self.objects = [stored for stored in objects if stored]
        weakref.finalize(self, released.append, self.objects)

    def section_sizes(self, count: int) -> list[int]:
        """Over all the objects, each of which has `count` sections."""
        ends = [0] * (count + 1)
        for stored in self.objects:
            ends = list(map(add, ends, stored.bounds))
        return list(map(sub, ends[1:], ends))


@dataclass(slots=True)
class Piece:
    """One task's source. It is built on demand, since a reduce task's names a range of every map task's output."""

    source: Callable[[], Source]
    identity: bytes  # Equal in a replay exactly if the source is.
    size: int
    role: Role = "map"
    rule: int | None = None
    cached: str | None = None
    label: str = ""
    split: str = ""  # The argument that runs only this piece of the input.


@dataclass(frozen=True)
class Branch:
    """Pieces that go through the same steps. Only a union has more than one branch."""

    pieces: list[Piece]
    steps: tuple[Step, ...] = ()
    needs: tuple[Held | Blob, ...] = ()  # Kept alive until the branch has run.
    max_bad_records: tuple[str, int] | None = None  # The counter of its input, and the limit on it.

    def then(self, step: Step, need: Held | Blob) -> Branch:
        return replace(self, steps=(*self.steps, step), needs=(*self.needs, need))


@dataclass(frozen=True, eq=False)
class Input(plan.Node):
    """Files, or pairs from memory."""

    size: int
    branch: Callable[[], Branch]
    tasks: int  # About how many pieces that has, known before they are built.


@dataclass(frozen=True, eq=False)
class Cached(plan.Node):
    held: Held
    pairs: int
    origins: dict[int, int]  # The size of each input that it was computed from, by id.
