"""Overlapping requests, whose time goes to waiting."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_REQUESTS = 16


def concurrently(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. A failure cancels the calls that have not begun, and awaits the others."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        return list(pool.map(function, items))


def fetch_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with a bounded number of calls running ahead of their turn."""
    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * MAX_REQUESTS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
