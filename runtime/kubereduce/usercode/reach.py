"""The state that a function can reach: globals and class attributes of the user's modules, as they stand now.

All of it is copied to each task. Two kinds of value stay behind, and the worker uses those of its own import: what
cannot be pickled, and a helper's large data. That is right only while `main` has not changed them, which is checked.
"""

import enum
import hashlib
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from kubereduce.errors import ProgramError
from kubereduce.sizes import MIB
from kubereduce.usercode.bytecode import uses_of
from kubereduce.usercode.constants import Constants
from kubereduce.usercode.modules import Modules, Namespace, functions_in, functions_of
from kubereduce.usercode.pickling import submodules
from kubereduce.usercode.survey import Survey, survey

Owner = Namespace | type

_LARGE_BYTES = MIB
_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "attrgetter"}
_ANY_GLOBAL = {"globals", "eval", "exec"}
_ADVICE = "Open connections and files inside the function, in map_partitions, or in a function under functools.cache"


@dataclass
class Binding:
    owner: Owner
    name: str
    value: Any
    survey: Survey
    travels: bool

    @property
    def label(self) -> str:
        return _label(self.owner, self.name)


class ProgramState:
    """A program's modules, and how their import left them."""

    def __init__(self, modules: Modules, constants: Constants) -> None:
        self.modules = modules
        self.constants = constants
        self.in_data: dict[int, Any] = {}  # Classes and functions that pairs may hold, so that any task may call them.
        self.library_settings: list[tuple[Owner, str]] = []
        self._imported: dict[tuple[int, str], tuple[Any, bytes | None]] = {}

    def note_import(self, fresh: Iterable[ModuleType], callers: Iterable[tuple[Any, dict[str, Any]]]) -> None:
        """`fresh` modules have only just been imported. `callers` are the code, with its globals, that runs `main`."""
        fresh = set(fresh)
        for module in self.modules.users:
            classes = [each for each in vars(module).values() if issubclass(type(each), type)]
            for names in [module, *(each for each in classes if each.__module__ == module.__name__)]:
                owner = self.modules.namespace(vars(module)) if names is module else names
                for name, value in list(vars(names).items()):
                    watched = module in fresh and not name.startswith("__") and not _is_code(value)
                    self._imported[id(owner), name] = value, self.survey(value).digest if watched else None
        home = sys.modules.get(self.modules.home)
        functions = functions_of(home) if home and self.modules.is_users(home) else ()
        for code, names in [*callers, *((each.__code__, each.__globals__) for each in functions)]:
            for path in uses_of(code).paths_set if self._names_a_module(code, names) else ():
                self._note_setting(names, path)

    def note_data(self, mentions: Iterable[Any]) -> None:
        for item in mentions:
            if type(item) is not ModuleType and self.modules.defines(item):
                self.in_data[id(getattr(item, "__code__", item))] = item

    def survey(self, value: Any) -> Survey:
        return survey(value, self.modules, self.constants)

    def imported(self, owner: Owner, name: str) -> tuple[Any, bytes | None] | None:
        """The value, and its digest if it was taken."""
        return self._imported.get((id(owner), name))

    @staticmethod
    def _names_a_module(code: Any, names: dict[str, Any]) -> bool:
        return any(isinstance(names.get(name), (ModuleType, type)) for name in code.co_names)

    def _note_setting(self, names: dict[str, Any], path: tuple[str, ...]) -> None:
        """As in `Image.MAX_IMAGE_PIXELS = None`."""
        owner = names.get(path[0])
        for name in path[1:-1]:
            owner = vars(owner).get(name) if isinstance(owner, (ModuleType, type)) else None
        if type(owner) is ModuleType and owner is not sys and not self.modules.is_users(owner):
            self.library_settings.append((self.modules.namespace(vars(owner)), path[-1]))
        elif isinstance(owner, type) and not self.modules.defines(owner):
            self.library_settings.append((owner, path[-1]))


class Reach:
    def __init__(self, state: ProgramState, mentions: Iterable[Any], with_data: bool = True) -> None:
        self._state = state
        self._modules = state.modules
        self._pending = deque(mentions)
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()
        self._assigned: set[str] = set()
        self._holders: list[Owner] = []  # Of these, only the attributes that some code names are reached.
        self._bindings: dict[tuple[int, str], Binding] = {}
        self._optional: set[tuple[int, str]] = set()
        self.functions: list[FunctionType] = []
        self.classes: list[type] = []
        if with_data:
            self._add_data()
        while self._pending or self._bind_attributes():
            self._visit(self._pending.popleft())

    @property
    def bindings(self) -> list[Binding]:
        return list(self._bindings.values())

    @property
    def imports(self) -> list[ModuleType]:
        return submodules(list(self._seen.values()), self._names)

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(binding.survey.digest for binding in self.bindings)).digest()

    def kept_by_workers(self) -> list[Binding]:
        """Those that a worker must have from its own import. Raises if one of them would then differ."""
        kept = []
        for key, binding in self._bindings.items():
            if binding.travels or key in self._optional:
                continue
            owner, problem = binding.owner, binding.survey.problem
            before = self._state.imported(owner, binding.name)
            if binding.name in self._assigned and (before is None or before[0] is None or _is_stand_in(owner)):
                continue  # The task makes its own on first use, as `main` did.
            if _is_stand_in(owner):
                raise ProgramError(f"{binding.label} cannot be sent to the workers: {problem}. {_ADVICE}")
            if before and (before[0] is not binding.value or before[1] not in (None, binding.survey.digest)):
                raise ProgramError(
                    f"main changed {binding.label}, which a task reads, and it cannot be sent to the workers: "
                    f"{problem}. {_ADVICE}"
                )
            kept.append(binding)
        return kept

    def made_on_first_use(self) -> list[Binding]:
        return [
            each
            for each in self.bindings
            if not each.travels and each.name in self._assigned and _is_stand_in(each.owner)
        ]

    def _add_data(self) -> None:
        for item in self._state.in_data.values():
            if isinstance(item, type):
                self._holders += self._users_classes(item)
            else:
                self._pending.append(item)
        for owner, name in self._state.library_settings:
            self._bind(owner, name, optional=True)

    def _visit(self, item: Any) -> None:
        if id(item) in self._seen:
            return
        self._seen[id(item)] = item
        if type(item) is FunctionType:
            self._visit_function(item)
        elif type(item) is ModuleType:
            self._holders += [self._modules.namespace(vars(item))] if self._modules.is_users(item) else []
        else:
            for kind in self._users_classes(item):
                self.classes.append(kind)
                for name in list(vars(kind)):
                    self._bind(kind, name)

    def _visit_function(self, function: FunctionType) -> None:
        namespace = self._modules.namespace(function.__globals__)
        if not self._modules.holds_users_state(namespace):
            return
        self.functions.append(function)
        uses = uses_of(function.__code__)
        self._names |= uses.names
        self._assigned |= uses.assigned
        for name in uses.globals:
            self._bind(namespace, name)
        for name in list(namespace.names) if _ANY_GLOBAL & uses.globals.keys() else ():
            self._bind(namespace, name, optional=True)
        if uses.imports:
            parts = {part for name in uses.names for part in name.split(".")}
            self._pending += [each for each in self._modules.users if each.__name__.rpartition(".")[2] in parts]

    def _bind_attributes(self) -> bool:
        """Whether that led to more code."""
        for holder in self._holders:
            for name in list(_names_of(holder)):
                is_operator = isinstance(holder, type) and name.startswith("__") and name != "__init__"
                if name in self._names or is_operator:
                    self._bind(holder, name)
                elif self._names & _ANY_ATTRIBUTE:
                    self._bind(holder, name, optional=True)
        return bool(self._pending)

    def _bind(self, owner: Owner, name: str, optional: bool = False) -> None:
        key, names = (id(owner), name), _names_of(owner)
        if key in self._bindings:
            self._optional -= set() if optional else {key}
            return
        if name not in names or (optional and name.startswith("__")) or not self._is_state(owner, name, names[name]):
            return
        found = self._state.survey(value := names[name])
        self._bindings[key] = Binding(
            owner, name, value, found, not found.problem and not self._stays(owner, name, found)
        )
        self._optional |= {key} if optional else set()
        self._pending += found.mentions

    def _stays(self, owner: Owner, name: str, found: Survey) -> bool:
        """A helper's model or table is loaded once in each worker, rather than copied for each task."""
        module = owner.name if isinstance(owner, Namespace) else owner.__module__
        before = self._state.imported(owner, name)
        is_as_imported = before is not None and before[1] == found.digest
        return found.size > _LARGE_BYTES and module != self._modules.home and is_as_imported and not found.generators

    def _is_state(self, owner: Owner, name: str, value: Any) -> bool:
        """What Python and metaclasses put in a class is not."""
        if isinstance(owner, Namespace) or not self._modules.defines(owner):
            return name not in ("__builtins__", "__loader__", "__spec__")
        if functions := list(functions_in(value)):
            is_users = (self._modules.is_users(sys.modules.get(each.__module__)) for each in functions)
            return any(is_users) or any(each.__globals__.get("__name__") == owner.__module__ for each in functions)
        is_special = (name.startswith("_") and name.endswith("_")) or name.startswith("_abc_")
        return not (
            is_special or hasattr(type(value), "__get__") or (isinstance(value, enum.Enum) and type(value) is owner)
        )

    def _users_classes(self, kind: type) -> list[type]:
        return [each for each in kind.__mro__ if self._modules.defines(each)]


def _names_of(owner: Owner) -> Any:
    return owner.names if isinstance(owner, Namespace) else vars(owner)


def _is_stand_in(owner: Owner) -> bool:
    return isinstance(owner, Namespace) and bool(owner.stand_in)


def _is_code(value: Any) -> bool:
    return issubclass(type(value), (type, ModuleType, FunctionType))


def _label(owner: Owner, name: str) -> str:
    if isinstance(owner, type):
        return f"`{owner.__qualname__}.{name}`"
    is_helper = not owner.stand_in and not owner.name.startswith("kubereduce_program_")
    return f"`{owner.name}.{name}`" if is_helper else f"`{name}`"
