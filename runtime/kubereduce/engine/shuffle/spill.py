"""A task's memory budget, and the local disk that takes what does not fit in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from kubereduce.base.disk import spill_file
from kubereduce.base.sizes import KIB, MIB
from kubereduce.pairs.frame import Frame

Span = tuple[int, int]
MERGE_WIDTH = 32  # The most runs that are merged at once.
_SMALL_BLOCK = 64 * KIB


@dataclass
class Spill:
    budget: int  # Bytes that any one buffer may hold.
    folder: str | None = None
    is_local: bool = False  # Whether the task's output stays on this machine.
    count: int = 0
    _largest_block: int = 1
    _file: IO[bytes] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # A local disk takes bytes faster than LZ4 does. The cap keeps a large job's scratch nearly as small as ever.
        self._plain_bytes = self.budget // 4 if self.is_local else 0
        # Once it has freed a block, glibc reuses smaller ones rather than faulting in new pages for every array.
        np.empty(min(self.budget // 6, 16 * MIB), np.uint8)

    @property
    def block_bytes(self) -> int:
        """Small enough that a merge can hold a block of every run."""
        return min(max(self.budget // (2 * MERGE_WIDTH), min(self.budget, 64 * KIB)), 4 * MIB)

    @property
    def merge_width(self) -> int:
        """Fewer where single pairs are larger than a block is meant to be."""
        return max(min(2 * MERGE_WIDTH * self.block_bytes // self._largest_block, MERGE_WIDTH), 2)

    def blocks(self, frame: Frame) -> Iterator[bytes]:
        for piece in frame.pieces(self.block_bytes):
            self._largest_block = max(self._largest_block, piece.size)
            if _SMALL_BLOCK < piece.size <= self._plain_bytes:
                self._plain_bytes -= piece.size
                yield piece.to_bytes(compress=False)
            else:
                yield piece.to_bytes()

    def write(self, blocks: Iterable[bytes]) -> list[Span]:
        if self._file is None:
            self._file = spill_file(self.folder)
        spans = []
        for block in blocks:
            spans.append((self._file.seek(0, 2), len(block)))
            self._file.write(block)
        return spans

    def read(self, spans: Iterable[Span]) -> Iterator[bytes]:
        for offset, length in spans:
            assert self._file
            self._file.seek(offset)
            yield self._file.read(length)

    def write_frames(self, frames: Iterable[Frame]) -> list[Span]:
        self.count += 1
        return self.write(block for frame in frames for block in self.blocks(frame))

    def read_frames(self, spans: Iterable[Span]) -> Iterator[Frame]:
        return map(Frame.from_bytes, self.read(spans))

    def close(self) -> None:
        if self._file:
            self._file.close()
