"""Where a row of a table file stands."""

from collections.abc import Callable, Iterator
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    offset: int

    def where(self) -> str:
        return f"{self.name}, row {self.offset + 1}"


def row_places(name: str, rows_before_piece: Callable[[], int], skipped: int, count: int) -> Iterator[Row]:
    first = rows_before_piece() + skipped
    return (Row(name, row) for row in range(first, first + count))
