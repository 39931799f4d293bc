"""A dataset's recipe: an immutable graph that the public API builds, and that passes rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol

from kubereduce.base.context import Counts
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.engine.planning.pieces import Branch, Held
from kubereduce.engine.protocol.tasks import Calls
from kubereduce.io.formats.column_types import Typing

if TYPE_CHECKING:
    from kubereduce.pairs.frame import Frame


@dataclass(frozen=True, eq=False)
class Node:
    id: int  # In order of creation, so a replay of the program gives the same ids.
    parents: tuple[Node, ...]
    label: str = field(default="", kw_only=True)  # In the program's own names, such as `tokenise (job.py:12)`.


@dataclass(frozen=True, eq=False)
class Input(Node):
    """Files, or pairs from memory."""

    size: int
    branch: Callable[[], Branch]
    tasks: int  # About how many pieces that has, known before they are built.
    typing: Typing = "by value"
    is_from_memory: bool = False


@dataclass(frozen=True, eq=False)
class Cached(Node):
    parts: tuple[Held, ...]
    tasks: int
    pairs: int
    origins: dict[int, int]  # The size of each input that it was computed from, by id.


@dataclass(frozen=True, eq=False)
class Transform(Node):
    how: Literal["map", "map_partitions"]
    function: Blob
    calls: Calls | None = None


@dataclass(frozen=True, eq=False)
class MapBatches(Node):
    function: Blob
    declared: Blob | None  # The schema.
    by_file: bool
    batch_size: int | None = None


@dataclass(frozen=True, eq=False)
class Shuffle(Node):
    operation: Blob  # A Grouping or a Folding.
    partitions: int = 0  # 0 until a pass has chosen.
    combiner: str = ""  # The label of what runs before the shuffle.


@dataclass(frozen=True, eq=False)
class Sort(Node):
    descending: bool
    partitions: int = 0
    limit: int | None = None  # Of a descending sort: only so many pairs from its start are needed.


@dataclass(frozen=True, eq=False)
class Repartition(Node):
    partitions: int


@dataclass(frozen=True, eq=False)
class Sample(Node):
    fraction: float
    seed: int


@dataclass(frozen=True, eq=False)
class Join(Node):
    keep_left: bool
    keep_right: bool
    most_right_pairs: int | None = None  # If the right side is the distinct keys of so many.
    partitions: int = 0
    small_side: int | None = None  # The one that looks small enough to send to every worker.


@dataclass(frozen=True, eq=False)
class Union(Node):
    pass


Exchange = Shuffle | Sort | Join | Repartition  # These end a stage, and set the number of tasks in the next.

# Only passes make the nodes below. Each takes the id of the node that it serves.


@dataclass(frozen=True, eq=False)
class Store(Node):
    """Its parent's pairs, computed into scratch storage by a stage of their own."""


@dataclass(frozen=True, eq=False)
class BroadcastJoin(Node):
    """Its parents are the large side, and the small one, which is stored."""

    small_is_left: bool
    keep_large: bool


@dataclass(frozen=True, eq=False)
class Surveyed(Node):
    """Its parent's pairs, once their schema is known."""

    by_file: bool


@dataclass(frozen=True)
class WriteOptions:
    """The arguments of `Dataset.write`, not yet checked."""

    name: str | None
    format: str | None
    partition_by: Any
    schema: Any
    csv_guard: bool | None


class Actions(Protocol):
    """What the public API needs of a coordinator. `label` names the action, or what it calls."""

    @property
    def counters(self) -> Counts: ...

    @property
    def warnings(self) -> list[str]: ...

    def next_id(self) -> int: ...

    def capture(self, value: Any, reuse: bool = True) -> Blob: ...

    def capture_mapper(self, fn: Any, reuse: bool = True) -> Blob:
        """A function, or a class whose instance stands for one."""

    def broadcast(self, value: Any) -> Broadcast[Any]: ...

    def read(self, paths: list[str] | None, format: str | None, options: Mapping[str, Any]) -> Node: ...

    def pairs(self, pairs: Iterable[Any], label: str) -> Node: ...

    def columns(self, frame: Frame, label: str) -> Node: ...

    def tolerate(self, node: Node, max_errors: int, errors_to: str | None) -> None:
        """The map may fail on so many records in all, which go to that folder of the output."""

    def explain(self, node: Node) -> str: ...

    def cache(self, node: Node, label: str) -> Node: ...

    def collect(self, node: Node, limit: int | None, label: str) -> list[tuple[Any, Any]]: ...

    def blocks(self, node: Node, label: str) -> list[bytes]:
        """All pairs, as the bytes of frames."""

    def count(self, node: Node, label: str) -> int: ...

    def partials(self, node: Node, folding: Blob, label: str) -> list[Any]:
        """A few partial results, in order, that together cover all values."""

    def write(self, node: Node, options: WriteOptions, label: str) -> None: ...


def in_order(root: Node) -> list[Node]:
    """Each node once, after its parents. It is walked, not recursed into, since a loop in `main` can make it deep."""
    done: dict[Node, None] = {}
    path = [(root, iter(root.parents))]
    while path:
        parents = path[-1][1]
        if parent := next((each for each in parents if each not in done), None):
            path.append((parent, iter(parent.parents)))
        else:
            done[path.pop()[0]] = None
    return list(done)


def rewritten(root: Node, rule: Callable[[Node], Node]) -> Node:
    """`rule` is given each node with its parents already rewritten."""
    new: dict[Node, Node] = {}
    for node in in_order(root):
        parents = tuple(new[parent] for parent in node.parents)
        new[node] = rule(node if parents == node.parents else replace(node, parents=parents))
    return new[root]
