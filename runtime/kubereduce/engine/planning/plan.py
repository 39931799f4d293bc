"""A dataset's recipe: an immutable graph that the public API builds and the coordinator runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from kubereduce.base.context import Counts
from kubereduce.capture.broadcast import Blob, Broadcast


@dataclass(frozen=True, eq=False)
class Node:
    id: int  # In order of creation, so a replay of the program gives the same ids.
    parents: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Transform(Node):
    how: Literal["map", "map_partitions"]
    function: Blob


@dataclass(frozen=True, eq=False)
class MapBatches(Node):
    function: Blob
    declared: Blob | None  # The schema.
    by_file: bool


@dataclass(frozen=True, eq=False)
class Shuffle(Node):
    operation: Blob  # A Grouping or a Folding.
    partitions: int | None


@dataclass(frozen=True, eq=False)
class Sort(Node):
    descending: bool


@dataclass(frozen=True, eq=False)
class Join(Node):
    keep_left: bool
    keep_right: bool


@dataclass(frozen=True, eq=False)
class Union(Node):
    pass


@dataclass(frozen=True)
class WriteOptions:
    """The arguments of `Dataset.write`, not yet checked."""

    name: str | None
    format: str | None
    partition_by: Any
    schema: Any
    csv_guard: bool | None


class Engine(Protocol):
    """What the public API needs of a coordinator. The nodes without parents are its own."""

    @property
    def counters(self) -> Counts: ...

    def next_id(self) -> int: ...

    def capture(self, value: Any) -> Blob: ...

    def broadcast(self, value: Any) -> Broadcast[Any]: ...

    def read(self, paths: list[str] | None, format: str | None, options: Mapping[str, Any]) -> Node: ...

    def pairs(self, pairs: Iterable[Any]) -> Node: ...

    def cache(self, node: Node) -> Node: ...

    def collect(self, node: Node, limit: int | None) -> list[tuple[Any, Any]]: ...

    def count(self, node: Node) -> int: ...

    def partials(self, node: Node, folding: Blob) -> list[Any]:
        """A few partial results, in order, that together cover all values."""

    def write(self, node: Node, options: WriteOptions) -> None: ...
