"""Objects that are known by their identity, such as `MISSING = object()`, and so must not be copied.

Each process keeps one object for each, and a pickle holds its token. Only what cannot change is a constant: any other
object has to be copied, since functions may change what they are given. So is a constant that has changed after all,
as by `setattr`.
"""

import functools
import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


_MAX_MEMBERS = 1000  # Of a list or dict that is searched for constants.
_serial = itertools.count()
_by_token: dict[int, _Known] = {}
_by_id: dict[int, _Known] = {}
reducers: dict[type, Callable[[Any], Any]] = {}
"""A pickler's dispatch table. It is empty in a program that has no constants."""


def reduce(item: Any) -> Any:
    if (known := _by_id.get(id(item))) is None or not known.is_unchanged:
        return item.__reduce_ex__(5)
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
        self._bound: dict[str, list[int]] = {}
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
        """It runs at each capture, so of a large code base it looks again only at modules whose names were rebound."""
        for module in self._modules.users:
            names = dict(vars(module))
            bound = list(map(id, names.values()))
            if bound == self._bound.get(module.__name__) and module.__name__ != self._modules.home:
                continue
            self._bound[module.__name__] = bound
            imported = not self._modules.namespace(vars(module)).stand_in
            for name, value in names.items():
                if self._may_be_constant(type(value)):
                    self._consider(value, (module.__name__, name) if imported else None)
                elif not name.startswith("__") and (members := self._members(value)):
                    kinds = set(filter(self._may_be_constant, set(map(type, members))))
                    for member in [each for each in members if type(each) in kinds] if kinds else ():
                        self._consider(member, None)

    def add_sentinel(self, sentinel: object) -> None:
        """A bare `object()`, wherever it was made."""
        if id(sentinel) not in _by_id:
            self._add(sentinel, None)

    def _members(self, value: Any) -> list[Any]:
        if issubclass(type(value), type) and self._modules.defines(value):
            return list(vars(value).values())
        if type(value) in (list, tuple, set, frozenset, dict) and len(value) <= _MAX_MEMBERS:
            return [*value, *value.values()] if type(value) is dict else list(value)
        return []

    def _consider(self, item: Any, place: Place | None) -> None:
        if id(item) not in _by_id and (type(item) is object or self._cannot_change(item)):
            self._add(item, place)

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

    def _cannot_change(self, item: Any) -> bool:
        """Whether its fields are scalars, which only its constructor assigns."""
        if not is_immutable(_fields(item).values()):
            return False
        functions = itertools.chain.from_iterable(map(functions_of, self._modules.users))
        fields = set(dir(item))
        return not any(fields & uses_of(function.__code__).fields_set for function in functions)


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
