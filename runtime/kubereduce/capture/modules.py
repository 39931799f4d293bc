"""Tells the user's code from libraries, and names the dict of globals that a function runs on in a worker.

A worker imports the program and its helpers. It cannot import a script, a notebook or a test, so for each of those it
keeps an empty stand-in, which tasks fill with the globals that they use.
"""

import ast
import builtins
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from kubereduce.base.cache import packages_folder

Globals = dict[str, Any]

PROGRAM_PREFIX = "kubereduce_program_"  # Of the module that a program's file becomes.

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_stand_ins: dict[str, Globals] = {}


class Namespace:
    """Unpickles as the globals of the same module in that process. It is no copy of them."""

    def __init__(self, names: Globals, stand_in: str | None) -> None:
        self.names = names
        self.name: str = names.get("__name__") or ""
        self.stand_in = stand_in

    def __reduce__(self) -> tuple[Any, ...]:
        return _globals_of, (self.name, self.stand_in)


def _globals_of(name: str, stand_in: str | None) -> Globals:
    if stand_in is None:
        return vars(importlib.import_module(name))
    return _stand_ins.setdefault(stand_in, {"__name__": name, "__builtins__": builtins})


def in_stand_in(item: Any) -> tuple[Any, ...] | None:
    """How a forked process finds this function or class, if it is a global of a stand-in."""
    homes = (stand_in for stand_in, names in _stand_ins.items() if names.get(item.__qualname__) is item)
    return next(((_global_of, (stand_in, item.__qualname__)) for stand_in in homes), None)


def _global_of(stand_in: str, name: str) -> Any:
    return _stand_ins[stand_in][name]


class Modules:
    """Those of one program, whose `main` is in the module `home`."""

    def __init__(self, home: str = "", workers_import_home: bool = False) -> None:
        self.home = home
        self._not_imported = {"__main__"} if workers_import_home else {"__main__", home}
        self._namespaces: dict[int, Namespace] = {}
        self._users: list[ModuleType] = []
        self._loaded = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        home = sys.modules.get(self.home)
        registered = cloudpickle.list_registry_pickle_by_value()
        by_value = home and self.home in self._not_imported and self.is_users(home) and self.home not in registered
        if by_value:
            cloudpickle.register_pickle_by_value(home)
        try:
            yield
        finally:
            if by_value:
                cloudpickle.unregister_pickle_by_value(home)
            for namespace in self._namespaces.values():
                _stand_ins.pop(namespace.stand_in or "", None)

    @property
    def users(self) -> list[ModuleType]:
        if self._loaded != len(sys.modules):
            self._loaded = len(sys.modules)
            self._users = [module for module in list(sys.modules.values()) if self.is_users(module)]
        return self._users

    def is_users(self, module: object) -> bool:
        if type(module) is not ModuleType:
            return False
        name, file = vars(module).get("__name__", ""), vars(module).get("__file__")
        if name == "__main__":
            return True
        package = name.partition(".")[0]
        if package == "kubereduce" or not file:
            return False
        if package == self.home.partition(".")[0] and package not in sys.stdlib_module_names:
            return True  # Even if it is installed in an image.
        return not is_installed(file)

    def defines(self, item: type | FunctionType) -> bool:
        """Whether it is the user's. What `exec` made belongs to no module, and so to no library."""
        module = sys.modules.get(item.__module__)
        return module is None or self.is_users(module)

    def namespace(self, names: Globals) -> Namespace:
        if id(names) not in self._namespaces:
            name = names.get("__name__")
            imported = name not in self._not_imported and getattr(sys.modules.get(name), "__dict__", None) is names  # type: ignore[arg-type]
            stand_in = None if imported else f"{name} {id(names)}"
            if stand_in:
                _stand_ins[stand_in] = names  # For tasks that run in this process.
            self._namespaces[id(names)] = Namespace(names, stand_in)
        return self._namespaces[id(names)]

    def holds_users_state(self, namespace: Namespace) -> bool:
        return bool(namespace.stand_in) or self.is_users(sys.modules[namespace.name])


def can_be_imported(module: ModuleType) -> bool:
    """Whether a process with this one's `sys.path` would get the same module by its name, without starting a job."""
    spec = module.__spec__
    if module.__name__ == "__main__" or not spec or type(spec.loader) is not SourceFileLoader:
        return False
    if getattr(spec, "_initializing", False):  # Its top level is what runs this job.
        return False
    package = sys.modules.get(spec.name.rpartition(".")[0])
    found = PathFinder.find_spec(spec.name, getattr(package, "__path__", None))
    return bool(found and found.origin == spec.origin)


def functions_of(module: ModuleType) -> Iterator[FunctionType]:
    """Those at its top level and in its classes."""
    for value in list(vars(module).values()):
        is_class = issubclass(type(value), type) and value.__module__ == module.__name__
        for member in list(vars(value).values()) if is_class else [value]:
            yield from (function for function in functions_in(member) if function.__globals__ is vars(module))


def functions_in(member: Any) -> Iterator[FunctionType]:
    """A function with those that it decorates, or the functions of a method or property."""
    kind = type(member)
    if kind is FunctionType:
        yield member
    if kind is property:
        inner = [member.fget, member.fset, member.fdel]
    elif kind.__module__ in ("builtins", "functools") and kind not in (type, ModuleType):
        inner = [getattr(member, name, None) for name in ("__wrapped__", "func")]
    else:
        return
    for each in inner:
        if each is not None:
            yield from functions_in(each)


def imports_in(source: bytes) -> Iterator[str]:
    """The top-level modules that it names, also inside its functions."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # Importing it will say so, with the line.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def is_program(module: str) -> bool:
    return module.startswith(PROGRAM_PREFIX)


@cache
def is_installed(file: str) -> bool:
    return "-packages" + os.sep in file or file.startswith((_STANDARD_LIBRARY, str(packages_folder())))
