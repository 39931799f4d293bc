"""Scratch objects: sequences of blocks, each sealed with the job's key.

Blocks hold pickles, and others may be able to write to the bucket. So a block is verified before anything parses it,
and its seal covers its object's name and its offset, so that it cannot be moved or replayed either.
"""

from __future__ import annotations

import hmac
import io
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO

from msgspec import Struct

from kubereduce.base.errors import KeptResultLost, StorageError
from kubereduce.base.sizes import MIB
from kubereduce.io.storage import Storage, fetch_ahead, is_remote, join
from kubereduce.io.storage.shelf import Shelf, is_kept

_LENGTH_BYTES = 8
HEADER_BYTES = _LENGTH_BYTES + 32
_PREFIXES = 64
_PREFETCH_BYTES = 8 * MIB  # For more, the wait for an answer is little beside the transfer.


class Extent(Struct, array_like=True, gc=False):
    """Whole blocks of one object."""

    name: str
    start: int
    end: int
    inline: bytes | None = None


class Stored(Struct, array_like=True, gc=False):
    """One object, divided into sections. A tiny one is never written: it travels in `inline`."""

    name: str
    offsets: bytes  # Of each section, and of the end, as packed 64-bit integers.
    inline: bytes | None = None

    @property
    def bounds(self) -> Sequence[int]:
        return memoryview(self.offsets).cast("Q")

    @property
    def size(self) -> int:
        return self.bounds[-1]

    def extent(self, first: int = 0, stop: int = -1) -> Extent:
        """The sections from `first` up to `stop`."""
        bounds = self.bounds
        start, end = bounds[first], bounds[stop]
        return Extent(self.name, start, end, None if self.inline is None else self.inline[start:end])


def spread(name: str, number: int) -> str:
    """A name that S3 keeps under one of many prefixes, since it limits the requests to each."""
    return f"{number % _PREFIXES:02x}.{name}"


class Scratch:
    def __init__(self, storage: Storage, folder: str, key: bytes, shelf: Shelf | None = None) -> None:
        """Objects that later jobs may take are on the `shelf`, and sealed with its key."""
        self.shelf = shelf
        self.storage = storage
        self.folder = folder
        self._key = key

    @property
    def is_remote(self) -> bool:
        return is_remote(self.folder) or bool(self.shelf and is_remote(self.shelf.folder))

    def url(self, name: str) -> str:
        if self.shelf and is_kept(name):
            return self.shelf.url(name)
        return join(self.folder, name.replace(".", "/", 1) if is_remote(self.folder) else name)

    def seal(self, name: str, offset: int, block: bytes) -> bytes:
        """The header that goes before a block."""
        return len(block).to_bytes(_LENGTH_BYTES, "big") + self._signature(name, offset, block)

    def write(self, name: str, sections: Iterable[Iterable[bytes]], inline_limit: int) -> Stored:
        offsets, offset = array("Q", [0]), 0
        head = io.BytesIO()
        target: BinaryIO = head
        with ExitStack() as stack:
            for section in sections:
                for block in section:
                    if target is head and offset + len(block) > inline_limit:
                        target = stack.enter_context(self.storage.create(self.url(name)))
                        target.write(head.getvalue())
                    target.write(self.seal(name, offset, block))
                    target.write(block)
                    offset += HEADER_BYTES + len(block)
                offsets.append(offset)
        return Stored(name, offsets.tobytes(), head.getvalue() if target is head else None)

    def read(self, extents: Iterable[Extent]) -> Iterator[bytes]:
        """The verified blocks of these extents, in order."""
        try:
            # A reducer reads a range from every map task, so overlap the requests.
            for extent in fetch_ahead(self._fetch_if_small, extents, _to_fetch) if self.is_remote else extents:
                if extent.inline is not None:
                    yield from self._unseal(extent, io.BytesIO(extent.inline))
                elif extent.start < extent.end:
                    with self.storage.open(self.url(extent.name), extent.start, extent.end) as stream:
                        yield from self._unseal(extent, stream)
        except FileNotFoundError as error:
            if self.shelf and self.shelf.holds(str(error.filename)):
                raise KeptResultLost(f"a kept result is gone: {error}") from None
            raise StorageError(f"scratch data of this job was deleted while it ran: {error}") from None

    def _fetch_if_small(self, extent: Extent) -> Extent:
        if not _to_fetch(extent):
            return extent
        data = self.storage.read(self.url(extent.name), extent.start, extent.end)
        return Extent(extent.name, extent.start, extent.end, data)

    def _unseal(self, extent: Extent, stream: BinaryIO) -> Iterator[bytes]:
        offset = extent.start
        while offset < extent.end:
            header = stream.read(HEADER_BYTES)
            length = int.from_bytes(header[:_LENGTH_BYTES], "big")
            block = stream.read(min(length, extent.end - offset))
            if not hmac.compare_digest(header, self.seal(extent.name, offset, block)):
                raise (KeptResultLost if is_kept(extent.name) else StorageError)(
                    f"the scratch object {self.url(extent.name)} failed verification at byte {offset}: "
                    "it is damaged or was tampered with, and was not loaded"
                )
            offset += HEADER_BYTES + length
            yield block

    def _signature(self, name: str, offset: int, block: bytes) -> bytes:
        signature = hmac.new(
            self.shelf.key if self.shelf and is_kept(name) else self._key, f"block {name} {offset}\n".encode(), "sha256"
        )
        signature.update(block)
        return signature.digest()


def _to_fetch(extent: Extent) -> int:
    """The bytes that are read whole and ahead of their turn."""
    size = extent.end - extent.start
    return size if extent.inline is None and size <= _PREFETCH_BYTES else 0
