"""The one interface, which sends each call to the local disk or to its bucket's store by its location."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, BinaryIO

from kubereduce.io.storage.local import LocalStore
from kubereduce.io.storage.model import BucketConfig, Children, Deferral, Entry, StorageConfig, Upload
from kubereduce.io.storage.s3_probe import probe
from kubereduce.io.storage.threads import concurrently
from kubereduce.io.storage.traffic import TrafficMeter
from kubereduce.io.storage.urls import bucket_and_key, is_remote, join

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
        self._buckets = {bucket.name: bucket for bucket in config.buckets}
        self._probed: set[BucketConfig | None] = set()
        self._local = LocalStore()
        self._stores: dict[BucketConfig | None, S3Store] = {}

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
        return self._remote(url).create(url, deferral) if is_remote(url) else self._local.create(url)

    def complete(self, upload: Upload) -> None:
        """Make its object appear, unless it has already. Raises FileNotFoundError if there is neither."""
        self._remote(upload.url).complete(upload)

    def abort(self, upload: Upload) -> None:
        """It has no effect on one that was completed."""
        self._remote(upload.url).abort(upload)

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
        """Give a finished file a second name. Within one store, no data passes through this process."""
        if (store := self._store(source)) is self._store(target):
            store.copy(source, target, size)
        else:
            with self.open(source) as reading, self.create(target) as writing:
                shutil.copyfileobj(reading, writing)

    def sync(self, urls: Iterable[str]) -> None:
        """Make files, or the names in folders, outlast a power cut. Objects do already, as does a `swap`."""
        concurrently(self._local.sync, [url for url in urls if not is_remote(url)])

    def delete(self, urls: Iterable[str]) -> None:
        """Remove files. Absent ones count as removed."""
        urls = tuple(urls)
        self._local.delete([url for url in urls if not is_remote(url)])
        by_route = defaultdict(list)
        for url in filter(is_remote, urls):
            by_route[self._route(url)].append(url)
        for remote in by_route.values():
            self._remote(remote[0]).delete(remote)

    def delete_tree(self, folder_url: str) -> None:
        self._store(folder_url).delete_tree(folder_url)

    def abort_uploads(self, folder_url: str) -> None:
        """Drop the unfinished uploads of killed writers, which S3 bills for and no listing shows."""
        self._store(folder_url).abort_uploads(folder_url)

    def require_conditional_put(self, folder_url: str) -> None:
        """Call it before a `swap`. It costs five requests, once for each store."""
        if is_remote(folder_url) and (route := self._route(folder_url)) not in self._probed:
            probe(self._remote(folder_url), folder_url)
            self._probed.add(route)

    def address(self, url: str) -> str:
        """Of an object or folder in S3: the same for all the names that the job has for its bucket."""
        (bucket, key), route = bucket_and_key(url), self._route(url)
        return join(self._remote(url).endpoint, (route and route.real_name) or bucket, key)

    def _store(self, url: str) -> LocalStore | S3Store:
        return self._remote(url) if is_remote(url) else self._local

    def _route(self, url: str) -> BucketConfig | None:
        """None for the job's own store."""
        return self._buckets.get(bucket_and_key(url)[0])

    def _remote(self, url: str) -> S3Store:
        route = self._route(url)
        return self._s3_store(route) if route else self._s3_store()

    def _s3_store(self, route: BucketConfig | None = None) -> S3Store:
        if route not in self._stores:
            from kubereduce.io.storage.s3 import S3Store

            # Another thread may have made one during the import, and a second would build its own client.
            self._stores.setdefault(route, S3Store(self.config, route, self._known_reachable, self.meter))
        return self._stores[route]
