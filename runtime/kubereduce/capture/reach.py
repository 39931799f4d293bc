"""The state that a function can reach: globals and class attributes of the user's modules, as they stand now.

All of it is copied to each task. Two kinds of value stay behind, and the worker uses those of its own import: what
cannot be pickled, and a helper's large data. That is right only while `main` has not changed them, which is checked.
"""

import enum
import hashlib
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from kubereduce.base.errors import ProgramError
from kubereduce.capture.bytecode import Uses, uses_of
from kubereduce.capture.constants import Constants
from kubereduce.capture.modules import Modules, Namespace, can_be_imported, functions_in, functions_of, is_program
from kubereduce.capture.pickling import submodules
from kubereduce.capture.survey import LARGE_BYTES, PickleSurvey, is_database, survey

Owner = Namespace | type

_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "attrgetter"}
_ANY_GLOBAL = {"globals", "eval", "exec"}
_ANY_MODULE = ({"import_module"}, {"__import__"}, {"sys", "modules"})
_ADVICE = (
    "Give the task plain values, and open connections and files inside the function, in map_partitions, or in a "
    "function under functools.cache"
)


@dataclass
class Binding:
    owner: Owner
    name: str
    value: Any
    survey: PickleSurvey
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
        self._settings: list[tuple[Owner, str]] = []
        self._importers: list[Uses] = []  # Of functions that import a module and assign an attribute.
        self._imported: dict[tuple[int, str], tuple[Any, bytes | None]] = {}
        self._fresh: set[str] = set()
        self._set_by_callers: dict[int, set[str]] = {}  # The names that they assign, by the id of each object.

    def note_import(self, fresh: Iterable[ModuleType], callers: Iterable[tuple[Any, dict[str, Any]]]) -> None:
        """`fresh` modules have only just been imported. `callers` are the code, with its globals, that runs `main`."""
        self._fresh = {module.__name__ for module in fresh}
        for module in self.modules.users:
            classes = [each for each in vars(module).values() if issubclass(type(each), type)]
            for names in [module, *(each for each in classes if each.__module__ == module.__name__)]:
                owner = self.modules.namespace(vars(module)) if names is module else names
                for name, value in list(vars(names).items()):
                    watched = not name.startswith("__") and self._is_watched(module, value)
                    self._imported[id(owner), name] = value, self.survey(value).digest if watched else None
        self.note_callers(callers)

    def note_callers(self, callers: Iterable[tuple[Any, dict[str, Any]]]) -> None:
        """With what they, and the functions near `main`, may assign."""
        self._settings, self._importers = [], []
        for code, names in callers:
            for owner, name in _assignments(code, names):
                self._set_by_callers.setdefault(id(owner), set()).add(name)
                self._note_setting(owner, name)
        for function in self._functions_near_main():
            for owner, name in _assignments(function.__code__, function.__globals__):
                self._note_setting(owner, name)
            if (uses := uses_of(function.__code__)).imports and uses.fields_set:
                self._importers.append(uses)

    def library_settings(self) -> Iterator[tuple[Owner, str]]:
        """The variables of libraries that the program assigns. One that a function imports may be loaded only now."""
        yield from self._settings
        for uses in self._importers:
            named = [module for name in sorted(uses.names) if (module := sys.modules.get(name))]
            for module in filter(self.is_library, named + submodules(named, uses.names)):
                for name in sorted(uses.fields_set & vars(module).keys()):
                    if not _is_code(vars(module)[name]):
                        yield self.modules.namespace(vars(module)), name

    def note_data(self, mentions: Iterable[Any]) -> None:
        for item in mentions:
            if type(item) is not ModuleType and self.modules.defines(item):
                self.in_data[id(getattr(item, "__code__", item))] = item

    def survey(self, value: Any) -> PickleSurvey:
        return survey(value, self.modules, self.constants)

    def imported(self, owner: Owner, name: str) -> tuple[Any, bytes | None] | None:
        """The value, and its digest if it was taken."""
        return self._imported.get((id(owner), name))

    def is_fresh(self, module: str) -> bool:
        """Whether it was imported for this job, so that nothing but its import has touched it."""
        return module in self._fresh

    def set_by_callers(self, binding: Binding) -> set[str]:
        """What a script, notebook or test may have assigned before the job: the name itself, or its value's fields."""
        owner = sys.modules.get(binding.owner.name) if isinstance(binding.owner, Namespace) else binding.owner
        itself = self._set_by_callers.get(id(owner), set()) & {binding.name}
        return itself | self._set_by_callers.get(id(binding.value), set())

    def _is_watched(self, module: ModuleType, value: Any) -> bool:
        """A process may hold any amount of older data, so of that only what tends to hold a connection is."""
        if _is_code(value) or self.modules.namespace(vars(module)).stand_in:
            return False
        return self.is_fresh(module.__name__) or self.modules.defines(type(value)) or is_database(value)

    def _functions_near_main(self) -> Iterator[FunctionType]:
        """Those of its module, and of the helpers that this imports."""
        used = {self.modules.home: None}
        for value in list(getattr(sys.modules.get(self.modules.home), "__dict__", {}).values()):
            if _is_code(value):
                used[value.__name__ if isinstance(value, ModuleType) else value.__module__] = None
        for module in map(sys.modules.get, used):
            yield from functions_of(module) if module and self.modules.is_users(module) else ()

    def is_library(self, item: Any) -> bool:
        return type(item) is ModuleType and item is not sys and not self.modules.is_users(item)

    def _note_setting(self, owner: Any, name: str) -> None:
        """As in `Image.MAX_IMAGE_PIXELS = None`."""
        if self.is_library(owner):
            self._settings.append((self.modules.namespace(vars(owner)), name))
        elif isinstance(owner, type) and not self.modules.defines(owner):
            self._settings.append((owner, name))


class Reach:
    def __init__(self, state: ProgramState, mentions: Iterable[Any], with_data: bool = True) -> None:
        self._state = state
        self._modules = state.modules
        self._pending = deque(mentions)
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()
        self._assigned: set[str] = set()
        self._fields_set: set[str] = set()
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

    def was_set_by_caller(self, binding: Binding) -> bool:
        return bool(self._state.set_by_callers(binding) - self._fields_set - self._assigned)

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
        for owner, name in self._state.library_settings():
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
        self._fields_set |= uses.fields_set
        for name in uses.globals:
            self._bind(namespace, name)
        for name in list(namespace.names) if _ANY_GLOBAL & uses.globals.keys() else uses.quoted:
            self._bind(namespace, name, optional=True)
        if any(names <= uses.names for names in _ANY_MODULE):
            self._pending += [
                each for each in self._modules.users if vars(each) is namespace.names or can_be_imported(each)
            ]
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
        modules = [each for each in self._seen.values() if type(each) is ModuleType]
        for module in filter(self._state.is_library, modules + self.imports):
            for name in sorted(vars(module).keys() & self._names):
                if self._is_patch(vars(module)[name]):
                    self._bind(self._modules.namespace(vars(module)), name)
        return bool(self._pending)

    def _is_patch(self, value: Any) -> bool:
        """What a test puts in place of a library's function."""
        if type(value) is FunctionType:
            return self._modules.is_users(sys.modules.get(value.__globals__.get("__name__", "")))
        return type(value).__module__ == "unittest.mock"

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

    def _stays(self, owner: Owner, name: str, found: PickleSurvey) -> bool:
        """A helper's model or table is loaded once in each worker, rather than copied for each task."""
        module = owner.name if isinstance(owner, Namespace) else owner.__module__
        before = self._state.imported(owner, name)
        is_as_imported = self._state.is_fresh(module) and before is not None and before[1] == found.digest
        return found.size > LARGE_BYTES and module != self._modules.home and is_as_imported and not found.generators

    def _is_state(self, owner: Owner, name: str, value: Any) -> bool:
        """What Python and metaclasses put in a class is not."""
        if name.startswith("__annotate"):
            return False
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


def _assignments(code: Any, names: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    """For each `a.b.c = x` in the code, the object `a.b` and "c"."""
    for first, *middle, last in uses_of(code).paths_set:
        owner = names.get(first)
        for name in middle:
            owner = vars(owner).get(name) if isinstance(owner, (ModuleType, type)) else None
        if owner is not None:
            yield owner, last


def _names_of(owner: Owner) -> Any:
    return owner.names if isinstance(owner, Namespace) else vars(owner)


def _is_stand_in(owner: Owner) -> bool:
    return isinstance(owner, Namespace) and bool(owner.stand_in)


def _is_code(value: Any) -> bool:
    return issubclass(type(value), (type, ModuleType, FunctionType))


def _label(owner: Owner, name: str) -> str:
    if isinstance(owner, type):
        return f"`{owner.__qualname__}.{name}`"
    is_helper = not owner.stand_in and not is_program(owner.name)
    return f"`{owner.name}.{name}`" if is_helper else f"`{name}`"
