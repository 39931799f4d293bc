"""Reading a split as batches of pairs."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import islice

from msgspec.structs import replace

from kubereduce.io.formats.column_types import is_typed
from kubereduce.io.formats.columns import with_columns
from kubereduce.io.formats.kinds import ARCHIVES
from kubereduce.io.formats.listing import WITHOUT_COLUMNS
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.parsed import BadRecord, InputBatch, Reading, Run, Wanted
from kubereduce.io.formats.source import Piece, Source, sources
from kubereduce.io.formats.splits import Split
from kubereduce.io.storage import Storage

Reader = Callable[[Source, Piece, Reading], Iterator[Run]]

_HEAD_BYTES = 1024


class Heads(InputBatch):
    """The first rows of some files, which stand for those files."""


def read_split(
    storage: Storage,
    split: Split,
    options: ReadOptions,
    batch_bytes: int,
    on_bad: Callable[[BadRecord], None],
    columnar: bool = False,
    on_skip: Callable[[str, int], None] | None = None,
    as_stored: bool = False,
    heads_only: bool = False,
    fields: Wanted | None = None,
) -> Iterator[InputBatch]:
    """The split's pairs in order, in batches of about `batch_bytes` of input. No batch is empty.

    `on_bad` is told of each bad record, which is then skipped; it raises to stop the reading. `columnar` says that
    the caller will ask for frames, so no Python objects are made. Either view works either way. `on_skip` is
    told the kind and number of lines that are no records. `as_stored` says that it will ask for `stored()` first.
    `heads_only` reads just a few records of each file whose first rows show its types, and gives them as `Heads`.
    `fields` says that the caller will ask for `value_column()`, and which fields of a record it will look at.
    """
    reading = Reading(options, batch_bytes, columnar, on_bad, on_skip, as_stored, fields=fields)
    head_reading = replace(reading, batch_bytes=_HEAD_BYTES, surveyed=set())
    runs: list[Run] = []
    size, batch = 0, InputBatch
    for source, piece in _files(storage, split, options):
        is_head = heads_only and is_typed(piece.file.format, options)
        found = _runs(source, piece, head_reading if is_head else reading)
        for run in islice((run for run in found if len(run.records)), 1 if is_head else None):
            if runs and run.shape != runs[0].shape:
                yield batch(runs, options.offsets, fields)
                runs, size = [], 0
            runs.append(run)
            size, batch = size + run.size, Heads if is_head else InputBatch
            if 4 * size >= 3 * batch_bytes:  # a block stops at a line's end, a little short of its size
                yield batch(runs, options.offsets, fields)
                runs, size = [], 0
    if runs:
        yield batch(runs, options.offsets, fields)


def _files(storage: Storage, split: Split, options: ReadOptions) -> Iterator[tuple[Source, Piece]]:
    for source, piece in zip(sources(storage, split.pieces), split.pieces, strict=True):
        if piece.file.format in ARCHIVES:
            from kubereduce.io.formats.archives import members

            yield from members(source, piece, options)
        else:
            yield source, piece


def _runs(source: Source, piece: Piece, reading: Reading) -> Iterator[Run]:
    file, runs = piece.file, _reader(piece.file.format)(source, piece, reading)
    # Only the reader of pairs can tell which of them are rows.
    return runs if file.format in (*WITHOUT_COLUMNS, "pairs") else with_columns(runs, file, reading)


@cache
def _reader(format: str) -> Reader:
    read: Reader = import_module(f"kubereduce.io.formats.readers.{format}").read
    return read
