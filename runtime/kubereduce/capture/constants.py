"""Objects that are known by their identity, such as `MISSING = object()`, and so must not be copied.

Each process keeps one object for each, and a pickle holds its token. Only what cannot change is a constant: any other
object has to be copied, since functions may change what they are given. So is a constant that has changed after all,
as by `setattr`.
"""

import functools
import gc
import importlib
import itertools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.capture.bytecode import uses_of
from kubereduce.capture.modules import Modules, functions_of

Place = tuple[str, str]  # A module, and the name of a global in it.


class _Known(NamedTuple):
    item: Any
    token: int
    place: Place | None
    fields: dict[str, Any]  # As they were when it was found.

    @property
    def is_unchanged(self) -> bool:
        now = _fields(self.item)
        return now.keys() == self.fields.keys() and all(map(operator.is_, now.values(), self.fields.values()))


_CONTAINERS = (list, tuple, set, frozenset, dict, deque)
_MAX_MEMBERS = 1000  # At each level of a global that is searched for constants.
_MAX_DEPTH = 3
_serial = itertools.count()
_by_token: dict[int, _Known] = {}
_by_id: dict[int, _Known] = {}
reducers: dict[type, Callable[[Any], Any]] = {}
"""A pickler's dispatch table. It is empty in a program that has no constants."""
times_pickled = 0  # A token means nothing to another job, so reuse must know whether a task has stored one.


def token_of(item: Any) -> int | None:
    known = _by_id.get(id(item))
    return known.token if known and known.is_unchanged else None


def reduce(item: Any) -> Any:
    global times_pickled
    if token_of(item) is None:
        return item.__reduce_ex__(5)
    known, times_pickled = _by_id[id(item)], times_pickled + 1
    return _constant, (known.token, known.place, type(item), known.fields)


def _constant(token: int, place: Place | None, kind: type, fields: dict[str, Any]) -> Any:
    if token not in _by_token or not _by_token[token].is_unchanged:
        item = place and getattr(importlib.import_module(place[0]), place[1], None)
        if type(item) is not kind or not is_immutable(_fields(item).values()) or _fields(item) != fields:
            item = object.__new__(kind)
            _fields(item).update(fields)
        _register(token, place, item)
    return _by_token[token].item


def _register(token: int, place: Place | None, item: Any) -> None:
    _by_token[token] = _by_id[id(item)] = _Known(item, token, place, dict(_fields(item)))
    reducers[type(item)] = reduce


def _fields(item: Any) -> dict[str, Any]:
    return getattr(item, "__dict__", {})


class Constants:
    """Finds a program's constants, in the coordinator."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._tokens: list[int] = []
        self._assigned: set[str] = set()  # The fields that functions are known to assign.
        self._is_holder: Callable[[type], bool] = functools.cache(self._has_members)
        self._may_be_constant: Callable[[type], bool] = functools.cache(self._is_plain_class)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            yield
        finally:
            tokens = set(self._tokens)
            for known in [each for each in _by_id.values() if each.token in tokens]:
                del _by_id[id(known.item)]
                _by_token.pop(known.token, None)
            if not _by_token:
                reducers.clear()

    def find_globals(self) -> None:
        """It runs at each capture, since `main` may have added to any global without rebinding its name."""
        found: list[tuple[Any, Place | None]] = []
        holders: dict[int, Any] = {}
        for module in self._modules.users:
            names = dict(vars(module))
            for name in itertools.compress(names, map(self._may_be_constant, map(type, names.values()))):
                imported = not self._modules.namespace(vars(module)).stand_in
                found.append((names[name], (module.__name__, name) if imported else None))
            for name in itertools.compress(names, map(self._is_holder, map(type, names.values()))):
                if not name.startswith("__"):
                    holders[id(names[name])] = names[name]
        found += [(item, None) for holder in holders.values() for item in self._held_by(holder)]
        if any(self._is_new_constant(item) for item, _ in found):
            for function in itertools.chain.from_iterable(map(functions_of, self._modules.users)):
                self._assigned |= uses_of(function.__code__).fields_set
            for item, place in found:
                if self._is_new_constant(item):
                    self._add(item, place)

    def add_sentinel(self, sentinel: object) -> None:
        """A bare `object()`, wherever it was made."""
        if id(sentinel) not in _by_id:
            self._add(sentinel, None)

    def _held_by(self, holder: Any) -> list[Any]:
        """Those that may be constants, as deep as there are few members."""
        found: list[Any] = []
        members = self._members(holder)
        for _ in range(_MAX_DEPTH):
            kinds = list(map(type, members))
            found += itertools.compress(members, map(self._may_be_constant, kinds))
            inner = map(self._members, itertools.compress(members, map(self._is_holder, kinds)))
            members = list(itertools.islice(itertools.chain.from_iterable(inner), _MAX_MEMBERS))
            if not members:
                break
        return found

    def _has_members(self, kind: type) -> bool:
        is_users = bool(kind.__dictoffset__) and self._modules.defines(kind)
        return is_users or issubclass(kind, (*_CONTAINERS, type, SimpleNamespace))

    def _members(self, holder: Any) -> list[Any]:
        if issubclass(type(holder), _CONTAINERS):
            return gc.get_referents(holder) if len(holder) <= _MAX_MEMBERS else []
        if issubclass(type(holder), type) and not self._modules.defines(holder):
            return []
        return [value for name, value in list(_fields(holder).items()) if not str(name).startswith("__")]

    def _is_new_constant(self, item: Any) -> bool:
        """Whether its fields are scalars, which only its constructor assigns."""
        if type(item) is object or id(item) in _by_id:
            return id(item) not in _by_id
        if not self._assigned.isdisjoint(_fields(item)) or not is_immutable(_fields(item).values()):
            return False
        defaults = self._assigned.intersection(dir(item))  # `Mark.END = Mark()` gives no field a default.
        return all(type(vars(type(item)).get(name)) is type(item) for name in defaults)

    def _is_plain_class(self, kind: type) -> bool:
        """`object`, or a class of the user's that compares by identity."""
        own = all(self._modules.defines(each) and not vars(each).get("__slots__") for each in kind.__mro__[:-1])
        return own and has_identity(kind)

    def _add(self, item: Any, place: Place | None) -> None:
        self._tokens.append(next(_serial))
        _register(self._tokens[-1], self._in_library(item) or place, item)

    def _in_library(self, item: Any) -> Place | None:
        """A library compares with its own object, so a worker must take that one."""
        for name, module in list(sys.modules.items()) if type(item) is object else ():
            names = getattr(module, "__dict__", {})
            if any(map(operator.is_, list(names.values()), itertools.repeat(item))) and not self._modules.is_users(
                module
            ):
                return name, next(attribute for attribute, value in list(names.items()) if value is item)
        return None


def has_identity(kind: Any) -> bool:
    """Whether a copy of one of its instances would be unequal to it."""
    return kind.__eq__ is object.__eq__


def is_immutable(items: Any) -> bool:
    """Whether all of these are scalars, or tuples and frozen sets of such."""
    kinds = set(map(type, items)) - SCALAR_TYPES
    if not kinds:
        return True
    nested = (item for item in items if type(item) in kinds)
    return kinds <= {tuple, frozenset} and is_immutable(list(itertools.chain.from_iterable(nested)))
