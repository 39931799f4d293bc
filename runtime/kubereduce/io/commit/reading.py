"""Folders as input. A reader sees all of a committed output, or an error, and nothing of an uncommitted one."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from kubereduce.base.errors import InputError, OutputError, StorageError, TransientStorageError
from kubereduce.io.commit.layout import SUCCESS, has_staging, place_of, run_of
from kubereduce.io.commit.manifest import Manifest, read_manifest
from kubereduce.io.commit.partition_names import is_skipped
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import Entry, Storage, concurrently, join, parent


class Promise(NamedTuple):
    """What a commit says of a file."""

    lister: str
    size: int


def list_folder(storage: Storage, folder: str) -> list[Entry]:
    """The input files below `folder`, sorted by URL. A folder without parts costs one listing and no other request."""
    folder = folder.rstrip("/") or "/"
    entries = list(storage.list(folder, skip=lambda name: is_skipped(name) and name != SUCCESS))
    loose, promised = Commits(storage).sift(folder, entries)
    return sorted(loose + verified(storage, promised, entries), key=lambda entry: entry.url)


def committed_parts(storage: Storage, folder_url: str) -> list[Entry] | None:
    """The parts that the folder's own `_SUCCESS` lists, or None if it has none of ours."""
    return None if Commits(storage).at(folder_url) is None else list_folder(storage, folder_url)


def verified(storage: Storage, promised: Mapping[str, Promise], listed: Iterable[Entry]) -> list[Entry]:
    """The promised files. One that the listing lacks is looked for again, since its commit may have come later."""
    found: dict[str, Entry | None] = {entry.url: entry for entry in listed if entry.url in promised}
    unlisted = [url for url in promised if url not in found]
    found |= zip(unlisted, concurrently(storage.stat, unlisted), strict=True)
    entries = []
    for url, (lister, size) in promised.items():
        if (entry := found[url]) is None:
            raise InputError(f"{url} is missing, though {lister} lists it{_how_to_drop(url, lister)}")
        if entry.size != size:
            raise InputError(f"{url} has {entry.size} bytes, though {lister} lists it with {size}")
        entries.append(entry)
    return entries


class Commits:
    """What the folders around a part say about it. Each is asked once."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.at = cache(self._manifest)
        self.tables: dict[str, Table] = {}  # By folder, from each `_SUCCESS` that has been read.
        self.unlisted: list[str] = []  # Files that something else has put into an output, and `sift` passed over.
        self._verdicts = cache(self._verdicts_at)
        self._committed: dict[str, str] = {}
        self._is_staged = cache(self._has_staging)

    def sift(self, folder: str, entries: list[Entry]) -> tuple[list[Entry], dict[str, Promise]]:
        """Of a folder's listing, with each `_SUCCESS` in it: the ordinary files, and the parts that were committed.

        Wherever a `_SUCCESS` of ours applies, from inside the folder or from above it, its list is followed.
        """
        roots = [parent(entry.url) or "/" for entry in entries if entry.url.endswith(f"/{SUCCESS}")]
        if roots:
            below = len(folder.removesuffix("/"))
            entries = [entry for entry in entries if f"/{SUCCESS}" not in entry.url[below:]]
        outputs = {root for root, found in zip(roots, concurrently(self.at, roots), strict=True) if found}
        loose = [entry for entry in entries if outputs.isdisjoint(_above(entry.url))] if outputs else entries
        if root := self._root_of_any(loose, above=folder):
            outputs.add(root)
            loose = []
        inside = folder.removesuffix("/") + "/"
        promised = {url: promise for root in outputs for url, promise in self._promises(root) if url.startswith(inside)}
        if outputs:
            others = {entry.url for entry in entries}.difference(promised, (entry.url for entry in loose))
            self.unlisted += (url for url in sorted(others) if not self.is_leftover(url))
        errors = {url for url, table in self.tables.items() if table.of_errors and url.startswith(inside)}
        promised = (
            {url: promise for url, promise in promised.items() if parent(url) not in errors} if errors else promised
        )
        return [entry for entry in loose if not self.is_leftover(entry.url)], promised

    def look_above(self, folder: str) -> None:
        """Fills `tables` for a folder that may lie inside an output."""
        concurrently(self._verdicts, [folder, *_above(folder)])

    def root_of(self, url: str) -> str | None:
        """The output that has committed this part."""
        return self._committed.get(url)

    def committed(self) -> Iterable[str]:
        """The parts of each `_SUCCESS` that has been read."""
        return self._committed.keys()

    def is_leftover(self, url: str) -> bool:
        """A name alone proves nothing: parts that were copied elsewhere are ordinary files."""
        if url in self._committed or not _is_part(url):  # The former spares a search in each partition.
            return False
        for root in _above(url):
            if (committed := self._verdicts(root).get(url)) is not None:
                return not committed
            if (run := run_of(url[len(root) :])) and self._is_staged(root, run):
                return True
        return False

    def _promises(self, root: str) -> Iterator[tuple[str, Promise]]:
        manifest, lister = self.at(root), join(root, SUCCESS)
        assert manifest is not None
        return ((join(root, part.path), Promise(lister, part.size)) for part in manifest.parts)

    def _root_of_any(self, entries: list[Entry], above: str) -> str | None:
        """The output, higher up, of which these entries are a named sub-folder."""
        parts = [entry.url for entry in entries if _is_part(entry.url)]
        roots = _above(above) if parts else ()
        return next((root for root in roots if any(map(self._verdicts(root).get, parts))), None)

    def _manifest(self, folder: str) -> Manifest | None:
        try:
            manifest = read_manifest(self._storage, folder)
        except OutputError as error:
            raise InputError(str(error)) from None
        if manifest:
            self._committed.update({join(folder, path): folder for path in manifest.paths()})
            self.tables.update({join(folder, name): table for name, table in manifest.tables.items()})
        return manifest

    def _verdicts_at(self, root: str) -> dict[str, bool]:
        try:
            manifest = self.at(root)
        except TransientStorageError:
            raise
        except StorageError:  # The right to read a folder does not include the folders above it.
            return {}
        if manifest is None:
            return {}
        return {join(root, path): False for path in manifest.discards} | {join(root, p): True for p in manifest.paths()}

    def _has_staging(self, root: str, run: str) -> bool:
        try:
            return has_staging(self._storage, root, run)
        except TransientStorageError:
            raise
        except StorageError:
            return False


def _how_to_drop(url: str, lister: str) -> str:
    root = lister.removesuffix(SUCCESS)
    folder = place_of(url.removeprefix(root)).folder if root != lister else ""
    command = shlex.join(["kubereduce", "drop", root, folder])
    return folder and f": if {folder} is meant to be gone, run `{command}`"


def _is_part(url: str) -> bool:
    return "/part-" in url and run_of(url) is not None


def _above(url: str) -> Iterator[str]:
    folder = parent(url)
    while folder is not None:
        yield folder
        folder = parent(folder)
