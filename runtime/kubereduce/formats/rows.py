"""Turning Python values into frames without changing any of them."""

from __future__ import annotations

from itertools import chain, repeat
from types import NoneType
from typing import TYPE_CHECKING, Any

from kubereduce.errors import InputError, OutputError

if TYPE_CHECKING:
    import polars as pl

_MOST_CELLS = 10_000_000


def records_frame(records: list[Any]) -> pl.DataFrame:
    """A column for each field of the dicts, or the one column `value` if the records are not all dicts."""
    import polars as pl

    names = dict.fromkeys(chain.from_iterable(records)) if set(map(type, records)) == {dict} else {}
    if not names:
        return series("value", records).to_frame()
    if len(names) * len(records) > _MOST_CELLS:
        raise InputError(
            f"{len(records)} records have {len(names)} different fields between them, too sparse for a frame: "
            "use map rather than map_batches"
        )
    return pl.DataFrame({name: series(name, list(map(dict.get, records, repeat(name)))) for name in names})


def series(name: str, values: list[Any]) -> pl.Series:
    """Values that share no type are kept as Python objects, where Polars would turn them into text or drop fields."""
    import polars as pl

    kinds = set(map(type, values)) - {NoneType}
    plain = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
    try:
        if len(kinds) == 1 and (dtype := plain.get(kinds.pop())):
            return pl.Series(name, values, dtype)
    except (TypeError, OverflowError, UnicodeEncodeError):
        pass  # an integer past 64 bits, or a lone surrogate

    from kubereduce.formats.arrow import arrow_column

    try:
        return pl.Series(name, arrow_column(name, values))
    except OutputError:
        return pl.Series(name, values, pl.Object)
