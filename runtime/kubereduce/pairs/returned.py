"""What a `map_batches` function returned, on its way to the next such function or to a writer, with its own types."""

import pickle
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from kubereduce.pairs.batch import Batch
from kubereduce.pairs.columns import Draft, are_positions
from kubereduce.pairs.frame import Frame
from kubereduce.pairs.rows import span_of
from kubereduce.pairs.values import dumps


class Returned:
    """A batch whose `table` has the columns `key` and `value`."""

    def __init__(self, table: pl.DataFrame, origin: Batch | None = None) -> None:
        self.table = table
        self.origin = origin  # The batch that it was made from.

    @classmethod
    def from_bytes(cls, data: bytes, origin: Batch | None = None) -> "Returned":
        stored = pickle.loads(data).items()
        columns = [pl.Series(name, each, pl.Object) if isinstance(each, list) else each for name, each in stored]
        return cls(pl.DataFrame(columns), origin)

    def to_bytes(self) -> bytes:
        """Polars cannot pickle a column of objects, which a draft holds as a list."""
        return dumps(Draft.of_table(self.table).columns)

    @cached_property
    def encoded(self) -> Frame:
        return Frame.from_table(self.table)

    @property
    def keys(self) -> list[Any]:
        return self.encoded.keys

    @property
    def values(self) -> list[Any]:
        return self.encoded.values

    def __len__(self) -> int:
        return self.table.height

    def where(self, index: int) -> str:
        return span_of(self.origin) if self.origin else ""

    def pieces(self, max_bytes: int) -> Iterator["Returned"]:
        """Halves, until they are of about this size."""
        if len(self) == 1 or self.table.estimated_size() <= max_bytes:
            yield self
            return
        for half in (self.table[: len(self) // 2], self.table[len(self) // 2 :]):
            yield from Returned(half, self.origin).pieces(max_bytes)


def encoded(batch: Batch) -> Batch:
    """For a writer that has no use for the frame's own types."""
    return batch.encoded if isinstance(batch, Returned) else batch


def holds_dicts(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and bool(dtype.fields) and not are_positions(list(dtype.to_schema()))
