"""Refuses a wrong argument at the call that takes it, rather than in a task."""

import inspect
import numbers
from typing import Any

from kubereduce.base.errors import ProgramError
from kubereduce.pairs.rows import brief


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


def whole(name: str, number: Any, least: int, most: int) -> int:
    if not isinstance(number, numbers.Integral) or not least <= int(number) <= most:
        raise ProgramError(f"{name} must be a whole number from {least} to {most}, not {brief(number)}")
    return int(number)


def how_many(action: str, n: Any) -> int:
    if not isinstance(n, numbers.Integral) or int(n) < 0:
        raise ProgramError(f"{action} needs a whole number, 0 or more, not {brief(n)}")
    return min(int(n), 1 << 62)
