"""Gives a parameter's value a type. It comes as text from a command line, as JSON's types from a manifest, and as any
object from Python. A value with no certain reading in that type is a ValueError, which says what to write.
"""

import json
import os
import re
import typing
from collections import abc, defaultdict, deque
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Number
from operator import is_
from pathlib import Path, PurePath
from types import EllipsisType, NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

import msgspec

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
# `fromisoformat` alone takes any character for the T, and so finds a date in a count of milliseconds.
_MOMENT = re.compile(r"(\d{4}-?\d\d-?\d\d)([Tt ].+)?")
_SCALARS = (str, bytes, Number, date, time, timedelta, PurePath, re.Pattern, NoneType)
_SEQUENCES = (list, tuple, set, frozenset, deque)
_CONCRETE: dict[Any, type] = {
    **dict.fromkeys((abc.Iterable, abc.Collection, abc.Sequence, abc.MutableSequence), list),
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
    **dict.fromkeys((abc.Mapping, abc.MutableMapping, defaultdict), dict),
    os.PathLike: Path,
}
_EXAMPLES: dict[Any, str] = {
    bool: "true or false",
    date: "2024-02-29",
    datetime: "2024-02-29T18:30:00",
    time: "18:30",
    timedelta: "PT1H30M, or in seconds",
    NoneType: "null",
}


class _Fields:
    """The type of a dict of settings, each of a type of its own."""

    def __init__(self, kinds: dict[str, Any]) -> None:
        self.kinds = kinds


def type_like(default: Any) -> Any:
    """The type that a default stands for, with that of its items if they are all alike."""
    kind: Any = type(default)
    if kind in (NoneType, EllipsisType, object):
        return Any
    if kind is dict:
        items = _shared_type(default.values())
        if default and items is Any and _shared_type(default) is str:
            return _Fields({name: _item_type(item) for name, item in default.items()})
        return kind[_shared_type(default), items]
    if kind is tuple:
        each = tuple(map(_item_type, default))
        return kind[each] if len(set(each)) > 1 else kind[_shared_type(default), ...]
    return kind[_shared_type(default)] if kind in _SEQUENCES else kind


def _shared_type(items: abc.Iterable[Any]) -> Any:
    kinds = set(map(_item_type, items))
    return kinds.pop() if len(kinds) == 1 else Any


def _item_type(item: Any) -> Any:
    return int | float if type(item) in (int, float) else type_like(item)


def convert(value: Any, kind: Any) -> Any:
    while not isinstance(kind, type) and (named := getattr(kind, "__supertype__", getattr(kind, "__value__", None))):
        kind = named  # A NewType, or an alias from a `type` statement.
    if kind is Any or kind is object or type(value) is kind:
        return value
    if isinstance(kind, _Fields):
        return {name: _item(item, kind.kinds.get(name, Any)) for name, item in convert(value, dict).items()}
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (UnionType, typing.Union):
        return _one_of(value, arguments)
    if origin is Literal:
        return _choice(value, list(arguments))
    if not isinstance(origin, type):
        return value  # A type variable, say.
    if issubclass(origin, Enum):
        return _choice(value, list(origin))
    concrete = _CONCRETE.get(origin, origin)
    is_plain = value is None or isinstance(value, str | Number | date | PurePath)
    if concrete in _SEQUENCES or (issubclass(concrete, dict) and not typing.is_typeddict(concrete)):
        return _collection(_from_json(value, kind) if is_plain else value, origin, arguments)
    with suppress(TypeError, ValueError, ArithmeticError, LookupError, NameError, re.error):
        if issubclass(concrete, _SCALARS) or (is_plain and not _is_json_collection(value)):
            return _scalar(value, concrete)
        return _record(value, concrete)
    example = f", written as {_EXAMPLES[origin]}" if origin in _EXAMPLES else ""
    raise ValueError(f"expected {'None' if origin is NoneType else origin.__name__}{example}")


def _one_of(value: Any, kinds: tuple[Any, ...]) -> Any:
    """Text that may stay text does, unless it is JSON for a collection: 007 must not become 7 unasked."""
    if type(value) in kinds and not _is_json_collection(value):
        return value
    wanted = []
    for kind in sorted(kinds, key=lambda kind: _preference(value, kind)):
        try:
            return convert(value, kind)
        except ValueError as error:
            wanted.append(str(error))
    raise ValueError("; or ".join(dict.fromkeys(wanted)).replace("; or expected", "; or"))


def _preference(value: Any, kind: Any) -> int:
    """What loses nothing comes first, and what would take any text last."""
    origin = get_origin(kind) or kind
    if origin is type(value) and origin is not str:
        return 0
    return 1 if origin in (NoneType, int) else 3 if origin in (str, Path, os.PathLike) else 2


def _choice(value: Any, choices: list[Any]) -> Any:
    if same := [choice for choice in choices if type(choice) is type(value) and choice == value]:
        return same[0]
    spellings = [(choice.value if isinstance(choice, Enum) else choice, choice) for choice in choices]
    spellings += [(choice.name, choice) for choice in choices if isinstance(choice, Enum)]
    for spelling, choice in spellings:
        with suppress(ValueError):
            if convert(value, type(spelling)) == spelling:
                return choice
    if choices and isinstance(choices[0], Enum) and isinstance(value, type(choices[0])):
        return value  # Flags, combined.
    raise ValueError(f"expected one of {', '.join(dict.fromkeys(str(spelling) for spelling, _ in spellings))}")


def _scalar(value: Any, kind: Any) -> Any:
    text = str(value)
    if issubclass(kind, date):
        moment = _MOMENT.fullmatch(text)
        if not moment or (moment[2] and not issubclass(kind, datetime)):
            raise ValueError
        return value if isinstance(value, kind) else kind.fromisoformat(text)
    if kind is bool:
        return _FLAGS[text.lower()]
    if kind is NoneType and text.lower() in ("null", "none"):
        return None
    if value is None or isinstance(value, bool) or kind is type:
        raise ValueError  # YAML reads null and NO as the first two, which are no text and no number.
    if isinstance(value, kind):
        return value
    if not isinstance(value, str | Number | date | PurePath):
        raise ValueError
    if kind is time and isinstance(value, str):  # YAML reads 18:30 as the number 1110.
        return time.fromisoformat(text)
    if kind in (int, timedelta):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value, kind, strict=False)
    if kind is bytes:
        return text.encode()
    return re.compile(text) if kind is re.Pattern else kind(text)


def _is_json_collection(value: Any) -> bool:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            json.loads(value)
            return True
    return False


def _from_json(value: Any, kind: Any) -> Any:
    if not _is_json_collection(value):
        return None
    return json.loads(value, parse_float=Decimal if Decimal in get_args(kind) else float)


def _collection(value: Any, origin: type, kinds: tuple[Any, ...]) -> Any:
    """`value` itself if it has the type already, so that a Counter or an array passed from Python stays one."""
    concrete = _CONCRETE.get(origin, origin)
    is_mapping = issubclass(concrete, dict)
    if not isinstance(value, abc.Iterable) or isinstance(value, abc.Mapping) != is_mapping:
        example = '{"a": 1}' if is_mapping else '["a", "b"]'
        raise ValueError(f"expected {origin.__name__}, written as JSON such as {example}")
    if isinstance(value, origin) and (not kinds or not isinstance(value, (*_SEQUENCES, dict))):
        return value
    if isinstance(value, abc.Mapping):
        items, each = [part for pair in value.items() for part in pair], [*kinds, Any, Any][:2] * len(value)
    else:
        items = list(value)
        is_fixed = origin is tuple and kinds and ... not in kinds
        each = list(kinds) if is_fixed else [kinds[0] if kinds else Any] * len(items)
        if len(each) != len(items):
            raise ValueError(f"expected {len(each)} items")
    converted = list(map(_item, items, each))
    if isinstance(value, origin) and all(map(is_, converted, items)):
        return value
    try:
        return concrete(dict(zip(converted[::2], converted[1::2], strict=True)) if is_mapping else converted)
    except TypeError as error:
        raise ValueError(f"expected {origin.__name__} ({error})") from None


def _item(value: Any, kind: Any) -> Any:
    try:
        return convert(value, kind)
    except ValueError as error:
        raise ValueError(f"{error}, in place of {value!r}") from None


def _record(value: Any, kind: type) -> Any:
    """A dataclass, a named tuple or the like, from its fields."""
    fields = _from_json(value, kind) if isinstance(value, str) else value
    if type(fields) not in (list, tuple, dict):
        return value  # An object from Python, which its caller answers for.
    hints = typing.get_type_hints(kind)
    if isinstance(fields, dict):
        return kind(**{name: convert(field, hints.get(name, Any)) for name, field in fields.items()})
    names = list(hints) or getattr(kind, "_fields", [])
    return kind(*(convert(field, hints.get(names[position], Any)) for position, field in enumerate(fields)))
