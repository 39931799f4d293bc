"""The names that a function's code uses, with those of the functions inside it."""

import dis
import re
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
# pandas' `query("a > @limit")`, and the SQL of DuckDB and Polars, look for variables in their caller's frame.
_NAME_IN_QUERY = re.compile(r"(?:(?<!\w)@|\b(?:from|join)\s+)(\w+)", re.IGNORECASE)


@dataclass
class Uses:
    globals: dict[str, None] = field(default_factory=dict)  # Read or assigned, in order.
    assigned: set[str] = field(default_factory=set)  # Those of the globals that it assigns.
    names: set[str] = field(default_factory=set)  # All that may name an attribute or a module.
    quoted: dict[str, None] = field(default_factory=dict)  # Names in text that may be a query.
    imports: bool = False
    fields_set: set[str] = field(default_factory=set)  # Attributes that it assigns, other than in a constructor.
    paths_set: list[tuple[str, ...]] = field(default_factory=list)  # `a.b.c = x`, where `a` is a global.


@lru_cache(4096)
def uses_of(code: CodeType) -> Uses:
    uses = Uses()
    _add(code, uses)
    return uses


def _add(code: CodeType, uses: Uses) -> None:
    uses.names.update(code.co_names)
    path: tuple[str, ...] = ()
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation in (*_NAME_LOADS, "STORE_GLOBAL", "DELETE_GLOBAL"):
            uses.globals[name] = None
        if operation == "STORE_GLOBAL":
            uses.assigned.add(name)
        if operation == "STORE_ATTR" and code.co_name not in _CONSTRUCTORS:
            uses.fields_set.add(name)
        if operation == "STORE_ATTR" and path:
            uses.paths_set.append((*path, name))
        if operation == "LOAD_CONST" and type(name) is str:
            uses.quoted |= dict.fromkeys(_NAME_IN_QUERY.findall(name))
        uses.imports |= operation == "IMPORT_NAME"
        if operation in _NAME_LOADS:
            path = (name,)
        elif operation != "EXTENDED_ARG":
            path = (*path, name) if path and operation == "LOAD_ATTR" else ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _add(constant, uses)
