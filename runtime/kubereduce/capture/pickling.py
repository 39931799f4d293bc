"""Pickles what `pickle` cannot: lambdas, and the functions and classes of a script, a notebook or another function."""

import copyreg
import functools
import io
import marshal
import pickle
import sys
import weakref
from collections import ChainMap
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from kubereduce.base import context
from kubereduce.capture import constants
from kubereduce.capture.bytecode import uses_of

CachedFunction = type(functools.cache(len))

_MARSHAL_VERSION = 2  # Later versions depend on reference counts, and a replay must give the same bytes.
_COPIED = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
_defined: weakref.WeakSet[type] = weakref.WeakSet()


def plain_dumps(value: Any) -> bytes:
    """`pickle.dumps`, which keeps constants what they are."""
    if not constants.reducers:
        return pickle.dumps(value, 5)
    pickler = pickle.Pickler(stream := io.BytesIO(), 5)
    pickler.dispatch_table = copyreg.dispatch_table | constants.reducers
    pickler.dump(value)
    return stream.getvalue()


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A function that cannot be imported takes along a copy of the globals that it uses."""

    dispatch_table = ChainMap(constants.reducers, cloudpickle.Pickler.dispatch_table)

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, 5)
        self._globals: dict[int, dict[str, Any]] = {}

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind in (FunctionType, CachedFunction):
            return NotImplemented if self.goes_by_name(item) else self._reduce_function(item)
        if kind is CodeType:  # cloudpickle drops the file name, which tracebacks and debuggers need.
            bare = item.replace(co_consts=(None,) * len(item.co_consts))  # This format has no slices.
            return _code, (marshal.dumps(bare, _MARSHAL_VERSION), item.co_consts)
        if kind is CellType:
            return _cell, (), cell_contents(item), None, None, _fill_cell
        if kind is functools.cached_property:  # It holds a lock.
            return kind, (item.func,), {"attrname": item.attrname}
        reduced = super().reducer_override(item)
        if issubclass(kind, type) and reduced is not NotImplemented and len(reduced) == 6:
            _defined.add(item)
            make, arguments, state, *_, fill = reduced
            return make, arguments, (fill, state), None, None, _fill_class
        return reduced

    def goes_by_name(self, function: Any) -> bool:
        return is_importable(function)

    def globals_for(self, function: FunctionType) -> tuple[Any, dict[str, Any]]:
        """What unpickles as the function's dict of globals, and the names to put into it."""
        names = function.__globals__
        shared = self._globals.setdefault(id(names), {"__name__": names.get("__name__")})
        return shared, {name: names[name] for name in uses_of(function.__code__).globals if name in names}

    def result_of(self, cached: Any) -> list[Any]:
        """The result that a function without parameters has cached, if that is to travel as a global would."""
        return []

    def version_of(self, cached: Any) -> str | None:
        """Changes with all that a cached function's results depend on. Without one, its cache starts empty."""
        return None

    def _reduce_function(self, function: Any) -> Any:
        if type(function) is CachedFunction:
            if result := self.result_of(function):
                return _answered, (function.__wrapped__, function.cache_parameters(), result)
            return _cached, (function.__wrapped__, function.cache_parameters(), self.version_of(function))
        if function.__code__.co_filename == functools.__file__ and hasattr(function, "registry"):  # It holds weakrefs.
            return _dispatcher, (function.__wrapped__,), dict(function.registry), None, None, _fill_dispatcher
        namespace, used = self.globals_for(function)
        attributes = {name: getattr(function, name) for name in _COPIED} | {"__annotations__": _annotations(function)}
        reached = [*used.values(), *(value for cell in function.__closure__ or () for value in cell_contents(cell))]
        state = attributes | vars(function), used, submodules(reached, uses_of(function.__code__).names)
        return _function, (function.__code__, namespace, function.__closure__), state, None, None, _fill_function


def is_importable(function: Any) -> bool:
    module = getattr(function, "__module__", None)
    if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
        return False
    found = sys.modules.get(module or "")
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is function


def submodules(values: list[Any], names: set[str]) -> list[ModuleType]:
    """`xml.etree` is no attribute of `xml` in a process that has not imported it."""
    modules = [value for value in values if type(value) is ModuleType]
    given = len(modules)
    for module in modules:
        found = (sys.modules.get(f"{module.__name__}.{name}") for name in sorted(names))
        modules += [each for each in found if each and each not in modules]
    return modules[given:]


def cell_contents(cell: CellType) -> tuple[Any, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:
        return ()


def _annotations(function: FunctionType) -> dict[str, Any]:
    try:
        return function.__annotations__
    except NameError:  # From Python 3.14 they are evaluated only now, and may name what only a type checker imports.
        return {}


def _code(bare: bytes, constants: tuple[Any, ...]) -> Any:
    return marshal.loads(bare).replace(co_consts=constants)


def _cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, contents: tuple[Any, ...]) -> None:
    if contents:
        cell.cell_contents = contents[0]


def _function(code: CodeType, names: dict[str, Any], closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, names, closure=closure)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any], Any]) -> None:
    attributes, used, _ = state
    function.__globals__.update(used)
    for name, value in attributes.items():
        setattr(function, name, value)


def _cached(function: FunctionType, parameters: dict[str, Any], version: str | None) -> Any:
    fresh = functools.lru_cache(**parameters)(function)
    return fresh if version is None else context.current().kept(getattr(function, "__code__", None), version, fresh)


def _answered(function: FunctionType, parameters: dict[str, Any], result: list[Any]) -> Any:
    return functools.lru_cache(**parameters)(functools.wraps(function)(lambda: result.pop() if result else function()))


def _dispatcher(function: FunctionType) -> Any:
    return functools.singledispatch(function)


def _fill_dispatcher(dispatcher: Any, registry: dict[type, FunctionType]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def _fill_class(kind: type, how: tuple[Callable[[type, Any], Any], Any]) -> None:
    """Only once in a process: a value's copy of its class must not undo what has been assigned since."""
    if kind not in _defined:
        fill, state = how
        fill(kind, state)
        _defined.add(kind)
