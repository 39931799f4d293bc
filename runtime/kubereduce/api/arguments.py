"""Refuses a wrong argument at the call that takes it, rather than in a task."""

import inspect
import numbers
from typing import Any, TypedDict

from kubereduce.base.callables import class_of
from kubereduce.base.errors import ProgramError
from kubereduce.engine.protocol.tasks import Calls
from kubereduce.pairs.rows import brief


class CallOptions(TypedDict, total=False):
    """The keywords of `map`, for a type checker."""

    max_errors: int
    errors_to: str | None
    concurrency: int
    retries: int
    reuse: bool


def require_callable(**arguments: Any) -> None:
    for name, argument in arguments.items():
        if not callable(argument):
            raise ProgramError(f"{name} must be a function, not {brief(argument)}")


def require_plain_function(**arguments: Any) -> None:
    """What a generator or an `async def` returns would count as true, whatever it meant to say."""
    require_callable(**arguments)
    lazy = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    for name, argument in arguments.items():
        if any(is_lazy(argument) for is_lazy in lazy):
            raise ProgramError(f"{name} must return its result: give a generator or an async def to map")


def require_mapper(fn: Any) -> None:
    require_callable(fn=fn)
    if isinstance(fn, type) and not class_of(fn) and not hasattr(fn, "__iter__"):  # Or each instance is the pairs.
        raise ProgramError(f"the class {fn.__name__} needs a __call__ method, since it is built once and then called")


def checked_calls(max_errors: int, errors_to: str | None, concurrency: int, retries: int) -> Calls | None:
    """None for the defaults."""
    calls = Calls(
        whole("max_errors", max_errors, 0, (1 << 63) - 1),
        errors_to is not None,
        whole("concurrency", concurrency, 1, 100_000),
        whole("retries", retries, 0, 1000),
    )
    return None if calls == Calls() else calls


def whole(name: str, number: Any, least: int, most: int) -> int:
    if not isinstance(number, numbers.Integral) or not least <= int(number) <= most:
        raise ProgramError(f"{name} must be a whole number from {least} to {most}, not {brief(number)}")
    return int(number)


def how_many(action: str, n: Any) -> int:
    if not isinstance(n, numbers.Integral) or int(n) < 0:
        raise ProgramError(f"{action} needs a whole number, 0 or more, not {brief(n)}")
    return min(int(n), 1 << 62)
