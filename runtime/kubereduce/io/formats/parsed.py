"""Records as a reader hands them over, and the batch that several such runs make."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, islice, repeat
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct

from kubereduce.base.excerpts import excerpt, quoted_in
from kubereduce.base.sizes import MIB
from kubereduce.io.formats.blocks import Block, block_encoding, undecodable
from kubereduce.io.formats.options import ReadOptions
from kubereduce.pairs.values import weigh

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from kubereduce.pairs.columns import Column

# The fields of a record that a caller will look at, as columns.
Wanted = tuple[str, ...] | Literal["all"]

_WHOLE_BYTES = 8 * MIB


class Place(Protocol):
    @property
    def offset(self) -> int: ...

    def where(self) -> str: ...


class BadRecord(str):
    """The message about one, with its parts."""

    source: str
    file: str
    record: Any
    cause: str

    @staticmethod
    def of(place: Place, file: str, record: Any, cause: str, quoted: str) -> BadRecord:
        bad = BadRecord(f"{place.where()}: {cause}: {quoted}")
        bad.source, bad.file, bad.record, bad.cause = place.where(), file, record, cause
        return bad


class Reading(Struct, frozen=True):
    """What every reader is told."""

    options: ReadOptions
    batch_bytes: int
    columnar: bool
    on_bad: Callable[[BadRecord], None]
    on_skip: Callable[[str, int], None] | None = None
    as_stored: bool = False  # what Arrow reads stays in its batches, for a writer that keeps their types
    surveyed: set[object] | None = None  # where only types are wanted: the schemas whose first rows have been given
    fields: Wanted | None = None

    def wants(self, field: str) -> bool:
        return not isinstance(self.fields, tuple) or field in self.fields

    def again(self) -> Reading:
        """For reading whole records a second time, when their faults have been told."""
        return Reading(self.options, self.batch_bytes, columnar=False, on_bad=lambda message: None)

    def skip(self, kind: str, lines: int) -> None:
        """Counts lines that are no records."""
        if lines and self.on_skip:
            self.on_skip(kind, lines)

    def reject(self, record: Block, cause: str, at: int | None = None) -> None:
        """The record is quoted around the character `at`, or else around what `cause` quotes from it."""
        data, encoding = record.data.rstrip(b"\r\n"), block_encoding(self.options)
        text = data.decode(encoding, "replace")
        quoted = repr(excerpt(text, quoted_in(text, cause) if at is None else [at]))
        self.on_bad(BadRecord.of(record, record.name, data.decode(encoding, "backslashreplace"), cause, quoted))

    def decode(self, record: Block) -> str | None:
        """The record's text, or None once it has been rejected."""
        try:
            return record.data.decode(block_encoding(self.options), self.options.errors)
        except UnicodeDecodeError as error:
            before = record.data[: error.start].decode(block_encoding(self.options), "replace")
            self.reject(record, undecodable(record, error, self.options), len(before))
            return None


class Columns(Struct):
    """Records that were read for `value_column()`, perhaps with only some of their fields."""

    height: int
    column: Column
    whole: Callable[[int, int], list[Any]]  # from a start to a stop, with all their fields; slow, as it reads again

    def __len__(self) -> int:
        return self.height

    def __iter__(self) -> Iterator[Any]:
        return iter(self.whole(0, self.height))


class Run(Struct):
    """Consecutive records of one file, as Python values, as columns, as a frame, or as they were stored."""

    name: str
    size: int  # bytes of input
    shape: object  # runs share a batch only if their shapes are equal, so that they make one frame
    records: list[Any] | Columns | pl.DataFrame | pa.RecordBatch
    places: Callable[[], Iterable[Place]]  # of each record; slow, so asked only for `offsets` or after a fault
    to_frame: Callable[[list[Any]], pl.DataFrame]
    keys: list[Any] | None = None  # where the file holds its own

    @property
    def is_as_stored(self) -> bool:
        return hasattr(self.records, "num_rows")


class _PlaceCursor:
    """Many records of a run may be set aside, one after another, and all of its places may not fit in memory."""

    def __init__(self, run: Run) -> None:
        self.run, self.index = run, 0
        self._rest = iter(run.places())
        self._place = next(self._rest)

    def moved_to(self, index: int) -> Place:
        if index > self.index:
            self._place, self.index = next(islice(self._rest, index - self.index - 1, None)), index
        return self._place


class InputBatch:
    """A batch of input pairs. It may span many small files."""

    def __init__(self, runs: list[Run], offsets: bool, fields: Wanted | None = None) -> None:
        self.shape = runs[0].shape
        self.size = sum(run.size for run in runs)  # bytes of input
        self._fields = fields
        self._runs = runs
        self._lengths = [len(run.records) for run in runs]
        self._offsets = offsets
        self._cursor: _PlaceCursor | None = None
        self._whole: list[Any] = []
        self._whole_from = 0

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
        from kubereduce.io.formats.value_columns import column_of, each_repeated

        if self._offsets or any(run.keys is not None for run in self._runs):
            return column_of(self.keys)
        names = [run.name for run in self._runs]
        return names[0] if len(set(names)) == 1 else each_repeated(names, self._lengths)

    def value_column(self) -> Column:
        """Exactly `values`, though dicts may be left with only the fields that were asked for."""
        from kubereduce.io.formats.value_columns import column_of, fields_of, joined
        from kubereduce.pairs.columns import Fields

        names = self._fields if isinstance(self._fields, tuple) else None
        parts: list[tuple[Column, int]] = []
        for are_columns, runs in groupby(self._runs, lambda run: isinstance(run.records, Columns)):
            if are_columns:
                parts += [(run.records.column, len(run.records)) for run in runs]  # type: ignore[union-attr]
            else:
                values = _joined(list(map(self._values, runs)))
                parts.append((column_of(values) if names is None else fields_of(values, names), len(values)))
        columns, heights = map(list, zip(*parts, strict=True))
        if names is not None and len({isinstance(each, Fields) for each in columns}) > 1:
            return self.values  # Some records are no dicts, and a list holds whole records.
        return joined(columns, heights, is_pruned=names is not None)

    def value_at(self, index: int) -> Any:
        """One whole record. Where the fields that were left out are large, all of `values` may not fit in memory."""
        if not 0 <= index - self._whole_from < len(self._whole):
            run, start = self._find(index)
            if not isinstance(run.records, Columns):
                return self._values(run)[start]
            # Reading again is slow, so ever more of those that follow come along, while they prove small.
            count = max(len(self._whole) * min(_WHOLE_BYTES // (weigh(self._whole, _WHOLE_BYTES) + 1), 16), 1)
            self._whole_from, self._whole = index, run.records.whole(start, min(start + count, len(run.records)))
        return self._whole[index - self._whole_from]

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
        if index >= len(self):
            return self._runs[-1].name
        run, index = self._find(index)
        if not self._cursor or self._cursor.run is not run or self._cursor.index > index:
            self._cursor = _PlaceCursor(run)
        return self._cursor.moved_to(index).where()

    def _find(self, index: int) -> tuple[Run, int]:
        for run, length in zip(self._runs, self._lengths, strict=True):
            if index < length:
                return run, index
            index -= length
        raise IndexError(index)

    def _keys(self, run: Run, length: int) -> list[Any]:
        if run.keys is not None:
            return run.keys
        if self._offsets:
            return list(zip(repeat(run.name), (place.offset for place in run.places())))
        return [run.name] * length

    @staticmethod
    def _frame(run: Run) -> pl.DataFrame:
        if isinstance(run.records, (list, Columns)):
            return run.to_frame(InputBatch._values(run))
        if run.is_as_stored:
            from kubereduce.io.formats.arrow_values import as_frame

            return as_frame(run.name, run.records)
        return run.records

    @staticmethod
    def _values(run: Run) -> list[Any]:
        if isinstance(run.records, list):
            return run.records
        if isinstance(run.records, Columns):
            return list(run.records)
        if run.is_as_stored:
            from kubereduce.io.formats.arrow_values import as_dicts

            return as_dicts(run.name, run.records)
        return run.records.to_series().to_list() if run.shape == "text" else run.records.to_dicts()


def _joined(lists: list[list[Any]]) -> list[Any]:
    return lists[0] if len(lists) == 1 else list(chain.from_iterable(lists))
