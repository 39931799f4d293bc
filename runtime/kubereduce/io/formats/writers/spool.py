"""Rows that wait on the local disk, in one unnamed file, until their task has seen them all.

They are gathered by group on the way in, so any number of groups needs one buffer and one open file.
"""

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kubereduce.base.disk import spill_file
from kubereduce.base.errors import StorageError
from kubereduce.base.sizes import MIB
from kubereduce.io.formats.arrow import common_type
from kubereduce.io.formats.writers.typed import widened

Numbers = NDArray[np.integer[Any]]

_BUFFER_BYTES = 8 * MIB
_CHUNK_BYTES = 2 * MIB
_UNCOMPRESSED_BYTES = 64 * MIB  # A usual task's rows. Only beyond that is the disk worth the time.
_CODEC = pa.Codec("lz4")
_CHUNK = np.dtype([("group", "i4"), ("schema", "i4"), ("start", "i8"), ("stored", "i8"), ("size", "i8")])


class Spool:
    def __init__(self, schema: pa.Schema | None = None) -> None:
        self._file = spill_file()
        self._held: list[tuple[pa.Table, Numbers]] = []
        self._held_bytes = 0
        self._schemas: list[pa.Schema] = []
        self._chunks: list[NDArray[Any]] = []
        self.schema = pa.schema([]) if schema is None else schema
        """That holds all the rows so far."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, table: pa.Table, groups: Numbers | None = None) -> None:
        """`groups` has the group of each row. By default, that is 0."""
        if table.schema != self.schema:
            self.schema = pa.schema(common_type("", pa.struct(self.schema), pa.struct(table.schema)))
        self._held.append((table, np.zeros(len(table), np.int8) if groups is None else groups))
        self._held_bytes += table.nbytes + 16 * len(table)
        if groups is None or self._held_bytes >= _BUFFER_BYTES:
            self._flush()

    def groups(self) -> Iterator[tuple[int, int, Iterator[pa.Table]]]:
        """Each group that has rows, with its bytes and its rows in order. Other threads may read the rows."""
        self._flush()
        if self._chunks:
            chunks = np.concatenate(self._chunks)
            chunks = chunks[np.argsort(chunks["group"], kind="stable")]
            for own in np.split(chunks, np.flatnonzero(np.diff(chunks["group"])) + 1):
                yield int(own["group"][0]), int(own["size"].sum()), self._read(own)

    def _flush(self) -> None:
        if not self._held:
            return
        table = pa.concat_tables(widened(table, self.schema) for table, _ in self._held)
        groups = np.concatenate([groups for _, groups in self._held])
        most_rows = max(len(table) * _CHUNK_BYTES // self._held_bytes, 1)
        self._held, self._held_bytes = [], 0
        if (np.diff(groups) < 0).any():
            order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")  # Small ones by radix.
            table, groups = (
                table.take(pa.Array.from_buffers(pa.int64(), len(order), [None, pa.py_buffer(order)])),
                groups[order],
            )
        if self._schemas[-1:] != [self.schema]:
            self._schemas.append(self.schema)
        starts = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist()]
        try:
            chunks = [
                (groups[start], len(self._schemas) - 1, *self._store(batch))
                for start, stop in zip(starts, [*starts[1:], len(groups)], strict=True)
                for batch in table.slice(start, stop - start).to_batches(most_rows)
            ]
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"cannot write a temporary file: {error.strerror}; set TMPDIR to a disk with room"
            ) from None
        self._chunks.append(np.array(chunks, _CHUNK))

    def _store(self, batch: pa.RecordBatch) -> tuple[int, int, int]:
        start, data = self._file.tell(), batch.serialize()
        return start, self._file.write(data if start < _UNCOMPRESSED_BYTES else _CODEC.compress(data)), data.size

    def _read(self, chunks: NDArray[Any]) -> Iterator[pa.Table]:
        for _, schema, start, stored, size in chunks.tolist():
            data = pa.py_buffer(os.pread(self._file.fileno(), stored, start))
            if start >= _UNCOMPRESSED_BYTES:
                data = pa.decompress(data, size, _CODEC.name)
            yield pa.Table.from_batches([pa.ipc.read_record_batch(data, self._schemas[schema])])
