"""Text as 64-bit integers, which sort, compare and hash several times faster than the text itself."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

WORD_BYTES = 8
Words = NDArray[np.uint64]

_MASKS = np.array([(1 << 8 * length) - 1 for length in range(WORD_BYTES + 1)], np.uint64)
_MOST_BYTES_TO_COPY = 32


def byte_lengths(texts: pl.Series) -> NDArray[np.int64]:
    return texts.cast(pl.Binary).bin.size().to_numpy().astype(np.int64)


def words_of(texts: pl.Series, start: int, count: int) -> list[Words]:
    """Little-endian words of each text or bytes, from the byte `start` on, with zeros past its end. No nulls."""
    lengths, size = byte_lengths(texts), count * WORD_BYTES
    if texts.dtype == pl.Binary or lengths.sum() > _MOST_BYTES_TO_COPY * len(texts):
        padded = (pl.first().cast(pl.Binary).bin.slice(start, size) + bytes(size)).bin.head(size)
        rows = texts.to_frame().select(padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, count))).to_series()
        return list(rows.to_numpy().reshape(-1, count).T)
    # Twice as fast, but only text can be joined.
    joined = texts.str.join().cast(pl.Binary).item() + bytes(start + size)
    at_each_byte: Words = np.ndarray(len(joined) - WORD_BYTES + 1, "<u8", joined, strides=(1,))
    firsts = lengths.cumsum() - lengths
    return [
        at_each_byte[offset:][firsts] & _MASKS.take(lengths - offset, mode="clip")
        for offset in range(start, start + size, WORD_BYTES)
    ]
