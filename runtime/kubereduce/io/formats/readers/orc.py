"""Reading ORC. A file is cut at stripes, and each is streamed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import orc

from kubereduce.io.formats.parsed import Reading, Run
from kubereduce.io.formats.readers.columnar import FIRST_BATCH_ROWS, ColumnarFile, fitting_rows, read_table, slices
from kubereduce.io.formats.seeking import cached_file, random_access
from kubereduce.io.formats.source import Piece, Source
from kubereduce.io.storage import is_remote


def read(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    return read_table("ORC", open_table, source, piece, reading)


@contextmanager
def open_table(source: Source) -> Iterator[ColumnarFile]:
    # The library reads each column 128 KiB at a time, which would be a request each.
    needs_cache = source.is_addressable and is_remote(source.file.url)
    with cached_file(source) if needs_cache else random_access(source) as stream:
        yield _Stripes(stream)


class _Stripes:
    types_vary = False

    def __init__(self, stream: Any) -> None:
        self._file = orc.ORCFile(stream)
        self.schema = self._file.schema
        self.part_sizes = [1] * self._file.nstripes

    def rows_in(self, parts: range) -> int:
        return sum(batch.num_rows for batch in self._file.iter_batches(stripes=parts, columns=[]))

    def batches(self, parts: range, columns: list[str], batch_bytes: int) -> Iterator[pa.RecordBatch]:
        indices = list(map(self.schema.get_field_index, columns))
        try:
            for stripe in parts:
                with closing(self._file.iter_batches(FIRST_BATCH_ROWS, [stripe], indices)) as sample:
                    first = next(sample, None)
                rows = FIRST_BATCH_ROWS if first is None else fitting_rows(first.num_rows, first.nbytes, batch_bytes)
                for batch in self._file.iter_batches(rows, [stripe], indices):
                    batch.validate(full=True)
                    yield from slices(batch, batch_bytes)
        except pa.ArrowInvalid as error:
            if "out of range for nanosecond" not in str(error):
                raise
            times = [field.name for field in self.schema if field.name in columns and "timestamp" in str(field.type)]
            raise ValueError(
                f"a time in {' or '.join(map(repr, times))} lies outside the years 1677 to 2262, "
                "which Arrow cannot read from ORC (select can leave the column out)"
            ) from None
