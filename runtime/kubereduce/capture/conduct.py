"""What a function can do to the values that pass through it, read from its bytecode and from all that it can reach.

Only what is listed here is known to be harmless. Any other name, import or object makes the function unknown, which is
always safe to assume.
"""

import builtins
import datetime
import decimal
import dis
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from inspect import CO_GENERATOR
from itertools import chain
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from kubereduce.base import context
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.pickling import cell_contents

_IMMUTABLE = SCALAR_TYPES | {re.Pattern, object, slice, range, complex}
_MODULES = {"builtins", "datetime", "decimal", "json", "kubereduce", "math", "re", "zlib"}
_READING = {
    name
    for owner in (*SCALAR_TYPES, tuple, frozenset, re.Pattern, re.Match, math, datetime, decimal.Decimal)
    for name in dir(owner)
    if not name.startswith("_")
} | {"get", "keys", "values", "items", "loads", "dumps", "crc32", "compile", "Decimal"}
_CHANGING = {name for kind in (dict, list, set) for name in dir(kind) if not name.startswith("_")} - _READING
_LAZY = {"enumerate", "filter", "finditer", "map", "reversed", "zip"}  # To read what they return is to change it.
_BUILT_INS = _LAZY | {"abs", "all", "any", "bool", "bytes", "chr", "dict", "divmod", "float", "format", "frozenset"}
_BUILT_INS |= {"hash", "int", "isinstance", "len", "list", "max", "min", "ord", "pow", "range", "repr", "round", "set"}
_BUILT_INS |= {"sorted", "str", "sum", "tuple", *(name for name in dir(builtins) if name.endswith("Error"))}

_UNKNOWN_OPERATION = re.compile("IMPORT_|LOAD_(BUILD_CLASS|NAME)|(STORE|DELETE)_(ATTR|GLOBAL)|DELETE_DEREF")
_OPENING_OPERATION = re.compile("BINARY_(SUBSCR|SLICE)|GET_.*ITER|UNPACK_|MATCH_|CALL_FUNCTION_EX|.*_(EXTEND|UPDATE)")
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_IDLE = _JUMPS | {"NOP", "EXTENDED_ARG"}
_MOST_OBJECTS = 100_000  # Looked at for one function, in each task.


@dataclass
class Conduct:
    gives_one: bool = False  # At most one pair a call, as its last act.
    holds_context: bool = False  # It may yield inside a `with`.
    is_known: bool = True  # If not, all that follows is true.
    has_state: bool = False  # Plain dicts, lists or sets that outlive a call.
    changes: bool = False  # It may change a value in place.
    opens: bool = False  # It may take the items out of a value.
    makes_iterators: bool = False
    counts: bool = False

    @property
    def hands_over(self) -> bool:
        """Whether nothing else can reach what it has yielded, provided that nothing else could reach what it got."""
        return self.gives_one and not self.has_state


def conduct_of(function: Any, state: Iterable[Any]) -> Conduct:
    """Its globals must be in place. `state` is all that it was captured with, as for the classes in its data."""
    conduct = Conduct()
    if type(function) is FunctionType:
        conduct.gives_one, conduct.holds_context = _ending(function.__code__)
    if type(function) is not FunctionType or not _explore(conduct, [function, *state]):
        conduct.is_known = False
        conduct.has_state = conduct.changes = conduct.opens = conduct.makes_iterators = conduct.counts = True
    return conduct


def _explore(conduct: Conduct, pending: list[Any]) -> bool:
    """False at the first thing that is unknown."""
    seen, room = set(), _MOST_OBJECTS
    while pending:
        kind = type(item := pending.pop())
        if kind in _IMMUTABLE or id(item) in seen:
            continue
        seen.add(id(item))
        if kind in (tuple, frozenset, list, set, dict):
            if (room := room - len(item)) < 0:
                return False
            conduct.has_state |= kind not in (tuple, frozenset)
            for items in (item, item.values()) if kind is dict else (item,):
                pending += () if _IMMUTABLE.issuperset(map(type, items)) else items
        elif item is context.count or (kind is ModuleType and item.__name__ in _MODULES):
            conduct.counts |= item.__name__ in ("count", "kubereduce")
        elif kind in (FunctionType, BuiltinFunctionType, type) and item.__module__ in _MODULES:
            if item.__name__ not in (_BUILT_INS if item.__module__ == "builtins" else _READING):
                return False
            conduct.makes_iterators |= item.__name__ in _LAZY
        elif kind is FunctionType and (facts := _facts(item.__code__)):
            conduct.changes |= facts.changes
            conduct.opens |= facts.opens
            conduct.makes_iterators |= facts.makes_iterators
            pending += (item.__globals__.get(name, vars(builtins).get(name)) for name in facts.globals)
            pending += own_values(item)
        else:
            return False
    return True


def own_values(function: FunctionType) -> list[Any]:
    """What it holds apart from its module."""
    cells = chain.from_iterable(map(cell_contents, function.__closure__ or ()))
    named = chain((function.__kwdefaults__ or {}).values(), vars(function).values())
    return [*cells, *(function.__defaults__ or ()), *named]


@dataclass
class _CodeFacts:
    globals: set[str]
    changes: bool = False
    opens: bool = False
    makes_iterators: bool = False


@lru_cache(4096)
def _facts(code: CodeType) -> _CodeFacts | None:
    facts = _CodeFacts(set())
    for instruction in _instructions(code):
        operation, name = instruction.opname, instruction.argval
        if _UNKNOWN_OPERATION.match(operation) or (operation == "STORE_DEREF" and name in code.co_freevars):
            return None
        if operation == "LOAD_GLOBAL":
            facts.globals.add(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            if name not in _READING and name not in _CHANGING:
                return None
            facts.changes |= name in _CHANGING
            facts.opens |= name != "count"
            facts.makes_iterators |= name in _LAZY
        elif operation == "BINARY_OP":
            facts.changes |= instruction.argrepr.endswith("=")
            facts.opens |= instruction.argrepr == "[]"
        facts.changes |= operation in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR")
        facts.opens |= bool(_OPENING_OPERATION.match(operation))
    return facts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@lru_cache(4096)
def _ending(code: CodeType) -> tuple[bool, bool]:
    """`gives_one` and `holds_context`."""
    listed = list(dis.get_instructions(code))
    places = {each.offset: place for place, each in enumerate(listed)}

    def first_act(place: int, idle: set[str]) -> str:
        for _ in listed:  # An idle loop has no act.
            if place == len(listed):
                break
            if (each := listed[place]).opname not in idle:
                return each.opname
            place = places[each.argval] if each.opname in _JUMPS else place + 1
        return ""

    if code.co_flags & CO_GENERATOR:
        idle = _IDLE | {"RESUME", "POP_TOP", "POP_ITER", "LOAD_CONST"}
        acts = {first_act(place + 1, idle) for place, each in enumerate(listed) if each.opname == "YIELD_VALUE"}
        has_with = any(each.opname in ("BEFORE_WITH", "LOAD_SPECIAL") for each in listed)
        return acts <= {"RETURN_VALUE", "RETURN_CONST"}, has_with
    for place, each in enumerate(listed):
        if each.opname not in _IDLE and not each.opname.startswith(("RETURN_", "RERAISE", "RAISE_")):
            after = [place + 1, places[each.argval]] if each.opcode in dis.hasjrel else [place + 1]
            is_short = each.opname == "LOAD_CONST" or (each.opname == "BUILD_LIST" and each.argval <= 1)
            if not is_short and "RETURN_VALUE" in (first_act(start, _IDLE) for start in after):
                return False, False
    return True, False
