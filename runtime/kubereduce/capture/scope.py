"""Opens captured functions in a worker, and gives each the state that it was captured with.

A task may run several functions that were captured with different values of one global. They take turns a batch at a
time, so the values are exchanged at each turn. When the task ends, the process is as it was before.
"""

from __future__ import annotations

import builtins
import datetime
import io
import itertools
import linecache
import os
import pickle
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from kubereduce.base.callables import Constructor
from kubereduce.base.errors import ProgramError
from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture import randomness
from kubereduce.capture.ambient import Ambient, Settings
from kubereduce.capture.checksum import checksum
from kubereduce.capture.constants import Constants
from kubereduce.capture.modules import Modules
from kubereduce.capture.pickling import cell_contents
from kubereduce.capture.survey import survey

Owner = Any  # A module's dict, or a class.
Key = tuple[int, str]

_MAX_TALLIED = 100  # Values of a dict.


class Carried:
    """A global or a class attribute. It unpickles as a tuple of the three."""

    def __init__(self, owner: Any, name: str, value: Any) -> None:
        self._fields = owner, name, value

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, self._fields


def _arrive(owner: Owner, name: str, value: Any) -> tuple[Owner, str, Any]:
    if name not in _names(owner):  # What is unpickled next may need it.
        _assign(owner, name, value)
    return owner, name, value


class Kept(NamedTuple):
    """A value that the worker has from its own import."""

    owner: Owner
    name: str
    label: str
    kind: str  # The name of its class in `main`.
    only_in: int | None  # The process that has it, if the code around the job has changed it since the import.
    has_generator: bool


@dataclass
class Contents:
    imports: list[ModuleType]
    bindings: list[Any]
    value: Any
    kept: list[Kept]
    hashers: list[Owner]  # The modules whose functions call `hash`.
    sources: dict[str, list[str]]  # The lines of code that is in no file, such as a notebook's cells.


@dataclass(eq=False)
class Scope:
    settings: Settings
    owners: dict[Key, Owner] = field(default_factory=dict)
    values: dict[Key, Any] = field(default_factory=dict)
    closures: list[FunctionType] = field(default_factory=list)
    companions: list[Scope] = field(default_factory=list)  # In place whenever this one is.


class Scopes:
    """Those of one task. `stream` names its random numbers, and `shared_states` are those of `main`'s generators."""

    def __init__(self, stream: str, shared_states: dict[str, str], watches_closely: bool = False) -> None:
        self.current: Scope | None = None
        self.broadcasts: list[str] = []  # The blobs of those that the functions mention.
        self._stream = stream
        self._shared_states = shared_states
        self._ambient = Ambient()
        self._process = Scope({})
        self._holders: dict[Key, Scope] = {}
        self._at_start: dict[Scope, list[tuple[str, Any]]] = {}
        self._scalars: dict[Scope, list[Any]] = {}
        self._watches_closely = watches_closely
        self._checksums: list[tuple[Scope, Any, object]] = []  # With the function, as they were opened.
        self._were_used: dict[str, Callable[[], bool]] = {}  # Of random generators, by their stream or module.
        self._drew_earlier = False  # Each function that is opened seeds the shared generators anew.
        self._undo = ExitStack()

    def open(self, data: bytes) -> Any:
        """A fresh copy of the function, whose scope is now the current one."""
        if not self._at_start:
            self._undo.enter_context(randomness.shared_kept())
        self._drew_earlier = self.has_drawn()
        scope, value = self._open(data, f"{self._stream} {len(self._at_start)}")
        self._at_start[scope], self._scalars[scope] = self._tallies(scope), self._scalars_of(scope)
        if self._watches_closely:
            self._checksums.append((scope, value, self._checksum(scope, value)))
        self._were_used |= randomness.mark_shared()
        return value

    @contextmanager
    def trial(self, data: bytes) -> Iterator[Any]:
        """A copy to experiment with. Nothing that it does is seen afterwards."""
        outer = self.current
        with randomness.shared_kept():
            try:
                yield self._open(data, f"{self._stream} trial")[1]
            finally:
                self.enter(outer)

    def enter(self, scope: Scope | None) -> None:
        if scope and scope is not self.current:
            self._ambient.switch(scope.settings)
            for each in (*scope.companions, scope):
                self._install(each)
        self.current = scope

    def enter_together(self, scopes: list[Scope]) -> None:
        """For functions that take turns a record at a time. They must agree on whatever they have in common."""
        self.current, scopes[-1].companions = None, scopes[:-1]
        self.enter(scopes[-1])

    def reseed(self, generators: list[Any], name: str) -> None:
        for index, generator in enumerate(generators):
            randomness.reseed(generator, f"{self._stream} {name} {index}")
        if generators and not name.endswith("trial"):
            self._were_used[name] = randomness.mark(generators)

    def has_state(self, is_unseeded: bool) -> bool:
        """Whether what the functions have done so far may show in what they do next. Unseeded, `random` cannot."""
        marks = [mark for name, mark in self._were_used.items() if not (is_unseeded and name == "random")]
        is_rebound = any(self._scalars_of(scope) != before for scope, before in self._scalars.items())
        return is_rebound or bool(self.changed()) or any(was_used() for was_used in marks)

    def has_hidden_state(self) -> bool:
        """What `has_state` cannot see cheaply, such as an item set in place. It needs `watches_closely`."""
        return any(self._checksum(scope, function) != before for scope, function, before in self._checksums)

    def has_drawn(self) -> bool:
        return self._drew_earlier or any(was_used() for was_used in self._were_used.values())

    def changed(self) -> list[str]:
        """The variables that the task has added to, which nothing outside it will see."""
        names = []
        for scope, before in self._at_start.items():
            names += [
                name
                for (name, old), (_, new) in zip(before, self._tallies(scope), strict=True)
                if None not in (old, new) and old != new
            ]
        return sorted(set(names))

    def close(self) -> None:
        self._install(self._process)
        self._ambient.switch(None)
        self._undo.close()

    def _open(self, data: bytes, stream: str) -> tuple[Scope, Any]:
        file = io.BytesIO(data)
        settings, mains_hash = pickle.load(file)
        self._ambient.switch(settings)
        unpickler = pickle.Unpickler(file)
        contents: Contents = unpickler.load()
        generators, closures, broadcasts = unpickler.load()
        self.broadcasts += broadcasts
        for name, lines in contents.sources.items():
            linecache.cache[name] = sum(map(len, lines)), None, lines, name
        for owner, name, label, kind, only_in, has_generator in contents.kept:
            if (own := _names(owner).get(name)) is None:
                raise ProgramError(f"{label} cannot be sent to the workers, and importing its module does not set it")
            if type(own).__name__ != kind or only_in not in (None, os.getpid()):  # A test's mock, say.
                raise ProgramError(
                    f"{label} was changed after its import, and a {kind} cannot be sent to the workers. "
                    "Set it up in its own module or inside the function, or run with workers=0"
                )
            for each in survey(own, modules := Modules(), Constants(modules)).generators if has_generator else ():
                self._undo.callback(each.__setstate__, each.__getstate__())  # The next stream follows from its state.
                generators.append(each)
        if contents.hashers and mains_hash != hash_of_text():
            contents.bindings += [(owner, "hash", _hash_that_agrees) for owner in contents.hashers]
        scope = Scope(settings, closures=closures)
        for owner, name, value in contents.bindings:
            scope.owners[id(owner), name], scope.values[id(owner), name] = owner, value
        self.enter(scope)
        self.reseed(generators, stream)
        randomness.reseed_shared(self._shared_states, stream)
        return scope, contents.value

    def _install(self, scope: Scope) -> None:
        for key, owner in scope.owners.items():
            holder = self._holders.get(key, self._process)
            if holder is not scope:
                holder.owners[key], holder.values[key] = owner, _names(owner).get(key[1], scope.values[key])
                _assign(owner, key[1], scope.values[key])
                self._holders[key] = scope

    def _checksum(self, scope: Scope, function: Any) -> object:
        # A class's instance may do as it likes with its arguments, since it outlives the task anyway.
        return checksum((None if isinstance(function, Constructor) else function, self._variables(scope)))

    def _tallies(self, scope: Scope) -> list[tuple[str, Any]]:
        return [(name, _tally(value)) for name, value in self._variables(scope)]

    def _scalars_of(self, scope: Scope) -> list[Any]:
        return [value if type(value) in SCALAR_TYPES else None for _, value in self._variables(scope)]

    def _variables(self, scope: Scope) -> list[tuple[str, Any]]:
        """As its functions see them, whichever scope is in place."""
        variables = [
            (key[1], _names(owner).get(key[1]) if self._holders.get(key) is scope else scope.values[key])
            for key, owner in scope.owners.items()
        ]
        for function in scope.closures:
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                variables.append((name, next(iter(cell_contents(cell)), None)))
        return variables


def _tally(value: Any) -> Any:
    """Cheap to take, and changed by accumulating."""
    if type(value) is Counter:
        return repr(value.total())
    if isinstance(value, (list, set, deque)):
        return len(value)
    if isinstance(value, dict):
        return len(value), _numbers(value)
    if type(value) in (float, itertools.count):
        return repr(value)
    return value if type(value) is int else None


def _numbers(fields: dict[Any, Any]) -> list[Any]:
    return [_tally(each) for each in itertools.islice(fields.values(), _MAX_TALLIED) if type(each) in (int, float)]


def hash_of_text() -> int:
    return hash("kubereduce")


def _hash_that_agrees(value: Any) -> int:
    """Stands in for `hash` where `main` would give another answer."""
    if sys._getframe(1).f_code.co_name != "__hash__" and not _hashes_alike(value):
        raise ProgramError(
            f"hash() of a {type(value).__name__} differs between this Python and its workers: "
            "use zlib.crc32(text.encode()), or start Python with PYTHONHASHSEED=0"
        )
    return builtins.hash(value)


def _hashes_alike(value: Any) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return all(map(_hashes_alike, value))
    return isinstance(value, datetime.timedelta) or hasattr(value, "__float__")


def _names(owner: Owner) -> Any:
    return owner if isinstance(owner, dict) else vars(owner)


def _assign(owner: Owner, name: str, value: Any) -> None:
    if isinstance(owner, dict):
        owner[name] = value
    else:
        type.__setattr__(owner, name, value)
