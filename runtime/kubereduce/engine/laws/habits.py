"""What a program's functions were seen to do that lets two right answers differ: drawing, rounding and reordering.

Results alone cannot tell 7 from a rounded 8 or from a miscount, so the code that ran is asked. Taking a function to
have a habit that it lacks costs a missed finding, and the opposite a failed job, so the signs are read generously.
"""

import builtins
import dis
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Flag, auto
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any


class Habit(Flag):
    NONE = 0
    DRAWS = auto()  # Random numbers, or the time.
    CALLS_ROUND = auto()
    CUTS_DIGITS = auto()  # In any other way.
    NARROWS_FLOATS = auto()
    MULTIPLIES = auto()
    SUBTRACTS = auto()
    USES_SETS = auto()
    REORDERS = auto()


_NAMES = {
    Habit.DRAWS: r"_?(random\w*|rng|default_rng|rand\w{0,5}|getrandbits|choices?|integers|shuffle|permutation|uniform)",
    Habit.CUTS_DIGITS: r"a?round_?|rint|quantize|to_integral\w*|floor\w*|ceil|trunc|divmod|prec|Context|localcontext"
    r"|limit_denominator|astype",
    Habit.NARROWS_FLOATS: r"float32|Float32|single|pack",
    Habit.MULTIPLIES: r"mul|multiply|prod|pow|square|dot|outer|exp|log",
    Habit.SUBTRACTS: r"subtract|exp|log",
    Habit.USES_SETS: r"set|frozenset|union|intersection|unique",
    Habit.REORDERS: r"\w*(heap|sort)\w*|len|nlargest|nsmallest|most_common|(arg)?partition|top_k",
}
_OPERATORS = {
    **dict.fromkeys(("//", ">>"), Habit.CUTS_DIGITS),
    **dict.fromkeys(("*", "**", "@"), Habit.MULTIPLIES),
    **dict.fromkeys(("|", "&"), Habit.USES_SETS),
    "-": Habit.SUBTRACTS,
}
_OPCODES = {"BUILD_SET": Habit.USES_SETS, "COMPARE_OP": Habit.REORDERS}
_NUMBER_FORMAT = re.compile(r"\.\d+[efg%]")
_NARROW_DTYPE = re.compile(r"float32|[<=>]?f4")
_DRAWING_MODULES = {"random", "secrets", "uuid"}
_DRAWING_CALL = re.compile(r"Random\..*|urandom|id|(time|monotonic|perf_counter)(_ns)?|\w+\.(now|utcnow|today)")
# These round and sort for reasons of their own: `statistics.mean` is exact, and full of `//`.
_LIBRARIES = sys.stdlib_module_names | {"kubereduce", "numpy", "pandas", "polars"}


class Watcher:
    def __init__(self) -> None:
        self.habits = Habit.NONE

    @contextmanager
    def watching(self) -> Iterator[None]:
        if sys.getprofile():  # A profiler of the program's own cannot be put back.
            self.habits = ~Habit.NONE
            yield
            return
        sys.setprofile(self._note)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _note(self, frame: FrameType, event: str, called: Any) -> None:
        if event not in ("call", "c_call"):
            return
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _DRAWING_MODULES:
            self.habits |= Habit.DRAWS
        elif package not in _LIBRARIES:
            self.habits |= _of_code(frame.f_code) if event == "call" else _of_built_in(called.__qualname__)


@lru_cache(256)
def _of_built_in(name: str) -> Habit:
    """It may have been imported under another name."""
    if _DRAWING_CALL.fullmatch(name):
        return Habit.DRAWS
    return Habit.CALLS_ROUND if name == "round" else _of_name(name.rpartition(".")[2])


def _of_name(name: str) -> Habit:
    return Habit(sum(habit.value for habit, pattern in _NAMES.items() if re.fullmatch(pattern, name)))


@lru_cache(256)
def _of_code(code: CodeType) -> Habit:
    habits = Habit.NONE
    steps = [step for step in dis.get_instructions(code) if step.opname != "PRECALL"]
    for before, step in pairwise(steps):
        if step.opname == "LOAD_GLOBAL" and step.argval == "round":
            habits |= Habit.CALLS_ROUND
        elif step.opcode in dis.hasname or step.opcode in dis.hasfree:
            habits |= _of_name(step.argval)
        elif step.opname == "BINARY_OP":
            habits |= _OPERATORS.get(step.argrepr.removesuffix("="), Habit.NONE)
        elif _cuts_digits(before, step, code):
            habits |= Habit.CUTS_DIGITS
        elif isinstance(step.argval, str) and _NARROW_DTYPE.fullmatch(step.argval):
            habits |= Habit.NARROWS_FLOATS
        habits |= _OPCODES.get(step.opname, Habit.NONE)
    return habits


def _cuts_digits(before: dis.Instruction, step: dis.Instruction, code: CodeType) -> bool:
    """As `.2f` and `int(a * b)` do. `int(text)` does not."""
    if step.opname == "CALL":
        return before.opname == "BINARY_OP" and before.argrepr != "[]" and "int" in code.co_names
    return isinstance(step.argval, str) and bool(_NUMBER_FORMAT.search(step.argval))


@contextmanager
def rounding_suspended() -> Iterator[None]:
    """`round` gives its argument back, in this thread. Answers that then agree differed only by rounding."""
    usual, thread = builtins.round, threading.get_ident()

    def unrounded(number: Any, ndigits: Any = None) -> Any:
        return number if threading.get_ident() == thread else usual(number, ndigits)

    builtins.round = unrounded
    try:
        yield
    finally:
        builtins.round = usual
