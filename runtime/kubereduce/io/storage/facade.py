"""The one interface, which sends each call to the local disk or to S3 by its location."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, BinaryIO

from kubereduce.base.errors import StorageError
from kubereduce.io.storage.local import LocalStore
from kubereduce.io.storage.model import Children, Deferral, Entry, StorageConfig, Upload
from kubereduce.io.storage.threads import concurrently
from kubereduce.io.storage.traffic import TrafficMeter
from kubereduce.io.storage.urls import is_remote, join

if TYPE_CHECKING:
    from kubereduce.io.storage.s3 import S3Store

_AMBIENT = StorageConfig()


class Storage:
    """Safe to share between threads, to inherit by fork and to pickle. boto3 is imported on the first use of S3.

    A store that has never answered is given up within seconds, as a wrong address. Pass `known_reachable` where
    another process has reached it already, so that the same silence is waited out as an outage.
    """

    def __init__(self, config: StorageConfig = _AMBIENT, known_reachable: bool = False) -> None:
        self.config = config
        self.meter = TrafficMeter()
        self._known_reachable = known_reachable
        self._probed = False
        self._local = LocalStore()
        self._s3: S3Store | None = None

    def __reduce__(self) -> tuple[type[Storage], tuple[StorageConfig, bool]]:
        return Storage, (self.config, self._known_reachable)

    def stat(self, url: str) -> Entry | None:
        """The file or object at `url`. A folder is neither."""
        return self._store(url).stat(url)

    def list(self, folder_url: str, skip: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        """Every file below a folder, lazily and sorted by URL. `skip` leaves out files and folders by their name."""
        return self._store(folder_url).list(folder_url, skip)

    def children(self, folder_url: str, skip: Callable[[str], bool]) -> Children:
        """One level of a folder. What its subfolders hold costs nothing."""
        return self._store(folder_url).children(folder_url, skip)

    def list_starting(self, folder_url: str, prefix: str) -> Iterator[Entry]:
        """The files whose path below a folder starts with `prefix`. The folder's other contents cost nothing."""
        return self._store(folder_url).list_starting(folder_url, prefix)

    def read(self, url: str, start: int = 0, end: int | None = None, version: str | None = None) -> bytes:
        """The bytes `[start:end]`.

        Raises FileNotFoundError for an absent file. With a `version`, an absent or different file is an InputError.
        """
        return self._store(url).read(url, start, end, version)

    def read_if_present(self, url: str) -> bytes | None:
        try:
            return self.read(url)
        except FileNotFoundError:
            return None

    def open(self, url: str, start: int = 0, end: int | None = None, version: str | None = None) -> BinaryIO:
        """Like `read`, as a stream. It resumes after a cut, and never mixes two versions."""
        return self._store(url).open(url, start, end, version)

    def create(self, url: str, deferral: Deferral | None = None) -> AbstractContextManager[BinaryIO]:
        """A stream to write in bounded memory. The file appears whole on a clean exit, and otherwise not at all.

        Only S3 takes up a `deferral`. It then leaves a note of the upload, at `url` with `UPLOAD_NOTE` added.
        """
        return self._s3_store().create(url, deferral) if is_remote(url) else self._local.create(url)

    def complete(self, upload: Upload) -> None:
        """Make its object appear, unless it has already. Raises FileNotFoundError if there is neither."""
        self._s3_store().complete(upload)

    def abort(self, upload: Upload) -> None:
        """It has no effect on one that was completed."""
        self._s3_store().abort(upload)

    def put(self, url: str, data: bytes) -> None:
        with self.create(url) as target:
            target.write(data)

    def put_new(self, url: str, data: bytes) -> bool:
        """Create a small file unless it exists. Of racing callers exactly one gets True, even with equal data."""
        return self._store(url).put_new(url, data)

    def swap(self, url: str, old: bytes | None, new: bytes) -> bool:
        """Replace a small file only if it still holds `old`, where None stands for no file."""
        return self.put_new(url, new) if old is None else self._store(url).swap(url, old, new)

    def copy(self, source: str, target: str, size: int) -> None:
        """Give a finished file a second name in the same store. No data passes through this process."""
        self._store(source).copy(source, target, size)

    def sync(self, urls: Iterable[str]) -> None:
        """Make files, or the names in folders, outlast a power cut. Objects do already, as does a `swap`."""
        concurrently(self._local.sync, [url for url in urls if not is_remote(url)])

    def delete(self, urls: Iterable[str]) -> None:
        """Remove files. Absent ones count as removed."""
        urls = tuple(urls)
        self._local.delete([url for url in urls if not is_remote(url)])
        if remote := [url for url in urls if is_remote(url)]:
            self._store(remote[0]).delete(remote)

    def delete_tree(self, folder_url: str) -> None:
        self._store(folder_url).delete_tree(folder_url)

    def abort_uploads(self, folder_url: str) -> None:
        """Drop the unfinished uploads of killed writers, which S3 bills for and no listing shows."""
        self._store(folder_url).abort_uploads(folder_url)

    def require_conditional_put(self, folder_url: str) -> None:
        """Refuse a store that would let two writers both win, since commits and fencing rest on that."""
        if not is_remote(folder_url) or self._probed:
            return
        store = self._s3_store()
        probe = join(folder_url, f"_probe-{os.urandom(6).hex()}")
        store.put_if(probe, b"first", etag=None)
        accepted = concurrently(lambda etag: store.put_if(probe, b"second", etag), [None, f'"{"0" * 32}"'])
        store.delete([probe])
        if any(accepted):
            raise StorageError(
                f"the store that holds {folder_url} ignores conditional PUT, so output cannot be committed safely: "
                "use AWS S3, MinIO from 2025 or later, or another store that honours If-None-Match and If-Match"
            )
        self._probed = True

    def _store(self, url: str) -> LocalStore | S3Store:
        return self._s3_store() if is_remote(url) else self._local

    def _s3_store(self) -> S3Store:
        if self._s3 is None:
            from kubereduce.io.storage.s3 import S3Store

            # Another thread may have made one during the import, and a second would build its own client.
            self._s3 = self._s3 or S3Store(self.config, self._known_reachable, self.meter)
        return self._s3
