"""From the paths a user gives to the files a job reads, ordered by argument and then by path.

Each file's version is noted here and pinned on every read, so input that changes mid-job fails by name.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from kubereduce.errors import InputError
from kubereduce.formats.compression import EXPANSION, split_compression
from kubereduce.formats.options import ReadOptions
from kubereduce.output import committed_parts
from kubereduce.storage import Entry, Storage, absolute, is_remote

_FORMAT_OF_EXTENSION = {"csv": "csv", "tsv": "csv", "jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet"}
_PARQUET_EXPANSION = 4
_WILDCARD = re.compile(r"[*?\[]")
_PART_NAME = re.compile(r"part-\d{5,}-[0-9a-f]{8,}\.(?:jsonl|txt|csv|parquet)(?:\.\w+)?")


class InputFile(Struct, frozen=True, gc=False):
    url: str
    size: int
    version: str
    name: str  # the path as the user would write it, and the key of its records
    format: str
    compression: str | None

    @property
    def expansion(self) -> int:
        """About how many bytes of records each stored byte holds."""
        if self.compression:
            return EXPANSION[self.compression]
        return _PARQUET_EXPANSION if self.format == "parquet" else 1


def list_input(storage: Storage, paths: Sequence[str], options: ReadOptions) -> list[InputFile]:
    """The files that the paths name. Each path is a file, a folder or a glob, and must match something."""
    if not paths:
        raise InputError("the job reads its input, but none was given")
    return [_input_file(name, entry, options) for path in paths for name, entry in _matches(storage, str(path))]


def data_size(files: Iterable[InputFile]) -> int:
    """An estimate of the bytes once decompressed."""
    return sum(file.size * file.expansion for file in files)


def _input_file(name: str, entry: Entry, options: ReadOptions) -> InputFile:
    stem, compression = split_compression(name)
    _, dot, extension = stem.rpartition(".")
    format = options.format or _FORMAT_OF_EXTENSION.get(extension.lower() if dot else "", "text")
    return InputFile(entry.url, entry.size, entry.version, name, format, compression)


def _matches(storage: Storage, path: str) -> list[tuple[str, Entry]]:
    if not path:
        raise InputError("an input path is empty")
    if entry := storage.stat(_url(path)):
        return [(path, entry)]
    # A name is taken literally first, since folders such as `report [final]` exist.
    found = _folder(storage, path)
    if found is None and _WILDCARD.search(path):
        found = _glob(storage, path) or None
    if found is None:
        raise InputError(f"no input matches {path}: it is missing or empty, or holds only names that start with _ or .")
    return found


def _url(path: str) -> str:
    return path if is_remote(path) else absolute(path)


def _below(storage: Storage, folder: str) -> dict[str, Entry]:
    url = _url(folder or ".").rstrip("/") + "/"
    return {entry.url[len(url) :]: entry for entry in storage.list(url)}


def _folder(storage: Storage, path: str) -> list[tuple[str, Entry]] | None:
    """None if there is nothing to read. A committed output without parts is an empty input, not a missing one."""
    prefix = path.rstrip("/") + "/"
    entries = _below(storage, prefix)
    visible = {name: entry for name, entry in entries.items() if not _is_hidden(name)}
    found = [(prefix + name, entry) for name, entry in _committed(storage, prefix, entries, visible)]
    return found if found or "_SUCCESS" in entries else None


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) or "/_" in name or "/." in name or name.endswith("_$folder$")


def _glob(storage: Storage, pattern: str) -> list[tuple[str, Entry]]:
    wildcard = _WILDCARD.search(pattern)
    assert wildcard
    prefix = pattern[: pattern.rfind("/", 0, wildcard.start()) + 1]
    if prefix == "s3://":
        raise InputError(f"{pattern}: a bucket's name cannot hold a wildcard")
    segments = [segment for segment in pattern[len(prefix) :].split("/") if segment]
    entries = _below(storage, prefix)
    matching = {name: entry for name, entry in entries.items() if _glob_matches(segments, name.split("/"))}
    return [(prefix + name, entry) for name, entry in _committed(storage, prefix, entries, matching)]


def _glob_matches(pattern: list[str], names: list[str]) -> bool:
    """Whether the path, or a folder above it, matches. Only a pattern that spells out a hidden name's start finds it."""
    reached = {0}  # how many segments of the pattern the names so far can have used up
    pattern = [*pattern, "**"]
    for name in names:
        for index in range(len(pattern) - 1):
            if index in reached and pattern[index] == "**":
                reached.add(index + 1)
        reached = {
            index + (pattern[index] != "**")
            for index in reached
            if fnmatchcase(name, pattern[index]) and (not _is_hidden(name) or pattern[index][0] == name[0])
        }
    return len(pattern) - 1 in reached or (pattern[-2] == "**" and len(pattern) - 2 in reached)


def _committed(
    storage: Storage, prefix: str, entries: dict[str, Entry], wanted: dict[str, Entry]
) -> Iterator[tuple[str, Entry]]:
    """The wanted files, less those in an output folder of ours that its `_SUCCESS` does not list."""
    root = _url(prefix or ".").rstrip("/") + "/"
    outputs = {name.removesuffix("_SUCCESS") for name in entries if name.rpartition("/")[2] == "_SUCCESS"}
    folders = {root + output for output in outputs if any(name.startswith(output) for name in wanted) or not output}
    if any(_PART_NAME.fullmatch(name.rpartition("/")[2]) for name in wanted) and "" not in outputs:
        # A named write is a folder under the output, and is listed by the `_SUCCESS` above it.
        parent = root[: root.rfind("/", 0, -1) + 1]
        folders |= {parent} if parent not in ("", "s3://") else set()
    listed = {folder: parts for folder in folders if (parts := committed_parts(storage, folder)) is not None}
    ours = tuple(listed)
    committed = {part.url for parts in listed.values() for part in parts}
    for name, entry in wanted.items():
        if entry.url in committed or not entry.url.startswith(ours):
            yield name, entry
