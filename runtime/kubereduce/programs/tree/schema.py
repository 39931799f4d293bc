"""What a tree is learnt from, and with which settings."""

from msgspec import Struct

import kubereduce as kr


class Attribute(Struct, frozen=True, omit_defaults=True):
    """A column. It is numeric if `values` is None; otherwise a test on it has one branch a value, in this order."""

    name: str
    values: tuple[str, ...] | None
    float32: bool = False  # Some of its training values had only that precision, so all are compared at it.

    @property
    def branches(self) -> int:
        return 2 if self.values is None else len(self.values)


class Schema(Struct, frozen=True):
    attributes: tuple[Attribute, ...]
    label: str
    classes: tuple[str, ...]
    missing: tuple[str, ...] = ()  # Cells that mean a missing value, besides the usual ones.


class TreeSettings(Struct, frozen=True):
    """The choices that shape a tree. The defaults are J48's."""

    pruned: bool = True
    confidence: float = 0.25
    min_rows: int = 2
    max_depth: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.confidence <= 0.5:
            raise kr.UsageError(f"confidence must be above 0 and at most 0.5, not {self.confidence}")
        if self.min_rows < 1:
            raise kr.UsageError(f"the minimum number of rows must be at least 1, not {self.min_rows}")
        if self.max_depth is not None and self.max_depth < 0:
            raise kr.UsageError(f"the maximum depth cannot be negative, and {self.max_depth} is")


class Problem(Struct, frozen=True):
    """All that a worker must know, besides the rows of a node, to grow and prune beneath it."""

    schema: Schema
    settings: TreeSettings
    training_rows: int
    has_missing: bool
