"""A job's calls of `write`: what each must look like, given its arguments and the table that it may add to."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import ProgramError, UsageError
from kubereduce.base.printing import is_for_printing
from kubereduce.engine.planning import plan
from kubereduce.engine.protocol import tasks
from kubereduce.engine.recovery import pickles
from kubereduce.engine.recovery.journal import Journal
from kubereduce.engine.settings import STANDARD_OUTPUT, Settings
from kubereduce.io import formats
from kubereduce.io.commit import Output, Part, checked_folder_name
from kubereduce.io.commit.table import UNKNOWN, UNTYPED, Table, joined
from kubereduce.io.commit.versions import refuse_inside, table_in
from kubereduce.io.formats import finishing
from kubereduce.io.formats.output_formats import TABLE_FORMATS, Shape
from kubereduce.io.formats.schema import declared_columns, partition_columns
from kubereduce.io.storage import join


@dataclass
class StagedWrite:
    """One call of `write`, staged."""

    format: formats.OutputFormat
    folder: str
    table: Table
    parts: list[Part] = field(repr=False)


class _Standing(Struct):
    table: Table | None
    paths: list[str]  # Of its parts, less those that go once it has columns.


@dataclass
class Write:
    folder: str
    format: formats.OutputFormat
    shape: Shape
    is_chosen: bool  # Whether anyone asked for this format or shape.
    of_errors: bool = False
    standing: Table | None = None
    standing_paths: list[str] = field(default_factory=list)


class Writes:
    def __init__(
        self, settings: Settings, output: Output | None, journal: Journal, on_workers: formats.OnWorkers
    ) -> None:
        self._settings = settings
        self._output = output
        self._journal = journal
        self._on_workers = on_workers
        self._tables: dict[str, Table] = {}
        self._finished: set[str] = set()

    @contextmanager
    def replacing(self, name: str | None) -> Iterator[None]:
        """In a session, a cell that runs again replaces its write, and one that fails leaves things as they were."""
        before = dict(self._tables)
        if (folder := _folder_of(name)) in self._finished:
            del self._tables[folder]
        try:
            yield
        except BaseException:
            self._tables = before
            raise

    def planned(self, options: plan.WriteOptions) -> Write:
        """Refuses what can be told before any row is written."""
        settings = self._settings
        folder = _folder_of(options.name)
        csv_guard = settings.csv_guard if options.csv_guard is None else options.csv_guard
        format = formats.output_format(options.format or settings.output_format, csv_guard)
        columns, partition_by = declared_columns(options.schema), partition_columns(options.partition_by)
        printed = is_for_printing(self._output.url) if self._output else settings.output == STANDARD_OUTPUT
        if printed and format.name == "files":
            raise UsageError("the output format files cannot be printed: give a folder with --output")
        if (columns or partition_by) and format.name not in TABLE_FORMATS:
            argument = "partition_by" if partition_by else "schema"
            raise UsageError(f"{argument} is for tables, not for {format.name}: choose from {', '.join(TABLE_FORMATS)}")
        if settings.replace_partitions and not (folder or partition_by):
            raise UsageError(
                "the job is to replace partitions, but this write has none: give it partition_by, "
                "or replace the whole output with --overwrite"
            )
        inside = {name: kind for name, kind in columns.items() if name not in partition_by}
        if columns and not inside:
            raise UsageError(f"the schema has only the columns of partition_by={partition_by}: a file needs another")
        shape = Shape(inside, {name: columns.get(name, UNKNOWN) for name in partition_by})
        self._reserve(folder, finishing.table_of(format, shape, ()))
        if printed:
            shape = Shape(columns and columns | shape.partition_by, shape.partition_by, in_folders=False)
        write = Write(folder, format, shape, bool(options.format or settings.output_format or columns or partition_by))
        if self._output and self._output.kept():
            self._add_to_standing(write, self._output)
        return write

    def sink(self, write: Write, without_output: str, keep_pairs: bool) -> tasks.WritePart:
        format, output = pickle.dumps((write.format, write.shape)), self._output
        is_final = not finishing.may_rewrite(write.format, write.shape)  # An upload can be read only once it is public.
        if output and output.takes_uploads and self._journal.allows_uploads and is_final and not self._settings.reuse:
            return tasks.UploadPart(format, output.staging, keep_pairs, write.folder)
        return tasks.WritePart(format, output.staging if output else without_output, keep_pairs)

    def finished(self, write: Write, reported: list[tasks.StagedPart]) -> StagedWrite:
        staged = [(part.url, pickles.loads(part.written)) for part in reported]
        uploads = {url: upload for part in reported for url, upload in part.uploads.items()}
        table = replace(finishing.table_of(write.format, write.shape, staged), of_errors=write.of_errors)
        copies: list[Part] = []
        if write.standing and (output := self._output):
            table = joined(write.standing, table, join(output.url, write.folder))
            copies = finishing.retyped_parts(
                output.url, output.staging, write.standing_paths, write.standing.columns, table, self._on_workers
            )
        parts = finishing.finished_parts(write.format, write.folder, staged, self._on_workers, table, uploads)
        self._finished.add(write.folder)
        return StagedWrite(write.format, write.folder, table, parts + copies)

    def _reserve(self, folder: str, table: Table) -> None:
        if folder in self._tables:
            target = f"the folder {folder!r}" if folder else "the output"
            raise ProgramError(f"{target} is written twice: give each write its own name, or union the datasets")
        self._tables[folder] = table
        url = self._output.url if self._output else "the output"
        refuse_inside(url, folder, self._tables)
        for other in self._tables if table.partition_by else ():
            refuse_inside(url, other, {folder: table})

    def _add_to_standing(self, write: Write, output: Output) -> None:
        """The table's types become the write's own."""
        known = self._journal.remember(
            f"table {write.folder}", lambda: msgspec.json.encode(self._standing(write, output))
        )
        standing = msgspec.json.decode(known, type=_Standing)
        if standing.table is None:
            return
        url = join(output.url, write.folder)
        both = joined(standing.table, self._tables[write.folder], url)
        write.standing, write.standing_paths = standing.table, standing.paths
        write.shape = Shape({} if UNTYPED in both.columns.values() else both.columns, both.partition_by, table=url)

    def _standing(self, write: Write, output: Output) -> _Standing:
        manifest = output.kept()
        assert manifest is not None
        refuse_inside(output.url, write.folder, manifest.tables)
        table, paths = table_in(manifest, write.folder, bool(write.shape.partition_by))
        blank = {part.path for part in manifest.parts if part.blank}
        paths = [path for path in paths if path not in blank]
        if table and paths and not table.columns and table.format.startswith(("csv", "parquet")):
            [found] = self._on_workers(finishing.stored_columns, [[join(output.url, path) for path in paths]])
            columns = {name: kind for name, kind in found.items() if name not in table.partition_by}
            table = Table(table.format, columns, table.partition_by)
        return _Standing(table, paths)


def _folder_of(name: str | None) -> str:
    return "" if name is None else checked_folder_name(name)
