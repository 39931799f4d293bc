"""Records as a reader hands them over, and the batch that several such runs make."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct

from kubereduce.base.excerpts import excerpt, quoted_in
from kubereduce.io.formats.blocks import Block, block_encoding, undecodable
from kubereduce.io.formats.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from kubereduce.pairs.columns import Column

# The fields of a record that a caller will look at, as columns.
Wanted = tuple[str, ...] | Literal["all"]


class Place(Protocol):
    @property
    def offset(self) -> int: ...

    def where(self) -> str: ...


class Reading(Struct, frozen=True):
    """What every reader is told."""

    options: ReadOptions
    batch_bytes: int
    columnar: bool
    on_bad: Callable[[str], None]
    on_skip: Callable[[str, int], None] | None = None
    as_stored: bool = False  # what Arrow reads stays in its batches, for a writer that keeps their types
    surveyed: set[object] | None = None  # where only types are wanted: the schemas whose first rows have been given
    fields: Wanted | None = None

    def skip(self, kind: str, lines: int) -> None:
        """Counts lines that are no records."""
        if lines and self.on_skip:
            self.on_skip(kind, lines)

    def reject(self, record: Block, cause: str, at: int | None = None) -> None:
        """The record is quoted around the character `at`, or else around what `cause` quotes from it."""
        text = record.data.rstrip(b"\r\n").decode(block_encoding(self.options), "replace")
        self.on_bad(f"{record.where()}: {cause}: {excerpt(text, quoted_in(text, cause) if at is None else [at])!r}")

    def decode(self, record: Block) -> str | None:
        """The record's text, or None once it has been rejected."""
        try:
            return record.data.decode(block_encoding(self.options), self.options.errors)
        except UnicodeDecodeError as error:
            before = record.data[: error.start].decode(block_encoding(self.options), "replace")
            self.reject(record, undecodable(record, error, self.options), len(before))
            return None


class Run(Struct):
    """Consecutive records of one file, as Python values, as a frame, or as they were stored."""

    name: str
    size: int  # bytes of input
    shape: object  # runs share a batch only if their shapes are equal, so that they make one frame
    records: list[Any] | pl.DataFrame | pa.RecordBatch
    places: Callable[[], Iterable[Place]]  # of each record; slow, so asked only for `offsets` or after a fault
    to_frame: Callable[[list[Any]], pl.DataFrame]
    keys: list[Any] | None = None  # where the file holds its own

    @property
    def is_as_stored(self) -> bool:
        return hasattr(self.records, "num_rows")


class InputBatch:
    """A batch of input pairs. It may span many small files."""

    def __init__(self, runs: list[Run], offsets: bool, fields: Wanted | None = None) -> None:
        self.shape = runs[0].shape
        self.size = sum(run.size for run in runs)  # bytes of input
        self._fields = fields
        self._runs = runs
        self._lengths = [len(run.records) for run in runs]
        self._offsets = offsets

    def __len__(self) -> int:
        return sum(self._lengths)

    @cached_property
    def keys(self) -> list[Any]:
        return _joined([self._keys(run, length) for run, length in zip(self._runs, self._lengths, strict=True)])

    @cached_property
    def values(self) -> list[Any]:
        return _joined([self._values(run) for run in self._runs])

    def key_column(self) -> str | Column:
        """A string if it is every record's key."""
        from kubereduce.io.formats.value_columns import column_of

        first = self._runs[0]
        if not self._offsets and all(run.keys is None and run.name == first.name for run in self._runs):
            return first.name
        return column_of(self.keys)

    def value_column(self) -> Column:
        """Exactly `values`, though dicts may be left with only the fields that were asked for."""
        from kubereduce.io.formats.value_columns import column_of, fields_of

        return fields_of(self.values, self._fields) if isinstance(self._fields, tuple) else column_of(self.values)

    def frame(self) -> pl.DataFrame:
        import polars as pl

        first = self._runs[0]
        if first.keys is not None:
            return first.to_frame([{"key": k, "value": v} for k, v in zip(self.keys, self.values, strict=True)])
        if all(isinstance(run.records, list) for run in self._runs):
            return first.to_frame(self.values)
        if len(self._runs) > 1 and first.is_as_stored and (table := self.stored()) is not None:
            from kubereduce.io.formats.arrow_values import as_frame

            return as_frame(first.name, table)
        return pl.concat(list(map(self._frame, self._runs)), how="vertical_relaxed")

    def stored(self) -> pa.Table | None:
        """The records, if they were read with `as_stored` from a format that Arrow reads."""
        import pyarrow as pa

        is_stored = all(run.is_as_stored for run in self._runs)
        return pa.Table.from_batches([run.records for run in self._runs]) if is_stored else None

    def where(self, index: int) -> str:
        for run, length in zip(self._runs, self._lengths, strict=True):
            if index < length:
                return list(run.places())[index].where()
            index -= length
        return self._runs[-1].name

    def _keys(self, run: Run, length: int) -> list[Any]:
        if run.keys is not None:
            return run.keys
        if self._offsets:
            return list(zip(repeat(run.name), (place.offset for place in run.places())))
        return [run.name] * length

    @staticmethod
    def _frame(run: Run) -> pl.DataFrame:
        if isinstance(run.records, list):
            return run.to_frame(run.records)
        if run.is_as_stored:
            from kubereduce.io.formats.arrow_values import as_frame

            return as_frame(run.name, run.records)
        return run.records

    @staticmethod
    def _values(run: Run) -> list[Any]:
        if isinstance(run.records, list):
            return run.records
        if run.is_as_stored:
            from kubereduce.io.formats.arrow_values import as_dicts

            return as_dicts(run.name, run.records)
        return run.records.to_series().to_list() if run.shape == "text" else run.records.to_dicts()


def _joined(lists: list[list[Any]]) -> list[Any]:
    return lists[0] if len(lists) == 1 else list(chain.from_iterable(lists))
