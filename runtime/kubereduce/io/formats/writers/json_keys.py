"""Finding a dict whose keys JSON would spell alike, such as 1 and "1". A reader would keep only one of the two.

Values are searched a level at a time, so that only a dict with keys of unusual types is looked at by itself.
"""

import dataclasses
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from itertools import chain, compress
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec

from kubereduce.io.formats.plain_values import has_plain_form, plain, same_name

_SPELLED_APART = {str, int, bool, bytes, date, UUID}  # Different keys of one such type have different spellings.
_LEAVES = {*_SPELLED_APART, float, NoneType}
_COLLECTIONS = (list, tuple, set, frozenset)
_TEXT_KEYS_ONLY = msgspec.json.Encoder(order="deterministic")  # It sorts keys, and so refuses any that is not a str.


def require_distinct_keys(values: list[Any], most_dicts: int, encode: Callable[[Any], bytes]) -> None:
    """The search ends once it has met `most_dicts`."""
    if most_dicts > len(values):  # With nested dicts, encoding again is quicker than the search.
        with suppress(TypeError, ValueError):
            _TEXT_KEYS_ONLY.encode(values)
            return
    while most_dicts > 0 and (kinds := set(map(type, values))) - _LEAVES:
        dicts = _of_kinds(values, kinds, {kind for kind in kinds if issubclass(kind, dict)})
        if not _are_surely_distinct(dicts):
            for each in dicts:
                _check(each, encode)
        most_dicts -= len(dicts)
        if most_dicts > 0:
            collections = {kind for kind in kinds if issubclass(kind, _COLLECTIONS)}
            others = {kind for kind in kinds - _LEAVES - collections if _may_hold_dicts(kind)}
            contents = chain(
                map(dict.values, dicts),
                _of_kinds(values, kinds, collections),
                map(_contents, _of_kinds(values, kinds, others)),
            )
            values = list(chain.from_iterable(contents))


def _of_kinds(values: list[Any], kinds: set[type], wanted: set[type]) -> list[Any]:
    if not wanted or wanted == kinds:
        return values if wanted else []
    return list(compress(values, map(wanted.__contains__, map(type, values))))


def _are_surely_distinct(dicts: list[dict[Any, Any]]) -> bool:
    if set(map(type, set().union(*dicts))) <= {str}:
        return True
    kinds = set(map(type, chain.from_iterable(dicts)))  # A union would take True for 1.
    return len(kinds) == 1 and kinds <= _SPELLED_APART


def _check(row: dict[Any, Any], encode: Callable[[Any], bytes]) -> None:
    if len(kinds := set(map(type, row))) == 1 and kinds <= _SPELLED_APART:
        return
    originals: dict[str, Any] = {}
    for key in row:
        if not isinstance(name := plain(key), str):
            [name] = msgspec.json.decode(encode({name: 0}))
        if (first := originals.setdefault(name, key)) is not key:
            raise same_name(first, key, name)


def _may_hold_dicts(kind: type) -> bool:
    is_record = issubclass(kind, msgspec.Struct) or dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__")
    return is_record or has_plain_form(kind)


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.astuple(value)
    kind: type = type(value)
    if has_plain_form(kind):
        return [plain(value)]
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else value.__attrs_attrs__
    return [getattr(value, field.name, None) for field in fields]
