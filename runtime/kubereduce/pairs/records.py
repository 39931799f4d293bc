"""Turning columns into a dict for each row."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

_WIDEST_DISPLAY = 200


def dicts(names: Sequence[str], columns: Sequence[Iterable[Any]]) -> list[dict[str, Any]]:
    rows = zip(*columns, strict=True)
    if len(names) > _WIDEST_DISPLAY:
        return list(map(dict, map(zip, repeat(names), rows)))
    return _dict_maker(len(names))(rows, *names)


@lru_cache(maxsize=32)
def _dict_maker(width: int) -> Callable[..., list[dict[str, Any]]]:
    """A dict display takes half the time of `dict(zip(...))`. The source depends on the width alone, never on input."""
    keys = "".join(f"k{index}," for index in range(width))
    cells = "".join(f"v{index}," for index in range(width))
    display = "".join(f"k{index}: v{index}," for index in range(width))
    maker: Callable[..., list[dict[str, Any]]] = eval(f"lambda rows, {keys}: [{{{display}}} for {cells} in rows]")
    return maker
