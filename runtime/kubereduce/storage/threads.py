"""Overlapping requests, whose time goes to waiting."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_REQUESTS = 16


def concurrently(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. A failure cancels the calls that have not begun, and awaits the others."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        return list(pool.map(function, items))
