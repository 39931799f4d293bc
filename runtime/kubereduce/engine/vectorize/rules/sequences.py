"""Rules for tuples, lists, sets and dicts."""

import itertools
import operator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.engine.vectorize.converting import absent_rows, from_python
from kubereduce.engine.vectorize.gathering import member
from kubereduce.engine.vectorize.rules.numbers import SAFE_INT, as_number
from kubereduce.engine.vectorize.rules.table import ANY_NUMBER, ANY_TEXT, ANYTHING, INTS, NUMBERS, TEXT, Guarded, rule
from kubereduce.engine.vectorize.rules.text import sliced
from kubereduce.engine.vectorize.values import (
    MOST_ITEMS,
    NONE,
    Array,
    Compound,
    Const,
    Lists,
    Mixed,
    Value,
    choose,
    forced,
    kind_of,
    require_room,
    take,
)
from kubereduce.pairs import equality
from kubereduce.pairs.columns import ABSENT

_UNROLLED = 32  # Items of a constant that a loop takes one at a time.
_SUM_IS_PLAIN = sum([1e100, 1.0, -1e100]) == 0  # From Python 3.12 on, it makes up for rounding.


def first(items: list[Any], *default: Any) -> Any:
    """`next`, of an iterator over these."""
    return items[0] if items or not default else default[0]


def added_up(items: list[Any], start: Any) -> Any:
    """As a loop adds them."""
    return reduce(operator.add, items, start)


def transposed(rows: list[Any]) -> list[Any]:
    """`zip(*rows)`, where they are of one length."""
    return list(zip(*rows, strict=True))


def zipped(*sides: list[Any]) -> list[Any]:
    return transposed(list(sides))


def counted(*bounds: int) -> list[int]:
    """`range`, for a loop."""
    if len(numbers := range(*bounds)) > MOST_ITEMS:
        raise MemoryError
    return list(numbers)


def of_constant(items: list[Any], size: int) -> Compound | Lists:
    if len(items) <= _UNROLLED:
        return Compound(list, tuple(map(Const, items)))
    return Lists(list, np.zeros(size, np.int64), np.full(size, len(items)), from_python(items), len(items))


def columns_of(items: Value) -> list[pl.Series] | None:
    """Columns that compare as the items do, if they are text or numbers without NaN, or tuples of those."""
    if isinstance(items, Compound) and items.kind is tuple:
        fields = list(map(columns_of, items.items()))
        return None if any(each is None for each in fields) else [column for each in fields for column in each or ()]
    if isinstance(items, Const) and kind_of(items) in (int, bool, str):
        return []
    if isinstance(items, np.ndarray) and kind_of(items) is float:
        return None if np.isnan(items).any() else [pl.Series(items + 0.0)]
    return [pl.Series(items)] if isinstance(items, pl.Series | np.ndarray) else None


def by_owner(lists: Lists) -> pl.DataFrame | None:
    """The row of each item of packed lists, and its `columns_of`."""
    if (columns := columns_of(lists.items)) is None:
        return None
    return pl.DataFrame({str(place): each for place, each in enumerate([pl.Series(lists.owners()), *columns])})


@rule([list, tuple, iter], (Lists, Compound))
def _convert(function: Any, items: Lists | Compound) -> Value | None:
    kind = tuple if function is tuple else list
    if isinstance(items, Lists):
        return None if items.kind is set else replace(items, kind=kind)
    return Compound(kind, tuple(map(Const, items.names)) if items.kind is dict else items.fields)


@rule(set, Lists)
def _to_set(lists: Lists) -> Value | None:
    return replace(lists, kind=set) if lists.kind is not set and columns_of(lists.items) is not None else None


@rule([len, bool], Compound)
def _width(function: Any, record: Compound) -> Value:
    return Const(function(record.fields))


@rule(bool, Lists)
def _truth(lists: Lists) -> Value:
    return lists.lengths > 0


@rule(len, Lists)
def _length(lists: Lists) -> Value | None:
    if lists.kind is not set:
        return lists.lengths
    table = by_owner(lists.packed())
    return None if table is None else np.bincount(table.unique().to_series().to_numpy(), minlength=len(lists.lengths))


@rule(operator.getitem, Compound, (int, slice, str))
def _field(record: Compound, index: Any) -> Value | Guarded | None:
    if record.kind is dict:
        field, is_absent = _named(record, index)
        return None if is_absent is True else Guarded(field, None if is_absent is False else is_absent)
    try:
        found = record.fields[index]
    except (IndexError, TypeError, ValueError):
        return None
    return replace(record, fields=found) if isinstance(index, slice) else forced(found)


@rule(dict.get, Compound, str, ANYTHING)
def _get(record: Compound, name: str, default: Value = NONE) -> Value:
    field, is_absent = _named(record, name)
    return (default if is_absent else field) if isinstance(is_absent, bool) else choose(is_absent, default, field)


@rule(operator.contains, Compound, str)
def _has_field(record: Compound, name: str) -> Value | None:
    if record.kind is not dict:
        return None
    _, is_absent = _named(record, name)
    return Const(not is_absent) if isinstance(is_absent, bool) else ~is_absent


def _named(record: Compound, name: Any) -> tuple[Value, Array | bool]:
    """A field, and the records that lack it."""
    field = forced(record.fields[record.names.index(name)]) if name in record.names else Const(ABSENT)
    return field, absent_rows(field, len(field.places)) if isinstance(field, Mixed) else bool(absent_rows(field, 1)[0])


@rule(operator.getitem, Lists, (int, *INTS))
def _item(lists: Lists, index: Any) -> Guarded | None:
    if lists.kind is set or not lists.size:
        return None
    is_outside = (index >= lists.lengths) | (index < -lists.lengths)
    places = lists.starts + np.where(index < 0, lists.lengths + index, index)
    return Guarded(take(lists.items, np.where(is_outside, 0, places)), is_outside)


@rule(first, Lists, ANYTHING)
def _first(lists: Lists, default: Value = NONE) -> Guarded | None:
    return _item(lists, 0)


@rule(operator.getitem, Lists, (slice, Compound))
def _slice(lists: Lists, part: slice | Compound) -> Lists | None:
    if lists.kind is set or not (found := sliced(lists.lengths, part)):
        return None
    return replace(lists, starts=lists.starts + found[0], lengths=found[1])


@rule(operator.add, Compound, Compound)
def _concatenate(left: Compound, right: Compound) -> Value | None:
    return replace(left, fields=left.fields + right.fields) if left.kind is right.kind is not dict else None


@rule(operator.contains, Lists, ANY_TEXT)
def _holds(lists: Lists, text: Any) -> Value | None:
    if not isinstance((lists := lists.packed()).items, pl.Series):
        return None
    return lists.totals((lists.items == (text if isinstance(text, str) else text[lists.owners()])).to_numpy()) > 0


@rule([any, all], Lists)
def _quantify(function: Any, lists: Lists) -> Value | None:
    if not isinstance(lists.items, np.ndarray):
        return None
    found = lists.totals(lists.items != 0)
    return np.asarray(found > 0 if function is any else found == lists.lengths)


@rule([any, all], Compound)
def _quantify_fields(function: Any, record: Compound) -> Value | None:
    fields = record.items()
    if record.kind is dict or not fields or not all(isinstance(each, np.ndarray) for each in fields):
        return None
    return np.asarray((np.any if function is any else np.all)([np.asarray(each) != 0 for each in fields], axis=0))


@rule([sum, added_up], Lists, ANY_NUMBER)
def _sum(function: Any, lists: Lists, start: Any = 0) -> Guarded | None:
    items = lists.items
    if isinstance(items, Const) and type(items.value) is int and abs(items.value) < SAFE_INT:
        items = np.full(lists.size, items.value)
    if lists.kind is set or not isinstance(items, np.ndarray) or not lists.size:
        return None
    numbers, begin, is_empty = as_number(items), as_number(start), lists.lengths == 0
    if numbers.dtype == begin.dtype == np.int64:
        largest = max(-float(numbers.min()), float(numbers.max()))
        may_wrap = largest * lists.lengths + np.abs(begin.astype(float)) >= SAFE_INT
        return Guarded(lists.totals(numbers) + begin, may_wrap | (is_empty & (np.asarray(start).dtype == np.bool_)))
    if function is sum and not _SUM_IS_PLAIN:
        return None
    lists, rows = replace(lists, items=numbers).packed(), np.arange(len(is_empty))
    terms = np.concatenate([np.broadcast_to(begin, len(rows)), np.asarray(lists.items)])
    result = np.bincount(np.concatenate([rows, lists.owners()]), terms)  # It adds from left to right, onto +0.0.
    return Guarded(result, is_empty | (result == 0))


@rule(added_up, Lists, (Compound, tuple))
def _gathered(lists: Lists, start: Any) -> Value | None:
    """Tuples of one item, added to an empty one."""
    items, is_empty = lists.items, start == () or (getattr(start, "kind", None) is tuple and not start.fields)
    if not is_empty or not isinstance(items, Compound) or items.kind is not tuple or len(items.fields) != 1:
        return None
    return replace(lists, kind=tuple, items=forced(items.fields[0]))


@rule(member, (*TEXT, *NUMBERS))
def _member(value: Value) -> Value:
    return value


@rule(equality.value_as_key, ANYTHING)
def _value_as_key(value: Value) -> Value | None:
    if not isinstance(value, Compound):
        options = [each for each, _ in value.options] if isinstance(value, Mixed) else [value]
        return value if SCALAR_TYPES.issuperset(map(kind_of, options)) else None
    fields = value.items()
    if value.kind in (tuple, list):
        fields = [Const(equality.TUPLE if value.kind is tuple else equality.LIST), *fields]
    elif value.kind is dict and all(type(name) is str for name in value.names):
        named = {name: fields[value.names.index(name)] for name in sorted(value.names)}
        fields = [Const(equality.RECORD), Const(equality.heading(named)), *named.values()]
    else:
        return None
    keys = [key for key in map(_value_as_key, fields) if key is not None]
    return Compound(tuple, tuple(keys)) if len(keys) == len(fields) else None


@rule(transposed, Lists)
def _transposed(lists: Lists) -> Guarded | None:
    if lists.kind is set or not isinstance(rows := lists.items, Compound) or rows.kind is dict:
        return None
    fields = tuple(replace(lists, kind=tuple, items=each) for each in rows.items())
    return Guarded(Compound(list, fields), lists.lengths == 0)


@rule(enumerate, Lists, int)
def _enumerate(lists: Lists, start: int = 0) -> Value | None:
    if lists.kind is set or abs(start) > SAFE_INT:
        return None
    lists = lists.packed()
    return replace(lists, kind=list, items=Compound(tuple, (_counting_from(start, lists), lists.items)))


@rule(counted, (int, *INTS), (int, *INTS))
def _range(start: Any, stop: Any = None) -> Guarded:
    start, stop = np.broadcast_arrays(*((0, start) if stop is None else (start, stop)))
    is_far = np.maximum(np.abs(start.astype(float)), np.abs(stop.astype(float))) > MOST_ITEMS
    lists = Lists.of(list, np.where(is_far, 0, np.maximum(stop - start, 0)), NONE)
    require_room(lists.size, MOST_ITEMS)
    return Guarded(replace(lists, items=_counting_from(start, lists)), is_far)


def _counting_from(start: Any, lists: Lists) -> Array:
    return np.asarray(np.arange(lists.size) - np.repeat(lists.starts - start, lists.lengths))


@rule(zip, Lists, Lists, Lists)
def _zip(left: Lists, right: Lists, third: Lists | None = None) -> Lists | None:
    given = [left, right, third] if third else [left, right]
    if any(each.kind is set for each in given):
        return None
    lengths = np.minimum.reduce([each.lengths for each in given])
    fields = tuple(replace(each, lengths=lengths).packed().items for each in given)
    return Lists.of(list, lengths, Compound(tuple, fields))


@rule(zip, (Compound, tuple, list), (Compound, tuple, list))
def _zip_fields(left: Any, right: Any) -> Value | None:
    if any(getattr(each, "kind", None) is dict for each in (left, right)):
        return None
    sides = [each.fields if isinstance(each, Compound) else map(Const, each) for each in (left, right)]
    return Compound(list, tuple(Compound(tuple, pair) for pair in zip(*sides, strict=False)))


@rule(zipped, (Lists, Compound), (Lists, Compound))
def _zip_strictly(left: Any, right: Any) -> Value | Guarded | None:
    if isinstance(left, Lists) and isinstance(right, Lists):
        return (pairs := _zip(left, right)) and Guarded(pairs, left.lengths != right.lengths)
    are_alike = isinstance(left, Compound) and isinstance(right, Compound) and len(left.fields) == len(right.fields)
    return _zip_fields(left, right) if are_alike else None


@rule(itertools.pairwise, Lists)
def _pairwise(lists: Lists) -> Value | None:
    return _zip(lists, rest) if (rest := _slice(lists, slice(1, None))) else None
