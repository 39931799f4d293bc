"""`owner.json`: whose a scratch or staging folder is, so that leftovers can be told from a live job's data.

A local run holds a file lock, which the kernel releases however the run ends. A cluster job is alive for as long as its
own cluster says so. Time proves nothing, since a job may be suspended for weeks.
"""

import fcntl
import hashlib
import os
from collections.abc import Set
from contextlib import suppress
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from kubereduce.base.errors import StorageError
from kubereduce.io.commit.layout import RUN
from kubereduce.io.commit.uploads import abort_noted
from kubereduce.io.storage import Storage, StorageConfig, is_remote, join

OWNER = "owner.json"
LOCK = "owner.lock"
VERSION = 1

Liveness = Literal["live", "dead", "unknown"]


class LocalOwner(Struct, tag="local"):
    host: str
    workspace: str  # Its lock speaks for the run's folders in S3, which cannot hold one.
    storage: StorageConfig


class ClusterJob(Struct, tag="cluster", frozen=True):
    cluster: str | None  # See `cluster_identity`.
    namespace: str
    name: str
    uid: str


class Owner(Struct, kw_only=True):
    kubereduce: int = VERSION
    run: str
    by: LocalOwner | ClusterJob
    output: str | None = None
    scratch: str | None = None  # A local run's second scratch folder.


def write_owner(storage: Storage, folder: str, owner: Owner) -> None:
    storage.put(join(folder, OWNER), msgspec.json.encode(owner))


def read_owner(storage: Storage, folder: str) -> Owner | None:
    """None too for a record that is damaged or of another version: such a folder is nobody's to judge."""
    try:
        owner = msgspec.json.decode(storage.read(join(folder, OWNER)), type=Owner)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return owner if owner.kubereduce == VERSION and RUN.fullmatch(owner.run) else None


def cluster_identity(ca_certificate: bytes) -> str:
    """Clusters may share a bucket, and a job is absent from all but its own. A cluster's CA tells them apart."""
    return hashlib.sha256(ca_certificate.strip()).hexdigest()


def this_host() -> str:
    return os.uname().nodename


class Claim:
    """Marks a folder as a run's. The lock comes before the record, so the run never looks dead."""

    def __init__(self, storage: Storage, folder: str, owner: Owner) -> None:
        self._lock: BinaryIO | None = None
        if isinstance(owner.by, LocalOwner) and not is_remote(folder):
            self._lock = _hold_lock(storage, join(folder, LOCK))
        try:
            write_owner(storage, folder, owner)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        if self._lock is not None:
            self._lock.close()


def local_liveness(run: LocalOwner, folder: str) -> Liveness:
    """Only the run's own machine can tell, since a shared disk may not share its locks."""
    if run.host != this_host():
        return "unknown"
    try:
        with open(join(run.workspace if is_remote(folder) else folder, LOCK), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return "live"
    except OSError:
        return "unknown"
    return "dead"


def remove_owned(storage: Storage, folder: str, keep_record: bool = False, spent: Set[str] = frozenset()) -> None:
    """Remove a folder, and its owner record last, so that a crash on the way leaves what gc still recognises.

    `spent` are the notes of uploads that are known to be complete.
    """
    record = (join(folder, OWNER), join(folder, LOCK))
    if is_remote(folder):
        with suppress(StorageError):  # It takes a permission of its own, which not every job has.
            storage.abort_uploads(folder)
        urls = [entry.url for entry in storage.list(folder)]
        abort_noted(storage, folder, (url for url in urls if url not in spent))
        storage.delete(url for url in urls if url not in record)
        storage.delete(url for url in urls if url in record and not keep_record)
        return
    with suppress(OSError):  # `delete_tree` meets the same fault, and words it.
        for name in () if os.path.islink(folder) else os.listdir(folder):
            if name not in (OWNER, LOCK):
                storage.delete_tree(join(folder, name))
    if not keep_record:
        storage.delete_tree(folder)


def _hold_lock(storage: Storage, path: str) -> BinaryIO | None:
    storage.put(path, b"")
    lock = open(path, "r+b")  # noqa: SIM115
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # A file system without locks. With no lock file the run is never judged dead.
        lock.close()
        storage.delete([path])
        return None
    return lock
