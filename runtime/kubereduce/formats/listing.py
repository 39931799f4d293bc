"""From the paths a user gives to the files a job reads, ordered by argument and then by path.

Each file's version is noted here and pinned on every read, so input that changes mid-job fails by name.
"""

import glob
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from kubereduce.errors import InputError, UsageError
from kubereduce.formats.compression import EXPANSION
from kubereduce.formats.kinds import ARCHIVES, kind_of
from kubereduce.formats.options import ReadOptions
from kubereduce.output import committed_parts, drop_uncommitted, list_folder
from kubereduce.output.layout import is_hidden
from kubereduce.storage import Entry, Storage, absolute, is_remote, join

_CSV_OPTIONS = ("delimiter", "skip_lines", "trim", "columns", "types", "missing", "decimal_mark")
_PACKED_EXPANSION = dict.fromkeys(("parquet", "orc", "zip"), 4) | {"avro": 2}
_WILDCARD = re.compile(r"[*?\[]")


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
        return _PACKED_EXPANSION.get(self.format, 1)


def list_input(storage: Storage, paths: Sequence[str], options: ReadOptions) -> list[InputFile]:
    """The files that the paths name. Each path is a file, a folder or a glob, and must match something."""
    if not paths:
        raise InputError("the job reads its input, but none was given")
    files = [_input_file(name, entry, options) for path in paths for name, entry in _matches(storage, str(path))]
    _refuse_idle_options(files, options)
    return files


def data_size(files: Iterable[InputFile]) -> int:
    """An estimate of the bytes once decompressed."""
    return sum(file.size * file.expansion for file in files)


def _refuse_idle_options(files: list[InputFile], options: ReadOptions) -> None:
    """An option that did nothing would pass for having worked."""
    given = [name for name in _CSV_OPTIONS if getattr(options, name)]
    if given and files and all(file.format not in ("csv", *ARCHIVES) for file in files):
        raise UsageError(
            f"the option {given[0]} is for CSV, but {files[0].name} is read as {files[0].format}: "
            "set format csv, or leave it out"
        )
    if (options.missing or options.decimal_mark) and not options.types:
        raise UsageError("missing and decimal_mark apply only to typed columns: also set types, such as price:float")


def _input_file(name: str, entry: Entry, options: ReadOptions) -> InputFile:
    return InputFile(entry.url, entry.size, entry.version, name, *kind_of(name, options))


def _matches(storage: Storage, path: str) -> list[tuple[str, Entry]]:
    """Each file with its name as the user would write it. A path is tried literally first: `report [1].csv` exists."""
    url = absolute(path)
    if entry := storage.stat(url):
        return [(path, entry)]
    # A committed output without parts is an empty input, not a missing one.
    if (entries := list_folder(storage, url)) or committed_parts(storage, url) is not None:
        return _named(path.rstrip("/") + "/", entries)
    if (wildcard := _WILDCARD.search(path)) and (found := _glob(storage, path, wildcard.start())):
        return found
    raise InputError(f"no input matches {path}: it is missing or empty, or holds only names that start with _ or .")


def _named(prefix: str, entries: Iterable[Entry]) -> list[tuple[str, Entry]]:
    below = len(absolute(prefix or ".").rstrip("/")) + 1
    return [(prefix + entry.url[below:], entry) for entry in entries]


def _glob(storage: Storage, pattern: str, first_wildcard: int) -> list[tuple[str, Entry]]:
    prefix = pattern[: pattern.rfind("/", 0, first_wildcard) + 1]
    segments = [segment for segment in pattern[len(prefix) :].split("/") if segment]
    folder = absolute(prefix or ".")
    if is_remote(folder) or "**" in segments:
        candidates = list(storage.list(folder))
    else:  # `*.txt` must not walk everything below the working folder
        urls = [join(folder, name) for name in glob.glob("/".join(segments), root_dir=folder)]
        candidates = [entry for url in urls for entry in _files_at(storage, url)]
    matching = [entry for name, entry in _named(prefix, candidates) if _fits(segments, name[len(prefix) :].split("/"))]
    return _named(prefix, drop_uncommitted(storage, sorted(matching, key=lambda entry: entry.url)))


def _files_at(storage: Storage, url: str) -> Iterable[Entry]:
    return [entry] if (entry := storage.stat(url)) else storage.list(url, skip=is_hidden)


def _fits(pattern: list[str], names: list[str]) -> bool:
    """Whether the path, or a folder above it, matches. Only a literal _ or . matches a hidden name."""
    pattern = [*pattern, "**"]
    reached = {0}  # how many segments of the pattern the names so far can have used up
    for name in names:
        for index, segment in enumerate(pattern[:-1]):
            if index in reached and segment == "**":
                reached.add(index + 1)
        reached = {
            index + (pattern[index] != "**")
            for index in reached
            if fnmatchcase(name, pattern[index]) and (not is_hidden(name) or pattern[index][0] == name[0])
        }
    return len(pattern) - 1 in reached
