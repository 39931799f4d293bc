"""Files on a local or mounted disk. A file is written under a hidden name and renamed, so it appears whole."""

from __future__ import annotations

import errno
import fcntl
import io
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from kubereduce.base.errors import InputError, StorageError
from kubereduce.io.storage.model import Children, Entry, changed, not_found

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

BUFFER_BYTES = 256 << 10
LOCK_SECONDS = 30
DRAFT = ".kubereduce-draft-"

_FOLDER_TRIES = 100
_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")  # Another file, or none, in a worker.
_ABSENT = (FileNotFoundError, NotADirectoryError)
_NO_HARD_LINKS = {errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV}


class LocalStore:
    def stat(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except _ABSENT:
            return None
        except OSError as error:
            raise _failure("read", path, error) from None
        if stat.S_ISDIR(status.st_mode):
            return None
        # A file that was deleted, such as a here-document, has no name by which a worker could open it.
        named = os.path.realpath(path) if _OWN_DESCRIPTOR.fullmatch(path) else path
        is_nameless = _OWN_DESCRIPTOR.fullmatch(named) or (named != path and not os.path.exists(named))
        if is_nameless or not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is a pipe or a device, which cannot be read twice: save it to a file first")
        return Entry(named, status.st_size, _version(status))

    def list(self, folder: str, skip: Callable[[str], bool] | None) -> Iterator[Entry]:
        return _walk(folder, skip, frozenset())

    def children(self, folder: str, skip: Callable[[str], bool]) -> Children:
        _, children = _scan(folder, skip)
        files = [entry for child in children if not child.is_dir() and (entry := _file(child))]
        return Children(files, [child.name for child in children if child.is_dir()])

    def list_starting(self, folder: str, prefix: str) -> Iterator[Entry]:
        with _reported("list", folder), suppress(*_ABSENT):
            for name in sorted(name for name in os.listdir(folder) if name.startswith(prefix)):
                yield from [entry] if (entry := self.stat(f"{folder}/{name}")) else self.list(f"{folder}/{name}", None)

    def read(self, path: str, start: int, end: int | None, version: str | None) -> bytes:
        # Bare system calls: file objects would double the cost of reading many small files.
        descriptor, status = _open_for_reading(path, version)
        try:
            end = status.st_size if end is None else min(end, status.st_size)
            chunks = []
            while start < end and (chunk := os.pread(descriptor, end - start, start)):
                chunks.append(chunk)
                start += len(chunk)
            if version is not None and _version(os.fstat(descriptor)) != version:
                raise changed(path)
            return b"".join(chunks)
        except OSError as error:
            raise _failure("read", path, error) from None
        finally:
            os.close(descriptor)

    def open(self, path: str, start: int, end: int | None, version: str | None) -> BinaryIO:
        return io.BufferedReader(_Reader(*_open_for_reading(path, version), path, start, end, version), BUFFER_BYTES)

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with _draft(path) as draft:
            with io.BufferedWriter(_Writer(draft, path), BUFFER_BYTES) as target:
                yield target
            with _reported("write", path):
                os.replace(draft, path)

    def put_new(self, path: str, data: bytes) -> bool:
        with _draft(path) as draft, _reported("write", path):
            _write(draft, data)
            try:
                if not _link(draft, path):
                    _write(path, data)
            except FileExistsError:
                return False
            self.sync(os.path.dirname(path))
            return True

    def swap(self, path: str, old: bytes, new: bytes) -> bool:
        with _draft(path) as draft, _reported("write", path):
            _write(draft, new)
            try:
                with open(path, "r+b") as current:
                    _lock(current, path)
                    # A rival that held the lock before us has put another file under this name.
                    if not os.path.samestat(os.fstat(current.fileno()), os.stat(path)) or current.read() != old:
                        return False
                    os.replace(draft, path)
            except FileNotFoundError:
                return False
            self.sync(os.path.dirname(path))
            return True

    def copy(self, source: str, target: str, size: int) -> None:
        for _ in range(_FOLDER_TRIES):  # A rival that withdraws its parts removes the folder if it finds it empty.
            if not os.path.exists(source):
                break
            with _reported("write", target), suppress(FileNotFoundError):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if not _link(source, target):
                    shutil.copyfile(source, target)
                return
        raise not_found(source)

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            with _reported("remove", path), suppress(*_ABSENT):
                os.unlink(path)

    def delete_tree(self, folder: str) -> None:
        """Links are removed, not followed. Another process may be removing the same tree."""
        with _reported("remove", folder), suppress(*_ABSENT):
            if not stat.S_ISDIR(os.lstat(folder).st_mode):
                os.unlink(folder)
                return
            for name in os.listdir(folder):
                self.delete_tree(f"{folder}/{name}")
            os.rmdir(folder)

    def sync(self, path: str) -> None:
        # A folder above the output may be closed to reading.
        with _reported("write", path), suppress(*_ABSENT, PermissionError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                _flush(descriptor)
            finally:
                os.close(descriptor)

    def abort_uploads(self, folder: str) -> None:
        """A killed local writer leaves an ordinary hidden file, which `delete_tree` removes."""


class _Reader(io.RawIOBase):
    """A range of a file, checked after every read because a file can be rewritten in place."""

    def __init__(
        self, descriptor: int, status: os.stat_result, path: str, start: int, end: int | None, version: str | None
    ) -> None:
        self._descriptor, self._path, self._position = descriptor, path, start
        self._end = status.st_size if end is None else end
        self._version = version or _version(status)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)[: max(self._end - self._position, 0)]
        with _reported("read", self._path):
            count = os.preadv(self._descriptor, [view], self._position) if view else 0
            if _version(os.fstat(self._descriptor)) != self._version:
                raise changed(self._path)
        self._position += count
        return count

    def close(self) -> None:
        if not self.closed:
            os.close(self._descriptor)
        super().close()


class _Writer(io.FileIO):
    """Reports a full disk at the write itself, so that an OSError of the caller's own is never taken for one."""

    def __init__(self, draft: str, path: str) -> None:
        self._path = path
        with _reported("write", path):
            super().__init__(draft, "x")

    def write(self, data: ReadableBuffer) -> int:
        with _reported("write", self._path):
            return super().write(data)


def _walk(folder: str, skip: Callable[[str], bool] | None, above: frozenset[tuple[int, int]]) -> Iterator[Entry]:
    identity, children = _scan(folder, skip)
    if identity in above:
        raise InputError(f"{folder} is a link to a folder that holds it, so its files would be read endlessly")
    for child in children:
        if child.is_dir():
            yield from _walk(child.path, skip, above | {identity})
        elif entry := _file(child):
            yield entry


def _scan(folder: str, skip: Callable[[str], bool] | None) -> tuple[tuple[int, int], list[os.DirEntry[str]]]:
    """The folder's identity and its children."""
    try:
        status = os.stat(folder)
        with os.scandir(folder) as scan:
            children = [child for child in scan if not (skip and skip(child.name))]
        # The slash makes this the order of whole paths, as on S3.
        children.sort(key=lambda child: child.name + "/" if child.is_dir() else child.name)
    except _ABSENT:
        return (0, 0), []
    except OSError as error:
        raise _failure("list", folder, error) from None
    return (status.st_dev, status.st_ino), children


def _file(child: os.DirEntry[str]) -> Entry | None:
    try:
        status = child.stat()
    except _ABSENT:
        if child.is_symlink() and not child.name.startswith("."):
            raise InputError(f"{child.path} is a link to a file that does not exist") from None
        return None
    except OSError as error:
        raise _failure("read", child.path, error) from None
    # Passing over a commit that is a pipe would let uncommitted parts be read. Listed, it is refused when it is opened.
    is_listed = stat.S_ISREG(status.st_mode) or child.name == "_SUCCESS"
    return Entry(child.path, status.st_size, _version(status)) if is_listed else None


def _version(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}-{status.st_ino}"


def _open_for_reading(path: str, version: str | None) -> tuple[int, os.stat_result]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A pipe would wait for a writer for ever.
    except _ABSENT:
        if version is not None:
            raise changed(path) from None
        raise not_found(path) from None
    except OSError as error:
        raise _failure("read", path, error) from None
    status = os.fstat(descriptor)
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        os.close(descriptor)
        raise StorageError(f"cannot read {path}: it is a pipe or a device, and must be a file")
    return descriptor, status


@contextmanager
def _draft(path: str) -> Iterator[str]:
    """A hidden name beside `path`, which is gone afterwards."""
    folder = os.path.dirname(path)
    with _reported("write", path):
        os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/{DRAFT}{os.urandom(6).hex()}"
    try:
        yield draft
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _write(path: str, data: bytes) -> None:
    with open(path, "xb") as target:
        target.write(data)
        target.flush()
        _flush(target.fileno())


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems have nothing to flush for a folder.
            raise


def _link(source: str, target: str) -> bool:
    """False on a file system without hard links, such as exFAT."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        return False
    return True


def _lock(file: BinaryIO, path: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.005)
    raise StorageError(f"cannot write {path}: another process has kept it locked for {LOCK_SECONDS} seconds")


@contextmanager
def _reported(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _failure(action, path, error) from None


def _failure(action: str, path: str, error: OSError) -> StorageError:
    return StorageError(f"cannot {action} {path}: {error.strerror or error}")
