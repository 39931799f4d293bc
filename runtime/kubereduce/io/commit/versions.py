"""From one `_SUCCESS` of a growing table to the next. Nothing here touches the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.layout import place_of, run_of
from kubereduce.io.commit.manifest import Manifest
from kubereduce.io.commit.partition_names import parse_folder, value_of
from kubereduce.io.commit.parts import Part, listed
from kubereduce.io.commit.table import UNKNOWN, Table, conflict, joined
from kubereduce.io.storage import join

_NEVER_WHOLE = "added"  # The origin of an output that has only ever been added to.


@dataclass(frozen=True)
class Change:
    """What one job does to an output."""

    url: str
    run: str
    named: dict[str, Part]
    tables: dict[str, Table]
    replaced_folders: frozenset[str]
    seen: frozenset[str]  # The parts that stood when the job began.
    is_drop: bool  # A job clears only the folders of failed records that it writes, since it may be reading another.

    def applied_to(self, standing: Manifest | None) -> Manifest:
        """Raises OutputError for a conflict."""
        base = standing or Manifest(run=self.run, parts=[])
        tables, gone = self._tables_after(base), set(self.replaced_in(base))
        if unseen := gone - self.seen:
            raise OutputError(
                f"another job wrote to {join(self.url, place_of(min(unseen)).folder)} while this one was running, so "
                "this job's parts were withdrawn: run it again to replace that partition"
            )
        kept = set(base.paths()) - gone
        for path, part in self.named.items():
            if part.stands_for:  # Unless the original has been replaced meanwhile.
                gone.add(part.stands_for if part.stands_for in kept else path)
        parts = base.parts + listed(self.named)
        with_columns = {folder for folder, table in tables.items() if table.columns}
        gone.update(part.path for part in parts if part.blank and place_of(part.path).folder in with_columns)
        return Manifest(
            run=self.run,
            parts=sorted((part for part in parts if part.path not in gone), key=lambda part: part.path),
            discards=sorted(gone),
            tables=tables,
            origin=origin_of(standing),
            settled=list(dict.fromkeys([*base.settled, base.run, self.run])),
        )

    def replaced_in(self, standing: Manifest) -> list[str]:
        """A run's failed records go with the last of its other parts, so a night replaces only its own."""
        if not self.replaced_folders:
            return []
        folders = {path: place_of(path).folder for path in standing.paths()}
        of_errors = {folder for folder, table in standing.tables.items() if table.of_errors}
        replaced = [path for path, folder in folders.items() if folder in self.replaced_folders]
        apart = of_errors | self.replaced_folders
        ended = {run_of(path) for path in replaced if folders[path] not in of_errors}
        ended -= {run_of(path) for path, folder in folders.items() if folder not in apart}
        own = (of_errors if self.is_drop else of_errors & self.tables.keys()) - self.replaced_folders
        return replaced + [path for path, folder in folders.items() if folder in own and run_of(path) in ended]

    def taken_from(self, standing: Manifest) -> Manifest:
        """A later commit, as if this job had added nothing."""
        parts = [part for part in standing.parts if part.path not in self.named]
        return replace(standing, parts=parts, settled=[run for run in standing.settled if run != self.run])

    def _tables_after(self, base: Manifest) -> dict[str, Table]:
        tables = dict(base.tables)
        for folder, added in self.tables.items():
            refuse_inside(self.url, folder, base.tables)
            found, paths = table_in(base, folder, bool(added.partition_by))
            table = joined(found, added, join(self.url, folder)) if found else added
            if found and found.partition_by != table.partition_by:
                _require_kinds(join(self.url, folder), table, paths)
            # Folders that were written one by one, as by write("day=1"), become the table's partitions.
            tables = {name: each for name, each in tables.items() if not _is_partition(name, folder, table)}
            tables[folder] = table
        return tables


def origin_of(manifest: Manifest | None) -> str:
    return _NEVER_WHOLE if manifest is None else manifest.origin or manifest.run


def next_indexes(manifest: Manifest | None) -> dict[str, int]:
    """For each folder, the number after its last part's."""
    places = sorted(map(place_of, manifest.paths() if manifest else ()))
    return {place.folder: place.number + 1 for place in places}


def table_in(manifest: Manifest, folder: str, partitioned: bool) -> tuple[Table | None, list[str]]:
    """The table in a folder, and its parts. Where `_SUCCESS` has no record of it, as much as their names tell."""
    table, paths = manifest.tables.get(folder), []
    for path in sorted(manifest.paths(), key=lambda path: path.count("/")):
        place = place_of(path)
        columns = _partition_columns(folder, place.folder)
        if table is None and columns is not None and (partitioned or not columns):
            table = Table(place.extension, partition_by=dict.fromkeys(columns, UNKNOWN))
        if table is not None and columns == list(table.partition_by):
            paths.append(path)
    return table, paths


def refuse_inside(url: str, folder: str, tables: Mapping[str, Table]) -> None:
    """A partition of one table cannot be the folder of another."""
    for outer, table in tables.items():
        if _is_partition(folder, outer, table):
            raise OutputError(
                f"{join(url, folder)} is a partition of the table in {join(url, outer)}: "
                f"write to that table with partition_by={list(table.partition_by)}, or choose another name"
            )


def _require_kinds(url: str, table: Table, paths: Iterable[str]) -> None:
    """The folders that stand must be readable with the types that the table is about to get."""
    kinds = table.partition_kinds()
    for path in paths:
        for column, text in filter(None, map(parse_folder, path.split("/")[-len(kinds) - 1 : -1])):
            try:
                value_of(text, kinds[column])
            except ValueError as error:
                raise conflict(url, f"in its column {column!r}, {error}") from None


def _is_partition(inner: str, outer: str, table: Table) -> bool:
    if not table.partition_by:
        return False
    return (_partition_columns(outer, inner) or [])[:1] == list(table.partition_by)[:1]


def _partition_columns(outer: str, inner: str) -> list[str] | None:
    """The columns that the folders from `outer` down to `inner` name. None if there is no such way."""
    if inner == outer:
        return []
    if outer and not inner.startswith(f"{outer}/"):
        return None
    parsed = [parse_folder(name) for name in inner.removeprefix(outer).lstrip("/").split("/")]
    return None if None in parsed else [each[0] for each in parsed if each]
