"""The bytes of an input file: fetched, decompressed, and in an encoding whose line ends are plain bytes."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from functools import cache
from io import BytesIO
from typing import Any, BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from kubereduce.base.errors import InputError
from kubereduce.base.sizes import KIB
from kubereduce.io.formats.compression import decompressing
from kubereduce.io.formats.listing import InputFile
from kubereduce.io.storage import Storage, fetch_ahead, is_remote

# Runs a module-level function over items as a round of tasks, and returns the results in order.
OnWorkers = Callable[[Callable[[Storage, Any], Any], list[Any]], list[Any]]

SMALL_FILE = 512 * KIB
ARROW_FILE = b"ARROW1"
_INDEXED_TABLES = (b"PAR1", b"ORC", ARROW_FILE, b"Obj\x01")
_OVERRUN = 64 * KIB

# Undecodable input becomes a byte that UTF-8 never holds, so it is found later as one bad record, with its line.
codecs.register_error("kubereduce.mark", lambda error: ("\udcff", error.end))


class Piece(Struct, frozen=True, gc=False):
    """The records of a file that start in a range of its stored bytes."""

    file: InputFile
    start: int
    end: int
    layout: Any = None  # of a CSV file that was cut
    sibling: InputFile | None = None  # another CSV file of the folder, whose first row should be the same

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.end == self.file.size


class Source:
    """A file to read, at the version that was listed."""

    __slots__ = ("_content", "_storage", "file")

    def __init__(self, storage: Storage, file: InputFile, content: bytes | None = None) -> None:
        self._storage = storage
        self.file = file
        self._content = content

    @property
    def storage(self) -> Storage:
        return self._storage

    @property
    def is_addressable(self) -> bool:
        """Whether any range of its data can be had without reading what lies before."""
        return not self.file.compression

    @property
    def fetched(self) -> bytes | None:
        """The data, if it is all in memory."""
        return self._content if self.is_addressable else None

    def is_indexed_table(self) -> bool:
        """Whether the stored bytes are a table whose parts can be found without reading those before."""
        return self.read(0, min(len(ARROW_FILE), self.file.size)).startswith(_INDEXED_TABLES)

    def as_table(self) -> "Source":
        """A name such as a.parquet.gz often stands for a plain file with compressed pages."""
        if not self.file.compression or not self.is_indexed_table():
            return self
        plain = copy(self)
        plain.file = replace(self.file, compression=None)
        return plain

    def read(self, start: int, end: int) -> bytes:
        """A range of the stored bytes."""
        if self._content is not None:
            return self._content[start:end]
        return self._read_stored(start, end) if start < end else b""

    def chunks(self, size: int, start: int = 0, expected_end: int | None = None) -> Iterator[bytes]:
        """The decompressed bytes from `start` to the file's end. Little past `expected_end` is fetched unasked."""
        if self._content is not None and not self.file.compression and len(self._content) - start <= size:
            return iter([self._content[start:]] if start < len(self._content) else [])
        return self._stream(size, start, self.file.size if expected_end is None else expected_end)

    def _read_stored(self, start: int, end: int) -> bytes:
        return self._storage.read(self.file.url, start, end, self.file.version)

    def _open_stored(self, start: int, end: int) -> BinaryIO:
        return self._storage.open(self.file.url, start, end, self.file.version)

    def _stream(self, size: int, start: int, expected_end: int) -> Iterator[bytes]:
        overrun = _OVERRUN
        while start < self.file.size:
            end = min(expected_end + overrun, self.file.size)
            yield from self._range(size, start, end)
            start, overrun = end, overrun * 8

    def _range(self, size: int, start: int, end: int) -> Iterator[bytes]:
        file = self.file
        damage: tuple[type[Exception], ...] = ()
        done = 0
        with ExitStack() as stack:
            try:
                if self._content is None:
                    stream = stack.enter_context(self._open_stored(start, end))
                else:
                    stream = BytesIO(self._content[start:end])
                if file.compression:
                    stream, damage = decompressing(stream, file.compression)
                    stack.enter_context(stream)
                while chunk := stream.read(size):
                    done += len(chunk)
                    yield chunk
            except damage as error:
                fault = (
                    "is truncated" if isinstance(error, EOFError) else f"is damaged or not a .{file.compression} file"
                )
                raise InputError(f"{file.name} {fault} (after {done} decompressed bytes): {error}") from None


def sources(storage: Storage, pieces: Sequence[Piece]) -> Iterator[Source]:
    """A source for each piece. Small files come whole, and from S3 several at a time, ahead of their turn."""

    def fetch(piece: Piece) -> Source:
        source = Source(storage, piece.file)
        if piece.file.size > SMALL_FILE:
            return source
        return Source(storage, piece.file, source.read(0, piece.file.size))

    remote = len(pieces) > 1 and any(is_remote(piece.file.url) for piece in pieces)
    return fetch_ahead(fetch, pieces) if remote else map(fetch, pieces)


@cache
def is_line_addressable(encoding: str) -> bool:
    """Whether every byte below 128 is that ASCII character, wherever it stands. Only then can a file be cut."""
    return encoding in ("utf-8", "ascii") or encoding.startswith(("iso8859-", "cp125", "koi8-", "mac-roman"))


def as_utf8(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("kubereduce.mark")
    try:
        for chunk in chunks:
            if text := decoder.decode(chunk):
                yield text.encode("utf-8", "surrogateescape")
        if text := decoder.decode(b"", final=True):
            yield text.encode("utf-8", "surrogateescape")
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} ({error}): set encoding to the file's own") from None
