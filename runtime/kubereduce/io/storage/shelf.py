"""The folder that keeps task results from one job to the next, in format 1.

    entries/NAME             what a task reported, or a note. It is written last, and appears whole
    data/NAME-TIME-NONCE     a scratch object of that entry. No name is used twice, so none ever changes
    uses/TIME-NONCE          the names that a job was about to use at that time

An entry is sealed with a key that is not in the folder, and the seal covers its name. Any job may write any entry at
any time, since a name says all that the result depends on.
"""

import hmac
import os
import time
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from kubereduce.base.errors import StorageError, TransientStorageError
from kubereduce.io.storage import Storage, join

PREFIX = "_reuse-"  # A job that reads the folder around it passes over names like this.
ROOT = f"{PREFIX}1"
NAME_BYTES = 16
_KEPT = "kept."
_SEAL_BYTES = 32


class ShelfEntry(Struct, array_like=True):
    objects: list[str]  # For gc, which has no key.
    content: bytes


class Shelf(Struct, frozen=True):
    folder: str
    key: bytes

    def __repr__(self) -> str:
        return f"Shelf({self.folder!r})"

    def name(self, recipe: object) -> str:
        """Holders of different keys have different names, so they can share a folder."""
        return hmac.digest(self.key, b"name\n" + msgspec.msgpack.encode(recipe), "sha256")[:NAME_BYTES].hex()

    def url(self, kept_object: str) -> str:
        return join(self.folder, ROOT, "data", kept_object.removeprefix(_KEPT))

    def holds(self, url: str) -> bool:
        return url.startswith(join(self.folder, ROOT))

    def put(self, storage: Storage, name: str, content: bytes, objects: Iterable[str] = ()) -> None:
        body = msgspec.msgpack.encode(ShelfEntry([each.removeprefix(_KEPT) for each in objects], content))
        storage.put(join(self.folder, ROOT, "entries", name), self._seal(name, body) + body)

    def get(self, storage: Storage, name: str) -> bytes | None:
        """None if it is missing, damaged or not ours."""
        try:
            sealed = storage.read(join(self.folder, ROOT, "entries", name))
        except TransientStorageError:
            raise
        except (FileNotFoundError, StorageError):
            return None
        if not hmac.compare_digest(sealed[:_SEAL_BYTES], self._seal(name, sealed[_SEAL_BYTES:])):
            return None
        return unverified(sealed).content

    def announce(self, storage: Storage, names: Iterable[str]) -> None:
        """Before they are read or written, so that gc spares them."""
        storage.put(join(self.folder, ROOT, "uses", _unique()), bytes.fromhex("".join(names)))

    def _seal(self, name: str, body: bytes) -> bytes:
        return hmac.digest(self.key, f"entry {name}\n".encode() + body, "sha256")


def unverified(sealed: bytes) -> ShelfEntry:
    return msgspec.msgpack.decode(sealed[_SEAL_BYTES:], type=ShelfEntry)


def new_object(entry: str) -> str:
    return f"{_KEPT}{entry}-{_unique()}"


def is_kept(scratch_object: str) -> bool:
    return scratch_object.startswith(_KEPT)


def _unique() -> str:
    return f"{int(time.time())}-{os.urandom(8).hex()}"
