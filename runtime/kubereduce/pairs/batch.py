"""The unit in which pairs move. Only the user's functions see one record at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import polars as pl


class Batch(Protocol):
    """Consecutive pairs. Each view is built on first use, so a columnar job makes no Python objects."""

    @property
    def keys(self) -> list[Any]: ...

    @property
    def values(self) -> list[Any]:
        """The caller may keep and mutate these: they share nothing mutable with each other or with anything else."""

    def __len__(self) -> int: ...

    def frame(self) -> pl.DataFrame:
        """What `map_batches` receives: `line` for text, a table's own columns, or `key` and `value`."""

    def where(self, index: int) -> str:
        """The file and position of a pair, for an error message; empty if it came from no file."""
