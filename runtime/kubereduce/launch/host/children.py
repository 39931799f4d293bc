"""Lets a task hand the functions of a script or a notebook to a pool of processes."""

from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

from kubereduce.capture.modules import in_stand_in


def prepare() -> None:
    ForkingPickler.reducer_override = _by_name  # type: ignore[method-assign, assignment]


def _by_name(_: ForkingPickler, item: Any) -> Any:
    """Pickle would look for it in the worker's own `__main__`. A forked child has the stand-in for the script's."""
    is_named = isinstance(item, (FunctionType, type)) or hasattr(type(item), "cache_info")
    return (is_named and in_stand_in(item)) or NotImplemented
