"""Writing JSON Lines: from columns where the pairs are in them, and otherwise from Python's values."""

from collections.abc import Iterable
from typing import BinaryIO

from kubereduce.io.formats.writers.json_text import pair_lines
from kubereduce.pairs.batch import Batch


def write(batches: Iterable[Batch], target: BinaryIO) -> bytes:
    from kubereduce.io.formats.writers.columns import jsonl_lines

    for batch in batches:
        target.write(jsonl_lines(batch) or pair_lines(batch.keys, batch.values))
    return b""
