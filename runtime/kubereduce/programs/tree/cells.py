"""Turns a Polars column into numbers or words. Training and prediction read cells by these same rules.

Spaces around a cell are dropped. `?`, an empty cell, a null and NaN are missing.
"""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import polars as pl

import kubereduce as kr
from kubereduce.programs.tree.arrays import Floats
from kubereduce.programs.tree.rows import MISSING, Column
from kubereduce.programs.tree.spellings import NUMBER, meaning

MISSING_CELLS = ("", "?")
SAMPLE = 512


def column(frame: pl.DataFrame, name: str, missing: Sequence[str]) -> pl.Series:
    """The cells of a column, with null for those that the user calls missing."""
    cells = frame[name]
    if not missing:
        return cells
    text, meanings = _text(cells).str.strip_chars(), set(map(meaning, missing))
    absent = text.is_in(missing)
    if marks := [float(mark) for mark in meanings if isinstance(mark, Decimal)]:
        kind = pl.Float32 if cells.dtype == pl.Float32 else pl.Float64
        equal = text.cast(kind, strict=False).is_in(pl.Series(marks, dtype=kind).implode())
        absent |= equal & text.str.contains(f"^{NUMBER}$")
    if truths := meanings & {"true", "false"}:
        absent |= text.str.to_lowercase().is_in(list(truths))
    return pl.select(pl.when(~absent).then(cells).alias(name)).to_series()


def is_float32(cells: pl.Series) -> bool:
    return cells.dtype == pl.Float32


def numbers_if_all(cells: pl.Series) -> Floats | None:
    """The cells as numbers, or None if a known one is not a finite number."""
    sample = {cell.strip() for cell in _sample(_text(cells.head(SAMPLE)))}.difference(MISSING_CELLS)
    if pl.Series(list(sample), dtype=pl.String).cast(pl.Float64, strict=False).has_nulls():
        return None
    values, strays = _strays(cells)
    return None if strays.any() else _to_array(values)


def numbers(cells: pl.Series) -> Floats:
    values, strays = _strays(cells)
    if strays.any():
        stray = str(cells.filter(strays)[0])
        raise kr.InputError(f"column {cells.name!r} is numeric, but holds {stray[:60]!r}, which is not a finite number")
    return _to_array(values)


def words(cells: pl.Series) -> tuple[Column, list[str]]:
    """A column whose levels are positions in the list of its distinct known values."""
    text = _text(cells)
    if text.has_nulls():
        text = text.fill_null("")
    # A sample usually holds every value, and then one pass over the cells is enough.
    distinct = _sample(text)
    codes = text.cast(pl.Enum(distinct), strict=False)
    if codes.has_nulls():
        distinct += text.filter(codes.is_null()).unique(maintain_order=True).to_list()
        codes = text.cast(pl.Enum(distinct))
    positions: dict[str, int] = {}
    levels = [
        MISSING if word in MISSING_CELLS else positions.setdefault(word, len(positions))
        for word in map(str.strip, distinct)
    ]
    return Column(codes.to_physical().to_numpy(), np.array(levels, np.float64)), list(positions)


def _sample(text: pl.Series) -> list[str]:
    return [cell for cell in dict.fromkeys(text.head(SAMPLE).to_list()) if cell is not None]


def _text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise kr.InputError(f"column {cells.name!r} holds {cells.dtype}, which a tree cannot test; ignore it")
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def _strays(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells as floats, and which of them are neither missing nor finite numbers."""
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
        return values, values.is_infinite().fill_null(False)
    text = _text(cells)
    values = text.cast(pl.Float64, strict=False)
    if not values.has_nulls():
        return values, values.is_infinite()
    text = text.str.strip_chars().fill_null("")
    values = text.cast(pl.Float64, strict=False)
    return values, values.is_infinite().fill_null(True) & ~text.is_in(MISSING_CELLS)


def _to_array(values: pl.Series) -> Floats:
    array = values.to_numpy()
    return np.where(np.isnan(array), MISSING, array + 0.0)  # Adding zero turns -0.0 into 0.0.
