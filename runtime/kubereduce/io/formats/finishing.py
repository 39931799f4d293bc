"""From what a write's tasks have staged to parts that all have the same columns, and so read as one table.

Tasks write apart, so one may have seen no rows, or only None in a column. Such parts are rewritten. Most need not be.
"""

import csv
import hashlib
import io
from collections.abc import Mapping, Sequence
from functools import reduce

import msgspec

from kubereduce.io.commit import Part
from kubereduce.io.commit.layout import place_of
from kubereduce.io.commit.table import UNTYPED, Columns, Table, Type, joined_type
from kubereduce.io.formats.guard import UNGUARDED, unguarded
from kubereduce.io.formats.output_formats import OutputFormat, Shape, Written, format_of_extension
from kubereduce.io.formats.schema import require_few_partitions
from kubereduce.io.formats.source import OnWorkers
from kubereduce.io.formats.writers import files
from kubereduce.io.formats.writers.table import PAIR_COLUMNS
from kubereduce.io.storage import Storage, Upload, join

_WITH_COLUMNS = ("csv", "parquet")
_FILES_A_TASK = 200

Staged = Sequence[tuple[str, Written]]


class _Rewrite(msgspec.Struct, frozen=True):
    format: OutputFormat
    source: str
    target: str  # Every attempt writes the same bytes.
    columns: bytes
    wanted: bytes
    is_committed: bool = False  # Then another job may have replaced the source meanwhile.


def may_rewrite(format: OutputFormat, shape: Shape) -> bool:
    """Whether a task's rows, or its lack of any, can give its part other columns than the rest have."""
    return format.name == "csv" or (format.name == "parquet" and not shape.columns)


def table_of(format: OutputFormat, shape: Shape, staged: Staged) -> Table:
    """The columns that hold all that was staged."""
    columns, partition_by = shape.columns, shape.partition_by
    if seen := list(dict.fromkeys(written.columns for _, written in staged if written.columns)):
        found = msgspec.msgpack.decode(seen[0] if len(seen) == 1 else _common_columns(format, seen))
        columns = found if isinstance(found, dict) else columns or dict.fromkeys(found, UNTYPED)
    if kinds := {repr(written.partition_by): written.partition_by for _, written in staged if written.partition_by}:
        require_few_partitions(len({name for _, written in staged for name, _ in written.files}), partition_by)
        partition_by = reduce(_common_partition_columns, kinds.values())
    return Table(format.extension.removeprefix(UNGUARDED), columns, partition_by if shape.in_folders else {})


def finished_parts(
    format: OutputFormat,
    folder: str,
    staged: Staged,
    on_workers: OnWorkers,
    table: Table | None = None,
    uploads: Mapping[str, Upload] | None = None,
) -> list[Part]:
    """What there is to commit in a folder of the output, once all its tasks have staged their pairs."""
    if format.name == "files":
        files.require_distinct(name for _, written in staged for name, _ in written.files)
        return [
            Part(files.staged_url(url, position), folder, index, "", size, name)
            for index, (url, written) in enumerate(staged)
            for position, (name, size) in enumerate(written.files)
        ]
    table = table or table_of(format, Shape(), staged)
    wanted = _encoded(format, table.columns)
    parts, odd = [], []
    for index, (url, written) in enumerate(staged):
        if table.partition_by:
            own = [
                Part(files.staged_url(url, position), f"{folder}/{name}".lstrip("/"), index, format.extension, size)
                for position, (name, size) in enumerate(written.files)
            ]
        else:
            blank = format.name in _WITH_COLUMNS and not wanted
            own = [Part(url, folder, index, format.extension, written.size, blank=blank)]
        parts += own
        for part in own:
            part.upload = uploads.get(part.staged) if uploads else None
            if wanted and written.columns != wanted:
                odd.append((part, _Rewrite(format, part.staged, f"{part.staged}-finished", written.columns, wanted)))
    _rewrite_all(odd, on_workers)
    return parts


def retyped_parts(
    output: str, staging: str, paths: Sequence[str], before: Columns, table: Table, on_workers: OnWorkers
) -> list[Part]:
    """Copies of a table's committed parts, if new rows have settled what their columns could not tell.

    Other programs take a table's types from its first file, and so cannot read one whose files differ.
    """
    format = format_of_extension(table.format)
    old, wanted = _encoded(format, before), _encoded(format, table.columns)
    copies = []
    for path in paths if old != wanted else ():
        place = place_of(path)
        target = join(staging, f"retyped-{hashlib.sha256(path.encode() + wanted).hexdigest()[:24]}")
        rewrite = _Rewrite(format_of_extension(place.extension), join(output, path), target, old, wanted, True)
        copies.append((Part(target, place.folder, place.number, place.extension, 0, stands_for=path), rewrite))
    _rewrite_all(copies, on_workers)
    return [part for part, _ in copies if part.size]


def stored_columns(storage: Storage, urls: Sequence[str]) -> Columns:
    """The columns of CSV or Parquet parts that `_SUCCESS` does not describe. Empty if they are only stand-ins."""
    columns: Columns = {}
    for url in urls:
        format = format_of_extension(place_of(url).extension)
        with storage.open(url) as source:
            if format.name == "parquet":
                columns, has_rows = format.writer.stored_columns(source)
            else:
                lines = io.TextIOWrapper(format.decompressing(source), "utf-8", "replace", newline="")
                header = next(csv.reader(lines), [])
                columns = dict.fromkeys(header if format.unguarded else unguarded(header), UNTYPED)
                has_rows = bool(lines.read(1))
        if has_rows:
            return columns
    return {} if tuple(columns) == PAIR_COLUMNS else columns


def rewrite_parts(storage: Storage, rewrites: Sequence[_Rewrite]) -> list[int]:
    """Returns their sizes, with 0 for a committed part that is gone."""
    return [_rewrite(storage, each) for each in rewrites]


def _rewrite(storage: Storage, job: _Rewrite) -> int:
    format = job.format
    try:
        source = storage.open(job.source)
    except FileNotFoundError:
        if job.is_committed:
            return 0
        raise
    with source, storage.create(job.target) as target:
        with format.compressing(target) as stream:
            format.writer.rewrite(
                format.decompressing(source), job.columns, job.wanted, stream, **format.writer_options
            )
        return target.tell()


def _rewrite_all(jobs: Sequence[tuple[Part, _Rewrite]], on_workers: OnWorkers) -> None:
    """Points each part at its new file. A few files get a task each, since they may be large."""
    if not jobs:
        return
    step = min(len(jobs) // _FILES_A_TASK + 1, _FILES_A_TASK)
    groups = [[rewrite for _, rewrite in jobs[at : at + step]] for at in range(0, len(jobs), step)]
    sizes = [size for group in on_workers(rewrite_parts, groups) for size in group]
    for (part, rewrite), size in zip(jobs, sizes, strict=True):
        part.staged, part.size = rewrite.target, size


def _encoded(format: OutputFormat, columns: Columns) -> bytes:
    """As the format's writer reports them."""
    if not columns or format.name not in _WITH_COLUMNS:
        return b""
    return msgspec.msgpack.encode(columns if format.name == "parquet" else list(columns))


def _common_columns(format: OutputFormat, seen: list[bytes]) -> bytes:
    """Tasks mostly differ by a column of nothing but None, for which the coordinator need not load Arrow."""
    if format.name == "parquet":
        both: Type | None = msgspec.msgpack.decode(seen[0])
        for columns in seen[1:]:
            both = both and joined_type(both, msgspec.msgpack.decode(columns))
        if both:
            return msgspec.msgpack.encode(both)
    return bytes(format.writer.common_columns(seen))


def _common_partition_columns(first: Columns, second: Columns) -> Columns:
    if isinstance(both := joined_type(first, second), dict):
        return both
    from kubereduce.io.formats.arrow_types import arrow_schema, columns_of
    from kubereduce.io.formats.writers.typed import common_partition_types

    return columns_of(common_partition_types(arrow_schema(first), arrow_schema(second)))
