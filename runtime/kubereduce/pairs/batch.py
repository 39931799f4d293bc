"""The unit in which pairs move. Only the user's functions see one record at a time."""

from typing import Any, Protocol


class Batch(Protocol):
    """Consecutive pairs. Each view is built on first use, so a columnar job makes no Python objects."""

    @property
    def keys(self) -> list[Any]: ...

    @property
    def values(self) -> list[Any]:
        """The caller may keep and mutate these: they share nothing mutable with each other or with anything else."""

    def __len__(self) -> int: ...

    def where(self, index: int) -> str:
        """The file and position of a pair, for an error message; empty if it came from no file."""
