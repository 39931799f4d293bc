"""`_SUCCESS`: the list of a committed output's parts.

Anyone who can write to the folder can edit it, so its paths are checked before anything is read or deleted by them.
"""

import msgspec
from msgspec import Struct

from kubereduce.base.errors import OutputError
from kubereduce.io.commit.layout import SUCCESS, is_part_path, run_of
from kubereduce.io.commit.table import Table
from kubereduce.io.storage import Storage, join

VERSION = 1


class ListedPart(Struct, omit_defaults=True):
    path: str  # Relative to the output folder.
    size: int
    blank: bool = False  # It has no rows, and stand-ins for the columns that were not known then.


class Manifest(Struct, kw_only=True):
    kubereduce: int = VERSION  # Tells ours from another tool's `_SUCCESS`, and is the version of this format.
    run: str
    parts: list[ListedPart]
    discards: list[str] = []  # Parts that this commit made obsolete, so that anyone can finish removing them.
    tables: dict[str, Table] = {}  # By the folder of their `write`, where "" is the root. A folder may have no entry.
    origin: str = ""  # Changes with each commit that replaces the whole output, and with no other.
    settled: list[str] = []  # Runs that have committed here, and must not again however much has changed since.

    def paths(self) -> list[str]:
        return [part.path for part in self.parts]

    def paths_of(self, run: str) -> list[str]:
        return [path for path in self.paths() if run in path and run_of(path) == run]

    def has_committed(self, run: str) -> bool:
        return run == self.run or run in self.settled

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class _Header(Struct):
    kubereduce: int


def read_manifest(storage: Storage, folder: str) -> Manifest | None:
    return decode_manifest(storage.read_if_present(join(folder, SUCCESS)), folder)


def decode_manifest(data: bytes | None, folder: str) -> Manifest | None:
    """None if there is no `_SUCCESS`, or if it is another tool's."""
    if data is None or b'"kubereduce":' not in data:
        return None
    url = join(folder, SUCCESS)
    try:
        if (version := msgspec.json.decode(data, type=_Header).kubereduce) != VERSION:
            raise OutputError(f"{url} is in format {version}, and this kubereduce knows format {VERSION}: upgrade it")
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise OutputError(f"{url} is damaged: {error}") from None
    for path in manifest.paths() + manifest.discards:
        if not is_part_path(path):
            raise OutputError(f"{url} is damaged: it lists {path[:200]!r}, which is not a part inside that folder")
    return manifest
