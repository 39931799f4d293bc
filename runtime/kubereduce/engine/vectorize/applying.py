"""Applies one of Python's own functions to every row: by a rule where there is one, and else by calling it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, repeat
from operator import length_hint
from typing import Any

import numpy as np
import polars as pl

from kubereduce.base.scalars import SCALAR_TYPES
from kubereduce.engine.vectorize import known, rules
from kubereduce.engine.vectorize.converting import from_python, to_python
from kubereduce.engine.vectorize.scope import RowScope
from kubereduce.engine.vectorize.values import (
    MOST_BYTES,
    MOST_ITEMS,
    Array,
    Compound,
    Const,
    Lists,
    Mixed,
    Stream,
    Unsupported,
    Value,
    combine,
    kind_of,
    require_room,
    rows_with,
    take,
)

_STRIDE, _SHORT_STRIDE = 256, 16  # At most so many results between two looks at their size.
_WORTH_A_LOOK = 64  # With fewer rows, to find the distinct ones costs more than it saves.
_FAILED = object()


def apply(scope: RowScope, function: Any, *arguments: Value, **keywords: Value) -> Value:
    def call(scope: RowScope, given: list[Value]) -> Value:
        return _apply(
            scope, function, given[: len(arguments)], dict(zip(keywords, given[len(arguments) :], strict=True))
        )

    return by_type(scope, call, [*arguments, *keywords.values()])


def by_type(scope: RowScope, call: Callable[[RowScope, list[Value]], Value], given: list[Value]) -> Value:
    """Calls it for each set of rows in which every value has one type."""
    mixed = next((each for each in given if isinstance(each, Mixed)), None)
    if mixed is None:
        return call(scope, given)
    parts = []
    for rows, option in mixed.split():
        inner = scope.within(rows)
        with inner.trying():
            narrowed = [option if each is mixed else take(each, inner.rows) for each in given]
            parts.append((rows, by_type(inner, call, narrowed)))
    return combine(parts, scope.size)


def _apply(scope: RowScope, function: Any, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    streams = [place for place, each in enumerate(arguments) if isinstance(each, Stream)]
    if streams and all(known.only_loops_over(function, place, len(arguments)) for place in streams):
        spent = [each.spend() if isinstance(each, Stream) else each for each in arguments]
        return apply(scope, function, *spent, **keywords)
    for each in (*arguments, *keywords.values()):
        if kind_of(each) not in known.TYPES and not (isinstance(each, Const) and known.is_known(each.value)):
            raise Unsupported(f"{_name(function)} of a {kind_of(each).__name__}")
    found = None if keywords else rules.result(function, arguments)
    if found is None:
        return _in_python(scope, function, arguments, keywords)
    value, is_unsure = found
    if is_unsure is None or not is_unsure.any():
        return value
    sure, inner = np.flatnonzero(~is_unsure), scope.within(unsure := np.flatnonzero(is_unsure))
    parts = [(sure, take(value, sure))]
    with inner.trying():
        parts.append((unsure, _in_python(inner, function, [take(each, inner.rows) for each in arguments], keywords)))
    return combine(parts, scope.size)


def _in_python(scope: RowScope, function: Any, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Once for each distinct argument, where only one varies. A row for which it raises is given up."""
    fixed = {name: each.value for name, each in keywords.items() if isinstance(each, Const)}
    keywords = {name: each for name, each in keywords.items() if name not in fixed}
    given, size, places = [*arguments, *keywords.values()], scope.size, None
    varying = [each for each in given if not isinstance(each, Const)]
    if not varying:
        size = 1
    elif len(varying) == 1 and size >= _WORTH_A_LOOK and (distinct := _distinct(varying[0])):
        column, places = distinct
        given, size = [each if isinstance(each, Const) else column for each in given], len(column)
    if not SCALAR_TYPES.issuperset(map(kind_of, given)):  # In a container, a NaN equals the same object.
        for each in given:
            if not isinstance(each, Const) and (has_nan := rows_with(each, size, is_nan)).any():
                scope.give_up(
                    np.flatnonzero(has_nan if places is None else has_nan[places]),
                    "a NaN that is compared inside a tuple or list",
                )
    call = partial(function, **fixed) if fixed else function
    call = _by_position(call, len(arguments), tuple(keywords)) if keywords else call
    call = partial(_listed, call) if function in known.LAZY else call
    columns = [repeat(each.value, size) if isinstance(each, Const) else to_python(each, size) for each in given]
    stride = _SHORT_STRIDE if function in known.SWELLING else _STRIDE
    results, failed, why = _results(map(call, *columns) if columns else (call() for _ in range(size)), size, stride)
    scope.notes.python_calls += size
    if len(failed) == size:
        raise Unsupported(f"it raises {why}")
    if not varying:
        return Const(results[0])
    if failed:
        rows = failed if places is None else np.flatnonzero(np.isin(places, failed))
        scope.give_up(rows, f"it raises {why}")
        sound = next(each for each in results if each is not _FAILED)
        for row in failed:
            results[row] = sound
    return take(from_python(results), places)


def _results(made: Any, size: int, stride: int) -> tuple[list[Any], list[int], str]:
    results: list[Any] = []
    failed, why, weight = [], "", 0
    while (start := len(results)) < size:
        try:
            results.extend(islice(made, min(start + 1, stride)))
        except Exception as error:
            failed.append(len(results))
            results.append(_FAILED)
            why = type(error).__name__
        with suppress(OverflowError):  # A range may be longer than any list.
            weight += sum(map(length_hint, results[start:]))
        require_room(weight, MOST_BYTES if isinstance(results[-1], str | bytes) else 4 * MOST_ITEMS)
    return results, failed, why


def _by_position(function: Any, count: int, names: tuple[str, ...]) -> Callable[..., Any]:
    return lambda *given: function(*given[:count], **dict(zip(names, given[count:], strict=True)))


def _listed(function: Any, *given: Any) -> list[Any]:
    if len(items := list(islice(function(*given), MOST_ITEMS))) == MOST_ITEMS:
        raise MemoryError
    return items


def _distinct(value: Value) -> tuple[pl.Series | Array, Array] | None:
    """The distinct values, and each row's place among them, if that halves the work."""
    if not isinstance(value, pl.Series | np.ndarray) or kind_of(value) is float:  # -0.0 equals 0.0.
        return None
    series = pl.Series(value)
    if 2 * series.approx_n_unique() > len(series):  # type: ignore[operator]
        return None
    distinct = series.unique()
    places = series.replace_strict(distinct, pl.int_range(len(distinct), eager=True)).to_numpy()
    return distinct if isinstance(value, pl.Series) else distinct.to_numpy(), places


def is_nan(value: Value) -> Array | bool | None:
    return None if isinstance(value, Compound | Lists) else isinstance(value, np.ndarray) and np.isnan(value)


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", "a call"))
