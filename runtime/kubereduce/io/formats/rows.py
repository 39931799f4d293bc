"""Turning Python values into frames without changing any of them.

Only a column of one simple type is typed here. What any other becomes depends on the rest of its dataset, so it stays
a column of objects until `pairs.conforming` gives it that type.
"""

from __future__ import annotations

from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

from kubereduce.base.errors import InputError
from kubereduce.base.wording import encodable

if TYPE_CHECKING:
    import polars as pl

_MOST_CELLS = 2_000_000
_MOST_CELLS_A_VALUE = 4


class TooSparse(Exception):
    """The records share so few fields that their frame would be far larger than they are. Take fewer at a time."""


def records_frame(records: list[Any]) -> pl.DataFrame:
    """A column for each field of the dicts. A record that is no dict goes in the column `value`."""
    import polars as pl

    if set(map(type, records)) != {dict}:
        records = [record if type(record) is dict else {"value": record} for record in records]
    names = dict.fromkeys(chain.from_iterable(records))
    if (cells := len(names) * len(records)) > _MOST_CELLS and cells > _MOST_CELLS_A_VALUE * sum(map(len, records)):
        raise TooSparse
    if odd := [name for name in names if encodable(name) != name]:
        raise InputError(f"the name of the field {odd[0]!r} holds a lone surrogate, which a frame cannot: use map")
    columns = {name: series(name, list(map(dict.get, records, repeat(name)))) for name in names}
    return pl.DataFrame(columns or None, height=len(records))


def series(name: str, values: list[Any]) -> pl.Series:
    import polars as pl

    from kubereduce.pairs.layout import NONE, scalars

    if not (typed := scalars(values)) or typed[0] == "bytes":
        return pl.Series(name, values, pl.Object)
    return pl.Series(name, values, pl.Null) if typed[0] == NONE else typed[1].alias(name)
