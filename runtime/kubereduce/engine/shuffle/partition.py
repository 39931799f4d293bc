"""Which partition a key belongs to: the same in every process, on every CPU, and whatever its frame's layout.

Neither `hash()` nor Polars' hash promises that, so whole numbers and short text are their own hash, mixed, and longer
text gets CRC-32.
"""

from decimal import Decimal
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
import polars as pl

from kubereduce.engine.shuffle.words import WORD_BYTES, Words, byte_lengths, words_of
from kubereduce.pairs import layout
from kubereduce.pairs.frame import KEY, Frame, Indexes
from kubereduce.pairs.keys import as_key, collate
from kubereduce.pairs.layout import Layout, Record

_MIX = 0x9E3779B97F4A7C15
_MASK = (1 << 64) - 1
_SHORT_BYTES = 16

W = TypeVar("W", int, Words)


def partitions_of(frame: Frame, partitions: int) -> Indexes:
    mixed = _hash_column(KEY, frame.key_layout, frame.table) * np.uint64(_MIX)
    return ((mixed >> np.uint64(32)) * np.uint64(partitions) >> np.uint64(32)).astype(np.int64)


def _hash_column(name: str, source: Layout, table: pl.DataFrame) -> Words:
    """`_hash_key` of every row, without making the keys where their type allows."""
    if isinstance(source, Record):
        hashes = np.zeros(table.height, np.uint64)
        for index, field in enumerate(source.fields):
            hashes = (hashes + _hash_column(f"{name}.{index}", field, table)) * np.uint64(_MIX)
        return hashes
    column = table.get_column(name)
    if source in ("int", "bool", layout.NONE):
        return column.cast(pl.Int64).fill_null(0).to_numpy().view(np.uint64)
    if source in ("str", "bytes"):
        return _hash_texts(column.fill_null("" if source == "str" else b""))
    return np.fromiter(map(_hash_key, layout.decode(name, source, table)), np.uint64, table.height)


def _hash_texts(texts: pl.Series) -> Words:
    lengths = byte_lengths(texts)
    is_long = lengths > _SHORT_BYTES
    if not is_long.any():
        return _join_words(*words_of(texts, 0, 1 if lengths.max(initial=0) <= WORD_BYTES else 2))
    hashes = np.empty(len(texts), np.uint64)
    hashes[~is_long] = _hash_texts(texts.filter(~is_long))
    hashes[is_long] = np.fromiter(map(crc32, texts.filter(is_long).cast(pl.Binary).to_list()), np.uint64)
    return hashes


def _hash_text(text: bytes) -> int:
    if len(text) > _SHORT_BYTES:
        return crc32(text)
    high, low = divmod(int.from_bytes(text, "little"), 1 << 64)
    return _join_words(low, high) & _MASK


def _join_words(low: W, high: W | int = 0) -> W:
    mixed = low * _MIX & _MASK
    return (mixed ^ mixed >> 32) + high


def _hash_key(key: Any) -> int:
    if key is None:
        return 0
    if isinstance(key, str):
        return _hash_text(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, bytes):
        return _hash_text(key)
    if isinstance(key, tuple):
        combined = 0
        for element in key:
            combined = (combined + _hash_key(element)) * _MIX & _MASK
        return combined
    key = as_key(key)  # A named tuple keeps the NumPy scalars in it.
    is_number = isinstance(key, (int, float)) or (isinstance(key, Decimal) and key.is_finite())
    if is_number and -(1 << 63) <= key < 1 << 63 and key == int(key):
        return int(key) & _MASK
    return crc32(collate(key))
