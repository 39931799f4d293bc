"""What kind of thing a program has passed where a function goes."""

import inspect
from functools import partial
from typing import Any, NamedTuple


class Constructor(NamedTuple):
    """A class as it is captured, to be built once in each worker."""

    build: Any
    version: str  # Changes with its code, its arguments and the state that it can reach.


def class_of(given: Any) -> type | None:
    """The class, if its instance is what is to be called. A `partial` gives the constructor its arguments."""
    kind = given.func if isinstance(given, partial) else given
    return kind if isinstance(kind, type) and any("__call__" in vars(base) for base in kind.__mro__) else None


def is_async(given: Any) -> bool:
    """Of a function, of an object that can be called, or of such an object's class."""
    function = given.func if isinstance(given, partial) else given
    candidates = function, (class_of(given) or type(function)).__call__
    return any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in candidates)


class ShellCommand(str):
    """A step that holds one depends on the files that it names."""
