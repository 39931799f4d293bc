"""Finding the files below the folders of a read, without listing any folder that a glob or `where` rules out."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from kubereduce.base.errors import InputError
from kubereduce.io.commit.layout import SUCCESS
from kubereduce.io.commit.partition_names import parse_folder
from kubereduce.io.commit.reading import Commits
from kubereduce.io.formats.globs import EVERYTHING, Pattern, Search
from kubereduce.io.formats.lakes import Lakes, is_marker
from kubereduce.io.formats.partitions import Level, Partitions, levels
from kubereduce.io.formats.where import Where
from kubereduce.io.storage import Entry, Storage, concurrently, is_remote, join
from kubereduce.io.storage.threads import MAX_REQUESTS


class _Folder(NamedTuple):
    search: Search
    url: str
    pattern: Pattern  # For what is inside.
    is_wanted: bool  # All of it, as far as `where` goes.

    @property
    def levels(self) -> tuple[Level, ...]:
        return levels(self.search.base, self.url)


class Walk:
    def __init__(
        self, storage: Storage, commits: Commits, lakes: Lakes, partitions: Partitions, where: Where | None
    ) -> None:
        self._storage = storage
        self._commits = commits
        self._lakes = lakes
        self._partitions = partitions
        self._where = where
        self.narrowed: set[Search] = set()  # Those of which `where` has ruled something out.

    def files(self, searches: Iterable[Search]) -> dict[Search, list[Entry]]:
        """The matches of each search in any order. Those of a whole folder include each `_SUCCESS`."""
        found: dict[Search, list[Entry]] = {search: [] for search in searches}
        folders = [_Folder(search, search.folder, search.pattern, not self._where) for search in found]
        if self._where:
            folders = [folder for folder in folders if not self._lakes.find_delta_around(folder.url)]
            for folder in folders:
                self._commits.look_above(folder.url)
        waiting: list[_Folder] = []
        while folders or waiting:
            if (
                not folders
            ):  # A level of partitions is judged only once all of it is known, since that decides its type.
                folders, waiting = self._wanted(waiting), []
            elif self._where:
                waiting += filter(_awaits_verdict, folders)
                folders = [folder for folder in folders if not _awaits_verdict(folder)]
            inner: list[_Folder] = []
            for folder, (files, subfolders) in zip(folders, self._each(self._list, folders), strict=True):
                found[folder.search] += files
                inner += subfolders
            folders = inner
        return found

    @staticmethod
    def _each(
        function: Callable[[_Folder], tuple[list[Entry], list[_Folder]]], folders: list[_Folder]
    ) -> Iterable[tuple[list[Entry], list[_Folder]]]:
        return concurrently(function, folders) if any(is_remote(f.url) for f in folders) else map(function, folders)

    def _wanted(self, folders: list[_Folder]) -> list[_Folder]:
        assert self._where
        self._partitions.learn(folder.levels for folder in folders)
        kept = []
        for folder in folders:
            verdict = None
            with suppress(InputError):  # A name that is not of its type matters only if there are files in it.
                verdict = self._where.may_want(self._partitions.values(folder.levels))
            if verdict is False:
                self.narrowed.add(folder.search)
            else:
                kept.append(folder._replace(is_wanted=bool(verdict)))
        return kept

    def _list(self, folder: _Folder) -> tuple[list[Entry], list[_Folder]]:
        if folder.is_wanted and folder.pattern.has_any_depth:
            return self._list_deep(folder), []
        passed_over = set()

        def skip(name: str) -> bool:
            if is_skipped := not (is_marker(name) or folder.pattern.after(name)):
                passed_over.add(name)
            return is_skipped

        files, names = self._storage.children(folder.url, skip)
        self._lakes.notice([*(file.url for file in files), *(join(folder.url, name) + "/" for name in names)])
        if self._where and any(file.url.endswith(f"/{SUCCESS}") for file in files):
            self._commits.at(folder.url)
        if self._where and folder.url in self._lakes.delta:
            return self._matches(folder, files), []  # Its log knows the partitions.
        inner = [
            folder._replace(url=join(folder.url, name), pattern=rest)
            for name in names
            if (rest := folder.pattern.after(name))
        ]
        if folder.is_wanted and is_remote(folder.url) and len(inner) > max(MAX_REQUESTS, len(passed_over)):
            return self._list_deep(folder), []  # A thousand keys a request, and not a request a folder.
        return self._matches(folder, files), inner

    def _list_deep(self, folder: _Folder) -> list[Entry]:
        files = list(
            self._storage.list(folder.url, lambda name: not (folder.pattern.may_take(name) or is_marker(name)))
        )
        return self._matches(folder, files, marked=self._lakes.notice(file.url for file in files))

    @staticmethod
    def _matches(folder: _Folder, files: list[Entry], marked: bool = True) -> list[Entry]:
        if folder.search.pattern == EVERYTHING and not marked:
            return files
        below = len(folder.url.rstrip("/")) + 1
        end = f"/{SUCCESS}" if folder.search.pattern == EVERYTHING else ()
        return [file for file in files if file.url.endswith(end) or folder.pattern.takes(file.url[below:])]


def _awaits_verdict(folder: _Folder) -> bool:
    return (
        not folder.is_wanted and folder.url != folder.search.base and bool(parse_folder(folder.url.rpartition("/")[2]))
    )
