"""Recognising tables whose log says which files are current. Read as plain files, they would give stale rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from kubereduce.base.errors import InputError, StorageError, TransientStorageError
from kubereduce.io.commit.layout import SUCCESS
from kubereduce.io.commit.partition_names import is_skipped, parse_folder
from kubereduce.io.storage import Entry, Storage, concurrently, join, parent

DELTA_LOG = "_delta_log"
_HUDI = ".hoodie"  # The folder of the log, and the start of a file's name in each partition.

_MARK = re.compile(rf"/(?:({DELTA_LOG}/)|{re.escape(_HUDI)})")
_HUDI_FILE = re.compile(r"_[0-9]+-[0-9]+-[0-9]+_[0-9]{14,17}\.[a-z]+\Z")
_ICEBERG_LOG = re.compile(
    r"/metadata/(?:(?:v[0-9]+|[0-9]+-[-0-9a-f]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?|[-0-9a-f]{36}-m[0-9]+\.avro)\Z"
)
_DATA = (".parquet", ".orc", ".avro")


def is_marker(name: str) -> bool:
    """Whether a hidden name says something about the files beside it."""
    return name in (SUCCESS, DELTA_LOG) or name.startswith(_HUDI)


class Lakes:
    def __init__(self, storage: Storage, is_blind: bool) -> None:
        self._storage = storage
        self._is_blind = is_blind
        self.delta: set[str] = set()  # The folders of the tables seen so far.
        self._refused: dict[str, str] = {}
        self._metadata = cache(lambda folder: self._first(storage.list, join(folder, "metadata"), count=100))
        self._has_delta_log = cache(lambda folder: bool(self._first(storage.list, join(folder, DELTA_LOG))))

    def notice(self, urls: Iterable[str]) -> bool:
        """Take note of the logs among listed files, and folders with their slash. Whether there was a hidden one."""
        found = False
        for url in urls:
            if mark := _MARK.search(url):
                found = True
                if mark[1] and not self._is_blind:
                    self.delta.add(url[: mark.start()])
                elif not mark[1]:
                    self._refused[url[: mark.start()]] = "Hudi"
            elif "/metadata/" in url and (mark := _ICEBERG_LOG.search(url)):
                self._refused[url[: mark.start()]] = "Iceberg"
        return found

    def find_delta_around(self, folder: str) -> bool:
        """Whether the folder is a Delta table, or one of its partitions or two-letter prefixes."""
        for url in () if self._is_blind else _upwards(folder):
            if url in self.delta or self._has_delta_log(url):
                self.delta.add(url)
                return True
            name = url.rpartition("/")[2]
            if not (parse_folder(name) or (len(name) <= 2 and not is_skipped(name))):
                break
        return False

    def check(self, folder: str, files: list[Entry]) -> None:
        """For the files that were found from `folder`: looks for logs that its listing could not show.

        Raises InputError for the files of a table that cannot be read.
        """
        data = {parent(file.url) or "/": file.url for file in files if file.url.endswith(_DATA)}
        if self._is_blind or not data or self.find_delta_around(folder):
            return
        above = {url for inner in data for url in _upwards(inner)}
        unread = [url.removesuffix("/data") for url in above if url.endswith("/data")]
        for entries in concurrently(self._metadata, unread):
            self.notice(entry.url for entry in entries)
        if hudi := next((url for url, example in data.items() if _HUDI_FILE.search(example)), None):
            self.notice(entry.url for entry in self._first(lambda url: self._storage.list_starting(url, _HUDI), hudi))
        for url in sorted((above & self._refused.keys()) - self.delta):
            raise InputError(
                f"{url} belongs to an Apache {self._refused[url]} table, which kubereduce does not read: its files "
                "also hold deleted and superseded rows. Export it to Parquet or Delta with the tool that wrote it"
            )

    @staticmethod
    def _first(listing: Callable[[str], Iterator[Entry]], folder: str, count: int = 1) -> list[Entry]:
        try:
            return list(islice(listing(folder), count))
        except TransientStorageError:
            raise
        except StorageError:  # The right to read a folder does not include the folders around it.
            return []


def _upwards(folder: str | None) -> Iterator[str]:
    while folder is not None:
        yield folder
        folder = parent(folder)
