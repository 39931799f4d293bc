"""Turning columns into a dict for each row, in half the time of `dict(zip(...))`."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any


def dicts(names: Sequence[str], columns: Sequence[Iterable[Any]]) -> list[dict[str, Any]]:
    match names:
        case [a]:
            return [{a: x} for x in columns[0]]
        case [a, b]:
            return [{a: x, b: y} for x, y in zip(*columns, strict=True)]
        case [a, b, c]:
            return [{a: x, b: y, c: z} for x, y, z in zip(*columns, strict=True)]
        case []:
            return []
    # A copy of a blank row never has to grow. The loops fill it by assigning to their targets.
    columns = [column if isinstance(column, list) else list(column) for column in columns]
    rows = list(map(dict.copy, repeat(dict.fromkeys(names), len(columns[0]))))
    in_fours = len(names) - len(names) % 4
    row: dict[str, Any]
    for start in range(0, in_fours, 4):
        a, b, c, d = names[start : start + 4]
        for row, row[a], row[b], row[c], row[d] in zip(rows, *columns[start : start + 4], strict=True):  # noqa: B007
            pass
    for name, column in zip(names[in_fours:], columns[in_fours:], strict=True):
        for row, row[name] in zip(rows, column, strict=True):  # noqa: B007
            pass
    return rows
