"""An input file as the seekable file that libraries ask for, in bounded memory and with few requests."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any

from kubereduce.base.disk import spill_file
from kubereduce.base.sizes import KIB, MIB
from kubereduce.io.formats.source import Source

_CHUNK = 256 * KIB
_REMEMBERED = 8 * MIB  # Readers sample the top of an archive's member, and then go back to it.
_WORTH_A_REQUEST = MIB
_CACHED_BLOCK = 4 * MIB
_SPOOLED_IN_MEMORY = 4 * MIB


class _SeekableFile(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.file.size)[whence]
        if position < 0:
            raise OSError("it points to a place before its own start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        end = self._source.file.size if size < 0 else self._position + size
        data = self._between(self._position, end)
        self._position += len(data)
        return data

    def _between(self, start: int, end: int) -> bytes:
        raise NotImplementedError


class _RangedFile(_SeekableFile):
    def _between(self, start: int, end: int) -> bytes:
        return self._source.read(start, min(end, self._source.file.size))


class SequentialFile(_SeekableFile):
    """The decompressed bytes, for reading mostly forwards. Far back in compressed data, it starts over."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._recent: deque[tuple[int, bytes]] = deque()  # chunks that follow each other, with their offsets
        self._chunks: Iterator[bytes] | None = None
        self._start = self._end = 0  # of the recent chunks

    def _between(self, start: int, end: int) -> bytes:
        is_compressed = bool(self._source.file.compression)
        if not self._chunks or start < self._start or (start > self._end + _WORTH_A_REQUEST and not is_compressed):
            self._recent.clear()
            self._start = self._end = 0 if is_compressed else start
            self._chunks = self._source.chunks(_CHUNK, self._end, None if is_compressed else self._end + _CHUNK)
        while self._end < end and (chunk := next(self._chunks, b"")):
            self._recent.append((self._end, chunk))
            self._end += len(chunk)
            while len(self._recent) > 1 and self._recent[1][0] <= min(start, self._end - _REMEMBERED):
                self._recent.popleft()
            self._start = self._recent[0][0]
        parts = []
        for offset, chunk in reversed(self._recent):
            if offset < end:
                parts.append(chunk[max(start - offset, 0) : end - offset])
            if offset <= start:
                break
        return b"".join(reversed(parts))


class _CachedFile(_SeekableFile):
    def __init__(self, source: Source, cache: IO[bytes]) -> None:
        super().__init__(source)
        self._cache = cache
        self._fetched: set[int] = set()

    def _between(self, start: int, end: int) -> bytes:
        size = self._source.file.size
        end = max(min(end, size), start)
        for block in range(start - start % _CACHED_BLOCK, end, _CACHED_BLOCK):
            if block not in self._fetched:
                self._cache.seek(block)
                self._cache.write(self._source.read(block, min(block + _CACHED_BLOCK, size)))
                self._fetched.add(block)
        self._cache.seek(start)
        return self._cache.read(end - start)


def random_access(source: Source) -> AbstractContextManager[Any]:
    """The decompressed bytes, for a library that reads much at a time."""
    return nullcontext(_RangedFile(source)) if source.is_addressable else spooled_file(source)


@contextmanager
def cached_file(source: Source) -> Iterator[Any]:
    """The stored bytes, fetched once in large blocks and kept on disk. For libraries that hop about in small reads."""
    with spill_file() as cache:
        yield _CachedFile(source, cache)


@contextmanager
def spooled_file(source: Source) -> Iterator[Any]:
    """A copy of the decompressed bytes, for a format that is read from its end but can be had only from its start."""
    chunks, head = iter(source.chunks(MIB)), io.BytesIO()
    while head.tell() <= _SPOOLED_IN_MEMORY and (chunk := next(chunks, None)) is not None:
        head.write(chunk)
    with head if head.tell() <= _SPOOLED_IN_MEMORY else spill_file() as copy:
        if copy is not head:
            with head:
                copy.write(head.getvalue())
            copy.writelines(chunks)
        copy.seek(0)
        yield copy
