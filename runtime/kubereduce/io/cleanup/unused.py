"""Drops from a reuse folder what no job has used for a while.

The folder is listed before the uses are read, and a job announces a name before it touches it. So a running job loses
only what it announces while gc deletes, and that it computes again.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import msgspec

from kubereduce.base.errors import UsageError
from kubereduce.io.storage import Entry, Storage, concurrently, is_remote, join, shelf
from kubereduce.io.storage.local import DRAFT

_ENTRY = re.compile(r"[0-9a-f]{32}")
_USE = re.compile(r"(?P<time>\d+)-[0-9a-f]{16}")
_DATA = re.compile(rf"(?P<entry>{_ENTRY.pattern})-{_USE.pattern}")


class Dropped(NamedTuple):
    entries: int
    size: int
    entries_left: int


def drop_unused(storage: Storage, folder: str, since: float, dry_run: bool = False) -> Dropped:
    """`since` is a Unix time. Files that kubereduce did not name are left alone."""
    _require_known_format(storage, folder)
    entries, data, uses = (
        {file.url.rpartition("/")[2]: file for file in storage.list(join(folder, shelf.ROOT, part))}
        for part in ("entries", "data", "uses")
    )
    is_recent = {file: int(match["time"]) >= since for name, file in uses.items() if (match := _USE.fullmatch(name))}
    used = set[str]().union(*concurrently(lambda file: _names_in(storage, file), filter(is_recent.get, is_recent)))
    known = set(filter(_ENTRY.fullmatch, entries))
    unused = [entries[name] for name in sorted(known - used)]
    old = [match for name in data if (match := _DATA.fullmatch(name)) and int(match["time"]) < since]
    # An entry that is in use may have other objects beside its own, of attempts that lost or were killed.
    owners = sorted({match["entry"] for match in old} & used & known)
    needed = set[str]().union(*concurrently(lambda name: _objects_of(storage, entries[name]), owners))
    rest = [data[match[0]] for match in old if match[0] not in needed]
    rest += [file for file, recent in is_recent.items() if not recent]
    rest += [file for files in (entries, data, uses) for file in files.values() if _is_old_draft(file, since)]
    for files in () if dry_run else (unused, rest):  # In this order, or a gc that is killed would leave broken entries.
        storage.delete(file.url for file in files)
    return Dropped(len(unused), sum(file.size for file in unused + rest), len(known & used))


def _require_known_format(storage: Storage, folder: str) -> None:
    formats = [name for name in storage.children(folder, lambda _: False).folders if name.startswith(shelf.PREFIX)]
    if formats and shelf.ROOT not in formats:
        raise UsageError(f"{join(folder, formats[0])} is in a format that this version of kubereduce does not know")


def _names_in(storage: Storage, use: Entry) -> set[str]:
    data = storage.read_if_present(use.url) or b""
    return {data[at : at + shelf.NAME_BYTES].hex() for at in range(0, len(data), shelf.NAME_BYTES)}


def _objects_of(storage: Storage, entry: Entry) -> list[str]:
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return shelf.unverified(storage.read(entry.url)).objects
    return []


def _is_old_draft(file: Entry, since: float) -> bool:
    """A killed writer leaves one. A local file's version starts with its time."""
    is_draft = not is_remote(file.url) and file.url.rpartition("/")[2].startswith(DRAFT)
    return is_draft and int(file.version.partition("-")[0]) < since * 1e9
