"""Overlapping requests, whose time goes to waiting."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from kubereduce.base.sizes import MIB

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_REQUESTS = 16
_AHEAD_BYTES = 24 * MIB


def concurrently(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. A failure cancels the calls that have not begun, and awaits the others."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        return list(pool.map(function, items))


def fetch_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Item], int] = lambda _: 0
) -> Iterator[Result]:
    """Like `map`, with calls running ahead of their turn. Their number is bounded, and so is their items' size."""
    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        ahead: deque[tuple[Future[Result], int]] = deque()
        for item in items:
            ahead.append((pool.submit(function, item), size(item)))
            while len(ahead) > 2 * MAX_REQUESTS or sum(held for _, held in ahead) > _AHEAD_BYTES:
                yield ahead.popleft()[0].result()
        while ahead:
            yield ahead.popleft()[0].result()
