"""Compression, chosen by extension. Streams only, so a file that expands a thousandfold costs no more memory."""

import io
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, BinaryIO, cast

from kubereduce.base.sizes import KIB

# Extension -> about how many times larger text is once decompressed.
EXPANSION = {"gz": 4, "bz2": 5, "xz": 5, "zst": 4}

_LIBRARIES = {
    "gz": "isal.igzip",
    "bz2": "bz2",
    "xz": "lzma",
    "zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_READ_BYTES = 128 * KIB


def split_compression(name: str) -> tuple[str, str | None]:
    """`("a.csv", "gz")` for `a.csv.gz`; `("a.csv", None)` for `a.csv`."""
    stem, dot, extension = name.rpartition(".")
    return (stem, extension.lower()) if dot and extension.lower() in EXPANSION else (name, None)


def decompressing(source: BinaryIO, compression: str) -> tuple[BinaryIO, tuple[type[Exception], ...]]:
    """A stream of all the members of `source`, and what it raises if they are damaged or cut short."""
    module = library(compression)
    if compression == "gz":
        return module.IGzipFile(fileobj=source, mode="rb"), (EOFError, OSError, module.isal_zlib.error)
    if compression == "bz2":
        members, damage = _Members(source, module.BZ2Decompressor), OSError
    elif compression == "xz":
        members, damage = _Members(source, module.LZMADecompressor), module.LZMAError
    else:
        members, damage = _Members(source, module.ZstdDecompressor), module.ZstdError
    return io.BufferedReader(members), (EOFError, damage)


def compressing(target: BinaryIO, compression: str) -> BinaryIO:
    """A stream into `target`, which closing it leaves open. The same data always gives the same bytes."""
    module = library(compression)
    if compression == "gz":
        return cast(BinaryIO, module.IGzipFile(filename="", fileobj=target, mode="wb", mtime=0))
    settings: dict[str, Any] = {}
    if compression == "xz":
        settings["preset"] = 2  # the default preset needs 94 MiB
    elif compression == "zst":
        settings["options"] = {module.CompressionParameter.checksum_flag: 1}  # the others always carry a checksum
    return cast(BinaryIO, module.open(target, "wb", **settings))


def library(compression: str) -> ModuleType:
    return import_module(_LIBRARIES[compression])


class _Members(io.RawIOBase):
    """The standard library's readers take a damaged later member for trailing junk, and stop without a word."""

    def __init__(self, source: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self._source = source
        self._new_decompressor = new_decompressor
        self._member = new_decompressor()
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ended:
            stored = b""
            if self._member.eof:
                stored = self._start_of_next_member()
                self._ended = not stored
                self._member = self._new_decompressor()
            elif self._member.needs_input and not (stored := self._source.read(_READ_BYTES)):
                raise EOFError("the data ends inside a member")
            if data := self._member.decompress(stored, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
        return 0

    def _start_of_next_member(self) -> bytes:
        """Zeros may pad the gap."""
        start: bytes = self._member.unused_data.lstrip(b"\0")
        while not start and (stored := self._source.read(_READ_BYTES)):
            start = stored.lstrip(b"\0")
        return start
