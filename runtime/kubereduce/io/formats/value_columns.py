"""Python values as the columns in which a translated mapper runs. Each comes back as it went in, type and all."""

from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from kubereduce.pairs.columns import ABSENT, Column, Fields, to_values
from kubereduce.pairs.layout import by_field, scalars

_TYPED = {str, int, float, bool}
_DEEPEST = 8


def column_of(values: list[Any], depth: int = 0) -> Column:
    """A series for values of one simple type, fields for dicts with the same keys in the same order, else the list."""
    kinds = set(map(type, values))
    if kinds == {dict} and depth < _DEEPEST and (split := by_field(values, kinds)):
        columns = (column_of(each, depth + 1) for each in split[1])
        return Fields(dict(zip(values[0], columns, strict=True)), are_tuples=False)
    return typed[1] if kinds & _TYPED and (typed := scalars(values, kinds)) else values


def fields_of(records: list[Any], names: tuple[str, ...]) -> Column:
    """Only these fields, if every record is a dict."""
    if set(map(type, records)) != {dict}:
        return column_of(records)
    return present({name: list(map(dict.get, records, repeat(name), repeat(ABSENT))) for name in names})


def present(fields: dict[str, list[Any]]) -> Fields:
    """Without the fields that no record has. Dicts inside stay whole, since few of their fields may be wanted."""
    had = {name: values for name, values in fields.items() if any(value is not ABSENT for value in values)}
    return Fields({name: column_of(values, _DEEPEST) for name, values in had.items()}, are_tuples=False)


def each_repeated(values: list[Any], counts: list[int]) -> Column:
    if isinstance(column := column_of(values), pl.Series):
        return column.gather(np.repeat(np.arange(len(values), dtype=np.uint32), counts))
    return list(chain.from_iterable(map(repeat, values, counts)))


def filled(column: Column | None, value: Any, height: int) -> Column:
    """A field with this value in the records that lack it."""
    if isinstance(column, list):
        return column_of([value if each is ABSENT else each for each in column], depth=1)
    return each_repeated([value], [height]) if column is None else column


def joined(parts: list[Column], heights: list[int], is_pruned: bool = False) -> Column:
    """One after the other. Only pruned records may differ in their fields and still be `Fields`."""
    if len(parts) == 1:
        return parts[0]
    series = [part for part in parts if isinstance(part, pl.Series)]
    if len(series) == len(parts) and len({each.dtype for each in series}) == 1:
        return pl.concat([each.alias("") for each in series], rechunk=True)
    records = [part.columns for part in parts if isinstance(part, Fields)]
    if len(records) == len(parts) and (is_pruned or len(set(map(tuple, records))) == 1):
        columns = {
            name: joined(
                [each[name] if name in each else [ABSENT] * n for each, n in zip(records, heights, strict=True)],
                heights,
            )
            for name in dict.fromkeys(chain.from_iterable(records))
        }
        return Fields(columns, are_tuples=False)
    return column_of(list(chain.from_iterable(map(to_values, parts))))
