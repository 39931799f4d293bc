"""Names each step as the program does, for progress, errors, the report and `explain`."""

import inspect
import sys
from typing import Any

from kubereduce.base.tracebacks import is_ours
from kubereduce.base.wording import placed


def label_of(function: Any) -> str:
    """`tokenise (job.py:12)`. One that is not written in Python has the line that passed it."""
    given = getattr(function, "__name__", None)
    function = inspect.unwrap(getattr(function, "func", function))
    name = str(given or getattr(function, "__name__", type(function).__name__)).strip("<>")
    code = getattr(function, "__code__", None) or getattr(getattr(type(function), "__call__", None), "__code__", None)  # noqa: B004
    if code is None:
        return label_here(name)
    return name.strip("_") if is_ours(code.co_filename) else placed(name, code.co_filename, code.co_firstlineno)


def label_for(verb: str, function: Any) -> str:
    """A verb says more than `lambda` does."""
    return label_here(verb) if getattr(function, "__name__", "") == "<lambda>" else label_of(function)


def label_here(name: str) -> str:
    """With the line of the program that is calling us, if there is one."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return name if is_ours(frame.f_code.co_filename) else placed(name, frame.f_code.co_filename, frame.f_lineno)
