"""Compression, chosen by extension. Streams only, so a file that expands a thousandfold costs no more memory."""

import sys
import zlib
from importlib import import_module
from types import ModuleType
from typing import Any, BinaryIO, cast

# Extension -> about how many times larger text is once decompressed.
EXPANSION = {"gz": 4, "bz2": 5, "xz": 5, "zst": 4}


def split_compression(name: str) -> tuple[str, str | None]:
    """`("a.csv", "gz")` for `a.csv.gz`; `("a.csv", None)` for `a.csv`."""
    stem, dot, extension = name.rpartition(".")
    return (stem, extension.lower()) if dot and extension.lower() in EXPANSION else (name, None)


def decompressing(source: BinaryIO, compression: str) -> tuple[BinaryIO, tuple[type[Exception], ...]]:
    """A stream of all the members of `source`, and what it raises if they are damaged or cut short."""
    stream: Any
    damage: type[Exception]
    if compression == "gz":
        from isal import igzip, isal_zlib

        stream, damage = igzip.IGzipFile(fileobj=source, mode="rb"), isal_zlib.error
    elif compression == "bz2":
        import bz2

        stream, damage = bz2.BZ2File(source), ValueError
    elif compression == "xz":
        import lzma

        stream, damage = lzma.LZMAFile(source), lzma.LZMAError
    else:
        zstd = _zstd()
        stream, damage = zstd.ZstdFile(source), zstd.ZstdError
    return stream, (damage, EOFError, OSError, zlib.error)


def compressing(target: BinaryIO, compression: str) -> BinaryIO:
    """A stream into `target`, which closing it leaves open. The same data always gives the same bytes."""
    stream: Any
    if compression == "gz":
        from isal import igzip

        stream = igzip.IGzipFile(filename="", fileobj=target, mode="wb", mtime=0)
    elif compression == "bz2":
        import bz2

        stream = bz2.BZ2File(target, "wb")
    elif compression == "xz":
        import lzma

        stream = lzma.LZMAFile(target, "wb", preset=2)  # the default preset needs 94 MiB
    else:
        zstd = _zstd()
        stream = zstd.ZstdFile(target, "wb")
    return cast(BinaryIO, stream)


def _zstd() -> ModuleType:
    # The zstandard package's reader takes a truncated frame for a whole one.
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
