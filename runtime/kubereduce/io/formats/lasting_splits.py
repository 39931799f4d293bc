"""Splits that stay as they are from one job to the next, so that their results can be reused.

Files are planned in packs: a few small neighbours, or one large file. A pack of an earlier job stands while its
files are unchanged and still neighbours, whatever the split size has become. Only the other files are packed anew.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from kubereduce.base.sizes import MIB
from kubereduce.io.formats.listing import InputFile, data_size
from kubereduce.io.formats.options import ReadOptions
from kubereduce.io.formats.source import OnWorkers
from kubereduce.io.formats.splits import Split, csv_siblings, plan_groups
from kubereduce.io.storage import Storage, is_remote

_FEW_FILES = 3  # So that a file which lands among them has four mapped.
_LEAST_PACKS, _MOST_PACKS = 8, 64  # More files than that many packs of a few are packed more densely.
_PACK_BYTES = 4 * MIB  # A task for less costs the first run more than it saves the next.
_COARSEST_CLOCK_NS = 2_000_000_000


class Pack(NamedTuple):
    stamps: list[bytes]  # Of its files.
    splits: list[Split]


def most_files(files: Sequence[InputFile]) -> int:
    """In a new pack of this input."""
    packs = min(max(data_size(files) // _PACK_BYTES, _LEAST_PACKS), _MOST_PACKS)
    return max(_FEW_FILES, len(files) // packs)


def plan_packs(
    storage: Storage,
    files: Sequence[InputFile],
    options: ReadOptions,
    split_size: int,
    rule_of: Callable[[str], int | None],
    on_workers: OnWorkers,
    earlier: Iterable[Pack],
) -> list[Pack]:
    stamps, rules = list(map(_stamp, files)), [rule_of(file.url) for file in files]
    standing = {pack.stamps[0]: pack for pack in earlier}
    spans: list[range] = []
    splits: dict[int, list[Split]] = {}  # By the position of the pack's first file.
    at, size, most = 0, 0, most_files(files)
    while at < len(files):
        pack, last = standing.get(stamps[at]), spans[-1] if spans else None
        stop = at + len(pack.stamps) if pack else at
        if pack and stamps[at:stop] == pack.stamps and len(set(rules[at:stop])) == 1:
            spans.append(range(at, stop))
            splits[at] = pack.splits
        else:
            size += (own := data_size([files[at]]))
            has_room = last and last.start not in splits and len(last) < most and size <= split_size
            if last and has_room and rules[at] == rules[last.start]:
                spans[-1] = range(last.start, at + 1)
            else:
                spans.append(range(at, at + 1))
                size = own
        at = spans[-1].stop
    # A new CSV file is compared with the others even if it is the largest, since they may not be read again.
    siblings = csv_siblings(files)
    siblings |= {siblings[file.url].url: file for file in sorted(files, key=attrgetter("size")) if file.url in siblings}
    new = [(span.start, list(files[span.start : span.stop])) for span in spans if span.start not in splits]
    for split in plan_groups(storage, new, options, split_size, siblings, on_workers):
        splits.setdefault(split.rule or 0, []).append(split)

    def current(split: Split, rule: int | None) -> Split:
        return Split(tuple(replace(piece, sibling=siblings.get(piece.file.url)) for piece in split.pieces), rule)

    return [
        Pack(stamps[span.start : span.stop], [current(each, rules[span.start]) for each in splits.get(span.start, ())])
        for span in spans
    ]


def lasting_name(split: Split) -> bytes:
    """Equal in another job only if the split has the same records."""
    spans = [(_stamp(piece.file), piece.start, piece.end) for piece in split.pieces]
    return hashlib.sha256(repr(spans).encode()).digest()[:16]


def _stamp(file: InputFile) -> bytes:
    return hashlib.sha256(repr((file, is_remote(file.url) or _last_change(file.url))).encode()).digest()[:16]


def _last_change(path: str) -> int | bytes:
    """A program can set a file's time of modification back, but not this one."""
    with suppress(OSError):
        changed = os.stat(path).st_ctime_ns
        # Where times are whole seconds, a file that was just written may change again without a trace.
        if changed % 1_000_000_000 or time.time_ns() - changed > _COARSEST_CLOCK_NS:
            return changed
    return os.urandom(16)
