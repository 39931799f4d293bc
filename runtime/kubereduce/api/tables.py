"""Pairs as a table: text for the eye, and the frames of Polars and pandas. Each library loads only when needed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from kubereduce.base.errors import ProgramError
from kubereduce.pairs.rows import brief

if TYPE_CHECKING:
    import polars as pl

    from kubereduce.pairs.frame import Frame

_CELL_WIDTH = 60


class AnyFrame(Protocol):
    @property
    def columns(self) -> Any: ...


def as_text(pairs: list[tuple[Any, Any]]) -> str:
    """Where every value is a dict, each field has a column."""
    are_records = bool(pairs) and all(isinstance(value, dict) and value for _, value in pairs)
    columns: list[tuple[Any, list[Any]]] = [("key", [key for key, _ in pairs])]
    if are_records:
        names = dict.fromkeys(name for _, record in pairs for name in record)
        columns += [(name, [record.get(name, "") for _, record in pairs]) for name in names]
    else:
        columns.append(("value", [value for _, value in pairs]))
    lines = zip(*(_column(*column) for column in columns), strict=True)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _column(name: Any, items: list[Any]) -> list[str]:
    head, *cells = map(_cell, [name, *items])
    width = max(map(len, [head, *cells]))
    are_numbers = {type(item) for item in items if item is not None} in ({int}, {float}, {int, float})
    return [cell.rjust(width) if are_numbers else cell.ljust(width) for cell in (head, "-" * width, *cells)]


def _cell(item: Any) -> str:
    """A long one keeps both its ends, since paths differ at the last. No control character reaches the terminal."""
    text = str(item)
    if len(text) > _CELL_WIDTH:
        text = f"{text[: _CELL_WIDTH // 2 - 3]}...{text[-_CELL_WIDTH // 2 :]}"
    return text if text.isprintable() else repr(text)[1:-1]


def as_polars(blocks: Iterable[bytes]) -> pl.DataFrame:
    import polars as pl

    from kubereduce.pairs.frame import Frame, concat

    frames = list(map(Frame.from_bytes, blocks))
    return concat(frames).frame() if frames else pl.DataFrame(schema={"key": pl.Null, "value": pl.Null})


def require_pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError:
        raise ProgramError("to_pandas needs pandas: install it, or use to_polars") from None


def as_pandas(frame: pl.DataFrame) -> Any:
    """Polars' own conversion would make dicts of tuples, and floats of whole numbers that have a None among them."""
    import polars as pl

    from kubereduce.pairs.columns import to_values

    pandas = require_pandas()

    def converted(column: pl.Series) -> Any:
        if column.dtype == pl.Int64 and column.has_nulls():
            return pandas.Series(column.to_list(), dtype="Int64")
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Int128, pl.Date):
            return pandas.Series(to_values(column), dtype=object)
        return column.to_pandas()

    return pandas.DataFrame({column.name: converted(column) for column in frame.get_columns()})


def is_frame(given: Any) -> bool:
    """By name, so that neither library is loaded to tell."""
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(given).__mro__}
    return not names.isdisjoint({("polars", "DataFrame"), ("polars", "LazyFrame"), ("pandas", "DataFrame")})


def pairs_in(frame: Any) -> Frame:
    """As they would be had `map_batches` returned it."""
    import polars as pl

    from kubereduce.pairs.frame import Frame

    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if sorted(map(str, frame.columns)) != ["key", "value"]:
        way = 'make them with frame.select(key="id", value=pl.struct(pl.all()))'
        if not isinstance(frame, pl.DataFrame):
            way = 'rename them, or pass zip(frame["id"], frame.to_dict("records"))'
        raise ProgramError(f"a frame of pairs has the columns key and value, not {brief(list(frame.columns))}: {way}")
    if not isinstance(frame, pl.DataFrame):
        frame = pl.DataFrame({name: _from_pandas(frame[name]) for name in frame.columns})
    return Frame.from_table(frame)


def _from_pandas(column: Any) -> pl.Series:
    """What Polars has no type for stays as objects: it would make numbers of periods, and dicts of intervals.

    What pandas marks as missing is None, but a NaN among floats is a float.
    """
    import polars as pl
    import pyarrow as pa

    if column.dtype.kind in ("b", "i", "u", "f", "m", "M", "U") or column.dtype == "string":
        with suppress(pa.ArrowException, pl.exceptions.PolarsError):  # As for a sparse column, or a bare offset.
            return pl.Series(pl.from_pandas(column, nan_to_null=False))
    items = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if is_missing else item for item, is_missing in items], dtype=pl.Object)
