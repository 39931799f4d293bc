"""Reduces an engine's output to a few numbers, so that runs made at different times can be compared.

Engines spell a nested pair differently: `k<TAB>["a",1]`, `k<TAB>('a', 1)` or `"k","a",1`. The generated data holds none
of that punctuation, so dropping it leaves the same tab-separated fields from each.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import polars as pl

Summary = dict[str, int | float | str]

_COMMAS_TO_TABS = bytes.maketrans(b",", b"\t")
_PUNCTUATION = b"[]()\"' "
_BLOCK_BYTES = 64 << 20


def lines(folder: Path) -> Summary:
    """The same for the same lines, in any order and any files."""
    count = checksum = 0
    for block in _blocks(folder):
        count += len(block)
        checksum += _checksum(block)
    return {"lines": count, "checksum": checksum}


def sorted_lines(folder: Path) -> Summary:
    """As `lines`, and counts the keys that are smaller than the one before, across files too."""
    count = checksum = descents = 0
    previous = ""
    for block in _blocks(folder):
        count += len(block)
        checksum += _checksum(block)
        keys = block.str.splitn("\t", 2).struct[0]
        descents += (keys[0] < previous) + int((keys[1:] < keys[:-1]).sum())
        previous = keys[-1]
    return {"lines": count, "checksum": checksum, "descents": descents}


def numbers(folder: Path) -> Summary:
    """For float values, which round differently in each engine: their sum, weighted by a hash of each one's key."""
    count = checksum = 0
    weighted = 0.0
    for block in _blocks(folder):
        keys, values = block.str.splitn("\t", 2).struct.unnest()
        count += len(block)
        checksum += _checksum(keys)
        weighted += float((values.cast(pl.Float64) * (keys.hash() % 1000 + 1)).sum())
    return {"lines": count, "checksum": checksum, "weighted": weighted}


def same(ours: Summary, theirs: Summary) -> bool:
    """Equal, but for the rounding of floats."""
    return ours.keys() == theirs.keys() and all(
        math.isclose(value, float(theirs[name]), rel_tol=1e-9) if isinstance(value, float) else value == theirs[name]
        for name, value in ours.items()
    )


def _checksum(texts: pl.Series) -> int:
    return int((texts.hash() % 2**32).sum())


def _blocks(folder: Path) -> Iterator[pl.Series]:
    for path in sorted(folder.rglob("[!_.]*")):
        if path.is_file():
            with path.open("rb") as part:
                while block := part.read(_BLOCK_BYTES) + part.readline():
                    yield pl.read_lines(block.translate(_COMMAS_TO_TABS, _PUNCTUATION)).to_series()
