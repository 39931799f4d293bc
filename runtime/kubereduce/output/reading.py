"""Folders as input. A reader sees all of a committed output, or an error, and nothing of an uncommitted one."""

from collections.abc import Iterable, Iterator
from functools import cache

from kubereduce.errors import InputError, OutputError, StorageError, TransientStorageError
from kubereduce.output.layout import SUCCESS, is_hidden, run_of, staging_folder
from kubereduce.output.manifest import Manifest, read_manifest
from kubereduce.storage import Entry, Storage, concurrently, join, parent


def list_folder(storage: Storage, folder: str) -> list[Entry]:
    """The input files below `folder`, sorted by URL.

    Hidden names are skipped. Wherever a `_SUCCESS` of ours applies, from inside the folder or from above it, its list
    is followed. A folder without parts costs one listing and no other request.
    """
    folder = folder.rstrip("/") or "/"
    entries = list(storage.list(folder, skip=lambda name: is_hidden(name) and name != SUCCESS))
    roots = [parent(entry.url) or "/" for entry in entries if entry.url.endswith(f"/{SUCCESS}")]
    if roots:
        below = len(folder.removesuffix("/"))
        entries = [entry for entry in entries if f"/{SUCCESS}" not in entry.url[below:]]
    commits = _Commits(storage)
    outputs = {root: found for root, found in zip(roots, concurrently(commits.at, roots), strict=True) if found}
    loose = (
        [entry for entry in entries if not any(root in outputs for root in _above(entry.url))] if outputs else entries
    )

    listed = {join(root, part.path): (root, part.size) for root, found in outputs.items() for part in found.parts}
    if root := commits.root_of_any(loose, above=folder):
        manifest = commits.at(root)
        assert manifest is not None
        parts = {join(root, part.path): (root, part.size) for part in manifest.parts}
        listed |= {url: place for url, place in parts.items() if url.startswith(f"{folder}/")}
        loose = []
    loose = [entry for entry in loose if not commits.is_leftover(entry.url)]
    return sorted(loose + _verified(entries, listed), key=lambda entry: entry.url) if listed else loose


def drop_uncommitted(storage: Storage, entries: Iterable[Entry]) -> list[Entry]:
    """For the matches of a glob: all but the parts that were never committed, or have been overwritten."""
    commits = _Commits(storage)
    return [entry for entry in entries if not commits.is_leftover(entry.url)]


def committed_parts(storage: Storage, folder_url: str) -> list[Entry] | None:
    """The parts that the folder's own `_SUCCESS` lists, or None if it has none of ours."""
    if (manifest := _Commits(storage).at(folder_url)) is None:
        return None
    listed = {join(folder_url, part.path): (folder_url, part.size) for part in manifest.parts}
    return _verified(storage.list(folder_url, skip=is_hidden), listed)


class _Commits:
    """What the folders around a part say about it. Each is asked once."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.at = cache(self._manifest)
        self._verdicts = cache(self._verdicts_at)
        self._is_staged = cache(self._has_staging)

    def root_of_any(self, entries: list[Entry], above: str) -> str | None:
        """The output, higher up, of which these entries are a named sub-folder."""
        parts = [entry.url for entry in entries if _is_part(entry.url)]
        roots = _above(above) if parts else ()
        return next((root for root in roots if any(map(self._verdicts(root).get, parts))), None)

    def is_leftover(self, url: str) -> bool:
        """A name alone proves nothing: parts that were copied elsewhere are ordinary files."""
        if not _is_part(url):
            return False
        for root in _above(url):
            if (committed := self._verdicts(root).get(url)) is not None:
                return not committed
            if (run := run_of(url[len(root) :])) and self._is_staged(root, run):
                return True
        return False

    def _manifest(self, folder: str) -> Manifest | None:
        try:
            return read_manifest(self._storage, folder)
        except OutputError as error:
            raise InputError(str(error)) from None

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
            return any(self._storage.list(staging_folder(root, run)))
        except TransientStorageError:
            raise
        except StorageError:
            return False


def _verified(entries: Iterable[Entry], listed: dict[str, tuple[str, int]]) -> list[Entry]:
    found = {entry.url: entry for entry in entries if entry.url in listed}
    for url, (root, size) in listed.items():
        if url not in found:
            raise InputError(f"{url} is missing, though {join(root, SUCCESS)} lists it")
        if found[url].size != size:
            raise InputError(f"{url} has {found[url].size} bytes, though {join(root, SUCCESS)} lists it with {size}")
    return list(found.values())


def _is_part(url: str) -> bool:
    return "/part-" in url and run_of(url) is not None


def _above(url: str) -> Iterator[str]:
    folder = parent(url)
    while folder is not None:
        yield folder
        folder = parent(folder)
