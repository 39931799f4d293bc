"""Which files the paths of a read stand for: those that match, are current, and are in a partition that is wanted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct

from kubereduce.base.errors import InputError
from kubereduce.io.commit.layout import SUCCESS
from kubereduce.io.commit.partition_names import is_skipped
from kubereduce.io.commit.reading import Commits, Promise, verified
from kubereduce.io.formats.globs import EVERYTHING, Search, searches
from kubereduce.io.formats.lakes import DELTA_LOG, Lakes
from kubereduce.io.formats.partitions import Level, Partitions, levels
from kubereduce.io.formats.walking import Walk
from kubereduce.io.formats.where import Where
from kubereduce.io.storage import Entry, Storage, absolute, concurrently, join, parent

if TYPE_CHECKING:
    from kubereduce.io.formats.delta import Snapshot


class Found(Struct, gc=False):
    url: str
    name: str  # As the user would write it.
    entry: Entry | None  # None until a promised file has been seen.
    levels: tuple[Level, ...] = ()
    promise: Promise | None = None
    schemas: tuple[bytes, bytes] | None = None  # Of its Delta table.


class Finder:
    """For one read. With `raw`, the files of a Delta, Iceberg or Hudi table are files like any other."""

    def __init__(self, storage: Storage, types: Mapping[str, str], where: Where | None, raw: bool = False) -> None:
        self._storage = storage
        self._where = where
        self.commits = Commits(storage)
        self.lakes = Lakes(storage, is_blind=raw)
        self._partitions = Partitions(types, self.commits.tables)
        self._snapshot = cache(self._read_log)
        self._levels = cache(levels)
        self.cells = cache(self._partitions.cells)

    def find(self, paths: Sequence[str]) -> list[Found]:
        """Ordered by argument and then by path. Each path must match something, before `where` is applied."""
        sought = [(path, self._meaning(path)) for path in paths]
        walk = Walk(self._storage, self.commits, self.lakes, self._partitions, self._where)
        listed = walk.files(chain.from_iterable(each for _, each in sought if isinstance(each, list)))
        found: list[Found] = []
        for path, each in sought:
            if isinstance(each, Entry):
                found.append(self._named_file(path, each))
                continue
            matches = {file.url: file for search in each for file in self._current(search, listed[search])}
            if not matches and not any(search in walk.narrowed or self._is_empty_table(search) for search in each):
                raise _no_match(path)
            found += (matches[url] for url in sorted(matches))
        return self._verified(self._wanted(found))

    @property
    def columns(self) -> list[str]:
        return list(self._partitions.types)

    def learn_types(self, files: list[Found]) -> None:
        """Before `cells` is asked about these files."""
        self._partitions.learn(dict.fromkeys(file.levels for file in files))

    def logs(self, files: list[Found]) -> dict[str, tuple[str, int]]:
        """By the URL of each file whose columns a log describes: that log, and how many files it lists."""
        logs = {}
        for file in files:
            if file.schemas and (root := self._delta_root(file.url)):
                logs[file.url] = join(root, DELTA_LOG), len(self._snapshot(root).files)
            elif file.levels and (root := self.commits.root_of(file.url)):
                manifest = self.commits.at(root)
                if manifest and any(table.partition_by for table in manifest.tables.values()):
                    logs[file.url] = join(root, SUCCESS), len(manifest.parts)
        return logs

    def _meaning(self, path: str) -> Entry | list[Search]:
        """A path is tried literally first: `report [1].csv` exists."""
        return (not path.endswith("/") and self._storage.stat(absolute(path))) or searches(self._storage, path)

    def _wanted(self, files: list[Found]) -> list[Found]:
        if not (where := self._where):
            return files
        self.learn_types(files)
        is_wanted = cache(lambda path: where.wants({cell.name: cell.value for cell in self.cells(path)}))
        return [file for file in files if is_wanted(file.levels)]

    def _verified(self, files: list[Found]) -> list[Found]:
        late = [file for file in files if not file.entry and not file.promise]
        for file, entry in zip(late, concurrently(self._storage.stat, [file.url for file in late]), strict=True):
            file.entry = entry
        files = [file for file in files if file.entry or file.promise]
        promised = {file.url: file.promise for file in files if file.promise}
        if promised:
            listed = (file.entry for file in files if file.entry)
            entries = {entry.url: entry for entry in verified(self._storage, promised, listed)}
            for file in files:
                file.entry = file.entry or entries[file.url]
        return files

    def _named_file(self, path: str, entry: Entry) -> Found:
        """A shell turns `table/*.parquet` into such paths."""
        folder = parent(entry.url) or "/"
        self.lakes.check(folder, [entry])
        if not (root := self._delta_root(entry.url)) or not entry.url.endswith(".parquet"):
            return Found(entry.url, path, entry)
        snapshot = self._snapshot(root)
        if not (file := snapshot.files.get(entry.url)):
            raise InputError(
                f"{path} is not a current file of the Delta table {root}, so its rows may be deleted or superseded: "
                "read the table's folder"
            )
        return Found(entry.url, path, entry, file.levels, schemas=snapshot.schemas)

    def _current(self, search: Search, entries: list[Entry]) -> Iterator[Found]:
        def found(url: str, entry: Entry | None, promise: Promise | None = None) -> Found:
            name = search.spelling + (search.below(url) or "")
            return Found(url, name, entry, self._levels(search.base, url.rpartition("/")[0]), promise)

        self.lakes.check(search.folder, entries)
        seen = {entry.url: entry for entry in entries}
        if self.lakes.delta:
            entries = [entry for entry in entries if not self._is_delta_data(search, entry.url)]
        if search.pattern == EVERYTHING:
            entries, promised = self.commits.sift(search.folder, entries)
            yield from (found(url, seen.get(url), promise) for url, promise in promised.items())
        else:
            entries = [entry for entry in entries if not self.commits.is_leftover(entry.url)]
            # A job may have committed while the listing went on, and a glob must not get half of what it added.
            unseen = (url for url in self.commits.committed() if url not in seen)
            yield from [
                found(url, None) for url in unseen if (path := search.below(url)) and search.pattern.takes(path)
            ]
        yield from (found(entry.url, entry) for entry in entries)

        for root in self._delta_roots(search):
            snapshot, outer = self._snapshot(root), levels(search.base, root)
            for url, file in snapshot.files.items():
                if (path := search.below(url)) and search.pattern.takes(path):
                    promise = Promise(join(root, DELTA_LOG), file.size)
                    name = search.spelling + path
                    yield Found(url, name, seen.get(url), outer + file.levels, promise, snapshot.schemas)

    def _delta_roots(self, search: Search) -> list[str]:
        """The tables in which the search may find Parquet files."""
        roots = []
        for root in sorted(self.lakes.delta):
            if path := search.below(root):
                if search.pattern.below(path).could_take_parquet:
                    roots.append(root)
            elif root == self._delta_root(join(search.folder, "file")) and search.pattern.could_take_parquet:
                roots.append(root)
        return roots

    def _delta_root(self, url: str) -> str | None:
        """Of the table among whose data the file lies. Its log and its change feed are hidden, and not data."""
        folder: str | None = url
        while folder and self.lakes.delta and not is_skipped(folder.rpartition("/")[2]):
            if (folder := parent(folder)) and folder in self.lakes.delta:
                return folder
        return None

    def _is_delta_data(self, search: Search, url: str) -> bool:
        """Whether the log speaks for the file. Like `_SUCCESS`, it speaks for all of a folder that is taken whole."""
        if not (root := self._delta_root(url)):
            return False
        return url.endswith(".parquet") or search.pattern.below(search.below(root) or "").is_met

    def _is_empty_table(self, search: Search) -> bool:
        """A table without rows is an empty input, not a missing one."""
        folder = search.folder
        return search.pattern == EVERYTHING and (folder in self.lakes.delta or self.commits.at(folder) is not None)

    def _read_log(self, root: str) -> "Snapshot":
        from kubereduce.io.formats.delta import snapshot

        return snapshot(self._storage, root)


def _no_match(path: str) -> InputError:
    hint = r" (in a glob, \[ and \{ stand for [ and {)" if "[" in path or "{" in path else ""
    return InputError(
        f"no input matches {path}: it is missing or empty, or holds only names that start with _ or .{hint}"
    )
