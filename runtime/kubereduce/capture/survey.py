"""Pickles code to run on its module's own globals, and notes what it refers to.

The globals themselves travel beside it (see `reach.py`), so functions, methods and helper modules all see one state.
"""

import hashlib
import inspect
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from kubereduce.base.sizes import MIB
from kubereduce.capture import randomness
from kubereduce.capture.broadcast import Blob, Broadcast
from kubereduce.capture.constants import Constants, has_identity
from kubereduce.capture.modules import Modules
from kubereduce.capture.pickling import Pickler, cell_contents, is_importable

LARGE_BYTES = MIB  # A worker is better off making such a value than getting it with every task.


class DataPickler(Pickler):
    """For the pairs and broadcasts of `main`."""

    def __init__(self, stream: Any, modules: Modules, constants: Constants) -> None:
        super().__init__(stream)
        self.mentions: list[Any] = []  # Functions, classes and modules.
        self.broadcasts: list[Blob] = []
        self.generators: list[Any] = []
        self._modules = modules
        self._constants = constants
        self._singletons: dict[type, dict[int, str]] = {}

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind is FunctionType or kind is ModuleType or issubclass(kind, type):
            self.mentions.append(item)
        elif kind is Broadcast and item._blob:
            self.broadcasts.append(item._blob)
        elif kind is object:
            self._constants.add_sentinel(item)
        elif name := self._singletons_of(kind).get(id(item)):
            return resolve_name, (name,)
        elif kind is random.SystemRandom:  # It has no state to pickle.
            return kind, ()
        elif randomness.is_generator(item):
            self.generators.append(item)
        return super().reducer_override(item)

    def _singletons_of(self, kind: type) -> dict[int, str]:
        """The instances that a library keeps beside their class, such as `dataclasses.MISSING`, or the generator
        behind `from random import choice`."""
        if kind not in self._singletons:
            module = sys.modules.get(kind.__module__)
            is_library = has_identity(kind) and module and not self._modules.defines(kind)
            names = vars(module).items() if is_library else ()
            self._singletons[kind] = {
                id(each): f"{kind.__module__}:{name}" for name, each in names if type(each) is kind
            }
        return self._singletons[kind]


@dataclass
class PickleSurvey:
    """What pickling a value shows."""

    size: int = 0
    digest: bytes = b""  # Changes when the value does, as far as that can be seen.
    problem: str = ""  # Why it cannot be pickled.
    mentions: list[Any] = field(default_factory=list)
    generators: list[Any] = field(default_factory=list)


class CodePickler(DataPickler):
    def __init__(
        self, stream: Any, modules: Modules, constants: Constants, version_of: Callable[[Any], str] | None = None
    ) -> None:
        super().__init__(stream, modules, constants)
        self._version_of = version_of
        self.closures: list[FunctionType] = []  # The user's.
        self.cached: list[Any] = []
        self.on_trial: tuple[Any, ...] = ()  # Functions whose survey is under way.

    def goes_by_name(self, function: Any) -> bool:
        if not is_importable(function):
            return False
        if not self._modules.defines(function):
            return True
        has_state = any(getattr(function, name, None) for name in ("__closure__", "__defaults__", "__dict__"))
        if not has_state or function in self.on_trial:
            return False
        found = survey(function, self._modules, self._constants, (*self.on_trial, function))
        self.mentions += found.mentions
        return bool(found.problem)  # A decorator's lock, say. The worker's own import has one too.

    def globals_for(self, function: FunctionType) -> tuple[Any, dict[str, Any]]:
        namespace = self._modules.namespace(function.__globals__)
        if function.__closure__ and self._modules.holds_users_state(namespace):
            self.closures.append(function)
        return namespace, {}

    def result_of(self, cached: Any) -> list[Any]:
        self.cached.append(cached)
        if cached in self.on_trial or not cached.cache_info().currsize or not self._modules.defines(cached):
            return []
        if inspect.signature(cached).parameters:  # Nothing tells which calls it has cached.
            return []
        trial = CodePickler(_Digest(LARGE_BYTES), self._modules, self._constants)
        trial.on_trial = (*self.on_trial, cached)
        try:
            trial.dump(result := cached())
        except Exception:  # A connection or a model, which each worker makes for itself.
            return []
        return [] if cached in trial.cached else [result]

    def version_of(self, cached: Any) -> str | None:
        return self._version_of(cached) if self._version_of else None


class _Digest:
    def __init__(self, limit: int = sys.maxsize) -> None:
        self._limit = limit
        self.size = 0
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        if self.size > self._limit:
            raise OverflowError
        self.hash.update(data.raw() if hasattr(data, "raw") else data)


def survey(value: Any, modules: Modules, constants: Constants, on_trial: tuple[Any, ...] = ()) -> PickleSurvey:
    """Of a value that cannot be pickled, it covers the parts that can. A connection's inside is not looked into."""
    found, digest = PickleSurvey(), hashlib.sha256()
    unvisited, seen = deque([value]), {id(value): value}
    while unvisited:
        item = unvisited.popleft()
        pickler = CodePickler(stream := _Digest(), modules, constants)
        pickler.on_trial = on_trial
        try:
            pickler.dump(item)
            digest.update(stream.hash.digest())
            found.size += stream.size
        except Exception as error:  # A class's own __reduce__ may raise anything.
            found.problem = found.problem or str(error) or type(error).__name__
            digest.update(b"%d" % id(item))
            for part in _parts(item, modules):
                unvisited += [] if id(part) in seen else [part]
                seen[id(part)] = part
        found.mentions += pickler.mentions
        found.generators += pickler.generators
    found.digest = digest.digest()
    return found


def _parts(item: Any, modules: Modules) -> Iterable[Any]:
    kind = type(item)
    if issubclass(kind, dict):
        return [*item, *item.values()]
    if issubclass(kind, (list, tuple, set, frozenset, deque)):
        return list(item)
    if kind is FunctionType:
        return [*(value for cell in item.__closure__ or () for value in cell_contents(cell)), item.__defaults__]
    if is_database(item):
        return [_private_changes(item)]
    if kind.__name__ == "ContextVar":
        return [item.get(None)]
    if kind is SimpleNamespace or kind.__name__ == "_local" or modules.defines(kind):
        return [kind, *getattr(item, "__dict__", {}).values()]
    return [getattr(item, "__wrapped__", None)]


def is_database(item: Any) -> bool:
    return type(item).__module__ == "sqlite3" and type(item).__name__ == "Connection"


def _private_changes(connection: Any) -> int:
    """How many rows it has changed, if a worker's own connection would not see them."""
    try:
        cursor = connection.cursor()
        cursor.row_factory = None
        is_in_memory = not cursor.execute("PRAGMA database_list").fetchall()[0][2]
        return connection.total_changes if is_in_memory or connection.in_transaction else 0
    except connection.Error:  # It is closed, or another thread's.
        return 0
